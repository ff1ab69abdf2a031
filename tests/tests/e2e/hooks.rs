//! What hooks may do: be scoped, call the host, dispose themselves and enter their own chain.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use hookyard::hook::events::ModelRequest;
use hookyard::hook::{MAX_DEPTH, NamedHook};
use hookyard::plugin::Spec;
use hookyard::prelude::*;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::guard::{blame, send, signer, status};
use crate::project::{Project, assert_contains};

async fn fire(runtime: &Runtime, hook: &str, event: Value) -> Result<Value, hookyard::Error> {
    let mut event = hookyard::hook::built_in().find(hook)?.parse(event.to_string().into_bytes())?;
    event.run(runtime).await?;
    event.to_whole_json().await?.decode()
}

#[tokio::test]
async fn every_hook_takes_its_documented_event_and_passes_unknown_fields_through_a_worker() {
    let event_of = |hook: &str| -> Value {
        let row = include_str!("../../../docs/hooks.md").lines().find(|row| row.starts_with(&format!("| `{hook}` |")));
        let mut event: Value = serde_json::from_str(row.expect(hook).split('`').nth(5).unwrap()).unwrap();
        if let Some(messages) = event.get_mut("messages") {
            *messages = json!([{ "role": "user", "content": [{ "type": "text", "text": "hi", "more": 1 }] }]);
        }
        event
    };
    let hooks: Vec<_> =
        hookyard::hook::built_in().all().map(NamedHook::name).filter(|name| !name.starts_with("aisdk")).collect();
    let register = |name: &&str| {
        let (domain, name) = name.split_once('.').unwrap();
        format!("await ctx.{domain}.hook({name:?}, (event) => void (event.added = event.unknown.a + 1))\n")
    };
    let project = Project::new().await;
    let runtime =
        project.plugin("all", &hooks.iter().map(register).collect::<String>()).runtime().start().await.unwrap();
    for hook in hooks {
        let mut event = event_of(hook);
        event["unknown"] = json!({ "a": 1 });
        let after = fire(&runtime, hook, event.clone()).await.unwrap();
        assert_eq!(
            (&after["unknown"], &after["added"], &after["messages"]),
            (&event["unknown"], &json!(2), &event["messages"]),
            "{hook}"
        );
    }
}

#[tokio::test]
async fn a_scoped_stage_runs_for_its_provider_alone() {
    let project = Project::new().await;
    project.plugin(
        "script",
        r#"await ctx.session.hook("model.request", (e) => void (e.headers.script = "1"), { providerID: "south" })"#,
    );
    let rust = async |ctx: Context| {
        let mark = |request: &mut ModelRequest| Ok(drop(request.headers.insert("rust".into(), "1".into())));
        ctx.hooks().for_provider("north").hook(SessionModelRequest, mark).await?;
        Ok(())
    };
    let runtime = project.runtime().plugin("rust", rust).start().await.unwrap();
    for (provider, headers) in
        [("north", json!({ "rust": "1" })), ("south", json!({ "script": "1" })), ("east", json!({}))]
    {
        let event = json!({ "model": { "providerID": provider, "id": "m" } });
        assert_eq!(fire(&runtime, "session.model.request", event).await.unwrap()["headers"], headers);
    }
}

#[tokio::test]
async fn a_hook_may_dispose_itself_and_reload_a_domain() {
    let project = Project::new().await;
    let script = r#"const own = await ctx.tool.hook("execute.before", async (call) => {
        await own.dispose(); await ctx.tool.reload(); call.input += " script" })"#;
    let rust = async |ctx: Context| {
        let own = Arc::new(OnceLock::<hookyard::Registration>::new());
        let once = ctx.tool().hook_async(ExecuteBefore, (ctx.clone(), own.clone()), async |(ctx, own), call| {
            own.get().unwrap().dispose().await?;
            call.input = format!("{} rust", call.input.as_str().unwrap()).into();
            Ok(ctx.tool().reload().await?)
        });
        own.set(once.await?).unwrap();
        Ok(())
    };
    let runtime = project.plugin("script", script).runtime().plugin("rust", rust).start().await.unwrap();
    assert_eq!(send(&runtime, "read").await.unwrap(), "script rust");
    assert_eq!(send(&runtime, "read").await.unwrap(), "");
}

