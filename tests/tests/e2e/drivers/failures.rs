//! Each way in which a call can fail gives a classified failure.

use std::time::Duration;

use hookyard::hook::SessionHttpResponse;
use hookyard::llm::FailureKind::{self, *};
use hookyard::llm::{MAX_ANSWER, ModelFailure};
use serde_json::{Value, json};

use super::server::{Step, document, events};
use super::{ANTHROPIC, CHAT, KEY, RESPONSES, Rig, breaks_off, says};

async fn failure(package: &str, settings: Value, reply: Vec<Step>) -> ModelFailure {
    Rig::new(package, settings, [reply]).await.ask().await.unwrap_err()
}

#[track_caller]
pub fn assert_is(failure: &ModelFailure, kind: FailureKind, retryable: bool, words: &str) {
    assert!((failure.kind, failure.retryable) == (kind, retryable) && failure.message.contains(words), "{failure:?}");
}

#[tokio::test]
async fn a_status_and_its_body_decide_the_kind() {
    let cases = [
        (400, "invalid_request_error", "no such field", InvalidRequest, false),
        (400, "context_length_exceeded", "too much", ContextOverflow, false),
        (400, "invalid_request_error", "prompt is too long: 9 tokens > 8 maximum", ContextOverflow, false),
        (401, "invalid_request_error", "who?", Auth, false),
        (402, "", "pay", Quota, false),
        (404, "", "where?", InvalidRequest, false),
        (408, "", "slow", Internal, true),
        (429, "rate_limit_error", "reduce the length of the messages, or wait", RateLimit, true),
        (429, "insufficient_quota", "empty", Quota, false),
        (529, "overloaded_error", "busy", Internal, true),
    ];
    let replies = cases.map(|(status, code, message, ..)| {
        document(status, "", json!({ "error": { "type": code, "message": message } }))
    });
    let rig = Rig::new(CHAT, json!({}), replies).await;
    for (status, _, message, kind, retryable) in cases {
        let failure = rig.ask().await.unwrap_err();
        assert_is(&failure, kind, retryable, message);
        assert_eq!(failure.status, Some(status));
    }
}

#[tokio::test]
async fn the_providers_advice_on_retrying_is_passed_on() {
    let heads = [
        (429, "retry-after: 7\r\n"),
        (429, "retry-after: 7\r\nretry-after-ms: 250\r\n"),
        (429, "retry-after: -1\r\n"),
        (400, "x-should-retry: true\r\n"),
        (500, "x-should-retry: false\r\n"),
        (503, "retry-after: Fri, 01 Jan 2100 00:00:00 GMT\r\n"),
    ];
    let rig = Rig::new(ANTHROPIC, json!({}), heads.map(|(status, headers)| document(status, headers, "no"))).await;
    for (retryable, wait) in [(true, Some(7000)), (true, Some(250)), (true, None), (true, None), (false, None)] {
        let failure = rig.ask().await.unwrap_err();
        assert_eq!((failure.retryable, failure.retry_after), (retryable, wait.map(Duration::from_millis)));
    }
    assert!(rig.ask().await.unwrap_err().retry_after > Some(Duration::from_secs(86_400)));
}

#[tokio::test]
async fn an_error_in_the_stream_is_classified_too() {
    let cases = [
        (CHAT, json!({ "error": { "code": 429, "message": "later" } }), RateLimit, true),
        (
            ANTHROPIC,
            json!({ "type": "error", "error": { "type": "overloaded_error", "message": "later" } }),
            Internal,
            true,
        ),
        (RESPONSES, json!({ "type": "error", "code": "rate_limit_exceeded", "message": "later" }), RateLimit, true),
        (
            RESPONSES,
            json!({ "type": "response.failed", "response": { "error": { "code": "context_length_exceeded", "message": "later" } } }),
            ContextOverflow,
            false,
        ),
    ];
    for (package, event, kind, retryable) in cases {
        assert_is(
            &failure(package, json!({}), breaks_off(package, [Step::Event(event.to_string())])).await,
            kind,
            retryable,
            "later",
        );
    }
}

