//! Connections to providers.

use hookyard_api::llm::{FailureKind, ModelFailure};
use reqwest::header::{CONTENT_LENGTH, HeaderMap, HeaderName, HeaderValue, TRANSFER_ENCODING};
use reqwest::{Client, Method, RequestBuilder, Response, Url};
use tokio::sync::OnceCell;

use super::protocol::Headers;

/// How long connecting may take.
pub const CONNECT_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(15);

/// HTTP clients, each built on first use. They keep their connections alive and never follow a redirect.
#[derive(Default)]
pub struct Clients([OnceCell<Client>; 3]);

#[derive(Clone, Copy)]
enum Destination {
    PlainLoopback,
    SecureLoopback,
    Remote,
}

impl Clients {
    /// Begins a request. No error quotes a header's value or the URL's query, since either may hold a credential.
    pub async fn request(&self, method: &str, url: &str, headers: &Headers) -> Result<RequestBuilder, ModelFailure> {
        let invalid = |what: String| FailureKind::InvalidRequest.because(format!("the request's {what}"));
        let url = Url::parse(url).map_err(|error| invalid(format!("URL is not valid: {error}")))?;
        let method = method.parse::<Method>().map_err(|_| invalid(format!("method \"{method}\" is not valid")))?;
        let mut map = HeaderMap::new();
        for (name, value) in headers {
            let header = name.parse::<HeaderName>().ok().zip(HeaderValue::from_str(value).ok());
            let (name, mut value) = header.ok_or_else(|| invalid(format!("header \"{name}\" is not valid")))?;
            value.set_sensitive(true);
            map.insert(name, value);
        }
        // A hook that replaces the body may have kept the length of the old one.
        map.remove(CONTENT_LENGTH);
        map.remove(TRANSFER_ENCODING);
        let destination = Destination::of(&url);
        let client = self.0[destination as usize]
            .get_or_try_init(async || destination.client())
            .await
            .map_err(transport_failure)?;
        Ok(client.request(method, url).headers(map))
    }
}

impl Destination {
    fn of(url: &Url) -> Self {
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        let is_loopback = match host.parse::<std::net::IpAddr>() {
            Ok(address) => address.is_loopback(),
            Err(_) => host == "localhost",
        };
        if !is_loopback {
            Self::Remote
        } else if url.scheme() == "http" {
            Self::PlainLoopback
        } else {
            Self::SecureLoopback
        }
    }

    fn client(self) -> reqwest::Result<Client> {
        // A WebSocket's upgrade needs HTTP/1.1.
        let builder = Client::builder().http1_only().tcp_nodelay(true).connect_timeout(CONNECT_TIMEOUT);
        let builder = builder.redirect(reqwest::redirect::Policy::none());
        match self {
            // Reading the system's certificates is most of the cost of a client.
            Self::PlainLoopback => builder.no_proxy().tls_certs_only([]).build(),
            Self::SecureLoopback => builder.no_proxy().build(),
            Self::Remote => builder.build(),
        }
    }
}

/// A response's headers. One that is repeated is joined with commas.
pub fn headers_of(response: &Response) -> Headers {
    let all = response.headers();
    let values = |name| all.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
    all.keys().map(|name| (name.to_string(), values(name).collect::<Vec<_>>().join(", "))).collect()
}

/// The failure for a connection that could not be made or did not last.
pub fn transport_failure(error: reqwest::Error) -> ModelFailure {
    let peer = error.url().map_or_else(|| "the provider".into(), |url| url.origin().ascii_serialization());
    let is_bad_request = error.is_builder();
    let cause = format!("{:#}", anyhow::Error::from(error.without_url()));
    let failure = FailureKind::Transport.because(format!("the connection to {peer} failed: {cause}"));
    if is_bad_request || cause.contains("certificate") { failure.not_retryable() } else { failure }
}
