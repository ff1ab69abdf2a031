//! `hookyard status` and `hookyard plugin`.

use std::path::Path;

use comfy_table::{Table, presets};
use hookyard::plugin::{self, Source};
use hookyard_server::Report;

use crate::client::Client;
use crate::exit::{Exit, Outcome};
use crate::terminal::{print, print_json};

/// Show how each plugin of the running server is doing
#[derive(clap::Args)]
pub struct Status {
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    /// Also show the built-in plugins that are doing well
    #[arg(long)]
    all: bool,
}

/// Restart, stop or start one plugin of the running server
#[derive(clap::Args)]
pub struct Plugin {
    /// Stopping a plugin opens its chains; during a restart, calls wait
    #[arg(value_parser = ["restart", "stop", "start"])]
    action: String,
    /// The plugin's id
    id: String,
}

impl Status {
    pub async fn run(self, dir: &Path) -> Outcome {
        let mut report: Report = Client::of_project(dir)?.get(&["api", "status"]).await?;
        let is_troubled = |plugin: &plugin::Status| plugin.last_cause.is_some() || !plugin.warnings.is_empty();
        report.plugins.retain(|plugin| self.all || plugin.source != Source::Builtin || is_troubled(plugin));
        if self.json {
            print_json(&report)?;
        } else {
            show(&report, &dir.canonicalize()?);
        }
        Ok(Exit::Done)
    }
}

impl Plugin {
    pub async fn run(self, dir: &Path) -> Outcome {
        let status: plugin::Status =
            Client::of_project(dir)?.post(&["api", "plugin", &self.id, &self.action], &()).await?;
        print(format_args!("{} is {}", status.id, status.state));
        Ok(Exit::Done)
    }
}

pub fn describe_source(source: &Source, directory: &Path) -> String {
    match source {
        Source::Builtin => "built in".into(),
        Source::Sdk => "embedded".into(),
        Source::Local { path } => path.strip_prefix(directory).unwrap_or(path).display().to_string(),
        Source::Package { target, version } => format!("{target} ({})", version.as_deref().unwrap_or("not installed")),
    }
}

fn table<const N: usize>(header: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header).add_rows(rows);
    table.trim_fmt()
}

fn show(report: &Report, directory: &Path) {
    let or_dash = |text: Option<String>| text.unwrap_or_else(|| "-".into());
    let plugins = report.plugins.iter().map(|plugin| {
        [
            plugin.id.clone(),
            format!("{}{}", plugin.state, if plugin.optional { " (optional)" } else { "" }),
            plugin.inspection.flavour.clone(),
            describe_source(&plugin.source, directory),
            or_dash(plugin.inspection.pid.map(|pid| pid.to_string())),
            or_dash(plugin.inspection.memory_bytes.map(|bytes| format!("{} MB", bytes >> 20))),
            plugin.restarts.to_string(),
        ]
    });
    print(table(["PLUGIN", "STATE", "FLAVOUR", "SOURCE", "PID", "MEMORY", "RESTARTS"], plugins));

    let hooks = report.plugins.iter().flat_map(|plugin| {
        plugin.hooks.iter().map(|(hook, calls)| {
            let outcomes: Vec<_> = calls.outcomes.iter().map(|(outcome, count)| format!("{count} {outcome}")).collect();
            let [p50, p99] =
                [calls.p50_us, calls.p99_us].map(|us| format!("{:.1?}", std::time::Duration::from_secs_f64(us / 1e6)));
            [plugin.id.clone(), hook.clone(), calls.calls.to_string(), p50, p99, outcomes.join(", ")]
        })
    });
    print(format_args!("\n{}", table(["PLUGIN", "HOOK", "CALLS", "P50", "P99", "NOT PASSED"], hooks)));

    let note = |about: &str, text: &str| print(format_args!("\n{about}:\n  {}", text.replace('\n', "\n  ")));
    for plugin in &report.plugins {
        if let Some(why) = &plugin.stale {
            let is_new = plugin.state == plugin::State::Starting;
            let what = if is_new { "has not started" } else { "runs its last good version" };
            note(&format!("{} {what}, because", plugin.id), why);
        }
        if let Some(cause) = &plugin.last_cause {
            note(&format!("{} last crashed because", plugin.id), cause);
        }
        if plugin.last_cause.is_some() && !plugin.inspection.output.is_empty() {
            note(&format!("{} last printed", plugin.id), &plugin.inspection.output.join("\n"));
        }
        plugin.warnings.iter().for_each(|warning| note(&format!("{} has a warning", plugin.id), warning));
    }
    report.problems.iter().for_each(|problem| note("The project has a problem", problem));
    report.unready.iter().for_each(|why| note("The server is not ready", why));
}
