//! Whichever replica a request reaches, it has the same effect.

use super::*;

async fn call(server: &Server, tool: &str, input: Value) -> Value {
    succeed(server, &format!("/api/tool/{tool}"), json!({ "input": input })).await["metadata"]["value"].take()
}

#[tokio::test]
async fn storage_is_shared_and_a_token_is_renewed_by_one_replica() {
    let pair = Pair::start().await;
    call(&pair.a, "remember", json!({ "value": [1, 2] })).await;
    assert_eq!(call(&pair.b, "recall", json!({})).await, json!([1, 2]));

    let oauth = "/api/integration/portal/connect/oauth";
    let attempt = succeed(&pair.a, oauth, json!({ "methodID": "paste" })).await["attemptID"].take();
    let attempt = format!("{oauth}/{}", attempt.as_str().unwrap());
    assert_eq!(pair.b.get(&attempt).await.1["data"]["status"], "pending");
    assert_eq!(pair.b.get(&format!("{attempt}x")).await.1["_tag"], "IntegrationAttemptNotFoundError");
    succeed(&pair.b, &format!("{attempt}/complete"), json!({ "code": "1234" })).await;
    until("b has the credential", async || pair.b.get("/api/credential").await.1["data"][0].is_object()).await;

    let (on_a, on_b) = tokio::join!(call(&pair.a, "secret", json!({})), call(&pair.b, "secret", json!({})));
    assert_eq!([&on_a["access"], &on_b["access"]], ["1234, renewed"; 2]);
    assert_eq!(pair.steps().matches("refresh").count(), 1);
}

#[tokio::test]
async fn a_prompt_an_interrupt_and_a_permission_reply_reach_the_session_from_another_replica() {
    let pair = Pair::start().await;
    pair.project.write(".env", "the secret");
    let mut events = Listener::on(&pair.b).await;

    prompt(&pair.b, "do one ask hold never").await;
    let request = events.next("permission.asked").await;
    assert_eq!(pair.b.get(&format!("{SESSION}/permission")).await.1["data"], json!([request]));
    let reply = format!("{SESSION}/permission/{}/reply", request["id"].as_str().unwrap());
    succeed(&pair.b, &reply, json!({ "decision": "once" })).await;
    assert!(events.next("session.tool.success").await.to_string().contains("the secret"));
    assert_eq!(pair.b.post(&reply, json!({ "decision": "once" })).await.0, 404);

    pair.reaches("hold").await;
    assert_eq!(pair.b.post(&format!("{SESSION}/interrupt"), json!({})).await.1["interrupted"], true);
    assert_eq!((outcome(&pair.b).await, pair.steps()), ("interrupted".into(), "a:one a:hold".into()));

    prompt(&pair.b, "do").await;
    assert_eq!(events.next("session.text.delta").await["delta"], "done");
}

#[tokio::test]
async fn with_nobody_attending_on_any_replica_a_question_is_refused() {
    let pair = Pair::start().await;
    pair.project.write(".env", "the secret");
    prompt(&pair.a, "do ask").await;
    assert_eq!(outcome(&pair.a).await, "succeeded");
    assert!(pair.b.get(&format!("{SESSION}/context")).await.1.to_string().contains("nobody to ask"));
}
