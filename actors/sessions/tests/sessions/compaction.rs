//! Histories that outgrow the model.

use hookyard_api::llm::FailureKind::{Auth, ContextOverflow};
use hookyard_api::llm::{Chunk, Usage};
use hookyard_sessions::prelude::*;
use hookyard_sessions::session::{Admission, MessageQuery, Outcome};

use crate::fixture::{Fixture, fails, says};

#[tokio::test]
async fn an_overflow_compacts_instead_of_retrying() {
    let fixture =
        Fixture::new([says("old answer"), fails(ContextOverflow), fails(ContextOverflow), says("the gist")]).await;
    fixture.ctx.hooks().hook(SessionRetry, |_| anyhow::bail!("an overflow is not retried")).await.unwrap();
    let id = fixture.open().await;
    fixture.turn(&id, &"old question ".repeat(1000)).await;
    assert_eq!(fixture.turn(&id, "new question").await, Outcome::Succeeded);
    assert!(fixture.sent(3).concat().len() < fixture.sent(2).concat().len() * 2 / 3, "the second try is shorter");
    let [summary] = &fixture.sent(4)[..] else { panic!("{:?}", fixture.sent(4)) };
    assert!(summary.contains("the gist") && summary.contains("new question") && !summary.contains("old"));
    assert_eq!(fixture.stored(&id).await, ["compaction", "ok", "Succeeded"]);
    assert_eq!(fixture.sessions().messages(&id, &MessageQuery::default()).await.unwrap().data.len(), 7);
}

#[tokio::test]
async fn an_overflow_just_after_a_compaction_fails_the_turn() {
    let fixture = Fixture::new([fails(ContextOverflow), says("the gist"), fails(ContextOverflow)]).await;
    assert_eq!(fixture.turn(&fixture.open().await, "go").await, Outcome::Failed);
    assert_eq!(fixture.requests.lock().len(), 3);
}

#[tokio::test]
async fn a_window_that_is_nearly_full_is_compacted_before_the_next_step() {
    let mut large = says("answer");
    large.insert(1, Ok(Chunk::Usage(Usage { input: 190_000, ..Usage::default() })));
    let fixture = Fixture::new([large, says("the gist")]).await;
    let id = fixture.open().await;
    fixture.turn(&id, "first").await;
    fixture.turn(&id, "second").await;
    assert_eq!(fixture.stored(&id).await, ["compaction", "ok", "Succeeded"]);
    assert_eq!(fixture.sessions().get(&id).await.unwrap().spent.tokens.input, 190_000);
}

#[tokio::test]
async fn a_compaction_that_fails_or_says_nothing_loses_no_history() {
    for reply in [fails(Auth), says(" ")] {
        let fixture = Fixture::new([says("answer"), reply]).await;
        let id = fixture.open().await;
        fixture.turn(&id, "first").await;
        fixture.sessions().compact(&id, Admission::default()).await.unwrap();
        assert_eq!(fixture.outcome(&id).await, Outcome::Failed);
        fixture.turn(&id, "second").await;
        assert_eq!(fixture.sent(2), ["first", "answer", "second"]);
    }
}
