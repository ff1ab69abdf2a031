//! The event stream.

use std::sync::Arc;

use axum::extract::{RawQuery, State};
use axum::response::sse::{Event, KeepAlive, Sse};
use futures::{Stream, StreamExt};
use hookyard::{Runtime, id};
use serde_json::json;

#[derive(schemars::JsonSchema)]
pub(crate) struct Filter {
    /// The types of event wanted. Without any, it is all.
    #[schemars(default)]
    types: Vec<String>,
}

impl Filter {
    fn of(query: &str) -> Self {
        let lists = form_urlencoded::parse(query.as_bytes()).filter(|(name, _)| name == "types");
        Self { types: lists.flat_map(|(_, list)| list.split(',').map(Into::into).collect::<Vec<_>>()).collect() }
    }
}

/// A client that would hear `permission.asked` counts as somebody to ask.
pub(crate) async fn stream(
    State(runtime): State<Runtime>,
    RawQuery(query): RawQuery,
) -> Sse<impl Stream<Item = Result<Event, axum::Error>>> {
    let Filter { types } = Filter::of(&query.unwrap_or_default());
    let responder = (types.is_empty() || types.iter().any(|kind| kind == "permission.asked"))
        .then(|| runtime.permission().register_responder());
    let events = if types.is_empty() { runtime.event().subscribe() } else { runtime.event().subscribe_to(types) };

    let connected = json!({ "id": id::ascending("evt"), "created": id::now(), "type": "server.connected", "data": {} });
    let events = events.into_stream().map(move |event| {
        // The stream owns this, so the client counts as somebody to ask until it hangs up.
        let _responder = &responder;
        Event::default().json_data(Arc::as_ref(&event))
    });
    let events = futures::stream::iter([Event::default().json_data(connected)]).chain(events);
    Sse::new(events.take_until(async move { runtime.closing().await })).keep_alive(KeepAlive::default())
}
