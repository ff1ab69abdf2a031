//! Connects, watches the connection, and connects again. Between connections every call fails at once.

use std::convert::Infallible;
use std::sync::{Arc, Once, OnceLock};
use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use hookyard_kernel::{Error, ErrorKind};
use hookyard_store::Notification;
use sqlx::postgres::{PgConnectOptions, PgListener};
use tokio::sync::{Notify, mpsc, watch};
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::address;
use crate::connection::{ANSWER_TIMEOUT, Connection, LockSession, unavailable};
use crate::messages::{Outbox, Reader};
use crate::schema::{self, Outdated};

/// How often the connection is tested, or tried again, and the other replicas are counted.
const HEARTBEAT: Duration = Duration::from_millis(500);

/// How many notifications wait for the runtime. Further ones wait in the database.
const MAX_NOTIFICATIONS: usize = 256;

pub(super) struct Connector {
    options: PgConnectOptions,
    /// `None` until the first attempt has ended.
    state: watch::Sender<Option<Result<Arc<Connection>, Error>>>,
    pub outbox: Outbox,
    listener: OnceLock<mpsc::Sender<Notification>>,
    started: Once,
    closing: CancellationToken,
    task: TaskTracker,
}

impl Connector {
    pub fn new(options: PgConnectOptions) -> Arc<Self> {
        Arc::new(Self {
            options,
            state: watch::Sender::default(),
            outbox: Outbox::default(),
            listener: OnceLock::new(),
            started: Once::new(),
            closing: CancellationToken::new(),
            task: TaskTracker::new(),
        })
    }

    pub async fn connection(self: &Arc<Self>) -> Result<Arc<Connection>, Error> {
        self.start();
        self.state.subscribe().wait_for(Option::is_some).await.ok();
        self.current()
    }

    pub fn current(&self) -> Result<Arc<Connection>, Error> {
        self.state.borrow().clone().unwrap_or_else(|| Err(self.down("it is not connected yet")))
    }

    /// Returns what the other replicas send, and a future that resolves when the store closes.
    pub fn listen(self: &Arc<Self>) -> (mpsc::Receiver<Notification>, impl Future<Output = ()> + use<>) {
        let (listener, notifications) = mpsc::channel(MAX_NOTIFICATIONS);
        self.listener.get_or_init(|| listener);
        self.start();
        (notifications, self.closing.clone().cancelled_owned())
    }

    pub async fn close(&self) {
        if self.current().is_ok() {
            timeout(ANSWER_TIMEOUT, self.outbox.emptied()).await.ok();
        }
        self.closing.cancel();
        self.task.close();
        self.task.wait().await;
    }

    fn start(self: &Arc<Self>) {
        self.started.call_once(|| {
            self.task.spawn(self.clone().stay_connected());
        });
    }

    async fn stay_connected(self: Arc<Self>) {
        let mut reader = None;
        while let Some(opened) = self.closing.run_until_cancelled(with_answer_timeout(self.open(&mut reader))).await {
            match opened {
                Ok((connection, mut lock_session, reader)) => {
                    if self.state.send_replace(Some(Ok(connection.clone()))).is_some() {
                        tracing::info!("the store is available again");
                    }
                    let served = self.serve(&connection, &mut lock_session.listener, reader);
                    if let Some(Err(why)) = self.closing.run_until_cancelled(served).await {
                        self.fail(why);
                    }
                    connection.lost.cancel();
                    let _ = tokio::join!(lock_session.close(), timeout(ANSWER_TIMEOUT, connection.pool.close()));
                }
                Err(why) if why.is::<Outdated>() => {
                    match self.closing.run_until_cancelled(schema::bring_up_to_date(&self.options)).await {
                        Some(Err(why)) => self.fail(why),
                        _ => continue,
                    }
                }
                Err(why) => self.fail(why),
            }
            self.closing.run_until_cancelled(sleep(HEARTBEAT)).await;
        }
        self.state.send_replace(Some(Err(ErrorKind::Unavailable.because("the store is closed"))));
    }

    /// The reader outlives connections, so that each goes on where the last one stopped.
    async fn open<'a>(&self, reader: &'a mut Option<Reader>) -> Result<(Arc<Connection>, LockSession, &'a mut Reader)> {
        let (connection, lock_session) = Connection::open(&self.options).await?;
        let reader = match reader {
            Some(reader) => reader,
            None => reader.insert(Reader::at_end(&connection, &self.outbox).await?),
        };
        Ok((connection, lock_session, reader))
    }

    /// Runs until something goes wrong.
    async fn serve(
        &self,
        connection: &Connection,
        session: &mut PgListener,
        reader: &mut Reader,
    ) -> Result<Infallible> {
        let arrived = Notify::new();
        let reading = async {
            loop {
                if let Some(listener) = self.listener.get() {
                    reader.read(connection, listener).await?;
                }
                timeout(HEARTBEAT, arrived.notified()).await.ok();
            }
        };
        tokio::select! {
            failure = self.heartbeat(connection, session, &arrived) => failure,
            failure = self.outbox.deliver(connection) => Ok(failure?),
            failure = reading => failure,
        }
    }

    async fn heartbeat(
        &self,
        connection: &Connection,
        session: &mut PgListener,
        arrived: &Notify,
    ) -> Result<Infallible> {
        loop {
            let abandoned = with_answer_timeout(async {
                let others = connection.schema.replicas_except(connection.id, &mut *session).await?;
                let abandoned = connection.release_ended_claims(session, &others).await?;
                connection.other_replicas.send_replace(others);
                Ok(abandoned)
            });
            for name in abandoned.await? {
                if let Some(listener) = self.listener.get() {
                    // If the channel is full, the next heartbeat finds this claim again.
                    listener.try_send(Notification::Abandoned(name)).ok();
                }
            }
            let next = Instant::now() + HEARTBEAT;
            while let Ok(heard) = timeout_at(next, session.try_recv()).await {
                let Some(notification) = heard? else { bail!("the connection was lost") };
                if !self.outbox.has_sent(&notification) {
                    arrived.notify_one();
                }
                if Instant::now() >= next {
                    break;
                }
            }
        }
    }

    fn fail(&self, why: anyhow::Error) {
        let error = why.downcast().unwrap_or_else(|why| self.down(why));
        if matches!(self.state.send_replace(Some(Err(error.clone()))), Some(Ok(_))) {
            tracing::error!("{error}");
        }
    }

    fn down(&self, why: impl std::fmt::Display) -> Error {
        unavailable(&address::name(&self.options), why)
    }
}

async fn with_answer_timeout<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    timeout(ANSWER_TIMEOUT, work).await.with_context(|| format!("it gave no answer in {ANSWER_TIMEOUT:?}"))?
}
