//! Connects, watches the connection, and connects again. Between connections every call fails at once.

use std::convert::Infallible;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use hookyard_actors::replica::News;
use hookyard_actors::{Error, ErrorKind};
use sqlx::postgres::{PgConnectOptions, PgListener};
use tokio::sync::{Notify, mpsc, watch};
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::address;
use super::connection::{Connection, Holder, PATIENCE, replicas_besides, unavailable};
use super::messages::{Outbox, Reader};
use super::schema::{self, Outdated};

/// How often the connection is tested, or tried again, and the other replicas are counted.
const HEARTBEAT: Duration = Duration::from_millis(500);

/// How much news waits for the runtime. Past that, it waits in the database.
const NEWS: usize = 256;

pub(super) struct Keeper {
    options: PgConnectOptions,
    /// `None` until the first attempt has ended.
    state: watch::Sender<Option<Result<Arc<Connection>, Error>>>,
    pub outbox: Outbox,
    listener: OnceLock<mpsc::Sender<News>>,
    has_started: OnceLock<()>,
    closing: CancellationToken,
    task: TaskTracker,
}

impl Keeper {
    pub fn new(options: PgConnectOptions) -> Arc<Self> {
        let (state, outbox, listener, has_started, closing, task) = Default::default();
        Arc::new(Self { options, state, outbox, listener, has_started, closing, task })
    }

    pub async fn connection(self: &Arc<Self>) -> Result<Arc<Connection>, Error> {
        self.start();
        self.state.subscribe().wait_for(Option::is_some).await.ok();
        self.current()
    }

    pub fn current(&self) -> Result<Arc<Connection>, Error> {
        self.state.borrow().clone().unwrap_or_else(|| Err(self.down("it is not connected yet")))
    }

    /// The news, and its end.
    pub fn listen(self: &Arc<Self>) -> (mpsc::Receiver<News>, impl Future<Output = ()> + use<>) {
        let (listener, news) = mpsc::channel(NEWS);
        self.listener.get_or_init(|| listener);
        self.start();
        (news, self.closing.clone().cancelled_owned())
    }

    pub async fn close(&self) {
        if self.current().is_ok() {
            timeout(PATIENCE, self.outbox.emptied()).await.ok();
        }
        self.closing.cancel();
        self.task.close();
        self.task.wait().await;
    }

    fn start(self: &Arc<Self>) {
        self.has_started.get_or_init(|| drop(self.task.spawn(self.clone().keep())));
    }

    async fn keep(self: Arc<Self>) {
        let mut reader = None;
        while let Some(opened) = self.closing.run_until_cancelled(promptly(self.open(&mut reader))).await {
            match opened {
                Ok((connection, mut holder, reader)) => {
                    if self.state.send_replace(Some(Ok(connection.clone()))).is_some() {
                        tracing::info!("the store is available again");
                    }
                    let served = self.serve(&connection, &mut holder.listener, reader);
                    if let Some(Err(why)) = self.closing.run_until_cancelled(served).await {
                        self.fail(why);
                    }
                    connection.lost.cancel();
                    tokio::join!(holder.leave(), timeout(PATIENCE, connection.pool.close())).1.ok();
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
    async fn open<'a>(&self, reader: &'a mut Option<Reader>) -> Result<(Arc<Connection>, Holder, &'a mut Reader)> {
        let (connection, holder) = Connection::open(&self.options).await?;
        let reader = match reader {
            Some(reader) => reader,
            None => reader.insert(Reader::at_end(&connection, &self.outbox).await?),
        };
        Ok((connection, holder, reader))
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
            failure = self.beat(connection, session, &arrived) => failure,
            failure = self.outbox.deliver(connection) => Ok(failure?),
            failure = reading => failure,
        }
    }

    async fn beat(&self, connection: &Connection, session: &mut PgListener, arrived: &Notify) -> Result<Infallible> {
        loop {
            let abandoned = promptly(async {
                let others = replicas_besides(connection.id, &mut *session).await?;
                let abandoned = connection.tidy_claims(session, &others).await?;
                connection.company.send_replace(others);
                Ok(abandoned)
            });
            for name in abandoned.await? {
                // The next heartbeat finds again what there is no room for.
                self.listener.get().map(|listener| listener.try_send(News::Abandoned(name)));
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

async fn promptly<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    timeout(PATIENCE, work).await.with_context(|| format!("it gave no answer in {PATIENCE:?}"))?
}
