//! What holds of every store.

use std::collections::BTreeMap;
use std::io::Cursor;

use futures::TryStreamExt;
use hookyard::session::{NewSession, SessionQuery};
use hookyard::storage::{Existing, FORMAT, MAX_KEY, Order};
use hookyard::{ErrorKind, Runtime};
use serde_json::{Value, json};

use super::*;
use crate::project::assert_contains;

macro_rules! on_both {
    ($($test:ident)*) => {
        $(mod $test {
            #[tokio::test]
            async fn disk() {
                super::$test(super::Place::disk().await).await;
            }

            #[tokio::test]
            async fn postgres() {
                super::$test(super::Place::postgres().await).await;
            }
        })*
    };
}

on_both! {
    it_agrees_with_a_sorted_map
    values_and_sessions_outlive_the_runtime
    a_later_format_is_refused
    sessions_of_format_1_are_listed_after_an_upgrade_or_an_import
    an_import_is_all_or_nothing
}

/// Keys share long beginnings, and have the bytes that are at the ends of ranges.
fn random_key(random: &mut fastrand::Rng) -> Vec<u8> {
    let mut key = vec![b'k'; random.choice([0, 0, 0, 1022, 1024, 5000]).unwrap()];
    key.extend((0..random.usize(1..4)).map(|_| random.choice([0, b'%', b'k', 0xff]).unwrap()));
    key
}

async fn it_agrees_with_a_sorted_map(place: Place) {
    let (store, mut random, mut map) = (place.open(), fastrand::Rng::with_seed(8), BTreeMap::new());
    for round in 0..200 {
        let write = |_| {
            let value = (random.u8(..4) > 0).then(|| vec![round as u8; random.usize(..3)].into());
            Write { space: Space::ALL[random.usize(..2)], key: random_key(&mut random), value }
        };
        let batch: Vec<_> = (0..round % 6).map(write).collect();
        map.extend(batch.iter().map(|write| ((write.space as usize, write.key.clone()), write.value.clone())));
        store.write(batch).await.unwrap();

        let (space, key, limit) = (random.usize(..2), random_key(&mut random), random.usize(1..12));
        assert_eq!(
            store.get(Space::ALL[space], &key).await.unwrap(),
            map.get(&(space, key.clone())).cloned().flatten()
        );
        let (prefix, after) =
            (&key[..key.len().saturating_sub(random.usize(..3))], random.bool().then(|| random_key(&mut random)));
        let present = map
            .iter()
            .filter(|((of, _), _)| *of == space)
            .filter_map(|((_, key), value)| Some((key.clone(), value.clone()?)));
        let present = present.filter(|(key, _)| key.starts_with(prefix));
        let wanted = present.clone().filter(|(key, _)| Some(key) > after.as_ref()).take(limit);
        let found = store.scan(Space::ALL[space], prefix, after.as_deref(), limit).await.unwrap();
        assert!(found == wanted.collect::<Vec<_>>(), "the scan of round {round} differs");
        let wanted = present.rev().filter(|(key, _)| after.as_ref().is_none_or(|after| key < after)).take(limit);
        let found = store.scan_in(Order::Desc, Space::ALL[space], prefix, after.as_deref(), limit).await.unwrap();
        assert!(found == wanted.collect::<Vec<_>>(), "the descending scan of round {round} differs");
    }
    store.close().await;
    assert_eq!(store.write(set("late", "1")).await.unwrap_err().kind(), ErrorKind::Unavailable);
}

async fn values_and_sessions_outlive_the_runtime(place: Place) {
    let start = async || Runtime::builder().throw_away().store(place.open()).start().await.unwrap();
    let (first, key, value) = (start().await, "\0".repeat(MAX_KEY), json!({ "z": "\0", "a": "x".repeat(3 << 20) }));
    first.storage().set(&key, &value).await.unwrap();
    let session = first.session().create(NewSession::titled("kept")).await.unwrap();
    let removed = first.session().create(NewSession::titled("removed")).await.unwrap();
    first.session().switch_agent(&session.id, "plan").await.unwrap();
    first.session().remove(&removed.id).await.unwrap();
    first.shutdown().await;

    let second = start().await;
    // As text, so that the order of the keys counts too.
    let stored = second.storage().get::<Value>(&key).await.unwrap().unwrap();
    assert!(serde_json::to_vec(&stored).unwrap() == serde_json::to_vec(&value).unwrap());
    let listed = second.session().list(&SessionQuery::default()).await.unwrap().data;
    assert_eq!(Vec::from_iter(listed.iter().map(|info| info.agent.as_deref())), [Some("plan")]);
    assert_eq!(second.session().context(&session.id).await.unwrap().len(), 1);
    assert_eq!(second.session().get(&removed.id).await.unwrap_err().kind(), ErrorKind::NotFound);
}

