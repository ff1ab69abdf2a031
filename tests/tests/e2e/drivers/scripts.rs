//! What script plugins can do to a model call: the HTTP hooks, a `fetch` of their own, and the aisdk hooks.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};
use hookyard::Runtime;
use hookyard::llm::{Chunk, Chunks, FailureKind, ModelFailure};
use serde_json::{Value, json};

use super::failures::assert_is;
use super::server::{Server, Step, document};
use super::{CHAT, KEY, breaks_off, conversation, says, soon, text};
use crate::project::{Project, until};

/// Script plugins, each in its own worker, and the models `p/m` and `q/m` on a scripted server.
struct Scripts {
    project: Project,
    server: Arc<Server>,
    runtime: Runtime,
}

impl Scripts {
    async fn new(setups: &[&str], script: impl IntoIterator<Item = Vec<Step>>) -> Self {
        let (project, server) = (Project::new().await, Server::start(script).await);
        let provider = json!({ "package": CHAT, "settings": { "baseURL": server.url, "apiKey": KEY }, "body": { "extra": 1 }, "models": { "m": {} } });
        project.write("opencode.json", json!({ "providers": { "p": provider, "q": provider } }).to_string());
        for (at, setup) in setups.iter().enumerate() {
            let note = "const note = (value) => Bun.write('note.json', JSON.stringify(value));";
            project.plugin(&format!("script{at}"), &format!("{note}\n{setup}"));
        }
        Self { runtime: project.runtime().start().await.unwrap(), project, server }
    }

    fn stream(&self, fields: Value) -> Chunks {
        self.runtime.llm().stream(conversation(fields))
    }

    async fn ask(&self, fields: Value) -> Result<Vec<Chunk>, ModelFailure> {
        soon(self.stream(fields).try_collect()).await
    }

    fn note(&self) -> Value {
        serde_json::from_str(&self.project.read("note.json")).unwrap()
    }
}

#[tokio::test]
async fn a_hook_that_only_sets_a_header_does_not_buffer_the_response() {
    let setup = r#"
        await ctx.session.hook("http.request", (event) => event.request.headers.set("x-seen", "yes"))
        await ctx.session.hook("http.response", (event) => event.response.headers.set("x-seen", "yes"))"#;
    let scripts = Scripts::new(&[setup], [breaks_off(CHAT, [Step::Pause, Step::Event("[DONE]".into())])]).await;
    let mut answer = scripts.stream(json!({}));
    assert_eq!(soon(answer.next()).await, Some(Ok(text("so far"))));
    scripts.server.proceed();
    assert!(matches!(soon(answer.next()).await, Some(Ok(Chunk::Finish { .. }))));
    assert_eq!(scripts.server.received()[0].headers["x-seen"], "yes");
}

#[tokio::test]
async fn a_transformed_body_streams_and_dropping_it_ends_the_connection() {
    let setup = r#"
        await ctx.session.hook("http.response", (event) => {
          const transform = (chunk, out) => out.enqueue(Buffer.from(Buffer.from(chunk).toString().replace("far", "near")))
          event.response = new Response(event.response.body.pipeThrough(new TransformStream({ transform })), event.response)
        })"#;
    let scripts = Scripts::new(&[setup], [breaks_off(CHAT, [Step::Pause])]).await;
    let mut answer = scripts.stream(json!({}));
    assert_eq!(soon(answer.next()).await, Some(Ok(text("so near"))));
    assert!(tokio::time::timeout(std::time::Duration::from_millis(200), answer.next()).await.is_err());
    drop(answer);
    scripts.server.hangup().await;
}

#[tokio::test]
async fn a_plugin_sees_the_same_request_in_both_hooks() {
    let watcher = r#"
        const seen = new WeakSet()
        await ctx.session.hook("http.request", (event) => void seen.add(event.request))
        await ctx.session.hook("http.response", async ({ request }) => {
          await note([seen.has(request), request.headers.get("x-later"), (await request.clone().json()).model])
        })"#;
    let later = r#"await ctx.session.hook("http.request", (event) => event.request.headers.set("x-later", "set"))"#;
    let scripts = Scripts::new(&[watcher, later], [says(CHAT, "ok")]).await;
    scripts.ask(json!({})).await.unwrap();
    assert_eq!(scripts.note(), json!([true, "set", "m"]));
}

