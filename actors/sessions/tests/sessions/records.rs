//! Making, listing, keeping and removing sessions.

use futures::future::join_all;
use hookyard_api::storage::Space;
use hookyard_sessions::prelude::*;
use hookyard_sessions::session::{MessageQuery, NewSession, Order, Outcome, Paging, SessionQuery, SessionUpdate};

use crate::fixture::{Fixture, calls, line, says};

#[tokio::test]
async fn a_shutdown_interrupts_a_turn_and_the_session_reopens_whole() {
    let fixture = Fixture::new([says("first answer"), calls(&[("hold", "{}")])]).await;
    let gate = fixture.gate().await;
    let id = fixture.open().await;
    fixture.turn(&id, "first").await;
    fixture.sessions().prompt(&id, "second").await.unwrap();
    gate.reached.notified().await;
    fixture.core.shutdown().await;

    let fixture = Fixture::in_folder(fixture.folder.clone(), []).await;
    assert_eq!(
        fixture.stored(&id).await,
        ["first", "first answer", "Succeeded", "second", "[hold error]", "Interrupted"]
    );
    assert_eq!(fixture.turn(&id, "third").await, Outcome::Succeeded);
    assert!(fixture.sent(0)[4].contains("interrupted"), "{:?}", fixture.sent(0));
}

#[tokio::test]
async fn idle_sessions_leave_memory_when_there_are_many_and_come_back_whole() {
    let fixture = Fixture::new([]).await;
    let one = async |_| {
        let id = fixture.open().await;
        fixture.turn(&id, &id).await;
        id
    };
    let ids = join_all((0..1200).map(one)).await;
    while fixture.sessions().resident() > 1024 {
        tokio::task::yield_now().await;
    }
    for id in ids {
        assert_eq!(fixture.stored(&id).await, [&id, "ok", "Succeeded"]);
    }
}

#[tokio::test]
async fn removing_a_session_removes_its_descendants_and_every_key() {
    let fixture = Fixture::new([]).await;
    let mut family = vec![fixture.open().await];
    for _ in 0..2 {
        let child = NewSession { parent_id: family.last().cloned(), ..NewSession::titled("child") };
        family.push(fixture.sessions().create(child).await.unwrap().id.clone());
        fixture.turn(family.last().unwrap(), "go").await;
    }
    fixture.sessions().remove(&family[0]).await.unwrap();
    assert_eq!(fixture.sessions().get(&family[2]).await.unwrap_err().kind(), ErrorKind::NotFound);
    assert!(fixture.ctx.store().scan(Space::Sessions, b"", None, 10).await.unwrap().is_empty());
}

#[tokio::test]
async fn an_id_that_could_reach_into_other_keys_is_refused() {
    let fixture = Fixture::new([]).await;
    for id in ["", "ses_a/message", "other", &"ses".repeat(30_000)] {
        let new = NewSession { id: Some(id.into()), ..NewSession::default() };
        assert_eq!(fixture.sessions().create(new).await.unwrap_err().kind(), ErrorKind::Invalid);
        assert_eq!(fixture.sessions().get(id).await.unwrap_err().kind(), ErrorKind::NotFound);
    }
}

#[tokio::test]
async fn sessions_are_listed_by_filter_and_page() {
    let fixture = Fixture::new([]).await;
    for title in ["Apples", "Pears", "More apples", "Old apples"] {
        let id = &fixture.sessions().create(NewSession::titled(title)).await.unwrap().id;
        let update = SessionUpdate { archived: Some(title.starts_with("Old")), ..SessionUpdate::default() };
        fixture.sessions().update(id, update).await.unwrap();
    }
    let paging = Paging { limit: Some(1), ..Paging::default() };
    let mut query =
        SessionQuery { search: Some("APPLE".into()), archived: Some(false), paging, ..SessionQuery::default() };
    for (title, has_next) in [("More apples", true), ("Apples", false)] {
        let page = fixture.sessions().list(&query).await.unwrap();
        assert_eq!((page.data[0].title.as_deref(), page.cursor.next.is_some()), (Some(title), has_next));
        query.paging.cursor = page.cursor.next;
    }
}

#[tokio::test]
async fn a_session_is_listed_once_by_its_last_update_and_found_far_down_the_list() {
    let fixture = Fixture::new([]).await;
    let create = async |new| fixture.sessions().create(new).await.unwrap().id.clone();
    let parent = create(NewSession::titled("parent")).await;
    let child = create(NewSession { parent_id: Some(parent.clone()), ..NewSession::titled("child") }).await;
    join_all((0..200).map(|_| create(NewSession::titled("other")))).await;
    let listed = async |query: SessionQuery| {
        let query = SessionQuery { paging: Paging { limit: Some(2), ..query.paging }, ..query };
        Vec::from_iter(
            fixture.sessions().list(&query).await.unwrap().data.iter().map(|info| info.title.clone().unwrap()),
        )
    };
    assert_eq!(listed(SessionQuery { search: Some("child".into()), ..SessionQuery::default() }).await, ["child"]);

    tokio::time::sleep(std::time::Duration::from_millis(2)).await;
    fixture.turn(&child, "go").await;
    assert_eq!(listed(SessionQuery::default()).await, ["child", "other"]);
    assert_eq!(listed(SessionQuery { parent_id: Some(Some(parent)), ..SessionQuery::default() }).await, ["child"]);
    assert!(listed(SessionQuery { parent_id: Some(Some("all".into())), ..SessionQuery::default() }).await.is_empty());
    let paging = Paging { order: Order::Asc, ..Paging::default() };
    assert_eq!(listed(SessionQuery { paging, ..SessionQuery::default() }).await, ["parent", "other"]);
}

#[tokio::test]
async fn messages_are_paged_both_ways_in_either_order() {
    let fixture = Fixture::new([]).await;
    let id = fixture.open().await;
    for text in ["1", "2", "3", "4", "5"] {
        fixture.turn(&id, text).await;
    }
    for (order, pages) in [(Order::Asc, ["12", "34", "5"]), (Order::Desc, ["54", "32", "1"])] {
        let page = async |cursor| {
            let query = MessageQuery { kind: Some("user".into()), paging: Paging { limit: Some(2), order, cursor } };
            let page = fixture.sessions().messages(&id, &query).await.unwrap();
            (page.data.iter().map(line).collect::<String>(), page.cursor)
        };
        let first = page(None).await;
        let second = page(first.1.next).await;
        let third = page(second.1.next).await;
        assert_eq!([first.0, second.0, third.0], pages);
        assert_eq!((first.1.previous, third.1.next), (None, None));
        assert_eq!(page(third.1.previous).await.0, pages[1]);
    }
}
