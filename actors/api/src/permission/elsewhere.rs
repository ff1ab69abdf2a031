//! A request waits on the replica that made it, while whoever replies may be connected to any.

use std::time::Duration;

use hookyard_kernel::Error;
use serde::{Deserialize, Serialize};

use super::{Permissions, Reply, Request};
use crate::replica::{self, Question};

/// How often a waiting request makes sure that somebody still attends on another replica.
const ROLL_CALL: Duration = Duration::from_secs(2);

/// What a replica asks of the others.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Inquiry {
    Attendance,
    Waiting { session_id: Option<String> },
    Reply { id: String, reply: Reply, message: Option<String> },
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Findings {
    /// Whether somebody attends there, or the reply was taken.
    is_so: bool,
    waiting: Vec<Request>,
}

impl Inquiry {
    pub(crate) fn answer(self, here: Permissions<'_>) -> Findings {
        let (is_so, waiting) = match self {
            Self::Attendance => (here.is_attended(), Vec::new()),
            Self::Waiting { session_id } => (true, here.list(session_id.as_deref())),
            Self::Reply { id, reply, message } => (here.reply(&id, reply, message).is_ok(), Vec::new()),
        };
        Findings { is_so, waiting }
    }
}

impl Permissions<'_> {
    /// As [`list`](Self::list), on all replicas.
    pub async fn list_everywhere(self, session_id: Option<&str>) -> Result<Vec<Request>, Error> {
        let found = self.inquire(Inquiry::Waiting { session_id: session_id.map(Into::into) }).await?;
        let mut all: Vec<_> = found.into_iter().flat_map(|found| found.waiting).chain(self.list(session_id)).collect();
        all.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(all)
    }

    /// As [`get`](Self::get), on any replica.
    pub async fn get_anywhere(self, id: &str) -> Result<Request, Error> {
        match self.get(id) {
            Err(absent) => self.list_everywhere(None).await?.into_iter().find(|found| found.id == id).ok_or(absent),
            here => here,
        }
    }

    /// As [`reply`](Self::reply), on any replica.
    pub async fn reply_anywhere(self, id: &str, reply: Reply, message: Option<String>) -> Result<(), Error> {
        let Err(absent) = self.reply(id, reply, message.clone()) else { return Ok(()) };
        let found = self.inquire(Inquiry::Reply { id: id.into(), reply, message }).await?;
        if found.iter().any(|found| found.is_so) { Ok(()) } else { Err(absent) }
    }

    pub(super) async fn is_attended_anywhere(self) -> bool {
        let is_any = |found: Vec<Findings>| found.iter().any(|found| found.is_so);
        self.is_attended() || self.inquire(Inquiry::Attendance).await.is_ok_and(is_any)
    }

    /// Waits until nobody attends on any replica.
    pub(super) async fn deserted(self) {
        loop {
            self.unattended().await;
            if !self.is_attended_anywhere().await {
                return;
            }
            tokio::time::sleep(ROLL_CALL).await;
        }
    }

    async fn inquire(self, inquiry: Inquiry) -> Result<Vec<Findings>, Error> {
        replica::ask_all(self.ctx, Question::Permission(inquiry)).await
    }
}
