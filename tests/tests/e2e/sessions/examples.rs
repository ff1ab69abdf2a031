//! What OpenCode's plugin guide shows of sessions, in its Effect flavour and with its spellings.

use serde_json::{Value, json};

use super::report;
use crate::project::Project;

/// Runs a file of `tests/sessions` as a plugin.
async fn example(name: &str) -> Value {
    let project = Project::new().await;
    let source = std::fs::read(crate::project::repository().join("tests/sessions").join(name)).unwrap();
    report(project.copy("tests/conformance/kit", "kit").write(".opencode/plugins/case.ts", source)).await
}

#[tokio::test]
async fn every_call_of_the_guide_works() {
    let expected = json!({
        "session": { "title": "Audit of the parser", "agent": "build", "provider": "scripted" },
        "history": ["user: Look at the parser", "assistant: Looked.", "user: Lint --strict", "assistant: Linted."],
        "parked": ["Noted: It parses."],
        "interrupted": false,
        "outside": ["Four.", "Six."],
    });
    assert_eq!(example("calls.ts").await, expected);
}

#[tokio::test]
async fn the_request_hooks_of_the_guide_take_effect() {
    let expected = json!({
        "system": true,
        "tools": { "read": true, "write": false },
        "headers": { "x-team": "audit", "x-elsewhere": null, "x-own-session": true },
        "titleHeader": "low",
        "responseHeaders": ["audit"],
        "summary": "2 messages",
    });
    assert_eq!(example("requests.ts").await, expected);
}

#[tokio::test]
async fn the_retry_policy_of_the_guide_is_followed() {
    let expected = json!({ "outcome": "failed", "seen": ["2: 400", "3: 429", "4: 500"], "requests": 3 });
    assert_eq!(example("retry.ts").await, expected);
}

#[tokio::test]
async fn the_websocket_hooks_of_the_guide_take_effect() {
    let expected =
        json!({ "authorization": "Bearer fresh", "apiKey": null, "tagged": true, "last": "assistant: HELLO" });
    assert_eq!(example("websocket.ts").await, expected);
}
