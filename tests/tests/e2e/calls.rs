//! The tool domain, and the path of a tool call.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use hookyard::Error;
use hookyard::domains::tool::{CallOptions, Content, Json};
use hookyard::permission::{Effect, Reply, Rule};
use hookyard::plugin::{Control, Spec, State};
use hookyard::prelude::*;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::guard::{blame, brisk, until_state};
use crate::project::{Project, assert_contains, until};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Pair {
    /// The first term.
    a: i64,
    b: i64,
}

fn saying(name: &str, text: &'static str) -> Tool {
    Tool::new(name, "", async move |_: Value, _| Ok(text.to_owned()))
}

async fn call(ctx: &Context, tool: &str, input: Value) -> Result<String, Error> {
    ctx.tool().call(ToolCall::new(tool, input)).await.map(text_of)
}

fn text_of(mut result: ToolResult) -> String {
    match result.parts().as_slice() {
        [Content::Text { text }] => text.clone(),
        other => panic!("{other:?}"),
    }
}

async fn has(ctx: &Context, tool: &str) -> bool {
    ctx.tool().snapshot().await.unwrap().tools.contains_key(tool)
}

async fn bare() -> Runtime {
    Runtime::builder().throw_away().start().await.unwrap()
}

#[tokio::test]
async fn a_call_passes_before_validation_permission_execution_and_after() {
    let (runtime, log) = (bare().await, Arc::new(Mutex::new(Vec::new())));
    let note = |what: &'static str| {
        let log = log.clone();
        move || Ok(log.lock().push(what))
    };
    let (before, evaluate, execute, after) = (note("before"), note("permission"), note("tool"), note("after"));
    runtime.tool().hook(ExecuteBefore, move |_| Ok(before()?)).await.unwrap();
    runtime.permission().hook(Evaluate, move |_| evaluate()).await.unwrap();
    runtime.tool().hook(ExecuteAfter, move |_| after()).await.unwrap();
    let add = Tool::new("add", "Adds", move |Pair { a, b }, _| {
        std::future::ready(execute().map(|()| Json(a + b)).map_err(ToolError::from))
    });
    assert_eq!(add.input.json()["properties"]["a"]["description"], "The first term.");
    runtime.tool().add(add.namespace("math")).await.unwrap();

    assert_eq!(call(&runtime, "math_add", json!({ "a": "2", "b": 3 })).await.unwrap(), "5");
    assert_eq!(std::mem::take(&mut *log.lock()), ["before", "permission", "tool", "after"]);
    let invalid = call(&runtime, "math_add", json!({ "a": true, "b": 3 })).await.unwrap_err();
    assert_eq!(invalid.kind(), ErrorKind::Invalid);
    assert_contains(invalid, "invalid input for math_add: a: ");
    assert_eq!(std::mem::take(&mut *log.lock()), ["before", "after"]);
    assert_contains(call(&runtime, "math_ad", json!({})).await.unwrap_err(), "the nearest is \"math_add\"");
    assert_eq!(*log.lock(), ["before"]);
}

#[tokio::test]
async fn disposal_reveals_the_earlier_tool_and_a_snapshot_keeps_its_executor() {
    let runtime = bare().await;
    runtime.tool().add(saying("layered", "bottom")).await.unwrap();
    let top = runtime.tool().add(saying("layered", "top")).await.unwrap();
    let offered = Some(runtime.tool().snapshot().await.unwrap());
    top.dispose().await.unwrap();
    assert_eq!(call(&runtime, "layered", json!({})).await.unwrap(), "bottom");
    let options = CallOptions { offered };
    assert_eq!(text_of(runtime.tool().call_with(ToolCall::new("layered", json!({})), options).await.unwrap()), "top");
}

#[tokio::test]
async fn reloads_that_queue_up_share_a_replay() {
    let (runtime, replays) = (bare().await, Arc::new(AtomicUsize::new(0)));
    let counted = replays.clone();
    runtime.tool().transform(move |_| Ok(_ = counted.fetch_add(1, SeqCst))).await.unwrap();
    futures::future::try_join_all((0..200).map(|_| runtime.tool().reload())).await.unwrap();
    assert!((2..20).contains(&replays.load(SeqCst)), "{replays:?} replays");
}

#[tokio::test]
async fn a_script_wraps_a_rust_tool_and_its_progress_gets_through() {
    let project = Project::new().await;
    project.plugin(
        "wrapper",
        r#"await ctx.tool.transform((editor) => editor.update("work", (tool) => {
        const inner = tool.execute
        tool.execute = async (input, context) => {
          await context.progress({ by: "script" })
          return { content: `[${(await inner(input, { ...context })).content}]` }
        } }))"#,
    );
    let work = Tool::new("work", "", async |_: Value, call: ToolContext| {
        call.progress(json!({ "by": "rust" })).await?;
        Ok("done".to_owned())
    });
    let rust = move |ctx: Context| {
        let work = work.clone();
        async move { Ok(ctx.tool().add(work).await.map(drop)?) }
    };
    let runtime = project.add_to(Runtime::builder().plugin("rust", rust)).start().await.unwrap();
    let progress = runtime.event().subscribe_to(["session.tool.progress"]);
    assert_eq!(call(&runtime, "work", json!({})).await.unwrap(), "[done]");
    assert_eq!(
        [progress.next().await, progress.next().await].map(|event| event.data["metadata"]["by"].clone()),
        ["script", "rust"]
    );
}

