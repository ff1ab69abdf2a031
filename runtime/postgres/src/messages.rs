//! The events table. Each replica adds batches of messages, and reads the others' from where it left off.
//!
//! A notification only says that there is something to read, so a replica that misses one loses nothing.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::time::Duration;

use hookyard_kernel::Error;
use hookyard_store::{Notification, ReplicaId};
use parking_lot::Mutex;
use sqlx::postgres::PgNotification;
use sqlx::{query, query_as, query_scalar};
use tokio::sync::{Notify, mpsc};
use tokio::time::{Instant, sleep, timeout};

use crate::connection::Connection;
use crate::locks::{DATABASE_EVENTS_LOCK, EVENTS_LOCK};

const EVERYBODY: ReplicaId = 0;

/// The least time between two batches of events. So a stream of tokens costs a few rows, however fast it is.
const BATCH_INTERVAL: Duration = Duration::from_millis(25);

/// How long a replica can be away and still catch up.
const RETENTION: Duration = Duration::from_secs(600);

const BATCH_BYTES: usize = 1 << 20;

/// Past this many bytes that wait for the database, events are dropped. An empty message stands for them.
const BACKLOG_BYTES: usize = 64 << 20;

/// How many batches are read at a time.
const PAGE: i64 = 32;

pub(super) struct Outbox {
    /// Names this process, whatever its connection.
    sender: i64,
    queue: Mutex<Queue>,
    filled: Notify,
    /// Somebody is waiting for a message in the queue.
    urgent: Notify,
}

#[derive(Default)]
struct Queue {
    messages: VecDeque<(ReplicaId, Vec<u8>)>,
    bytes: usize,
    /// The number of the batch at the front. If the database's answer to it is lost, it is sent again as it was.
    batch: i64,
    /// How many messages that batch has, once it has been sent for the first time.
    length: Option<usize>,
}

impl Default for Outbox {
    fn default() -> Self {
        Self { sender: fastrand::i64(..), queue: Mutex::default(), filled: Notify::new(), urgent: Notify::new() }
    }
}

impl Queue {
    /// The number, recipients and messages of the batch to send next.
    fn front(&mut self) -> Option<(i64, Vec<ReplicaId>, Vec<Vec<u8>>)> {
        if self.messages.is_empty() {
            return None;
        }
        let length = self.length.unwrap_or_else(|| self.next_batch_length());
        self.length = Some(length);
        let (recipients, messages) = self.messages.iter().take(length).cloned().unzip();
        Some((self.batch, recipients, messages))
    }

    fn next_batch_length(&self) -> usize {
        let mut bytes = 0;
        for (index, (_, message)) in self.messages.iter().enumerate() {
            bytes += message.len();
            if bytes >= BATCH_BYTES {
                return index + 1;
            }
        }
        self.messages.len()
    }

    fn pop(&mut self) {
        let sent = self.messages.drain(..self.length.take().unwrap_or_default());
        self.bytes -= sent.map(|(_, message)| message.len()).sum::<usize>();
        self.batch += 1;
    }
}

impl Outbox {
    pub fn push(&self, to: Option<ReplicaId>, mut message: Vec<u8>) {
        let mut queue = self.queue.lock();
        if to.is_some() {
            self.urgent.notify_one();
        } else if queue.bytes > BACKLOG_BYTES {
            if queue.messages.back().is_some_and(|(_, last)| last.is_empty()) {
                return;
            }
            message = Vec::new();
        }
        queue.bytes += message.len();
        queue.messages.push_back((to.unwrap_or(EVERYBODY), message));
        self.filled.notify_one();
    }

    pub fn has_sent(&self, notification: &PgNotification) -> bool {
        notification.payload().parse() == Ok(self.sender)
    }

    pub async fn emptied(&self) {
        while !self.queue.lock().messages.is_empty() {
            sleep(BATCH_INTERVAL).await;
        }
    }

    pub async fn deliver(&self, connection: &Connection) -> Result<Infallible, Error> {
        // Batches take turns, so positions are committed in order and a reader never passes one that is still to come.
        let add = "WITH turn AS (SELECT pg_advisory_xact_lock_shared($1), pg_advisory_xact_lock($7, $8)),
            added AS (INSERT INTO hookyard_events (sender, batch, recipients, messages)
                SELECT $2, $3, $4, $5 FROM turn ON CONFLICT DO NOTHING RETURNING sender)
            SELECT pg_notify($6, sender::text) FROM added";
        let prune = "DELETE FROM hookyard_events WHERE position IN
            (SELECT position FROM hookyard_events WHERE sent < now() - $1 FOR UPDATE SKIP LOCKED)";
        let mut pruned = None::<Instant>;
        loop {
            let Some((batch, recipients, messages)) = self.queue.lock().front() else {
                self.filled.notified().await;
                continue;
            };
            let add = query(add)
                .bind(DATABASE_EVENTS_LOCK)
                .bind(self.sender)
                .bind(batch)
                .bind(recipients)
                .bind(messages)
                .bind(connection.schema.channel())
                .bind(EVENTS_LOCK)
                .bind(connection.schema.0);
            connection.run(add.execute(&connection.pool)).await?;
            self.queue.lock().pop();
            if pruned.is_none_or(|pruned| pruned.elapsed() > RETENTION / 20) {
                connection.run(query(prune).bind(RETENTION).execute(&connection.pool)).await?;
                pruned = Some(Instant::now());
            }
            if self.queue.lock().bytes < BATCH_BYTES {
                timeout(BATCH_INTERVAL, self.urgent.notified()).await.ok();
            }
        }
    }
}

pub(super) struct Reader {
    own: i64,
    position: i64,
    /// When there last was nothing more to read.
    caught_up: Instant,
}

impl Reader {
    pub async fn at_end(connection: &Connection, outbox: &Outbox) -> Result<Self, Error> {
        let end = query_scalar("SELECT coalesce(max(position), 0) FROM hookyard_events").fetch_one(&connection.pool);
        Ok(Self { own: outbox.sender, position: connection.run(end).await?, caught_up: Instant::now() })
    }

    /// Passes on all that is new. Cancelling this loses and repeats nothing.
    pub async fn read(&mut self, connection: &Connection, listener: &mpsc::Sender<Notification>) -> Result<(), Error> {
        let page = "SELECT position, ARRAY(
                SELECT message FROM unnest(recipients, messages) WITH ORDINALITY AS _ (recipient, message, place)
                WHERE sender <> $2 AND recipient IN (0, $3) ORDER BY place)
            FROM hookyard_events WHERE position > $1 ORDER BY position LIMIT $4";
        if self.caught_up.elapsed() > RETENTION {
            listener.send(Notification::Gap).await.ok();
        }
        loop {
            let page = query_as(page).bind(self.position).bind(self.own).bind(connection.id).bind(PAGE);
            let batches: Vec<(i64, Vec<Vec<u8>>)> = connection.run(page.fetch_all(&connection.pool)).await?;
            let is_last = batches.len() < PAGE as usize;
            for (position, mut messages) in batches {
                if messages.extract_if(.., |message| message.is_empty()).count() > 0 {
                    listener.send(Notification::Gap).await.ok();
                }
                listener.send(Notification::Messages(messages)).await.ok();
                self.position = position;
            }
            if is_last {
                self.caught_up = Instant::now();
                return Ok(());
            }
        }
    }
}
