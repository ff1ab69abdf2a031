//! The body of a request. Each message is encoded once, however many steps send it again.

use std::sync::{Arc, OnceLock};

use hookyard_api::domains::model::merge;
use hookyard_api::hook::events::Role;
use hookyard_api::llm::{FailureKind, ModelFailure, Request};
use hookyard_kernel::Object;
use quick_cache::Weighter;
use quick_cache::sync::Cache;
use serde::Serializer;
use serde::ser::SerializeMap;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use super::anthropic::Messages;
use super::chat::Chat;
use super::protocol::{Protocol, compatibility};
use super::responses::Responses;

/// The most bytes of encoded messages that a driver keeps.
const CACHE_BYTES: u64 = 64 << 20;

/// All that the encoding of a message depends on, besides the message.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct EncodingOptions {
    /// Whether the model takes images.
    pub images: bool,
    /// Whether the model takes PDF files.
    pub pdfs: bool,
    /// The field in which a chat model wants its reasoning back, if the catalog names one.
    pub reasoning_field: Option<Arc<str>>,
    /// Whether the message ends the history.
    pub is_last: bool,
}

/// What one message becomes.
pub struct Written<T> {
    /// The encoded messages that take its place in the history.
    pub items: Vec<T>,
    /// Encoded messages that go after the last of the consecutive tool results, since nothing may come between those.
    pub after_results: Option<T>,
}

impl From<Vec<Value>> for Written<Value> {
    fn from(items: Vec<Value>) -> Self {
        Self { items, after_results: None }
    }
}

type Encoded = Arc<Written<Box<RawValue>>>;

fn size(encoded: &Encoded) -> usize {
    encoded.items.iter().chain(&encoded.after_results).map(|item| item.get().len() + 1).sum()
}

#[derive(Clone)]
struct BySize;

impl<K> Weighter<K, Encoded> for BySize {
    fn weight(&self, _: &K, encoded: &Encoded) -> u64 {
        size(encoded) as u64 + 256
    }
}

/// Encoded messages and lists of tools, by their [number](hookyard_kernel::wire::Shared::number).
#[derive(Default)]
pub struct EncodingCache(OnceLock<Cache<(u64, EncodingOptions), Encoded, BySize>>);

/// A body that is ready to be written.
pub struct Body {
    /// Everything but the tools and the history.
    pub fields: Object,
    /// The name of the field that holds the history.
    name: &'static str,
    tools: Encoded,
    /// What goes ahead of the history, such as a system message.
    first: Option<Box<RawValue>>,
    history: Vec<(Role, Encoded)>,
}

impl EncodingCache {
    /// The body for a request.
    pub fn body<P: Protocol>(&self, request: &Request) -> Result<Body, ModelFailure> {
        let Request { route, messages, tools, .. } = request;
        let mut fields = options::<P>(request);
        if route.model.capabilities.temperature == Some(false) {
            fields.shift_remove("temperature");
        }
        fields.insert("model".into(), route.model.model_id.as_str().into());
        let first = P::complete(request, &mut fields).as_ref().map(encode).transpose()?;
        merge(&mut fields, &route.body);

        let cache = self.0.get_or_init(|| Cache::with_weighter(4096, CACHE_BYTES, BySize));
        let takes = |kind: &str| route.model.capabilities.input.iter().any(|input| input == kind);
        let reasoning_field = compatibility(route, "reasoningField").and_then(Value::as_str).map(Arc::from);
        let encoding = EncodingOptions { images: takes("image"), pdfs: takes("pdf"), reasoning_field, is_last: false };

        let cached = |key: &(u64, EncodingOptions), write: &dyn Fn() -> Written<Value>| {
            cache.get_or_insert_with(key, || {
                let Written { items, after_results } = write();
                let items = items.iter().map(encode).collect::<Result<_, ModelFailure>>()?;
                let after_results = after_results.as_ref().map(encode).transpose()?;
                Ok::<_, ModelFailure>(Arc::new(Written { items, after_results }))
            })
        };
        let offer = || Vec::from_iter(tools.iter().map(|(name, tool)| P::tool(name, &tool.description, &tool.input)));
        let tools = cached(&(tools.number(), encoding.clone()), &|| offer().into())?;
        let mut history = Vec::with_capacity(messages.len());
        for (at, message) in messages.iter().enumerate() {
            let is_last = P::MARKS_LAST && at + 1 == messages.len();
            let key = (message.number(), EncodingOptions { is_last, ..encoding.clone() });
            history.push((message.role, cached(&key, &|| P::write(message, &key.1))?));
        }
        Ok(Body { fields, name: P::HISTORY, tools, first, history })
    }
}

impl Body {
    /// The JSON text.
    pub fn write(&self) -> Result<Vec<u8>, ModelFailure> {
        let mut items: Vec<&RawValue> = self.first.as_deref().into_iter().collect();
        for run in self.history.chunk_by(|(one, _), (next, _)| one == next) {
            items.extend(run.iter().flat_map(|(_, encoded)| &encoded.items).map(Box::as_ref));
            items.extend(run.iter().filter_map(|(_, encoded)| encoded.after_results.as_deref()));
        }
        let mut json =
            Vec::with_capacity(self.history.iter().map(|(_, encoded)| size(encoded)).sum::<usize>() + 16_384);
        let mut write = || {
            let mut out = serde_json::Serializer::new(&mut json);
            let mut map = out.serialize_map(None)?;
            for (name, value) in &self.fields {
                if name != self.name {
                    map.serialize_entry(name, value)?;
                }
            }
            if !self.tools.items.is_empty() && !self.fields.contains_key("tools") {
                map.serialize_entry("tools", &self.tools.items)?;
            }
            map.serialize_entry(self.name, &items)?;
            map.end()
        };
        write().map_err(unwritable)?;
        Ok(json)
    }
}

/// The fields that the settings and the options stand for. An option that no protocol knows is sent as it is.
fn options<P: Protocol>(Request { route, options, .. }: &Request) -> Object {
    let mut fields = Object::new();
    for source in [&route.settings, options] {
        for (name, path) in P::OPTIONS {
            // A path such as `["reasoning", "effort"]` stands for `{ "reasoning": { "effort": value } }`.
            if let Some(value) = source.get(*name).filter(|value| !value.is_null())
                && let Value::Object(field) = path.iter().rfold(value.clone(), |inner, key| json!({ *key: inner }))
            {
                merge(&mut fields, &field);
            }
        }
    }
    // An option that only another API has is left out, and one that none has is passed on as it is.
    let known = [Chat::OPTIONS, Messages::OPTIONS, Responses::OPTIONS];
    let is_known = |name: &str| known.into_iter().flatten().any(|(known, _)| *known == name);
    for (name, value) in options {
        if !is_known(name) {
            fields.insert(name.clone(), value.clone());
        }
    }
    fields
}

fn encode(item: &Value) -> Result<Box<RawValue>, ModelFailure> {
    to_raw_value(item).map_err(unwritable)
}

fn unwritable(error: serde_json::Error) -> ModelFailure {
    FailureKind::InvalidRequest.because(format!("the request cannot be written as JSON: {error}"))
}
