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
    let on = async |host| rig.workload::<Report>(host, "storage", &[("KEYS", 1000)]).await;
    let [set, get, their_set, their_get] = medians(3, async || {
        let (ours, theirs) = (on(Host::Hookyard).await?, on(Host::OpenCode).await?);
        Ok([ours.us_per_set, ours.us_per_get, theirs.us_per_set, theirs.us_per_get].map(|micros| micros / 1e6))
    })
    .await?;
    let row = |what, ours, theirs| Row::new(what, Unit::Seconds, ours, ("OpenCode", theirs), Target::None);
    Ok(vec![
        row("storage.set from a script, synced to disk only by hookyard", set, their_set),
        row("storage.get from a script", get, their_get),
    ])
}
