//! The HTTP exchange with a provider. A body crosses to a worker only as far as a script reads it.

use std::fmt;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use futures::future::BoxFuture;
use futures::stream::BoxStream;
use futures::{FutureExt, Stream, StreamExt, TryStreamExt};
use hookyard_kernel::wire::{Attachment, Callable, Callback, Function, MAX_BYTES, Payload, attach, attached};
use hookyard_kernel::{Error, ErrorKind};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use tokio::sync::Mutex;

use super::ModelCall;
use crate::hook::Event;

impl Event for HttpRequestEvent {
    fn scope(&self) -> Option<&str> {
        Some(&self.call.model.provider_id)
    }

    async fn read_streams(&mut self) -> Result<(), Error> {
        self.request.body.buffer().await.map(drop)
    }
}

impl Event for HttpResponseEvent {
    fn scope(&self) -> Option<&str> {
        Some(&self.call.model.provider_id)
    }

    async fn read_streams(&mut self) -> Result<(), Error> {
        self.request.body.buffer().await?;
        self.response.body.buffer().await.map(drop)
    }
}

/// A request that is about to be sent to a provider.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct HttpRequestEvent {
    /// The request.
    pub request: HttpRequest,
    /// Set this to answer the request yourself. Then nothing is sent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub response: Option<HttpResponse>,
    /// Set this to send the request yourself, as the last stage leaves it. The provider's timeouts apply to the call,
    /// not the hook's deadline.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fetch: Option<Callback<HttpRequest, HttpResponse>>,
    /// The call.
    #[serde(flatten)]
    pub call: ModelCall,
}

/// A provider's response, before its driver reads it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct HttpResponseEvent {
    /// The request that was sent.
    pub request: HttpRequest,
    /// The response.
    pub response: HttpResponse,
    /// The call.
    #[serde(flatten)]
    pub call: ModelCall,
}

/// An HTTP request.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct HttpRequest {
    /// Where it goes.
    pub url: String,
    /// Such as `POST`.
    pub method: String,
    /// Its headers, by lower-case name.
    #[serde(default)]
    pub headers: IndexMap<String, String>,
    /// Its body.
    #[serde(default)]
    pub body: Body,
    /// Ties the two hooks of one exchange together, so that a script sees the same `Request` object in both.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exchange: Option<String>,
}

/// An HTTP response.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct HttpResponse {
    /// Such as 200.
    pub status: u16,
    /// Its headers, by lower-case name.
    #[serde(default)]
    pub headers: IndexMap<String, String>,
    /// Its body.
    #[serde(default)]
    pub body: Body,
}

/// Bytes that are all there, or a stream that can be read once. Clones of a stream share it.
///
/// In plain JSON it is a string, and a stream is `null`: [buffer](Body::buffer) it first.
#[derive(Clone, JsonSchema)]
#[schemars(with = "Option<String>")]
pub struct Body(Source);

#[derive(Clone)]
enum Source {
    Whole(Bytes),
    Stream(Arc<Mutex<BoxStream<'static, Result<Bytes, Error>>>>),
}

impl Body {
    /// A body that is read from a stream.
    pub fn from_stream(chunks: impl Stream<Item = Result<Bytes, Error>> + Send + 'static) -> Self {
        Self(Source::Stream(Arc::new(Mutex::new(chunks.fuse().boxed()))))
    }

    /// Takes the next chunk.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>, Error> {
        match &mut self.0 {
            Source::Whole(bytes) if bytes.is_empty() => Ok(None),
            Source::Whole(bytes) => Ok(Some(std::mem::take(bytes))),
            Source::Stream(chunks) => chunks.lock().await.try_next().await,
        }
    }

    /// The chunks that are left.
    pub fn into_stream(self) -> impl Stream<Item = Result<Bytes, Error>> + Send + 'static {
        futures::stream::try_unfold(self, async |mut body| Ok(body.chunk().await?.map(|chunk| (chunk, body))))
    }

    /// Reads what is left, up to [`MAX_BYTES`], and keeps it so that it can be read again.
    pub async fn buffer(&mut self) -> Result<Bytes, Error> {
        if let Source::Whole(bytes) = &self.0 {
            return Ok(bytes.clone());
        }
        let mut whole = Vec::new();
        while let Some(chunk) = self.chunk().await? {
            if whole.len() + chunk.len() > MAX_BYTES {
                return Err(ErrorKind::TooLarge.because(format!("the body is over {} MiB", MAX_BYTES >> 20)));
            }
            whole.extend_from_slice(&chunk);
        }
        let whole = Bytes::from(whole);
        *self = whole.clone().into();
        Ok(whole)
    }
}

impl<T: Into<Bytes>> From<T> for Body {
    fn from(bytes: T) -> Self {
        Self(Source::Whole(bytes.into()))
    }
}

impl Default for Body {
    fn default() -> Self {
        Bytes::new().into()
    }
}

impl fmt::Debug for Body {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("Body")
    }
}

/// A body as a worker has it: a function that gives the next chunk in base64, or `null` at the end.
struct BodyReader {
    original: Body,
    unread: Mutex<Body>,
}

impl Callable for BodyReader {
    fn call(&self, _: Payload) -> BoxFuture<'_, Result<Payload, Error>> {
        async {
            let chunk = self.unread.lock().await.chunk().await?;
            Payload::plain(&chunk.map(|chunk| BASE64_STANDARD.encode(chunk)))
        }
        .boxed()
    }
}

impl Serialize for Body {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let as_function =
            || Attachment::Function(Function::new(BodyReader { original: self.clone(), unread: self.clone().into() }));
        match (attach(as_function), &self.0) {
            (Some(marker), _) => marker.serialize(out),
            (None, Source::Whole(bytes)) => String::from_utf8_lossy(bytes).serialize(out),
            (None, Source::Stream(_)) => out.serialize_none(),
        }
    }
}

impl<'de> Deserialize<'de> for Body {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let text = Option::<String>::deserialize(input)?.unwrap_or_default();
        let Some(Attachment::Function(function)) = attached(&text) else { return Ok(text.into()) };
        // A script that left the body alone returns the host's own function, so the original can be used as it is.
        if let Some(reader) = function.target::<BodyReader>() {
            return Ok(reader.original.clone());
        }
        let pull = Callback::<(), Option<String>>::from(function);
        Ok(Self::from_stream(futures::stream::try_unfold(pull, async |pull| {
            let Some(chunk) = pull.call(()).await? else { return Ok(None) };
            let chunk = BASE64_STANDARD.decode(chunk).map_err(|error| ErrorKind::Errored.because(error))?;
            Ok(Some((chunk.into(), pull)))
        })))
    }
}
