//! One HTTP exchange with a provider, through `session.http.request` and `session.http.response`.
//!
//! The caller does the sending, so that this crate needs no HTTP client.

use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, TryFutureExt, TryStreamExt};
use hookyard_kernel::wire::{Callback, Payload};
use hookyard_kernel::{Error, ErrorKind, Object, id};
use serde::Deserialize;

use super::{FailureKind, Llm, ModelFailure, Timeouts};
use crate::domains::model::merge;
use crate::domains::provider::Headers;
use crate::hook::events::{Body, HttpRequest, HttpRequestEvent, HttpResponse, HttpResponseEvent, ModelCall};
use crate::hook::{SessionHttpRequest, SessionHttpResponse};
use crate::{Context, Operation};

/// A provider's response.
pub struct Reply {
    /// Such as 200.
    pub status: u16,
    /// Its headers, by lower-case name.
    pub headers: Headers,
    /// Its body.
    pub body: BoxStream<'static, Result<Bytes, ModelFailure>>,
}

impl From<HttpResponse> for Reply {
    fn from(HttpResponse { status, headers, body }: HttpResponse) -> Self {
        Self { status, headers, body: body.into_stream().map_err(fetch_failure).boxed() }
    }
}

/// Treats what a plugin's `fetch` or stream throws as a transport failure, since the network is the usual cause.
fn fetch_failure(error: Error) -> ModelFailure {
    if error.kind() == ErrorKind::Errored { FailureKind::Transport.because(error) } else { error.into() }
}

impl Llm<'_> {
    /// Runs the request's hook, calls `send` unless a stage gave a response or a `fetch`, and runs the response's hook.
    ///
    /// The timeouts for the headers and for each chunk are enforced. Cancelling this, or dropping the body, ends it.
    pub async fn exchange<F: Future<Output = Result<Reply, ModelFailure>>>(
        self,
        call: &ModelCall,
        timeouts: Timeouts,
        request: HttpRequest,
        send: impl FnOnce(HttpRequest) -> F,
    ) -> Result<Reply, ModelFailure> {
        let hooks = self.0.hooks();
        let request = HttpRequest { exchange: Some(id::serial().to_string()), ..request };
        let mut event = HttpRequestEvent { request, response: None, fetch: None, call: call.clone() };
        hooks.run(SessionHttpRequest, &mut event).await?;
        let HttpRequestEvent { mut request, response, fetch, .. } = event;
        timeouts.header(request.body.buffer().err_into()).await?;
        let reply = match (response, fetch) {
            (Some(response), _) => response.into(),
            (None, Some(fetch)) => timeouts.header(fetch.call(request.clone()).map_err(fetch_failure)).await?.into(),
            (None, None) => timeouts.header(send(request.clone())).await?,
        };
        let reply = reply.with_chunk_timeout(timeouts);
        if hooks.is_idle(SessionHttpResponse) {
            return Ok(reply);
        }

        // When a body breaks off, a hook that was reading it fails too, but the provider is the one to blame.
        let cause = Arc::new(OnceLock::new());
        let first_failure = cause.clone();
        let response = reply.into_response(move |failure| first_failure.get_or_init(|| failure).clone());
        let blame = move |failure| cause.get().cloned().unwrap_or(failure);
        let mut event = HttpResponseEvent { request, response, call: call.clone() };
        hooks.run(SessionHttpResponse, &mut event).await.map_err(|error| blame(error.into()))?;
        let reply = Reply::from(event.response).with_chunk_timeout(timeouts);
        Ok(Reply { body: reply.body.map_err(blame).boxed(), ..reply })
    }
}

impl Reply {
    fn with_chunk_timeout(self, timeouts: Timeouts) -> Self {
        let body = futures::stream::try_unfold(self.body, move |mut body| async move {
            Ok(timeouts.chunk(body.try_next()).await?.map(|chunk| (chunk, body)))
        });
        Self { body: body.boxed(), ..self }
    }

    fn into_response(self, on_failure: impl Fn(ModelFailure) -> ModelFailure + Send + 'static) -> HttpResponse {
        let body = Body::from_stream(self.body.map_err(move |failure| wrap_failure(on_failure(failure))));
        HttpResponse { status: self.status, headers: self.headers, body }
    }
}

/// An error that has the failure as its data, so that a script's driver can report the same failure.
fn wrap_failure(failure: ModelFailure) -> Error {
    ErrorKind::Unavailable.because(&failure).with_data(serde_json::json!({ "failure": failure }))
}

/// An exchange that a script's driver makes.
#[derive(Deserialize)]
struct Exchange {
    call: ModelCall,
    timeouts: Timeouts,
    request: HttpRequest,
    /// The route's fields for the body.
    fields: Object,
    send: Callback<HttpRequest, HttpResponse>,
}

async fn exchange(
    ctx: Context,
    Exchange { call, timeouts, mut request, fields, send }: Exchange,
) -> Result<HttpResponse, Error> {
    if !fields.is_empty() {
        let mut body: Object = Payload::from(request.body.buffer().await?).decode()?;
        merge(&mut body, &fields);
        request.body = Payload::plain(&body)?.json.into();
    }
    let send = async |request| match send.call(request).await {
        Ok(response) => Ok(response.into()),
        Err(error) => Err(fetch_failure(error)),
    };
    let reply = ctx.llm().exchange(&call, timeouts, request, send).await.map_err(wrap_failure)?;
    Ok(reply.into_response(|failure| failure))
}

/// What a provider said to a script's driver when a call failed.
#[derive(Deserialize)]
struct ProviderError {
    status: Option<u16>,
    #[serde(default)]
    headers: Headers,
    body: String,
}

pub(crate) fn operations() -> Vec<Operation> {
    vec![
        Operation::local("driver.exchange", exchange),
        Operation::local("driver.classify", async |_, ProviderError { status, headers, body }: ProviderError| {
            match status {
                Some(status) => Ok(ModelFailure::of_response(status, &headers, &body)),
                None => Ok(ModelFailure::of_event(&body)),
            }
        }),
    ]
}
