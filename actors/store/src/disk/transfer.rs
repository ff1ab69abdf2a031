//! Reading and filling a whole store on fjall, in bounded memory.
//!
//! An import is gathered in a keyspace of its own, marked as decided, and only then moved into place. If the process
//! dies, opening the store finishes a move that was decided and drops one that was not.

use std::sync::Arc;

use bytes::Bytes;
use fjall::{Keyspace, KeyspaceCreateOptions, PersistMode, Readable};
use futures::{StreamExt, TryStreamExt, stream};
use hookyard_kernel::error::closed;
use hookyard_kernel::{Error, ErrorKind};
use tokio::sync::{Semaphore, mpsc};

use super::{Data, QUEUE, unreadable};
use crate::{Entries, Entry, Existing, Space};

const INCOMING: &str = "incoming";

/// The key that marks an import as decided. Every other starts with its space. Its value is whether to replace.
const DECIDED: [u8; 1] = [u8::MAX];

/// How many entries are on their way between a task and the thread that reads or writes them.
const IN_FLIGHT: usize = 16;

fn unwritable(why: fjall::Error) -> Error {
    ErrorKind::Unavailable.because(format!("the import cannot be written: {why}"))
}

impl Data {
    pub(super) fn entries(self: Arc<Self>) -> Entries {
        let (snapshot, (out, mut entries)) = (self.database.snapshot(), mpsc::channel(IN_FLIGHT));
        tokio::task::spawn_blocking(move || {
            let rows = Space::ALL.into_iter().flat_map(|space| {
                let entry = move |(key, value): fjall::KvPair| Entry {
                    space,
                    key: key.to_vec(),
                    value: Bytes::from_owner(value),
                };
                snapshot.iter(&self.spaces[space as usize]).map(move |row| row.into_inner().map(entry))
            });
            rows.map(|row| row.map_err(unreadable)).all(|entry| out.blocking_send(entry).is_ok())
        });
        stream::poll_fn(move |context| entries.poll_recv(context)).boxed()
    }

    /// Other writes wait only while the entries are compared and moved, for which this takes all their `room`.
    pub(super) async fn import(
        self: Arc<Self>,
        mut entries: Entries,
        existing: Existing,
        room: Arc<Semaphore>,
    ) -> Result<u64, Error> {
        let ((out, mut gathered), tokio) =
            (mpsc::channel::<Option<Entry>>(IN_FLIGHT), tokio::runtime::Handle::current());
        let writer = tokio::task::spawn_blocking(move || {
            let _turn = self.importing.lock();
            self.finish_import().map_err(unwritable)?;
            let (incoming, mut count) = (self.incoming().map_err(unwritable)?, 0);
            let outcome = (|| {
                // The channel closes without a `None` if the export is damaged or the caller has given up.
                while let Some(Entry { space, key, value }) = gathered.blocking_recv().ok_or_else(|| closed(()))? {
                    incoming.insert([&[space as u8], &*key].concat(), &*value).map_err(unwritable)?;
                    count += 1;
                }
                let room = tokio.block_on(room.acquire_many(QUEUE as u32)).map_err(closed)?;
                self.decide(&incoming, existing).map(|()| room)
            })();
            self.finish_import().map_err(|why| self.failure.get_or_init(|| unwritable(why)).clone())?;
            outcome.map(|_room| count)
        });
        let read = async move {
            loop {
                let entry = entries.try_next().await?;
                let is_last = entry.is_none();
                if out.send(entry).await.is_err() || is_last {
                    return Ok::<_, Error>(());
                }
            }
        };
        let (read, written) = (read.await, writer.await.map_err(closed)?);
        read.and(written)
    }

    fn incoming(&self) -> fjall::Result<Keyspace> {
        self.database.keyspace(INCOMING, KeyspaceCreateOptions::default)
    }

    fn decide(&self, incoming: &Keyspace, existing: Existing) -> Result<(), Error> {
        let mut conflicts = 0;
        for row in incoming.iter().take_while(|_| existing == Existing::Keep) {
            let (key, value) = row.into_inner().map_err(unreadable)?;
            let present = self.spaces[usize::from(key[0])].get(&key[1..]).map_err(unreadable)?;
            conflicts += u64::from(present.is_some_and(|present| present != value));
        }
        Existing::check(conflicts)?;
        incoming.insert(DECIDED, [u8::from(existing == Existing::Replace)]).map_err(unwritable)?;
        self.database.persist(PersistMode::SyncData).map_err(unwritable)
    }

    /// Moves a decided import into place, and drops what was gathered. It can be repeated from any point.
    pub(super) fn finish_import(&self) -> fjall::Result<()> {
        if !self.database.keyspace_exists(INCOMING) {
            return Ok(());
        }
        let incoming = self.incoming()?;
        if let Some(replaces) = incoming.get(DECIDED)? {
            for space in self.spaces.iter().filter(|_| *replaces == [1]) {
                space.iter().try_for_each(|row| space.remove(row.key()?))?;
            }
            for row in incoming.range(..DECIDED) {
                let (key, value) = row.into_inner()?;
                self.spaces[usize::from(key[0])].insert(&key[1..], value)?;
            }
            incoming.remove(DECIDED)?;
            self.database.persist(PersistMode::SyncData)?;
        }
        self.database.delete_keyspace(incoming)
    }
}

#[cfg(test)]
mod tests {
    use super::super::Open;
    use super::*;
    use crate::Durability;

    /// What a store holds after its process died with `new` gathered.
    fn reopened(decision: Option<Existing>) -> anyhow::Result<Vec<Vec<u8>>> {
        let folder = tempfile::tempdir()?;
        let open = || Open::new(Some(folder.path().into()), Durability::Disk);
        let Open { writer, data, thread } = open()?;
        data.spaces[0].insert("old", "1")?;
        data.incoming()?.insert("\0new", "2")?;
        if let Some(existing) = decision {
            data.decide(&data.incoming()?, existing)?;
        }
        drop((writer, data));
        thread.into_inner().map(std::thread::JoinHandle::join);
        open()?.data.spaces[0].iter().map(|row| Ok(row.key()?.to_vec())).collect()
    }

    #[test]
    fn an_import_that_was_cut_off_is_finished_or_dropped_on_opening() -> anyhow::Result<()> {
        assert_eq!(reopened(None)?, [b"old"]);
        assert_eq!(reopened(Some(Existing::Keep))?, [b"new", b"old"]);
        assert_eq!(reopened(Some(Existing::Replace))?, [b"new"]);
        Ok(())
    }
}
