//! The WebSocket of a session, through the three `session.experimental.ws` hooks.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::{SinkExt, StreamExt, TryFutureExt};
use hookyard_api::hook::events::{ModelCall, WsFrame, WsHandshake};
use hookyard_api::hook::{SessionWsHandshake, SessionWsReceive, SessionWsSend};
use hookyard_api::llm::{FailureKind, MAX_ANSWER, ModelFailure, Request, Timeouts};
use parking_lot::Mutex;
use reqwest::Url;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::client::generate_key;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};
use tokio_tungstenite::tungstenite::{self, Message};

use super::answer::{Events, malformed};
use super::protocol::Headers;
use super::{DriverState, client};

/// How long an unused socket stays open, and how long a session keeps to HTTP after a handshake has failed.
const IDLE_TIMEOUT: Duration = Duration::from_secs(300);

type Socket = WebSocketStream<reqwest::Upgraded>;

/// The URL and headers that a socket was opened with.
type Handshake = (String, Headers);

/// What is kept from each session's last call: its open socket, or the time at which opening one failed.
#[derive(Default)]
pub struct Sockets(Mutex<HashMap<String, (Handshake, Kept)>>);

enum Kept {
    /// A task keeps the socket open. Sending on `claim` makes it return the socket; dropping `claim` closes that.
    Open {
        claim: oneshot::Sender<()>,
        task: JoinHandle<Option<Socket>>,
    },
    Failed(Instant),
}

impl Sockets {
    /// Closes a session's socket.
    pub fn close(&self, session: &str) {
        self.0.lock().remove(session);
    }

    fn put(&self, session: &str, handshake: Handshake, kept: Kept) {
        let mut all = self.0.lock();
        // Expired entries are removed only when the map would have to grow, which keeps the average cost constant.
        if all.len() == all.capacity() {
            all.retain(|_, (_, kept)| kept.is_current());
        }
        all.insert(session.into(), (handshake, kept));
    }

    fn take(&self, session: &str, handshake: &Handshake) -> Option<Kept> {
        let (before, kept) = self.0.lock().remove(session)?;
        if before == *handshake && kept.is_current() { Some(kept) } else { None }
    }
}

impl Kept {
    fn is_current(&self) -> bool {
        match self {
            Self::Open { task, .. } => !task.is_finished(),
            Self::Failed(when) => when.elapsed() < IDLE_TIMEOUT,
        }
    }
}

/// Reading an idle socket answers the provider's pings, and notices when the provider closes it.
async fn keep_open(mut socket: Socket, claimed: oneshot::Receiver<()>) -> Option<Socket> {
    let closed_or_unexpected =
        async { while let Some(Ok(Message::Ping(_) | Message::Pong(_))) = socket.next().await {} };
    let is_claimed = tokio::select! {
        biased;
        () = closed_or_unexpected => false,
        claim = tokio::time::timeout(IDLE_TIMEOUT, claimed) => matches!(claim, Ok(Ok(()))),
    };
    if is_claimed {
        return Some(socket);
    }
    tokio::spawn(async move { tokio::time::timeout(Duration::from_secs(1), socket.close(None)).await.is_ok() });
    None
}

/// A socket that is serving one call. If the call does not finish, the socket is dropped, because frames of that call
/// might still arrive on it.
pub struct SocketInUse {
    state: Arc<DriverState>,
    call: ModelCall,
    timeouts: Timeouts,
    handshake: Handshake,
    socket: Socket,
}

