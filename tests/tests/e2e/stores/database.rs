//! PostgreSQL as a store: outages, claims, events and its URL.

use hookyard::replica::{Claim, ClaimGuard};
use hookyard::{ErrorKind, Runtime};
use serde_json::json;

use super::*;
use crate::postgres::{DATABASE_PASSWORD, Line};
use crate::project::{Project, assert_contains, until};

pub(super) async fn replica(url: &str) -> Runtime {
    let store = hookyard::postgres::store(url).unwrap();
    store.open().await.unwrap();
    Runtime::builder().throw_away().store(store).start().await.unwrap()
}

async fn becomes_ready(runtime: &Runtime, is_ready: bool) {
    until("readiness changes", async || runtime.readiness().await.is_ok() == is_ready).await;
}

pub(super) async fn claim(runtime: &Runtime) -> Option<Box<dyn ClaimGuard>> {
    match runtime.store().replicas().unwrap().claim("work").await.unwrap() {
        Claim::Ours(guard) => Some(guard),
        Claim::Theirs(_) => None,
    }
}

#[tokio::test]
async fn while_it_is_down_calls_fail_and_afterwards_all_that_was_acknowledged_is_there() {
    let mut postgres = Postgres::new().await;
    let runtime = replica(&postgres.url()).await;
    let session = runtime.session().create(Default::default()).await.unwrap();
    let writer = runtime.clone();
    let writing = tokio::spawn(async move {
        let mut acknowledged = 0;
        while writer.store().write(set(&format!("n{acknowledged}"), "1")).await.is_ok() {
            acknowledged += 1;
        }
        acknowledged
    });
    until("writes are under way", async || get(runtime.store(), "n20").await.is_some()).await;

    postgres.crash();
    let acknowledged = writing.await.unwrap();
    becomes_ready(&runtime, false).await;
    let refusals = [runtime.storage().set("a", &1).await, runtime.session().switch_agent(&session.id, "plan").await];
    for refusal in refusals.map(Result::unwrap_err) {
        assert_eq!(refusal.kind(), ErrorKind::Unavailable);
        assert_contains(refusal, "PostgreSQL at 127.0.0.1");
    }

    postgres.start().await;
    becomes_ready(&runtime, true).await;
    assert!(runtime.store().scan(Space::Plugins, b"n", None, usize::MAX).await.unwrap().len() >= acknowledged);
    assert_eq!(runtime.session().get(&session.id).await.unwrap().agent, None);
}

#[tokio::test]
async fn a_database_that_falls_silent_fails_the_calls_under_way() {
    let postgres = Postgres::new().await;
    let relay = postgres.relay().await;
    let runtime = replica(&relay.url).await;

    relay.set(Line::Silent);
    assert_contains(runtime.storage().set("a", &1).await.unwrap_err(), "the connection was lost");
    assert_contains(runtime.readiness().await.unwrap_err(), "no answer");
    relay.set(Line::Up);
    becomes_ready(&runtime, true).await;
}

#[tokio::test]
async fn a_write_under_a_claim_that_was_taken_over_is_refused() {
    let postgres = Postgres::new().await;
    let relay = postgres.relay().await;
    let (a, b) = (replica(&relay.url).await, replica(&postgres.url()).await);
    let old = claim(&a).await.unwrap();
    old.store().write(set("by", "a")).await.unwrap();
    assert!(claim(&b).await.is_none());

    relay.set(Line::Cut);
    old.lost().cancelled().await;
    until("b takes over", async || claim(&b).await.is_some()).await;
    relay.set(Line::Up);
    becomes_ready(&a, true).await;

    assert_contains(old.store().write(set("by", "a, late")).await.unwrap_err(), "another replica has taken over");
    assert_eq!(get(b.store(), "by").await.unwrap(), "a");
}

#[tokio::test]
async fn events_cross_once_and_in_order_over_a_lost_connection() {
    let postgres = Postgres::new().await;
    let relay = postgres.relay().await;
    let (a, b) = (replica(&relay.url).await, replica(&postgres.url()).await);
    let listeners = [a.event().subscribe_to(["from.b"]), b.event().subscribe_to(["from.a"])];
    let own = a.event().subscribe_to(["from.a"]);

    for n in 0..3000 {
        if let 1000 | 2000 = n {
            relay.set(if n == 1000 { Line::Cut } else { Line::Up });
            becomes_ready(&a, n == 2000).await;
        }
        a.event().publish("from.a", || json!(n));
        b.event().publish("from.b", || json!(n));
        tokio::task::yield_now().await;
    }

    for listener in listeners.iter().chain([&own]) {
        for n in 0..3000 {
            assert_eq!(listener.next().await.data, n);
        }
    }
    assert!(listeners.iter().chain([&own]).all(|listener| listener.try_next().is_none()));
    let rows: u32 = postgres.sql("SELECT count(*) FROM hookyard_events").parse().unwrap();
    assert!(rows < 1000, "6000 events took {rows} rows");
}

#[tokio::test]
async fn over_tls_the_server_is_checked_by_its_authority_and_its_name() {
    let mut postgres = Postgres::new().await;
    let (ours, stranger) = (postgres.require_tls().await, postgres.authority("stranger"));
    let url = |host, authority: &std::path::Path| {
        format!("{}?sslmode=verify-full&sslrootcert={}", postgres.url().replace("127.0.0.1", host), authority.display())
    };
    let runtime = replica(&url("localhost", &ours)).await;
    runtime.store().write(set("a", "1")).await.unwrap();
    assert_eq!(get(replica(&postgres.url()).await.store(), "a").await.unwrap(), "1");

    for (url, cause) in [
        (url("localhost", &stranger), "UnknownIssuer"),
        (url("127.0.0.1", &ours), "not valid for name"),
        (format!("{}?sslmode=disable", postgres.url()), "no encryption"),
    ] {
        assert_contains(hookyard::postgres::store(&url).unwrap().open().await.unwrap_err(), cause);
    }
}

#[tokio::test]
async fn a_bad_url_stops_the_server_without_showing_its_password() {
    let (postgres, project) = (Postgres::new().await, Project::new().await);
    let good = postgres.url();
    for (url, cause) in [
        (good.replace("hookyard:", "stranger:"), "authentication failed"),
        (format!("{good}_absent"), "does not exist"),
        (good.replace("postgres:", "mysql:"), "must start with postgres://"),
        (good.replace(DATABASE_PASSWORD, &format!("12/{DATABASE_PASSWORD}")).replace("hookyard:", "127.0.0.1:"), "%2F"),
        (format!("{good}?Password={DATABASE_PASSWORD}"), "a parameter other than"),
        (String::new(), "storage.url"),
    ] {
        project.write("hookyard.jsonc", json!({ "storage": { "url": url } }).to_string());
        let ran = project.command(&["serve", "--port", "0"]).env("HOOKYARD_LOG", "debug").output().await.unwrap();
        let log = String::from_utf8(ran.stderr).unwrap();
        assert_eq!(ran.status.code(), Some(2), "{log}");
        assert_contains(&log, cause);
        assert!(!log.contains(DATABASE_PASSWORD), "{log}");
    }
}
