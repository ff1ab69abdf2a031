//! Functions that plugins hand to the host, such as a callback in a domain's entry.

use std::any::Any;
use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Attachment, Payload, attach, attached};
use crate::plugin::{DEADLINE, Instance, Phase};
use crate::{Error, ErrorKind, Result};

/// Something that can be called with JSON. Dropping the future cancels the call.
pub trait Callable: Any + Send + Sync {
    /// Makes the call.
    fn call(&self, input: Payload) -> BoxFuture<'_, Result<Payload, Error>>;
}

/// A callback without its types.
#[derive(Clone)]
pub struct Function {
    target: Arc<dyn Callable>,
    owner: Option<Arc<Instance>>,
}

impl Function {
    /// Wraps a target. It belongs to no plugin until a transform puts it in a domain.
    pub fn new(target: impl Callable) -> Self {
        Self { target: Arc::new(target), owner: None }
    }

    /// Calls it on behalf of its plugin. Stopping the plugin waits for the call, and a panic crashes the plugin.
    pub async fn call(&self, input: Payload) -> Result<Payload, Error> {
        self.supervise(async { self.target.call(input).await }).await
    }

    /// The target, if it has this type.
    pub fn target<T: Callable>(&self) -> Option<&T> {
        (&*self.target as &dyn Any).downcast_ref()
    }

    pub(crate) fn adopt(&mut self, owner: &Arc<Instance>) {
        if self.owner.is_none() {
            self.owner = Some(owner.clone());
        }
    }

    /// The id of the plugin that it belongs to, once a transform has registered it.
    pub fn plugin(&self) -> Option<&str> {
        self.owner.as_ref().map(|owner| owner.id())
    }

    /// Whether the run of the plugin that it belongs to has ended, so that calling it would fail.
    pub fn has_stopped(&self) -> bool {
        self.owner.as_ref().is_some_and(|owner| owner.has_reached(Phase::Stopping))
    }

    /// How long its plugin's settings allow a hook or a transform to take.
    pub fn deadline(&self) -> Duration {
        self.owner.as_ref().map_or(DEADLINE, |owner| owner.settings.deadline())
    }

    /// Waits until the run of the plugin that it belongs to has ended, and gives the error for calls that needed it.
    pub async fn stopped(&self) -> Error {
        let Some(owner) = &self.owner else { return std::future::pending().await };
        owner.down.cancelled().await;
        owner.gone()
    }

    async fn supervise<T>(&self, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        match &self.owner {
            Some(owner) => owner.serve(work).await,
            None => crate::plugin::catch(work).await.map_err(|cause| ErrorKind::Crashed.because(cause))?,
        }
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("Function")
    }
}

/// An async function from `I` to `O`, written in Rust or in a script. Between Rust callers nothing is encoded.
pub struct Callback<I, O> {
    function: Function,
    types: PhantomData<fn(I) -> O>,
}

struct Native<I, O>(Box<dyn Fn(I) -> BoxFuture<'static, Result<O>> + Send + Sync>);

impl<I: DeserializeOwned + Send + 'static, O: Serialize + 'static> Callable for Native<I, O> {
    fn call(&self, input: Payload) -> BoxFuture<'_, Result<Payload, Error>> {
        async move { Payload::encode(&(self.0)(input.decode()?).await?) }.boxed()
    }
}

impl<I, O> Callback<I, O>
where
    I: Serialize + DeserializeOwned + Send + 'static,
    O: Serialize + DeserializeOwned + 'static,
{
    /// Wraps a Rust function.
    pub fn new<F: Future<Output = Result<O>> + Send + 'static>(run: impl Fn(I) -> F + Send + Sync + 'static) -> Self {
        Function::new(Native(Box::new(move |input| run(input).boxed()))).into()
    }

    /// Wraps a Rust function whose first argument is a value that several callbacks share.
    pub fn on<T: Send + Sync + 'static, F: Future<Output = Result<O>> + Send + 'static>(
        shared: &Arc<T>,
        run: impl Fn(Arc<T>, I) -> F + Send + Sync + 'static,
    ) -> Self {
        let shared = shared.clone();
        Self::new(move |input| run(shared.clone(), input))
    }

    /// Calls it. Dropping the future cancels the call. A hook may call this.
    pub async fn call(&self, input: I) -> Result<O, Error> {
        let work = async {
            if let Some(Native(run)) = self.function.target::<Native<I, O>>() {
                return Ok(run(input).await?);
            }
            let output = self.function.target.call(Payload::encode(&input)?).await?;
            output.decode().map_err(|error| ErrorKind::Errored.because(format!("malformed result: {error}")))
        };
        self.function.supervise(work).await
    }
}

impl<I, O> Callback<I, O> {
    /// The function behind it.
    pub fn function(&self) -> &Function {
        &self.function
    }

    /// The function behind it, for [`Entry::functions`](crate::domain::Entry::functions).
    pub fn function_mut(&mut self) -> &mut Function {
        &mut self.function
    }
}

impl<I, O> From<Function> for Callback<I, O> {
    fn from(function: Function) -> Self {
        Self { function, types: PhantomData }
    }
}

impl<I, O> Clone for Callback<I, O> {
    fn clone(&self) -> Self {
        self.function.clone().into()
    }
}

impl<I, O> fmt::Debug for Callback<I, O> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.function.fmt(out)
    }
}

impl Serialize for Function {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        attach(|| Attachment::Function(self.clone())).serialize(out)
    }
}

impl<'de> Deserialize<'de> for Function {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        match String::deserialize(input).ok().and_then(|marker| attached(&marker)) {
            Some(Attachment::Function(function)) => Ok(function),
            _ => Err(D::Error::custom("expected a function")),
        }
    }
}

impl<I, O> Serialize for Callback<I, O> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        self.function.serialize(out)
    }
}

impl<'de, I, O> Deserialize<'de> for Callback<I, O> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Function::deserialize(input).map(Self::from)
    }
}

impl<I, O> schemars::JsonSchema for Callback<I, O> {
    fn schema_name() -> Cow<'static, str> {
        "Callback".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        true.into()
    }
}
