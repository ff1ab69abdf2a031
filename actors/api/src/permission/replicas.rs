//! Permission requests across replicas. A request waits on the replica that made it, but the client that replies may be
//! connected to any of them.

use std::time::Duration;

use hookyard_kernel::Error;
use serde::{Deserialize, Serialize};

use super::{Permissions, Reply, Request};
use crate::replica::{self, Question};

/// How often a waiting request checks that another replica still has a responder.
const RESPONDER_CHECK_INTERVAL: Duration = Duration::from_secs(2);

/// What a replica asks of the others.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum PermissionQuery {
    #[serde(rename = "Attendance")]
    HasResponder,
    Waiting {
        session_id: Option<String>,
    },
    Reply {
        id: String,
        reply: Reply,
        message: Option<String>,
    },
}

/// One replica's answer to a [`PermissionQuery`].
#[derive(Serialize, Deserialize)]
pub(crate) struct QueryAnswer {
    /// Whether that replica has a responder, or accepted the reply.
    #[serde(rename = "is_so")]
    confirmed: bool,
    waiting: Vec<Request>,
}

impl PermissionQuery {
    pub(crate) fn answer(self, here: Permissions<'_>) -> QueryAnswer {
        match self {
            Self::HasResponder => QueryAnswer { confirmed: here.has_responder(), waiting: Vec::new() },
            Self::Waiting { session_id } => QueryAnswer { confirmed: true, waiting: here.list(session_id.as_deref()) },
            Self::Reply { id, reply, message } => {
                QueryAnswer { confirmed: here.reply(&id, reply, message).is_ok(), waiting: Vec::new() }
            }
        }
    }
}

impl Permissions<'_> {
    /// As [`list`](Self::list), on all replicas.
    pub async fn list_everywhere(self, session_id: Option<&str>) -> Result<Vec<Request>, Error> {
        let found =
            self.ask_other_replicas(PermissionQuery::Waiting { session_id: session_id.map(Into::into) }).await?;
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
        let found = self.ask_other_replicas(PermissionQuery::Reply { id: id.into(), reply, message }).await?;
        if found.iter().any(|found| found.confirmed) { Ok(()) } else { Err(absent) }
    }

    pub(super) async fn has_responder_anywhere(self) -> bool {
        if self.has_responder() {
            return true;
        }
        match self.ask_other_replicas(PermissionQuery::HasResponder).await {
            Ok(found) => found.iter().any(|found| found.confirmed),
            Err(_) => false,
        }
    }

    /// Waits until no replica has a responder.
    pub(super) async fn until_no_responder_anywhere(self) {
        loop {
            self.until_no_responder().await;
            if !self.has_responder_anywhere().await {
                return;
            }
            tokio::time::sleep(RESPONDER_CHECK_INTERVAL).await;
        }
    }

    async fn ask_other_replicas(self, query: PermissionQuery) -> Result<Vec<QueryAnswer>, Error> {
        replica::ask_all(self.ctx, Question::Permission(query)).await
    }
}
