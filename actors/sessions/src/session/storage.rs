//! How sessions are laid out in the store.
//!
//! Each message has a key of its own, so what a step writes does not grow with the length of the history.
//!
//! | Key | Value |
//! |---|---|
//! | `head/SESSION` | its [`Head`] |
//! | `body/SESSION/message/POSITION` | a message |
//! | `body/SESSION/inbox/POSITION` | an item that waits |
//! | `body/SESSION/admitted/ID` | an item whose sender chose its id |
//! | `list/all/UPDATED/SESSION` | its info again, so that a page of sessions is one scan |
//! | `list/PARENT/UPDATED/SESSION` | the same, among its parent's children |

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use hookyard_api::storage::{MAX_NESTING, Order, Space, Store, Write, nests_within};
use hookyard_kernel::wire::Payload;
use hookyard_kernel::{Error, ErrorKind, Object};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{InboxItem, SessionInfo, SessionMessage};

const MAX_ID: usize = 128;

/// What the key of every head starts with.
const HEADS: &str = "head/";

/// A session's small, often rewritten record.
#[derive(Serialize, Deserialize)]
pub(super) struct Head {
    pub info: Arc<SessionInfo>,
    /// How many messages there are.
    pub length: u64,
    /// The position of the last compaction, where the model's context begins.
    pub context: u64,
    /// The position of the message whose tools are running.
    pub unfinished: Option<u64>,
    /// How many items have been admitted.
    pub admitted: u64,
    /// The hash of the last system prompt.
    pub instructions: Option<String>,
    /// Whether a replica that takes the session over should resume its work.
    #[serde(default, rename = "goes_on")]
    pub should_resume: bool,
}

/// Checks an id. Ids are part of keys, so an id with a `/` in it could name another session's keys.
pub(super) fn check_id(prefix: &str, id: &str) -> Result<(), Error> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-');
    if id.starts_with(prefix) && id.len() <= MAX_ID && id.bytes().all(is_plain) {
        return Ok(());
    }
    let rule = format!("an id must start with \"{prefix}\" and have at most {MAX_ID} letters, digits, _ and -");
    Err(ErrorKind::Invalid.because(rule))
}

/// Checks that free-form values can be read back. `serde_json` writes any depth but reads only 128 levels, and the
/// record around a value takes some of those.
pub(super) fn check_nesting<'a>(values: impl IntoIterator<Item = &'a Value>) -> Result<(), Error> {
    if values.into_iter().all(|value| nests_within(value, MAX_NESTING)) {
        return Ok(());
    }
    Err(ErrorKind::TooLarge.because(format!("it nests more than {MAX_NESTING} levels deep")))
}

pub(super) fn check_metadata(metadata: &Option<Object>) -> Result<(), Error> {
    check_nesting(metadata.iter().flat_map(Object::values)).map_err(|error| error.within("metadata"))
}

/// The keys of one session.
#[derive(Clone, Copy)]
pub(super) struct Keys<'a>(pub &'a str);

impl Keys<'_> {
    pub fn head(self) -> String {
        format!("{HEADS}{}", self.0)
    }

    pub fn messages(self) -> String {
        format!("body/{}/message/", self.0)
    }

    pub fn message(self, position: u64) -> String {
        format!("{}{position:016x}", self.messages())
    }

    pub fn inbox(self, position: u64) -> String {
        format!("body/{}/inbox/{position:016x}", self.0)
    }

    pub fn admitted(self, id: &str) -> String {
        format!("body/{}/admitted/{id}", self.0)
    }
}

/// The prefix of the list of a session's children, or of all sessions.
pub(super) fn list(parent: Option<&str>) -> String {
    format!("list/{}/", parent.unwrap_or("all"))
}

/// A session's keys in the lists that it is in.
pub(super) fn list_keys(info: &SessionInfo) -> Vec<String> {
    let key_in = |parent| format!("{}{:016x}/{}", list(parent), info.time.updated, info.id);
    let mut keys = vec![key_in(None)];
    if let Some(parent) = &info.parent_id {
        keys.push(key_in(Some(parent.as_str())));
    }
    keys
}

