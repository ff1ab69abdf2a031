//! The model drivers: OpenAI-compatible chat, Anthropic Messages and OpenAI Responses.
//!
//! Each protocol has a folder that says how to write a request and how to read events. The rest is shared.

mod answer;
mod anthropic;
mod body;
mod chat;
mod client;
mod content;
mod http;
mod protocol;
mod responses;
mod socket;

use std::sync::Arc;

use futures::{StreamExt, TryFutureExt};
use hookyard_api::domains::driver::Driver;
use hookyard_api::llm::{Chunks, ModelFailure, Request};
use hookyard_kernel::Result;
use hookyard_sessions::Context;

use protocol::Protocol;

/// Serves the chat completions API of OpenAI and of the many servers that copy it.
pub async fn openai_chat(ctx: Context) -> Result<()> {
    register::<chat::Chat>(DriverState::new(ctx)).await
}

/// Serves Anthropic's Messages API.
pub async fn anthropic_messages(ctx: Context) -> Result<()> {
    register::<anthropic::Messages>(DriverState::new(ctx)).await
}

/// Serves OpenAI's Responses API, over HTTP or over a WebSocket.
pub async fn openai_responses(ctx: Context) -> Result<()> {
    let state = DriverState::new(ctx.clone());
    let deletions = ctx.event().subscribe_to(["session.deleted"]);
    let watching = state.clone();
    ctx.spawn(async move {
        loop {
            if let Some(session) = deletions.next().await.data["sessionID"].as_str() {
                watching.sockets.close(session);
            }
        }
    });
    register::<responses::Responses>(state).await
}

/// What one driver keeps between calls.
struct DriverState {
    ctx: Context,
    clients: client::Clients,
    encodings: body::EncodingCache,
    sockets: socket::Sockets,
}

impl DriverState {
    fn new(ctx: Context) -> Arc<Self> {
        Arc::new(Self { ctx, clients: Default::default(), encodings: Default::default(), sockets: Default::default() })
    }

    async fn call<P: Protocol>(self: Arc<Self>, request: Request) -> Result<Chunks, ModelFailure> {
        let url = protocol::url::<P>(&request)?;
        let headers = protocol::headers::<P>(&request.route);
        let mut body = self.encodings.body::<P>(&request)?;
        if P::HAS_SOCKET
            && request.route.settings.get("transport").is_some_and(|transport| transport == "websocket")
            && let Some(mut socket) = socket::SocketInUse::take(&self, &request, &url, &headers).await?
        {
            body.fields.insert("type".into(), "response.create".into());
            socket.send(body.write()?).await?;
            return Ok(answer::read::<P>(socket).boxed());
        }
        body.fields.insert("stream".into(), true.into());
        let events = http::exchange(&self, &request, url, headers, body.write()?).await?;
        Ok(answer::read::<P>(events).boxed())
    }
}

async fn register<P: Protocol>(state: Arc<DriverState>) -> Result<()> {
    let packages: Vec<_> = P::PACKAGES.iter().flat_map(|(names, _)| names.iter().copied()).collect();
    let ctx = state.ctx.clone();
    let driver = Driver::new(P::NAME, &packages, move |request| state.clone().call::<P>(request).try_flatten_stream());
    ctx.driver().register(Driver { keeps_timeouts: true, ..driver }).await?;
    Ok(())
}
