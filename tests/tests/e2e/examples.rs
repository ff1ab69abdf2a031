//! The examples that users copy.

use hookyard::hook::events::ShellCommand;
use hookyard::plugin::Spec;
use hookyard::prelude::*;
use serde_json::json;

use crate::guard::blame;
use crate::project::{Project, Ran, assert_contains, repository};

#[tokio::test]
async fn rust_and_script_examples_run_in_one_chain() {
    let project = Project::new().await;
    project.copy("plugins/examples/project", ".");
    let budget =
        Spec::new("budget", hookyard_examples::budget).options(json!({ "calls": 1 }).as_object().unwrap().clone());
    let builder = project.add_to(Runtime::builder().plugin("no-writes", hookyard_examples::no_writes)).spec(budget);
    let runtime = builder
        .plugin("audit", hookyard_examples::audit)
        .plugin("greeter", hookyard_examples::greeter)
        .start()
        .await
        .unwrap();

    let call = async |tool: &str, input| runtime.tool().call(ToolCall::new(tool, input)).await;
    assert_eq!(blame(call("write", json!({})).await), (ErrorKind::Rejected, "no-writes".into()));
    assert_eq!(
        blame(call("read", json!({ "path": "app/.env.local" })).await),
        (ErrorKind::Rejected, "no-secrets".into())
    );
    assert_contains(json!(call("greet", json!({ "name": "Ada" })).await.unwrap()), "Hello Ada!");
    assert_eq!(blame(call("greet", json!({ "name": "Ada" })).await), (ErrorKind::Rejected, "budget".into()));

    runtime.hooks().run(CreateBefore, &mut ShellCommand::new("npm ci")).await.unwrap();
    let stored = runtime.store().scan(hookyard::storage::Space::Plugins, b"", None, 10).await.unwrap();
    assert_eq!(stored[0].1, r#""bun ci""#);
}

#[tokio::test]
async fn the_sidecar_treats_anything_but_200_as_a_refusal() {
    let project = Project::new().await;
    let mut server = project.copy("plugins/examples/project", ".").serve().await;
    let url = server.url.clone();
    let ask = async || {
        let mut sidecar = project.program(repository().join("plugins/examples/examples/sidecar.py"));
        Ran::from(sidecar.args([&url, "a.txt", ".env"]).output().await.unwrap()).stdout
    };
    assert_contains(ask().await, "allowed: read a.txt\nrefused: read .env");
    server.stop().await;
    assert_contains(ask().await, "refused: read a.txt: hookyard does not answer");
}
