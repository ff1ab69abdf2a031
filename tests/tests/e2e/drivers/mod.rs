//! Model calls through each driver, against a scripted provider.

mod failures;
mod protocols;
mod scripts;
mod server;
mod socket;

use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use hookyard::domains::model::Model;
use hookyard::domains::provider::Provider;
use hookyard::hook::events::Conversation;
use hookyard::llm::{Chunk, ModelFailure};
use hookyard::plugin::Spec;
use hookyard::storage::Store;
use hookyard::{Context, Core, Location};
use hookyard_builtin::drivers;
use serde_json::{Value, json};
use server::{Server, Step, events};

const CHAT: &str = "@opencode/ai/providers/openai-compatible";
const ANTHROPIC: &str = "@ai-sdk/anthropic";
const RESPONSES: &str = "aisdk:@ai-sdk/openai";
const KEY: &str = "sk-not-a-real-key";

/// Fails a test that would otherwise hang.
async fn soon<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(30), work).await.expect("it hung")
}

/// The built-in drivers, and the model `p/m` on a scripted server.
struct Rig {
    server: Arc<Server>,
    ctx: Context,
    _core: Core,
}

impl Rig {
    async fn new(package: &str, settings: Value, script: impl IntoIterator<Item = Vec<Step>>) -> Self {
        let server = Server::start(script).await;
        let mut all = json!({ "baseURL": server.url, "apiKey": KEY }).as_object().unwrap().clone();
        all.extend(settings.as_object().unwrap().clone());
        let provider = Provider { package: package.into(), settings: Some(all), ..Provider::new("p") };
        let (lend, mut lent) = tokio::sync::mpsc::unbounded_channel();
        let catalog = move |ctx: Context| {
            let provider = provider.clone();
            lend.send(ctx.clone()).unwrap();
            async move {
                let add = ctx
                    .provider()
                    .transform(move |all| {
                        all.add(provider.clone(), [Model::new("p", "m")]);
                        Ok(())
                    })
                    .await;
                anyhow::Ok(add.map(drop)?)
            }
        };
        let core = Core::open(Location::of(".".as_ref()).unwrap(), Store::temporary()).await.unwrap();
        let plugins = vec![
            Spec::new("chat", drivers::openai_chat),
            Spec::new("anthropic", drivers::anthropic_messages),
            Spec::new("responses", drivers::openai_responses),
            Spec::new("test", catalog),
        ];
        core.apply(plugins).await.unwrap();
        Self { server, ctx: lent.recv().await.unwrap(), _core: core }
    }

    async fn send(&self, conversation: Conversation) -> Result<Vec<Chunk>, ModelFailure> {
        soon(self.ctx.llm().stream(conversation).try_collect()).await
    }

    async fn ask(&self) -> Result<Vec<Chunk>, ModelFailure> {
        self.send(conversation(json!({}))).await
    }
}

/// A conversation with these fields, and otherwise one greeting.
fn conversation(fields: Value) -> Conversation {
    let greeting = json!({ "role": "user", "content": [{ "type": "text", "text": "hi" }] });
    let mut all = json!({ "sessionID": "ses_1", "model": { "providerID": "p", "id": "m" }, "messages": [greeting] });
    all.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    serde_json::from_value(all).unwrap()
}

/// The head, a text event and the last event of an answer.
fn says(package: &str, text: &str) -> Vec<Step> {
    events(match package {
        CHAT => [json!({ "choices": [{ "delta": { "content": text } }] }).to_string(), "[DONE]".into()],
        ANTHROPIC => [
            json!({ "type": "content_block_delta", "index": 0, "delta": { "type": "text_delta", "text": text } }),
            json!({ "type": "message_stop" }),
        ]
        .map(|event| event.to_string()),
        _ => [
            json!({ "type": "response.output_text.delta", "delta": text }),
            json!({ "type": "response.completed", "response": {} }),
        ]
        .map(|event| event.to_string()),
    })
}

/// The same answer, with this in place of its last event.
fn breaks_off(package: &str, ending: impl IntoIterator<Item = Step>) -> Vec<Step> {
    says(package, "so far").into_iter().take(2).chain(ending).collect()
}

fn text(text: &str) -> Chunk {
    Chunk::Text { text: text.into() }
}

#[tokio::test]
async fn an_edited_message_is_encoded_again_and_the_connection_is_kept() {
    let rig = Rig::new(CHAT, json!({}), vec![says(CHAT, "ok"); 8]).await;
    let first = conversation(json!({}));
    let mut edited = first.clone();
    edited.messages[0].content =
        conversation(json!({ "messages": [{ "role": "user", "content": [{ "type": "text", "text": "bye" }] }] }))
            .messages[0]
            .content
            .clone();
    for each in [&first, &edited].repeat(4) {
        rig.send(each.clone()).await.unwrap();
    }
    let received = rig.server.received();
    assert_eq!(
        Vec::from_iter(received.iter().map(|each| each.body["messages"][0]["content"].as_str().unwrap())),
        ["hi", "bye"].repeat(4)
    );
    assert!(received.iter().all(|each| each.connection <= 1), "the end of one body may overlap the next request");
}

#[tokio::test]
async fn the_agent_counts_before_the_provider_and_a_hook_before_both() {
    let rig = Rig::new(CHAT, json!({ "temperature": 1, "topP": 1 }), [says(CHAT, "ok")]).await;
    let request = json!({ "settings": { "topP": 0.5 }, "headers": { "X-A": "agent", "X-B": "agent" }, "body": { "stream_options": { "more": 1 } } });
    let agents = rig.ctx.agent();
    let overlay = agents.transform(move |agents| {
        agents.update("build", |agent| agent.request = serde_json::from_value(request.clone()).unwrap());
        Ok(())
    });
    overlay.await.unwrap();
    let hook = rig.ctx.hooks().hook(hookyard::hook::SessionModelRequest, |event| {
        event.headers.insert("x-b".into(), "hook".into());
        event.base_url.as_mut().unwrap().push_str("/moved?v=1");
        Ok(())
    });
    hook.await.unwrap();
    rig.ask().await.unwrap();
    let sent = &rig.server.received()[0];
    assert_eq!(sent.line, "POST /v1/moved/chat/completions?v=1 HTTP/1.1");
    assert_eq!([&sent.headers["x-a"], &sent.headers["x-b"]], ["agent", "hook"]);
    assert_eq!([&sent.body["temperature"], &sent.body["top_p"]], [1.0, 0.5]);
    assert_eq!(sent.body["stream_options"], json!({ "include_usage": true, "more": 1 }));
}

#[tokio::test]
async fn an_answer_streams_and_dropping_it_ends_the_connection() {
    let rig = Rig::new(CHAT, json!({}), [breaks_off(CHAT, [Step::Pause])]).await;
    let mut answer = rig.ctx.llm().stream(conversation(json!({})));
    assert_eq!(soon(answer.next()).await, Some(Ok(text("so far"))));
    drop(answer);
    rig.server.hangup().await;
}
