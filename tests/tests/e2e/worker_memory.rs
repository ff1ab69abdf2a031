//! What a worker may cost the host in memory, and what the host may cost a worker.

use std::time::Duration;

use hookyard::hook::SessionContext;
use hookyard::hook::events::{Conversation, Message, Role};
use serde_json::json;

use crate::guard::{send, status};
use crate::project::{Project, assert_contains, until};

/// Asks for 100 MB and then earns a warning, which is one more call. It reads nothing until the file `go` exists.
const GREEDY: &str = r#"
const fs = require("node:fs")
await ctx.storage.set("large", "x".repeat(1e6))
await ctx.tool.hook("execute.before", async (call) => {
  const replies = Array.from({ length: 100 }, () => ctx.storage.get("large"))
  void ctx.noSuchMember
  await Bun.sleep(0)
  fs.writeFileSync("blocked", "")
  while (!fs.existsSync("go")) Bun.sleepSync(5)
  call.input = String((await Promise.all(replies)).join("").length)
})"#;

#[tokio::test]
async fn calls_are_not_begun_while_a_worker_leaves_its_replies_unread() {
    let project = Project::new().await;
    let runtime = project.plugin("greedy", GREEDY).runtime().start().await.unwrap();
    let is_warned = || !status(&runtime, "greedy").warnings.is_empty();
    let release = async {
        until("the worker is blocked", async || project.dir.join("blocked").exists()).await;
        tokio::time::sleep(Duration::from_secs(2)).await;
        let is_held_back = !is_warned();
        project.write("go", "");
        is_held_back
    };
    let (answer, is_held_back) = tokio::join!(send(&runtime, "read"), release);
    assert_eq!(answer.unwrap(), "100000000");
    assert!(is_held_back && is_warned());
}

#[tokio::test]
async fn many_live_conversations_do_not_fill_a_workers_memory() {
    let project = Project::new().await;
    project.plugin(
        "reader",
        r#"await ctx.session.hook("context", (event) => {
        event.options.length = event.messages[0].content[0].text.length
    })"#,
    );
    project.write("hookyard.jsonc", r#"{ "defaults": { "memoryMb": 200 } }"#);
    let runtime = project.runtime().start().await.unwrap();
    let mut sessions = Vec::new();
    for number in 0..500 {
        let mut session: Conversation = serde_json::from_value(json!({ "messages": [] })).unwrap();
        session.messages.push(Message::text(Role::User, "x".repeat(400_000 + number)).into());
        sessions.push(session);
    }
    // The first ones come again after they have left the cache.
    for number in (0..500).chain(0..20) {
        let mut event = sessions[number].clone();
        runtime.hooks().run(SessionContext, &mut event).await.unwrap();
        assert_eq!(event.options["length"], 400_000 + number);
    }
    assert_eq!(status(&runtime, "reader").restarts, 0);
}

#[tokio::test]
async fn json_from_a_worker_that_is_too_dense_is_refused_unparsed() {
    let project = Project::new().await;
    project.plugin(
        "dense",
        r#"await ctx.tool.hook("execute.before", async (call) => {
        const rows = new Array(1e6).fill(0)
        call.input = call.tool === "edit" ? rows : await ctx.storage.set("rows", rows).catch((error) => error.type)
    })"#,
    );
    let runtime = project.runtime().start().await.unwrap();
    assert_contains(send(&runtime, "edit").await.unwrap_err(), "too many values");
    assert_eq!(send(&runtime, "store").await.unwrap(), "too_large");
    assert_eq!(status(&runtime, "dense").restarts, 0);
}

#[tokio::test]
async fn a_transform_may_write_a_catalog_that_is_denser_than_an_event_may_be() {
    let project = Project::new().await;
    project.plugin(
        "bulk",
        r#"const { Model, Provider } = await import("@opencode/plugin")
    const id = Provider.ID.make("bulk")
    const info = { ...Provider.Info.empty(id), activation: "enabled", package: "@opencode/ai/providers/openai-compatible" }
    const models = Array.from({ length: 6000 }, (_, n) => Model.Info.default(id, Model.ID.make(`m${n}`)))
    await ctx.provider.transform((editor) => editor.add({ info, models }))"#,
    );
    let runtime = project.runtime().start().await.unwrap();
    let models = runtime.model().list().await.unwrap();
    assert_eq!(models.iter().filter(|model| model.provider_id == "bulk").count(), 6000);
}
