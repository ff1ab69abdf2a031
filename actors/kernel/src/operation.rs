//! Calls by name, with JSON in and out, for plugins in other processes and for HTTP.
//!
//! A worker builds its context from this table, and an HTTP server its routes, so each call is written once.

use std::any::TypeId;
use std::path::PathBuf;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use indexmap::IndexMap;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::wire::Payload;
use crate::{Context, Error, ErrorKind};

/// The `location` of an answer or an event.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Located {
    /// The directory being served.
    pub directory: PathBuf,
}

/// How an answer is wrapped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wrap {
    /// `{ location, data }`, for plugins and over HTTP.
    Located,
    /// Bare for plugins, and `{ data }` over HTTP.
    Data,
    /// Bare for both.
    Bare,
}

/// Where an operation is served over HTTP. Its input is the path's parameters, the query and the body in one object.
#[derive(Clone, Copy)]
pub struct Route {
    /// Such as `GET`.
    pub method: &'static str,
    /// Such as `/api/flag/{name}`.
    pub path: &'static str,
    /// Describes the input.
    pub input: fn(&mut SchemaGenerator) -> Schema,
    /// Describes the answer before it is wrapped.
    pub output: fn(&mut SchemaGenerator) -> Schema,
}

/// The input of an operation that takes none.
#[derive(Debug, Default, Deserialize, JsonSchema)]
pub struct NoInput {}

/// Who is calling, which decides how the answer is written.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Caller {
    /// A plugin in another process, which can be given callbacks.
    Script,
    /// A client, which gets plain JSON.
    Http,
}

/// One call of an operation.
#[derive(Clone)]
pub struct Request {
    /// The operation's name.
    pub name: &'static str,
    /// Its input.
    pub input: Payload,
    /// Who is calling.
    pub caller: Caller,
}

/// The answer to a call. It is empty if the operation has none.
pub type Answer = BoxFuture<'static, Result<Payload, Error>>;

/// Finds the answer to a call somewhere else, if it is there.
pub type Fallback<C> = fn(C, Request) -> BoxFuture<'static, Result<Option<Payload>, Error>>;

type Run<C> = dyn Fn(C, Request, Encoding) -> Answer + Send + Sync;
type AnyFallback<C> = dyn Fn(C, Request) -> BoxFuture<'static, Result<Option<Payload>, Error>> + Send + Sync;

/// A call that has a name. `C` is the context that it is written for.
#[derive(Clone)]
pub struct Operation<C = Context> {
    /// Its path in a plugin's context, such as `flag.get`.
    pub name: &'static str,
    /// How its answer is wrapped.
    pub wrap: Wrap,
    /// Its HTTP route, if it has one.
    pub route: Option<Route>,
    run: Arc<Run<C>>,
    fallback: Option<Arc<AnyFallback<C>>>,
}

impl<C: 'static> Operation<C> {
    /// An operation for plugins alone, with a bare answer.
    pub fn local<I, O, F>(name: &'static str, run: impl Fn(C, I) -> F + Send + Sync + 'static) -> Self
    where
        I: DeserializeOwned,
        O: Serialize + 'static,
        F: Future<Output = Result<O, Error>> + Send + 'static,
    {
        let run = move |ctx: C, request: Request, encoding: Encoding| match request.input.decode() {
            Ok(input) => encoding.encode_when_done(run(ctx, input).boxed()),
            Err(error) => refuse(error, name),
        };
        Self { name, wrap: Wrap::Bare, route: None, run: Arc::new(run), fallback: None }
    }

    /// An operation that is also served on `route`, written as `GET /api/flag/{name}`.
    pub fn routed<I, O, F>(
        name: &'static str,
        route: &'static str,
        wrap: Wrap,
        run: impl Fn(C, I) -> F + Send + Sync + 'static,
    ) -> Self
    where
        I: DeserializeOwned + JsonSchema,
        O: Serialize + JsonSchema + 'static,
        F: Future<Output = Result<O, Error>> + Send + 'static,
    {
        let (method, path) = route.split_once(' ').unwrap_or(("POST", route));
        let route = Route { method, path, input: I::json_schema, output: SchemaGenerator::subschema_for::<O> };
        Self { wrap, route: Some(route), ..Self::local(name, run) }
    }

    /// Has `fallback` asked whenever the operation does not find what the caller named.
    pub fn or_else(self, fallback: Fallback<C>) -> Self {
        Self { fallback: Some(Arc::new(fallback)), ..self }
    }

    /// The same operation for the kernel, which makes its context with `wrap`.
    pub fn adapt(self, wrap: impl Fn(Context) -> C + Clone + Send + Sync + 'static) -> Operation {
        let fallback = self.fallback.map(|fallback| {
            let wrap = wrap.clone();
            Arc::new(move |ctx, request| fallback(wrap(ctx), request)) as Arc<AnyFallback<Context>>
        });
        let run = Arc::new(move |ctx, request, encoding| (self.run)(wrap(ctx), request, encoding));
        Operation { name: self.name, wrap: self.wrap, route: self.route, run, fallback }
    }
}

