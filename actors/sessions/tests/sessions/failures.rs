//! What goes wrong in a step ends in a retry or a clear failure, and the session stays usable.

use hookyard_api::hook::events::ModelRef;
use hookyard_api::llm::{Chunk, FailureKind};
use hookyard_sessions::prelude::*;
use hookyard_sessions::session::Outcome;

use crate::fixture::{Fixture, calls, fails};

async fn retry_at_once(fixture: &Fixture) {
    let hook = fixture.ctx.hooks().hook(SessionRetry, |retry| {
        retry.decision.delay = Some(0.0);
        Ok(())
    });
    hook.await.unwrap();
}

#[tokio::test]
async fn a_stream_that_is_cut_is_retried_without_running_or_storing_its_calls() {
    let mut cut = calls(&[("never", "{}")]);
    *cut.last_mut().unwrap() = Ok(Chunk::Text { text: "half an".into() });
    let fixture = Fixture::new([cut]).await;
    fixture.tool("never", async |_, _| unreachable!("its answer never ended")).await;
    retry_at_once(&fixture).await;
    let id = fixture.open().await;
    fixture.turn(&id, "go").await;
    assert_eq!(fixture.stored(&id).await, ["go", "ok", "Succeeded"]);
}

#[tokio::test]
async fn the_text_before_a_final_failure_is_kept() {
    let fixture =
        Fixture::new([[vec![Ok(Chunk::Text { text: "half an".into() })], fails(FailureKind::Quota)].concat()]).await;
    let id = fixture.open().await;
    assert_eq!(fixture.turn(&id, "go").await, Outcome::Failed);
    assert_eq!(fixture.stored(&id).await, ["go", "half an", "Failed: scripted failure"]);
    assert_eq!(fixture.turn(&id, "go on").await, Outcome::Succeeded);
    assert_eq!(fixture.sent(1), ["go", "half an", "go on"]);
}

#[tokio::test]
async fn malformed_arguments_are_an_error_for_the_model_and_meet_no_hook() {
    let deep = format!(r#"{{"a":{}{}}}"#, "[".repeat(125), "]".repeat(125));
    let fixture = Fixture::new([calls(&[("work", r#"{"cut"#), ("work", "[]"), ("work", &deep)])]).await;
    fixture.tool("work", async |_, _| Ok("ran".into())).await;
    fixture.ctx.hooks().hook(ExecuteBefore, |_| Err(ToolError::new("the hook ran"))).await.unwrap();
    let id = fixture.open().await;
    assert_eq!(fixture.turn(&id, "go").await, Outcome::Succeeded);
    assert!(fixture.sent(1)[4..].iter().all(|result| result.contains("tool.input-json")), "{:?}", fixture.sent(1));
    assert_eq!(fixture.stored(&id).await[1], "[work error]".repeat(3));
}

#[tokio::test]
async fn a_context_hook_that_fails_ends_the_turn_and_keeps_the_prompt() {
    let fixture = Fixture::new([]).await;
    let hook = fixture.ctx.hooks().hook(SessionContext, |_| anyhow::bail!("out of cheese")).await.unwrap();
    let id = fixture.open().await;
    assert_eq!(fixture.turn(&id, "first").await, Outcome::Failed);
    assert!(fixture.stored(&id).await.last().unwrap().contains("out of cheese"));
    hook.dispose().await.unwrap();
    fixture.turn(&id, "second").await;
    assert_eq!(fixture.sent(0), ["first", "second"]);
}

#[tokio::test]
async fn an_interrupt_ends_the_wait_for_a_retry() {
    let fixture = Fixture::new([fails(FailureKind::RateLimit)]).await;
    let id = fixture.open().await;
    let scheduled = fixture.ctx.event().subscribe_to(["session.retry.scheduled"]);
    fixture.sessions().prompt(&id, "go").await.unwrap();
    assert_eq!(scheduled.next().await.data["attempt"], 2);
    fixture.sessions().interrupt(&id, false).await.unwrap();
    assert_eq!((fixture.outcome(&id).await, fixture.requests.lock().len()), (Outcome::Interrupted, 1));
}

#[tokio::test]
async fn an_unknown_model_or_agent_fails_the_turn_by_name() {
    let fixture = Fixture::new([]).await;
    let id = fixture.open().await;
    let model = ModelRef { provider_id: "scripted".into(), id: "absent".into(), variant: None };
    fixture.sessions().switch_model(&id, model).await.unwrap();
    assert_eq!(fixture.turn(&id, "go").await, Outcome::Failed);
    assert!(fixture.stored(&id).await.last().unwrap().contains("absent"));
    fixture.sessions().switch_agent(&id, "nobody").await.unwrap();
    assert_eq!(fixture.turn(&id, "go").await, Outcome::Failed);
    assert!(fixture.stored(&id).await.last().unwrap().contains("nobody"));
}

#[tokio::test]
async fn a_generation_outside_a_session_gives_the_text_or_the_failure() {
    let fixture = Fixture::new([fails(FailureKind::Auth)]).await;
    let refused = fixture.ctx.generate().text("hello", None).await.unwrap_err();
    assert_eq!(refused.data().unwrap()["type"], "provider.auth");
    assert_eq!(fixture.ctx.generate().text("hello", None).await.unwrap().text, "ok");
}
