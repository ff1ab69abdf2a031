//! When input reaches the model, and what listeners are told.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use hookyard_api::hook::MAX_DEPTH;
use hookyard_api::hook::events::Delivery;
use hookyard_sessions::prelude::*;
use hookyard_sessions::session::{Admission, MAX_INBOX, NewPrompt, Outcome};

use crate::fixture::{Fixture, calls, says};

fn prompt(text: &str, admission: Admission) -> NewPrompt {
    NewPrompt { admission, ..text.into() }
}

fn queued(text: &str) -> NewPrompt {
    prompt(text, Admission { delivery: Delivery::Queue, ..Admission::default() })
}

#[tokio::test]
async fn steering_joins_the_next_request_and_queued_prompts_get_a_turn_each() {
    let fixture = Fixture::new([calls(&[("hold", "{}")]), says("a"), says("b"), says("c")]).await;
    let gate = fixture.gate().await;
    let id = fixture.open().await;
    fixture.sessions().prompt(&id, "go").await.unwrap();
    gate.reached.notified().await;
    for prompt in [queued("first"), queued("second"), "steer".into()] {
        fixture.sessions().prompt(&id, prompt).await.unwrap();
    }
    assert_eq!(fixture.sessions().inbox(&id).await.unwrap().len(), 3);
    gate.open.notify_one();
    assert_eq!(fixture.outcome(&id).await, Outcome::Succeeded);
    assert_eq!(
        fixture.stored(&id).await,
        ["go", "[hold completed]", "steer", "a", "first", "b", "second", "c", "Succeeded"]
    );
}

#[tokio::test]
async fn an_interrupt_parks_the_inbox_unless_told_to_resume() {
    for resume in [false, true] {
        let fixture = Fixture::new([calls(&[("hold", "{}")])]).await;
        let gate = fixture.gate().await;
        let id = fixture.open().await;
        fixture.sessions().prompt(&id, "go").await.unwrap();
        gate.reached.notified().await;
        fixture.sessions().prompt(&id, queued("later")).await.unwrap();
        assert!(fixture.sessions().interrupt(&id, resume).await.unwrap());
        fixture.outcome(&id).await;
        let all = ["go", "[hold error]", "Interrupted", "later", "ok", "Succeeded"];
        assert_eq!(fixture.stored(&id).await, all[..if resume { 6 } else { 3 }]);
        assert_eq!(fixture.sessions().inbox(&id).await.unwrap().len(), usize::from(!resume));
    }
}

#[tokio::test]
async fn a_prompt_that_is_sent_again_with_its_id_is_admitted_once() {
    let fixture = Fixture::new([]).await;
    let id = fixture.open().await;
    let admission = Admission { id: Some("msg_mine".into()), ..Admission::default() };
    for text in ["once", "twice"] {
        assert_eq!(fixture.sessions().prompt(&id, prompt(text, admission.clone())).await.unwrap().id, "msg_mine");
        fixture.outcome(&id).await;
    }
    assert_eq!(fixture.stored(&id).await, ["once", "ok", "Succeeded"]);
}

#[tokio::test]
async fn a_full_inbox_refuses_more() {
    let fixture = Fixture::new([]).await;
    let id = fixture.open().await;
    let parked = prompt("parked", Admission { resume: Some(false), ..Admission::default() });
    for _ in 0..MAX_INBOX {
        fixture.sessions().prompt(&id, parked.clone()).await.unwrap();
    }
    assert_eq!(fixture.sessions().prompt(&id, parked).await.unwrap_err().kind(), ErrorKind::Overloaded);
}

#[tokio::test]
async fn input_from_the_idle_hook_runs_in_the_same_execution() {
    let fixture = Fixture::new([]).await;
    let state = (fixture.ctx.clone(), AtomicBool::new(false));
    let hook = fixture.ctx.hooks().hook_async(SessionIdle, state, async |(ctx, has_run), idle| {
        if !has_run.swap(true, Relaxed) {
            ctx.session().synthetic(&idle.session_id, "one more thing").await?;
        }
        Ok(())
    });
    hook.await.unwrap();
    let id = fixture.open().await;
    fixture.turn(&id, "go").await;
    assert_eq!(fixture.stored(&id).await, ["go", "ok", "one more thing", "ok", "Succeeded"]);
}

#[tokio::test]
async fn a_hook_that_always_prompts_its_own_session_comes_to_an_end() {
    let fixture = Fixture::new([]).await;
    let hook = fixture.ctx.hooks().hook_async(SessionContext, fixture.ctx.clone(), async |ctx, request| {
        ctx.session().prompt(&request.call.session_id, "again").await?;
        Ok(())
    });
    hook.await.unwrap();
    let id = fixture.open().await;
    assert_eq!(fixture.turn(&id, "go").await, Outcome::Failed);
    assert_eq!(fixture.requests.lock().len(), MAX_DEPTH as usize - 1);
}

#[tokio::test]
async fn a_turn_publishes_its_events_in_order() {
    let fixture = Fixture::new([calls(&[("ping", "{}")])]).await;
    fixture.tool("ping", async |_, _| Ok("pong".into())).await;
    let events = fixture.ctx.event().subscribe();
    let id = fixture.open().await;
    fixture.turn(&id, "go").await;
    let events: Vec<_> =
        std::iter::from_fn(|| events.try_next()).filter(|event| event.data["sessionID"] == *id).collect();
    let kinds: Vec<_> = events.iter().map(|event| event.kind.trim_start_matches("session.")).collect();
    let expected = "created inbox.enqueued execution.started instructions.updated inbox.delivered \
        step.started tool.input.started tool.input.ended tool.called step.streamed tool.success step.ended usage.updated \
        step.started text.started text.delta text.ended step.streamed step.ended usage.updated execution.succeeded";
    assert_eq!(kinds.join(" "), expected);
}

#[tokio::test]
async fn messages_keep_their_numbers_from_request_to_request() {
    let fixture = Fixture::new([]).await;
    let id = fixture.open().await;
    for text in ["one", "two", "three"] {
        fixture.turn(&id, text).await;
    }
    let numbers =
        |request: usize| fixture.requests.lock()[request].messages.iter().map(|one| one.number()).collect::<Vec<_>>();
    assert_eq!(numbers(2)[..3], numbers(1));
}
