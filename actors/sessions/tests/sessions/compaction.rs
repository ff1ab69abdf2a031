//! Histories that outgrow the model.

use hookyard_api::llm::FailureKind::{Auth, ContextOverflow};
use hookyard_api::llm::{Chunk, Usage};
use hookyard_sessions::prelude::*;
use hookyard_sessions::session::{Admission, MessageQuery, Outcome};

use crate::rig::{Rig, fails, says};

#[tokio::test]
async fn an_overflow_compacts_instead_of_retrying() {
    let rig = Rig::new([says("old answer"), fails(ContextOverflow), fails(ContextOverflow), says("the gist")]).await;
    rig.ctx.hooks().hook(SessionRetry, |_| anyhow::bail!("an overflow is not retried")).await.unwrap();
    let id = rig.open().await;
    rig.turn(&id, &"old question ".repeat(1000)).await;
    assert_eq!(rig.turn(&id, "new question").await, Outcome::Succeeded);
    assert!(rig.sent(3).concat().len() < rig.sent(2).concat().len() * 2 / 3, "the second try is shorter");
    let [summary] = &rig.sent(4)[..] else { panic!("{:?}", rig.sent(4)) };
    assert!(summary.contains("the gist") && summary.contains("new question") && !summary.contains("old"));
    assert_eq!(rig.stored(&id).await, ["compaction", "ok", "Succeeded"]);
    assert_eq!(rig.sessions().messages(&id, &MessageQuery::default()).await.unwrap().data.len(), 7);
}

#[tokio::test]
async fn an_overflow_just_after_a_compaction_fails_the_turn() {
    let rig = Rig::new([fails(ContextOverflow), says("the gist"), fails(ContextOverflow)]).await;
    assert_eq!(rig.turn(&rig.open().await, "go").await, Outcome::Failed);
    assert_eq!(rig.requests.lock().len(), 3);
}

#[tokio::test]
async fn a_window_that_is_nearly_full_is_compacted_before_the_next_step() {
    let mut large = says("answer");
    large.insert(1, Ok(Chunk::Usage(Usage { input: 190_000, ..Usage::default() })));
    let rig = Rig::new([large, says("the gist")]).await;
    let id = rig.open().await;
    rig.turn(&id, "first").await;
    rig.turn(&id, "second").await;
    assert_eq!(rig.stored(&id).await, ["compaction", "ok", "Succeeded"]);
    assert_eq!(rig.sessions().get(&id).await.unwrap().spent.tokens.input, 190_000);
}

#[tokio::test]
async fn a_compaction_that_fails_or_says_nothing_loses_no_history() {
    for reply in [fails(Auth), says(" ")] {
        let rig = Rig::new([says("answer"), reply]).await;
        let id = rig.open().await;
        rig.turn(&id, "first").await;
        rig.sessions().compact(&id, Admission::default()).await.unwrap();
        assert_eq!(rig.outcome(&id).await, Outcome::Failed);
        rig.turn(&id, "second").await;
        assert_eq!(rig.sent(2), ["first", "answer", "second"]);
    }
}
