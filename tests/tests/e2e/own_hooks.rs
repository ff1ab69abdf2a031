//! An embedder's own hook and domain, reached through every interface.

use hookyard::domain::Table;
use hookyard::prelude::*;
use hookyard_examples::deploy::{self, BeforeDeploy, Deploy, Region};
use serde_json::json;

use crate::guard::blame;
use crate::project::{Project, Ran, assert_contains};

async fn example() -> Project {
    let project = Project::new().await;
    project.copy("plugins/examples/deploy", ".");
    project
}

fn command(project: &Project, arguments: &[&str]) -> tokio::process::Command {
    let mut command = project.command(arguments);
    command.env("AS_DEPLOY_EXAMPLE", "1");
    command
}

#[tokio::test]
async fn a_script_edits_and_rejects_its_events_and_transforms_its_domain() {
    let project = example().await;
    let runtime = deploy::register(project.runtime()).start().await.unwrap();
    let mut event = Deploy { region: "eu-west".into(), replicas: 1 };
    runtime.hooks().run(BeforeDeploy, &mut event).await.unwrap();
    assert_eq!(event.replicas, 2);
    event.region = "moon".into();
    assert_eq!(blame(runtime.hooks().run(BeforeDeploy, &mut event).await), (ErrorKind::Rejected, "policy".into()));
    assert!(runtime.domain::<Table<Region>>().snapshot().await.unwrap().contains_key("eu-west"));
}

#[tokio::test]
async fn a_domain_that_was_not_registered_is_an_error_and_no_panic() {
    let runtime = Runtime::builder().throw_away().start().await.unwrap();
    let refusal = runtime.domain::<Table<Region>>().snapshot().await.err().unwrap();
    assert_eq!(refusal.message(), "the region domain has not been registered");
}

#[tokio::test]
async fn fire_and_bench_reach_it() {
    let project = example().await;
    let run = async |arguments: &[&str]| Ran::from(command(&project, arguments).output().await.unwrap());
    assert_eq!(run(&["fire", "deploy.before", "--event", "event.json"]).await.json()["data"]["replicas"], 2);

    let bench = ["bench", "deploy.before", "--rate", "50", "--duration", "1s", "--json"];
    let report = run(&[&bench[..], &["--event", "event.json"]].concat()).await.json();
    assert!(report["passed"].as_u64().unwrap() > 0, "{report}");
    assert_contains(&report, "policy");
    assert_contains(run(&bench).await.stderr, "--event");
}

#[tokio::test]
async fn http_the_openapi_document_and_the_metrics_reach_it() {
    let project = example().await;
    let server = project.serve_with(command(&project, &["serve", "--port", "0"])).await;
    let send = async |region| server.post("/api/hook/deploy.before", json!({ "region": region, "replicas": 1 })).await;
    assert_eq!(send("eu-west").await.1["data"]["replicas"], 2);
    assert_eq!(send("moon").await.0, 403);
    assert_contains(server.get("/openapi.json").await.1, "deploy.before");
    let metrics = server.request("GET", "/metrics").send().await.unwrap().text().await.unwrap();
    assert_contains(&metrics, r#"hook="deploy.before""#);
    assert_contains(&metrics, r#"domain="region""#);
}
