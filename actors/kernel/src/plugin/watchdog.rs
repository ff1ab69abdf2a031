//! Names Rust code that blocks a thread in an inline stage, since nothing can pre-empt it.
//!
//! The same round ends the subscriptions that a plugin's next run has not taken over.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use crate::hub::Hub;

const TICK: Duration = Duration::from_secs(1);

/// A thread that is inside the same call at two ticks in a row has been there for at least one.
pub(super) async fn run(hub: Arc<Hub>) {
    let mut inside = HashSet::new();
    while hub.closing.run_until_cancelled(tokio::time::sleep(TICK)).await.is_some() {
        let before = std::mem::take(&mut inside);
        for record in hub.roster.load_full().iter() {
            record.expire_handover();
            let meters = record.facts.lock().meters.clone();
            for (hook, meter) in meters {
                for visit in meter.visits().map(|visit| (record.id.clone(), hook, visit)) {
                    if before.contains(&visit) {
                        record.warn(format!(
                            "its {hook} hook has blocked a thread for over {TICK:?}, and cannot be stopped; \
                             move slow work to an async stage that awaits it, or to a mailbox"
                        ));
                    }
                    inside.insert(visit);
                }
            }
        }
    }
}
