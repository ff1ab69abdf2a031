//! `hookyard bench`.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use hookyard_bench::{Case, Gate, Pace, Plan, Progress, Remote, Report, Target};
use humantime::parse_duration;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use secrecy::ExposeSecret;

use crate::exit::{Exit, Outcome};
use crate::server_files::ServerFiles;
use crate::terminal::{BARS, print, print_json};

/// Load-test hook latency
#[derive(clap::Args)]
pub struct Bench {
    /// Such as tool.execute.before; by default, every chain that has a stage
    hook: Option<String>,
    /// One event, or JSON Lines of them as from `serve --record`; by default, built-in events in several sizes
    #[arg(long, value_name = "FILE")]
    event: Option<PathBuf>,
    /// Calls a second; without it, find the highest rate that holds --max-p99, or 5ms
    #[arg(long, value_name = "N")]
    rate: Option<f64>,
    /// How long to measure for, shared by all runs
    #[arg(long, default_value = "10s", value_name = "TIME", value_parser = parse_duration)]
    duration: Duration,
    /// How long to send unmeasured calls before each run
    #[arg(long, default_value = "0s", value_name = "TIME", value_parser = parse_duration)]
    warmup: Duration,
    /// Crash this plugin during the run, and report how it recovers
    #[arg(long, value_name = "PLUGIN")]
    kill: Option<String>,
    /// Test a running server instead of loading the project's plugins
    #[arg(long, value_name = "URL")]
    server: Option<String>,
    /// How many calls may be in flight to the server
    #[arg(long, default_value_t = 64, value_name = "N", requires = "server", value_parser = clap::value_parser!(u16).range(1..))]
    connections: u16,
    /// Exit with 1 if a run's 99th percentile is over this, as in 5ms
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    max_p99: Option<Duration>,
    /// Exit with 1 if a run is worse than in this earlier output of --json
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// By how many percent a run may be worse than the baseline
    #[arg(long, default_value_t = 25, value_name = "PERCENT", requires = "baseline")]
    tolerance: u32,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    /// Also write the report as one self-contained page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

impl Bench {
    pub async fn run(self, dir: &Path) -> Outcome {
        let hooks = crate::project(dir).hooks();
        let hook = self.hook.as_deref().map(|name| hooks.find(name)).transpose()?;
        let named = match &self.event {
            Some(file) => Some(Case::from_file(file, &hooks, hook)?),
            None => hook.map(Case::built_in),
        };
        if let Some(hook) = hook.filter(|_| named.as_ref().is_some_and(Vec::is_empty)) {
            bail!("there are no built-in events for {}; give some with --event", hook.name());
        }
        if let Some(folder) =
            self.html.as_deref().and_then(Path::parent).filter(|folder| !Path::new(".").join(folder).is_dir())
        {
            bail!("cannot write the page: there is no folder {}", folder.display());
        }
        let target = match &self.server {
            Some(url) => Target::Server(Arc::new(self.remote(url, dir)?)),
            None => Target::InProcess(crate::project(dir).throw_away().start().await?),
        };
        let report = tokio::select! {
            report = self.measure(&target, named) => report,
            () = hookyard::unix::stop_signal()? => Err(anyhow::anyhow!("interrupted")),
        };
        if let Target::InProcess(runtime) = &target {
            runtime.shutdown().await;
        }

        let report = report?;
        if self.json {
            print_json(&report)?;
            report.missed.iter().for_each(|miss| tracing::error!("missed: {miss}"));
        } else {
            print(report.to_string().trim_end());
        }
        if let Some(file) = &self.html {
            std::fs::write(file, report.to_html()).with_context(|| format!("cannot write {}", file.display()))?;
        }
        Ok(if report.missed.is_empty() { Exit::Done } else { Exit::Refused })
    }

    fn remote(&self, url: &str, dir: &Path) -> anyhow::Result<Remote> {
        let remote = Remote::new(url, self.connections.into())?;
        let password = match ServerFiles::password_from_environment() {
            Some(password) => password,
            None if remote.is_local() => ServerFiles::of_project(dir)?.password()?,
            None => bail!("set OPENCODE_SERVER_PASSWORD: the project's own password is sent only to this machine"),
        };
        Ok(remote.with_password(password.expose_secret()))
    }

    async fn measure(&self, target: &Target, named: Option<Vec<Case>>) -> anyhow::Result<Report> {
        let cases = match named {
            Some(cases) => cases,
            None => Case::for_plugins(&target.plugins().await?),
        };
        let pace = self.rate.map_or(Pace::Highest(self.max_p99), Pace::Rate);
        let baseline = self.baseline.as_deref().map(|file| Gate::read_baseline(file, &cases, pace)).transpose()?;
        let gate = Gate {
            max_p99: self.max_p99,
            baseline: baseline.map(|report| (report, f64::from(self.tolerance) / 100.0)),
        };

        let style = ProgressStyle::with_template("{prefix} {bar:24} {wide_msg}")?;
        let bar = BARS.add(ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear));
        let show = |Progress { what, length, done }| {
            bar.reset();
            bar.set_length(length.as_millis() as u64);
            bar.set_prefix(format!("{}/{}", done + 1, cases.len()));
            bar.set_message(what);
        };
        let advance = async {
            loop {
                tokio::time::sleep(Duration::from_millis(100)).await;
                bar.set_position(bar.elapsed().as_millis() as u64);
            }
        };
        let plan = Plan { pace, duration: self.duration, warmup: self.warmup, kill: self.kill.clone() };
        let report = tokio::select! {
            report = plan.run(target, &cases, &show) => report?,
            never = advance => never,
        };
        Ok(Report { missed: gate.misses(&report), ..report })
    }
}