#[tokio::test]
async fn a_hook_may_enter_its_own_chain_up_to_a_depth() {
    let project = Project::new().await;
    project.plugin(
        "script",
        r#"await ctx.permission.hook("evaluate", async (event) => {
        const left = Number(event.resources[0])
        if (left > 0) await ctx.permission.assert({ sessionID: "s", action: "a", resources: [String(left - 1)] }) })"#,
    );
    let rust = async |ctx: Context| {
        let again =
            ctx.tool().hook_async(ExecuteBefore, ctx.clone(), async |ctx, call| match call.tool.parse::<u32>()? {
                0 => Ok(()),
                left => Ok(Box::pin(send(ctx, &(left - 1).to_string())).await.map(drop)?),
            });
        Ok(again.await.map(drop)?)
    };
    let runtime = project.runtime().plugin("rust", rust).start().await.unwrap();
    let evaluate = |depth: u32| {
        fire(
            &runtime,
            "permission.evaluate",
            json!({ "action": "a", "resources": [depth.to_string()], "effect": "allow" }),
        )
    };
    evaluate(MAX_DEPTH - 1).await.unwrap();
    assert_contains(evaluate(MAX_DEPTH).await.unwrap_err(), "from within 16 hooks");
    send(&runtime, &(MAX_DEPTH - 1).to_string()).await.unwrap();
    assert_contains(send(&runtime, &MAX_DEPTH.to_string()).await.unwrap_err(), "from within 16 hooks");
}

#[tokio::test]
async fn setup_runs_on_the_chains_as_they_stand_also_when_it_restarts() {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let log = seen.clone();
    let middle = move |ctx: Context| {
        let log = log.clone();
        async move {
            ctx.tool().hook(ExecuteBefore, |_| Ok(())).await?;
            let signed = send(&ctx, "read").await?;
            log.lock().push(signed);
            Ok(())
        }
    };
    let runtime = Runtime::builder()
        .spec(signer("first"))
        .plugin("middle", middle)
        .spec(signer("last"))
        .throw_away()
        .start()
        .await
        .unwrap();
    runtime.control("middle", hookyard::plugin::Control::Restart).await.unwrap();
    assert_eq!(*seen.lock(), ["first", "first last"]);
}

