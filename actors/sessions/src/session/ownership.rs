//! Which replica runs a session. Its actor works only while it holds the session's claim, and otherwise forwards
//! commands to the replica that does.
//!
//! The store refuses writes under a claim that has been lost, and tool calls are stored before they run. So a replica
//! that has lost the session without knowing it starts no tool, and the next owner knows of each call that may have
//! run.

use futures::FutureExt;
use futures::future::BoxFuture;
use hookyard_api::hook::events::Delivery;
use hookyard_api::replica::{self, Claim, ClaimGuard, ReplicaId, SessionHost};
use hookyard_api::storage::Store;
use hookyard_kernel::{Error, ErrorKind, id};
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use tokio_util::task::AbortOnDropHandle;

use super::actor::{CommandRequest, Reply};
use super::command::{Answer, Command};
use super::record::Record;
use super::state::Session;
use super::storage::StoredSessions;
use super::{InboxItem, Input, MessageBody, SessionMessage, Span, UserInput, registry};
use crate::Context;

/// What the model is told when its turn goes on elsewhere.
const RESUME_PROMPT: &str = "The server that ran this session stopped, and another has taken over. Carry on where you \
    were. A tool call that was aborted may have had its effects, so check before you repeat it.";

/// How many messages to search for the last prompt or answer. Others, such as a switch of agent, may follow that.
const RECENT_MESSAGES: u64 = 32;

/// This replica's claim on a session.
pub(super) struct Ownership {
    guard: Box<dyn ClaimGuard>,
    /// Wakes the actor when the claim is lost, so that it stops the execution.
    _watcher: AbortOnDropHandle<()>,
}

impl Ownership {
    fn new(ctx: &Context, id: &str, guard: Box<dyn ClaimGuard>) -> Self {
        let lost = guard.lost().clone();
        let host = ctx.host();
        let id = id.to_owned();
        let watcher = ctx.tokio().spawn(async move {
            lost.cancelled().await;
            take_over(&host, &id);
        });
        Self { guard, _watcher: AbortOnDropHandle::new(watcher) }
    }

    /// The store that a session's actor writes to. Under a claim, it refuses writes once the claim is lost.
    pub fn store<'a>(ownership: &'a Option<Self>, ctx: &'a Context) -> &'a Store {
        ownership.as_ref().map_or(ctx.store(), |ownership| ownership.guard.store())
    }

    /// If a session that has just been read comes from a replica that left work undone, makes that work due.
    pub async fn resume_if_inherited(&self, record: &mut Record, stored: StoredSessions<'_>) -> Result<(), Error> {
        if record.head.should_resume && self.guard.is_inherited() {
            resume(record, stored).await?;
        }
        Ok(())
    }
}

impl Session {
    /// Gives the request back if this replica is to serve it. Otherwise it has been forwarded, put off or refused.
    pub(super) async fn claim_or_forward(&mut self, request: CommandRequest) -> Option<CommandRequest> {
        let Some(replicas) = self.ctx.store().replicas() else { return Some(request) };
        match &self.ownership {
            Some(ownership) if ownership.guard.lost().is_cancelled() => self.release(),
            Some(_) => return Some(request),
            None => {}
        }
        // An execution that began under a lost claim must end before the session is claimed again. Otherwise it could
        // write under the new claim.
        let claim = match request.command {
            Command::End { .. } => return Some(request),
            Command::Wait if self.is_busy() => {
                send_again(&self.ctx, &self.id, request.command, request.reply);
                return None;
            }
            _ if self.is_busy() => match replicas.id() {
                Ok(_) => {
                    Err(ErrorKind::Unavailable.because(format!("the session \"{}\" is being handed over", self.id)))
                }
                Err(disconnected) => Err(disconnected),
            },
            _ => replicas.claim(&self.id).await,
        };
        match claim {
            Ok(Claim::Ours(guard)) => {
                self.ownership = Some(Ownership::new(&self.ctx, &self.id, guard));
                return Some(request);
            }
            Ok(Claim::Theirs(owner)) => forward(&self.ctx, &self.id, owner, request.command, request.reply),
            Err(error) => drop(request.reply.send(Err(error))),
        }
        None
    }

    /// Forgets the session, and leaves it to whichever replica claims it next.
    pub(super) fn release(&mut self) {
        self.forget();
        if let Some(mut ownership) = self.ownership.take() {
            ownership.guard.set_finished(false);
            for waiter in self.waiters.drain(..) {
                send_again(&self.ctx, &self.id, Command::Wait, waiter);
            }
        }
    }

