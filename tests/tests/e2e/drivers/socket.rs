//! The Responses API over a WebSocket.

use hookyard::llm::FailureKind::{Timeout, Transport};
use serde_json::json;

use super::failures::assert_is;
use super::server::{Step, document};
use super::{KEY, RESPONSES, Rig, breaks_off, conversation, says, text};

async fn rig(script: impl IntoIterator<Item = Vec<Step>>) -> Rig {
    Rig::new(RESPONSES, json!({ "transport": "websocket" }), script).await
}

fn ok() -> Vec<Step> {
    says(RESPONSES, "ok")
}

fn trail(rig: &Rig) -> Vec<String> {
    let name = |each: &super::server::Received| format!("{} {}", each.connection, each.line.split(' ').next().unwrap());
    rig.server.received().iter().map(name).collect()
}

#[tokio::test]
async fn each_session_keeps_a_socket_until_it_is_deleted() {
    let rig = rig([vec![Step::Upgrade], ok(), vec![Step::Upgrade], ok(), ok()]).await;
    for session in ["ses_1", "ses_2", "ses_1"] {
        assert_eq!(rig.send(conversation(json!({ "sessionID": session }))).await.unwrap()[0], text("ok"));
    }
    assert_eq!(trail(&rig), ["0 GET", "0 frame", "1 GET", "1 frame", "0 frame"]);
    let frame = &rig.server.received()[1];
    assert_eq!(frame.headers["authorization"], format!("Bearer {KEY}"));
    assert_eq!((frame.body["type"].as_str(), frame.body.get("stream")), (Some("response.create"), None));
    rig.ctx.event().publish("session.deleted", || json!({ "sessionID": "ses_1" }));
    rig.server.hangup().await;
}

#[tokio::test]
async fn a_refused_handshake_falls_back_to_http_and_is_not_tried_at_each_step() {
    let rig = rig([document(404, "", "no"), ok(), ok()]).await;
    for _ in 0..2 {
        assert_eq!(rig.ask().await.unwrap()[0], text("ok"));
    }
    assert_eq!(Vec::from_iter(trail(&rig).iter().map(|each| &each[2..])), ["GET", "POST", "POST"]);
}

#[tokio::test]
async fn a_socket_that_failed_is_not_used_again() {
    let limit = json!({ "type": "error", "status": 400, "error": { "code": "websocket_connection_limit_reached", "message": "60 minutes" } });
    let replies = [breaks_off(RESPONSES, [Step::Cut]), vec![Step::Event(limit.to_string())], ok()];
    let rig = rig(replies.into_iter().flat_map(|reply| [vec![Step::Upgrade], reply])).await;
    assert_is(&rig.ask().await.unwrap_err(), Transport, true, "WebSocket failed");
    assert_is(&rig.ask().await.unwrap_err(), Transport, true, "60 minutes");
    rig.ask().await.unwrap();
    assert_eq!(trail(&rig), ["0 GET", "0 frame", "1 GET", "1 frame", "2 GET", "2 frame"]);
}

#[tokio::test]
async fn a_silent_socket_times_out() {
    let settings = json!({ "transport": "websocket", "chunkTimeout": 50 });
    let rig = Rig::new(RESPONSES, settings, [vec![Step::Upgrade], breaks_off(RESPONSES, [])]).await;
    assert_is(&rig.ask().await.unwrap_err(), Timeout, true, "settings.chunkTimeout");
}
