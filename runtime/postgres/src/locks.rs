//! Advisory locks and the notification channel.
//!
//! PostgreSQL shares both among all schemas of a database, but each schema holds a store of its own. So whatever
//! concerns one store has the id of its schema in its key.

use anyhow::{Context, Result};
use hookyard_store::ReplicaId;
use sqlx::postgres::PgListener;
use sqlx::{PgConnection, PgExecutor, query, query_scalar};

/// A replica holds the lock `(REPLICA_LOCK, its id)` for as long as it is connected. The number is "hook" in ASCII.
pub(super) const REPLICA_LOCK: i32 = 0x686f_6f6b;

/// The same session shares the lock `(MEMBER_LOCK, schema)`, which tells whose replica it is.
const MEMBER_LOCK: i32 = REPLICA_LOCK + 2;

/// A transaction holds `(FORMAT_LOCK, schema)` while it makes, checks or upgrades the tables.
const FORMAT_LOCK: i32 = REPLICA_LOCK + 3;

/// A statement holds `(EVENTS_LOCK, schema)` while it adds events.
pub(super) const EVENTS_LOCK: i32 = REPLICA_LOCK + 4;

/// Whoever holds one of the two locks above also shares its counterpart for the whole database. That holds up no other
/// store, but it takes turns with a replica of hookyard 0.1, which holds the counterpart alone.
const DATABASE_FORMAT_LOCK: i64 = REPLICA_LOCK as i64;
pub(super) const DATABASE_EVENTS_LOCK: i64 = REPLICA_LOCK as i64 + 1;

/// The object id of the schema that holds a store's tables.
#[derive(Clone, Copy)]
pub(super) struct SchemaId(pub i32);

impl SchemaId {
    /// Finds the first schema on the search path that has the tables, or else the one in which they would be made.
    pub async fn find(session: &mut PgConnection) -> Result<Self> {
        let find = "SELECT oid::integer FROM pg_namespace WHERE nspname = ANY (current_schemas(false))
            ORDER BY EXISTS (SELECT FROM pg_class WHERE relnamespace = pg_namespace.oid AND relname = 'hookyard_format') DESC,
                array_position(current_schemas(false), nspname)
            LIMIT 1";
        let id = query_scalar(find).fetch_optional(session).await?;
        id.map(Self).context("its search_path names no schema that exists and that this user may use")
    }

    /// The channel on which the replicas of this store announce new events.
    pub fn channel(self) -> String {
        format!("hookyard_{}", self.0.cast_unsigned())
    }

    /// Waits until no other transaction is making, checking or upgrading this store's tables.
    pub async fn lock_format(self, transaction: &mut PgConnection) -> sqlx::Result<()> {
        let lock = "SELECT pg_advisory_xact_lock_shared($1), pg_advisory_xact_lock($2, $3)";
        query(lock).bind(DATABASE_FORMAT_LOCK).bind(FORMAT_LOCK).bind(self.0).execute(transaction).await?;
        Ok(())
    }

    /// Makes the replica known to the others of this store, until the session ends.
    pub async fn join(self, id: ReplicaId, session: &mut PgListener) -> sqlx::Result<()> {
        // The schema comes first, so that no other store ever takes this replica for its own.
        query("SELECT pg_advisory_lock_shared($1, $2)").bind(MEMBER_LOCK).bind(self.0).execute(&mut *session).await?;
        query("SELECT pg_advisory_lock($1, $2)").bind(REPLICA_LOCK).bind(id).execute(session).await?;
        Ok(())
    }

    /// The connected replicas of this store, except the given one. No replica has the id 0.
    ///
    /// A replica that names no schema is counted, because it may be working on this store.
    pub async fn replicas_except(self, id: ReplicaId, session: impl PgExecutor<'_>) -> sqlx::Result<Vec<ReplicaId>> {
        let replicas = "WITH locks AS MATERIALIZED (
                SELECT pid, mode, classid::integer AS kind, objid::integer AS id FROM pg_locks
                WHERE locktype = 'advisory' AND granted AND objsubid = 2
                  AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))
            SELECT id FROM locks AS replica WHERE kind = $1 AND mode = 'ExclusiveLock' AND id <> $2
                AND NOT EXISTS (SELECT FROM locks WHERE pid = replica.pid AND kind = $3 AND id <> $4)";
        query_scalar(replicas).bind(REPLICA_LOCK).bind(id).bind(MEMBER_LOCK).bind(self.0).fetch_all(session).await
    }
}
