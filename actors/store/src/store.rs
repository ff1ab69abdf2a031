//! The store's interface, and the checks that every backend shares.

use std::ops::{Bound, Range};
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use futures::future::BoxFuture;
use futures::stream::BoxStream;
use hookyard_kernel::{Error, ErrorKind};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::disk::Disk;
use super::{Durability, Replicas};

/// fjall panics on an empty key or one past 65,535 bytes, after it has journalled it.
const KEY_BYTES: std::ops::RangeInclusive<usize> = 1..=60_000;

/// The store's separate ranges of keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Space {
    /// What plugins store.
    Plugins,
    /// Credentials of integrations.
    Credentials,
    /// Sessions and their messages.
    Sessions,
    /// What else the host remembers, such as worktrees.
    Host,
}

impl Space {
    /// Every space, in the order of its discriminant.
    pub const ALL: [Self; 4] = [Self::Plugins, Self::Credentials, Self::Sessions, Self::Host];

    /// Its name in a store.
    pub fn name(self) -> &'static str {
        match self {
            Self::Plugins => "plugins",
            Self::Credentials => "credentials",
            Self::Sessions => "sessions",
            Self::Host => "host",
        }
    }
}

/// Sets or removes one key.
#[derive(Clone)]
pub struct Write {
    /// Where the key is.
    pub space: Space,
    /// The key.
    pub key: Vec<u8>,
    /// The value, or `None` to remove it.
    pub value: Option<Bytes>,
}

/// Which end a listing starts at.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Order {
    /// The oldest, or the lowest key.
    Asc,
    /// The newest, or the highest key.
    #[default]
    Desc,
}

/// Keys with their values. Keys are ordered by their bytes.
pub type Found = Vec<(Vec<u8>, Bytes)>;

/// A key with its value, in an export.
pub struct Entry {
    /// Where the key is.
    pub space: Space,
    /// The key.
    pub key: Vec<u8>,
    /// The value.
    pub value: Bytes,
}

/// All of a store.
pub type Entries = BoxStream<'static, Result<Entry, Error>>;

/// What an import does with what the store holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Existing {
    /// Keeps it, and is refused if it would change any.
    Keep,
    /// Deletes it.
    Replace,
}

impl Existing {
    /// Refuses an import that has conflicts. `conflicts` counts its keys that have another value in the store.
    pub fn check(conflicts: u64) -> Result<(), Error> {
        if conflicts == 0 {
            return Ok(());
        }
        Err(ErrorKind::Invalid.because(format!(
            "nothing was imported, since the store has other values for {conflicts} of the keys; \
             import into an empty store, or replace this one"
        )))
    }
}

/// Where a [`Store`] keeps its data. The methods mean what those of `Store` do, and get only valid keys.
#[expect(missing_docs, reason = "see the methods of `Store`")]
pub trait Backend: Send + Sync + 'static {
    fn open(&self) -> BoxFuture<'_, Result<(), Error>>;
    fn health(&self) -> BoxFuture<'_, Result<(), Error>>;
    fn get<'a>(&'a self, space: Space, key: &'a [u8]) -> BoxFuture<'a, Result<Option<Bytes>, Error>>;
    /// The range is never empty.
    fn scan(
        &self,
        space: Space,
        keys: Range<Vec<u8>>,
        order: Order,
        limit: usize,
    ) -> BoxFuture<'_, Result<Found, Error>>;
    fn write(&self, batch: Vec<Write>) -> BoxFuture<'_, Result<(), Error>>;
    fn close(&self) -> BoxFuture<'_, ()>;
    /// Everything, as it is at one moment, by space and key.
    fn entries(&self) -> BoxFuture<'_, Result<Entries, Error>>;
    /// Stores and counts all of these or, if the stream fails or the process dies, none.
    fn import(&self, entries: Entries, existing: Existing) -> BoxFuture<'_, Result<u64, Error>>;
    fn replicas(&self) -> Option<Arc<dyn Replicas>> {
        None
    }
}

/// A runtime's store. It is opened on first use, or by [`Store::open`].
#[derive(Clone)]
pub struct Store(pub(super) Arc<dyn Backend>);

impl Store {
    /// A store in this folder, which only the user can read and only one process can have open.
    pub fn on_disk(folder: impl Into<PathBuf>, durability: Durability) -> Self {
        Self::new(Disk::new(Some(folder.into()), durability))
    }

    /// A store that is deleted when it closes.
    pub fn temporary() -> Self {
        Self::new(Disk::new(None, Durability::Process))
    }

    /// A store somewhere else.
    pub fn new(backend: impl Backend) -> Self {
        Self(Arc::new(backend))
    }

    /// Opens it now, creating it if need be, so that a problem shows at once.
    pub async fn open(&self) -> Result<(), Error> {
        self.0.open().await
    }

    /// Says why writes would fail, if they would.
    pub async fn health(&self) -> Result<(), Error> {
        self.0.health().await
    }

    /// Reads one key.
    pub async fn get(&self, space: Space, key: &[u8]) -> Result<Option<Bytes>, Error> {
        self.0.get(space, check(key)?).await
    }

    /// Reads up to `limit` keys that start with `prefix` and come after `after`, as they were at one moment.
    pub async fn scan(&self, space: Space, prefix: &[u8], after: Option<&[u8]>, limit: usize) -> Result<Found, Error> {
        self.scan_in(Order::Asc, space, prefix, after, limit).await
    }

    /// Like [`Store::scan`], in either order. In a descending one, lower keys come after higher ones.
    pub async fn scan_in(
        &self,
        order: Order,
        space: Space,
        prefix: &[u8],
        after: Option<&[u8]>,
        limit: usize,
    ) -> Result<Found, Error> {
        for key in [Some(prefix), after].into_iter().flatten().filter(|key| !key.is_empty()) {
            check(key)?;
        }
        let mut keys = match fjall::util::prefix_to_range(prefix).1 {
            Bound::Excluded(end) => prefix.to_vec()..end.to_vec(),
            _ => prefix.to_vec()..vec![u8::MAX; KEY_BYTES.end() + 1],
        };
        match (after, order) {
            // The smallest key that is greater than `after` is `after` followed by a zero byte.
            (Some(after), Order::Asc) => keys.start = keys.start.max([after, &[0]].concat()),
            (Some(after), Order::Desc) => keys.end = keys.end.min(after.to_vec()),
            (None, _) => {}
        }
        if keys.is_empty() { Ok(Found::new()) } else { self.0.scan(space, keys, order, limit).await }
    }

    /// Makes all of these writes or none. Of two writes to one key, the later counts.
    pub async fn write(&self, batch: Vec<Write>) -> Result<(), Error> {
        for write in &batch {
            check(&write.key)?;
        }
        self.0.write(batch).await
    }

    /// The connection to the other runtimes that use it, if it can be shared.
    pub fn replicas(&self) -> Option<Arc<dyn Replicas>> {
        self.0.replicas()
    }

    /// Finishes the writes under way and releases the files or connections. Later calls fail.
    pub async fn close(&self) {
        self.0.close().await;
    }
}

pub(super) fn check(key: &[u8]) -> Result<&[u8], Error> {
    if KEY_BYTES.contains(&key.len()) {
        return Ok(key);
    }
    Err(ErrorKind::Invalid.because(format!("a key must have 1 to {} bytes, not {}", KEY_BYTES.end(), key.len())))
}
