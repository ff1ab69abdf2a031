//! The store on PostgreSQL, which several replicas can share.
//!
//! | File | Job |
//! |---|---|
//! | `connection` | a pool, and the session whose lock shows that this replica is alive |
//! | `connector` | connects, watches the connection, and connects again |
//! | `locks` | the advisory locks and the notification channel of one store |
//! | `schema` | makes the tables, or upgrades what is in them |
//! | `entries` | keys and values |
//! | `claims` | which replica works on what |
//! | `messages` | the events table |

mod address;
mod claims;
mod connection;
mod connector;
mod entries;
mod locks;
mod messages;
mod schema;

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures::future::BoxFuture;
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt};
use hookyard_kernel::Error;
use hookyard_store::{Backend, Entries, Existing, Found, Order, Space, Store, Write};
use hookyard_store::{Claim, Notification, ReplicaId, Replicas};

use claims::Fence;
use connector::Connector;

/// A store in the PostgreSQL database at this URL, of version 14 or later. It connects on first use.
pub fn store(url: &str) -> Result<Store, Error> {
    let connector = Connector::new(address::parse(url)?);
    Ok(Store::new(Postgres { connector, fence: None }))
}

#[derive(Clone)]
struct Postgres {
    connector: Arc<Connector>,
    /// The claim that writes depend on, if any.
    fence: Option<Fence>,
}

impl Backend for Postgres {
    fn open(&self) -> BoxFuture<'_, Result<(), Error>> {
        self.health()
    }

    fn health(&self) -> BoxFuture<'_, Result<(), Error>> {
        async { self.connector.connection().await.map(drop) }.boxed()
    }

    fn get<'a>(&'a self, space: Space, key: &'a [u8]) -> BoxFuture<'a, Result<Option<Bytes>, Error>> {
        async move { self.connector.connection().await?.get(space, key).await }.boxed()
    }

    fn scan(
        &self,
        space: Space,
        keys: Range<Vec<u8>>,
        order: Order,
        limit: usize,
    ) -> BoxFuture<'_, Result<Found, Error>> {
        async move { self.connector.connection().await?.scan(space, keys, order, limit).await }.boxed()
    }

    fn write(&self, batch: Vec<Write>) -> BoxFuture<'_, Result<(), Error>> {
        async move { self.connector.connection().await?.write(batch, self.fence.as_ref()).await }.boxed()
    }

    fn entries(&self) -> BoxFuture<'_, Result<Entries, Error>> {
        async { Ok(self.connector.connection().await?.entries()) }.boxed()
    }

    fn import(&self, entries: Entries, existing: Existing) -> BoxFuture<'_, Result<u64, Error>> {
        async move { self.connector.connection().await?.import(entries, existing).await }.boxed()
    }

    fn close(&self) -> BoxFuture<'_, ()> {
        self.connector.close().boxed()
    }

    fn replicas(&self) -> Option<Arc<dyn Replicas>> {
        Some(Arc::new(self.clone()))
    }
}

impl Replicas for Postgres {
    fn notifications(&self) -> BoxStream<'static, Notification> {
        let (notifications, closed) = self.connector.listen();
        futures::stream::unfold(notifications, async |mut notifications| {
            Some((notifications.recv().await?, notifications))
        })
        .take_until(closed)
        .boxed()
    }

    fn send(&self, to: Option<ReplicaId>, message: Vec<u8>) {
        self.connector.outbox.push(to, message);
    }

    fn id(&self) -> Result<ReplicaId, Error> {
        Ok(self.connector.current()?.id)
    }

    fn others(&self) -> BoxFuture<'_, Result<Vec<ReplicaId>, Error>> {
        async { self.connector.connection().await?.others().await }.boxed()
    }

    fn until_gone(&self, of: ReplicaId) -> BoxFuture<'static, Result<(), Error>> {
        let connection = self.connector.current();
        async move { connection?.until_gone(of).await }.boxed()
    }

    fn claim<'a>(&'a self, name: &'a str) -> BoxFuture<'a, Result<Claim, Error>> {
        let fenced = |fence| Store::new(Self { connector: self.connector.clone(), fence: Some(fence) });
        async move { self.connector.connection().await?.claim(name, fenced).await }.boxed()
    }
}
