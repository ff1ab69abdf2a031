//! From saving one of ten script plugins until its new code is in force.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::stages::write_script;
use crate::measure::medians;
use crate::rig::{Host, Project, Rig, Server};
use crate::row::{Row, Target, Unit};

const PLUGINS: usize = 10;

/// Long enough that no watcher takes two saves for one.
const BETWEEN_SAVES: Duration = Duration::from_millis(500);

pub async fn compare(rig: &Rig) -> Result<Vec<Row>> {
    let projects = [Project::empty()?, Project::empty()?];
    let mut servers = Vec::new();
    for (host, project) in [Host::Hookyard, Host::OpenCode].into_iter().zip(&projects) {
        for number in 0..PLUGINS {
            write_script(project, number, 0)?;
        }
        let mut server = Server::start(rig, host, project)?;
        server.ready(PLUGINS).await?;
        servers.push(server);
    }
    let mut version = 0;
    let [ours, theirs] = medians(9, async || {
        version += 1;
        Ok([save(&mut servers[0], &projects[0], version).await?, save(&mut servers[1], &projects[1], version).await?])
    })
    .await?;
    Ok(vec![Row::new(
        "From saving a plugin until it is in force",
        Unit::Seconds,
        ours,
        ("OpenCode", theirs),
        Target::Within(1.0),
    )])
}

async fn save(server: &mut Server<'_>, project: &Project, version: usize) -> Result<f64> {
    tokio::time::sleep(BETWEEN_SAVES).await;
    let (began, description) = (Instant::now(), format!("version {version}"));
    // OpenCode runs every plugin after the saved one again, so the last is its best case.
    write_script(project, PLUGINS - 1, version)?;
    let in_force = async |server: &Server| {
        let answer = server.get("/api/agent").await?;
        let agents = answer["data"].as_array()?;
        agents.iter().any(|agent| agent["description"] == description).then_some(())
    };
    server.until(Duration::from_millis(2), in_force).await?;
    Ok(began.elapsed().as_secs_f64())
}