#[tokio::test]
async fn a_response_set_on_the_request_answers_it() {
    let setup = r#"await ctx.session.hook("http.request", (event) => { event.response = new Response("pay", { status: 402 }) })"#;
    let scripts = Scripts::new(&[setup, r#"await ctx.session.hook("http.request", () => {})"#], []).await;
    assert_is(&scripts.ask(json!({})).await.unwrap_err(), FailureKind::Quota, false, "pay");
    assert!(scripts.server.received().is_empty());
}

#[tokio::test]
async fn a_fetch_set_on_the_request_sends_it_as_the_last_hook_left_it() {
    let own = r#"
        const send = (url, init) => fetch(`${url}/own`, { ...init, body: JSON.stringify({ wrapped: JSON.parse(init.body).model }) })
        await ctx.session.hook("http.request", (event) => { event.fetch = send })"#;
    let later = r#"await ctx.session.hook("http.request", (event) => event.request.headers.set("x-later", "set"))"#;
    let scripts = Scripts::new(&[own, later], [says(CHAT, "ok"), vec![Step::Cut]]).await;
    assert_eq!(scripts.ask(json!({})).await.unwrap()[0], text("ok"));
    let sent = &scripts.server.received()[0];
    assert_eq!([&sent.line, &sent.headers["x-later"]], ["POST /v1/chat/completions/own HTTP/1.1", "set"]);
    assert_eq!(sent.body, json!({ "wrapped": "m" }));
    assert_is(&scripts.ask(json!({})).await.unwrap_err(), FailureKind::Transport, true, "script0");
}

#[tokio::test]
async fn a_supplied_language_model_serves_the_provider_that_its_hook_is_scoped_to() {
    let setup = r#"
        const parts = [
          { type: "reasoning-delta", id: "r", delta: "hm", providerMetadata: { own: { signature: "s" } } },
          { type: "reasoning-end", id: "r" },
          { type: "text-delta", id: "t", delta: "mine" },
          { type: "tool-call", toolCallId: "c", toolName: "look", input: "" },
          { type: "finish", finishReason: { unified: "tool-calls" }, usage: { inputTokens: { total: 5, cacheRead: 2 }, outputTokens: { total: 1 } } },
        ]
        const doStream = async ({ prompt, temperature }) => {
          await note({ prompt, temperature })
          return { stream: new ReadableStream({ start: (out) => parts.forEach((part) => out.enqueue(part)) }) }
        }
        await ctx.aisdk.hook("language", (event) => { event.language = { doStream } }, { providerID: "q" })"#;
    let scripts = Scripts::new(&[setup], [says(CHAT, "built in")]).await;
    assert_eq!(scripts.ask(json!({})).await.unwrap()[0], text("built in"));
    let result =
        json!({ "type": "tool-result", "id": "b", "name": "look", "result": { "type": "error", "value": "no" } });
    let fields = json!({
        "model": { "providerID": "q", "id": "m" }, "options": { "temperature": 1 }, "system": [{ "text": "Be brief." }],
        "messages": [{ "role": "tool", "content": [result] }],
    });
    let expected = json!([
        { "type": "reasoning", "text": "hm" },
        { "type": "reasoning-end", "native": { "aisdk": { "own": { "signature": "s" } } } },
        { "type": "text", "text": "mine" },
        { "type": "tool-start", "id": "c", "name": "look" },
        { "type": "tool-end", "id": "c", "name": "look", "arguments": "{}" },
        { "type": "usage", "input": 3, "output": 1, "reasoning": 0, "cache": { "read": 2, "write": 0 } },
        { "type": "finish", "reason": "tool-calls" },
    ]);
    assert_eq!(json!(scripts.ask(fields).await.unwrap()), expected);
    let result = json!({ "type": "tool-result", "toolCallId": "b", "toolName": "look", "output": { "type": "error-text", "value": "no" } });
    let prompt = json!([{ "role": "system", "content": "Be brief." }, { "role": "tool", "content": [result] }]);
    assert_eq!(scripts.note(), json!({ "prompt": prompt, "temperature": 1 }));
}

#[tokio::test]
async fn a_supplied_sdk_fetches_through_the_http_hooks_and_its_errors_are_classified() {
    let sdk = r#"
        await ctx.aisdk.hook("sdk", (event) => {
          const { fetch, baseURL, apiKey } = event.options
          const languageModel = (model) => ({
            async doStream() {
              const response = await fetch(`${baseURL}/sdk`, { method: "POST", headers: { key: apiKey }, body: JSON.stringify({ model }) })
              const said = { statusCode: response.status, responseHeaders: Object.fromEntries(response.headers), responseBody: await response.text() }
              throw Object.assign(new Error("failed"), said)
            },
          })
          event.sdk = { languageModel }
        })"#;
    let other = r#"await ctx.session.hook("http.request", (event) => event.request.headers.set("x-other", "set"))"#;
    let scripts =
        Scripts::new(&[sdk, other], [document(429, "retry-after: 3\r\n", "slower"), breaks_off(CHAT, [Step::Cut])])
            .await;
    let failure = scripts.ask(json!({})).await.unwrap_err();
    assert_is(&failure, FailureKind::RateLimit, true, "slower");
    assert_eq!(failure.retry_after.unwrap().as_secs(), 3);
    let sent = &scripts.server.received()[0];
    assert_eq!([&sent.headers["key"], &sent.headers["x-other"]], [KEY, "set"]);
    assert_eq!(sent.body, json!({ "model": "m", "extra": 1 }));
    assert_is(&scripts.ask(json!({})).await.unwrap_err(), FailureKind::Transport, true, "");
}

#[tokio::test]
async fn a_supplied_model_that_stalls_is_timed_out_and_aborted() {
    let setup = r#"
        await ctx.provider.transform((all) => all.update("p", (p) => { p.settings = { headerTimeout: 1000 } }))
        const doStream = ({ abortSignal }) => new Promise(() => abortSignal.addEventListener("abort", () => note("aborted")))
        await ctx.aisdk.hook("language", (event) => { event.language = { doStream } })"#;
    let scripts = Scripts::new(&[setup], []).await;
    assert_is(&scripts.ask(json!({})).await.unwrap_err(), FailureKind::Timeout, true, "headerTimeout");
    until("the model is aborted", async || scripts.project.read("note.json").contains("aborted")).await;
}
