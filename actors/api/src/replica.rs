//! What runtimes that share one store say to each other: events, questions and answers. None of this runs if the store
//! is not shared.

use std::sync::Arc;
use std::time::Duration;

use dashmap::DashMap;
use futures::future::{BoxFuture, try_join_all};
use futures::{FutureExt, StreamExt};
use hookyard_kernel::bus::Event;
use hookyard_kernel::error::closed;
use hookyard_kernel::operation::{Caller, Request};
use hookyard_kernel::wire::Payload;
use hookyard_kernel::{Error, ErrorKind, id};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use tokio::sync::oneshot;

use crate::{Context, permission};

pub use hookyard_store::{Claim, ClaimGuard, Notification, ReplicaId, Replicas};

/// How long to wait before trying again for what another replica holds.
pub const RETRY: Duration = Duration::from_millis(50);

/// What the layer that runs sessions does for other replicas.
pub trait SessionHost: Send + Sync + 'static {
    /// Takes a command that [`ask_session_owner`] sent. Commands must take effect in the order of these calls.
    fn answer(&self, command: &RawValue) -> BoxFuture<'static, Result<Box<RawValue>, Error>>;

    /// Takes over the session with this name, whose replica has gone. Says whether the name is a session's.
    fn take_over(&self, name: &str) -> bool;
}

/// What one replica can ask of another.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Question {
    /// A command for a session that runs there.
    Session(Box<RawValue>),
    /// About the permission requests that wait there.
    Permission(permission::PermissionQuery),
    /// An operation on something that may be in its memory.
    Operation(RemoteCall),
}

/// An operation that one replica runs for another.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct RemoteCall {
    name: String,
    input: String,
    caller: Caller,
}

impl RemoteCall {
    async fn run(self, ctx: Context) -> Result<String, Error> {
        let answer = ctx.operations().find(&self.name)?.run_here(&ctx, self.input.into_bytes().into(), self.caller);
        Ok(String::from_utf8_lossy(&answer.await?.json).into())
    }
}

type Answer = Result<Box<RawValue>, Error>;

#[derive(Serialize, Deserialize)]
enum Message {
    Event(Arc<Event>),
    Question { from: ReplicaId, serial: u64, question: Question },
    Answer { serial: u64, answer: Answer },
}

/// The questions that have not been answered.
#[derive(Default)]
pub(crate) struct OpenQuestions(DashMap<u64, oneshot::Sender<Answer>>);

/// If the store is shared, starts sending this runtime's events to the other replicas and handling their messages.
pub fn join(ctx: &Context, sessions: impl SessionHost) {
    let Some(replicas) = ctx.store().replicas() else { return };
    let _plugins_runtime = ctx.tokio().enter();
    let mut notifications = replicas.notifications();
    let outward = replicas.clone();
    let ctx = ctx.clone();
    ctx.event().forward_to(move |event| send(&*outward, None, &Message::Event(event)));
    tokio::spawn(async move {
        while let Some(notification) = notifications.next().await {
            match notification {
                Notification::Messages(messages) => {
                    for json in &messages {
                        receive(&ctx, &sessions, &replicas, json);
                    }
                }
                Notification::Gap => ctx.event().relay_gap(),
                Notification::Abandoned(name) => {
                    if sessions.take_over(&name) {
                        continue;
                    }
                    // Any other name was only a lock, so there is no work to take over. Claiming and releasing it
                    // clears its record.
                    if let Ok(Claim::Ours(mut guard)) = replicas.claim(&name).await {
                        guard.set_finished(true);
                    }
                }
            }
        }
    });
}

fn send(replicas: &dyn Replicas, to: Option<ReplicaId>, message: &Message) {
    match serde_json::to_vec(message) {
        Ok(json) => replicas.send(to, json),
        Err(error) => tracing::warn!("a message for another replica cannot be written: {error}"),
    }
}

