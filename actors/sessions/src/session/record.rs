//! A session that exists: what each change does to it, to the store and to the event stream.

use std::sync::Arc;

use hookyard_api::hook::events::{Failure, ModelRef};
use hookyard_api::storage::Store;
use hookyard_kernel::{Error, id};
use serde_json::{Value, json};

use super::inbox::{Inbox, Waiting};
use super::ledger::{Batch, Head, Keys, Ledger, places};
use super::{Compaction, InboxItem, MessageBody, Outcome, SessionInfo, SessionMessage, SessionUpdate, Spent};

pub(super) struct Record {
    pub head: Head,
    pub inbox: Inbox,
    /// The keys under which the store lists it.
    pub listed: Vec<String>,
    batch: Batch,
    /// Whether there are changes that the store does not have.
    pub is_dirty: bool,
    /// Events that are published when the command is answered.
    pub events: Vec<(&'static str, Value)>,
}

impl Record {
    pub fn create(info: SessionInfo) -> Self {
        let mut created = json!(info);
        (created["slug"], created["version"]) = (json!(info.id), json!(env!("CARGO_PKG_VERSION")));
        let head = Head {
            info: info.into(),
            length: 0,
            context: 0,
            unfinished: None,
            admitted: 0,
            instructions: None,
            goes_on: false,
        };
        let mut record = Self::new(head);
        record.note("session.created", created);
        record
    }

    /// Reads a session. If it is marked busy, its process was killed, and what it was doing is marked interrupted.
    pub async fn load(ledger: Ledger<'_>, id: &str) -> Result<Option<Self>, Error> {
        let Some(head) = ledger.get::<Head>(&Keys(id).head()).await? else { return Ok(None) };
        let mut record = Self::new(head);
        for (position, item) in ledger.inbox(id).await? {
            record.inbox.push(Waiting { position, item, is_due: false, depth: 0 });
        }
        if let Some(position) = record.head.unfinished
            && let Some(mut message) = ledger.get::<SessionMessage>(&Keys(id).message(position)).await?
            && let MessageBody::Assistant(answer) = &mut message.body
        {
            answer.abandon(&Failure::new("aborted", "hookyard stopped during this call, which may have had effects"));
            message.time.end();
            record.add(&message)?;
        }
        if record.head.info.time.busy.is_some() {
            record.end(Outcome::Interrupted, None, "shutdown")?;
        }
        Ok(Some(record))
    }

    fn new(head: Head) -> Self {
        Self {
            listed: places(&head.info),
            head,
            inbox: Inbox::default(),
            batch: Batch::default(),
            is_dirty: false,
            events: Vec::new(),
        }
    }

    pub async fn commit(&mut self, store: &Store) -> Result<(), Error> {
        if std::mem::take(&mut self.is_dirty) {
            self.batch.set(self.keys().head(), &self.head)?;
            self.listed.drain(..).for_each(|key| self.batch.remove(key));
            self.listed = places(&self.head.info);
            self.listed.iter().try_for_each(|key| self.batch.set(key.clone(), &self.head.info))?;
        }
        self.batch.commit(store).await
    }

    pub fn update(&mut self, SessionUpdate { title, metadata, permissions, archived }: SessionUpdate) {
        if let Some(title) = title {
            self.note("session.renamed", json!({ "title": title }));
            self.touch().title = Some(title);
        }
        if let Some(metadata) = metadata {
            self.note("session.metadata.updated", json!({ "metadata": metadata }));
            self.touch().metadata = Some(metadata);
        }
        if let Some(permissions) = permissions {
            self.note("session.permissions", json!({ "permissions": permissions }));
            self.touch().permissions = Some(permissions);
        }
        if let Some(archived) = archived {
            self.touch().time.archived = archived.then(id::now);
        }
    }

    pub fn switch_agent(&mut self, agent: String) -> Result<(), Error> {
        let previous = self.touch().agent.replace(agent.clone());
        self.note("session.agent.selected", json!({ "agent": agent, "previous": previous }));
        self.add(&SessionMessage::new(MessageBody::AgentSwitched { agent, previous }))
    }

