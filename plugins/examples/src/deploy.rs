//! A hook and a domain of a server's own. `deploy/` has a script plugin that uses both.

use hookyard::Builder;
use hookyard::domain::{Collection, Entry, Table};
use hookyard::hook::{Event, Rejection};
use serde::{Deserialize, Serialize};

/// A deployment that is about to begin.
#[derive(Clone, Serialize, Deserialize)]
pub struct Deploy {
    /// Where it goes.
    pub region: String,
    /// How many copies to run.
    pub replicas: u32,
}

impl Event for Deploy {}

hookyard::hooks! {
    /// may edit a deployment, or reject it.
    BeforeDeploy(Deploy) = "deploy.before", fails: Rejection;
}

/// A region that can be deployed to.
#[derive(Clone, Serialize, Deserialize)]
pub struct Region {
    /// What deployments call it.
    pub name: String,
}

impl Entry for Region {
    const KIND: &'static str = "region";

    fn key(&self) -> String {
        self.name.clone()
    }

    fn keep_identity(&mut self, before: &Self) {
        self.name.clone_from(&before.name);
    }
}

impl Collection for Region {
    const DOMAIN: &'static str = "region";
}

/// Adds both to a runtime.
pub fn register(builder: Builder) -> Builder {
    builder.hook(BeforeDeploy).domain::<Table<Region>>()
}
