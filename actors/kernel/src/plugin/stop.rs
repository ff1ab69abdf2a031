//! Stopping one instance of a plugin: letting its calls and events finish, then ending its tasks and running finalizers.

use std::time::Duration;

use futures::future::join_all;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_util::task::AbortOnDropHandle;

use super::{Instance, Phase};
use crate::hub::Hub;

/// How long calls that are still in earlier stages get to reach the instance. After that they go to its successor, so
/// that a slow call in another plugin does not hold up a reload.
const APPROACH: Duration = Duration::from_millis(250);

/// How often to look whether the last call has left. Calls do not signal that, because it would slow every one of them.
const POLL: Duration = Duration::from_millis(2);

/// Stops an instance that is out of force. Gives what had to be abandoned.
pub(super) async fn stop(hub: &Hub, instance: &Instance) -> Vec<String> {
    let grace = instance.settings.supervision.grace;
    let mut problems = Vec::new();
    let end_of_grace = Instant::now() + grace;
    // A crash ends each of these waits at once.
    if timeout_at(end_of_grace, instance.down.run_until_cancelled(drain(instance))).await.is_err() {
        problems.push(format!("calls still under way after {grace:?} were cancelled"));
    }
    instance.subscriptions.cut_off(&instance.record.handover);
    let handled = instance.down.run_until_cancelled(instance.subscriptions.until_handled());
    if timeout_at(end_of_grace, handled).await.is_err() {
        let unread = instance.subscriptions.unread();
        problems.push(format!("it had not finished with its events after {grace:?}, and {unread} were still queued"));
    }
    let last_work = std::mem::take(&mut *instance.last_work.lock());
    if !last_work.is_empty() {
        let finished = AbortOnDropHandle::new(hub.tokio.spawn(join_all(last_work)));
        if timeout_at(end_of_grace, instance.down.run_until_cancelled(finished)).await.is_err() {
            problems.push(format!("event handlers still running after {grace:?} were abandoned"));
        }
    }
    instance.advance(Phase::Down);
    // Work that was added meanwhile may hold a context, and so the instance itself.
    let too_late = std::mem::take(&mut *instance.last_work.lock());
    if !too_late.is_empty() {
        hub.drop_elsewhere(too_late);
    }
    problems.extend(instance.scope.close(&hub.tokio, grace).await);
    for problem in &mut problems {
        tracing::warn!(plugin = instance.id(), "{problem}");
        *problem = format!("plugin \"{}\": {problem}", instance.id());
    }
    problems
}

async fn drain(instance: &Instance) {
    instance.reachable_by.close();
    if timeout(APPROACH, instance.reachable_by.wait()).await.is_ok() {
        return;
    }
    instance.advance(Phase::Closed);
    while instance.has_calls_inside() {
        sleep(POLL).await;
    }
}
