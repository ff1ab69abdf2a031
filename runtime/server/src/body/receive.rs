//! Receiving a body within the limits on its size, its speed and the memory of all bodies.

use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::http::StatusCode;
use futures::StreamExt;
use hookyard::ErrorKind;
use hookyard::wire::MAX_BYTES;
use tokio::time::{Instant, timeout_at};

use super::budget::{self, Transfer, UNCOUNTED};
use crate::tags::Tagged;

/// A sender must keep up this rate.
const MIN_BYTES_PER_SECOND: u32 = 16 << 10;

/// How far a sender may fall behind that rate. This is also the longest pause that it may make.
pub(crate) const MAX_LAG: Duration = Duration::from_secs(10);

/// Returns the whole body, and its share of the budget if it is large enough to be counted.
pub(super) async fn receive(body: Body) -> Result<(Bytes, Option<Transfer>), Tagged> {
    let declared_length = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
    if declared_length > MAX_BYTES {
        return Err(too_large());
    }
    let mut chunks = body.into_data_stream();
    let mut deadline = Instant::now() + MAX_LAG;
    let mut length = 0;
    let mut received = Vec::new();
    let mut transfer = None;
    let mut is_refused = false;

    while let Some(chunk) = timeout_at(deadline, chunks.next()).await.map_err(|_| too_slow())? {
        let chunk = chunk.map_err(|error| ErrorKind::Invalid.because(format!("the body was cut short: {error}")))?;
        if length == 0 && chunk.len() <= UNCOUNTED && chunks.is_end_stream() {
            // Most bodies are small and arrive in one piece, which needs no copy.
            return Ok((chunk, None));
        }
        length += chunk.len();
        if length > MAX_BYTES {
            return Err(too_large());
        }
        let earned = Duration::from_secs(chunk.len() as u64) / MIN_BYTES_PER_SECOND;
        deadline = (deadline + earned).min(Instant::now() + MAX_LAG);

        // The rest of a refused body is read and thrown away. Otherwise a client that is still sending would see a
        // broken connection instead of the refusal.
        if is_refused {
            continue;
        }
        if length > UNCOUNTED {
            drop(transfer.take());
            let counted = Transfer::count(length, length.max(declared_length));
            if counted.is_over_budget() {
                is_refused = true;
                received = Vec::new();
                continue;
            }
            transfer = Some(counted);
        }
        received.extend_from_slice(&chunk);
    }
    if is_refused {
        return Err(budget::overloaded().into());
    }
    Ok((received.into(), transfer))
}

fn too_large() -> Tagged {
    ErrorKind::TooLarge.because(format!("a body may have at most {} MiB", MAX_BYTES >> 20)).into()
}

fn too_slow() -> Tagged {
    let why = format!(
        "the body came too slowly: it fell {MAX_LAG:?} behind a rate of {} KiB a second",
        MIN_BYTES_PER_SECOND >> 10
    );
    Tagged::new(StatusCode::REQUEST_TIMEOUT, "InvalidRequestError", ErrorKind::Invalid.because(why))
}
