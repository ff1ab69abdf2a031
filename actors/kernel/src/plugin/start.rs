//! Starting one instance of a plugin: loading its code, running its setup, and judging what it registered.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio_util::task::AbortOnDropHandle;

use super::{DEADLINE, Instance, Phase, Source, Spec, catch};
use crate::hub::Hub;
use crate::{Context, Result};

const NOTHING_REGISTERED: &str = "it registers nothing in its setup; add a hook, a transform or an event subscription";

/// Succeeds if the instance is fit to be put in force. The error is the cause, if it is not.
///
/// An instance that replaces something comes with `known_defects`, and may have no others.
pub(super) async fn start(
    hub: &Arc<Hub>,
    instance: &Arc<Instance>,
    spec: &Spec,
    known_defects: Option<Vec<String>>,
) -> Result<(), String> {
    let code = spec.code.clone()?;
    let loading = code.clone();
    run_plugin_code(hub, instance, "loading", DEADLINE, async move { loading.prepare().await }).await?;

    let ctx = Context { hub: hub.clone(), instance: instance.clone(), guest: None };
    let began = Instant::now();
    run_plugin_code(hub, instance, "setup", instance.settings.deadline(), async move { code.setup(ctx).await }).await?;
    instance.record.facts.lock().setup_time = began.elapsed();
    instance.advance(Phase::Ready);

    if instance.registered().is_empty() && spec.source != Source::Builtin {
        instance.report_defect(NOTHING_REGISTERED.into());
    }
    if let Some(defect) = instance.fatal_defect().filter(|_| !instance.settings.optional) {
        return Err(defect.into());
    }
    if let Some(known) = known_defects {
        // A transform shows that it throws, or that a definition in it is invalid, only when it is run.
        hub.domains.try_out(hub, instance).await;
        if let Some(defect) = instance.defects().into_iter().find(|defect| !known.contains(defect)) {
            return Err(defect);
        }
    }
    match instance.crash_cause() {
        Some(cause) => Err(cause.into()),
        None => Ok(()),
    }
}

/// Runs plugin code on the embedder's runtime. The timer stays on this thread, so it fires even if that code blocks.
async fn run_plugin_code(
    hub: &Hub,
    instance: &Instance,
    what: &str,
    limit: Duration,
    work: impl Future<Output = Result<()>> + Send + 'static,
) -> Result<(), String> {
    let mut task = AbortOnDropHandle::new(hub.tokio.spawn(catch(work)));
    tokio::select! {
        biased;
        () = hub.closing.cancelled() => Err("the runtime is shutting down".into()),
        done = &mut task => match done.map_err(|dropped| dropped.to_string())? {
            Ok(outcome) => outcome.map_err(|error| format!("{what} failed: {error:#}")),
            Err(panic) => Err(format!("{what} {panic}")),
        },
        () = instance.down.cancelled() => Err(instance.crash_cause().unwrap_or_default().into()),
        () = tokio::time::sleep(limit) => Err(match instance.awaited().join(", ") {
            calls if calls.is_empty() => format!("{what} did not finish within {limit:?}"),
            calls => format!("{what} did not finish within {limit:?}; it was waiting for {calls}"),
        }),
    }
}
