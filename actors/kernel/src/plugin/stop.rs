//! Stopping one instance of a plugin: letting its calls finish, and then ending its tasks and running its finalizers.

use std::time::Duration;

use tokio::time::{sleep, timeout};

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
    // A crash ends the calls at once.
    if timeout(grace, instance.down.run_until_cancelled(drain(instance))).await.is_err() {
        problems.push(format!("calls still under way after {grace:?} were cancelled"));
    }
    instance.advance(Phase::Down);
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
