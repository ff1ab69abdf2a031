//! One HTTP exchange with a provider, through `session.http.request` and `session.http.response`.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::stream::BoxStream;
use futures::{StreamExt, TryFutureExt, TryStreamExt, stream};
use hookyard_actors::hook::events::{Body, HttpRequest, HttpRequestEvent, HttpResponse, HttpResponseEvent};
use hookyard_actors::hook::{SessionHttpRequest, SessionHttpResponse};
use hookyard_actors::llm::{FailureKind, MAX_ANSWER, ModelFailure, Request, Timeouts};
use hookyard_actors::{Error, ErrorKind, id};
use reqwest::Url;
use sse_stream::{Sse, SseByteStream};

use super::answer::{Events, malformed};
use super::protocol::Headers;
use super::{Link, client, fault};

/// How much is read of a body that is not a stream of events.
const MAX_COMPLAINT: usize = 64 << 10;

/// Sends a request, and gives the events of a successful response.
pub async fn exchange(
    link: &Link,
    Request { call, route, .. }: &Request,
    url: Url,
    mut headers: Headers,
    body: Vec<u8>,
) -> Result<ServerEvents, ModelFailure> {
    let (hooks, timeouts, cause) = (link.ctx.hooks(), route.timeouts, Cause::default());
    headers.entry("content-type".into()).or_insert_with(|| "application/json".into());
    let exchange = Some(id::ascending("exchange"));
    let request = HttpRequest { url: url.into(), method: "POST".into(), headers, body: body.into(), exchange };
    let mut event = HttpRequestEvent { request, response: None, fetch: None, call: call.clone() };
    hooks.run(SessionHttpRequest, &mut event).await?;

    let HttpRequestEvent { mut request, response, fetch, .. } = event;
    let bytes = request.body.buffer().await?;
    let mut response = match (response, fetch) {
        (Some(response), _) => response,
        (None, Some(fetch)) => timeouts.header(fetch.call(request.clone()).map_err(unfetched)).await?,
        (None, None) => {
            let sending = link.clients.request(&request.method, &request.url, &request.headers).await?.body(bytes);
            let response = timeouts.header(sending.send().map_err(client::broken)).await?;
            let (status, headers, cause) = (response.status().as_u16(), client::headers_of(&response), cause.clone());
            let chunks = response.bytes_stream().map_err(move |error| cause.note(client::broken(error)));
            HttpResponse { status, headers, body: Body::from_stream(chunks) }
        }
    };
    if !hooks.is_idle(SessionHttpResponse) {
        let noting = cause.clone();
        response.body = Body::from_stream(cause.watch(response.body, timeouts).map_err(move |why| noting.note(why)));
        let mut event = HttpResponseEvent { request, response, call: call.clone() };
        hooks.run(SessionHttpResponse, &mut event).await.map_err(|error| cause.behind(error.into()))?;
        response = event.response;
    }
    ServerEvents::of(response, &cause, timeouts).await
}

/// What a plugin's `fetch` throws is as a rule the network's doing.
fn unfetched(error: Error) -> ModelFailure {
    if error.kind() == ErrorKind::Errored { FailureKind::Transport.because(error) } else { error.into() }
}

/// Why a body broke off. A hook that was reading it fails too, but the provider is the one to blame.
#[derive(Clone, Default)]
struct Cause(Arc<OnceLock<ModelFailure>>);

impl Cause {
    fn note(&self, failure: ModelFailure) -> Error {
        ErrorKind::Unavailable.because(self.0.get_or_init(|| failure))
    }

    fn behind(&self, failure: ModelFailure) -> ModelFailure {
        self.0.get().cloned().unwrap_or(failure)
    }

    fn watch(&self, body: Body, timeouts: Timeouts) -> BoxStream<'static, Result<bytes::Bytes, ModelFailure>> {
        let chunks = stream::try_unfold(body, move |mut body| async move {
            Ok(timeouts.chunk(body.chunk().map_err(unfetched)).await?.map(|chunk| (chunk, body)))
        });
        let cause = self.clone();
        chunks.map_err(move |failure| cause.behind(failure)).boxed()
    }
}

/// The server-sent events of a response.
pub struct ServerEvents {
    events: BoxStream<'static, Result<Sse, sse_stream::Error>>,
    /// Bytes read since the last event. The parser has no limit of its own.
    pending: Arc<AtomicUsize>,
}

impl ServerEvents {
    async fn of(response: HttpResponse, cause: &Cause, timeouts: Timeouts) -> Result<Self, ModelFailure> {
        let HttpResponse { status, headers, body } = response;
        let mut chunks = cause.watch(body, timeouts);
        if !(200..300).contains(&status) {
            return Err(fault::of_response(status, &headers, &complaint(chunks).await));
        }
        // Content types are too often wrong to go by, but no stream of events begins like a document.
        let first = chunks.try_next().await?.unwrap_or_default();
        let is_document = matches!(first.trim_ascii_start().first(), Some(b'{' | b'[' | b'<'));
        let chunks = stream::iter([Ok(first)]).chain(chunks).boxed();
        if is_document {
            let text = fault::excerpt(&complaint(chunks).await);
            let message =
                format!("the provider answered {status} with a document instead of a stream of events: {text}");
            return Err(FailureKind::InvalidOutput.because(message).for_good());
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

/// As much of a body as arrives. Its status says enough if the rest is lost.
async fn complaint(mut chunks: BoxStream<'static, Result<bytes::Bytes, ModelFailure>>) -> String {
    let mut text = Vec::new();
    while text.len() < MAX_COMPLAINT
        && let Some(Ok(chunk)) = chunks.next().await
    {
        text.extend_from_slice(&chunk);
    }
    String::from_utf8_lossy(&text).into_owned()
}

impl Events for ServerEvents {
    async fn next(&mut self) -> Result<Option<String>, ModelFailure> {
        let unreadable = |error| match error {
            sse_stream::Error::Body(error) => {
                error.downcast().map_or_else(|other| malformed(&other.to_string()), |own| *own)
            }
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
