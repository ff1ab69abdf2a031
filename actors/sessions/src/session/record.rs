//! A session that exists: what each change does to it, to the store and to the event stream.

use std::sync::Arc;

use hookyard_api::hook::events::{Failure, ModelRef};
use hookyard_api::storage::Store;
use hookyard_kernel::{Error, id};
use serde_json::{Value, json};

use super::inbox::{Inbox, Waiting};
use super::storage::{Batch, Head, Keys, StoredSessions, list_keys};
use super::{Compaction, InboxItem, MessageBody, Outcome, SessionInfo, SessionMessage, SessionUpdate, Spent};

pub(super) struct Record {
    pub head: Head,
    pub inbox: Inbox,
    /// The keys under which the store lists it.
    pub list_keys: Vec<String>,
    batch: Batch,
    /// Whether there are changes that the store does not have.
    pub is_dirty: bool,
    /// Events that are published when the command is answered.
    pub events: Vec<(&'static str, Value)>,
}

impl Record {
    pub fn create(info: SessionInfo) -> Self {
        let mut created = json!(info);
        created["slug"] = json!(info.id);
        created["version"] = json!(env!("CARGO_PKG_VERSION"));
        let head = Head {
            info: info.into(),
            length: 0,
            context: 0,
            unfinished: None,
            admitted: 0,
            instructions: None,
            should_resume: false,
        };
        let mut record = Self::new(head);
        record.queue_event("session.created", created);
        record
    }

    /// Reads a session. If it is marked busy, its process was killed, and what it was doing is marked interrupted.
    pub async fn load(stored: StoredSessions<'_>, id: &str) -> Result<Option<Self>, Error> {
        let Some(head) = stored.get::<Head>(&Keys(id).head()).await? else { return Ok(None) };
        let mut record = Self::new(head);
        for (position, item) in stored.inbox(id).await? {
            record.inbox.push(Waiting { position, item, is_due: false, depth: 0 });
        }
        if let Some(position) = record.head.unfinished
            && let Some(mut message) = stored.get::<SessionMessage>(&Keys(id).message(position)).await?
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
            list_keys: list_keys(&head.info),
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
            for key in self.list_keys.drain(..) {
                self.batch.remove(key);
            }
            self.list_keys = list_keys(&self.head.info);
            for key in &self.list_keys {
                self.batch.set(key.clone(), &self.head.info)?;
            }
        }
        self.batch.commit(store).await
    }

    pub fn update(&mut self, SessionUpdate { title, metadata, permissions, archived }: SessionUpdate) {
        if let Some(title) = title {
            self.queue_event("session.renamed", json!({ "title": title }));
            self.touch().title = Some(title);
        }
        if let Some(metadata) = metadata {
            self.queue_event("session.metadata.updated", json!({ "metadata": metadata }));
            self.touch().metadata = Some(metadata);
        }
        if let Some(permissions) = permissions {
            self.queue_event("session.permissions", json!({ "permissions": permissions }));
            self.touch().permissions = Some(permissions);
        }
        if let Some(archived) = archived {
            self.touch().time.archived = if archived { Some(id::now()) } else { None };
        }
    }

    pub fn switch_agent(&mut self, agent: String) -> Result<(), Error> {
        let previous = self.touch().agent.replace(agent.clone());
        self.queue_event("session.agent.selected", json!({ "agent": agent, "previous": previous }));
        self.add(&SessionMessage::new(MessageBody::AgentSwitched { agent, previous }))
    }

    pub fn switch_model(&mut self, model: ModelRef) -> Result<(), Error> {
        let previous = self.touch().model.replace(model.clone());
        self.queue_event("session.model.selected", json!({ "model": model, "previous": previous }));
        self.add(&SessionMessage::new(MessageBody::ModelSwitched { model, previous }))
    }

    pub fn admit(&mut self, item: &InboxItem, has_chosen_id: bool, is_due: bool, depth: u32) -> Result<(), Error> {
        self.inbox.check_capacity()?;
        let position = self.head.admitted;
        self.batch.set(self.keys().inbox(position), &(position, item))?;
        if has_chosen_id {
            self.batch.set(self.keys().admitted(&item.id), item)?;
        }
        self.head.admitted += 1;
        self.touch();
        self.queue_event("session.inbox.enqueued", json!({ "inboxID": item.id, "item": item }));
        self.inbox.push(Waiting { position, item: item.clone(), is_due, depth });
        Ok(())
    }

    pub fn deliver(&mut self, between_turns: bool) -> Result<Vec<Waiting>, Error> {
        let taken = self.inbox.take(between_turns);
        for Waiting { position, item, .. } in &taken {
            self.batch.remove(self.keys().inbox(*position));
            if let Some(message) = item.message() {
                self.add(&message)?;
            }
            self.queue_event("session.inbox.delivered", json!({ "inboxID": item.id }));
        }
        Ok(taken)
    }

    /// Adds a message. An answer takes the place of the unfinished one, which is an earlier state of itself.
    pub fn add(&mut self, message: &SessionMessage) -> Result<(), Error> {
        let mut position = self.head.length;
        match message.body {
            MessageBody::Assistant(_) => {
                position = self.head.unfinished.unwrap_or(position);
                self.head.unfinished = if message.time.completed.is_none() { Some(position) } else { None };
            }
            MessageBody::Compaction(Compaction::Completed { .. }) => self.head.context = position,
            _ => {}
        }
        self.head.length = self.head.length.max(position + 1);
        self.is_dirty = true;
        self.batch.set(self.keys().message(position), message)?;
        match &message.body {
            MessageBody::Assistant(answer) if message.time.completed.is_some() => self.add_usage(answer.spent),
            MessageBody::Compaction(Compaction::Completed { spent, .. }) => self.add_usage(*spent),
            _ => {}
        }
        Ok(())
    }

    pub fn add_usage(&mut self, spent: Spent) {
        self.touch().spent += spent;
        self.queue_event("session.usage.updated", json!(self.head.info.spent));
    }

    pub fn set_instructions_hash(&mut self, hash: String) {
        if self.head.instructions.as_ref() != Some(&hash) {
            self.queue_event("session.instructions.updated", json!({ "delta": { "system": hash } }));
            self.head.instructions = Some(hash);
        }
    }

    pub fn begin(&mut self) {
        self.touch().time.busy = Some(id::now());
        self.queue_event("session.execution.started", json!({}));
    }

    /// Records the end of an execution. If it was interrupted, `reason` says by whom.
    pub fn end(&mut self, outcome: Outcome, error: Option<Failure>, reason: &str) -> Result<(), Error> {
        let info = self.touch();
        info.outcome = Some(outcome);
        info.time.busy = None;
        info.time.idle = Some(id::now());
        self.head.unfinished = None;
        match outcome {
            Outcome::Succeeded => self.queue_event("session.execution.succeeded", json!({})),
            Outcome::Failed => self.queue_event("session.execution.failed", json!({ "error": error })),
            Outcome::Interrupted => self.queue_event("session.execution.interrupted", json!({ "reason": reason })),
        }
        self.add(&SessionMessage::new(MessageBody::Idle { outcome, error }))
    }

    /// Gives the session's info for a change, and marks the session as updated now.
    fn touch(&mut self) -> &mut SessionInfo {
        self.is_dirty = true;
        let info = Arc::make_mut(&mut self.head.info);
        info.time.updated = id::now();
        info
    }

    fn queue_event(&mut self, event: &'static str, data: Value) {
        self.is_dirty = true;
        self.events.push((event, data));
    }

    fn keys(&self) -> Keys<'_> {
        Keys(&self.head.info.id)
    }
}
