//! Sessions and messages, a page at a time.

use std::path::PathBuf;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use super::ledger::{Head, Keys, Ledger};
use super::{SessionInfo, SessionMessage, Sessions, gone_is_fine, unknown};
use crate::{Error, ErrorKind};

const USUAL_LIMIT: usize = 50;
const MAX_LIMIT: usize = 1000;

/// Which end a listing starts at.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Order {
    /// The oldest.
    Asc,
    /// The newest.
    #[default]
    Desc,
}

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

/// A walk over entries that are sorted by a number and then by a name.
struct Walk {
    order: Order,
    /// Whether it goes against the order, to find the page before.
    is_backward: bool,
    /// It starts past this entry.
    from: Option<(u64, String)>,
    limit: usize,
}

impl Walk {
    fn of(paging: &Paging) -> Result<Self, Error> {
        let limit = paging.limit.unwrap_or(USUAL_LIMIT).clamp(1, MAX_LIMIT);
        let Some(cursor) = &paging.cursor else {
            return Ok(Self { order: paging.order, is_backward: false, from: None, limit });
        };
        let (order, is_backward, from) = serde_json::from_str(cursor)
            .map_err(|_| ErrorKind::Invalid.because("cursor: it is not one that a page gave"))?;
        Ok(Self { order, is_backward, from: Some(from), limit })
    }

    fn ascends(&self) -> bool {
        (self.order == Order::Asc) != self.is_backward
    }

    /// Makes a page of the entries met, of which there is one more than the limit if the walk could go on.
    fn page<T>(&self, mut met: Vec<((u64, String), T)>) -> Page<T> {
        let goes_on = met.len() > self.limit;
        met.truncate(self.limit);
        let cursor =
            |is_backward: bool, (key, _): &(_, T)| serde_json::json!([self.order, is_backward, key]).to_string();
        let onward = met.last().filter(|_| goes_on).map(|last| cursor(self.is_backward, last));
        let back = met.first().filter(|_| self.from.is_some()).map(|first| cursor(!self.is_backward, first));
        let data = met.into_iter().map(|(_, entry)| entry);
        if self.is_backward {
            Page { data: data.rev().collect(), cursor: Cursors { previous: onward, next: back } }
        } else {
            Page { data: data.collect(), cursor: Cursors { previous: back, next: onward } }
        }
    }
}

impl Sessions<'_> {
    /// The sessions, by when they were last updated.
    pub async fn list(self, query: &SessionQuery) -> Result<Page<Arc<SessionInfo>>, Error> {
        let (walk, heads) = (Walk::of(&query.paging)?, Ledger(self.ctx.store()).heads().await?);
        let onward = |a: &(u64, String), b: &(u64, String)| if walk.ascends() { a.cmp(b) } else { b.cmp(a) };
        let mut met: Vec<_> =
            heads.into_iter().map(|Head { info, .. }| ((info.time.updated, info.id.clone()), info)).collect();
        met.retain(|(key, info)| query.admits(info) && walk.from.as_ref().is_none_or(|from| onward(from, key).is_lt()));
        met.sort_unstable_by(|(a, _), (b, _)| onward(a, b));
        met.truncate(walk.limit + 1);
        let mut page = walk.page(met);
        // Only its actor can tell a session that is busy from one that was when its process was killed.
        for info in page.data.iter_mut().filter(|info| info.time.busy.is_some()) {
            *info = gone_is_fine(self.get(&info.id).await)?.unwrap_or_else(|| info.clone());
        }
        Ok(page)
    }

    /// A session's messages, those before a compaction included.
    pub async fn messages(self, id: &str, query: &MessageQuery) -> Result<Page<SessionMessage>, Error> {
        let (walk, ledger) = (Walk::of(&query.paging)?, Ledger(self.ctx.store()));
        self.get(id).await?;
        let Head { length, .. } = ledger.get(&Keys(id).head()).await?.ok_or_else(|| unknown(id))?;
        let mut unread = match &walk.from {
            Some((from, _)) if walk.ascends() => from.saturating_add(1)..length,
            Some((from, _)) => 0..length.min(*from),
            None => 0..length,
        };
        let mut met = Vec::new();
        while met.len() <= walk.limit && !unread.is_empty() {
            let (size, all) = ((unread.end - unread.start).min(walk.limit as u64 + 1), unread.clone());
            let stretch;
            (stretch, unread) = match walk.ascends() {
                true => (all.start..all.start + size, all.start + size..all.end),
                false => (all.end - size..all.end, all.start..all.end - size),
            };
            let mut found: Vec<_> = stretch.clone().zip(ledger.messages(id, stretch).await?).collect();
            found.retain(|(_, message)| query.kind.as_ref().is_none_or(|kind| kind == message.body.kind()));
            if !walk.ascends() {
                found.reverse();
            }
            met.extend(found.into_iter().map(|(position, message)| ((position, String::new()), message)));
        }
        Ok(walk.page(met))
    }
}