impl Operation {
    /// Runs it for a script plugin.
    pub fn call(&self, ctx: &Context, input: Payload) -> Answer {
        self.run_anywhere(ctx, input, Caller::Script)
    }

    /// Runs it for an HTTP client.
    pub fn serve(&self, ctx: &Context, input: Payload) -> Answer {
        self.run_anywhere(ctx, input, Caller::Http)
    }

    /// Runs it without its fallback.
    pub fn run_here(&self, ctx: &Context, input: Payload, caller: Caller) -> Answer {
        let location = (self.wrap == Wrap::Located).then(|| ctx.hub.bus.location.clone());
        let encoding = Encoding { wrap: self.wrap, caller, location };
        (self.run)(ctx.clone(), Request { name: self.name, input, caller }, encoding)
    }

    fn run_anywhere(&self, ctx: &Context, input: Payload, caller: Caller) -> Answer {
        let Some(fallback) = self.fallback.clone() else { return self.run_here(ctx, input, caller) };
        let here = self.run_here(ctx, input.clone(), caller);
        let (ctx, request) = (ctx.clone(), Request { name: self.name, input, caller });
        async move {
            match here.await {
                Err(error) if error.kind() == ErrorKind::NotFound => fallback(ctx, request).await?.ok_or(error),
                answer => answer,
            }
        }
        .boxed()
    }
}

fn refuse(malformed: Error, operation: &str) -> Answer {
    std::future::ready(Err(malformed.within(operation))).boxed()
}

/// How one answer is to be written.
struct Encoding {
    wrap: Wrap,
    caller: Caller,
    location: Option<Located>,
}

#[derive(Serialize)]
struct Wrapped<T> {
    #[serde(skip_serializing_if = "Option::is_none")]
    location: Option<Located>,
    data: T,
}

impl Encoding {
    /// This takes a boxed future, so that it is compiled once for each type of answer and not for each operation.
    fn encode_when_done<O: Serialize + 'static>(self, work: BoxFuture<'static, Result<O, Error>>) -> Answer {
        let Self { wrap, caller, location } = self;
        let encode = move |data: O| match (wrap, caller) {
            _ if TypeId::of::<O>() == TypeId::of::<()>() => Ok(Payload::default()),
            (Wrap::Located, Caller::Script) => Payload::encode(&Wrapped { location, data }),
            (_, Caller::Script) => Payload::encode(&data),
            (Wrap::Bare, Caller::Http) => Payload::plain(&data),
            (_, Caller::Http) => Payload::plain(&Wrapped { location, data }),
        };
        work.map(|outcome| outcome.and_then(encode)).boxed()
    }
}

/// The operations of one kernel, from [`Context::operations`].
pub struct Operations(IndexMap<&'static str, Operation>);

impl Context {
    /// The operations that have been registered.
    pub fn operations(&self) -> &Operations {
        &self.hub.operations
    }
}

impl Operations {
    pub(crate) fn new(operations: Vec<Operation>) -> Self {
        Self(operations.into_iter().map(|operation| (operation.name, operation)).collect())
    }

    /// Every operation.
    pub fn all(&self) -> impl Iterator<Item = &Operation> {
        self.0.values()
    }

    /// Finds an operation. The error names the nearest real one.
    pub fn find(&self, name: &str) -> Result<&Operation, Error> {
        self.0.get(name).ok_or_else(|| crate::error::unknown("operation", name, self.0.keys().copied()))
    }
}
