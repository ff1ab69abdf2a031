//! The actor that keeps the list of plugins.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use actix::prelude::*;
use indexmap::IndexMap;
use tokio::sync::Mutex;

use super::actor::{Command, PluginActor};
use super::{Change, Control, Record, Source, Spec, State};
use crate::error::{closed, unknown};
use crate::hook::Edit;
use crate::hub::Hub;
use crate::{Error, ErrorKind};

pub(crate) struct Supervisor(Arc<Mutex<Children>>);

/// The answer lists what a stop had to abandon.
#[derive(Message)]
#[rtype(result = "Result<Vec<String>, Error>")]
pub(crate) enum Order {
    Apply(Vec<Spec>),
    Control(Arc<str>, Control),
    Shutdown,
}

struct Children {
    host: crate::Context,
    all: IndexMap<Arc<str>, Child>,
}

struct Child {
    record: Arc<Record>,
    actor: Addr<PluginActor>,
}

impl Child {
    fn start(hub: &Arc<Hub>, id: &Arc<str>) -> Self {
        let record = Record::new(id.clone());
        Self { actor: PluginActor::start_for(hub.clone(), record.clone()), record }
    }

    async fn tell(&self, command: Command) -> Result<Vec<String>, Error> {
        self.actor.send(command).await.map_err(closed)?
    }

    fn source(&self) -> Option<Source> {
        self.record.facts.lock().spec.as_ref().map(|spec| spec.source.clone())
    }
}

impl Supervisor {
    pub fn start_for(host: crate::Context) -> Addr<Self> {
        actix::spawn(super::watchdog::run(host.hub.clone()));
        Self(Arc::new(Mutex::new(Children { host, all: IndexMap::new() }))).start()
    }
}

impl Actor for Supervisor {
    type Context = Context<Self>;
}

impl Handler<Order> for Supervisor {
    type Result = ResponseFuture<Result<Vec<String>, Error>>;

    fn handle(&mut self, order: Order, _: &mut Context<Self>) -> Self::Result {
        let children = self.0.clone();
        Box::pin(async move {
            let mut children = children.lock().await;
            match order {
                Order::Shutdown => Ok(children.shut_down().await),
                _ if children.host.hub.closing.is_cancelled() => Err(closed(())),
                Order::Apply(specs) => children.apply(specs).await.map(|()| Vec::new()),
                Order::Control(id, control) => match children.all.get(&id) {
                    Some(child) => child.tell(Command::Control(control)).await,
                    None => Err(unknown("plugin", &id, children.all.keys().map(|id| &**id))),
                },
            }
        })
    }
}

impl Children {
    async fn apply(&mut self, specs: Vec<Spec>) -> Result<(), Error> {
        let mut ids = HashSet::new();
        if let Some(twin) = specs.iter().find(|spec| !ids.insert(spec.id.clone())) {
            return Err(ErrorKind::Invalid.because(format!("two plugins have the id \"{}\"", twin.id)));
        }
        let hub = self.host.hub.clone();
        let mut before = std::mem::take(&mut self.all);
        let reordered = !specs.iter().filter_map(|spec| before.get_index_of(&spec.id)).is_sorted();
        let leaving: Vec<_> = before.keys().filter(|id| !ids.contains(*id)).cloned().collect();
        for id in specs.iter().map(|spec| &spec.id).chain(&leaving) {
            self.all.insert(id.clone(), before.swap_remove(id).unwrap_or_else(|| Child::start(&hub, id)));
        }
        self.publish();
        if !hub.ready.is_cancelled() {
            return self.boot(specs).await;
        }
        if reordered || !leaving.is_empty() {
            hub.chains_actor.do_send(Edit::Change(Change::Reorder));
            hub.domains.change(&Change::Reorder);
        }
        // Arrivals go first, so that a guard whose id changed is never out of force. A failure shows in the status.
        let mut unreplaced = Vec::new();
        for (spec, child) in specs.into_iter().zip(self.all.values()) {
            let source = spec.source.clone();
            child.tell(Command::Load(spec)).await.ok();
            if source != Source::Sdk && child.record.facts.lock().state != State::Active {
                unreplaced.push(Some(source));
            }
        }
        for id in leaving.iter().rev() {
            if !unreplaced.contains(&self.all[id].source()) || self.all[id].record.facts.lock().state != State::Active {
                self.all[id].tell(Command::Control(Control::Stop)).await?;
                self.all.shift_remove(id);
            }
        }
        self.publish();
        hub.domains.flush().await.ok();
        Ok(())
    }

    /// Each domain is replayed once, after the last setup.
    async fn boot(&self, specs: Vec<Spec>) -> Result<(), Error> {
        let hub = &self.host.hub;
        for (spec, child) in specs.into_iter().zip(self.all.values()) {
            child.tell(Command::Boot(spec)).await?;
        }
        hub.domains.flush().await?;
        for child in self.all.values() {
            child.tell(Command::Activate).await?;
        }
        hub.chains_actor.send(Edit::Open).await.map_err(closed)?;
        hub.ready.cancel();
        // Tasks may have registered more in the meantime.
        hub.domains.flush().await.ok();
        Ok(())
    }

    async fn shut_down(&mut self) -> Vec<String> {
        let hub = &self.host.hub;
        crate::session::drain(hub).await;
        hub.chains_actor.send(Edit::Close).await.ok();
        let mut abandoned = Vec::new();
        while let Some((_, child)) = self.all.pop() {
            abandoned.extend(child.tell(Command::Control(Control::Stop)).await.unwrap_or_default());
        }
        let own = &self.host.instance;
        hub.chains_actor
            .send(Edit::Change(Change::Withdraw { instance: own.clone(), hold: None, reloading: false }))
            .await
            .ok();
        abandoned.extend(own.scope.close(&hub.tokio, own.settings.supervision.grace).await);
        hub.store.close().await;
        self.publish();
        hub.clear();
        // The answer to this order is sent before the spawned task runs.
        actix::spawn(async { System::current().stop() });
        abandoned
    }

    fn publish(&self) {
        let records: Vec<_> = self.all.values().map(|child| child.record.clone()).collect();
        records.iter().enumerate().for_each(|(position, record)| record.position.store(position, Relaxed));
        self.host.hub.roster.store(Arc::new(records));
    }
}
