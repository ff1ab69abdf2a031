//! A chain of 1,000 plugins against one of 100, by the cost of each plugin in it.

use std::time::Instant;

use anyhow::Result;
use hookyard::Runtime;

use super::hooks::one_at_a_time;
use super::stages::{self, Kind, write_script};
use super::worker::through_worker;
use crate::measure::medians;
use crate::rig::{Project, Rig};
use crate::row::{Row, Target, Unit};

pub async fn compare(rig: &Rig) -> Result<Vec<Row>> {
    let row = |what, [many, few]: [f64; 2], target| {
        Row::new(what, Unit::Seconds, many / 1000.0, ("of 100", few / 100.0), target)
    };
    let time_to_start = async |plugins| {
        let began = Instant::now();
        let runtime = in_rust(plugins).await?;
        let time = began.elapsed();
        runtime.shutdown().await;
        anyhow::Ok(time.as_secs_f64())
    };
    let starting = medians(5, async || Ok([time_to_start(1000).await?, time_to_start(100).await?])).await?;

    let (many, few) = (in_rust(1000).await?, in_rust(100).await?);
    let rust = medians(9, async || Ok([one_at_a_time(&many).await?, one_at_a_time(&few).await?])).await?;

    let projects = [in_scripts(1000)?, in_scripts(100)?];
    let (many, few) = (rig.embed(&projects[0]).await?, rig.embed(&projects[1]).await?);
    let scripts = medians(9, async || Ok([through_worker(&many, 1).await?, through_worker(&few, 1).await?])).await?;
    tokio::join!(many.shutdown(), few.shutdown());
    Ok(vec![
        row("A call, for each of 1,000 Rust plugins", rust, Target::Within(2.0)),
        row("A call, for each of 1,000 script plugins in one worker", scripts, Target::Within(2.0)),
        row("Start-up, for each of 1,000 Rust plugins", starting, Target::None),
    ])
}

async fn in_rust(plugins: usize) -> Result<Runtime> {
    let mut plugins: Vec<_> = (0..plugins / 10).flat_map(|_| stages::plugins(Kind::Sync)).collect();
    for (number, plugin) in plugins.iter_mut().enumerate() {
        plugin.id = format!("{}-{number}", plugin.id).into();
    }
    stages::start(plugins).await
}

fn in_scripts(plugins: usize) -> Result<Project> {
    let project = Project::empty()?;
    for number in 0..plugins {
        write_script(&project, number, 0)?;
    }
    std::fs::write(project.directory().join("hookyard.jsonc"), r#"{ "defaults": { "worker": "shared" } }"#)?;
    Ok(project)
}
