//! The limits on JSON bodies. A handler runs only once its body has arrived and there is memory to handle it.

mod budget;
mod receive;

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::Request;
use axum::middleware::Next;
use axum::response::Response;
use hookyard::wire::memory_cost;
use hookyard::{Error, ErrorKind};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use crate::tags::Tagged;
use budget::{LARGE_COST, Transfer, UNCOUNTED};
pub(crate) use receive::MAX_LAG;

/// Finding the cost of a body longer than this would hold up the other requests on its thread.
const MAX_INLINE_SCAN: usize = 1 << 20;

/// Receives the request's body, and runs its handler within the budget.
pub(crate) async fn run_within_budget(request: Request, next: Next) -> Result<Response, Tagged> {
    let (head, body) = request.into_parts();
    let (json, transfer) = receive::receive(body).await?;
    let cost = if json.len() > MAX_INLINE_SCAN {
        let json = json.clone();
        on_own_thread(async move { memory_cost(&json) }).await??
    } else {
        memory_cost(&json)?
    };

    let handler = next.run(Request::from_parts(head, json.into()));
    if cost <= UNCOUNTED {
        return Ok(count_until_sent(handler.await).await?);
    }
    let permit = budget::reserve(cost).await?;
    drop(transfer);
    let work = async move {
        let _permit = permit;
        count_until_sent(handler.await).await
    };
    if cost > LARGE_COST {
        return Ok(on_own_thread(work).await??);
    }
    Ok(work.await?)
}

/// Runs work that computes for long without yielding. Dropping this future cancels the work at its next `await`.
async fn on_own_thread<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> Result<T, Error> {
    let cancelled = CancellationToken::new();
    let _cancel_on_drop = cancelled.clone().drop_guard();
    let work = cancelled.run_until_cancelled_owned(work.in_current_span());
    match tokio::task::spawn_blocking(|| Handle::current().block_on(work)).await {
        Ok(Some(output)) => Ok(output),
        Ok(None) => Err(ErrorKind::Unavailable.because("the request was cancelled")),
        Err(error) => Err(ErrorKind::Unavailable.because(error)),
    }
}

/// Counts a large answer until the client has read it, so that one who only sends cannot fill the memory with answers.
async fn count_until_sent(response: Response) -> Result<Response, Error> {
    struct Counted {
        bytes: Bytes,
        _transfer: Transfer,
    }

    impl AsRef<[u8]> for Counted {
        fn as_ref(&self) -> &[u8] {
            &self.bytes
        }
    }

    // A stream has no exact length. It makes its next piece only when the last one has been sent.
    if response.body().size_hint().exact().is_none_or(|length| length <= UNCOUNTED as u64) {
        return Ok(response);
    }
    let (head, body) = response.into_parts();
    let bytes = axum::body::to_bytes(body, usize::MAX).await.map_err(|error| ErrorKind::Unavailable.because(error))?;
    let counted = Counted { _transfer: Transfer::count(bytes.len(), bytes.len()), bytes };
    Ok(Response::from_parts(head, Body::from(Bytes::from_owner(counted))))
}
