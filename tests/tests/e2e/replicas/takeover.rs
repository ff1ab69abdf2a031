//! A session goes on when its replica does not, and no step runs twice.

use rustix::process::Signal;

use super::*;
use crate::postgres::Line;
use crate::project::{assert_contains, signal};

async fn becomes_ready(server: &Server, status: u16) {
    until("readiness changes", async || server.get("/readyz").await.0 == status).await;
}

#[tokio::test]
async fn it_goes_on_unasked_after_its_replica_is_killed() {
    let mut pair = Pair::start().await;
    prompt(&pair.a, "do one hold two").await;
    pair.reaches("a:hold").await;
    succeed(&pair.b, &format!("{SESSION}/prompt"), json!({ "text": "do queued", "delivery": "queue" })).await;

    pair.a.child.kill().await.unwrap();

    pair.reaches("b:queued").await;
    assert_eq!((outcome(&pair.b).await, pair.steps()), ("succeeded".into(), "a:one a:hold b:two b:queued".into()));
    assert_contains(pair.b.get(&format!("{SESSION}/context")).await.1, "may have had effects");
}

#[tokio::test]
async fn a_replica_that_is_told_to_stop_hands_it_over_along_with_those_who_wait() {
    let mut pair = Pair::start().await;
    prompt(&pair.a, "do hold two").await;
    pair.reaches("a:hold").await;

    let (outcome, exit) = tokio::join!(outcome(&pair.b), pair.a.stop());

    assert_eq!((outcome, exit, pair.steps()), ("succeeded".into(), Some(0), "a:hold b:two".into()));
}

#[tokio::test]
async fn one_that_a_user_interrupted_stays_idle() {
    let mut pair = Pair::start().await;
    prompt(&pair.a, "do hold two").await;
    pair.reaches("a:hold").await;
    succeed(&pair.b, &format!("{SESSION}/interrupt"), json!({})).await;

    pair.a.child.kill().await.unwrap();

    assert_eq!((outcome(&pair.b).await, pair.steps()), ("interrupted".into(), "a:hold".into()));
}

#[tokio::test]
async fn a_replica_that_only_lost_its_connection_runs_no_further_step() {
    let pair = Pair::start().await;
    prompt(&pair.a, "do one ponder two").await;
    pair.reaches("a:thinking").await;

    pair.relay.set(Line::Cut);
    pair.reaches("b:thinking").await;
    pair.relay.set(Line::Up);
    becomes_ready(&pair.a, 200).await;
    pair.release();

    assert_eq!(outcome(&pair.a).await, "succeeded");
    assert_eq!(pair.steps(), "a:one a:thinking b:thinking b:ponder b:two");
}

#[tokio::test]
async fn a_replica_that_wakes_up_with_the_models_answer_in_hand_does_not_act_on_it() {
    let pair = Pair::start().await;
    prompt(&pair.a, "do ponder two").await;
    pair.reaches("a:thinking").await;

    signal(pair.a.child.id().unwrap(), Signal::STOP);
    pair.release();
    pair.reaches("b:two").await;
    signal(pair.a.child.id().unwrap(), Signal::CONT);

    until("a notices", async || pair.a.log().contains("available again")).await;
    assert_eq!(outcome(&pair.a).await, "succeeded");
    assert_eq!(pair.steps(), "a:thinking b:thinking b:ponder b:two");
}

#[tokio::test]
async fn it_goes_on_after_the_database_has_crashed() {
    let mut pair = Pair::start().await;
    prompt(&pair.a, "do hold two").await;
    pair.reaches("a:hold").await;

    pair.postgres.crash();
    becomes_ready(&pair.b, 503).await;
    let (status, refusal) = pair.b.post(&format!("{SESSION}/prompt"), json!({ "text": "do never" })).await;
    assert_eq!((status, &refusal["_tag"]), (503, &json!("ServiceUnavailableError")));
    pair.postgres.start().await;

    pair.reaches(":two").await;
    becomes_ready(&pair.b, 200).await;
    assert_eq!(outcome(&pair.b).await, "succeeded");
    assert_eq!(pair.steps().replace("b:", "a:"), "a:hold a:two");
}
