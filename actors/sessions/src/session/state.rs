//! What a session's actor does with each command, and when it starts an execution.

use hookyard_kernel::{Error, ErrorKind};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::actor::{CommandRequest, Reply};
use super::command::{Answer, Command};
use super::ownership::Ownership;
use super::record::Record;
use super::registry::KeepAlive;
use super::storage::{Batch, Keys, StoredSessions};
use super::turn::{Execution, HistoryCache};
use super::{SessionUpdate, publish, unknown};
use crate::Context;

pub(super) struct Session {
    /// The host's own context: a session outlives the plugin that made it.
    pub ctx: Context,
    pub id: String,
    /// `None` until it is read, and if there is no such session.
    pub record: Option<Record>,
    running: Option<Running>,
    history_cache: HistoryCache,
    pub waiters: Vec<Reply>,
    /// `None` without replicas.
    pub ownership: Option<Ownership>,
}

struct Running {
    interrupt: CancellationToken,
    has_taken_input: bool,
}

impl Session {
    pub fn new(ctx: Context, id: String) -> Self {
        Self {
            ctx,
            id,
            record: None,
            running: None,
            history_cache: HistoryCache::default(),
            waiters: Vec::new(),
            ownership: None,
        }
    }

    pub fn exists(&self) -> bool {
        self.record.is_some()
    }

    pub fn is_busy(&self) -> bool {
        self.running.is_some()
    }

    pub fn is_interrupted(&self) -> bool {
        self.running.as_ref().is_some_and(|running| running.interrupt.is_cancelled())
    }

    pub fn is_dirty(&self) -> bool {
        self.record.as_ref().is_some_and(|record| record.is_dirty)
    }

    pub async fn serve(&mut self, request: CommandRequest) {
        let Some(CommandRequest { command, reply, keep_alive }) = self.claim_or_forward(request).await else { return };
        let is_durable = command.is_durable();
        let is_wait = matches!(command, Command::Wait);
        let mut answer = self.apply(command).await;
        self.start_if_due(keep_alive);
        self.update_should_resume(&answer);
        if is_durable && let Err(error) = self.commit().await {
            answer = Err(error);
        }
        if let Some(record) = &mut self.record {
            for (event, data) in record.events.drain(..) {
                publish(&self.ctx, &self.id, event, || data);
            }
        }
        if !self.is_busy() {
            for waiter in self.waiters.drain(..) {
                drop(waiter.send(answer.clone()));
            }
        } else if is_wait && answer.is_ok() {
            self.waiters.retain(|waiter| !waiter.is_closed());
            self.waiters.push(reply);
            return;
        }
        drop(reply.send(answer));
    }

    /// Writes the session's changes. If that fails, memory no longer matches the store. So the session is stopped and
    /// forgotten, and is later read again as if its process had been killed.
    pub async fn commit(&mut self) -> Result<(), Error> {
        let Some(record) = &mut self.record else { return Ok(()) };
        let outcome = record.commit(Ownership::store(&self.ownership, &self.ctx)).await;
        if let Err(error) = &outcome {
            tracing::error!(session = self.id, "cannot store the session: {error}");
            self.release();
        }
        outcome
    }

    /// Interrupts the execution, and drops what is in memory of the session.
    pub fn forget(&mut self) {
        if let Some(running) = &self.running {
            running.interrupt.cancel();
        }
        self.record = None;
        self.history_cache = HistoryCache::default();
    }

