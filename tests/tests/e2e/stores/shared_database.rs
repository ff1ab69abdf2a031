//! Several projects in one database, and a connection pooler in front of it.

use std::io::Write as _;
use std::time::Duration;

use futures::TryStreamExt;
use hookyard::Runtime;
use hookyard::storage::Existing;
use serde_json::json;
use tokio::time::timeout;

use super::database::{claim, replica};
use super::*;
use crate::project::{assert_contains, until};

async fn other_replicas(runtime: &Runtime) -> Vec<i32> {
    runtime.store().replicas().unwrap().others().await.unwrap()
}

fn id(runtime: &Runtime) -> i32 {
    runtime.store().replicas().unwrap().id().unwrap()
}

#[tokio::test]
async fn projects_in_two_schemas_do_not_see_or_wait_for_each_other() {
    let postgres = Postgres::new().await;
    let (shop, blog) = (postgres.schema("shop"), postgres.schema("blog"));
    let (shop_a, shop_b, blog) = tokio::join!(replica(&shop), replica(&shop), replica(&blog));
    assert_eq!(other_replicas(&shop_a).await, [id(&shop_b)]);
    assert!(other_replicas(&blog).await.is_empty());

    // This call asks every other replica, and waits for all of their answers.
    let requests = timeout(Duration::from_secs(20), shop_a.permission().list_everywhere(None)).await;
    assert!(requests.unwrap().unwrap().is_empty());

    let claims = (claim(&shop_a).await, claim(&blog).await);
    assert!(claims.0.is_some() && claims.1.is_some());

    let events = shop_b.event().subscribe_to(["note"]);
    blog.event().publish("note", || json!("blog"));
    shop_a.event().publish("note", || json!("shop"));
    assert_eq!(events.next().await.data, "shop");
}

#[tokio::test]
async fn a_store_is_replaced_while_another_schema_is_in_use() {
    let postgres = Postgres::new().await;
    let shop = replica(&postgres.schema("shop")).await;
    shop.store().write(set("a", "1")).await.unwrap();

    let blog = Runtime::builder().throw_away().store(hookyard::postgres::store(&postgres.schema("blog")).unwrap());
    let blog = blog.build().await.unwrap();
    let archive: Vec<_> = shop.export().await.unwrap().try_collect().await.unwrap();
    blog.import(std::io::Cursor::new(archive.concat()), Existing::Replace).await.unwrap();
    assert_eq!(get(blog.store(), "a").await.unwrap(), "1");
}

#[tokio::test]
async fn replicas_that_reach_one_store_by_different_search_paths_see_each_other() {
    let postgres = Postgres::new().await;
    let direct = replica(&postgres.url()).await;
    let indirect = replica(&format!("{},public", postgres.schema("empty"))).await;
    assert_eq!(other_replicas(&direct).await, [id(&indirect)]);
}

#[tokio::test]
async fn a_replica_that_names_no_schema_is_counted_and_keeps_its_claims() {
    let postgres = Postgres::new().await;
    let runtime = replica(&postgres.url()).await;

    // These are the lock and the claim of a hookyard 0.1 with the id 7.
    let mut session = postgres.session();
    let statements =
        "INSERT INTO hookyard_claims VALUES ('work', 7, 1, false); SELECT pg_advisory_lock(1752133483, 7);";
    writeln!(session.stdin.as_ref().unwrap(), "{statements}").unwrap();
    until("it is counted", async || other_replicas(&runtime).await == [7]).await;
    assert!(claim(&runtime).await.is_none());

    session.wait().unwrap();
    until("its claim is taken over", async || claim(&runtime).await.is_some()).await;
}

#[tokio::test]
async fn a_search_path_without_a_schema_is_named_as_the_cause() {
    let postgres = Postgres::new().await;
    let store = hookyard::postgres::store(&format!("{}?options=-csearch_path%3Dabsent", postgres.url())).unwrap();
    assert_contains(store.open().await.unwrap_err(), "search_path names no schema");
}

#[tokio::test]
async fn replicas_work_through_pgbouncer_in_session_mode() {
    let postgres = Postgres::new().await;
    let pgbouncer = postgres.pgbouncer().await;
    let (a, b) = (replica(&pgbouncer.url).await, replica(&pgbouncer.url).await);
    a.store().write(set("a", "1")).await.unwrap();
    assert_eq!(get(b.store(), "a").await.unwrap(), "1");

    let events = b.event().subscribe_to(["note"]);
    a.event().publish("note", || json!(1));
    assert_eq!(events.next().await.data, 1);

    // PgBouncer keeps the session open after its client has left, but the replica's lock must go.
    let _held = claim(&a).await.unwrap();
    assert!(claim(&b).await.is_none());
    a.store().close().await;
    until("b takes over", async || claim(&b).await.is_some()).await;
    assert!(other_replicas(&b).await.is_empty());
}
