//! OAuth sign-ins and refreshes, from a Rust plugin.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use futures::FutureExt;
use hookyard::domains::integration::{Authorization, IntegrationEditor, OAuth, OAuthToken, Progress};
use hookyard::id::now;
use hookyard::plugin::Control;
use tokio::sync::Semaphore;

use super::*;
use crate::project::assert_contains;

fn token(access: &str, expires: u64) -> OAuthToken {
    OAuthToken { access: access.into(), refresh: "renewal-secret".into(), expires, ..OAuthToken::default() }
}

async fn portal(oauth: OAuth) -> Runtime {
    let add = move |editor: &mut IntegrationEditor| editor.add_oauth("acme", "web", "Browser", oauth.clone());
    start([offering("acme"), Spec::new("portal", editing(add))]).await
}

/// A sign-in in code mode, whose token is the code.
fn by_code(expires: u64) -> OAuth {
    let exchange = move |code: String| async move {
        anyhow::ensure!(!code.starts_with("bad"), "{code} was refused");
        Ok(token(&code, expires))
    };
    OAuth::new(move |_| async move { Ok(Authorization::code("https://portal.invalid", exchange)) })
}

/// A sign-in in auto mode that never ends by itself, and holds a clone of `held` while it lasts.
fn endless(held: &Arc<()>, expires_at: Option<u64>) -> OAuth {
    let held = Arc::downgrade(held);
    OAuth::new(move |_| {
        let held = held.upgrade();
        let wait = move || {
            let _held = &held;
            std::future::pending()
        };
        let mut authorization = Authorization::auto("https://portal.invalid", wait);
        authorization.expires_at = expires_at;
        async { Ok(authorization) }
    })
}

async fn begin(runtime: &Runtime) -> String {
    runtime.integration().connect_oauth("acme", "web").await.unwrap().attempt.id
}

async fn sign_in(runtime: &Runtime, code: &str) -> Result<(), hookyard::Error> {
    runtime.integration().complete("acme", &begin(runtime).await, Some(code.into())).await
}

#[tokio::test]
async fn a_refused_code_fails_the_attempt_without_being_quoted() {
    let runtime = portal(by_code(0)).await;
    let attempt = begin(&runtime).await;

    let refusal = runtime.integration().complete("acme", &attempt, Some("bad-1234".into())).await.unwrap_err();
    assert_eq!(refusal.message(), "[redacted] was refused");
    assert_eq!(runtime.integration().attempt("acme", &attempt).unwrap().status, Progress::Failed);
    assert_eq!(secret(&runtime, "acme").await, None);
}

#[tokio::test]
async fn a_cancelled_attempt_is_released_and_becomes_unknown() {
    let held = Arc::new(());
    let runtime = portal(endless(&held, None)).await;
    let attempt = begin(&runtime).await;
    assert_eq!(Arc::strong_count(&held), 2);

    runtime.integration().cancel("acme", &attempt).await.unwrap();
    assert_eq!(Arc::strong_count(&held), 1);
    assert_eq!(runtime.integration().attempt("acme", &attempt).unwrap_err().kind(), ErrorKind::NotFound);
}

#[tokio::test]
async fn an_attempt_ends_when_it_expires_or_its_plugin_stops() {
    let held = Arc::new(());
    for (expires_at, end) in [(Some(now() + 50), Progress::Expired), (None, Progress::Failed)] {
        let runtime = portal(endless(&held, expires_at)).await;
        let attempt = begin(&runtime).await;
        if expires_at.is_none() {
            runtime.control("portal", Control::Stop).await.unwrap();
        }
        assert!(runtime.integration().complete("acme", &attempt, None).await.is_err());
        assert_eq!(runtime.integration().attempt("acme", &attempt).unwrap().status, end);
        assert_eq!(Arc::strong_count(&held), 1);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn many_callers_share_one_refresh_even_if_the_first_gives_up() {
    let (calls, gate) = (Arc::new(AtomicU64::new(0)), Arc::new(Semaphore::new(0)));
    let (counted, waiting) = (calls.clone(), gate.clone());
    let refresh = move |_| {
        let (number, gate) = (counted.fetch_add(1, Relaxed), waiting.clone());
        async move { Ok(gate.acquire().map(|_| token(&format!("renewed-{number}"), now() + 3_600_000)).await) }
    };
    let runtime = portal(by_code(1).refresh(refresh)).await;
    sign_in(&runtime, "stale").await.unwrap();

    tokio::time::timeout(Duration::from_millis(20), secret(&runtime, "acme")).await.unwrap_err();
    let callers = futures::future::join_all((0..50).map(|_| secret(&runtime, "acme")));
    let (secrets, ()) = tokio::join!(callers, async { gate.add_permits(100) });
    assert_eq!(secrets, vec![Some("renewed-0".into()); 50]);
    assert_eq!(secret(&runtime, "acme").await.unwrap(), "renewed-0");
    assert_eq!(calls.load(Relaxed), 1);
}

#[tokio::test]
async fn a_failed_refresh_counts_only_once_the_token_has_ended_and_quotes_no_token() {
    let refuse = async |token: OAuthToken| anyhow::bail!("{} is revoked", token.refresh.expose());
    let runtime = portal(by_code(now() + 120_000).refresh(refuse)).await;
    sign_in(&runtime, "nearly-over").await.unwrap();
    assert_eq!(secret(&runtime, "acme").await.unwrap(), "nearly-over");
    assert_eq!(format!("{:?}", runtime.provider().credential("acme").await), r#"Ok(Some(Credential("oauth")))"#);

    let runtime = portal(by_code(1).refresh(refuse)).await;
    sign_in(&runtime, "over").await.unwrap();
    let failure = runtime.provider().credential("acme").await.unwrap_err();
    assert_contains(failure, "plugin \"portal\" errored: cannot refresh \"acme\": [redacted] is revoked");
}

#[tokio::test]
async fn a_credential_is_removed_even_if_signing_out_fails() {
    let calls = Arc::new(AtomicU64::new(0));
    let counted = calls.clone();
    let revoke = move |_| std::future::ready(Err(anyhow::anyhow!("failure {}", counted.fetch_add(1, Relaxed))));
    let runtime = portal(by_code(0).revoke(revoke)).await;
    sign_in(&runtime, "token").await.unwrap();

    let active = serde_json::json!(runtime.integration().active("acme").await.unwrap());
    runtime.integration().disconnect(active["id"].as_str().unwrap()).await.unwrap();
    assert_eq!((calls.load(Relaxed), secret(&runtime, "acme").await), (1, None));
}
