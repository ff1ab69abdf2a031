//! The store on fjall. Reads go straight to it; one thread makes the writes, and syncs once for all that are waiting.

mod format;
mod presence;
mod transfer;

use std::collections::HashMap;
use std::fs::{self, DirBuilder, File, Permissions};
use std::ops::Range;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, OnceLock};

use anyhow::anyhow;
use arc_swap::ArcSwapOption;
use bytes::Bytes;
use crossbeam_channel::{Receiver, Sender};
use fjall::{Database, Keyspace, KeyspaceCreateOptions, PersistMode, Readable};
use futures::FutureExt;
use futures::future::BoxFuture;
use hookyard_kernel::error::closed;
use hookyard_kernel::{Error, ErrorKind, Result};
use serde::Deserialize;
use tokio::sync::{Mutex, Semaphore, oneshot};

use super::store::Found;
use super::{Backend, Entries, Existing, Order, Space, Write};
use presence::Presence;

/// How many writes may wait for the disk. Further callers wait their turn.
const QUEUE: usize = 1024;

const QUICK_BYTES: usize = 16 << 10;

/// What a write that has returned survives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Durability {
    /// A loss of power.
    #[default]
    Disk,
    /// The death of the process, but not of the machine. This is OpenCode's level.
    Process,
}

pub(super) struct Disk {
    /// `None` for a temporary store.
    folder: Option<PathBuf>,
    durability: Durability,
    open: ArcSwapOption<Open>,
    /// Held while opening or closing. It is true once closed.
    is_closed: Mutex<bool>,
    room: Arc<Semaphore>,
}

struct Open {
    writer: Sender<Commit>,
    data: Arc<Data>,
    thread: parking_lot::Mutex<Option<std::thread::JoinHandle<()>>>,
}

/// The fields are dropped in this order, so the folder is unlocked and deleted after the database has closed.
struct Data {
    spaces: Vec<Keyspace>,
    database: Database,
    mode: PersistMode,
    presence: Presence,
    failure: OnceLock<Error>,
    /// How many batches the writer has yet to commit.
    queued: AtomicUsize,
    importing: parking_lot::Mutex<()>,
    _lock: File,
    _temporary: Option<tempfile::TempDir>,
}

type Commit = (Vec<Write>, oneshot::Sender<Result<(), Error>>);

impl Disk {
    pub fn new(folder: Option<PathBuf>, durability: Durability) -> Self {
        Self {
            folder,
            durability,
            open: ArcSwapOption::empty(),
            is_closed: Mutex::new(false),
            room: Semaphore::new(QUEUE).into(),
        }
    }

    async fn for_writing(&self) -> Result<Arc<Open>, Error> {
        if let Some(open) = self.open.load_full() {
            return Ok(open);
        }
        let is_closed = self.is_closed.lock().await;
        if let Some(open) = self.open.load_full() {
            return Ok(open);
        } else if *is_closed {
            return Err(closed(()));
        }
        let (folder, durability) = (self.folder.clone(), self.durability);
        let opened = tokio::task::spawn_blocking(move || Open::new(folder, durability)).await.map_err(closed)?;
        let place = self.folder.as_ref().map_or("a temporary folder".into(), |folder| folder.display().to_string());
        let open = Arc::new(
            opened
                .map_err(|why| ErrorKind::Unavailable.because(format!("cannot open the store in {place}: {why:#}")))?,
        );
        self.open.store(Some(open.clone()));
        Ok(open)
    }

    /// A store that has never been written to is empty, and reading it does not create it.
    async fn for_reading(&self) -> Result<Option<Arc<Open>>, Error> {
        let exists =
            self.open.load().is_some() || self.folder.as_ref().is_some_and(|folder| folder.join("format").exists());
        if exists { self.for_writing().await.map(Some) } else { Ok(None) }
    }
}

impl Open {
    fn new(folder: Option<PathBuf>, durability: Durability) -> Result<Self> {
        let temporary = folder.is_none().then(|| tempfile::Builder::new().prefix("hookyard-").tempdir()).transpose()?;
        let folder = temporary.as_ref().map(|temporary| temporary.path().to_owned()).or(folder).unwrap_or_default();
        private_folder(&folder.join("data"))?;
        let lock = File::create(folder.join("lock"))?;
        lock.try_lock()
            .map_err(|_| anyhow!("another process has it open; stop that one, or use another data folder"))?;
        let found = format::read(&folder)?;

        let database = Database::builder(folder.join("data")).worker_threads(1).open()?;
        let spaces = Space::ALL.iter().map(|space| database.keyspace(space.name(), KeyspaceCreateOptions::default));
        let data = Arc::new(Data {
            spaces: spaces.collect::<Result<_, _>>()?,
            database,
            mode: if durability == Durability::Disk { PersistMode::SyncData } else { PersistMode::Buffer },
            presence: Presence::of(&folder.join("data"))?,
            failure: OnceLock::new(),
            queued: AtomicUsize::new(0),
            importing: Default::default(),
            _lock: lock,
            _temporary: temporary,
        });
        data.finish_import()?;
        data.upgrade(found, &folder)?;
        let ((writer, commits), written) = (crossbeam_channel::unbounded(), data.clone());
        let thread =
            std::thread::Builder::new().name("hookyard-store".into()).spawn(move || written.commit_all(&commits))?;
        Ok(Self { writer, data, thread: Some(thread).into() })
    }
}

impl Data {
    fn commit_all(&self, commits: &Receiver<Commit>) {
        while let Ok(first) = commits.recv() {
            let (batches, waiters): (Vec<_>, Vec<_>) =
                [first].into_iter().chain(commits.try_iter().take(QUEUE)).unzip();
            let outcome = self.commit(batches.into_iter().flatten());
            self.queued.fetch_sub(waiters.len(), SeqCst);
            waiters.into_iter().for_each(|waiter| drop(waiter.send(outcome.clone())));
        }
    }

