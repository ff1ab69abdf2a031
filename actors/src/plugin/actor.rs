//! The actor of one plugin.
//!
//! actix's own supervisor neither survives a panic nor backs off, so this one runs no plugin code itself. It takes
//! commands at any time and carries them out one after another, while the plugin's code runs elsewhere.

use std::sync::Arc;

use actix::prelude::*;
use tokio::sync::Mutex;

use super::lifecycle::Lifecycle;
use super::{Control, Instance, Record, Spec};
use crate::Error;
use crate::hub::Hub;

pub(crate) struct PluginActor(Arc<Mutex<Lifecycle>>);

/// The answer lists what a stop had to abandon.
#[derive(Message)]
#[rtype(result = "Result<Vec<String>, Error>")]
pub(crate) enum Command {
    /// Run setup at start-up, when nothing is published until every plugin has.
    Boot(Spec),
    /// End start-up.
    Activate,
    /// Bring this version into force.
    Load(Spec),
    Control(Control),
    Crashed(Arc<Instance>),
    /// This instance asks to be restarted.
    Renew(Arc<Instance>),
    /// The pause that had this number is over.
    Retry(u64),
}

impl PluginActor {
    pub(super) fn start_for(hub: Arc<Hub>, record: Arc<Record>) -> Addr<Self> {
        Self::create(|ctx| Self(Arc::new(Mutex::new(Lifecycle::new(hub, record, ctx.address().downgrade())))))
    }
}

impl Actor for PluginActor {
    type Context = Context<Self>;
}

impl Handler<Command> for PluginActor {
    type Result = ResponseFuture<Result<Vec<String>, Error>>;

    fn handle(&mut self, command: Command, _: &mut Context<Self>) -> Self::Result {
        let lifecycle = self.0.clone();
        Box::pin(async move {
            let mut plugin = lifecycle.lock().await;
            match command {
                Command::Boot(spec) => plugin.boot(spec).await?,
                Command::Activate => plugin.activate().await?,
                Command::Load(spec) => plugin.load(spec).await?,
                Command::Control(Control::Stop) => return Ok(plugin.stop().await),
                Command::Control(Control::Start) => plugin.start().await?,
                Command::Control(Control::Restart) => plugin.restart().await?,
                Command::Control(Control::Kill) => plugin.kill().await,
                Command::Crashed(instance) => plugin.crashed(&instance).await,
                Command::Renew(instance) => plugin.renew(&instance).await?,
                Command::Retry(pause) => plugin.retry(pause).await?,
            }
            Ok(Vec::new())
        })
    }
}
