//! From starting `serve` until its plugins are in force, and the memory that it then has.

use std::time::Duration;

use anyhow::Result;

use super::stages::write_script;
use crate::measure::medians;
use crate::rig::{Host, Project, Rig, Server};
use crate::row::{Row, Target, Unit};

/// How long a host is left alone before its memory is read.
const SETTLE: Duration = Duration::from_secs(1);

pub async fn compare(rig: &Rig) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for (what, scripts, sooner, smaller) in [("ten script plugins", 10, 2.0, 1.0), ("only Rust plugins", 0, 50.0, 10.0)]
    {
        let (ours, theirs) = (Project::empty()?, Project::empty()?);
        for number in 0..scripts {
            [&ours, &theirs].into_iter().try_for_each(|project| write_script(project, number, 0))?;
        }
        let round = async || {
            let (ours, theirs) = (
                start(rig, Host::Hookyard, &ours, scripts).await?,
                start(rig, Host::OpenCode, &theirs, scripts).await?,
            );
            Ok([ours.0, ours.1, theirs.0, theirs.1])
        };
        // The first start makes each host's database and fills its caches.
        round().await?;
        let [time, memory, their_time, their_memory] = medians(5, &round).await?;
        rows.extend([
            Row::new(
                format!("Ready, with {what}"),
                Unit::Seconds,
                time,
                ("OpenCode", their_time),
                Target::Better(sooner),
            ),
            Row::new(
                "  memory then (sum of PSS)",
                Unit::Bytes,
                memory,
                ("OpenCode", their_memory),
                Target::Better(smaller),
            ),
        ]);
    }
    Ok(rows)
}

/// The seconds until it is ready, and its bytes.
async fn start(rig: &Rig, host: Host, project: &Project, scripts: usize) -> Result<(f64, f64)> {
    let mut server = Server::start(rig, host, project)?;
    let ready = server.ready(scripts).await?;
    tokio::time::sleep(SETTLE).await;
    Ok((ready.as_secs_f64(), server.memory()? as f64))
}
