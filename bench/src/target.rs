//! What is under test: a runtime in this process, or a running server.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use hookyard::hook::{AnyEvent, NamedHook, Timing};
use hookyard::plugin::{Control, Status};
use hookyard::{Error, ErrorKind, Runtime};
use reqwest::{Method, Url};
use serde::Deserialize;
use serde::de::IgnoredAny;

/// What a target that has no limit of its own may have in flight, so that an overload cannot fill the memory.
const MAX_CALLS: usize = 16_384;
const MAX_BYTES: usize = 256 << 20;

/// How long a server has to answer anything but a hook call.
const REQUEST_TIME_LIMIT: Duration = Duration::from_secs(30);

/// Where the calls go.
#[derive(Clone)]
pub enum Target {
    /// Straight down the chains of a runtime.
    InProcess(Runtime),
    /// Over HTTP, so that latency includes the request and both ends' JSON.
    Server(Arc<Remote>),
}

/// A running `hookyard serve`.
pub struct Remote {
    client: reqwest::Client,
    url: Url,
    password: String,
    connections: usize,
}

/// An event that is ready to be sent to one target.
#[derive(Clone)]
pub(crate) enum Call {
    InProcess(Runtime, AnyEvent),
    Server(Arc<Remote>, NamedHook, Bytes),
}

/// What came of a call.
#[derive(Default, Deserialize)]
pub(crate) struct Answer {
    pub error: Option<Error>,
    #[serde(default)]
    pub stages: Vec<Timing>,
}

#[derive(Deserialize)]
struct Statuses {
    plugins: Vec<Status>,
}

impl Target {
    /// The status of every plugin.
    pub async fn plugins(&self) -> Result<Vec<Status>, Error> {
        match self {
            Self::InProcess(runtime) => Ok(runtime.plugin().list()),
            Self::Server(remote) => remote.ask(Method::GET, &["api", "status"]).await.map(|all: Statuses| all.plugins),
        }
    }

    pub(crate) async fn kill(&self, plugin: &str) -> Result<(), Error> {
        match self {
            Self::InProcess(runtime) => runtime.control(plugin, Control::Kill).await,
            Self::Server(remote) => {
                remote.ask(Method::POST, &["api", "plugin", plugin, "kill"]).await.map(|_: IgnoredAny| ())
            }
        }
    }

    pub(crate) fn prepare(&self, hook: NamedHook, event: &Bytes) -> Result<Call, Error> {
        Ok(match self {
            Self::InProcess(runtime) => Call::InProcess(runtime.clone(), hook.parse(event.clone())?),
            Self::Server(remote) => Call::Server(remote.clone(), hook, event.clone()),
        })
    }

    /// How many events of this size may be in flight. Further calls wait their turn, and the wait counts.
    pub(crate) fn capacity(&self, event_bytes: usize) -> usize {
        match self {
            Self::InProcess(_) => (MAX_BYTES / event_bytes.max(1)).clamp(1, MAX_CALLS),
            Self::Server(remote) => remote.connections,
        }
    }
}

impl Call {
    pub async fn send(&mut self) -> Answer {
        match self {
            Self::InProcess(runtime, event) => {
                let mut stages = Vec::with_capacity(16);
                Answer { error: event.run_observed(runtime, &mut stages).await.err(), stages }
            }
            Self::Server(remote, hook, event) => {
                let request = remote.request(Method::POST, &["api", "bench", hook.name()]).body(event.clone());
                let answer = async { request.header("content-type", "application/json").send().await?.json().await };
                let lost = |error| Answer {
                    error: Some(ErrorKind::Unavailable.because(remote.unreachable(error))),
                    stages: Vec::new(),
                };
                Box::pin(answer).await.unwrap_or_else(lost)
            }
        }
    }
}

impl Remote {
    /// The server at `url`, with the largest number of connections to keep to it.
    pub fn new(url: &str, connections: usize) -> Result<Self, Error> {
        let not_a_url = || ErrorKind::Invalid.because(format!("{url:?} is not a URL such as http://127.0.0.1:4096"));
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(not_a_url)?;
        // A proxy or a redirect would be measured along with the server, and be given its password.
        let client = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none()).http1_only();
        // Without TLS, the machine need not have any certificates.
        let client = if url.scheme() == "http" { client.tls_certs_only([]) } else { client };
        let client = client.build().map_err(|error| ErrorKind::Unavailable.because(error))?;
        Ok(Self { client, url, password: String::new(), connections })
    }

    /// Whether the URL names this machine.
    pub fn is_local(&self) -> bool {
        let is_loopback = |host: &str| host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
        self.url.host_str().is_some_and(|host| host == "localhost" || is_loopback(host))
    }

    /// Sets the server's password.
    pub fn with_password(self, password: &str) -> Self {
        Self { password: password.into(), ..self }
    }

    fn request(&self, method: Method, path: &[&str]) -> reqwest::RequestBuilder {
        let mut url = self.url.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path);
        }
        self.client.request(method, url).basic_auth("opencode", Some(&self.password))
    }

    async fn ask<T: serde::de::DeserializeOwned>(&self, method: Method, path: &[&str]) -> Result<T, Error> {
        let answer = async {
            self.request(method, path).timeout(REQUEST_TIME_LIMIT).send().await?.error_for_status()?.json().await
        };
        answer.await.map_err(|error| ErrorKind::Invalid.because(self.unreachable(error)))
    }

    fn unreachable(&self, error: reqwest::Error) -> String {
        if error.status() == Some(reqwest::StatusCode::UNAUTHORIZED) {
            return format!(
                "{} refused the password; set OPENCODE_SERVER_PASSWORD as it was set for the server",
                self.url
            );
        }
        let cause = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source()).last();
        format!("no answer from a hookyard at {}: {}", self.url, cause.unwrap_or(&error))
    }
}
