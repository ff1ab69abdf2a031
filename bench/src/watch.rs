//! Looking at the plugins while they are under load: processes, restarts, and recovery from a kill.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use hookyard::Error;
use hookyard::plugin::{State, Status};
use indexmap::IndexMap;

use crate::report::{Kill, Restart, Worker};
use crate::target::Target;
use crate::trial::Trial;

const POLL_INTERVAL: Duration = Duration::from_millis(200);

/// How long a killed plugin is waited for.
const RECOVERY_TIME_LIMIT: Duration = Duration::from_secs(30);

#[derive(Default)]
struct Usage {
    cpu_ms: u64,
    memory_bytes: u64,
}

/// What each worker has used in the runs so far. A worker is identified by its plugins, since a restart changes its pid.
#[derive(Default)]
pub(crate) struct Watch {
    usage: IndexMap<Vec<String>, Usage>,
    watched: Duration,
}

impl Watch {
    /// Watches until the trial has finished, and gives the restarts seen. `before` is from before its start.
    pub async fn follow(&mut self, target: &Target, trial: &Trial, mut before: Vec<Status>) -> Vec<Restart> {
        let mut restarts = Vec::new();
        loop {
            let is_over = tokio::time::timeout(POLL_INTERVAL, trial.finished()).await.is_ok();
            // A server that has gone shows in the calls that failed.
            if let Ok(now) = target.plugins().await {
                let counts: HashMap<_, _> = before.iter().map(|plugin| (&plugin.id, plugin.restarts)).collect();
                let restarted = now.iter().filter(|now| counts.get(&now.id).is_some_and(|was| now.restarts > *was));
                let seconds = trial.began.elapsed().as_secs_f64();
                restarts.extend(restarted.map(|plugin| Restart { plugin: plugin.id.clone(), seconds }));
                self.add_usage(&before, &now);
                before = now;
            }
            if is_over {
                self.watched += trial.began.elapsed();
                return restarts;
            }
        }
    }

    fn add_usage(&mut self, before: &[Status], now: &[Status]) {
        let before = by_process(before);
        for (pid, plugins) in by_process(now) {
            let cpu_ms = |plugins: &Vec<&Status>| plugins[0].inspection.cpu_ms.unwrap_or(0);
            let usage = self.usage.entry(plugins.iter().map(|plugin| plugin.id.clone()).collect()).or_default();
            usage.cpu_ms += cpu_ms(&plugins).saturating_sub(before.get(&pid).map_or(0, cpu_ms));
            usage.memory_bytes = usage.memory_bytes.max(plugins[0].inspection.memory_bytes.unwrap_or(0));
        }
    }

    pub fn workers(self) -> Vec<Worker> {
        let worker = |(plugins, usage): (_, Usage)| Worker {
            plugins,
            cpu_percent: usage.cpu_ms as f64 / 10.0 / self.watched.as_secs_f64(),
            memory_bytes: usage.memory_bytes,
        };
        self.usage.into_iter().map(worker).collect()
    }
}

fn by_process(plugins: &[Status]) -> IndexMap<u32, Vec<&Status>> {
    let mut processes = IndexMap::<_, Vec<_>>::new();
    for plugin in plugins {
        if let Some(pid) = plugin.inspection.pid {
            processes.entry(pid).or_default().push(plugin);
        }
    }
    processes
}

/// Crashes a plugin once the trial has run for `after`. Returns the outcome, and how many seconds in it was crashed.
pub(crate) async fn kill(target: &Target, trial: &Trial, plugin: &str, after: Duration) -> Result<(Kill, f64), Error> {
    tokio::time::sleep_until((trial.began + after).into()).await;
    let began = trial.tally.lock().begin_outage();
    // This returns once the plugin is out of service, so the next time that it is active, it has recovered.
    target.kill(plugin).await?;
    let is_back = |status: &Status| status.id == plugin && status.state == State::Active;
    let mut recovery = None;
    while recovery.is_none() && began.elapsed() < RECOVERY_TIME_LIMIT {
        if target.plugins().await?.iter().any(is_back) {
            recovery = Some(began.elapsed());
            if let Some(outage) = &mut trial.tally.lock().outage {
                outage.ended = Some(Instant::now());
            }
        }
        tokio::time::sleep(Duration::from_millis(1).max(began.elapsed() / 50)).await;
    }
    trial.finished().await;
    let (delayed, failed) = trial.tally.lock().outage.as_ref().map_or((0, 0), |outage| (outage.delayed, outage.failed));
    let recovery_ms = recovery.map(|time| time.as_secs_f64() * 1e3);
    Ok((Kill { plugin: plugin.into(), recovery_ms, delayed, failed }, (began - trial.began).as_secs_f64()))
}
