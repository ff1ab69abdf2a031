//! Attempts to connect that take a while: an OAuth sign-in, or a command.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use hookyard_kernel::error::closed;
use hookyard_kernel::wire::Callback;
use hookyard_kernel::{Error, ErrorKind, id};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;
use tokio::sync::{oneshot, watch};
use tokio_util::sync::CancellationToken;

use super::{Credential, add_credential};
use crate::Context;

const DEFAULT_LIFETIME_MS: u64 = 10 * 60_000;
/// How long the outcome of an attempt can still be asked for.
const RETENTION: Duration = Duration::from_secs(60);
const MAX_ATTEMPTS: usize = 1000;

/// When an attempt began and when it expires, in milliseconds since the Unix epoch.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct AttemptTime {
    /// Its start.
    pub created: u64,
    /// Its expiry.
    pub expires: u64,
}

/// How far an attempt has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Progress {
    /// It goes on.
    Pending,
    /// The credential is stored and active.
    Complete,
    /// The message says why.
    Failed,
    /// Its time ran out.
    Expired,
}

/// The state of an attempt.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct AttemptStatus {
    /// How far it has come.
    pub status: Progress,
    /// Why it failed, or what a command has told the user so far.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// Its start and expiry.
    pub time: AttemptTime,
}

/// What an attempt takes from the user while it is pending.
pub(super) enum Input {
    Nothing,
    Code(oneshot::Sender<String>),
    Paste(Callback<String, Option<Value>>),
}

pub(super) struct Attempt {
    pub id: String,
    integration: String,
    pub status: watch::Sender<AttemptStatus>,
    pub input: Mutex<Input>,
    cancelled: CancellationToken,
}

#[derive(Default)]
pub(super) struct Attempts(pub Mutex<HashMap<String, Arc<Attempt>>>);

impl Attempt {
    pub fn new(integration: &str, expires: Option<u64>, input: Input) -> Arc<Self> {
        let time = AttemptTime { created: id::now(), expires: expires.unwrap_or(id::now() + DEFAULT_LIFETIME_MS) };
        Arc::new(Self {
            id: id::ascending("con"),
            integration: integration.into(),
            status: watch::Sender::new(AttemptStatus { status: Progress::Pending, message: None, time }),
            input: Mutex::new(input),
            cancelled: CancellationToken::new(),
        })
    }

    /// Refuses to begin another attempt when there are too many.
    pub fn check_capacity(ctx: &Context) -> Result<(), Error> {
        if ctx.state.integrations.attempts.0.lock().len() < MAX_ATTEMPTS {
            return Ok(());
        }
        Err(ErrorKind::Overloaded.because(format!("there are {MAX_ATTEMPTS} attempts to connect already")))
    }

    pub fn find(ctx: &Context, integration: &str, id: &str) -> Result<Arc<Self>, Error> {
        let found = ctx.state.integrations.attempts.0.lock().get(id).cloned();
        let missing = || {
            ErrorKind::NotFound
                .because(format!("integration \"{integration}\" has no such attempt"))
                .lacking("attempt", id)
        };
        found.filter(|attempt| attempt.integration == integration).ok_or_else(missing)
    }

    /// Stores the credential and label that `obtain` gives, unless the attempt ends first. Then runs `close`.
    pub fn run(
        self: &Arc<Self>,
        ctx: &Context,
        obtain: impl Future<Output = Result<(Credential, Option<String>), Error>> + Send + 'static,
        close: impl Future<Output = ()> + Send + 'static,
    ) {
        let attempt = self.clone();
        let caller = ctx.clone();
        let state = ctx.state.clone();
        state.integrations.attempts.0.lock().insert(self.id.clone(), self.clone());
        ctx.tokio().spawn(ctx.closing_token().run_until_cancelled_owned(async move {
            let left = Duration::from_millis(attempt.status.borrow().time.expires.saturating_sub(id::now()));
            let outcome = match tokio::time::timeout(left, attempt.cancelled.run_until_cancelled(obtain)).await {
                Ok(Some(Ok((value, label)))) => {
                    add_credential(&caller, &attempt.integration, value, label).await.map(|_| Progress::Complete)
                }
                Ok(Some(Err(error))) => Err(error),
                Ok(None) | Err(_) => Ok(Progress::Expired),
            };
            *attempt.input.lock() = Input::Nothing;
            close.await;
            attempt.status.send_modify(|state| match outcome {
                Ok(progress) => {
                    state.status = progress;
                    state.message = None;
                }
                Err(error) => {
                    state.status = Progress::Failed;
                    state.message = Some(error.message().into());
                }
            });
            drop(caller);
            tokio::time::sleep(RETENTION).await;
            state.integrations.attempts.0.lock().remove(&attempt.id);
        }));
    }

    /// Waits until it is no longer pending, and what it held has been released.
    pub async fn ended(&self, ctx: &Context) -> Result<AttemptStatus, Error> {
        let mut status = self.status.subscribe();
        let ended = status.wait_for(|state| state.status != Progress::Pending);
        match ctx.closing_token().run_until_cancelled(ended).await {
            Some(Ok(status)) => Ok(status.clone()),
            Some(Err(error)) => Err(closed(error)),
            None => Err(closed(())),
        }
    }

    /// Ends it and forgets it, if it is pending.
    pub async fn cancel(&self, ctx: &Context) -> Result<(), Error> {
        if self.status.borrow().status == Progress::Pending {
            self.cancelled.cancel();
            if self.ended(ctx).await?.status != Progress::Complete {
                ctx.state.integrations.attempts.0.lock().remove(&self.id);
            }
        }
        Ok(())
    }
}
