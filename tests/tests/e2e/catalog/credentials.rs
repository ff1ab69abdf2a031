//! Keys, the environment, and the store behind them.

use hookyard::domains::integration::{Connect, Connection, IntegrationEditor, Method, NeedsAuth, Progress};
use hookyard::storage::Store;
use serde_json::{from_value, json};

use super::*;
use crate::project::{Project, answer, assert_contains, until};

fn with_methods(methods: serde_json::Value) -> [Spec; 2] {
    let methods: Vec<Method> = from_value(methods).unwrap();
    let add = move |editor: &mut IntegrationEditor| {
        methods.iter().for_each(|method| editor.add_method("acme", method.clone()))
    };
    [offering("acme"), Spec::new("methods", editing(add))]
}

fn id(connection: &Connection) -> &str {
    let Connection::Credential { id, .. } = connection else { panic!("{connection:?} is not stored") };
    id
}

#[tokio::test]
async fn the_models_follow_a_credential_before_the_call_returns() {
    let runtime = start(with_methods(json!([{ "type": "key" }]))).await;
    let events = runtime.event().subscribe();
    assert!(listed(&runtime).await.is_empty());

    let connection = runtime.integration().connect_key("acme", "first").await.unwrap();
    assert_eq!(listed(&runtime).await, ["acme/chat"]);
    let heard: Vec<_> = std::iter::from_fn(|| events.try_next()).map(|event| event.kind.clone()).collect();
    assert_eq!(heard, ["provider.updated", "model.updated", "credential.updated", "credential.switched"]);

    runtime.integration().disconnect(id(&connection)).await.unwrap();
    assert!(listed(&runtime).await.is_empty());
}

#[tokio::test]
async fn the_newest_credential_is_active_until_another_is_activated_and_the_environment_comes_last() {
    let env = json!({ "type": "env", "names": ["HOOKYARD_NEVER_SET", "CARGO_PKG_NAME"] });
    let runtime = start(with_methods(json!([{ "type": "key" }, env]))).await;
    let integrations = runtime.integration();
    assert_eq!(secret(&runtime, "acme").await.unwrap(), env!("CARGO_PKG_NAME"));

    let first = integrations.connect_key("acme", "first").await.unwrap();
    let second = integrations.connect_key("acme", "second").await.unwrap();
    assert_eq!(secret(&runtime, "acme").await.unwrap(), "second");
    integrations.activate(id(&first)).await.unwrap();
    assert_eq!(secret(&runtime, "acme").await.unwrap(), "first");

    integrations.report("acme", &second, Some(NeedsAuth { message: "Renew it".into(), url: None }));
    let connections = json!(integrations.get("acme").await.unwrap().connections);
    assert_eq!([&connections[0]["label"], &connections[1]["label"]], ["acme", "acme 2"]);
    assert_eq!(connections[1]["status"], json!({ "status": "needs_auth", "message": "Renew it" }));
    assert_eq!(connections[2], json!({ "type": "env", "name": "CARGO_PKG_NAME" }));

    integrations.disconnect(id(&first)).await.unwrap();
    assert_eq!(secret(&runtime, "acme").await.unwrap(), "second");
    assert!(integrations.resolve(&first).await.unwrap().is_none());
}

#[tokio::test]
async fn a_credential_from_another_replica_is_read_when_its_event_arrives() {
    let store = Store::temporary();
    let replica = async || {
        let builder =
            with_methods(json!([{ "type": "key" }])).into_iter().fold(Runtime::builder(), hookyard::Builder::spec);
        builder.store(store.clone()).start().await.unwrap()
    };
    let (here, there) = (replica().await, replica().await);
    let events = there.event().subscribe_to(["credential.updated"]);

    there.integration().connect_key("acme", "shared").await.unwrap();
    assert!(listed(&here).await.is_empty());
    here.event().relay(events.next().await);
    until("the models follow", async || !listed(&here).await.is_empty()).await;
    assert_eq!(secret(&here, "acme").await.unwrap(), "shared");
}

#[tokio::test]
async fn a_form_must_be_answered_and_an_external_connection_has_no_secret() {
    let form = json!([{ "key": "profile", "type": "string", "required": true }]);
    let runtime = start(with_methods(json!([{ "type": "external", "id": "cli", "label": "CLI", "form": form }]))).await;

    let refusal = runtime.integration().connect_external("acme", "cli").await.unwrap_err();
    assert_contains(refusal, "answer.profile: it is required");
    let answered = Connect { answer: from_value(json!({ "profile": "work" })).unwrap(), .."acme".into() };
    runtime.integration().connect_external(answered, "cli").await.unwrap();
    let credential = runtime.provider().credential("acme").await.unwrap();
    assert_eq!(json!(credential), json!({ "type": "external", "methodID": "cli", "metadata": { "profile": "work" } }));
}

#[tokio::test]
async fn a_command_prints_the_key_or_says_why_it_failed() {
    let method = |id, script| json!({ "type": "command", "id": id, "label": id, "command": ["sh", "-c", script] });
    let methods = json!([method("good", "echo printed"), method("bad", "echo locked out >&2; exit 3")]);
    let runtime = start(with_methods(methods)).await;
    let outcome = async |method| {
        let attempt = runtime.integration().connect_command("acme", method).await.unwrap();
        let status = || runtime.integration().attempt("acme", &attempt.id).unwrap();
        until("the command ends", async || status().status != Progress::Pending).await;
        status()
    };

    assert_contains(outcome("bad").await.message.unwrap(), "exit status: 3: locked out");
    assert_eq!(outcome("good").await.status, Progress::Complete);
    assert_eq!(secret(&runtime, "acme").await.unwrap(), "printed");
}

#[tokio::test]
async fn a_key_outlives_the_server_and_shows_in_no_answer_log_or_metric() {
    const KEY: u64 = 7_345_019_286;
    let project = Project::new().await;
    project.write("opencode.json", r#"{ "providers": { "acme": { "models": { "chat": {} } } } }"#);
    let mut command = project.command(&["serve", "--port", "0"]);
    command.env("HOOKYARD_LOG", "trace");
    let mut server = project.serve_with(command).await;

    let connect = async |body| server.post("/api/integration/acme/connect/key", body).await;
    let (status, refusal) = connect(json!({ "key": KEY })).await;
    assert_eq!(status, 400);
    assert_contains(&refusal, "key: expected a string");
    let mut shown = vec![refusal, connect(json!({ "key": "k", "answer": KEY.to_string() })).await.1];
    assert_eq!(connect(json!({ "key": KEY.to_string(), "label": "Work" })).await.0, 204);
    for route in
        ["credential", "integration", "integration/acme", "provider", "provider/acme", "model", "model/default"]
    {
        let (status, body) = server.get(&format!("/api/{route}")).await;
        assert_eq!(status, 200, "{route}");
        shown.push(body);
    }
    shown.push(server.request("GET", "/metrics").send().await.unwrap().text().await.unwrap().into());
    server.stop().await;
    shown.push(server.log().into());
    assert!(!json!(shown).to_string().contains(&KEY.to_string()), "{shown:#?}");

    let server = project.serve().await;
    let stored = server.get("/api/credential").await.1["data"][0].take();
    assert_eq!(json!([stored["label"], stored["active"]]), json!(["Work", true]));
    let removal = server.request("DELETE", &format!("/api/credential/{}", stored["id"].as_str().unwrap()));
    assert_eq!(answer(removal).await.0, 204);
    assert_eq!(server.get("/api/credential").await.1, json!({ "data": [] }));
}
