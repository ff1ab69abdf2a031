//! The tasks and finalizers of one instance.

use std::time::Duration;

use futures::future::BoxFuture;
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::task::JoinHandle;
use tokio_util::task::AbortOnDropHandle;

use crate::Result;

enum Owned {
    Task(AbortOnDropHandle<()>),
    Finalizer(BoxFuture<'static, Result<()>>),
}

/// What an instance owns, oldest first. It is `None` once closed.
pub(crate) struct Scope(Mutex<Option<Vec<Owned>>>);

impl Default for Scope {
    fn default() -> Self {
        Self(Mutex::new(Some(Vec::new())))
    }
}

impl Scope {
    /// A task that comes after the scope has closed ends at once.
    pub fn own_task(&self, task: JoinHandle<()>) {
        let task = AbortOnDropHandle::new(task);
        if let Some(owned) = &mut *self.0.lock() {
            // Sweeping only when the list would grow keeps a plugin that spawns per call at constant cost and size.
            if owned.len() == owned.capacity() {
                owned.retain(|each| !matches!(each, Owned::Task(task) if task.is_finished()));
                owned.reserve(owned.len());
            }
            owned.push(Owned::Task(task));
        }
    }

    /// A finalizer that comes after the scope has closed runs at once.
    pub fn own_finalizer(&self, finalizer: BoxFuture<'static, Result<()>>) {
        match &mut *self.0.lock() {
            Some(owned) => owned.push(Owned::Finalizer(finalizer)),
            None => drop(Handle::try_current().map(|tokio| tokio.spawn(finalizer))),
        }
    }

    /// Ends tasks and runs finalizers, newest first, each within `limit`. Gives what went wrong.
    pub async fn close(&self, tokio: &Handle, limit: Duration) -> Vec<String> {
        let mut problems = Vec::new();
        while let Some(newest) = self.pop_or_close() {
            match newest {
                Owned::Task(task) => {
                    task.abort();
                    if tokio::time::timeout(limit, task).await.is_err() {
                        problems.push(format!("a task was still blocking its thread after {limit:?}"));
                    }
                }
                Owned::Finalizer(finalizer) => {
                    let running = AbortOnDropHandle::new(tokio.spawn(super::catch(finalizer)));
                    match tokio::time::timeout(limit, running).await {
                        Ok(Ok(Ok(Ok(())))) => {}
                        Ok(Ok(Ok(Err(error)))) => problems.push(format!("a finalizer failed: {error:#}")),
                        Ok(Ok(Err(panic))) => problems.push(format!("a finalizer {panic}")),
                        Ok(Err(_)) => problems.push("a finalizer was dropped with its tokio runtime".into()),
                        Err(_) => problems.push(format!("a finalizer was abandoned after {limit:?}")),
                    }
                }
            }
        }
        problems
    }

    fn pop_or_close(&self) -> Option<Owned> {
        let mut owned = self.0.lock();
        let newest = owned.as_mut()?.pop();
        if newest.is_none() {
            *owned = None;
        }
        newest
    }
}
