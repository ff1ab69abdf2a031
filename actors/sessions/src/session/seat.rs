//! With replicas, a session's actor works only while it has the session's claim, and otherwise passes commands on.
//!
//! Its writes are fenced by the claim, and tool calls are stored before they run. So a replica that has lost the
//! session without knowing it starts no tool, and the one that takes over knows of each call that may have run.

use futures::FutureExt;
use futures::future::BoxFuture;
use hookyard_api::hook::events::Delivery;
use hookyard_api::replica::{self, Claim, ReplicaId, SessionHost, Tenure};
use hookyard_api::storage::Store;
use hookyard_kernel::{Error, ErrorKind, id};
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use tokio_util::task::AbortOnDropHandle;

use super::actor::{Letter, Reply};
use super::command::{Answer, Command};
use super::ledger::Ledger;
use super::record::Record;
use super::state::Session;
use super::{InboxItem, Input, MessageBody, Said, SessionMessage, Span, directory};
use crate::Context;

/// What the model is told when its turn goes on elsewhere.
const CARRY_ON: &str = "The server that ran this session stopped, and another has taken over. Carry on where you \
    were. A tool call that was aborted may have had its effects, so check before you repeat it.";

/// How far back to look for the last thing that was said, past switches of agent and the like.
const RECENT: u64 = 32;

/// A session's claim, in its actor's hands.
pub(super) struct Seat {
    tenure: Box<dyn Tenure>,
    /// Wakes the actor when the claim is lost, so that it stops the execution.
    _alarm: AbortOnDropHandle<()>,
}

impl Seat {
    fn new(ctx: &Context, id: &str, tenure: Box<dyn Tenure>) -> Self {
        let (lost, owned, id) = (tenure.lost().clone(), ctx.host(), id.to_owned());
        let alarm = ctx.tokio().spawn(async move {
            lost.cancelled().await;
            take_over(&owned, &id);
        });
        Self { tenure, _alarm: AbortOnDropHandle::new(alarm) }
    }

    /// Where a session's actor writes.
    pub fn store<'a>(seat: &'a Option<Self>, ctx: &'a Context) -> &'a Store {
        seat.as_ref().map_or(ctx.store(), |seat| seat.tenure.store())
    }

    /// A session that has just been read, with what its last owner left undone made due.
    pub async fn inherit(
        seat: &Option<Self>,
        ledger: Ledger<'_>,
        mut read: Option<Record>,
    ) -> Result<Option<Record>, Error> {
        if let Some(record) = read.as_mut().filter(|record| record.head.goes_on)
            && seat.as_ref().is_some_and(|seat| seat.tenure.is_inherited())
        {
            resume(record, ledger).await?;
        }
        Ok(read)
    }
}

impl Session {
    /// Gives the letter back if it is to be served here. Otherwise it has been seen to.
    pub(super) async fn keep_or_pass(&mut self, letter: Letter) -> Option<Letter> {
        let Some(replicas) = self.ctx.store().replicas() else { return Some(letter) };
        match &self.seat {
            Some(seat) if seat.tenure.lost().is_cancelled() => self.give_up(),
            Some(_) => return Some(letter),
            None => {}
        }
        // The execution of an earlier tenure must end before another begins, or it could write under that one.
        let claim = match letter.command {
            Command::End { .. } => return Some(letter),
            Command::Wait if self.is_busy() => {
                send_again(&self.ctx, &self.id, letter.command, letter.reply);
                return None;
            }
            _ if self.is_busy() => replicas.id().and_then(|_| {
                Err(ErrorKind::Unavailable.because(format!("the session \"{}\" is being handed over", self.id)))
            }),
            _ => replicas.claim(&self.id).await,
        };
        match claim {
            Ok(Claim::Ours(tenure)) => {
                self.seat = Some(Seat::new(&self.ctx, &self.id, tenure));
                return Some(letter);
            }
            Ok(Claim::Theirs(owner)) => forward(&self.ctx, &self.id, owner, letter.command, letter.reply),
            Err(error) => drop(letter.reply.send(Err(error))),
        }
        None
    }

    /// Forgets the session, and leaves it to whichever replica claims it next.
    pub(super) fn give_up(&mut self) {
        self.forget();
        if let Some(mut seat) = self.seat.take() {
            seat.tenure.settle(false);
            self.waiters.drain(..).for_each(|waiter| send_again(&self.ctx, &self.id, Command::Wait, waiter));
        }
    }

