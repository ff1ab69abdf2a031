//! The event bus as scripts reach it.

use std::sync::Arc;

use hookyard_kernel::wire::Callback;
use serde::Deserialize;
use serde_json::Value;

use crate::Operation;

#[derive(Deserialize)]
struct Filter {
    types: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Published {
    #[serde(rename = "type")]
    kind: String,
    data: Value,
}

pub(crate) fn operations() -> Vec<Operation> {
    let publish = Operation::local("event.publish", async |ctx, Published { kind, data }| {
        ctx.event().publish(&kind, || data);
        Ok(())
    });
    // A script pulls events in batches, so one that is slow leaves its backlog here, where it is bounded.
    vec![
        publish,
        Operation::local("event.subscribe", async |ctx, filter: Filter| {
            let events = Arc::new(ctx.event().open(filter.types));
            Ok(Callback::new(move |()| {
                let events = events.clone();
                async move { Ok(events.next_batch(256).await) }
            }))
        }),
    ]
}
