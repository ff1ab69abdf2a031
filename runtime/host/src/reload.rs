//! Following a project's files while it runs.

use std::sync::Arc;
use std::time::Duration;

use hookyard_actors::Error;

use crate::StartError;
use crate::config::Config;
use crate::loader::{Loader, Plan};
use crate::runtime::Shared;
use crate::watch::Watcher;

/// How long something must stay gone to count as removed. Editors and builds delete a file before they write it, and
/// a guard must not be out of force in between.
const ABSENCE: Duration = Duration::from_secs(2);

/// How often a plugin that could not be imported is tried again.
const RETRY: Duration = Duration::from_secs(30);

impl Shared {
    pub(crate) async fn apply(&self, plan: Plan) -> Result<(), Error> {
        self.report(plan.problems);
        plan.config.into_iter().for_each(|config| self.yard.context().config().provide(Arc::new(config)));
        self.yard.apply(plan.specs).await
    }

    pub(crate) async fn reload(&self, loader: &mut Loader, config: Option<Config>) -> Result<(), StartError> {
        let has_changed = loader.set_config(config);
        self.apply(loader.plan().await?).await.map_err(StartError::Plugin)?;
        if has_changed {
            self.yard.context().event().publish("config.updated", || serde_json::json!({}));
        }
        Ok(())
    }

    fn report(&self, problems: Vec<String>) {
        let mut known = self.problems.lock();
        problems.iter().filter(|problem| !known.contains(problem)).for_each(|problem| tracing::warn!("{problem}"));
        *known = problems;
    }
}

pub(crate) async fn run(shared: Arc<Shared>, watches: bool) {
    let watcher = watches.then(Watcher::new).transpose();
    let mut watcher =
        watcher.inspect_err(|error| tracing::error!("changes will not be reloaded: {error}")).ok().flatten();
    let (mut watched, mut after_error) = (Vec::new(), Vec::new());
    loop {
        let (paths, has_broken) = {
            let loader = shared.loader.lock().await;
            ([loader.watched(), after_error.clone()].concat(), loader.has_broken())
        };
        match &mut watcher {
            // A file may have changed before it was watched, so a new set is followed by another look.
            Some(watcher) if paths != watched => {
                watcher.watch(paths.clone());
                watched = paths;
            }
            Some(watcher) if has_broken => drop(tokio::time::timeout(RETRY, watcher.changed()).await),
            Some(watcher) => watcher.changed().await,
            None if has_broken => tokio::time::sleep(RETRY).await,
            None => return,
        }
        let mut loader = shared.loader.lock().await;
        let reloaded = async {
            let mut config = if watches { loader.read_config()? } else { loader.config().cloned() };
            if loader.would_lose_something(config.as_ref()) {
                tokio::time::sleep(ABSENCE).await;
                config = loader.read_config()?;
            }
            shared.reload(&mut loader, config).await
        };
        after_error = match reloaded.await {
            Ok(()) => Vec::new(),
            Err(error) => {
                shared.report(vec![format!("the last good config stays in force: {error}")]);
                if let StartError::Config(error) = error { error.watched() } else { Vec::new() }
            }
        };
    }
}
