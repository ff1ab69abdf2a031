//! What an agent step costs as the number of sessions that run at once grows.

use anyhow::Result;

use super::steps::per_step;
use crate::measure::medians;
use crate::rig::{Host, Rig};
use crate::row::{Row, Target, Unit};

pub async fn compare(rig: &Rig) -> Result<Vec<Row>> {
    let with =
        async |sessions| per_step(rig, Host::Hookyard, "agent-steps", &[("SESSIONS", sessions), ("STEPS", 10)]).await;
    let [many, few] = medians(3, async || Ok([with(1000).await?, with(100).await?])).await?;
    Ok(vec![Row::new(
        "agent step, 1,000 sessions at once",
        Unit::Seconds,
        many,
        ("100 sessions", few),
        Target::Within(2.0),
    )])
}