    /// A small write that needs no sync costs less than handing it to the writer. It must not overtake another.
    fn is_quick(&self, batch: &[Write]) -> bool {
        let bytes: usize = batch.iter().map(|write| write.key.len() + write.value.as_ref().map_or(0, Bytes::len)).sum();
        self.mode == PersistMode::Buffer && bytes <= QUICK_BYTES && self.queued.load(SeqCst) == 0
    }

    fn commit(&self, writes: impl IntoIterator<Item = Write>) -> Result<(), Error> {
        if let Some(failure) = self.failure.get() {
            return Err(failure.clone());
        }
        // Everything in a fjall batch has one sequence number, so only the last write of a key may be in it.
        let latest: HashMap<_, _> =
            writes.into_iter().map(|write| ((write.space as usize, write.key), write.value)).collect();
        let mut batch = self.database.batch().durability(Some(self.mode));
        for ((space, key), value) in latest {
            match value {
                Some(value) => batch.insert(&self.spaces[space], key, &*value),
                None => batch.remove(&self.spaces[space], key),
            }
        }
        batch.commit().map_err(|why| {
            self.fail(std::error::Error::source(&why).map_or_else(|| why.to_string(), ToString::to_string))
        })?;
        // Beside a sync, the fuller check costs next to nothing.
        if self.mode == PersistMode::SyncData {
            self.health()
        } else {
            self.presence.check_exists().map_err(|cause| self.fail(cause))
        }
    }

    fn health(&self) -> Result<(), Error> {
        match self.failure.get() {
            Some(failure) => Err(failure.clone()),
            None => self.presence.check_in_place().map_err(|cause| self.fail(cause)),
        }
    }

    /// Ends all writing. The first cause is kept, since fjall's errors after a failed write do not say why.
    fn fail(&self, cause: String) -> Error {
        let message = format!("the store cannot be written until hookyard is restarted: {cause}");
        self.failure.get_or_init(|| ErrorKind::Unavailable.because(message)).clone()
    }
}

/// Makes a folder if need be, and lets only the user into it.
fn private_folder(path: &Path) -> std::io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    fs::set_permissions(path, Permissions::from_mode(0o700))
}

fn unreadable(why: fjall::Error) -> Error {
    ErrorKind::Unavailable.because(format!("the store cannot be read: {why}"))
}

impl Backend for Disk {
    fn open(&self) -> BoxFuture<'_, Result<(), Error>> {
        self.for_writing().map(|open| open.map(drop)).boxed()
    }

    fn health(&self) -> BoxFuture<'_, Result<(), Error>> {
        let health = self.open.load().as_ref().map_or(Ok(()), |open| open.data.health());
        std::future::ready(health).boxed()
    }

    // A point read nearly always hits memory, and costs less than a hand-over to another thread would.
    fn get<'a>(&'a self, space: Space, key: &'a [u8]) -> BoxFuture<'a, Result<Option<Bytes>, Error>> {
        async move {
            let Some(open) = self.for_reading().await? else { return Ok(None) };
            Ok(open.data.spaces[space as usize].get(key).map_err(unreadable)?.map(Bytes::from_owner))
        }
        .boxed()
    }

    fn scan(
        &self,
        space: Space,
        keys: Range<Vec<u8>>,
        order: Order,
        limit: usize,
    ) -> BoxFuture<'_, Result<Found, Error>> {
        async move {
            let Some(open) = self.for_reading().await? else { return Ok(Found::new()) };
            let read = move || {
                let mut rows = open.data.database.snapshot().range(&open.data.spaces[space as usize], keys);
                let rows = std::iter::from_fn(|| if order == Order::Asc { rows.next() } else { rows.next_back() });
                rows.take(limit)
                    .map(|row| row.into_inner().map(|(key, value)| (key.to_vec(), Bytes::from_owner(value))))
                    .collect::<Result<_, _>>()
            };
            tokio::task::spawn_blocking(read).await.map_err(closed)?.map_err(unreadable)
        }
        .boxed()
    }

    fn write(&self, batch: Vec<Write>) -> BoxFuture<'_, Result<(), Error>> {
        async move {
            let _room = self.room.acquire().await.map_err(closed)?;
            let open = self.for_writing().await?;
            if open.data.is_quick(&batch) {
                return open.data.commit(batch);
            }
            let (done, committed) = oneshot::channel();
            open.data.queued.fetch_add(1, SeqCst);
            open.writer.send((batch, done)).map_err(closed)?;
            drop(open);
            committed.await.map_err(closed)?
        }
        .boxed()
    }

    fn entries(&self) -> BoxFuture<'_, Result<Entries, Error>> {
        let absent = || ErrorKind::NotFound.because("nothing has been stored in this data folder");
        async move { Ok(self.for_reading().await?.ok_or_else(absent)?.data.clone().entries()) }.boxed()
    }

    fn import(&self, entries: Entries, existing: Existing) -> BoxFuture<'_, Result<u64, Error>> {
        async move {
            let data = self.for_writing().await?.data.clone();
            let count = data.clone().import(entries, existing, self.room.clone()).await?;
            data.health()?;
            Ok(count)
        }
        .boxed()
    }

    fn close(&self) -> BoxFuture<'_, ()> {
        async move {
            *self.is_closed.lock().await = true;
            // The writer ends when its channel does, and takes the database with it.
            let thread = self.open.swap(None).and_then(|open| open.thread.lock().take());
            tokio::task::spawn_blocking(|| thread.map(std::thread::JoinHandle::join)).await.ok();
        }
        .boxed()
    }
}