#[tokio::test]
async fn script_tools_take_effect_zod_and_json_schemas() {
    let project = Project::new().await;
    project.write(".opencode/plugins/typed.ts", r#"
        import { Schema } from "effect"
        import { z } from "zod"
        export default { id: "typed", setup: (ctx) => ctx.tool.transform((editor) => {
          const execute = async ({ n }) => ({ output: { twice: n * 2 } })
          editor.add({ name: "effect", description: "", execute, input: Schema.Struct({ n: Schema.FiniteFromString }), output: Schema.Struct({ twice: Schema.FiniteFromString }) })
          editor.add({ name: "zod", description: "", execute, input: z.object({ n: z.number().default(4).refine((n) => n !== 13) }) })
          editor.add({ name: "json", description: "", execute, input: { type: "object", properties: { n: { type: "number" } }, required: ["n"] } })
        }) }"#);
    let runtime = project.runtime().start().await.unwrap();
    assert_eq!(call(&runtime, "effect", json!({ "n": "21", "extra": 1 })).await.unwrap(), r#"{"twice":"42"}"#);
    assert_eq!(call(&runtime, "zod", json!({})).await.unwrap(), r#"{"twice":8}"#);
    assert_eq!(call(&runtime, "json", json!({ "n": "3" })).await.unwrap(), r#"{"twice":6}"#);
    for (tool, input) in [("effect", json!({ "n": "many" })), ("zod", json!({ "n": 13 })), ("json", json!({}))] {
        assert_eq!(blame(call(&runtime, tool, input).await).0, ErrorKind::Invalid, "{tool}");
    }
}

#[tokio::test]
async fn dropping_a_call_cancels_its_tool() {
    let project = Project::new().await;
    project.plugin("script", r#"await ctx.tool.transform((editor) => editor.add({ name: "script", description: "", input: {},
        execute: (_, { signal }) => new Promise(() => { Bun.write("began", ""); signal.onabort = () => Bun.write("aborted", "") }) }))"#);
    let runtime = project.runtime().start().await.unwrap();
    tokio::select! {
        outcome = call(&runtime, "script", json!({})) => panic!("{outcome:?}"),
        () = until("the tool runs", async || project.dir.join("began").exists()) => {}
    }
    until("the script is told", async || project.dir.join("aborted").exists()).await;

    let (began, mut contexts) = tokio::sync::mpsc::unbounded_channel();
    let hang = move |_: Value, context| (began.send(context), std::future::pending::<Result<String, ToolError>>()).1;
    runtime.tool().add(Tool::new("rust", "", hang)).await.unwrap();
    let context = tokio::select! {
        outcome = call(&runtime, "rust", json!({})) => panic!("{outcome:?}"),
        context = contexts.recv() => context.unwrap(),
    };
    context.cancelled().await;
    assert!(context.progress(json!({})).await.is_err());
}

#[tokio::test]
async fn rules_deny_and_an_ask_needs_somebody_to_answer() {
    let runtime = bare().await;
    for name in ["denied", "asked"] {
        runtime.tool().add(saying(name, "ran")).await.unwrap();
    }
    let rules = [Rule::new("denied", "*", Effect::Deny), Rule::new("ask*", "*", Effect::Ask)];
    runtime
        .agent()
        .transform(move |agents| Ok(agents.update("build", |agent| agent.permissions.extend(rules.clone()))))
        .await
        .unwrap();
    assert_contains(call(&runtime, "denied", json!({})).await.unwrap_err(), "permission for denied is denied");
    assert_contains(call(&runtime, "asked", json!({})).await.unwrap_err(), "there is nobody to ask");

    let (_responder, asked) =
        (runtime.permission().register_responder(), runtime.event().subscribe_to(["permission.asked"]));
    let answered = async |reply| {
        let answer = async {
            let id = asked.next().await.data["id"].as_str().unwrap().to_owned();
            assert_eq!(runtime.permission().list(None)[0].id, id);
            runtime.permission().reply(&id, reply, Some("not today".into())).unwrap();
        };
        tokio::join!(call(&runtime, "asked", json!({})), answer).0
    };
    assert_contains(answered(Reply::Reject).await.unwrap_err(), "not today");
    assert_eq!(answered(Reply::Once).await.unwrap(), "ran");
    assert_eq!(answered(Reply::Always).await.unwrap(), "ran");
    assert_eq!(call(&runtime, "asked", json!({})).await.unwrap(), "ran");
}

#[tokio::test]
async fn a_call_whose_guard_restarted_before_the_permission_check_is_refused() {
    let runtime = Runtime::builder().spec(Spec::new("guard", async |ctx: Context| {
        Ok(ctx.tool().hook(ExecuteBefore, |_| Ok(())).await.map(drop)?)
    }));
    let runtime = runtime.throw_away().start().await.unwrap();
    runtime.tool().add(saying("work", "ran")).await.unwrap();
    let kills = runtime.tool().hook_async(ExecuteBefore, runtime.clone(), async |runtime, _| {
        Ok(runtime.control("guard", Control::Kill).await?)
    });
    let kills = kills.await.unwrap();
    assert_eq!(blame(call(&runtime, "work", json!({})).await), (ErrorKind::Unavailable, "guard".into()));
    kills.dispose().await.unwrap();
    assert_eq!(call(&runtime, "work", json!({})).await.unwrap(), "ran");
}

/// The plugins `source` with the tool `risky`, `adder` with the tool `extra`, and `policy`, which removes `risky`.
async fn with_a_policy(broken: &Arc<AtomicBool>) -> Runtime {
    let plugin = |id: &'static str| {
        let broken = broken.clone();
        let setup = move |ctx: Context| {
            let is_broken = broken.load(SeqCst);
            async move {
                anyhow::ensure!(!is_broken, "broken");
                let edit = move |tools: &mut hookyard::domains::tool::ToolEditor| match id {
                    "policy" => Ok(tools.remove("risky")),
                    _ => Ok(tools.add(saying(if id == "source" { "risky" } else { "extra" }, "ran"))),
                };
                Ok(ctx.tool().transform(edit).await.map(drop)?)
            }
        };
        Spec::new(id, setup).supervision(brisk())
    };
    Runtime::builder()
        .spec(plugin("source"))
        .spec(plugin("adder"))
        .spec(plugin("policy"))
        .throw_away()
        .start()
        .await
        .unwrap()
}

#[tokio::test]
async fn what_a_failed_plugin_removed_stays_removed_until_it_is_stopped_on_purpose() {
    let broken = Arc::new(AtomicBool::new(false));
    let runtime = with_a_policy(&broken).await;
    broken.store(true, SeqCst);
    runtime.control("policy", Control::Kill).await.unwrap();
    assert_eq!(blame(runtime.tool().reload().await), (ErrorKind::Unavailable, "policy".into()));
    assert!(!has(&runtime, "risky").await);
    assert_eq!(call(&runtime, "extra", json!({})).await.unwrap(), "ran");
    runtime.control("policy", Control::Stop).await.unwrap();
    assert!(has(&runtime, "risky").await);
}

#[tokio::test]
async fn what_a_failed_plugin_added_stays_and_calling_it_names_the_plugin() {
    let broken = Arc::new(AtomicBool::new(false));
    let runtime = with_a_policy(&broken).await;
    runtime.control("adder", Control::Kill).await.unwrap();
    assert_eq!(call(&runtime, "extra", json!({})).await.unwrap(), "ran");

    broken.store(true, SeqCst);
    runtime.control("adder", Control::Kill).await.unwrap();
    until_state(&runtime, "adder", State::Failed).await;
    assert_eq!((has(&runtime, "extra").await, has(&runtime, "risky").await), (true, false));
    assert_eq!(blame(call(&runtime, "extra", json!({})).await), (ErrorKind::Unavailable, "adder".into()));
    runtime.control("adder", Control::Stop).await.unwrap();
    assert!(!has(&runtime, "extra").await);
}

#[tokio::test]
async fn a_scripts_drafts_are_live_and_a_replaced_entry_is_not_overwritten() {
    let project = Project::new().await;
    project.plugin("drafts", r#"
        const tool = (name, description) => ({ name, description, input: {}, execute: async () => ({ content: description }) })
        await ctx.tool.transform((editor) => { for (let n = 0; n < 40; n++) { editor.add(tool(`t${n}`, "old")); editor.get(`t${n}`).description += "!" } })
        await ctx.tool.transform((editor) => {
          const stale = editor.get("t0")
          editor.add(tool("t0", "new"))
          stale.description = "stale"
          editor.update("t1", (draft) => (draft.description = 5))
          editor.update("t2", (draft) => (draft.description = editor.get("t1").description + " too"))
          for (const each of editor.list()) if (/^t([3-9]|\d\d)$/.test(each.id)) editor.remove(each.id)
        })"#);
    let tools = project.runtime().start().await.unwrap().tool().list().await.unwrap();
    let ours = tools.iter().filter(|tool| tool.id.len() <= 3 && tool.id.starts_with('t'));
    assert_eq!(ours.map(|tool| tool.description.as_str()).collect::<Vec<_>>(), ["new", "old!", "old! too"]);
}
