//! Keys and values.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use hookyard_kernel::{Error, ErrorKind};
use hookyard_store::{Entries, Entry, Existing, Found, Order, Space, Write};
use sqlx::{Executor, FromRow, query, query_as, query_scalar, raw_sql};

use crate::claims::Fence;
use crate::connection::Connection;

/// How many entries of an import go into one statement.
const CHUNK: usize = 64;

impl Connection {
    pub async fn get(&self, space: Space, key: &[u8]) -> Result<Option<Bytes>, Error> {
        let get = "SELECT value FROM hookyard_entries WHERE space = $1 AND head = substr($2, 1, 1024) AND digest = sha256($2)";
        let get = query_scalar::<_, Vec<u8>>(get).bind(space as i16).bind(key);
        Ok(self.run(get.fetch_optional(&self.pool)).await?.map(Bytes::from))
    }

    pub async fn scan(&self, space: Space, keys: Range<Vec<u8>>, order: Order, limit: usize) -> Result<Found, Error> {
        macro_rules! ordered_by {
            ($columns:literal) => {
                concat!(
                    "SELECT key, value FROM hookyard_entries WHERE space = $1 AND key >= $2 AND key < $3
                        AND head BETWEEN substr($2, 1, 1024) AND substr($3, 1, 1024) ORDER BY ",
                    $columns,
                    " LIMIT $4"
                )
            };
        }
        let scan = if order == Order::Asc { ordered_by!("head, key") } else { ordered_by!("head DESC, key DESC") };
        let scan = query_as::<_, (Vec<u8>, Vec<u8>)>(scan).bind(space as i16).bind(keys.start).bind(keys.end);
        let rows = self.run(scan.bind(i64::try_from(limit).unwrap_or(i64::MAX)).fetch_all(&self.pool)).await?;
        Ok(rows.into_iter().map(|(key, value)| (key, value.into())).collect())
    }

    /// Locking the claim's row puts this write wholly before a takeover, or has it refused.
    pub async fn write(&self, batch: Vec<Write>, fence: Option<&Fence>) -> Result<(), Error> {
        let write = "WITH claim AS (SELECT FROM hookyard_claims WHERE name = $4 AND token = $5 FOR SHARE),
            verdict AS (SELECT $4 IS NULL OR EXISTS (SELECT FROM claim) AS may),
            batch AS (SELECT space, key, value
                FROM unnest($1::smallint[], $2::bytea[], $3::bytea[]) AS _ (space, key, value), verdict WHERE may),
            removed AS (DELETE FROM hookyard_entries USING batch WHERE batch.value IS NULL
                AND (hookyard_entries.space, head, digest) = (batch.space, substr(batch.key, 1, 1024), sha256(batch.key))),
            added AS (INSERT INTO hookyard_entries (space, key, value) SELECT * FROM batch WHERE value IS NOT NULL
                ON CONFLICT (space, head, digest) DO UPDATE SET value = excluded.value)
            SELECT may FROM verdict";
        // A statement may change a row only once, and batches that lock rows in one order do not deadlock.
        let latest: BTreeMap<_, _> =
            batch.iter().map(|write| ((write.space as i16, &*write.key), write.value.as_deref())).collect();
        let (spaces, keys, values): (Vec<_>, Vec<_>, Vec<_>) =
            latest.into_iter().map(|((space, key), value)| (space, key, value)).collect();
        let (name, token) = fence.map(|fence| (&*fence.name, fence.token)).unzip();
        let write = query_scalar(write).bind(spaces).bind(keys).bind(values).bind(name).bind(token);
        if self.run(write.fetch_one(&self.pool)).await? {
            return Ok(());
        }
        Err(ErrorKind::Unavailable.because(format!("another replica has taken over {}", name.unwrap_or_default())))
    }

    /// One statement reads them all, so they are of one moment.
    pub fn entries(self: Arc<Self>) -> Entries {
        let all = "SELECT space, key, value FROM hookyard_entries ORDER BY space, head, key";
        let rows = self.pool.fetch(query(all)).map(|row| <(i16, Vec<u8>, Vec<u8>)>::from_row(&row?)).boxed();
        let next = async |(connection, mut rows): (Arc<Self>, stream::BoxStream<'static, _>)| {
            let Some((space, key, value)) = connection.run_long(rows.try_next()).await? else { return Ok(None) };
            let unknown =
                || ErrorKind::Unavailable.because(format!("the store has an entry in the unknown space {space}"));
            let space = Space::ALL.into_iter().find(|known| *known as i16 == space).ok_or_else(unknown)?;
            Ok(Some((Entry { space, key, value: Bytes::from(value) }, (connection, rows))))
        };
        stream::try_unfold((self, rows), next).boxed()
    }

    pub async fn import(&self, entries: Entries, existing: Existing) -> Result<u64, Error> {
        // The update changes nothing. It locks the row that is there, and shows its value.
        let add =
            "WITH batch AS (SELECT * FROM unnest($1::smallint[], $2::bytea[], $3::bytea[]) AS _ (space, key, value)),
            kept AS (INSERT INTO hookyard_entries AS entry (space, key, value) SELECT * FROM batch
                ON CONFLICT (space, head, digest) DO UPDATE SET value = entry.value RETURNING space, key, value)
            SELECT count(*) FROM kept JOIN batch USING (space, key) WHERE kept.value <> batch.value";
        let mut change = self.run(self.pool.begin()).await?;
        if existing == Existing::Replace {
            // A replica that starts from now on waits for the import before it reads.
            self.run_long(raw_sql("TRUNCATE hookyard_entries, hookyard_claims").execute(&mut *change)).await?;
            if !self.others().await?.is_empty() {
                return Err(
                    ErrorKind::Invalid.because("a store that is in use cannot be replaced; stop all replicas first")
                );
            }
        }
        let (mut chunks, mut count, mut conflicts) = (entries.try_chunks(CHUNK), 0, 0);
        while let Some(chunk) = chunks.try_next().await.map_err(|cut| cut.1)? {
            let (spaces, keys, values): (Vec<_>, Vec<_>, Vec<_>) =
                chunk.iter().map(|entry| (entry.space as i16, &*entry.key, &*entry.value)).collect();
            let add = query_scalar::<_, i64>(add).bind(spaces).bind(keys).bind(values);
            conflicts += self.run(add.fetch_one(&mut *change)).await?.cast_unsigned();
            count += chunk.len() as u64;
        }
        Existing::check(conflicts)?;
        self.run(change.commit()).await.map(|()| count)
    }
}