fn receive(ctx: &Context, sessions: &dyn SessionHost, replicas: &Arc<dyn Replicas>, json: &[u8]) {
    // The parser's error is not logged, because it could quote a secret.
    let Ok(message) = serde_json::from_slice(json) else {
        return tracing::warn!("a message from another replica cannot be read; do they run the same version?");
    };
    match message {
        Message::Event(event) => ctx.event().relay(event),
        Message::Answer { serial, answer } => {
            if let Some((_, asker)) = ctx.state.questions.0.remove(&serial) {
                drop(asker.send(answer));
            }
        }
        Message::Question { from, serial, question } => {
            let answer = answer(ctx, sessions, question);
            let replicas = replicas.clone();
            tokio::spawn(async move {
                tokio::select! {
                    answer = answer => send(&*replicas, Some(from), &Message::Answer { serial, answer }),
                    _ = replicas.until_gone(from) => {}
                }
            });
        }
    }
}

/// Starts to answer a question. A session gets its command before this returns, so that commands keep their order.
fn answer(ctx: &Context, sessions: &dyn SessionHost, question: Question) -> BoxFuture<'static, Answer> {
    fn raw(answer: Result<impl Serialize, Error>) -> Answer {
        to_raw_value(&answer?).map_err(|error| ErrorKind::Errored.because(error))
    }
    match question {
        Question::Session(command) => sessions.answer(&command),
        Question::Permission(query) => std::future::ready(raw(Ok(query.answer(ctx.permission())))).boxed(),
        Question::Operation(call) => call.run(ctx.clone()).map(|outcome| raw(Ok(outcome))).boxed(),
    }
}

/// Sends a question at once. The answer is `None` if that replica goes away, whether or not it has acted on it.
fn ask<T: DeserializeOwned>(
    ctx: &Context,
    to: ReplicaId,
    question: Question,
) -> impl Future<Output = Result<Option<T>, Error>> + use<T> {
    let state = ctx.state.clone();
    let serial = id::serial();
    let (asker, answer) = oneshot::channel();
    state.questions.0.insert(serial, asker);
    let pending = scopeguard::guard(state, move |state| drop(state.questions.0.remove(&serial)));
    let until_gone = ctx.store().replicas().ok_or_else(|| closed(())).and_then(|replicas| {
        send(&*replicas, Some(to), &Message::Question { from: replicas.id()?, serial, question });
        Ok(replicas.until_gone(to))
    });
    async move {
        let _pending = pending;
        let until_gone = until_gone?;
        tokio::select! {
            biased;
            answer = answer => Payload::default().decode_part(answer.map_err(closed)??.get().as_bytes()).map(Some),
            gone = until_gone => gone.map(|()| None),
        }
    }
}

/// The answers of all other replicas. There are none if the store is not shared.
pub(crate) async fn ask_all<T: DeserializeOwned>(ctx: &Context, question: Question) -> Result<Vec<T>, Error> {
    let Some(replicas) = ctx.store().replicas() else { return Ok(Vec::new()) };
    let asked = replicas.others().await?.into_iter().map(|other| ask(ctx, other, question.clone()));
    Ok(try_join_all(asked).await?.into_iter().flatten().collect())
}

/// Sends a command to the replica that runs a session. The answer is `None` if that one goes away first.
pub fn ask_session_owner<T: DeserializeOwned>(
    ctx: &Context,
    owner: ReplicaId,
    command: Box<RawValue>,
) -> impl Future<Output = Result<Option<T>, Error>> + use<T> {
    ask(ctx, owner, Question::Session(command))
}

/// A [fallback](crate::Operation::or_else) that asks the other replicas. The input and the answer must be plain JSON.
pub fn on_other_replicas(ctx: Context, request: Request) -> BoxFuture<'static, Result<Option<Payload>, Error>> {
    let input = String::from_utf8_lossy(&request.input.json).into();
    let question = Question::Operation(RemoteCall { name: request.name.into(), input, caller: request.caller });
    async move {
        for answer in ask_all::<Result<String, Error>>(&ctx, question).await? {
            match answer {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                answer => return Ok(Some(answer?.into_bytes().into())),
            }
        }
        Ok(None)
    }
    .boxed()
}

/// Takes a lock with this name across all replicas, until the result is dropped. It is `None` if there are no replicas.
pub(crate) async fn lock(ctx: &Context, name: &str) -> Result<Option<Box<dyn ClaimGuard>>, Error> {
    let Some(replicas) = ctx.store().replicas() else { return Ok(None) };
    loop {
        if let Claim::Ours(mut guard) = replicas.claim(name).await? {
            guard.set_finished(true);
            return Ok(Some(guard));
        }
        tokio::time::sleep(RETRY).await;
    }
}
