//! What a session's actor does with each command, and when it starts an execution.

use hookyard_kernel::{Error, ErrorKind};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::actor::{Letter, Reply};
use super::command::{Answer, Command};
use super::directory::Lease;
use super::ledger::{Batch, Keys, Ledger};
use super::record::Record;
use super::seat::Seat;
use super::turn::{Execution, Memory};
use super::{SessionUpdate, announce, unknown};
use crate::Context;

pub(super) struct Session {
    /// The host's own context: a session outlives the plugin that made it.
    pub ctx: Context,
    pub id: String,
    /// `None` until it is read, and if there is no such session.
    pub record: Option<Record>,
    running: Option<Running>,
    memory: Memory,
    pub waiters: Vec<Reply>,
    /// `None` without replicas.
    pub seat: Option<Seat>,
}

struct Running {
    interrupt: CancellationToken,
    has_taken_input: bool,
}

impl Session {
    pub fn new(ctx: Context, id: String) -> Self {
        Self { ctx, id, record: None, running: None, memory: Memory::default(), waiters: Vec::new(), seat: None }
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

    pub async fn serve(&mut self, letter: Letter) {
        let Some(Letter { command, reply, lease }) = self.keep_or_pass(letter).await else { return };
        let (is_durable, is_wait) = (command.is_durable(), matches!(command, Command::Wait));
        let mut answer = self.obey(command).await;
        self.start_if_due(lease);
        self.note_whether_it_goes_on(&answer);
        if is_durable && let Err(error) = self.commit().await {
            answer = Err(error);
        }
        for (event, data) in self.record.iter_mut().flat_map(|record| record.events.drain(..)) {
            announce(&self.ctx, &self.id, event, || data);
        }
        if !self.is_busy() {
            self.waiters.drain(..).for_each(|waiter| drop(waiter.send(answer.clone())));
        } else if is_wait && answer.is_ok() {
            self.waiters.retain(|waiter| !waiter.is_closed());
            return self.waiters.push(reply);
        }
        drop(reply.send(answer));
    }

    /// After a failure the store is behind, so the session stops, and is read again as if its process had been killed.
    pub async fn commit(&mut self) -> Result<(), Error> {
        let Some(record) = &mut self.record else { return Ok(()) };
        record.commit(Seat::store(&self.seat, &self.ctx)).await.inspect_err(|error| {
            tracing::error!(session = self.id, "cannot store the session: {error}");
            self.give_up();
        })
    }

    pub fn forget(&mut self) {
        self.running.iter().for_each(|running| running.interrupt.cancel());
        (self.record, self.memory) = (None, Memory::default());
    }

    async fn obey(&mut self, command: Command) -> Result<Answer, Error> {
        let ledger = Ledger(self.ctx.store());
        // An execution whose record has gone must not write to one that took its place.
        if self.record.is_none() && self.running.is_none() {
            self.record = Seat::inherit(&self.seat, ledger, Record::load(ledger, &self.id).await?).await?;
        }
        let ended = self.running.take_if(|_| matches!(command, Command::End { .. }));
        let record = match (&mut self.record, &command) {
            (Some(record), _) => record,
            (None, Command::Create(_)) if self.running.is_some() => {
                return Err(ErrorKind::Unavailable.because(format!("the session \"{}\" is being removed", self.id)));
            }
            (absent, Command::Create(info)) => absent.insert(Record::create((**info).clone())),
            (None, _) => return Err(self.ctx.store().health().await.err().unwrap_or_else(|| unknown(&self.id))),
        };
        let (mut items, mut depth) = (Vec::new(), 0);
        match command {
            Command::Create(_) | Command::Get | Command::Wait => {}
            Command::Inbox => items.extend(record.inbox.items().cloned()),
            Command::Update(update) => record.update(update),
            Command::SwitchAgent(agent) => record.switch_agent(agent)?,
            Command::SwitchModel(model) => record.switch_model(model)?,
            Command::Admit { item, has_chosen_id, resume, depth } => {
                let key = Keys(&self.id).admitted(&item.id);
                let earlier = if has_chosen_id { ledger.get(&key).await? } else { None };
                if earlier.is_none() {
                    record.admit(&item, has_chosen_id, resume, depth)?;
                } else if resume {
                    record.inbox.set_due(true);
                }
                items.push(earlier.unwrap_or(*item));
            }
            Command::Interrupt { resume } => {
                record.inbox.set_due(resume);
                self.running.iter().for_each(|running| running.interrupt.cancel());
            }
            Command::Remove => {
                let (info, listed) = (record.head.info.clone(), record.listed.clone());
                return self.remove(listed).await.map(|()| Answer { info, items, depth });
            }
            Command::Name(title) => {
                let title = record.head.info.title.is_none().then_some(title);
                record.update(SessionUpdate { title, ..SessionUpdate::default() });
            }
            Command::Charge(spent) => record.charge(spent),
            Command::Instruct(hash) => record.instruct(hash),
            // What arrives after an interrupt is for the next execution.
            Command::Deliver { between_turns } => {
                if let Some(running) = self.running.as_mut().filter(|running| !running.interrupt.is_cancelled()) {
                    for taken in record.deliver(between_turns)? {
                        (depth, running.has_taken_input) = (depth.max(taken.depth), true);
                        items.push(taken.item);
                    }
                }
            }
            Command::Record { message, .. } => record.add(&message)?,
            Command::End { outcome, error } => {
                // An execution that failed before it took anything would be followed by one that does the same.
                if error.is_some() && ended.is_some_and(|ended| !ended.has_taken_input) {
                    record.inbox.set_due(false);
                }
                record.end(outcome, error, if self.ctx.is_closing() { "shutdown" } else { "user" })?;
            }
        }
        Ok(Answer { info: record.head.info.clone(), items, depth })
    }

    async fn remove(&mut self, listed: Vec<String>) -> Result<(), Error> {
        let mut batch = Batch::default();
        Ledger(self.ctx.store()).keys(&self.id).await?.into_iter().for_each(|key| batch.remove(key));
        listed.into_iter().for_each(|key| batch.remove(key));
        batch.commit(Seat::store(&self.seat, &self.ctx)).await?;
        self.forget();
        self.ctx.permission().forget(&self.id);
        announce(&self.ctx, &self.id, "session.deleted", || json!({}));
        Ok(())
    }

    /// The execution's first command is served after the one under way, so it runs on nothing that is not yet stored.
    fn start_if_due(&mut self, lease: Lease) {
        let Some(record) = self.record.as_mut().filter(|record| record.inbox.has_due()) else { return };
        if self.running.is_none() && !self.ctx.is_closing() {
            let interrupt = self.ctx.closing_token();
            record.begin();
            Execution::spawn(self.ctx.clone(), record.head.info.clone(), self.memory.clone(), interrupt.clone(), lease);
            self.running = Some(Running { interrupt, has_taken_input: false });
        }
    }
}
