//! The route that `hookyard bench --server` calls.

use axum::extract::State;
use axum::response::Response;
use hookyard::Runtime;
use hookyard::hook::Timing;
use hookyard::wire::Payload;

use crate::reply::{Body, Path, Refusal, json};

/// Does the work of `POST /api/hook`, and adds each plugin's time as `stages`. Whatever the outcome, the status is 200.
pub(crate) async fn fire(
    State(runtime): State<Runtime>,
    Path(hook): Path<String>,
    Body(body): Body,
) -> Result<Response, Refusal> {
    let (mut event, mut stages) = (runtime.hooks().table().find(&hook)?.parse(body)?, Vec::<Timing>::new());
    let (field, outcome): (&[u8], _) = match event.run_observed(&runtime, &mut stages).await {
        Ok(()) => (b"data", event.to_whole_json().await?),
        Err(error) => (b"error", Payload::plain(&error)?),
    };
    Ok(json([b"{\"", field, b"\":", &outcome.json, b",\"stages\":", &Payload::plain(&stages)?.json, b"}"].concat()))
}
