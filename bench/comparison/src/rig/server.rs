//! `serve` of either host, in a scratch project.

use std::fs::{self, File};
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use hookyard::unix::ProcessGroup;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::process::Child;

use super::project::free_port;
use super::{PASSWORD, Project, Rig};

/// How long a host has for one request, or for one thing that is waited for.
const TIME_LIMIT: Duration = Duration::from_secs(120);

/// A program that runs plugins.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Host {
    Hookyard,
    OpenCode,
}

/// A running host. Dropping this kills it.
pub struct Server<'a> {
    rig: &'a Rig,
    project: &'a Project,
    host: Host,
    url: String,
    began: Instant,
    child: Child,
    _group: ProcessGroup,
}

impl<'a> Server<'a> {
    /// Starts the process, and does not wait for it.
    pub fn start(rig: &'a Rig, host: Host, project: &'a Project) -> Result<Self> {
        let port = free_port()?.to_string();
        let url = format!("http://127.0.0.1:{port}");
        let log = File::create(project.beside("host.log"))?;
        let mut command = rig.command(host, project);
        command.args(["serve", "--hostname", "127.0.0.1", "--port", &port]).env("CASE_URL", &url);
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        let (group, began) = (ProcessGroup::new()?, Instant::now());
        let child = group.enrol(&mut command).spawn()?;
        Ok(Self { rig, project, host, url, began, child, _group: group })
    }

    /// The answer to a `GET`, if the host gives one yet.
    pub async fn get(&self, route: &str) -> Option<Value> {
        let request = self.rig.http.get(format!("{}{route}", self.url)).basic_auth("opencode", Some(PASSWORD));
        request.timeout(TIME_LIMIT).send().await.ok()?.error_for_status().ok()?.json().await.ok()
    }

    /// Tries `probe` with pauses between, until it gives something. An error has the end of the host's output.
    pub async fn until<T>(&mut self, pause: Duration, probe: impl AsyncFn(&Self) -> Option<T>) -> Result<T> {
        let began = Instant::now();
        let problem = loop {
            match (probe(self).await, self.child.try_wait()?) {
                (Some(found), _) => return Ok(found),
                (None, Some(status)) => break format!("the host ended with {status}"),
                (None, None) if began.elapsed() > TIME_LIMIT => {
                    break format!("the host was not done in {TIME_LIMIT:?}");
                }
                // Tokio's timer would round a short pause up to a millisecond or two.
                (None, None) => std::thread::sleep(pause),
            }
        };
        let log = fs::read_to_string(self.project.beside("host.log"))?;
        bail!("{problem}; its output ends:\n{}", &log[log.floor_char_boundary(log.len().saturating_sub(2000))..])
    }

    /// Waits until the host's own plugins and this number of scripts are in force. Returns the time since its start.
    pub async fn ready(&mut self, scripts: usize) -> Result<Duration> {
        // Asking takes time from the host, so the slower one is asked less often.
        let pause = Duration::from_micros(if self.host == Host::Hookyard && scripts == 0 { 250 } else { 5000 });
        self.until(pause, async |server| server.age_if_ready(scripts).await).await
    }

    async fn age_if_ready(&self, scripts: usize) -> Option<Duration> {
        let list = self.get("/api/plugin").await?;
        let plugins = list["data"].as_array()?;
        // OpenCode lists no plugin until all have loaded, and loads them on the first request that needs them.
        if self.host == Host::OpenCode && plugins.is_empty() {
            return None;
        }
        let is_active_script =
            |plugin: &&Value| plugin["state"]["status"] == "active" && plugin["source"]["type"] == "local";
        if plugins.iter().filter(is_active_script).count() != scripts {
            return None;
        }
        if self.host == Host::Hookyard && !self.get("/api/status").await?["unready"].is_null() {
            return None;
        }
        Some(self.began.elapsed())
    }

    /// The proportional set size of the host and all its descendants, in bytes.
    pub fn memory(&self) -> Result<u64> {
        let mut processes = Vec::from_iter(self.child.id().map(|pid| pid.to_string()));
        let mut kilobytes = 0;
        while let Some(pid) = processes.pop() {
            let sums = fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).unwrap_or_default();
            let pss = sums.lines().find_map(|line| line.strip_prefix("Pss:")?.trim().strip_suffix(" kB"));
            if let Some(pss) = pss {
                kilobytes += pss.parse::<u64>()?;
            }
            for thread in fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten() {
                let children = fs::read_to_string(thread?.path().join("children")).unwrap_or_default();
                processes.extend(children.split_whitespace().map(str::to_owned));
            }
        }
        Ok(kilobytes * 1024)
    }

    /// Waits for what a workload's plugin passes to `report`.
    pub async fn report<T: DeserializeOwned>(&mut self) -> Result<T> {
        let pause = Duration::from_millis(20);
        // OpenCode loads a directory's plugins on the first request that needs them.
        self.until(pause, async |server| server.get("/api/plugin").await).await?;
        let report = self.until(pause, async |server| fs::read(server.project.beside("report.json")).ok()).await?;
        let report: Value = serde_json::from_slice(&report)?;
        match report["scenarioFailed"].as_str() {
            Some(cause) => bail!("{cause}"),
            None => Ok(serde_json::from_value(report)?),
        }
    }
}