    pub fn switch_model(&mut self, model: ModelRef) -> Result<(), Error> {
        let previous = self.touch().model.replace(model.clone());
        self.note("session.model.selected", json!({ "model": model, "previous": previous }));
        self.add(&SessionMessage::new(MessageBody::ModelSwitched { model, previous }))
    }

    pub fn admit(&mut self, item: &InboxItem, has_chosen_id: bool, is_due: bool, depth: u32) -> Result<(), Error> {
        self.inbox.check_room()?;
        let position = self.head.admitted;
        self.batch.set(self.keys().inbox(position), &(position, item))?;
        if has_chosen_id {
            self.batch.set(self.keys().admitted(&item.id), item)?;
        }
        self.head.admitted += 1;
        self.touch();
        self.note("session.inbox.enqueued", json!({ "inboxID": item.id, "item": item }));
        self.inbox.push(Waiting { position, item: item.clone(), is_due, depth });
        Ok(())
    }

    pub fn deliver(&mut self, between_turns: bool) -> Result<Vec<Waiting>, Error> {
        let taken = self.inbox.take(between_turns);
        for Waiting { position, item, .. } in &taken {
            self.batch.remove(self.keys().inbox(*position));
            item.message().map_or(Ok(()), |message| self.add(&message))?;
            self.note("session.inbox.delivered", json!({ "inboxID": item.id }));
        }
        Ok(taken)
    }

    /// Adds a message. An answer takes the place of the unfinished one, which is an earlier state of itself.
    pub fn add(&mut self, message: &SessionMessage) -> Result<(), Error> {
        let mut position = self.head.length;
        match message.body {
            MessageBody::Assistant(_) => {
                position = self.head.unfinished.unwrap_or(position);
                self.head.unfinished = message.time.completed.is_none().then_some(position);
            }
            MessageBody::Compaction(Compaction::Completed { .. }) => self.head.context = position,
            _ => {}
        }
        (self.head.length, self.is_dirty) = (self.head.length.max(position + 1), true);
        self.batch.set(self.keys().message(position), message)?;
        match &message.body {
            MessageBody::Assistant(answer) if message.time.completed.is_some() => self.charge(answer.spent),
            MessageBody::Compaction(Compaction::Completed { spent, .. }) => self.charge(*spent),
            _ => {}
        }
        Ok(())
    }

    pub fn charge(&mut self, spent: Spent) {
        self.touch().spent += spent;
        self.note("session.usage.updated", json!(self.head.info.spent));
    }

    pub fn instruct(&mut self, hash: String) {
        if self.head.instructions.as_ref() != Some(&hash) {
            self.note("session.instructions.updated", json!({ "delta": { "system": hash } }));
            self.head.instructions = Some(hash);
        }
    }

    pub fn begin(&mut self) {
        self.touch().time.busy = Some(id::now());
        self.note("session.execution.started", json!({}));
    }

    /// `reason` says who interrupted, if somebody did.
    pub fn end(&mut self, outcome: Outcome, error: Option<Failure>, reason: &str) -> Result<(), Error> {
        let info = self.touch();
        (info.outcome, info.time.busy, info.time.idle) = (Some(outcome), None, Some(id::now()));
        self.head.unfinished = None;
        match outcome {
            Outcome::Succeeded => self.note("session.execution.succeeded", json!({})),
            Outcome::Failed => self.note("session.execution.failed", json!({ "error": error })),
            Outcome::Interrupted => self.note("session.execution.interrupted", json!({ "reason": reason })),
        }
        self.add(&SessionMessage::new(MessageBody::Idle { outcome, error }))
    }

    fn touch(&mut self) -> &mut SessionInfo {
        self.is_dirty = true;
        let info = Arc::make_mut(&mut self.head.info);
        info.time.updated = id::now();
        info
    }

    fn note(&mut self, event: &'static str, data: Value) {
        self.is_dirty = true;
        self.events.push((event, data));
    }

    fn keys(&self) -> Keys<'_> {
        Keys(&self.head.info.id)
    }
}
