//! The models.dev catalog, from a file and from a mock on loopback.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::SystemTime;

use hookyard::config::Environment;
use serde_json::json;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::*;
use crate::project::{Project, assert_contains, until};

fn catalog(model: &str) -> String {
    let described = json!({
        "id": model, "name": "Chat", "release_date": "2025-01-02", "tool_call": true, "reasoning": true, "interleaved": true,
        "modalities": { "input": ["text"], "output": ["text"] }, "limit": { "context": 1000, "output": 100 },
        "cost": { "input": 1, "output": 2, "context_over_200k": { "input": 3, "output": 4 } },
    });
    let models = json!({ model: described, "odd": { "limit": "none" } });
    let acme = json!({ "id": "acme", "name": "Acme", "env": ["PATH", "HOOKYARD_UNSET_KEY"], "npm": "@ai-sdk/openai-compatible", "api": "http://acme.invalid", "models": models });
    json!({ "acme": acme }).to_string()
}

/// Serves `/api.json`. Requests wait while there is no body.
struct Site {
    url: String,
    body: watch::Sender<Option<String>>,
    requests: Arc<AtomicU64>,
    _server: AbortOnDropHandle<std::io::Result<()>>,
}

impl Site {
    async fn new(body: Option<String>) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (url, requests) = (format!("http://{}", listener.local_addr().unwrap()), Arc::new(AtomicU64::new(0)));
        let ((body, mut bodies), counted) = (watch::channel(body), requests.clone());
        let answer = move || async move {
            counted.fetch_add(1, Relaxed);
            bodies.wait_for(Option::is_some).await.map(|body| body.clone().unwrap()).unwrap_or_default()
        };
        let server = axum::serve(listener, axum::Router::new().route("/api.json", axum::routing::get(answer)));
        Self { url, body, requests, _server: AbortOnDropHandle::new(tokio::spawn(server.into_future())) }
    }

    fn builder(&self, project: &Project, more: &[(&str, &str)]) -> hookyard::Builder {
        let variables = [("OPENCODE_MODELS_URL", &*self.url)].into_iter().chain(more.iter().copied());
        let builder = Runtime::builder().project(&project.dir).store(hookyard::storage::Store::temporary());
        builder.environment(Environment::from_iter(variables)).cache(project.root.join("cache"))
    }
}

/// A project whose config turns the catalog's provider on.
async fn project() -> Project {
    let project = Project::new().await;
    project.write("opencode.json", r#"{ "provider": { "acme": {} } }"#);
    project
}

fn cached(project: &Project) -> Option<std::path::PathBuf> {
    let mut files = std::fs::read_dir(project.root.join("cache/models")).ok()?.map(|file| file.unwrap().path());
    files.find(|path| path.extension().is_some_and(|extension| extension == "json"))
}

#[tokio::test]
async fn a_file_is_read_instead_of_the_site_and_its_providers_need_a_key() {
    let (project, site) = (Project::new().await, Site::new(None).await);
    let path = project.write("models.json", catalog("chat")).dir.join("models.json");
    let runtime = site.builder(&project, &[("OPENCODE_MODELS_PATH", path.to_str().unwrap())]).start().await.unwrap();

    assert_contains(runtime.model().get(&named("acme", "chat")).await.unwrap_err(), "needs a connection");
    let methods = json!(runtime.integration().get("acme").await.unwrap().methods);
    assert_eq!(methods, json!([{ "type": "key" }, { "type": "env", "names": ["HOOKYARD_UNSET_KEY"] }]));
    runtime.integration().connect_key("acme", "key").await.unwrap();
    let model = json!(runtime.model().default().await.unwrap());
    assert_eq!(model["package"], "@opencode/ai/providers/openai-compatible");
    assert_eq!(model["settings"]["baseURL"], "http://acme.invalid");
    assert_eq!(model["time"]["released"], 1_735_776_000_000_i64);
    assert_eq!(model["cost"][1]["tier"], json!({ "type": "context", "size": 200_000 }));
    assert_contains(warnings(&runtime, "hookyard.catalog"), "acme/odd");
    assert_eq!(site.requests.load(Relaxed), 0);
}

#[tokio::test]
async fn start_up_does_not_wait_for_the_site_but_the_first_look_up_does() {
    let (project, site) = (project().await, Site::new(None).await);
    let runtime = site.builder(&project, &[]).start().await.unwrap();
    until("the request arrives", async || site.requests.load(Relaxed) == 1).await;
    assert!(listed(&runtime).await.is_empty());

    let (found, _) = tokio::join!(async { runtime.model().get(&named("acme", "chat")).await }, async {
        site.body.send(Some(catalog("chat")))
    });
    assert_eq!(found.unwrap().name, "Chat");
}

#[tokio::test]
async fn the_cache_serves_until_it_is_old_and_outlasts_a_bad_answer() {
    let (project, site) = (project().await, Site::new(Some(catalog("first"))).await);
    let offering = async |model: &str| {
        let runtime = site.builder(&project, &[]).start().await.unwrap();
        until(model, async || listed(&runtime).await == [format!("acme/{model}")] && cached(&project).is_some()).await;
        runtime
    };
    offering("first").await.shutdown().await;
    offering("first").await.shutdown().await;
    assert_eq!(site.requests.load(Relaxed), 1);

    std::fs::File::open(cached(&project).unwrap()).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    site.body.send_replace(Some("{}".into()));
    let runtime = offering("first").await;
    until("it is reported", async || warnings(&runtime, "hookyard.catalog").contains("it lists no model")).await;
    assert_eq!(listed(&runtime).await, ["acme/first"]);

    site.body.send_replace(Some(catalog("second")));
    offering("second").await;
}

#[tokio::test]
async fn nothing_is_fetched_when_that_is_disabled_for_a_short_command_or_without_a_project() {
    let (project, site) = (project().await, Site::new(Some(catalog("chat"))).await);
    let embedded = Runtime::builder().environment(Environment::from_iter([("OPENCODE_MODELS_URL", &site.url)]));
    let embedded = embedded.store(hookyard::storage::Store::temporary());
    for builder in [
        site.builder(&project, &[("OPENCODE_DISABLE_MODELS_FETCH", "1")]),
        site.builder(&project, &[]).throw_away(),
        embedded,
    ] {
        assert!(builder.start().await.unwrap().model().default().await.unwrap().is_none());
    }
    assert_eq!(site.requests.load(Relaxed), 0);
}
