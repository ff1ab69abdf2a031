//! `hookyard check`.

use std::collections::BTreeMap;
use std::path::Path;

use hookyard::Runtime;
use hookyard::hook::NamedHook;
use hookyard::plugin::{Source, Status};
use serde::Serialize;

use crate::exit::{Exit, Outcome};
use crate::status::describe_source;
use crate::terminal::{print, print_json};

/// Load every plugin, and report what it registered and what is wrong
#[derive(clap::Args)]
pub struct Check {
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report {
    plugins: Vec<Status>,
    /// The plugin of each stage, for each hook that has any.
    chains: BTreeMap<&'static str, Vec<String>>,
    problems: Vec<Problem>,
}

#[derive(Serialize)]
struct Problem {
    #[serde(skip_serializing_if = "Option::is_none")]
    plugin: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    source: Option<String>,
    message: String,
}

impl Check {
    pub async fn run(self, dir: &Path) -> Outcome {
        let runtime = crate::project(dir).throw_away().diagnose().start().await?;
        let report = Report::of(&runtime);
        runtime.shutdown().await;
        if self.json {
            print_json(&report)?;
        } else {
            report.print(&runtime.location().directory);
        }
        Ok(if report.problems.is_empty() { Exit::Done } else { Exit::Refused })
    }
}

impl Report {
    fn of(runtime: &Runtime) -> Self {
        let mut plugins = runtime.plugin().list();
        let project = runtime.problems().into_iter().map(|message| Problem { plugin: None, source: None, message });
        let theirs = plugins.iter().flat_map(|plugin| {
            plugin.last_cause.iter().chain(&plugin.warnings).map(|message| Problem {
                plugin: Some(plugin.id.clone()),
                source: Some(describe_source(&plugin.source, &runtime.location().directory)),
                message: message.clone(),
            })
        });
        let problems = theirs.chain(project).collect();
        plugins.retain(|plugin| plugin.source != Source::Builtin);
        let chains = NamedHook::all().map(|hook| (hook.name(), hook.plugins(runtime)));
        Self { plugins, chains: chains.filter(|(_, stages)| !stages.is_empty()).collect(), problems }
    }

    fn print(&self, directory: &Path) {
        for Status { id, source, inspection, setup_ms, registered, .. } in &self.plugins {
            let took = inspection.import_ms.unwrap_or_default() + setup_ms;
            print(format_args!("{id}  ({}, {}, {took:.0} ms)", describe_source(source, directory), inspection.flavour));
            registered.iter().for_each(|what| print(format_args!("  {what}")));
        }
        if self.plugins.is_empty() {
            print("No plugins found. Put one in .opencode/plugins/, or list one under \"plugins\" in opencode.json.");
        }
        for (index, (hook, stages)) in self.chains.iter().enumerate() {
            print(format_args!("{}{hook}: {}", if index == 0 { "\n" } else { "" }, stages.join(" > ")));
        }
        for Problem { plugin, source, message } in &self.problems {
            let whose = match (plugin, source) {
                (Some(plugin), Some(source)) if plugin != source => format!("{plugin} ({source}): "),
                (plugin, _) => plugin.iter().map(|plugin| format!("{plugin}: ")).collect(),
            };
            print(format_args!("\nproblem: {whose}{}", message.replace('\n', "\n  ")));
        }
        print(match self.problems.len() {
            0 => "\nNo problems.".into(),
            1 => "\n1 problem.".into(),
            many => format!("\n{many} problems."),
        });
    }
}