/// Reads what has been committed.
#[derive(Clone, Copy)]
pub(super) struct StoredSessions<'a>(pub &'a Store);

impl StoredSessions<'_> {
    pub async fn get<T: DeserializeOwned>(self, key: &str) -> Result<Option<T>, Error> {
        self.0.get(Space::Sessions, key.as_bytes()).await?.map(|json| decode(key.as_bytes(), &json)).transpose()
    }

    /// The messages at these positions.
    pub async fn messages(self, id: &str, positions: std::ops::Range<u64>) -> Result<Vec<SessionMessage>, Error> {
        let after = positions.start.checked_sub(1).map(|before| Keys(id).message(before));
        self.scan(&Keys(id).messages(), after, positions.end.saturating_sub(positions.start) as usize).await
    }

    /// The items that wait, with their positions.
    pub async fn inbox(self, id: &str) -> Result<Vec<(u64, InboxItem)>, Error> {
        self.scan(&format!("body/{id}/inbox/"), None, usize::MAX).await
    }

    pub async fn children(self, id: &str) -> Result<Vec<SessionInfo>, Error> {
        self.scan(&list(Some(id)), None, usize::MAX).await
    }

    /// Up to `limit` wanted entries under a prefix, as they were at one moment, each with the rest of its key.
    pub async fn find<T: DeserializeOwned>(
        self,
        order: Order,
        prefix: &str,
        after: Option<&str>,
        limit: usize,
        is_wanted: impl Fn(&T) -> bool,
    ) -> Result<Vec<(String, T)>, Error> {
        let after = after.map(|after| [prefix, after].concat());
        let after = after.as_deref().map(str::as_bytes);
        let mut scan_limit = limit;
        loop {
            let entries = self.0.scan_in(order, Space::Sessions, prefix.as_bytes(), after, scan_limit).await?;
            let mut found = Vec::new();
            for (key, json) in &entries {
                if found.len() == limit {
                    break;
                }
                let value = decode(key, json)?;
                if is_wanted(&value) {
                    found.push((String::from_utf8_lossy(&key[prefix.len()..]).into(), value));
                }
            }
            if found.len() == limit || entries.len() < scan_limit {
                return Ok(found);
            }
            // Scan again from the start. Continuing after the last key would miss a session whose update has moved it
            // into the part that was already read.
            scan_limit *= 8;
        }
    }

    async fn scan<T: DeserializeOwned>(
        self,
        prefix: &str,
        after: Option<String>,
        limit: usize,
    ) -> Result<Vec<T>, Error> {
        let found = self.0.scan(Space::Sessions, prefix.as_bytes(), after.as_deref().map(str::as_bytes), limit).await?;
        found.iter().map(|(key, json)| decode(key, json)).collect()
    }

    /// The keys of a session's head and body.
    pub async fn keys(self, id: &str) -> Result<Vec<Vec<u8>>, Error> {
        let found = self.0.scan(Space::Sessions, format!("body/{id}/").as_bytes(), None, usize::MAX).await?;
        Ok(found.into_iter().map(|(key, _)| key).chain([Keys(id).head().into()]).collect())
    }
}

fn decode<T: DeserializeOwned>(key: &[u8], json: &[u8]) -> Result<T, Error> {
    serde_json::from_slice(json).map_err(|error| {
        ErrorKind::Unavailable.because(format!("the stored {} is malformed: {error}", String::from_utf8_lossy(key)))
    })
}

/// Writes that go to the store together.
#[derive(Default)]
pub(super) struct Batch(HashMap<Vec<u8>, Option<Bytes>>);

impl Batch {
    pub fn set(&mut self, key: String, value: &impl Serialize) -> Result<(), Error> {
        self.0.insert(key.into(), Some(Payload::plain(value)?.json));
        Ok(())
    }

    pub fn remove(&mut self, key: impl Into<Vec<u8>>) {
        self.0.insert(key.into(), None);
    }

    pub async fn commit(&mut self, store: &Store) -> Result<(), Error> {
        if self.0.is_empty() {
            return Ok(());
        }
        store.write(self.0.drain().map(|(key, value)| Write { space: Space::Sessions, key, value }).collect()).await
    }
}