async fn a_later_format_is_refused(place: Place) {
    let store = place.open();
    store.open().await.unwrap();
    store.close().await;
    place.set_format(FORMAT + 1);
    assert_contains(place.open().write(set("a", "1")).await.unwrap_err(), "use a newer hookyard");
}

async fn sessions_of_format_1_are_listed_after_an_upgrade_or_an_import(place: Place) {
    let start = async || Runtime::builder().throw_away().store(place.open()).start().await.unwrap();
    let titles = async |runtime: &Runtime, parent: Option<&str>| {
        let query = SessionQuery { parent_id: parent.map(|id| Some(id.into())), ..SessionQuery::default() };
        json!(Vec::from_iter(runtime.session().list(&query).await.unwrap().data.iter().map(|info| &info.title)))
    };
    let old = start().await;
    let export = include_str!("../../../fixtures/export-1.jsonl");
    old.import(Cursor::new(export), Existing::Keep).await.unwrap();
    assert_eq!(titles(&old, None).await, json!(["child", "parent"]));

    let lists = old.store().scan(Space::Sessions, b"list/", None, 10).await.unwrap();
    let remove = |(key, _)| Write { space: Space::Sessions, key, value: None };
    old.store().write(lists.into_iter().map(remove).collect()).await.unwrap();
    place.set_format(1);
    if let Place::Database(_) = place {
        assert_contains(place.open().open().await.unwrap_err(), "a replica of an earlier hookyard");
    }
    old.shutdown().await;

    let new = start().await;
    assert_eq!(titles(&new, None).await, json!(["child", "parent"]));
    assert_eq!(titles(&new, Some("ses_parent")).await, json!(["child"]));
    new.session().remove("ses_parent").await.unwrap();
    assert_eq!(new.store().scan(Space::Sessions, b"", None, 10).await.unwrap(), []);
}

async fn an_import_is_all_or_nothing(place: Place) {
    let source = Runtime::builder().throw_away().build().await.unwrap();
    source.store().write((0..300).flat_map(|n| set(&format!("{n:03}"), "theirs")).collect()).await.unwrap();
    let export = source.export().await.unwrap().try_collect::<Vec<_>>().await.unwrap().concat();
    let export = String::from_utf8(export).unwrap();
    let target = Runtime::builder().store(place.open()).build().await.unwrap();
    let import = async |text: &str, existing| target.import(Cursor::new(text.to_owned()), existing).await;
    let count = async || target.store().scan(Space::Plugins, b"", None, usize::MAX).await.unwrap().len();
    target.store().write([set("299", "ours"), set("only", "ours")].concat()).await.unwrap();

    assert_contains(import(&export, Existing::Keep).await.unwrap_err(), "other values for 1 of the keys");
    let without_its_end = export.trim_end().rsplit_once('\n').unwrap().0;
    for (damaged, cause) in [
        (without_its_end.to_owned(), "cut short"),
        (export.replacen("dGhlaXJz", "dGhlaXJZ", 1), "checksum"),
        (export.repeat(2), "more follows"),
        (export.replacen(&format!(":{FORMAT}"), ":99", 1), "use a newer hookyard"),
        ("{}".into(), "line 1"),
    ] {
        assert_contains(import(&damaged, Existing::Replace).await.unwrap_err(), cause);
    }
    assert_eq!((count().await, get(target.store(), "299").await.unwrap()), (2, "ours".into()));

    target.store().write(set("299", "theirs")).await.unwrap();
    assert_eq!((import(&export, Existing::Keep).await.unwrap(), count().await), (300, 301));
    assert_eq!((import(&export, Existing::Replace).await.unwrap(), count().await), (300, 300));
    assert!(target.export().await.unwrap().try_collect::<Vec<_>>().await.unwrap().concat() == export.as_bytes());
}
