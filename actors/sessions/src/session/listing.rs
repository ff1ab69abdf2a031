//! Sessions and messages, a page at a time.

use std::path::PathBuf;
use std::sync::Arc;

use hookyard_kernel::{Error, ErrorKind};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::json;

use super::ledger::{Keys, Ledger, list};
use super::{Order, SessionInfo, SessionMessage, Sessions, gone_is_fine};

const USUAL_LIMIT: usize = 50;
const MAX_LIMIT: usize = 1000;

/// Which page is wanted.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct Paging {
    /// The most entries: 50 unless given, and at most 1000.
    pub limit: Option<usize>,
    /// The order, unless there is a cursor, which has its own.
    #[serde(default)]
    pub order: Order,
    /// From an earlier page.
    pub cursor: Option<String>,
}

/// Part of a listing.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Page<T> {
    /// The entries.
    pub data: Vec<T>,
    /// The way to the pages around it.
    pub cursor: Cursors,
}

/// Values for [`Paging::cursor`]. One is absent if there is no such page.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Cursors {
    /// The page before.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub previous: Option<String>,
    /// The page after.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
}

/// Which sessions to list.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct SessionQuery {
    /// Those with this in their title, in any case.
    pub search: Option<String>,
    /// The children of this session, or with `null` those that have no parent.
    #[serde(rename = "parentID", default, deserialize_with = "parent")]
    pub parent_id: Option<Option<String>>,
    /// Those that are archived, or those that are not.
    pub archived: Option<bool>,
    /// Those that work in this directory.
    pub directory: Option<PathBuf>,
    /// Those of this project.
    pub project: Option<String>,
    /// Which page.
    #[serde(flatten)]
    pub paging: Paging,
}

/// A query string can only spell `null` out.
fn parent<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Option<String>>, D::Error> {
    Ok(Some(Option::<String>::deserialize(input)?.filter(|id| id != "null")))
}

/// Which messages to list.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct MessageQuery {
    /// Those of this type, such as `assistant`.
    #[serde(rename = "type")]
    pub kind: Option<String>,
    /// Which page.
    #[serde(flatten)]
    pub paging: Paging,
}

impl SessionQuery {
    fn admits(&self, session: &SessionInfo) -> bool {
        let has =
            |words: &String| session.title.as_ref().is_some_and(|t| t.to_lowercase().contains(&words.to_lowercase()));
        self.search.as_ref().is_none_or(has)
            && self.parent_id.as_ref().is_none_or(|parent| *parent == session.parent_id)
            && self.archived.is_none_or(|archived| archived == session.time.archived.is_some())
            && self.directory.as_ref().is_none_or(|directory| *directory == session.location.directory)
            && self.project.as_ref().is_none_or(|project| *project == session.project_id)
    }
}

impl Sessions<'_> {
    /// The sessions, by when they were last updated.
    pub async fn list(self, query: &SessionQuery) -> Result<Page<Arc<SessionInfo>>, Error> {
        let list = list(query.parent_id.as_ref().and_then(Option::as_deref));
        let mut page = self.page(&list, &query.paging, |info: &Arc<SessionInfo>| query.admits(info)).await?;
        // Only its actor can tell a session that is busy from one that was when its process was killed.
        for info in page.data.iter_mut().filter(|info| info.time.busy.is_some()) {
            *info = gone_is_fine(self.get(&info.id).await)?.unwrap_or_else(|| info.clone());
        }
        Ok(page)
    }

    /// A session's messages, those before a compaction included.
    pub async fn messages(self, id: &str, query: &MessageQuery) -> Result<Page<SessionMessage>, Error> {
        self.get(id).await?;
        let is_wanted = |message: &SessionMessage| query.kind.as_ref().is_none_or(|kind| kind == message.body.kind());
        self.page(&Keys(id).messages(), &query.paging, is_wanted).await
    }

    async fn page<T: DeserializeOwned>(
        self,
        prefix: &str,
        paging: &Paging,
        is_wanted: impl Fn(&T) -> bool,
    ) -> Result<Page<T>, Error> {
        // A cursor has the order, whether its page is read against that, and the rest of the key that it starts past.
        let (order, is_backward, after) = match paging.cursor.as_deref().map(serde_json::from_str::<(_, _, String)>) {
            None => (paging.order, false, None),
            Some(Ok((order, is_backward, after))) => (order, is_backward, Some(after)),
            Some(Err(_)) => return Err(ErrorKind::Invalid.because("cursor: it is not one that a page gave")),
        };
        let limit = paging.limit.unwrap_or(USUAL_LIMIT).clamp(1, MAX_LIMIT);
        let way = if (order == Order::Asc) == is_backward { Order::Desc } else { Order::Asc };
        let mut met = Ledger(self.ctx.store()).find(way, prefix, after.as_deref(), limit + 1, is_wanted).await?;
        let goes_on = met.len() > limit;
        met.truncate(limit);

        let cursor = |is_backward: bool, (key, _): &(String, T)| json!([order, is_backward, key]).to_string();
        let onward = met.last().filter(|_| goes_on).map(|last| cursor(is_backward, last));
        let back = met.first().filter(|_| after.is_some()).map(|first| cursor(!is_backward, first));
        let data = met.into_iter().map(|(_, entry)| entry);
        Ok(if is_backward {
            Page { data: data.rev().collect(), cursor: Cursors { previous: onward, next: back } }
        } else {
            Page { data: data.collect(), cursor: Cursors { previous: back, next: onward } }
        })
    }
}