    /// Records whether another replica should resume the session if this one goes away.
    ///
    /// Work that a shutdown interrupts is resumed. Work that a user interrupts is not.
    pub(super) fn update_should_resume(&mut self, answer: &Result<Answer, Error>) {
        let is_running = self.is_busy() && !self.is_interrupted();
        let is_closing = self.ctx.is_closing();
        let Some(Ownership { guard, .. }) = &mut self.ownership else { return };
        let Some(Record { head, inbox, is_dirty, .. }) = &mut self.record else {
            // A session that does not exist has nothing to resume. One that could not be read may have.
            let is_absent = match answer {
                Ok(_) => true,
                Err(error) => error.kind() == ErrorKind::NotFound,
            };
            guard.set_finished(is_absent);
            return;
        };
        let should_resume = is_running || inbox.has_due() || (is_closing && head.should_resume);
        if head.should_resume != should_resume {
            head.should_resume = should_resume;
            *is_dirty = true;
        }
        guard.set_finished(!should_resume);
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
pub(crate) struct ReplicaHandler(pub Context);

impl SessionHost for ReplicaHandler {
    fn answer(&self, forwarded: &RawValue) -> BoxFuture<'static, Result<Box<RawValue>, Error>> {
        // The parser's error is not passed on, because it could quote a secret.
        let Ok(Forwarded { session, command }) = serde_json::from_str(forwarded.get()) else {
            let unreadable =
                ErrorKind::Invalid.because("a replica cannot read a command; do they run the same version?");
            return std::future::ready(Err(unreadable)).boxed();
        };
        let is_wait = matches!(command, Command::Wait);
        let ctx = self.0.clone();
        let answer = registry::send(&ctx, &session, command);
        async move {
            let answer = answer.await;
            // A session that shutdown interrupted will be resumed elsewhere, so it is not idle yet. Without an answer,
            // the other replica asks the next owner once this one has gone.
            if is_wait && ctx.is_closing() {
                std::future::pending::<()>().await;
            }
            to_json(&answer?)
        }
        .boxed()
    }

    fn take_over(&self, name: &str) -> bool {
        let is_session = super::storage::check_id("ses", name).is_ok();
        if is_session {
            take_over(&self.0, name);
        }
        is_session
    }
}

/// Sends a command to the session's owner, and again to the next one if that goes away before it answers.
fn forward(ctx: &Context, id: &str, owner: ReplicaId, mut command: Command, mut reply: Reply) {
    // The command may be sent twice. Treating its id as chosen by the sender makes the owner admit it only once.
    if let Command::Admit { has_chosen_id, .. } = &mut command {
        *has_chosen_id = true;
    }
    let forwarded = match to_json(&Forwarded { session: id.into(), command: command.clone() }) {
        Ok(forwarded) => forwarded,
        Err(error) => return drop(reply.send(Err(error))),
    };
    let asked = replica::ask_session_owner::<Answer>(ctx, owner, forwarded);
    let host = ctx.host();
    let id = id.to_owned();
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

/// Sends a command again after a short wait, because the session has no owner now.
fn send_again(ctx: &Context, id: &str, command: Command, reply: Reply) {
    let host = ctx.host();
    let id = id.to_owned();
    ctx.tokio().spawn(async move {
        tokio::time::sleep(replica::RETRY).await;
        drop(reply.send(registry::send(&host, &id, command).await));
    });
}

/// Takes over an abandoned session. Any command makes its actor claim it and resume its work, so this sends `Get`.
fn take_over(ctx: &Context, id: &str) {
    if ctx.is_ready() && !ctx.is_closing() {
        drop(registry::send(ctx, id, Command::Get));
    }
}

/// Makes the inbox due. If the last owner stopped in the middle of a turn, this also tells the model to continue.
async fn resume(record: &mut Record, stored: StoredSessions<'_>) -> Result<(), Error> {
    record.inbox.set_due(true);
    let session_id = record.head.info.id.clone();
    let length = record.head.length;
    let is_mid_turn = |message: &SessionMessage| match &message.body {
        MessageBody::User(_) | MessageBody::Synthetic(_) => Some(true),
        MessageBody::Assistant(answer) => Some(answer.error.is_some() || answer.calls().next().is_some()),
        _ => None,
    };
    let recent = stored.messages(&session_id, length.saturating_sub(RECENT_MESSAGES)..length).await?;
    let steers = |item: &InboxItem| item.delivery == Delivery::Steer && item.message().is_some();
    if recent.iter().rev().find_map(is_mid_turn) != Some(true)
        || record.inbox.items().any(steers)
        || record.inbox.check_capacity().is_err()
    {
        return Ok(());
    }
    let input = Input::Synthetic(UserInput { text: RESUME_PROMPT.into(), ..UserInput::default() });
    let item =
        InboxItem { id: id::ascending("msg"), session_id, time: Span::begin(), input, delivery: Delivery::Steer };
    record.admit(&item, false, true, 0)
}
