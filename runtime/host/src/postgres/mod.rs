//! The store on PostgreSQL, which several replicas can share.
//!
//! | File | Job |
//! |---|---|
//! | `connection` | one spell of being connected: the advisory lock that shows this replica is alive, and a pool |
//! | `keeper` | connects, watches the connection, and connects again |
//! | `schema` | makes the tables, or upgrades what is in them |
//! | `entries` | keys and values |
//! | `claims` | who works on what |
//! | `messages` | the events table |

mod address;
mod claims;
mod connection;
mod entries;
mod keeper;
mod messages;
mod schema;

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures::future::BoxFuture;
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt};
use hookyard_actors::Error;
use hookyard_actors::replica::{Claim, News, ReplicaId, Replicas};
use hookyard_actors::storage::{Backend, Entries, Existing, Found, Order, Space, Store, Write};

use claims::Fence;
use keeper::Keeper;

/// A store in the PostgreSQL database at this URL, of version 14 or later. It connects on first use.
pub fn store(url: &str) -> Result<Store, Error> {
    let keeper = Keeper::new(address::parse(url)?);
    Ok(Store::new(Postgres { keeper, fence: None }))
}

#[derive(Clone)]
struct Postgres {
    keeper: Arc<Keeper>,
    /// The claim that writes depend on, if any.
    fence: Option<Fence>,
}

impl Backend for Postgres {
    fn open(&self) -> BoxFuture<'_, Result<(), Error>> {
        self.health()
    }

    fn health(&self) -> BoxFuture<'_, Result<(), Error>> {
        async { self.keeper.connection().await.map(drop) }.boxed()
    }

    fn get<'a>(&'a self, space: Space, key: &'a [u8]) -> BoxFuture<'a, Result<Option<Bytes>, Error>> {
        async move { self.keeper.connection().await?.get(space, key).await }.boxed()
    }

    fn scan(
        &self,
        space: Space,
        keys: Range<Vec<u8>>,
        order: Order,
        limit: usize,
    ) -> BoxFuture<'_, Result<Found, Error>> {
        async move { self.keeper.connection().await?.scan(space, keys, order, limit).await }.boxed()
    }

    fn write(&self, batch: Vec<Write>) -> BoxFuture<'_, Result<(), Error>> {
        async move { self.keeper.connection().await?.write(batch, self.fence.as_ref()).await }.boxed()
    }

    fn entries(&self) -> BoxFuture<'_, Result<Entries, Error>> {
        async { Ok(self.keeper.connection().await?.entries()) }.boxed()
    }

    fn import(&self, entries: Entries, existing: Existing) -> BoxFuture<'_, Result<u64, Error>> {
        async move { self.keeper.connection().await?.import(entries, existing).await }.boxed()
    }

    fn close(&self) -> BoxFuture<'_, ()> {
        self.keeper.close().boxed()
    }

    fn replicas(&self) -> Option<Arc<dyn Replicas>> {
        Some(Arc::new(self.clone()))
    }
}

impl Replicas for Postgres {
    fn news(&self) -> BoxStream<'static, News> {
        let (news, closed) = self.keeper.listen();
        futures::stream::unfold(news, async |mut news| Some((news.recv().await?, news))).take_until(closed).boxed()
    }

    fn send(&self, to: Option<ReplicaId>, message: Vec<u8>) {
        self.keeper.outbox.push(to, message);
    }

    fn id(&self) -> Result<ReplicaId, Error> {
        Ok(self.keeper.current()?.id)
    }

    fn others(&self) -> BoxFuture<'_, Result<Vec<ReplicaId>, Error>> {
        async { self.keeper.connection().await?.others().await }.boxed()
    }

    fn departure(&self, of: ReplicaId) -> BoxFuture<'static, Result<(), Error>> {
        let connection = self.keeper.current();
        async move { connection?.departure(of).await }.boxed()
    }

    fn claim<'a>(&'a self, name: &'a str) -> BoxFuture<'a, Result<Claim, Error>> {
        let fenced = |fence| Store::new(Self { keeper: self.keeper.clone(), fence: Some(fence) });
        async move { self.keeper.connection().await?.claim(name, fenced).await }.boxed()
    }
}
