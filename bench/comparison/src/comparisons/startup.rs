//! From starting `serve` until its plugins are in force, and the memory that it then has.

use std::time::Duration;

use anyhow::Result;

use super::stages::write_script;
use crate::measure::medians;
use crate::rig::{Host, Project, Rig, Server};
use crate::row::{Row, Target, Unit};

/// How long a host is left alone before its memory is read.
const SETTLE: Duration = Duration::from_secs(1);

/// One project that is started on both hosts.
struct Scenario {
    name: &'static str,
    scripts: usize,
    time_target: Target,
    memory_target: Target,
}

const SCENARIOS: [Scenario; 2] = [
    Scenario {
        name: "ten script plugins",
        scripts: 10,
        time_target: Target::Better(2.0),
        memory_target: Target::Better(1.0),
    },
    Scenario {
        name: "only Rust plugins",
        scripts: 0,
        time_target: Target::Better(50.0),
        memory_target: Target::Better(7.0),
    },
];

pub async fn compare(rig: &Rig) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for Scenario { name, scripts, time_target, memory_target } in SCENARIOS {
        let (ours, theirs) = (Project::empty()?, Project::empty()?);
        for number in 0..scripts {
            write_script(&ours, number, 0)?;
            write_script(&theirs, number, 0)?;
        }
        let round = async || {
            let (time, memory) = start(rig, Host::Hookyard, &ours, scripts).await?;
            let (their_time, their_memory) = start(rig, Host::OpenCode, &theirs, scripts).await?;
            Ok([time, memory, their_time, their_memory])
        };
        // The first start makes each host's database and fills its caches.
        round().await?;
        let [time, memory, their_time, their_memory] = medians(5, &round).await?;
        rows.push(Row::new(format!("Ready, with {name}"), Unit::Seconds, time, ("OpenCode", their_time), time_target));
        rows.push(Row::new(
            "  memory then (sum of PSS)",
            Unit::Bytes,
            memory,
            ("OpenCode", their_memory),
            memory_target,
        ));
    }
    Ok(rows)
}

/// Starts a host, and returns the seconds until it is ready and the bytes of memory that it then has.
async fn start(rig: &Rig, host: Host, project: &Project, scripts: usize) -> Result<(f64, f64)> {
    let mut server = Server::start(rig, host, project)?;
    let ready = server.ready(scripts).await?;
    tokio::time::sleep(SETTLE).await;
    Ok((ready.as_secs_f64(), server.memory()? as f64))
}