#[tokio::test]
async fn a_stream_that_is_cut_stalls_or_is_malformed_fails_and_may_be_retried() {
    for package in [CHAT, ANTHROPIC, RESPONSES] {
        let cases = [
            (json!({}), breaks_off(package, [Step::Cut]), Transport, "the connection to the provider failed"),
            (json!({}), breaks_off(package, []), Transport, "before the answer was complete"),
            (json!({}), breaks_off(package, [Step::Event("{\"type\":".into())]), InvalidOutput, "malformed event"),
            (json!({}), breaks_off(package, [Step::Bytes(b"data: \xff\n\n".into())]), InvalidOutput, "malformed event"),
            (json!({ "headerTimeout": 50 }), vec![Step::Pause], Timeout, "settings.headerTimeout"),
            (json!({ "chunkTimeout": 50 }), breaks_off(package, [Step::Pause]), Timeout, "settings.chunkTimeout"),
            (
                json!({ "timeout": 50, "chunkTimeout": false }),
                breaks_off(package, [Step::Pause]),
                Timeout,
                "settings.timeout",
            ),
        ];
        for (settings, reply, kind, words) in cases {
            assert_is(&failure(package, settings, reply).await, kind, true, words);
        }
    }
}

#[tokio::test]
async fn an_event_or_an_answer_past_the_limit_is_refused() {
    let endless = [Step::Bytes(b"data: ".into()), Step::Bytes(vec![b'x'; MAX_ANSWER + (2 << 20)]), Step::Pause];
    assert_is(
        &failure(CHAT, json!({}), breaks_off(CHAT, endless)).await,
        InvalidOutput,
        false,
        "an event is over 16 MiB",
    );
    let long = vec![says(CHAT, &"x".repeat(1 << 20)).remove(1); 17];
    assert_is(
        &failure(CHAT, json!({}), breaks_off(CHAT, long)).await,
        InvalidOutput,
        false,
        "the answer is over 16 MiB",
    );
}

#[tokio::test]
async fn a_web_page_is_not_taken_for_a_cut_stream() {
    assert_is(
        &failure(CHAT, json!({}), document(200, "", "<html>Sign in</html>")).await,
        InvalidOutput,
        false,
        "Sign in",
    );
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let rig =
        Rig::new(ANTHROPIC, json!({}), [document(307, "location: /elsewhere\r\n", "moved"), events(["{}"])]).await;
    assert_is(&rig.ask().await.unwrap_err(), InvalidRequest, false, "redirect");
    assert_eq!(rig.server.received().len(), 1);
}

#[tokio::test]
async fn no_failure_shows_the_credential() {
    let echoed = failure(CHAT, json!({}), document(401, "", format!("{KEY} is wrong"))).await;
    assert!(echoed.message.ends_with("is wrong") && !echoed.message.contains(KEY), "{echoed}");
    let unsendable = failure(CHAT, json!({ "apiKey": "two\nlines" }), vec![]).await;
    assert_eq!(unsendable.message, "the request's header \"authorization\" is not valid");
}

#[tokio::test]
async fn bad_settings_and_an_unknown_package_are_named() {
    assert_is(
        &failure(CHAT, json!({ "baseURL": "" }), vec![]).await,
        NoRoute,
        false,
        "provider p: settings.baseURL is not set",
    );
    assert_is(
        &failure(CHAT, json!({ "baseURL": "nowhere" }), vec![]).await,
        NoRoute,
        false,
        "not an http or https URL",
    );
    assert_is(&failure(CHAT, json!({ "timeout": "1s" }), vec![]).await, NoRoute, false, "settings.timeout: expected");
    assert_is(&failure("@ai-sdk/other", json!({}), vec![]).await, NoRoute, false, "\"@ai-sdk/other\" of the model p/m");
}

#[tokio::test]
async fn a_hook_that_was_reading_a_cut_body_is_not_blamed() {
    let rig = Rig::new(CHAT, json!({}), [breaks_off(CHAT, [Step::Cut]), says(CHAT, "ok")]).await;
    let hook = rig.ctx.hooks().hook_async(SessionHttpResponse, (), async |(), event| {
        event.response.body.buffer().await?;
        anyhow::bail!("its own fault")
    });
    hook.await.unwrap();
    assert_is(&rig.ask().await.unwrap_err(), Transport, true, "the connection");
    assert_is(&rig.ask().await.unwrap_err(), Plugin, false, "plugin \"test\" errored");
}
