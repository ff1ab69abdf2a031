//! What a plugin offers under one RPC id, and the checks around each call.

use std::sync::Arc;

use hookyard_kernel::wire::{Callback, Function};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::RpcError;
use crate::domain::Entry;
use crate::domains::tool::Schema;

/// Methods and events under one id.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Service {
    pub(super) id: String,
    pub(super) methods: IndexMap<String, Method>,
    #[serde(default)]
    pub(super) events: Arc<IndexMap<String, Schema>>,
}

/// One method: its schemas and its handler.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Method {
    input: Schema,
    output: Schema,
    #[serde(default)]
    errors: IndexMap<String, Schema>,
    handler: Callback<Request, Reply>,
}

/// Reads `null` as `Some(Value::Null)`. JavaScript and its schemas distinguish `null` from a missing value.
fn present<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(input).map(Some)
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct Request {
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub input: Option<Value>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "RpcOutput")]
pub(super) struct Reply {
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub output: Option<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    error: Option<RpcError>,
}

impl Service {
    /// A service that has nothing yet.
    pub fn new(id: &str) -> Self {
        Self { id: id.into(), methods: IndexMap::new(), events: Arc::default() }
    }

    /// Adds a method.
    pub fn method(mut self, name: &str, method: Method) -> Self {
        self.methods.insert(name.into(), method);
        self
    }

    /// Declares an event whose data is a `T`.
    pub fn event<T: JsonSchema>(mut self, name: &str) -> Self {
        Arc::make_mut(&mut self.events).insert(name.into(), Schema::of::<T>());
        self
    }

    /// Checks the id, the names and the schemas. An error names the field.
    pub(super) fn check(&self) -> Result<(), String> {
        let check = |field: String, schema: &Schema| schema.check().map_err(|why| format!("{field}: {why}"));
        if self.id.is_empty() {
            return Err("id: it is empty".into());
        }
        for (name, method) in &self.methods {
            if name == "events" {
                return Err("methods.events: clients keep that name for subscribing".into());
            }
            check(format!("methods.{name}.input"), &method.input)?;
            check(format!("methods.{name}.output"), &method.output)?;
            for (kind, schema) in &method.errors {
                if kind.starts_with("rpc.") {
                    return Err(format!("methods.{name}.errors.{kind}: types that start with rpc. are the host's"));
                }
                check(format!("methods.{name}.errors.{kind}"), schema)?;
            }
        }
        self.events.iter().try_for_each(|(name, schema)| check(format!("events.{name}"), schema))
    }
}

impl Entry for Service {
    const KIND: &'static str = "rpc service";

    fn key(&self) -> String {
        self.id.clone()
    }

    fn keep_identity(&mut self, before: &Self) {
        self.id.clone_from(&before.id);
    }

    fn functions(&mut self) -> Vec<&mut Function> {
        self.methods.values_mut().map(|method| method.handler.function_mut()).collect()
    }
}

impl Method {
    /// A method that runs a Rust function. The schemas come from its types.
    pub fn new<I, O, F>(handler: impl Fn(I) -> F + Send + Sync + 'static) -> Self
    where
        I: DeserializeOwned + JsonSchema,
        O: Serialize + JsonSchema,
        F: Future<Output = Result<O, RpcError>> + Send + 'static,
    {
        let handler = Callback::new(move |Request { input }| {
            let input = serde_path_to_error::deserialize(input.unwrap_or_default());
            let running = input.map(&handler).map_err(|why| RpcError::without_data(RpcError::INVALID_INPUT, why));
            async {
                let outcome = match running {
                    Ok(running) => running.await,
                    Err(error) => Err(error),
                };
                match outcome {
                    Ok(output) => Ok(Reply { output: Some(serde_json::to_value(output)?), error: None }),
                    Err(error) => Ok(Reply { output: None, error: Some(error) }),
                }
            }
        });
        Self { input: Schema::of::<I>(), output: Schema::of::<O>(), errors: IndexMap::new(), handler }
    }

    /// Declares an error whose data is a `T`. One that is not declared reaches the caller as `rpc.internal`.
    pub fn error<T: JsonSchema>(mut self, kind: &str) -> Self {
        self.errors.insert(kind.into(), Schema::of::<T>());
        self
    }

    pub(super) async fn call(&self, request: Request) -> Result<Reply, RpcError> {
        let fits = |schema: &Schema, value: Option<&Value>, otherwise| {
            schema.validate(value.unwrap_or(&Value::Null)).map_err(|why| RpcError::without_data(otherwise, why))
        };
        fits(&self.input, request.input.as_ref(), RpcError::INVALID_INPUT)?;
        let reply = self.handler.call(request).await?;
        let Some(error) = reply.error else {
            fits(&self.output, reply.output.as_ref(), RpcError::INVALID_OUTPUT)?;
            return Ok(reply);
        };
        let internal = |why| RpcError::without_data(RpcError::INTERNAL, format!("the handler's error {why} ({error})"));
        Err(match self.errors.get(&error.kind).map(|schema| schema.validate(&error.data)) {
            Some(Ok(())) => error,
            Some(Err(why)) => internal(format!("has invalid data: {why}")),
            // A handler's own types may be stricter than their JSON Schemas.
            None if [RpcError::INVALID_INPUT, RpcError::INVALID_OUTPUT].contains(&&*error.kind) => error,
            None => internal("is not declared".into()),
        })
    }
}
