//! Drivers: what speaks to a provider. A model's `package` says which one serves it.

use std::sync::Arc;

use futures::{Stream, StreamExt};
use hookyard_kernel::wire::{Callback, Function};
use hookyard_kernel::{Error, Registration};
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use crate::domain::{Collection, Domain, Entry, Table};
use crate::llm::{Chunk, ModelFailure, Request};
use crate::{Context, Operation};

/// Gives the next chunk of an answer each time it is called, and nothing at the end. Dropping it ends the model call.
pub type NextChunk = Callback<(), Option<Result<Chunk, ModelFailure>>>;

/// A driver. Of those that fit a model, the last one added is asked first.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Driver {
    /// What it is called.
    pub id: String,
    /// The packages whose models it serves. Without any, it is asked about every model.
    #[serde(default)]
    pub packages: Vec<String>,
    /// The one provider whose models it serves, if not all.
    #[serde(default)]
    pub provider: Option<String>,
    /// Whether the driver enforces `headerTimeout` and `chunkTimeout` itself, on the bytes that it receives. Otherwise
    /// the host enforces them on the chunks that the driver gives.
    #[serde(default)]
    pub keeps_timeouts: bool,
    /// Begins a call, or gives nothing to leave it to the next driver.
    pub call: Callback<Request, Option<NextChunk>>,
}

impl Driver {
    /// A driver that runs a Rust function. Its stream ends with [`Chunk::Finish`] or with a failure.
    pub fn new<S>(id: &str, packages: &[&str], call: impl Fn(Request) -> S + Send + Sync + 'static) -> Self
    where
        S: Stream<Item = Result<Chunk, ModelFailure>> + Send + 'static,
    {
        let call = Callback::new(move |request| {
            let chunks = Arc::new(Mutex::new(call(request).boxed()));
            let next_chunk = NextChunk::new(move |()| {
                let chunks = chunks.clone();
                async move { Ok(chunks.lock().await.next().await) }
            });
            std::future::ready(Ok(Some(next_chunk)))
        });
        Self {
            id: id.into(),
            packages: packages.iter().map(|&package| package.into()).collect(),
            provider: None,
            keeps_timeouts: false,
            call,
        }
    }

    pub(crate) fn fits(&self, package: &str, provider: &str) -> bool {
        self.provider.as_ref().is_none_or(|served| served == provider)
            && (self.packages.is_empty() || self.packages.iter().any(|served| served == package))
    }
}

impl Entry for Driver {
    const KIND: &'static str = "driver";

    fn key(&self) -> String {
        self.id.clone()
    }

    fn keep_identity(&mut self, before: &Self) {
        self.id.clone_from(&before.id);
    }

    fn functions(&mut self) -> Vec<&mut Function> {
        vec![self.call.function_mut()]
    }
}

/// The drivers, by id.
pub type DriverEditor = Table<Driver>;

impl Collection for Driver {
    const DOMAIN: &'static str = "driver";
}

impl Context {
    /// The drivers.
    pub fn driver(&self) -> Domain<'_, DriverEditor> {
        self.domain()
    }
}

impl Domain<'_, DriverEditor> {
    /// Adds one driver. This is a transform that does nothing else.
    pub async fn register(&self, driver: Driver) -> Result<Registration, Error> {
        self.transform(move |drivers| {
            drivers.add(driver.clone());
            Ok(())
        })
        .await
    }
}

pub(super) fn operations() -> Vec<Operation> {
    crate::llm::operations()
}
