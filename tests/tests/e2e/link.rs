//! A worker's socket on a runtime with several threads, where the host polls for prompt answers.

use std::time::Duration;

use hookyard::prelude::*;
use serde_json::json;

use crate::project::Project;

/// Reads its storage without pause, and says in each event how often it has.
const RESTLESS: &str = r#"
let reads = 0
await ctx.storage.set("key", "value")
await ctx.tool.hook("execute.before", (call) => void (call.input.reads = reads))
void (async () => { while ((await ctx.storage.get("key")) === "value") reads++ })()
"#;

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn events_of_every_size_get_through_a_worker_that_never_stops_calling_the_host() {
    let project = Project::new().await;
    let runtime = project.plugin("restless", RESTLESS).runtime().start().await.unwrap();
    let mut reads = Vec::new();
    for bytes in [0, 1, 65_000, 65_536, 66_000, 3 << 20].repeat(4) {
        let text = "x".repeat(bytes);
        let mut call = ToolCall::new("write", json!({ "text": text }));
        runtime.hooks().run(ExecuteBefore, &mut call).await.unwrap();
        assert!(call.input["text"] == text);
        reads.push(call.input["reads"].as_u64().unwrap());
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
    assert!(reads.first() < reads.last(), "{reads:?}");
    assert_eq!(runtime.shutdown().await, [""; 0]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_worker_that_turns_slow_or_dies_after_prompt_answers_is_heard() {
    let project = Project::new().await;
    let hook = r#"await ctx.tool.hook("execute.before", (call) =>
        call.tool === "slow" ? Bun.sleep(20) : call.tool === "fatal" ? process.exit(1) : undefined)"#;
    let runtime = project.plugin("moody", hook).runtime().start().await.unwrap();
    let send = async |tool| runtime.hooks().run(ExecuteBefore, &mut ToolCall::new(tool, json!({}))).await;
    for tool in [&["quick"; 200][..], &["slow"], &["quick"; 200]].concat() {
        send(tool).await.unwrap();
    }
    assert_eq!(send("fatal").await.unwrap_err().kind(), ErrorKind::Crashed);
    send("quick").await.unwrap();
}
