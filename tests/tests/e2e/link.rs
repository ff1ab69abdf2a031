//! What crosses a worker's socket. With several threads, the host polls for prompt answers.

use std::time::Duration;

use hookyard::hook::SessionContext;
use hookyard::hook::events::{Conversation, Message, Role};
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
        let text = "é".repeat(bytes / 2) + &"x".repeat(bytes % 2);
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

/// Edits the messages as its place in `options.edits` says.
const EDITOR: &str = r#"await ctx.session.hook("context", (event) => {
  const [edit, share] = event.options.edits.shift()
  if (edit === "ignore") return
  const { messages } = event, at = Math.floor((share * messages.length) / 100)
  if (edit === "skip") event.messages = messages.slice(at)
  if (edit === "cut") messages.splice(at)
  if (edit === "mark" && messages[at]) messages[at].content[0].text += "!"
  if (edit === "turn") messages.push(...messages.splice(0, at))
})"#;

fn edit(texts: &mut Vec<String>, (edit, share): (&str, usize)) {
    let at = share * texts.len() / 100;
    match edit {
        "skip" => drop(texts.drain(..at)),
        "cut" => texts.truncate(at),
        "mark" => texts.iter_mut().skip(at).take(1).for_each(|text| text.push('!')),
        "turn" => texts.rotate_left(at),
        _ => {}
    }
}

#[tokio::test]
async fn conversations_that_take_turns_and_change_anywhere_cross_as_plain_arrays_would() {
    let (project, mut random) = (Project::new().await, fastrand::Rng::with_seed(7));
    let runtime = project.plugin("a", EDITOR).plugin("b", EDITOR).runtime().start().await.unwrap();
    let blank: Conversation = serde_json::from_value(json!({ "messages": [] })).unwrap();
    let texts = |event: &Conversation| {
        Vec::from_iter(event.messages.iter().map(|said| json!(said)["content"][0]["text"].as_str().unwrap().to_owned()))
    };
    let mut sessions = [blank.clone(), blank.clone(), blank];
    for round in 0..600 {
        let session = &mut sessions[random.usize(..3)];
        session.messages.push(Message::text(Role::User, round.to_string()).into());
        let kinds = ["ignore", "read", "skip", "cut", "mark", "turn"];
        let edits = [(); 2].map(|()| (random.choice(kinds).unwrap(), random.usize(..=100)));
        let (mut event, mut wanted) = (session.clone(), texts(session));
        event.options.insert("edits".into(), json!(edits));
        runtime.hooks().run(SessionContext, &mut event).await.unwrap();
        edits.into_iter().for_each(|each| edit(&mut wanted, each));
        assert_eq!(texts(&event), wanted, "round {round}: {edits:?}");
        if random.u8(..20) == 0 {
            *session = event;
        }
    }
}
