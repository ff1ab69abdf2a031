//! The actor of one plugin. It starts and stops the plugin's instances when the supervisor says so.
//!
//! actix's own supervisor neither survives a panic nor backs off, so this actor runs no plugin code itself. That code
//! runs on the embedder's tokio runtime, and the actor takes orders all the while. So a stop can cancel a setup.

use std::sync::Arc;

use actix::WeakAddr;
use actix::prelude::*;

use super::supervisor::{Stopped, Supervisor};
use super::{Instance, Spec, start, stop};
use crate::hub::Hub;
use crate::planner::Report;

pub(super) struct PluginActor {
    hub: Arc<Hub>,
    supervisor: WeakAddr<Supervisor>,
    instance: Option<Arc<Instance>>,
    /// The loading and setup of that instance.
    starting: Option<SpawnHandle>,
}

/// Start this instance. The one before it has stopped.
#[derive(Message)]
#[rtype(result = "()")]
pub(super) struct Start {
    pub instance: Arc<Instance>,
    pub spec: Spec,
    /// The defects that it may have, if it replaces something. With any other, it counts as crashed.
    pub known_defects: Option<Vec<String>>,
}

/// Stop the current instance, which is out of force already.
#[derive(Message)]
#[rtype(result = "()")]
pub(super) struct Stop;

impl PluginActor {
    pub fn new(hub: Arc<Hub>, supervisor: WeakAddr<Supervisor>) -> Self {
        Self { hub, supervisor, instance: None, starting: None }
    }
}

impl Actor for PluginActor {
    type Context = Context<Self>;
}

impl Handler<Start> for PluginActor {
    type Result = ();

    fn handle(&mut self, Start { instance, spec, known_defects }: Start, ctx: &mut Context<Self>) {
        self.instance = Some(instance.clone());
        let hub = self.hub.clone();
        let starting = async move {
            match start::start(&hub, &instance, &spec, known_defects).await {
                Ok(()) => instance.report(Report::Started),
                Err(cause) => drop(instance.crash(cause)),
            }
        };
        self.starting = Some(ctx.spawn(starting.into_actor(self)));
    }
}

impl Handler<Stop> for PluginActor {
    type Result = ();

    fn handle(&mut self, _: Stop, ctx: &mut Context<Self>) {
        if let Some(starting) = self.starting.take() {
            ctx.cancel_future(starting);
        }
        let Some(instance) = self.instance.take() else { return };
        let (hub, supervisor) = (self.hub.clone(), self.supervisor.clone());
        let stopping = async move {
            let abandoned = stop::stop(&hub, &instance).await;
            if let Some(supervisor) = supervisor.upgrade() {
                supervisor.do_send(Stopped { plugin: instance.record.id.clone(), run: instance.run, abandoned });
            }
        };
        ctx.spawn(stopping.into_actor(self));
    }
}