    /// What shutdown interrupts goes on elsewhere, and what a user interrupts does not.
    pub(super) fn note_whether_it_goes_on(&mut self, answer: &Result<Answer, Error>) {
        let (is_running, is_closing) = (self.is_busy() && !self.is_interrupted(), self.ctx.is_closing());
        let Some(Seat { tenure, .. }) = &mut self.seat else { return };
        let Some(Record { head, inbox, is_dirty, .. }) = &mut self.record else {
            return tenure.settle(answer.as_ref().err().is_none_or(|error| error.kind() == ErrorKind::NotFound));
        };
        let goes_on = is_running || inbox.has_due() || (is_closing && head.goes_on);
        *is_dirty |= std::mem::replace(&mut head.goes_on, goes_on) != goes_on;
        tenure.settle(!goes_on);
    }
}

/// A command on its way to another replica.
#[derive(Clone, Serialize, Deserialize)]
struct Forwarded {
    session: String,
    command: Command,
}

fn to_json(value: &impl Serialize) -> Result<Box<RawValue>, Error> {
    to_raw_value(value).map_err(|error| ErrorKind::Errored.because(error))
}

/// Serves the commands that other replicas pass on.
pub(crate) struct ForReplicas(pub Context);

impl SessionHost for ForReplicas {
    fn answer(&self, forwarded: &RawValue) -> BoxFuture<'static, Result<Box<RawValue>, Error>> {
        // The parser's own words could quote a secret.
        let Ok(Forwarded { session, command }) = serde_json::from_str(forwarded.get()) else {
            let unreadable =
                ErrorKind::Invalid.because("a replica cannot read a command; do they run the same version?");
            return std::future::ready(Err(unreadable)).boxed();
        };
        let (is_wait, ctx) = (matches!(command, Command::Wait), self.0.clone());
        let answer = directory::send(&ctx, &session, command);
        async move {
            let answer = answer.await;
            // A session that shutdown has interrupted is not done. The asker tries again once this replica has gone.
            if is_wait && ctx.is_closing() {
                std::future::pending::<()>().await;
            }
            to_json(&answer?)
        }
        .boxed()
    }

    fn take_over(&self, name: &str) -> bool {
        let is_session = super::ledger::check_id("ses", name).is_ok();
        if is_session {
            take_over(&self.0, name);
        }
        is_session
    }
}

/// Sends a command to the session's owner, and again to the next one if that goes away before it answers.
fn forward(ctx: &Context, id: &str, owner: ReplicaId, mut command: Command, mut reply: Reply) {
    // So that input which is sent twice is admitted once.
    if let Command::Admit { has_chosen_id, .. } = &mut command {
        *has_chosen_id = true;
    }
    let forwarded = match to_json(&Forwarded { session: id.into(), command: command.clone() }) {
        Ok(forwarded) => forwarded,
        Err(error) => return drop(reply.send(Err(error))),
    };
    let (asked, host, id) = (replica::ask_session_owner::<Answer>(ctx, owner, forwarded), ctx.host(), id.to_owned());
    ctx.tokio().spawn(async move {
        let answer = tokio::select! {
            answer = asked => answer,
            () = reply.closed(), if matches!(command, Command::Wait) => return,
        };
        match answer.transpose() {
            Some(answer) => drop(reply.send(answer)),
            None => send_again(&host, &id, command, reply),
        }
    });
}

/// Puts off a command while the session has no owner.
fn send_again(ctx: &Context, id: &str, command: Command, reply: Reply) {
    let (owned, id) = (ctx.host(), id.to_owned());
    ctx.tokio().spawn(async move {
        tokio::time::sleep(replica::RETRY).await;
        drop(reply.send(directory::send(&owned, &id, command).await));
    });
}

/// Reading an abandoned session claims it, and sets it going if it should be.
fn take_over(ctx: &Context, id: &str) {
    if ctx.is_ready() && !ctx.is_closing() {
        drop(directory::send(ctx, id, Command::Get));
    }
}

/// Makes due what the last owner left undone: the inbox, and the turn if the model had not had its last word.
async fn resume(record: &mut Record, ledger: Ledger<'_>) -> Result<(), Error> {
    record.inbox.set_due(true);
    let (session_id, length) = (record.head.info.id.clone(), record.head.length);
    let is_mid_turn = |message: &SessionMessage| match &message.body {
        MessageBody::User(_) | MessageBody::Synthetic(_) => Some(true),
        MessageBody::Assistant(answer) => Some(answer.error.is_some() || answer.calls().next().is_some()),
        _ => None,
    };
    let recent = ledger.messages(&session_id, length.saturating_sub(RECENT)..length).await?;
    let steers = |item: &InboxItem| item.delivery == Delivery::Steer && item.message().is_some();
    if recent.iter().rev().find_map(is_mid_turn) != Some(true)
        || record.inbox.items().any(steers)
        || record.inbox.check_room().is_err()
    {
        return Ok(());
    }
    let input = Input::Synthetic(Said { text: CARRY_ON.into(), ..Said::default() });
    let item =
        InboxItem { id: id::ascending("msg"), session_id, time: Span::begin(), input, delivery: Delivery::Steer };
    record.admit(&item, false, true, 0)
}
