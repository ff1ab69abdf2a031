//! The actor that owns the chains. It is their only writer, and runs no plugin code.

use std::sync::Arc;

use actix::prelude::*;

use super::Chains;
use super::chain::Door;
use crate::plugin::Change;

pub(crate) struct ChainsActor(Arc<Chains>);

/// Answered once the new snapshots are published.
#[derive(Message)]
#[rtype(result = "()")]
pub(crate) enum Edit {
    /// Add or remove a stage; the closure knows the chain's type.
    Stage(Box<dyn FnOnce(&Chains) + Send>),
    Change(Change),
    Open,
    Close,
}

impl ChainsActor {
    pub fn new(chains: Arc<Chains>) -> Self {
        Self(chains)
    }
}

impl Actor for ChainsActor {
    type Context = Context<Self>;

    fn started(&mut self, ctx: &mut Context<Self>) {
        // When a bounded actix mailbox is full, later messages can overtake earlier ones.
        ctx.set_mailbox_capacity(0);
    }
}

impl Handler<Edit> for ChainsActor {
    type Result = ();

    fn handle(&mut self, edit: Edit, _: &mut Context<Self>) {
        match edit {
            Edit::Stage(edit) => edit(&self.0),
            Edit::Change(change) => self.0.all().iter().for_each(|chain| chain.change(&change)),
            Edit::Open => self.0.all().iter().for_each(|chain| chain.set_door(Door::Open)),
            Edit::Close => self.0.all().iter().for_each(|chain| chain.set_door(Door::Closed)),
        }
    }
}
