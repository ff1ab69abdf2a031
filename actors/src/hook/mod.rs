//! Hook chains: one typed event moves down an ordered list of stages.
//!
//! One actor owns the chains and publishes each as an immutable snapshot. A call runs on its caller's task, and pays
//! for a mailbox or a process crossing only at a stage that needs one.

mod actor;
mod admission;
mod api;
mod chain;
mod crossing;
mod dispatch;
pub mod events;
mod meter;
mod named;
mod passage;
mod stage;
mod tap;
mod timing;
mod worker;

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) use actor::{ChainsActor, EditStages, Publish};
pub use api::{AsyncHandler, Hooks, ShellHooks};
use chain::{AnyChain, Chain};
pub use dispatch::{MAX_DEPTH, Step, at_depth, depth};
pub(crate) use meter::Meter;
pub use meter::Reading;
pub use named::{AnyEvent, NamedHook, Observer};
pub(crate) use passage::Passage;
pub(crate) use stage::Handler;
pub use timing::Timing;
pub use worker::{Crossed, Crossing, Fault, Worker, WorkerStage};

use crate::domains::tool::{ToolCall, ToolError};
use crate::plugin::DEADLINE;
use crate::{Error, ErrorKind};

/// A point at which plugins intercept an operation. The hooks are the unit structs of this module.
pub trait Hook: sealed::HasChain + Copy + Send + Sync + 'static {
    /// `<domain>.<name>`, as in OpenCode.
    const NAME: &'static str;
    /// How long a stage may take, unless its plugin's settings say otherwise.
    const DEADLINE: Duration;
    /// What moves down the chain.
    type Event: Event;
    /// What a stage fails with.
    type Error: StageError;
}

/// What moves down a chain.
pub trait Event: Clone + Serialize + DeserializeOwned + Send + Sync + 'static {
    /// The provider that the event is about, for stages that are scoped to one.
    fn provider(&self) -> Option<&str> {
        None
    }

    /// The HTTP bodies in it, which may be streams.
    fn bodies(&mut self) -> Vec<&mut events::Body> {
        Vec::new()
    }

    /// Checks what the event's type alone cannot.
    fn check(&self) -> Result<(), String> {
        Ok(())
    }
}

/// What a stage fails with: a [`ToolError`] in `tool.execute.before`, and any error elsewhere.
pub trait StageError: Send + 'static {
    /// The outcome of a stage that fails so.
    const OUTCOME: ErrorKind;

    /// What the caller is told.
    fn into_error(self) -> Error;
}

impl StageError for ToolError {
    const OUTCOME: ErrorKind = ErrorKind::Rejected;

    fn into_error(self) -> Error {
        self.into()
    }
}

impl StageError for anyhow::Error {
    const OUTCOME: ErrorKind = ErrorKind::Errored;

    fn into_error(self) -> Error {
        Self::OUTCOME.because(format!("{self:#}"))
    }
}

#[expect(private_interfaces, reason = "the trait cannot be named from outside")]
mod sealed {
    use super::{Chain, Chains, Hook};

    pub trait HasChain: Sized {
        fn chain(chains: &Chains) -> &Chain<Self>
        where
            Self: Hook;
    }
}

macro_rules! hooks {
    ($($(#[$doc:meta])* $hook:ident($event:ty) = $name:literal $(, fails: $error:ty)? $(, within: $deadline:expr)?;)*) => {
        $(
            #[doc = concat!("`", $name, "`:")]
            $(#[$doc])*
            #[derive(Clone, Copy, Debug)]
            pub struct $hook;

            impl Hook for $hook {
                const NAME: &'static str = $name;
                const DEADLINE: Duration = [$($deadline,)? DEADLINE][0];
                type Event = $event;
                type Error = hooks!(@first $($error,)? anyhow::Error,);
            }

            #[expect(private_interfaces)]
            impl sealed::HasChain for $hook {
                #[inline]
                fn chain(chains: &Chains) -> &Chain<Self> {
                    &chains.$hook
                }
            }
        )*

        #[derive(Default)]
        #[expect(non_snake_case)]
        pub(crate) struct Chains {
            $($hook: Chain<$hook>,)*
        }

        impl Chains {
            pub fn all(&self) -> Vec<&dyn AnyChain> {
                vec![$(&self.$hook,)*]
            }
        }

        /// As a `const`, it would have every hook compiled again in each crate that looks one up.
        static NAMED: &[NamedHook] = &[$(NamedHook(&$hook),)*];
    };
    (@first $first:ty, $($rest:ty,)*) => { $first };
}

hooks! {
    /// may edit a tool call, send it to another tool, or reject it.
    ExecuteBefore(ToolCall) = "tool.execute.before", fails: ToolError;
    /// may replace a tool's result or error.
    ExecuteAfter(events::ToolOutcome) = "tool.execute.after";
    /// may edit a shell command, its directory and its environment.
    CreateBefore(events::ShellCommand) = "shell.create.before";
    /// may change what the rules decided, unless they denied.
    Evaluate(events::Evaluation) = "permission.evaluate";
    /// may edit a prompt before it is admitted.
    SessionPrompt(events::PromptEvent) = "session.prompt";
    /// may edit what an agent step sends to the model.
    SessionContext(events::Conversation) = "session.context";
    /// may edit a compaction request, or supply the summary.
    SessionCompaction(events::Conversation<events::Summary>) = "session.compaction", within: Duration::from_secs(600);
    /// may edit a transient generation request.
    SessionGenerate(events::Conversation) = "session.generate";
    /// may edit a title request, or supply the title.
    SessionTitle(events::Conversation<String>) = "session.title";
    /// may edit the base URL and headers of a model call.
    SessionModelRequest(events::ModelRequest) = "session.model.request";
    /// may edit or replace the HTTP request to a provider.
    SessionHttpRequest(events::HttpRequestEvent) = "session.http.request";
    /// may edit or replace a provider's HTTP response.
    SessionHttpResponse(events::HttpResponseEvent) = "session.http.response";
    /// may edit the URL and headers of a provider's WebSocket.
    SessionWsHandshake(events::WsHandshake) = "session.experimental.ws.handshake";
    /// may replace an outbound frame.
    SessionWsSend(events::WsFrame) = "session.experimental.ws.send";
    /// may replace an inbound frame.
    SessionWsReceive(events::WsFrame) = "session.experimental.ws.receive";
    /// may overrule whether and when a failed model call is tried again.
    SessionRetry(events::Retry) = "session.retry";
    /// may edit a text of the model's answer, after it has streamed and before it is stored.
    SessionText(events::AnswerText) = "session.experimental.text";
    /// runs just before a session goes idle.
    SessionIdle(events::Idle) = "session.experimental.idle";
}
