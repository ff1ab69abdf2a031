//! Sessions and messages, a page at a time.

use std::path::PathBuf;
use std::sync::Arc;

use hookyard_kernel::{Error, ErrorKind};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::json;

use super::storage::{Keys, StoredSessions, list};
use super::{Order, SessionInfo, SessionMessage, Sessions, none_if_missing};

const DEFAULT_LIMIT: usize = 50;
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

/// Reads `parentID`. A query string has no `null`, so the text "null" stands for it.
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
    fn matches(&self, session: &SessionInfo) -> bool {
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
        let mut page = self.page(&list, &query.paging, |info: &Arc<SessionInfo>| query.matches(info)).await?;
        // A session that is stored as busy may have been left so by a killed process. Its actor knows, so ask that.
        for info in page.data.iter_mut().filter(|info| info.time.busy.is_some()) {
            *info = none_if_missing(self.get(&info.id).await)?.unwrap_or_else(|| info.clone());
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
        // A cursor holds three things: the order of the listing, whether it leads to an earlier page, and the key
        // (without the prefix) after which that page starts.
        let (order, is_backward, after) = match paging.cursor.as_deref().map(serde_json::from_str::<(_, _, String)>) {
            None => (paging.order, false, None),
            Some(Ok((order, is_backward, after))) => (order, is_backward, Some(after)),
            Some(Err(_)) => return Err(ErrorKind::Invalid.because("cursor: it is not one that a page gave")),
        };
        let limit = paging.limit.unwrap_or(DEFAULT_LIMIT).clamp(1, MAX_LIMIT);
        let scan_order = match order {
            Order::Asc if is_backward => Order::Desc,
            Order::Desc if is_backward => Order::Asc,
            order => order,
        };
        let mut found =
            StoredSessions(self.ctx.store()).find(scan_order, prefix, after.as_deref(), limit + 1, is_wanted).await?;
        let has_more = found.len() > limit;
        found.truncate(limit);

        let cursor = |is_backward: bool, (key, _): &(String, T)| json!([order, is_backward, key]).to_string();
        let onward = match found.last() {
            Some(last) if has_more => Some(cursor(is_backward, last)),
            _ => None,
        };
        let back = match found.first() {
            Some(first) if after.is_some() => Some(cursor(!is_backward, first)),
            _ => None,
        };
        let data = found.into_iter().map(|(_, entry)| entry);
        Ok(if is_backward {
            Page { data: data.rev().collect(), cursor: Cursors { previous: onward, next: back } }
        } else {
            Page { data: data.collect(), cursor: Cursors { previous: back, next: onward } }
        })
    }
}
