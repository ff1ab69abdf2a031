//! Agent steps through ten script plugins, against a model that answers at once, on both hosts.

use anyhow::Result;
use serde::Deserialize;

use crate::measure::medians;
use crate::rig::{Host, Rig};
use crate::row::{Row, Target, Unit};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    ms_per_step: f64,
}

/// Seconds per step.
pub(super) async fn per_step(rig: &Rig, host: Host, workload: &str, sizes: &[(&str, usize)]) -> Result<f64> {
    Ok(rig.workload::<Report>(host, workload, sizes).await?.ms_per_step / 1e3)
}

pub async fn compare(rig: &Rig) -> Result<Vec<Row>> {
    let long: &[_] = &[("STEPS", 100), ("RESULT_BYTES", 6000)];
    let mut rows = Vec::new();
    for (what, workload, sizes, times) in [
        ("agent step, ten script plugins, 1 session", "agent-steps", &[][..], 10.0),
        ("the same, 16 sessions", "agent-steps", &[("SESSIONS", 16)], 10.0),
        ("1 session, 100 steps with 6 KB results", "agent-steps", long, 5.0),
        ("the same, each plugin reading every message and editing one", "agent-steps-reading", long, 2.0),
    ] {
        let on = async |host| per_step(rig, host, workload, sizes).await;
        let [ours, theirs] = medians(3, async || Ok([on(Host::Hookyard).await?, on(Host::OpenCode).await?])).await?;
        rows.push(Row::new(what, Unit::Seconds, ours, ("OpenCode", theirs), Target::Better(times)));
    }
    Ok(rows)
}
