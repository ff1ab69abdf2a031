//! What sets one provider API apart from the others.

pub use hookyard_api::domains::provider::Headers;
use hookyard_api::hook::events::Message;
use hookyard_api::llm::{FailureKind, ModelFailure, Request, Route};
use hookyard_kernel::Object;
use reqwest::Url;
use serde_json::Value;

use super::answer::Answer;
use super::body::{EncodingOptions, Written};

/// One API. A value holds the state of reading one answer.
pub trait Protocol: Default + Send + 'static {
    /// The driver's id.
    const NAME: &'static str;
    /// The names of each package that it serves, and that package's usual base URL.
    const PACKAGES: &'static [(&'static [&'static str], Option<&'static str>)];
    /// What follows the base URL.
    const PATH: &'static str;
    /// The field of the body that holds the history.
    const HISTORY: &'static str;
    /// Each option that it knows, and the path of its field in the body.
    const OPTIONS: &'static [(&'static str, &'static [&'static str])];
    /// Whether it can run over a WebSocket.
    const HAS_SOCKET: bool = false;
    /// Whether it writes the last message differently.
    const MARKS_LAST: bool = false;

    /// Its own headers, the credential among them.
    fn headers(route: &Route) -> Vec<(&'static str, String)> {
        match &route.key {
            Some(key) => vec![("authorization", format!("Bearer {}", key.expose()))],
            None => Vec::new(),
        }
    }

    /// Completes the body's fields, which hold the options so far. Gives what goes ahead of the history.
    fn complete(request: &Request, fields: &mut Object) -> Option<Value>;

    /// Writes a tool on offer.
    fn tool(name: &str, description: &str, input: &Value) -> Value;

    /// Writes one message. The outcome is cached, so it may depend on nothing else.
    fn write(message: &Message, encoding: &EncodingOptions) -> Written<Value>;

    /// Reads one event.
    fn read(&mut self, event: &str, answer: &mut Answer) -> Result<(), ModelFailure>;

    /// Called if the stream ends before the answer has finished.
    fn end(&mut self, _answer: &mut Answer) {}
}

/// Where a request goes. A query in the base URL stays at the end.
pub fn url<P: Protocol>(Request { route, call, .. }: &Request) -> Result<Url, ModelFailure> {
    let unusable = |why: &str| {
        FailureKind::NoRoute.because(format!("provider {}: settings.baseURL {why}", call.model.provider_id))
    };
    let usual = P::PACKAGES.iter().find(|(names, _)| names.contains(&&*route.package)).and_then(|(_, base)| *base);
    let base = route.base_url.as_deref().or(usual).ok_or_else(|| unusable("is not set"))?;
    let url = Url::parse(base).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let mut url = url.ok_or_else(|| unusable("is not an http or https URL"))?;
    url.set_path(&format!("{}/{}", url.path().trim_end_matches('/'), P::PATH));
    Ok(url)
}

/// The headers of a request. Those of the route override the protocol's own.
pub fn headers<P: Protocol>(route: &Route) -> Headers {
    let mut headers = Headers::new();
    headers.insert("user-agent".into(), concat!("hookyard/", env!("CARGO_PKG_VERSION")).into());
    for (name, value) in P::headers(route) {
        headers.insert(name.into(), value);
    }
    for (name, value) in &route.headers {
        headers.insert(name.to_ascii_lowercase(), value.clone());
    }
    headers
}

/// A way in which the model departs from its API, as the catalog has it.
pub fn compatibility<'a>(route: &'a Route, name: &str) -> Option<&'a Value> {
    route.model.compatibility.as_ref()?.get(name)
}

/// The system prompt as one text, if there is any.
pub fn system_text(request: &Request) -> Option<String> {
    let parts: Vec<_> = request.system.iter().map(|part| part.text.as_str()).filter(|text| !text.is_empty()).collect();
    if parts.is_empty() { None } else { Some(parts.join("\n\n")) }
}
