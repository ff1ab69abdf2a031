//! The state of a replica from connecting until the connection is lost. The other replicas see it for as long as it
//! holds its advisory lock.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use hookyard_kernel::{Error, ErrorKind};
use hookyard_store::ReplicaId;
use parking_lot::Mutex;
use sqlx::postgres::{PgConnectOptions, PgListener, PgPoolOptions};
use sqlx::{ConnectOptions, Connection as _, PgPool, raw_sql};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::claims::EndedClaim;
use crate::locks::SchemaId;

/// How long the database may take to answer at all before it counts as down.
pub(super) const ANSWER_TIMEOUT: Duration = Duration::from_secs(4);

/// How long one statement may take while the database does answer.
const STATEMENT_LIMIT: Duration = Duration::from_secs(30);

const POOL_SIZE: u32 = 8;

pub(super) struct Connection {
    pub id: ReplicaId,
    pub schema: SchemaId,
    pub pool: PgPool,
    pub lost: CancellationToken,
    /// The other replicas, as of the last heartbeat.
    pub other_replicas: watch::Sender<Vec<ReplicaId>>,
    /// Claims that were dropped, and that the next heartbeat releases in the database.
    pub ended: Mutex<Vec<EndedClaim>>,
    place: String,
}

pub(super) fn unavailable(place: &str, why: impl Display) -> Error {
    ErrorKind::Unavailable.because(format!("the store, {place}, is unavailable: {why}"))
}

impl Connection {
    /// Connects. It also returns the session that holds the replica's lock and listens for notifications.
    pub async fn open(options: &PgConnectOptions) -> Result<(Arc<Self>, LockSession)> {
        // A pool would keep trying, and then report a timeout instead of the cause.
        let mut first = options.connect().await?;
        let schema = SchemaId::find(&mut first).await?;
        crate::schema::prepare(schema, &mut first).await?;
        first.close().await?;

        let own = PgPoolOptions::new().max_connections(1).max_lifetime(None).connect_lazy_with(options.clone());
        let mut listener = PgListener::connect_with(&own).await?;
        listener.eager_reconnect(false);
        listener.listen(&schema.channel()).await?;
        // The server ends the session of a replica that has frozen or been cut off, well after that one has given up.
        raw_sql("SET idle_session_timeout = '10s'; SET tcp_user_timeout = '10s'").execute(&mut listener).await?;
        let id = fastrand::i32(1..);
        schema.join(id, &mut listener).await?;

        // Testing a connection costs a round trip, so only one that has been idle for a while is tested before use.
        let pool = PgPoolOptions::new()
            .max_connections(POOL_SIZE)
            .test_before_acquire(false)
            .before_acquire(|session, usage| {
                Box::pin(async move { Ok(usage.idle_for < ANSWER_TIMEOUT || session.ping().await.is_ok()) })
            })
            .connect_lazy_with(options.clone());
        let connection = Self {
            id,
            schema,
            pool,
            lost: CancellationToken::new(),
            other_replicas: watch::Sender::default(),
            ended: Mutex::default(),
            place: crate::address::name(options),
        };
        Ok((Arc::new(connection), LockSession { listener, pool: own }))
    }

    /// Waits for the database, but no longer than the connection lasts.
    pub async fn run<T>(&self, work: impl Future<Output = sqlx::Result<T>>) -> Result<T, Error> {
        let late = |_| unavailable(&self.place, format_args!("it gave no answer in {STATEMENT_LIMIT:?}"));
        tokio::time::timeout(STATEMENT_LIMIT, self.run_long(work)).await.map_err(late)?
    }

    /// Like `run` but without a time limit, for work that takes longer the larger the store is.
    pub async fn run_long<T>(&self, work: impl Future<Output = sqlx::Result<T>>) -> Result<T, Error> {
        let outcome = self.lost.run_until_cancelled(work).await.ok_or_else(|| self.lost_error())?;
        outcome.map_err(|why| unavailable(&self.place, why))
    }

    pub async fn others(&self) -> Result<Vec<ReplicaId>, Error> {
        self.run(self.schema.replicas_except(self.id, &self.pool)).await
    }

    pub async fn until_gone(&self, of: ReplicaId) -> Result<(), Error> {
        let mut other_replicas = self.other_replicas.subscribe();
        let gone = async {
            // Skip one heartbeat, because it may have made its list before that replica connected.
            other_replicas.changed().await.ok();
            while other_replicas.changed().await.is_ok() && other_replicas.borrow().contains(&of) {}
        };
        self.lost.run_until_cancelled(gone).await.ok_or_else(|| self.lost_error())
    }

    fn lost_error(&self) -> Error {
        unavailable(&self.place, "the connection was lost")
    }
}

/// The session that holds a replica's lock.
pub(super) struct LockSession {
    pub listener: PgListener,
    pool: PgPool,
}

impl LockSession {
    /// Ends the session, and with it the lock.
    pub async fn close(self) {
        drop(self.listener);
        tokio::time::timeout(ANSWER_TIMEOUT, self.pool.close()).await.ok();
    }
}
