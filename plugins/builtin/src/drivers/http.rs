//! A call over HTTP, whose answer comes as server-sent events.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use hookyard_api::hook::events::HttpRequest;
use hookyard_api::llm::{FailureKind, MAX_ANSWER, ModelFailure, Reply, Request, excerpt};
use reqwest::Url;
use sse_stream::{Sse, SseByteStream};

use super::answer::{Events, malformed};
use super::protocol::Headers;
use super::{DriverState, client};

/// How much is read of a body that is not a stream of events.
const MAX_ERROR_BODY: usize = 64 << 10;

/// Sends a request, and gives the events of a successful response.
pub async fn exchange(
    state: &DriverState,
    Request { call, route, .. }: &Request,
    url: Url,
    mut headers: Headers,
    body: Vec<u8>,
) -> Result<ServerEvents, ModelFailure> {
    headers.entry("content-type".into()).or_insert_with(|| "application/json".into());
    let request = HttpRequest { url: url.into(), method: "POST".into(), headers, body: body.into(), exchange: None };
    let send = async |HttpRequest { url, method, headers, mut body, .. }| {
        let sending = state.clients.request(&method, &url, &headers).await?.body(body.buffer().await?);
        let response = sending.send().await.map_err(client::transport_failure)?;
        let status = response.status().as_u16();
        let headers = client::headers_of(&response);
        Ok(Reply { status, headers, body: response.bytes_stream().map_err(client::transport_failure).boxed() })
    };
    ServerEvents::of(state.ctx.llm().exchange(call, route.timeouts, request, send).await?).await
}

/// The server-sent events of a response.
pub struct ServerEvents {
    events: BoxStream<'static, Result<Sse, sse_stream::Error>>,
    /// Bytes read since the last event. The parser has no limit of its own.
    pending: Arc<AtomicUsize>,
}

impl ServerEvents {
    async fn of(Reply { status, headers, body: mut chunks }: Reply) -> Result<Self, ModelFailure> {
        if !(200..300).contains(&status) {
            return Err(ModelFailure::of_response(status, &headers, &read_error_body(chunks).await));
        }
        // Providers often send a wrong content type, so the first byte decides. No stream of events begins like JSON or
        // HTML.
        let first = chunks.try_next().await?.unwrap_or_default();
        let is_document = matches!(first.trim_ascii_start().first(), Some(b'{' | b'[' | b'<'));
        let chunks = stream::iter([Ok(first)]).chain(chunks).boxed();
        if is_document {
            let text = excerpt(&read_error_body(chunks).await);
            let message =
                format!("the provider answered {status} with a document instead of a stream of events: {text}");
            return Err(FailureKind::InvalidOutput.because(message).not_retryable());
        }
        let pending = Arc::new(AtomicUsize::new(0));
        let counter = pending.clone();
        let limited = chunks.map(move |chunk| match chunk? {
            chunk if counter.fetch_add(chunk.len(), Relaxed) > MAX_ANSWER => Err(ModelFailure::oversized("an event")),
            chunk => Ok(chunk),
        });
        Ok(Self { events: SseByteStream::new(limited).boxed(), pending })
    }
}

/// Reads the start of an error response's body. A failure to read is ignored, since the status already reports an
/// error.
async fn read_error_body(mut chunks: BoxStream<'static, Result<bytes::Bytes, ModelFailure>>) -> String {
    let mut text = Vec::new();
    while text.len() < MAX_ERROR_BODY
        && let Some(Ok(chunk)) = chunks.next().await
    {
        text.extend_from_slice(&chunk);
    }
    String::from_utf8_lossy(&text).into_owned()
}

impl Events for ServerEvents {
    async fn next(&mut self) -> Result<Option<String>, ModelFailure> {
        let unreadable = |error| match error {
            sse_stream::Error::Body(error) => match error.downcast::<ModelFailure>() {
                Ok(failure) => *failure,
                Err(other) => malformed(&other.to_string()),
            },
            other => malformed(&other.to_string()),
        };
        while let Some(event) = self.events.try_next().await.map_err(unreadable)? {
            self.pending.store(0, Relaxed);
            if let Some(data) = event.data.filter(|data| !data.is_empty()) {
                return Ok(Some(data));
            }
        }
        Ok(None)
    }

    /// A connection is reused only if its body was read to the end, which may come a moment after the last event.
    fn release(self) {
        tokio::spawn(tokio::time::timeout(Duration::from_secs(1), self.events.try_for_each(async |_| Ok(()))));
    }
}
