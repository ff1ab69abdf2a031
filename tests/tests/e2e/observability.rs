//! Metrics, logs and spans.

use std::sync::Arc;

use hookyard::prelude::*;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tracing_subscriber::prelude::*;

use crate::project::{Project, Server, assert_contains, until};

const HOOK: &str = "/api/hook/tool.execute.before";

async fn project() -> Project {
    let project = Project::new().await;
    let setup = r#"await ctx.tool.hook("execute.before", async (call) => {
        if (call.tool === "write") throw new Error("no")
        if (call.tool === "wait") await new Promise(() => {})
    })"#;
    project.plugin("the \"guard\"", setup);
    project
}

async fn metrics(server: &Server) -> String {
    server.request("GET", "/metrics").send().await.unwrap().text().await.unwrap()
}

#[tokio::test]
async fn metrics_count_calls_outcomes_and_restarts_by_hook_and_plugin() {
    let project = project().await;
    let server = project.serve().await;
    for tool in ["read", "read", "write"] {
        server.post(HOOK, json!({ "tool": tool, "input": {} })).await;
    }
    server.post("/api/plugin/the \"guard\"/kill", json!({})).await;
    let (hook, plugin) = (r#"hook="tool.execute.before""#, r#"plugin="the \"guard\"""#);
    until("it is back", async || metrics(&server).await.contains(&format!("hookyard_plugin_up{{{plugin}}} 1"))).await;
    let text = metrics(&server).await;
    for line in [
        format!("hookyard_hook_calls_total{{{hook}}} 3\n"),
        format!("hookyard_hook_outcomes_total{{{hook},outcome=\"rejected\"}} 1\n"),
        format!("hookyard_hook_duration_seconds_count{{{hook}}} 3\n"),
        format!("hookyard_stage_calls_total{{{hook},{plugin}}} 3\n"),
        format!("hookyard_stage_outcomes_total{{{hook},{plugin},outcome=\"late\"}} 0\n"),
        format!("hookyard_stage_duration_seconds_bucket{{le=\"+Inf\",{hook},{plugin}}} 3\n"),
        format!("hookyard_plugin_restarts_total{{{plugin}}} 1\n"),
        format!("hookyard_worker_memory_bytes{{{plugin}}} "),
        "hookyard_domain_replays_total{domain=\"tool\"} ".into(),
    ] {
        assert_contains(&text, &line);
    }
    assert_eq!(server.http.get(format!("{}/metrics", server.url)).send().await.unwrap().status(), 401);
}

#[tokio::test]
async fn metrics_show_the_calls_that_a_worker_has_yet_to_answer() {
    let project = project().await;
    let server = project.serve().await;
    let is_queued =
        async || metrics(&server).await.contains(r#"hookyard_worker_queued_calls{plugin="the \"guard\""} 1"#);
    tokio::select! {
        answer = server.post(HOOK, json!({ "tool": "wait", "input": {} })) => panic!("{answer:?}"),
        () = until("the call is queued", is_queued) => {}
    }
}

#[tokio::test]
async fn json_logs_carry_the_plugin_the_hook_and_the_outcome() {
    let arguments = ["fire", "tool.execute.before", "--log", "hookyard=debug", "--log-format", "json"];
    let ran = project().await.run(&arguments, r#"{ "tool": "write", "input": {} }"#).await;
    let lines: Vec<Value> = ran.stderr.lines().map(|line| line.parse().unwrap()).collect();
    let line = lines.iter().find(|line| line["outcome"] == "rejected").unwrap();
    assert_eq!(
        json!([line["plugin"], line["span"]["hook"], line["message"]]),
        json!(["the \"guard\"", "tool.execute.before", "no"])
    );
}

/// Keeps the name of each span.
struct Spans(Arc<Mutex<Vec<&'static str>>>);

impl<S: tracing::Subscriber> tracing_subscriber::Layer<S> for Spans {
    fn on_new_span(&self, span: &tracing::span::Attributes, _: &tracing::Id, _: tracing_subscriber::layer::Context<S>) {
        self.0.lock().push(span.metadata().name());
    }
}

#[tokio::test]
async fn a_subscriber_gets_a_span_for_every_call_and_stage_of_the_fast_path() {
    let guard = async |ctx: Context| Ok(ctx.tool().hook(ExecuteBefore, |_| Ok(())).await.map(drop)?);
    let runtime = Runtime::builder().plugin("guard", guard).throw_away().start().await.unwrap();
    let spans = Arc::default();
    // With a single subscriber, tracing asks only the thread that first reaches a span whether it is wanted.
    let _second = tracing::Dispatch::new(tracing_subscriber::registry());
    let _subscribed = tracing::subscriber::set_default(tracing_subscriber::registry().with(Spans(Arc::clone(&spans))));
    // More than are timed at first, since those take the general path anyway.
    for _ in 0..2000 {
        runtime.hooks().run(ExecuteBefore, &mut ToolCall::new("read", json!({}))).await.unwrap();
    }
    assert_eq!(*spans.lock(), ["hook", "stage"].repeat(2000));
}

#[cfg(feature = "otlp")]
#[tokio::test]
async fn spans_reach_an_otlp_collector() {
    let (received, listener) =
        (Arc::new(Mutex::new(Vec::new())), tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap());
    let (endpoint, bodies) = (format!("http://{}", listener.local_addr().unwrap()), received.clone());
    let collect = axum::routing::post(async move |body: axum::body::Bytes| bodies.lock().extend(body));
    tokio::spawn(axum::serve(listener, axum::Router::new().route("/v1/traces", collect)).into_future());

    let project = project().await;
    project.write("event.json", r#"{ "tool": "read", "input": {} }"#);
    let mut command = project.command(&["fire", "tool.execute.before", "--event", "event.json"]);
    let ran = crate::project::Ran::from(command.env("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint).output().await.unwrap());
    assert_eq!((ran.code, &*ran.stderr), (0, ""));
    // Protobuf holds strings as they are.
    let received = String::from_utf8_lossy(&received.lock()).into_owned();
    ["service.name", "tool.execute.before", "stage", "the \"guard\""]
        .iter()
        .for_each(|text| assert_contains(&received, text));
}
