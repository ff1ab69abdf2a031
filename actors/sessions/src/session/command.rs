//! The commands of a session's actor. They are plain data, so that they can also be sent to another replica.

use std::sync::Arc;

use hookyard_api::hook::events::{Failure, ModelRef};
use serde::{Deserialize, Serialize};

use super::{InboxItem, Outcome, SessionInfo, SessionMessage, SessionUpdate, Spent};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Command {
    Create(Box<SessionInfo>),
    /// Changes nothing. Afterwards the store has all that the actor knows.
    Get,
    /// Answered with the items that are waiting.
    Inbox,
    Update(SessionUpdate),
    SwitchAgent(String),
    SwitchModel(ModelRef),
    /// Answered with the item. If the sender chose its id and has used that before, it is the earlier item.
    Admit {
        item: Box<InboxItem>,
        has_chosen_id: bool,
        resume: bool,
        depth: u32,
    },
    /// With `resume`, what is in the inbox runs next. Otherwise it waits for the next prompt.
    Interrupt {
        resume: bool,
    },
    /// Answered once the session is idle.
    Wait,
    Remove,
    /// Gives the session a title unless it has one by now.
    #[serde(rename = "Name")]
    SetTitleIfMissing(String),
    /// Adds the cost and tokens of a model call that left no message.
    #[serde(rename = "Charge")]
    AddUsage(Spent),

    // The rest come from the session's own execution.
    /// Notes the hash of the system prompt.
    #[serde(rename = "Instruct")]
    SetInstructionsHash(String),
    /// Answered with the items that went into the history.
    Deliver {
        between_turns: bool,
    },
    /// Adds a message, or replaces the one that was added unfinished.
    Record {
        message: Box<SessionMessage>,
        durably: bool,
    },
    End {
        outcome: Outcome,
        error: Option<Failure>,
    },
}

impl Command {
    /// Whether the answer waits for the disk. An execution waits only before it runs tools and when it ends.
    pub fn is_durable(&self) -> bool {
        !matches!(
            self,
            Self::AddUsage(_)
                | Self::SetInstructionsHash(_)
                | Self::Deliver { .. }
                | Self::Record { durably: false, .. }
        )
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Answer {
    /// The session as the command left it.
    pub info: Arc<SessionInfo>,
    /// The inbox items that the command was about.
    pub items: Vec<InboxItem>,
    /// For delivered items: how many hooks and tools deep their senders were, at most.
    pub depth: u32,
}
