//! One session with one server, from its handshake to its end.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context as _;
use hookyard_api::domains::mcp::{McpStatus, Server, ServerConfig, Transport};
use hookyard_api::domains::tool::Tool;
use rmcp::model::{ClientConfig, ClientRequest, Implementation};
use rmcp::service::{ClientInitializeError, NotificationContext, RunningServiceCancellationToken};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::{StreamableHttpClientTransportConfig, StreamableHttpError};
use rmcp::{ClientHandler, Peer, RoleClient, ServiceError, ServiceExt};
use tokio::sync::Notify;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use super::process::Process;

/// How long a server gets to end by itself.
const GRACE: Duration = Duration::from_secs(1);
/// How often a remote server is asked for a sign of life, since nothing else tells of its death.
const HEARTBEAT: Duration = Duration::from_secs(30);

/// Why a server cannot be used.
pub(super) struct Failure {
    pub cause: String,
    needs_auth: bool,
}

impl From<Failure> for McpStatus {
    fn from(Failure { cause: error, needs_auth }: Failure) -> Self {
        if needs_auth { Self::NeedsAuth { error } } else { Self::Failed { error } }
    }
}

/// What the server's tools and its connection share.
pub(super) struct ConnectedServer {
    pub server: Arc<Server>,
    pub peer: Peer<RoleClient>,
    /// Notified when a call gets no answer, so that a ping finds out whether the server is gone.
    pub ping_wanted: Notify,
}

/// Dropping it kills the server's processes.
pub(super) struct Connection {
    connected: Arc<ConnectedServer>,
    changed: Arc<Notify>,
    cancel: RunningServiceCancellationToken,
    session: AbortOnDropHandle<()>,
    process: Option<Process>,
}

struct Client(Arc<Notify>);

impl ClientHandler for Client {
    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.0.notify_one();
    }

    fn get_info(&self) -> ClientConfig {
        ClientConfig::new(Default::default(), Implementation::new("hookyard", env!("CARGO_PKG_VERSION")))
    }
}

impl Connection {
    pub async fn open(server: &Arc<Server>, directory: &Path) -> Result<Self, Failure> {
        let (changed, mut process, limit) = (Arc::<Notify>::default(), None, server.config.timeout.startup());
        let client = Client(changed.clone());
        let handshake = async {
            anyhow::Ok(match server.config.transport {
                Transport::Remote => client.serve(http(&server.config)?).await?,
                Transport::Local => client.serve(Process::start(server, directory, &mut process)?).await?,
            })
        };
        let service = match timeout(limit, handshake).await {
            Ok(Ok(service)) => service,
            Ok(Err(cause)) => return Err(explain(server, process, cause).await),
            Err(_) => return Err(explain(server, process, anyhow::anyhow!("it did not start within {limit:?}")).await),
        };
        let connected = Arc::new(ConnectedServer {
            server: server.clone(),
            peer: service.peer().clone(),
            ping_wanted: Notify::new(),
        });
        let cancel = service.cancellation_token();
        let session = AbortOnDropHandle::new(tokio::spawn(async { drop(service.waiting().await) }));
        Ok(Self { connected, changed, cancel, session, process })
    }

    pub async fn tools(&mut self) -> Result<Vec<Tool>, Failure> {
        if self.connected.peer.peer_info().is_some_and(|info| info.capabilities.tools.is_none()) {
            return Ok(Vec::new());
        }
        let limit = self.connected.server.config.timeout.catalog();
        let cause = match timeout(limit, self.connected.peer.list_all_tools()).await {
            Ok(Ok(all)) => return Ok(all.into_iter().map(|tool| super::tools::adapt(&self.connected, tool)).collect()),
            Ok(Err(cause)) => anyhow::Error::from(cause).context("cannot list its tools"),
            Err(_) => anyhow::anyhow!("it did not list its tools within {limit:?}"),
        };
        Err(explain(&self.connected.server, self.process.take(), cause).await)
    }