#[tokio::test]
async fn a_late_setup_names_the_call_it_was_waiting_for() {
    let project = Project::new().await;
    project.write("hookyard.jsonc", r#"{ "plugins": { "waiter": { "deadlineMs": 1500 } } }"#);
    project.plugin("stuck", r#"await ctx.permission.hook("evaluate", () => new Promise(() => {}))"#);
    project.plugin("waiter", r#"await ctx.permission.assert({ sessionID: "s", action: "a", resources: ["r"] })"#);
    assert_contains(project.runtime().start().await.unwrap_err(), "it was waiting for permission.assert");
}

#[tokio::test]
async fn neighbours_in_a_worker_each_have_the_whole_deadline() {
    let project = Project::new().await;
    project.write("hookyard.jsonc", r#"{ "defaults": { "deadlineMs": 2000 } }"#);
    project.plugin("slow", r#"for (const n of [1, 2, 3]) await ctx.tool.hook("execute.before", async (call) => { await Bun.sleep(900); call.input += n })"#);
    assert_eq!(send(&project.runtime().start().await.unwrap(), "read").await.unwrap(), "123");
}

#[tokio::test]
async fn what_a_script_cannot_send_as_json_fails_only_that_call() {
    let project = Project::new().await;
    project.plugin("odd", r#"
        const cycle = {}; cycle.self = cycle
        let deep = []; for (let n = 0; n < 500; n++) deep = [deep]
        const values = { cycle, big: 1n, deep, huge: "x".repeat(65 << 20), gone: undefined, half: "a\ud83d\\ud83d😀", holes: { a: undefined, b: [undefined] } }
        await ctx.tool.hook("execute.before", (call) => { if (call.tool === "number") call.tool = 5; else if (call.tool in values) call.input = values[call.tool] })
        await ctx.shell.hook("create.before", (shell) => { throw values[shell.command] })"#);
    let runtime = project.runtime().start().await.unwrap();
    let input_after = async |tool: &str| {
        fire(&runtime, "tool.execute.before", json!({ "tool": tool, "input": 1 }))
            .await
            .map(|mut call| call["input"].take())
    };
    for (tool, why) in [
        ("cycle", "cyclic"),
        ("big", "BigInt"),
        ("deep", "nested more than 127 levels"),
        ("huge", "64 MiB"),
        ("gone", "`input`"),
        ("number", "tool: invalid type"),
    ] {
        let error = input_after(tool).await.unwrap_err();
        assert_eq!((error.kind(), error.plugin()), (ErrorKind::Errored, Some("odd")), "{error}");
        assert_contains(error, why);
    }
    for thrown in ["cycle", "big", "gone", "half"] {
        assert_eq!(
            blame(fire(&runtime, "shell.create.before", json!({ "command": thrown })).await).0,
            ErrorKind::Errored
        );
    }
    assert_eq!(input_after("half").await.unwrap(), "a\u{fffd}\\ud83d😀");
    assert_eq!(input_after("holes").await.unwrap(), json!({ "b": [null] }));
    assert_eq!(status(&runtime, "odd").restarts, 0);
}

#[tokio::test]
async fn a_worker_with_too_many_calls_refuses_more_and_recovers() {
    let project = Project::new().await;
    project.plugin(
        "busy",
        r#"
        const open = (async () => { while (!require("node:fs").existsSync("open")) await Bun.sleep(10) })()
        await ctx.tool.hook("execute.before", () => open)"#,
    );
    let runtime = project.runtime().start().await.unwrap();
    let send_all = futures::future::join_all(
        (0..5000).map(|_| async { send(&runtime, "read").await.inspect_err(|_| _ = project.write("open", "")) }),
    );
    let refused: Vec<_> = send_all.await.into_iter().filter(Result::is_err).map(blame).collect();
    assert!(!refused.is_empty() && refused.len() < 1000, "{} were refused", refused.len());
    assert!(refused.iter().all(|refusal| *refusal == (ErrorKind::Overloaded, "busy".into())));
    send(&runtime, "read").await.unwrap();
}

#[tokio::test]
async fn plugins_stop_in_reverse_and_so_do_their_tasks_and_finalizers() {
    let log = Arc::new(Mutex::new(Vec::new()));
    let plugin = |id: &'static str| {
        let log = log.clone();
        Spec::new(id, move |ctx: Context| {
            let note = |what: &'static str| {
                let log = log.clone();
                move || log.lock().push(format!("{id} {what}"))
            };
            let (older, newer, ends) = (note("older"), note("newer"), scopeguard::guard(note("task"), |note| note()));
            ctx.defer(async move { Ok(older()) });
            ctx.spawn(async move { (std::future::pending().await, ends).0 });
            ctx.defer(std::future::pending());
            ctx.defer(async move { Ok(newer()) });
            async { Ok(()) }
        })
        .supervision(hookyard::plugin::Supervision { grace: Duration::from_millis(300), ..Default::default() })
    };
    let runtime = Runtime::builder().spec(plugin("a")).spec(plugin("b")).throw_away().start().await.unwrap();
    let abandoned = runtime.shutdown().await;
    assert_eq!(*log.lock(), ["b newer", "b task", "b older", "a newer", "a task", "a older"]);
    assert_contains(&abandoned[0], "plugin \"b\": a finalizer was abandoned");
}

#[tokio::test]
async fn mistakes_are_warnings_that_name_the_plugin_and_the_fix() {
    let project = Project::new().await;
    project.plugin("idle", "").plugin("typos", r#"
        await ctx.tool.hook("execute.long.before", () => {})
        await ctx.tool.transform((editor) => editor.add({ name: "mute", input: { type: "object" }, execute() {} }))
        await ctx.tool.transform((editor) => editor.add({ name: "odd", description: "", input: { type: "thing" }, execute() {} }))
        ctx.tool.teleport?.()"#);
    let runtime = project.runtime().start().await.unwrap();
    assert_contains(status(&runtime, "idle").warnings.join("\n"), "registers nothing");
    let warnings = status(&runtime, "typos").warnings.join("\n");
    for part in [
        "the nearest is \"tool.execute.before\"",
        "tool \"mute\"",
        "`description`",
        "input: not a JSON Schema",
        "ctx.tool.teleport",
    ] {
        assert_contains(&warnings, part);
    }
}

#[tokio::test]
async fn only_a_near_miss_of_a_hooks_name_stops_the_start() {
    let v1 = |hooks: &str| format!("const f = async () => {{}}; export default async () => ({{ {hooks} }})");
    let v2 = |call: &str| format!("export default {{ id: 'a', setup(ctx) {{ ctx.{call}, () => {{}}) }} }}");
    for (code, starts) in [
        (v2("session.hook('execute.before'"), false),
        (v2("session.hook('fork'"), true),
        (v1("'tool.executeBefore': f"), false),
        (v1("'permission.asked': f"), true),
        (v1("'session.compacting': f, 'experimental.session.compacting': f"), true),
    ] {
        let project = Project::new().await;
        let started = project.write(".opencode/plugins/a.ts", &code).runtime().start().await;
        assert_eq!(started.is_ok(), starts, "{code}");
    }
}
