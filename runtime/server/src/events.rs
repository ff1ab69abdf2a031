//! The event stream.

use std::sync::Arc;

use axum::extract::{Query, State};
use axum::response::sse::{Event, KeepAlive, Sse};
use futures::{Stream, StreamExt};
use hookyard::{Runtime, id};
use serde_json::json;

/// A client that would hear `permission.asked` counts as somebody to ask.
pub(crate) async fn stream(
    State(runtime): State<Runtime>,
    Query(query): Query<Vec<(String, String)>>,
) -> Sse<impl Stream<Item = Result<Event, axum::Error>>> {
    let asked_for = query.iter().filter(|(name, _)| name.starts_with("types"));
    let types: Vec<_> = asked_for.flat_map(|(_, types)| types.split(',')).collect();
    let attendant = (types.is_empty() || types.contains(&"permission.asked")).then(|| runtime.permission().attend());
    let events = if types.is_empty() { runtime.event().subscribe() } else { runtime.event().subscribe_to(types) };

    let connected = json!({ "id": id::ascending("evt"), "created": id::now(), "type": "server.connected", "data": {} });
    let events = events.into_stream().map(move |event| {
        let _present = &attendant;
        Event::default().json_data(Arc::as_ref(&event))
    });
    let events = futures::stream::iter([Event::default().json_data(connected)]).chain(events);
    Sse::new(events.take_until(async move { runtime.closing().await })).keep_alive(KeepAlive::default())
}
