//! The session routes, and what a killed server leaves.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::project;
use crate::project::{Server, answer, assert_contains, signal, until};

async fn open(server: &Server) -> String {
    let (status, created) = server.post("/api/session", json!({ "title": "test" })).await;
    assert_eq!(status, 200, "{created}");
    created["data"]["id"].as_str().unwrap().into()
}

async fn prompt(server: &Server, id: &str, prompt: Value) {
    assert_eq!(server.post(&format!("/api/session/{id}/prompt"), prompt).await.1["data"]["type"], "user");
}

async fn wait(server: &Server, id: &str) {
    assert_eq!(server.post(&format!("/api/experimental/session/{id}/wait"), json!({})).await.0, 204);
}

fn column(rows: &Value, pointer: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row.pointer(pointer).cloned().unwrap_or_default()).collect()
}

#[tokio::test]
async fn a_session_is_driven_over_http() {
    let project = project("['hello', 'an aside', 'no session']", "").await;
    let server = project.serve().await;
    let id = open(&server).await;
    let route = |rest: &str| format!("/api/session/{id}{rest}");
    assert_eq!(server.post(&route("/agent"), json!({ "agent": "build" })).await.0, 204);
    assert_eq!(
        server.post(&route("/model"), json!({ "model": { "providerID": "scripted", "id": "chat" } })).await.0,
        204
    );
    assert_eq!(answer(server.request("PATCH", &route("")).json(&json!({ "title": "renamed" }))).await.0, 204);
    prompt(&server, &id, json!({ "text": "hi" })).await;
    wait(&server, &id).await;

    let types = json!(["agent-switched", "model-switched", "user", "assistant", "idle"]);
    assert_eq!(column(&server.get(&route("/context")).await.1["data"], "/type"), types);
    let page = server.get(&route("/message?limit=1&type=assistant")).await.1;
    assert_eq!(page["data"][0]["content"], json!([{ "type": "text", "text": "hello" }]));
    assert_eq!(server.post(&route("/generate"), json!({ "prompt": "well?" })).await.1["data"]["text"], "an aside");
    let outside = server.post("/api/experimental/generate/text", json!({ "prompt": "well?" })).await;
    assert_eq!(outside.1["data"]["text"], "no session");
    assert_eq!(server.post(&route("/interrupt?resume=true"), json!({})).await.1, json!({ "interrupted": false }));
    let listed = server.get("/api/session?search=RENAMED&parentID=null&archived=false&limit=5").await.1;
    assert_eq!(
        (column(&listed["data"], "/outcome"), &listed["data"][0]["tokens"]["input"]),
        (json!(["succeeded"]), &json!(20))
    );

    let (status, refusal) = server.post(&route("/prompt"), json!({ "txet": "hi" })).await;
    assert_eq!(status, 400);
    assert_contains(refusal, "text");
    assert_eq!(answer(server.request("DELETE", &route(""))).await.0, 204);
    assert_eq!(server.get(&route("")).await.0, 404);
}

#[tokio::test]
async fn after_a_kill_a_session_reopens_whole_and_no_tool_runs_twice() {
    let script = "existsSync('notes') ? [(request) => (note(conversation(request).join('|')), 'back'), 'queued answer'] \
        : ['first answer', { calls: [{ name: 'quick' }, { name: 'slow' }] }]";
    let setup = r#"await ctx.tool.transform((tools) => {
        tools.add(directTool("quick", async () => (note("quick"), "quick result")))
        tools.add(directTool("slow", () => (note("slow"), new Promise(() => {}))))
    })"#;
    let project = project(script, setup).await;
    let mut server = project.serve().await;
    let id = open(&server).await;
    let context = format!("/api/session/{id}/context");
    prompt(&server, &id, json!({ "text": "first" })).await;
    wait(&server, &id).await;
    prompt(&server, &id, json!({ "text": "second" })).await;
    let has_quick_ended =
        async || server.get(&context).await.1["data"][4]["content"][0]["state"]["status"] == "completed";
    until("the quick tool", has_quick_ended).await;
    until("the slow tool", async || project.read("notes").contains("slow")).await;
    prompt(&server, &id, json!({ "text": "queued", "delivery": "queue" })).await;
    signal(server.child.id().unwrap(), Signal::KILL);
    server.child.wait().await.unwrap();

    let server = project.serve().await;
    assert_eq!(column(&server.get("/api/session").await.1["data"], "/outcome"), json!(["interrupted"]));
    let messages = server.get(&context).await.1["data"].take();
    assert_eq!(column(&messages, "/type"), json!(["user", "assistant", "idle", "user", "assistant", "idle"]));
    assert_eq!(column(&messages[4]["content"], "/state/status"), json!(["completed", "error"]));
    assert_eq!(
        column(&server.get(&format!("/api/session/{id}/inbox")).await.1["data"], "/payload/text"),
        json!(["queued"])
    );

    prompt(&server, &id, json!({ "text": "third" })).await;
    wait(&server, &id).await;
    let notes = project.read("notes");
    let [_, _, sent] = notes.lines().collect::<Vec<_>>()[..] else { panic!("each tool ran once: {notes}") };
    assert_contains(
        sent,
        "user: first|assistant: first answer|user: second|assistant: quick({}) slow({})|tool: quick result|",
    );
    assert_contains(sent, "may have had effects");
    assert_eq!(server.get(&context).await.1["data"][9]["content"][0]["text"], "queued answer");
}
