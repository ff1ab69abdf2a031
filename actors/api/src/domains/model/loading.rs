//! Lets a plugin load its models after start-up, without the first prompt failing for want of them.

use std::sync::Arc;
use std::time::Duration;

use hookyard_kernel::Error;
use tokio_util::task::task_tracker::{TaskTracker, TaskTrackerToken};

use super::{Catalog, Model, ModelEditor};
use crate::domain::Domain;

const MAX_WAIT: Duration = Duration::from_secs(10);

/// Says that models are on their way, until it is dropped.
#[derive(Debug)]
pub struct Loading {
    _token: TaskTrackerToken,
}

#[derive(Default)]
pub(crate) struct Loaders(TaskTracker);

impl Domain<'_, ModelEditor> {
    /// Until the result is dropped, a look-up that the new models might change waits, for up to ten seconds.
    pub fn loading(&self) -> Loading {
        let loaders = &self.ctx.state.model_loaders;
        // `wait` on a tracker returns only if the tracker is closed. A closed one still hands out tokens.
        loaders.0.close();
        Loading { _token: loaders.0.token() }
    }

    /// The snapshot in which to `find` a model, after waiting for the models that are loading. There is no wait if the
    /// model is already there and has a base URL, since it can then be used.
    pub(super) async fn loaded(&self, find: impl Fn(&Catalog) -> Option<Arc<Model>>) -> Result<Arc<Catalog>, Error> {
        let loaders = &self.ctx.state.model_loaders;
        let has_address = |model: Arc<Model>| model.settings.as_ref().is_some_and(|own| own.contains_key("baseURL"));
        // Loaders may wait for start-up, so start-up must not wait for them.
        if !loaders.0.is_empty() && self.ctx.is_ready() && !find(&self.published()).is_some_and(has_address) {
            drop(tokio::time::timeout(MAX_WAIT, loaders.0.wait()).await);
        }
        self.snapshot().await
    }
}
