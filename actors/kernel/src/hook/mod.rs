//! Hook chains: one typed event moves down an ordered list of stages.
//!
//! One actor owns the chains and publishes each as an immutable snapshot. A call runs on its caller's task, and pays
//! for a mailbox or a process crossing only at a stage that needs one.

mod actor;
mod admission;
mod api;
mod chain;
mod chains;
mod crossing;
mod dispatch;
mod meter;
mod named;
mod passage;
mod poison;
mod stage;
mod tap;
mod timing;
mod worker;

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) use actor::{ChainsActor, EditStages, Publish};
pub use api::{AsyncHandler, Hooks};
pub(crate) use chains::Chains;
pub use dispatch::{MAX_DEPTH, Step, at_depth, depth};
pub(crate) use meter::Meter;
pub use meter::Reading;
pub use named::{AnyEvent, HookTable, NamedHook, Observer};
pub use passage::Passage;
pub(crate) use poison::Poison;
pub(crate) use stage::{Claim, Handler};
pub use timing::Timing;
pub use worker::{Crossed, Crossing, Fault, Worker, WorkerStage};

use crate::plugin::DEADLINE;
use crate::wire::Payload;
use crate::{Error, ErrorKind};

/// A point at which plugins intercept an operation. Declare one with [`hooks!`](crate::hooks).
pub trait Hook: Copy + Send + Sync + 'static {
    /// `<domain>.<name>`, such as `deploy.before`.
    const NAME: &'static str;
    /// How long a stage may take, unless its plugin's settings say otherwise.
    const DEADLINE: Duration = DEADLINE;
    /// What moves down the chain.
    type Event: Event;
    /// What a stage fails with.
    type Error: StageError;
}

/// What moves down a chain. Most events need none of these methods.
pub trait Event: Clone + Serialize + DeserializeOwned + Send + Sync + 'static {
    /// The fields that tell one call from another with the same content, besides `id`, `…ID` and `…_id`.
    ///
    /// They are left out when an event is compared with those that have crashed a plugin.
    const ID_FIELDS: &'static [&'static str] = &[];

    /// What the event is about, for stages that are [scoped](Hooks::scoped_to) to one thing.
    fn scope(&self) -> Option<&str> {
        None
    }

    /// Checks what the event's type alone cannot.
    fn check(&self) -> Result<(), String> {
        Ok(())
    }

    /// Reads to their end any streams that the event holds, so that it can be written as plain JSON.
    fn read_streams(&mut self) -> impl Future<Output = Result<(), Error>> + Send {
        async { Ok(()) }
    }

    /// Makes a worker's list of [`Edit`](crate::wire::Edit)s without decoding the whole event again, if it can.
    ///
    /// Otherwise it changes nothing and gives `false`. This is only a short cut for a hook that is called often.
    fn edit_in_place(&mut self, _edits: &Payload) -> Result<bool, Error> {
        Ok(false)
    }
}

/// What a stage fails with: a [`Rejection`] in a hook that may refuse its operation, and any error in another.
pub trait StageError: Send + 'static {
    /// The outcome of a stage that fails so.
    const OUTCOME: ErrorKind;

    /// What the caller is told.
    fn into_error(self) -> Error;
}

/// A stage's refusal of an operation. It stands even if the stage's plugin is optional.
#[derive(Clone, Debug)]
pub struct Rejection(String);

impl Rejection {
    /// The caller is told this reason.
    pub fn new(reason: impl Into<String>) -> Self {
        Self(reason.into())
    }
}

impl StageError for Rejection {
    const OUTCOME: ErrorKind = ErrorKind::Rejected;

    fn into_error(self) -> Error {
        Self::OUTCOME.because(self.0)
    }
}

/// What a stage fails with, unless its hook says otherwise.
pub type AnyError = anyhow::Error;

impl StageError for AnyError {
    const OUTCOME: ErrorKind = ErrorKind::Errored;

    fn into_error(self) -> Error {
        Self::OUTCOME.because(format!("{self:#}"))
    }
}

/// Declares hooks, each as `Type(Event) = "name";`. Each becomes a unit struct that implements [`Hook`].
///
/// `, fails: Error` after the name sets what a stage fails with, and `, within: duration` its deadline. If the list
/// begins with `fn name;`, a function of that name gives a [`Registry`](crate::Registry) that has them all.
#[macro_export]
macro_rules! hooks {
    (@error) => { $crate::hook::AnyError };
    (@error $error:ty) => { $error };
    (fn $registry:ident; $($(#[$doc:meta])* $hook:ident($event:ty) = $name:literal $(, fails: $error:ty)? $(, within: $deadline:expr)?;)*) => {
        $crate::hooks! { $($(#[$doc])* $hook($event) = $name $(, fails: $error)? $(, within: $deadline)?;)* }

        /// A registry that has the hooks of this module.
        pub fn $registry() -> $crate::Registry {
            $crate::Registry::default()$(.hook($hook))*
        }
    };
    ($($(#[$doc:meta])* $hook:ident($event:ty) = $name:literal $(, fails: $error:ty)? $(, within: $deadline:expr)?;)*) => {$(
        #[doc = concat!("`", $name, "`:")]
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        pub struct $hook;

        impl $crate::hook::Hook for $hook {
            const NAME: &'static str = $name;
            $(const DEADLINE: ::std::time::Duration = $deadline;)?
            type Event = $event;
            type Error = $crate::hooks!(@error $($error)?);
        }
    )*};
}
