//! The actor that owns the chains. It is their only writer, and runs no plugin code.

use std::sync::{Arc, Weak};

use actix::prelude::*;

use crate::hub::Hub;
use crate::plugin::InForce;

pub(crate) struct ChainsActor(Weak<Hub>);

/// Adds or removes a stage. The closure knows the type of the chain.
#[derive(Message)]
#[rtype(result = "()")]
pub(crate) struct EditStages(pub Box<dyn FnOnce(&Hub) + Send>);

/// Makes this what is in force, for the chains and the domains alike.
#[derive(Message)]
#[rtype(result = "()")]
pub(crate) struct Publish(pub Arc<InForce>);

impl ChainsActor {
    pub fn new(hub: Weak<Hub>) -> Self {
        Self(hub)
    }
}

impl Actor for ChainsActor {
    type Context = Context<Self>;

    fn started(&mut self, ctx: &mut Context<Self>) {
        // When a bounded actix mailbox is full, later messages can overtake earlier ones.
        ctx.set_mailbox_capacity(0);
    }
}

impl Handler<EditStages> for ChainsActor {
    type Result = ();

    fn handle(&mut self, EditStages(edit): EditStages, _: &mut Context<Self>) {
        if let Some(hub) = self.0.upgrade() {
            edit(&hub);
        }
    }
}

impl Handler<Publish> for ChainsActor {
    type Result = ();

    fn handle(&mut self, Publish(in_force): Publish, _: &mut Context<Self>) {
        let Some(hub) = self.0.upgrade() else { return };
        // The chains that change are paused first, so that no caller finds one chain changed and then another not yet.
        for chain in hub.chains.all() {
            chain.pause_if_changed(&in_force);
        }
        hub.in_force.store(in_force);
        for chain in hub.chains.all() {
            chain.publish(&hub);
        }
        hub.domains.follow_the_supervisor();
    }
}
