//! Input that has been admitted and has not reached the model, and the rules for when it does.

use std::collections::VecDeque;

use hookyard_api::hook::events::Delivery;
use hookyard_kernel::{Error, ErrorKind};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{MessageBody, Said, SessionMessage, Span};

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
    User(Said),
    /// What a plugin says as the user.
    Synthetic(Said),
    /// A request to compact the history.
    Compaction {},
}

impl InboxItem {
    /// The message that delivery adds. That of a compaction is added when it ends.
    pub(super) fn message(&self) -> Option<SessionMessage> {
        let body = match self.input.clone() {
            Input::User(said) => MessageBody::User(said),
            Input::Synthetic(said) => MessageBody::Synthetic(said),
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
    /// Whether it keeps the session running. One that does not is parked, and goes along with one that does.
    pub is_due: bool,
    /// How many hooks and tools its sender was inside.
    pub depth: u32,
}

/// Oldest first.
#[derive(Default)]
pub(super) struct Inbox(VecDeque<Waiting>);

impl Inbox {
    pub fn check_room(&self) -> Result<(), Error> {
        if self.0.len() < MAX_INBOX {
            return Ok(());
        }
        Err(ErrorKind::Overloaded.because(format!("{MAX_INBOX} messages are waiting in the session's inbox")))
    }

    /// Input that is due makes due what was parked. A compaction is no reason to call the model, so it does not.
    pub fn push(&mut self, waiting: Waiting) {
        if waiting.is_due && !waiting.item.is_compaction() {
            self.set_due(true);
        }
        self.0.push_back(waiting);
    }

    pub fn set_due(&mut self, is_due: bool) {
        self.0.iter_mut().for_each(|waiting| waiting.is_due = is_due);
    }

    pub fn has_due(&self) -> bool {
        self.0.iter().any(|waiting| waiting.is_due)
    }

    pub fn items(&self) -> impl Iterator<Item = &InboxItem> {
        self.0.iter().map(|waiting| &waiting.item)
    }

    /// Takes what goes into the next request, or a compaction by itself.
    ///
    /// That is all that steers, up to the next compaction. Between turns, if none of that is due, it is also the first
    /// queued item; and nothing at all if nothing is due.
    pub fn take(&mut self, between_turns: bool) -> Vec<Waiting> {
        let steers = |waiting: &Waiting| waiting.item.delivery == Delivery::Steer;
        let lead = self.0.iter().position(|waiting| waiting.is_due && steers(waiting));
        let lead = lead.or_else(|| self.0.iter().position(|waiting| waiting.is_due && between_turns));
        match lead {
            None if between_turns => return Vec::new(),
            Some(lead) if self.0[lead].item.is_compaction() => return self.0.remove(lead).into_iter().collect(),
            _ => {}
        }
        let (mut taken, mut is_past_compaction) = (Vec::new(), false);
        for (at, waiting) in std::mem::take(&mut self.0).into_iter().enumerate() {
            is_past_compaction |= steers(&waiting) && waiting.item.is_compaction();
            if Some(at) == lead || (steers(&waiting) && !is_past_compaction) {
                taken.push(waiting);
            } else {
                self.0.push_back(waiting);
            }
        }
        taken
    }
}
