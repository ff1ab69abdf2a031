//! One spell of being connected. The replica exists for the others while it holds its advisory lock.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use hookyard_actors::replica::ReplicaId;
use hookyard_actors::{Error, ErrorKind};
use parking_lot::Mutex;
use sqlx::postgres::{PgConnectOptions, PgListener, PgPoolOptions};
use sqlx::{ConnectOptions, Connection as _, PgPool, query, query_scalar, raw_sql};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::claims::Ended;

/// The first half of the key of a replica's advisory lock: "hook" in ASCII. The second is the replica's id.
pub(super) const REPLICA_LOCK: i32 = 0x686f_6f6b;

/// How long the database may take to answer at all before it counts as down.
pub(super) const PATIENCE: Duration = Duration::from_secs(4);

/// How long one statement may take while the database does answer.
const STATEMENT_LIMIT: Duration = Duration::from_secs(30);

const POOL: u32 = 8;

pub(super) struct Connection {
    pub id: ReplicaId,
    pub pool: PgPool,
    pub lost: CancellationToken,
    /// The other replicas, as of the last heartbeat.
    pub company: watch::Sender<Vec<ReplicaId>>,
    /// Tenures that the database has yet to hear the end of.
    pub ended: Mutex<Vec<Ended>>,
    place: String,
}

pub(super) fn unavailable(place: &str, why: impl Display) -> Error {
    ErrorKind::Unavailable.because(format!("the store, {place}, is unavailable: {why}"))
}

/// The replicas that hold their locks. None has the id 0.
pub(super) async fn replicas_besides(
    id: ReplicaId,
    session: impl sqlx::PgExecutor<'_>,
) -> sqlx::Result<Vec<ReplicaId>> {
    let holders = "SELECT objid::integer FROM pg_locks
        WHERE locktype = 'advisory' AND mode = 'ExclusiveLock' AND granted AND objsubid = 2
          AND classid = $1::integer::oid AND objid <> $2::integer::oid
          AND database = (SELECT oid FROM pg_database WHERE datname = current_database())";
    query_scalar(holders).bind(REPLICA_LOCK).bind(id).fetch_all(session).await
}

impl Connection {
    /// Also gives the session that holds the lock, which listens for notifications.
    pub async fn open(options: &PgConnectOptions) -> Result<(Arc<Self>, Holder)> {
        // A pool would keep trying, and then report a timeout instead of the cause.
        let mut first = options.connect().await?;
        super::schema::prepare(&mut first).await?;
        first.close().await?;

        let own = PgPoolOptions::new().max_connections(1).max_lifetime(None).connect_lazy_with(options.clone());
        let mut listener = PgListener::connect_with(&own).await?;
        listener.eager_reconnect(false);
        listener.listen(super::messages::CHANNEL).await?;
        // The server ends the session of a replica that has frozen or been cut off, well after that one has given up.
        raw_sql("SET idle_session_timeout = '10s'; SET tcp_user_timeout = '10s'").execute(&mut listener).await?;
        let id = fastrand::i32(1..);
        query("SELECT pg_advisory_lock($1, $2)").bind(REPLICA_LOCK).bind(id).execute(&mut listener).await?;

        let pool =
            PgPoolOptions::new().max_connections(POOL).test_before_acquire(false).before_acquire(|used, past| {
                Box::pin(async move { Ok(past.idle_for < PATIENCE || used.ping().await.is_ok()) })
            });
        let (pool, place) = (pool.connect_lazy_with(options.clone()), super::address::name(options));
        let (lost, company, ended) = Default::default();
        Ok((Arc::new(Self { id, pool, lost, company, ended, place }), Holder { listener, pool: own }))
    }

    /// Waits for the database, but no longer than the connection lasts.
    pub async fn run<T>(&self, work: impl Future<Output = sqlx::Result<T>>) -> Result<T, Error> {
        let late = |_| unavailable(&self.place, format_args!("it gave no answer in {STATEMENT_LIMIT:?}"));
        tokio::time::timeout(STATEMENT_LIMIT, self.run_long(work)).await.map_err(late)?
    }

    /// As `run`, for work that grows with the store.
    pub async fn run_long<T>(&self, work: impl Future<Output = sqlx::Result<T>>) -> Result<T, Error> {
        let outcome = self.lost.run_until_cancelled(work).await.ok_or_else(|| self.loss())?;
        outcome.map_err(|why| unavailable(&self.place, why))
    }

    pub async fn others(&self) -> Result<Vec<ReplicaId>, Error> {
        self.run(replicas_besides(self.id, &self.pool)).await
    }

    pub async fn departure(&self, of: ReplicaId) -> Result<(), Error> {
        let mut company = self.company.subscribe();
        let gone = async {
            // The heartbeat under way may have looked before that replica came.
            company.changed().await.ok();
            while company.changed().await.is_ok() && company.borrow().contains(&of) {}
        };
        self.lost.run_until_cancelled(gone).await.ok_or_else(|| self.loss())
    }

    fn loss(&self) -> Error {
        unavailable(&self.place, "the connection was lost")
    }
}

/// The session that holds a replica's lock.
pub(super) struct Holder {
    pub listener: PgListener,
    pool: PgPool,
}

impl Holder {
    /// Ends the session, and with it the lock.
    pub async fn leave(self) {
        drop(self.listener);
        tokio::time::timeout(PATIENCE, self.pool.close()).await.ok();
    }
}
