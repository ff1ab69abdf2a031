//! A script plugin's storage calls, one at a time, on both hosts.

use anyhow::Result;
use serde::Deserialize;

use crate::measure::medians;
use crate::rig::{Host, Rig};
use crate::row::{Row, Target, Unit};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    us_per_set: f64,
    us_per_get: f64,
}

pub async fn compare(rig: &Rig) -> Result<Vec<Row>> {
    let on = async |host, workload| rig.workload::<Report>(host, workload, &[]).await;
    let [get, set, synced_set, their_get, their_set] = medians(3, async || {
        let synced = on(Host::Hookyard, "storage").await?;
        let unsynced = on(Host::Hookyard, "storage-process").await?;
        let theirs = on(Host::OpenCode, "storage").await?;
        let micros = [synced.us_per_get, unsynced.us_per_set, synced.us_per_set, theirs.us_per_get, theirs.us_per_set];
        Ok(micros.map(|micros| micros / 1e6))
    })
    .await?;
    let row = |what, ours, theirs, target| Row::new(what, Unit::Seconds, ours, ("OpenCode", theirs), target);
    Ok(vec![
        row("storage.get from a script", get, their_get, Target::Better(2.0)),
        row("storage.set from a script, at OpenCode's durability", set, their_set, Target::Better(2.0)),
        row("storage.set from a script, synced to disk only by hookyard", synced_set, their_set, Target::None),
    ])
}
