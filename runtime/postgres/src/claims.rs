//! Which replica works on what.
//!
//! PostgreSQL has room for only a few thousand advisory locks. So a replica holds one, and its claims are rows that
//! count while it does. A row also gives a write something to wait on, which a lock in another session cannot.

use std::sync::Arc;

use hookyard_kernel::Error;
use hookyard_store::Store;
use hookyard_store::{Claim, ClaimGuard, ReplicaId};
use sqlx::postgres::PgListener;
use sqlx::query_scalar;
use tokio_util::sync::CancellationToken;

use crate::connection::Connection;
use crate::locks::REPLICA_LOCK;

/// A fencing token. It identifies one holding of a claim, so that the writes of an earlier holder can be refused.
#[derive(Clone)]
pub(super) struct Fence {
    pub name: String,
    pub token: i64,
}

pub(super) struct EndedClaim {
    fence: Fence,
    is_finished: bool,
}

struct HeldClaim {
    connection: Arc<Connection>,
    store: Store,
    fence: Fence,
    is_inherited: bool,
    is_finished: bool,
}

impl ClaimGuard for HeldClaim {
    fn store(&self) -> &Store {
        &self.store
    }

    fn lost(&self) -> &CancellationToken {
        &self.connection.lost
    }

    fn is_inherited(&self) -> bool {
        self.is_inherited
    }

    fn set_finished(&mut self, is_finished: bool) {
        self.is_finished = is_finished;
    }
}

impl Drop for HeldClaim {
    fn drop(&mut self) {
        self.connection.ended.lock().push(EndedClaim { fence: self.fence.clone(), is_finished: self.is_finished });
    }
}

impl Connection {
    pub async fn claim(self: Arc<Self>, name: &str, fenced: impl FnOnce(Fence) -> Store) -> Result<Claim, Error> {
        // A replica holds its lock exclusively, so the attempt to share it succeeds only if that replica is gone.
        let holder = "SELECT owner FROM hookyard_claims
            WHERE name = $1 AND CASE WHEN owner = $2 THEN false ELSE NOT pg_try_advisory_xact_lock_shared($3, owner) END";
        let take = "INSERT INTO hookyard_claims AS claim VALUES ($1, $2, $4, false)
            ON CONFLICT (name) DO UPDATE SET owner = $2, token = $4, is_inherited = true
            WHERE claim.owner = $2 OR pg_try_advisory_xact_lock_shared($3, claim.owner)
            RETURNING is_inherited";
        let fence = Fence { name: name.into(), token: fastrand::i64(1..) };
        // This is made before the query. If the database grants the claim but its answer is lost, dropping `held`
        // releases the claim.
        let store = fenced(fence.clone());
        let mut held = HeldClaim { connection: self.clone(), store, fence, is_inherited: false, is_finished: false };
        loop {
            let holder = query_scalar(holder).bind(name).bind(self.id).bind(REPLICA_LOCK);
            if let Some(owner) = self.run(holder.fetch_optional(&self.pool)).await? {
                return Ok(Claim::Theirs(owner));
            }
            let take = query_scalar(take).bind(name).bind(self.id).bind(REPLICA_LOCK).bind(held.fence.token);
            if let Some(is_inherited) = self.run(take.fetch_optional(&self.pool)).await? {
                held.is_inherited = is_inherited;
                return Ok(Claim::Ours(Box::new(held)));
            }
        }
    }

    /// Releases the claims that this replica has dropped, and returns up to 128 claims that no connected replica holds.
    pub async fn release_ended_claims(
        &self,
        session: &mut PgListener,
        others: &[ReplicaId],
    ) -> sqlx::Result<Vec<String>> {
        let release = "WITH ended AS (SELECT * FROM unnest($1::text[], $2::bigint[], $3::boolean[]) AS _ (name, token, is_finished)),
            finished AS (DELETE FROM hookyard_claims WHERE (name, token) IN (SELECT name, token FROM ended WHERE is_finished)),
            unfinished AS (UPDATE hookyard_claims SET owner = 0, token = 0
                WHERE (name, token) IN (SELECT name, token FROM ended WHERE NOT is_finished))
            SELECT name FROM hookyard_claims WHERE owner <> $4 AND owner <> ALL ($5) ORDER BY random() LIMIT 128";
        let ended = std::mem::take(&mut *self.ended.lock()).into_iter();
        let (names, tokens, are_finished): (Vec<_>, Vec<_>, Vec<_>) =
            ended.map(|EndedClaim { fence, is_finished }| (fence.name, fence.token, is_finished)).collect();
        query_scalar(release)
            .bind(names)
            .bind(tokens)
            .bind(are_finished)
            .bind(self.id)
            .bind(others)
            .fetch_all(session)
            .await
    }
}