    async fn apply(&mut self, command: Command) -> Result<Answer, Error> {
        let stored = StoredSessions(self.ctx.store());
        // The session is not read again while an old execution still runs, or that could write to the new record.
        if self.record.is_none()
            && self.running.is_none()
            && let Some(mut record) = Record::load(stored, &self.id).await?
        {
            if let Some(ownership) = &self.ownership {
                ownership.resume_if_inherited(&mut record, stored).await?;
            }
            self.record = Some(record);
        }
        let ended = if matches!(command, Command::End { .. }) { self.running.take() } else { None };
        let record = match (&mut self.record, &command) {
            (Some(record), _) => record,
            (None, Command::Create(_)) if self.running.is_some() => {
                return Err(ErrorKind::Unavailable.because(format!("the session \"{}\" is being removed", self.id)));
            }
            (absent, Command::Create(info)) => absent.insert(Record::create((**info).clone())),
            (None, _) => {
                // If the store has failed, that is the real cause, and the session may well exist.
                self.ctx.store().health().await?;
                return Err(unknown(&self.id));
            }
        };
        let mut items = Vec::new();
        let mut depth = 0;
        match command {
            Command::Create(_) | Command::Get | Command::Wait => {}
            Command::Inbox => items.extend(record.inbox.items().cloned()),
            Command::Update(update) => record.update(update),
            Command::SwitchAgent(agent) => record.switch_agent(agent)?,
            Command::SwitchModel(model) => record.switch_model(model)?,
            Command::Admit { item, has_chosen_id, resume, depth } => {
                let key = Keys(&self.id).admitted(&item.id);
                let earlier = if has_chosen_id { stored.get(&key).await? } else { None };
                if earlier.is_none() {
                    record.admit(&item, has_chosen_id, resume, depth)?;
                } else if resume {
                    record.inbox.set_due(true);
                }
                items.push(earlier.unwrap_or(*item));
            }
            Command::Interrupt { resume } => {
                record.inbox.set_due(resume);
                if let Some(running) = &self.running {
                    running.interrupt.cancel();
                }
            }
            Command::Remove => {
                let info = record.head.info.clone();
                let list_keys = record.list_keys.clone();
                self.remove(list_keys).await?;
                return Ok(Answer { info, items, depth });
            }
            Command::SetTitleIfMissing(title) => {
                if record.head.info.title.is_none() {
                    record.update(SessionUpdate { title: Some(title), ..SessionUpdate::default() });
                }
            }
            Command::AddUsage(spent) => record.add_usage(spent),
            Command::SetInstructionsHash(hash) => record.set_instructions_hash(hash),
            // What arrives after an interrupt is for the next execution.
            Command::Deliver { between_turns } => {
                if let Some(running) = &mut self.running
                    && !running.interrupt.is_cancelled()
                {
                    for taken in record.deliver(between_turns)? {
                        depth = depth.max(taken.depth);
                        running.has_taken_input = true;
                        items.push(taken.item);
                    }
                }
            }
            Command::Record { message, .. } => record.add(&message)?,
            Command::End { outcome, error } => {
                // If the execution failed before it took any input, that input would start another that fails in the
                // same way, without end. So it waits for the next prompt.
                if error.is_some() && ended.is_some_and(|ended| !ended.has_taken_input) {
                    record.inbox.set_due(false);
                }
                record.end(outcome, error, if self.ctx.is_closing() { "shutdown" } else { "user" })?;
            }
        }
        Ok(Answer { info: record.head.info.clone(), items, depth })
    }

    async fn remove(&mut self, list_keys: Vec<String>) -> Result<(), Error> {
        let mut batch = Batch::default();
        for key in StoredSessions(self.ctx.store()).keys(&self.id).await? {
            batch.remove(key);
        }
        for key in list_keys {
            batch.remove(key);
        }
        batch.commit(Ownership::store(&self.ownership, &self.ctx)).await?;
        self.forget();
        self.ctx.permission().forget(&self.id);
        publish(&self.ctx, &self.id, "session.deleted", || json!({}));
        Ok(())
    }

    /// Starts an execution if input is due and none is running.
    ///
    /// The actor serves the execution's first command only after the current one has been stored. So the execution
    /// never acts on input that a crash could still lose.
    fn start_if_due(&mut self, keep_alive: KeepAlive) {
        let Some(record) = &mut self.record else { return };
        if record.inbox.has_due() && self.running.is_none() && !self.ctx.is_closing() {
            let interrupt = self.ctx.closing_token();
            record.begin();
            Execution::spawn(
                self.ctx.clone(),
                record.head.info.clone(),
                self.history_cache.clone(),
                interrupt.clone(),
                keep_alive,
            );
            self.running = Some(Running { interrupt, has_taken_input: false });
        }
    }
}
