//! The calls of the plugin context, by name.
//!
//! Script workers build their context from this table, and the HTTP server its routes, so each call is written once.

use std::path::PathBuf;
use std::sync::LazyLock;

use futures::FutureExt;
use futures::future::BoxFuture;
use indexmap::IndexMap;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::replica::{self, Question};
use crate::wire::Payload;
use crate::{Context, Error, ErrorKind};

static TABLE: LazyLock<IndexMap<&str, Operation>> = LazyLock::new(|| {
    let groups = [
        crate::bus::operations(),
        crate::config::operations(),
        crate::domains::operations(),
        crate::permission::operations(),
        crate::plugin::operations(),
        crate::session::operations(),
        crate::storage::operations(),
        crate::terminal::operations(),
    ];
    groups.into_iter().flatten().map(|operation| (operation.name, operation)).collect()
});

/// The `location` of an answer or an event.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Located {
    /// The directory being served.
    pub directory: PathBuf,
}

/// How an answer is wrapped. OpenCode has all three forms.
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
pub struct Route {
    /// Such as `GET`.
    pub method: &'static str,
    /// Such as `/api/agent/{agentID}`.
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
enum Caller {
    Script,
    Http,
}

type Run = dyn Fn(Context, Payload, Caller) -> BoxFuture<'static, Result<Payload, Error>> + Send + Sync;

/// One call of the plugin context.
pub struct Operation {
    /// Its path in the context, such as `agent.get`.
    pub name: &'static str,
    /// How its answer is wrapped.
    pub wrap: Wrap,
    /// Its HTTP route, if it has one.
    pub route: Option<Route>,
    run: Box<Run>,
    /// Whether what it names may be in another replica's memory.
    roams: bool,
}

#[derive(Serialize)]
struct Wrapped<T> {
    #[serde(skip_serializing_if = "Option::is_none")]
    location: Option<Located>,
    data: T,
}

impl Operation {
    /// Every operation.
    pub fn all() -> impl Iterator<Item = &'static Self> {
        TABLE.values()
    }

    /// Finds an operation by name.
    pub fn named(name: &str) -> Result<&'static Self, Error> {
        TABLE.get(name).ok_or_else(|| crate::error::unknown("operation", name, TABLE.keys().copied()))
    }

    /// Runs it for a script plugin. The answer is empty if the operation has none.
    pub fn call(&self, ctx: Context, input: Payload) -> BoxFuture<'static, Result<Payload, Error>> {
        self.start(ctx, input, Caller::Script)
    }

    /// Runs it for an HTTP client, which gets plain JSON. The answer is empty if the operation has none.
    pub fn serve(&self, ctx: Context, input: Payload) -> BoxFuture<'static, Result<Payload, Error>> {
        self.start(ctx, input, Caller::Http)
    }

    fn start(&self, ctx: Context, input: Payload, caller: Caller) -> BoxFuture<'static, Result<Payload, Error>> {
        if !self.roams {
            return (self.run)(ctx, input, caller);
        }
        let errand = Errand { name: self.name.into(), input: String::from_utf8_lossy(&input.json).into(), caller };
        let here = (self.run)(ctx.clone(), input, caller);
        async move {
            let here = here.await;
            if !is_not_found(&here) {
                return here;
            }
            let elsewhere = replica::ask_all::<Result<String, Error>>(&ctx, Question::Operation(errand)).await?;
            let found = elsewhere.into_iter().find(|answer| !is_not_found(answer));
            found.map_or(here, |answer| Ok(answer?.into_bytes().into()))
        }
        .boxed()
    }

    /// Has the other replicas asked for what is not found here. The input and the answer must be plain JSON.
    pub(crate) fn on_any_replica(self) -> Self {
        Self { roams: true, ..self }
    }

    /// An operation for plugins alone, with a bare answer.
    pub(crate) fn local<I, O, F>(
        name: &'static str,
        run: impl Fn(Context, I) -> F + Copy + Send + Sync + 'static,
    ) -> Self
    where
        I: DeserializeOwned + Send + 'static,
        O: Serialize + 'static,
        F: Future<Output = Result<O, Error>> + Send + 'static,
    {
        Self::new(name, Wrap::Bare, run)
    }

    /// An operation that is also served on `route`, written as `GET /api/agent/{agentID}`.
    pub(crate) fn routed<I, O, F>(
        name: &'static str,
        route: &'static str,
        wrap: Wrap,
        run: impl Fn(Context, I) -> F + Copy + Send + Sync + 'static,
    ) -> Self
    where
        I: DeserializeOwned + JsonSchema + Send + 'static,
        O: Serialize + JsonSchema + 'static,
        F: Future<Output = Result<O, Error>> + Send + 'static,
    {
        let route = route.split_once(' ').map(|(method, path)| Route {
            method,
            path,
            input: I::json_schema,
            output: SchemaGenerator::subschema_for::<O>,
        });
        Self { route, ..Self::new(name, wrap, run) }
    }

    fn new<I, O, F>(
        name: &'static str,
        wrap: Wrap,
        run: impl Fn(Context, I) -> F + Copy + Send + Sync + 'static,
    ) -> Self
    where
        I: DeserializeOwned + Send + 'static,
        O: Serialize + 'static,
        F: Future<Output = Result<O, Error>> + Send + 'static,
    {
        let run = move |ctx: Context, input: Payload, caller| {
            async move {
                let input = input.decode().map_err(|error| error.within(name))?;
                let location = (wrap == Wrap::Located).then(|| Located { directory: ctx.location().directory.clone() });
                let data = run(ctx, input).await?;
                match (wrap, caller) {
                    _ if std::any::TypeId::of::<O>() == std::any::TypeId::of::<()>() => Ok(Payload::default()),
                    (Wrap::Located, Caller::Script) => Payload::encode(&Wrapped { location, data }),
                    (_, Caller::Script) => Payload::encode(&data),
                    (Wrap::Bare, Caller::Http) => Payload::plain(&data),
                    (_, Caller::Http) => Payload::plain(&Wrapped { location, data }),
                }
            }
            .boxed()
        };
        Self { name, wrap, route: None, run: Box::new(run), roams: false }
    }
}

fn is_not_found<T>(outcome: &Result<T, Error>) -> bool {
    outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::NotFound)
}

/// An operation that one replica runs for another.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Errand {
    name: String,
    input: String,
    caller: Caller,
}

impl Errand {
    pub(crate) async fn run(self, ctx: Context) -> Result<String, Error> {
        let answer = (Operation::named(&self.name)?.run)(ctx, self.input.into_bytes().into(), self.caller).await?;
        Ok(String::from_utf8_lossy(&answer.json).into())
    }
}