impl SocketInUse {
    /// The session's socket, or a new one. Nothing means that the call should go over HTTP.
    pub async fn take(
        state: &Arc<DriverState>,
        Request { call, route, .. }: &Request,
        url: &Url,
        headers: &Headers,
    ) -> Result<Option<Self>, ModelFailure> {
        let url = url.as_str().replacen("http", "ws", 1);
        let mut event = WsHandshake { url, headers: headers.clone(), call: call.clone() };
        state.ctx.hooks().run(SessionWsHandshake, &mut event).await?;
        let handshake = (event.url, event.headers);
        let session = &call.session_id;
        let timeouts = route.timeouts;
        let kept = match state.sockets.take(session, &handshake) {
            Some(Kept::Open { claim, task }) => {
                claim.send(()).ok();
                task.await.ok().flatten()
            }
            Some(failed) => {
                state.sockets.put(session, handshake, failed);
                return Ok(None);
            }
            None => None,
        };
        let socket = match kept {
            Some(socket) => Ok(socket),
            None => timeouts.header(connect(state, &handshake)).await,
        };
        match socket {
            Ok(socket) => Ok(Some(Self { state: state.clone(), call: call.clone(), timeouts, handshake, socket })),
            Err(why) => {
                tracing::warn!(provider = call.model.provider_id, "using HTTP, as the WebSocket did not open: {why}");
                state.sockets.put(session, handshake, Kept::Failed(Instant::now()));
                Ok(None)
            }
        }
    }

    /// Sends the request.
    pub async fn send(&mut self, body: Vec<u8>) -> Result<(), ModelFailure> {
        let frame = String::from_utf8(body).map_err(|error| FailureKind::InvalidRequest.because(error))?;
        let mut event = WsFrame { frame, call: self.call.clone() };
        self.state.ctx.hooks().run(SessionWsSend, &mut event).await?;
        self.timeouts.header(self.socket.send(event.frame.into()).map_err(transport_failure)).await
    }
}

/// The upgrade goes through the HTTP client, so that both have the same rules for proxies, redirects and certificates.
async fn connect(state: &DriverState, (url, headers): &Handshake) -> Result<Socket, ModelFailure> {
    let url = match url.strip_prefix("ws") {
        Some(rest) => format!("http{rest}"),
        None => url.clone(),
    };
    let key = generate_key();
    let upgrade = [
        ("connection", "upgrade"),
        ("upgrade", "websocket"),
        ("sec-websocket-version", "13"),
        ("sec-websocket-key", &key),
    ];
    let headers = headers.clone().into_iter().chain(upgrade.map(|(name, value)| (name.into(), value.into()))).collect();
    let request = state.clients.request("GET", &url, &headers).await?;
    let response = request.timeout(client::CONNECT_TIMEOUT).send().await.map_err(client::transport_failure)?;
    let accept = response.headers().get("sec-websocket-accept");
    if response.status() != 101 || accept.is_none_or(|accept| *accept != derive_accept_key(key.as_bytes())) {
        return Err(FailureKind::Transport.because(format!("the provider answered {}", response.status())));
    }
    let limits = WebSocketConfig::default().max_message_size(Some(MAX_ANSWER)).max_frame_size(Some(MAX_ANSWER));
    let upgraded = response.upgrade().await.map_err(client::transport_failure)?;
    Ok(Socket::from_raw_socket(upgraded, Role::Client, Some(limits)).await)
}

fn transport_failure(error: tungstenite::Error) -> ModelFailure {
    match error {
        tungstenite::Error::Capacity(_) => ModelFailure::oversized("an event"),
        other => FailureKind::Transport.because(format!("the provider's WebSocket failed: {other}")),
    }
}

impl Events for SocketInUse {
    async fn next(&mut self) -> Result<Option<String>, ModelFailure> {
        // A ping does not restart the timeout. It shows that the connection is open, but not that the answer is coming.
        let frame = self.timeouts.chunk(async {
            loop {
                match self.socket.next().await.transpose().map_err(transport_failure)? {
                    Some(Message::Text(text)) => return Ok(Some(text.to_string())),
                    Some(Message::Binary(_)) => return Err(malformed("a binary frame")),
                    Some(Message::Close(_)) | None => return Ok(None),
                    Some(_) => {}
                }
            }
        });
        let Some(frame) = frame.await? else { return Ok(None) };
        let mut event = WsFrame { frame, call: self.call.clone() };
        self.state.ctx.hooks().run(SessionWsReceive, &mut event).await?;
        Ok(Some(event.frame))
    }

    fn release(self) {
        let (claim, claimed) = oneshot::channel();
        let task = tokio::spawn(keep_open(self.socket, claimed));
        self.state.sockets.put(&self.call.session_id, self.handshake, Kept::Open { claim, task });
    }
}
