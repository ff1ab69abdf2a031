//! RPC: typed methods and events that a plugin offers to other plugins and to HTTP clients.
//!
//! A registration is a transform that adds one service. So the last one of an id wins, and taking it away reveals
//! the one before.

mod error;
mod service;

use std::sync::Arc;

use futures::TryFutureExt;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use error::RpcError;
pub use service::{Method, Service};

use crate::Context;
use crate::Operation;
use crate::domain::{self, Collection, Domain, Table};
use crate::domains::tool::Schema;
use hookyard_kernel::bus::Subscription;
use hookyard_kernel::error::unknown;
use hookyard_kernel::operation::Wrap;
use hookyard_kernel::wire::Callback;
use hookyard_kernel::{Error, ErrorKind, Registration};
use service::{Reply, Request};

/// The services, by id.
pub type RpcEditor = Table<Service>;

impl Collection for Service {
    const DOMAIN: &'static str = "rpc";
    const HAS_DRAFTS: bool = false;
}

impl Context {
    /// Offering and calling RPC services.
    pub fn rpc(&self) -> Domain<'_, RpcEditor> {
        self.domain()
    }
}

impl Domain<'_, RpcEditor> {
    /// Offers a service until the plugin stops. It is in force when a [transform](hookyard_kernel::domain::Domain::transform) would be.
    pub async fn register(&self, service: Service) -> Result<RegisteredService, Error> {
        let id = service.id.clone();
        let events = service.events.clone();
        service.check().map_err(|why| ErrorKind::Invalid.because(format!("rpc service \"{id}\" is invalid: {why}")))?;
        self.ctx.declare(format!("rpc {id}"));
        let add = move |services: &mut RpcEditor| {
            services.add(service.clone());
            Ok(())
        };
        Ok(RegisteredService { registration: self.transform(add).await?, ctx: self.ctx.clone(), id, events })
    }

    /// Calls a method. Cancelling this cancels its handler. A hook may call this.
    pub async fn call<O: DeserializeOwned>(
        &self,
        id: &str,
        method: &str,
        input: impl Serialize,
    ) -> Result<O, RpcError> {
        let input = serde_json::to_value(input).map_err(|why| RpcError::without_data(RpcError::INVALID_INPUT, why))?;
        let output = self.send(id, method, Request { input: Some(input) }).await?.output.unwrap_or_default();
        serde_path_to_error::deserialize(output).map_err(|why| RpcError::without_data(RpcError::INVALID_OUTPUT, why))
    }

    /// Subscribes to one event of a service, which need not be registered yet.
    pub fn subscribe(&self, id: &str, event: &str) -> Subscription {
        self.ctx.event().subscribe_to([event_type(id, event)])
    }

    async fn send(&self, id: &str, name: &str, request: Request) -> Result<Reply, RpcError> {
        let service = domain::find(&*self.snapshot().await?, id);
        let service = service.map_err(|unknown| RpcError::without_data(RpcError::UNAVAILABLE, unknown))?;
        let missing = || unknown("method", name, service.methods.keys().map(String::as_str)).within(id);
        let method =
            service.methods.get(name).ok_or_else(|| RpcError::without_data(RpcError::METHOD_NOT_FOUND, missing()))?;
        method.call(request).await
    }
}

fn event_type(id: &str, event: &str) -> String {
    format!("rpc.{id}.{event}")
}

/// A service that is registered. Dropping this does not dispose it.
#[derive(Clone)]
pub struct RegisteredService {
    registration: Registration,
    ctx: Context,
    id: String,
    events: Arc<IndexMap<String, Schema>>,
}

impl RegisteredService {
    /// Checks a declared event's data, and publishes it as `rpc.<id>.<event>`.
    pub fn emit(&self, event: &str, data: impl Serialize) -> Result<(), Error> {
        let undeclared = || unknown("event", event, self.events.keys().map(String::as_str)).within(&self.id);
        let schema = self.events.get(event).ok_or_else(undeclared)?;
        let kind = event_type(&self.id, event);
        let invalid = |why: String| ErrorKind::Invalid.because(format!("invalid data for {kind}: {why}"));
        let data = serde_json::to_value(data).map_err(|why| invalid(why.to_string()))?;
        schema.validate(&data).map_err(invalid)?;
        self.ctx.event().publish(&kind, || data);
        Ok(())
    }

    /// See [`Registration::dispose`].
    pub async fn dispose(&self) -> Result<(), Error> {
        self.registration.dispose().await
    }
}

#[derive(Deserialize, JsonSchema)]
struct Call {
    #[serde(rename = "rpcID")]
    id: String,
    method: String,
    #[serde(flatten)]
    request: Request,
}

#[derive(Serialize)]
struct ScriptHandle {
    emit: Callback<(String, Value), ()>,
    dispose: Callback<(), ()>,
}

pub(super) fn operations() -> Vec<Operation> {
    vec![
        Operation::local("rpc.register", async |ctx, service| {
            let registered = Arc::new(ctx.rpc().register(service).await?);
            Ok(ScriptHandle {
                emit: Callback::on(&registered, async |registered, (event, data): (String, _)| {
                    Ok(registered.emit(&event, data)?)
                }),
                dispose: Callback::on(&registered, async |registered, ()| registered.dispose().err_into().await),
            })
        }),
        Operation::routed("rpc.call", "POST /api/rpc/{rpcID}/{method}", Wrap::Bare, async |ctx, call: Call| {
            Ok(ctx.rpc().send(&call.id, &call.method, call.request).await?)
        }),
    ]
}
