//! What replicas say to each other: events, questions and answers.

use std::sync::Arc;

use dashmap::DashMap;
use futures::future::{BoxFuture, try_join_all};
use futures::{FutureExt, StreamExt};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::{RawValue, to_raw_value};
use tokio::sync::oneshot;

use super::{News, ReplicaId, Replicas};
use crate::bus::{Event, MISSED};
use crate::error::closed;
use crate::operation::Errand;
use crate::wire::Payload;
use crate::{Context, Error, ErrorKind, id, permission, session};

/// What one replica can ask of another.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Question {
    /// A command for a session that runs there.
    Session(session::Forwarded),
    /// About the permission requests that wait there.
    Permission(permission::Inquiry),
    /// An operation on something that may be in its memory.
    Operation(Errand),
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
struct Open(DashMap<u64, oneshot::Sender<Answer>>);

/// Shares this runtime's events, and acts on the news, if its store has replicas.
pub(crate) fn join(ctx: &Context) {
    let Some(replicas) = ctx.store().replicas() else { return };
    let _plugins_runtime = ctx.hub.tokio.enter();
    let (mut news, outward, ctx) = (replicas.news(), replicas.clone(), ctx.clone());
    ctx.hub.bus.share(move |event| send(&*outward, None, &Message::Event(event)));
    tokio::spawn(async move {
        while let Some(news) = news.next().await {
            match news {
                News::Messages(messages) => messages.iter().for_each(|json| receive(&ctx, &replicas, json)),
                News::Gap => ctx.event().relay(ctx.hub.bus.event(MISSED, json!({ "count": null, "types": {} }))),
                News::Abandoned(name) if session::is_id(&name) => session::take_over(&ctx.hub, &name),
                News::Abandoned(name) => {
                    if let Ok(super::Claim::Ours(mut tenure)) = replicas.claim(&name).await {
                        tenure.settle(true);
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

fn receive(ctx: &Context, replicas: &Arc<dyn Replicas>, json: &[u8]) {
    // The parser's own words could quote a secret.
    let Ok(message) = serde_json::from_slice(json) else {
        return tracing::warn!("a message from another replica cannot be read; do they run the same version?");
    };
    match message {
        Message::Event(event) => ctx.event().relay(event),
        Message::Answer { serial, answer } => {
            ctx.hub.service::<Open>().0.remove(&serial).map(|(_, asker)| asker.send(answer));
        }
        Message::Question { from, serial, question } => {
            let (answer, replicas) = (answer(ctx, question), replicas.clone());
            tokio::spawn(async move {
                tokio::select! {
                    answer = answer => send(&*replicas, Some(from), &Message::Answer { serial, answer }),
                    _ = replicas.departure(from) => {}
                }
            });
        }
    }
}

/// A session is given its command before this returns, so commands keep their order.
fn answer(ctx: &Context, question: Question) -> BoxFuture<'static, Answer> {
    fn raw(answer: Result<impl Serialize, Error>) -> Answer {
        to_raw_value(&answer?).map_err(|error| ErrorKind::Errored.because(error))
    }
    match question {
        Question::Session(forwarded) => forwarded.deliver(&ctx.hub).map(raw).boxed(),
        Question::Permission(inquiry) => std::future::ready(raw(Ok(inquiry.answer(ctx.permission())))).boxed(),
        Question::Operation(errand) => errand.run(ctx.clone()).map(|outcome| raw(Ok(outcome))).boxed(),
    }
}

/// Sends a question at once. The answer is `None` if that replica goes away, whether or not it has acted on it.
pub(crate) fn ask<T: DeserializeOwned>(
    ctx: &Context,
    to: ReplicaId,
    question: Question,
) -> impl Future<Output = Result<Option<T>, Error>> + use<T> {
    let (open, serial, (asker, answer)) = (ctx.hub.service::<Open>(), id::serial(), oneshot::channel());
    open.0.insert(serial, asker);
    let pending = scopeguard::guard(open, move |open| drop(open.0.remove(&serial)));
    let departure = ctx.store().replicas().ok_or_else(|| closed(())).and_then(|replicas| {
        send(&*replicas, Some(to), &Message::Question { from: replicas.id()?, serial, question });
        Ok(replicas.departure(to))
    });
    async move {
        let (_pending, departure) = (pending, departure?);
        tokio::select! {
            biased;
            answer = answer => Payload::default().decode_part(answer.map_err(closed)??.get().as_bytes()).map(Some),
            gone = departure => gone.map(|()| None),
        }
    }
}

/// The answers of all other replicas. Alone there are none.
pub(crate) async fn ask_all<T: DeserializeOwned>(ctx: &Context, question: Question) -> Result<Vec<T>, Error> {
    let Some(replicas) = ctx.store().replicas() else { return Ok(Vec::new()) };
    let asked = replicas.others().await?.into_iter().map(|other| ask(ctx, other, question.clone()));
    Ok(try_join_all(asked).await?.into_iter().flatten().collect())
}
