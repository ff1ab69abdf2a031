//! Input that has been admitted and has not reached the model, and the rules for when it does.

use std::collections::VecDeque;

use hookyard_api::hook::events::Delivery;
use hookyard_kernel::{Error, ErrorKind};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{MessageBody, SessionMessage, Span, UserInput};

/// The most items that wait in one session's inbox.
pub const MAX_INBOX: usize = 1024;

/// Input that has been admitted.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct InboxItem {
    /// The id that its message will have.
    pub id: String,
    /// The session.
    #[serde(rename = "sessionID")]
    pub session_id: String,
    /// When it was admitted.
    pub time: Span,
    /// What it is.
    #[serde(flatten)]
    pub input: Input,
    /// When it reaches the model.
    pub delivery: Delivery,
}

/// The kinds of input.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", content = "payload", rename_all = "lowercase")]
pub enum Input {
    /// A prompt.
    User(UserInput),
    /// What a plugin says as the user.
    Synthetic(UserInput),
    /// A request to compact the history.
    Compaction {},
}

impl InboxItem {
    /// The message that delivery adds. That of a compaction is added when it ends.
    pub(super) fn message(&self) -> Option<SessionMessage> {
        let body = match self.input.clone() {
            Input::User(content) => MessageBody::User(content),
            Input::Synthetic(content) => MessageBody::Synthetic(content),
            Input::Compaction {} => return None,
        };
        Some(SessionMessage { id: self.id.clone(), time: Span::begin(), body })
    }

    fn is_compaction(&self) -> bool {
        matches!(self.input, Input::Compaction {})
    }
}

pub(super) struct Waiting {
    /// Its place in the store.
    pub position: u64,
    pub item: InboxItem,
    /// Whether it makes the session run. An item that is not due waits until one that is due arrives.
    pub is_due: bool,
    /// How many hooks and tools its sender was inside.
    pub depth: u32,
}

/// Oldest first.
#[derive(Default)]
pub(super) struct Inbox(VecDeque<Waiting>);

impl Inbox {
    pub fn check_capacity(&self) -> Result<(), Error> {
        if self.0.len() < MAX_INBOX {
            return Ok(());
        }
        Err(ErrorKind::Overloaded.because(format!("{MAX_INBOX} messages are waiting in the session's inbox")))
    }

    /// Adds an item. If it is due, the items before it become due too, unless it is only a request to compact.
    pub fn push(&mut self, waiting: Waiting) {
        if waiting.is_due && !waiting.item.is_compaction() {
            self.set_due(true);
        }
        self.0.push_back(waiting);
    }

    pub fn set_due(&mut self, is_due: bool) {
        for waiting in &mut self.0 {
            waiting.is_due = is_due;
        }
    }

    pub fn has_due(&self) -> bool {
        self.0.iter().any(|waiting| waiting.is_due)
    }

    pub fn items(&self) -> impl Iterator<Item = &InboxItem> {
        self.0.iter().map(|waiting| &waiting.item)
    }

    /// Takes the items for the next request to the model. A request to compact is always taken by itself.
    ///
    /// During a turn, these are the steering items up to the next compaction. Between turns, the first queued item that
    /// is due is taken too if no steering item is due, and nothing is taken if no item is due.
    pub fn take(&mut self, between_turns: bool) -> Vec<Waiting> {
        let steers = |waiting: &Waiting| waiting.item.delivery == Delivery::Steer;
        let mut first_due = self.0.iter().position(|waiting| waiting.is_due && steers(waiting));
        if first_due.is_none() && between_turns {
            first_due = self.0.iter().position(|waiting| waiting.is_due);
            if first_due.is_none() {
                return Vec::new();
            }
        }
        if let Some(at) = first_due
            && self.0[at].item.is_compaction()
            && let Some(compaction) = self.0.remove(at)
        {
            return vec![compaction];
        }
        let mut taken = Vec::new();
        let mut is_past_compaction = false;
        for (at, waiting) in std::mem::take(&mut self.0).into_iter().enumerate() {
            if steers(&waiting) && waiting.item.is_compaction() {
                is_past_compaction = true;
            }
            if Some(at) == first_due || (steers(&waiting) && !is_past_compaction) {
                taken.push(waiting);
            } else {
                self.0.push_back(waiting);
            }
        }
        taken
    }
}