    /// Waits until the server says that its tools have changed, or turns out to be gone.
    pub async fn tools_changed(&mut self) -> Result<(), Failure> {
        let is_remote = self.process.is_none();
        // A child of the server may keep its pipes open, so the end of the session does not always tell.
        let exit = futures::future::OptionFuture::from(self.process.as_mut().map(|process| process.child.wait()));
        let cause = tokio::select! {
            () = self.changed.notified() => return Ok(()),
            _ = &mut self.session => anyhow::anyhow!("it closed the connection"),
            Some(_) = exit => anyhow::anyhow!("it ended"),
            cause = unanswered_ping(&self.connected, is_remote) => cause,
        };
        Err(explain(&self.connected.server, self.process.take(), cause).await)
    }

    /// Ends the session, which closes a local server's input, and gives the server a moment to leave.
    pub async fn close(self) {
        let Self { cancel, session, mut process, .. } = self;
        cancel.cancel();
        let left = async {
            match &mut process {
                Some(process) => drop(process.child.wait().await),
                None if session.is_finished() => {}
                None => drop(session.await),
            }
        };
        timeout(GRACE, left).await.ok();
    }
}

/// Returns once the server has failed to answer a ping. A local one may just be busy, so it is pinged only
/// after a call that got no answer.
async fn unanswered_ping(connected: &ConnectedServer, is_remote: bool) -> anyhow::Error {
    let limit = connected.server.config.timeout.catalog();
    loop {
        tokio::select! {
            () = connected.ping_wanted.notified() => {}
            () = tokio::time::sleep(HEARTBEAT), if is_remote => {}
        }
        match timeout(limit, connected.peer.send_request(ClientRequest::PingRequest(Default::default()))).await {
            Ok(Ok(_) | Err(ServiceError::McpError(_))) => {}
            Ok(Err(cause)) => return anyhow::Error::from(cause).context("it cannot be reached"),
            Err(_) => return anyhow::anyhow!("it did not answer a ping within {limit:?}"),
        }
    }
}

async fn explain(server: &Server, process: Option<Process>, cause: anyhow::Error) -> Failure {
    let needs_auth = cause.downcast_ref().is_some_and(ClientInitializeError::is_authorization_required)
        || cause.downcast_ref().is_some_and(ServiceError::is_authorization_required);
    let mut cause = describe(&server.config, &cause);
    if let Some(process) = process {
        cause += &process.last_words().await;
    }
    Failure { cause, needs_auth }
}

/// An error with its causes, but without the parts of the server's URL that may hold a token.
pub(super) fn describe(config: &ServerConfig, error: &anyhow::Error) -> String {
    // The transport's own layer says only which Rust types it is made of, and then repeats its cause.
    // Its HTTP error does not name its source, which is where "connection refused" is.
    let http = error.chain().find_map(|cause| match cause.downcast_ref() {
        Some(StreamableHttpError::<reqwest::Error>::Client(http)) => std::error::Error::source(http),
        _ => None,
    });
    let causes = error.chain().chain(http.into_iter().flat_map(anyhow::Chain::new));
    let causes = causes.map(ToString::to_string).filter(|cause| !cause.contains("rmcp::"));
    let mut text = causes.collect::<Vec<_>>().join(": ");
    let Some(url) = config.url.as_deref().and_then(|url| reqwest::Url::parse(url).ok()) else { return text };
    let private = [Some(url.path()).filter(|path| *path != "/"), url.query(), url.password()];
    for part in private.into_iter().flatten().filter(|part| !part.is_empty()) {
        text = text.replace(part, "…");
    }
    text
}

fn http(config: &ServerConfig) -> anyhow::Result<StreamableHttpClientTransport<reqwest::Client>> {
    let mut settings = StreamableHttpClientTransportConfig::with_uri(config.url.as_deref().unwrap_or_default());
    for (name, value) in &config.headers {
        let invalid = || format!("headers.{name} is not valid in HTTP");
        let mut value: reqwest::header::HeaderValue = value.parse().with_context(invalid)?;
        value.set_sensitive(true);
        settings.custom_headers.insert(name.parse().with_context(invalid)?, value);
    }
    // A redirect would take the headers, and the keys in them, to wherever it points.
    let client = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).build()?;
    Ok(StreamableHttpClientTransport::with_client(client, settings))
}
