//! `hookyard check`.

mod problem;

use std::collections::BTreeMap;
use std::path::Path;

use hookyard::plugin::{Source, Status};
use hookyard::{Error, Runtime};
use serde::Serialize;

use crate::exit::{Exit, Outcome};
use crate::status::describe_source;
use crate::terminal::{print, print_json};
use problem::Problem;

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

impl Check {
    pub async fn run(self, dir: &Path) -> Outcome {
        let runtime = crate::project(dir).throw_away().diagnose().start().await?;
        let report = Report::of(&runtime).await;
        runtime.shutdown().await;
        let report = report?;
        if self.json {
            print_json(&report)?;
        } else {
            report.print(&runtime.location().directory);
        }
        Ok(if report.problems.is_empty() { Exit::Done } else { Exit::Refused })
    }
}

impl Report {
    async fn of(runtime: &Runtime) -> Result<Self, Error> {
        let directory = &runtime.location().directory;
        let mut plugins = runtime.plugin().list();
        let mut problems = Vec::new();
        for plugin in &plugins {
            for message in plugin.last_cause.iter().chain(&plugin.warnings) {
                problems.push(Problem::of_plugin(plugin, message, directory));
            }
        }
        for message in runtime.problems() {
            problems.push(Problem::of_project(&message, directory));
        }

        plugins.retain(|plugin| plugin.source != Source::Builtin);
        let (tools, commands) = (runtime.tool().list().await?, runtime.command().list().await?);
        let tools = tools.iter().map(|tool| (tool.execute.function(), format!("tool {}", tool.id)));
        let commands = commands.iter().map(|command| (command.execute.function(), format!("command {}", command.name)));
        for (function, what) in tools.chain(commands) {
            if let Some(owner) = plugins.iter_mut().find(|plugin| function.plugin() == Some(plugin.id.as_str())) {
                owner.registered.push(what);
            }
        }
        let chains = runtime.hooks().table().all().map(|hook| (hook.name(), hook.plugins(runtime)));
        Ok(Self { plugins, chains: chains.filter(|(_, stages)| !stages.is_empty()).collect(), problems })
    }

    fn print(&self, directory: &Path) {
        for Status { id, source, inspection, setup_ms, registered, last_cause, .. } in &self.plugins {
            let source = describe_source(source, directory);
            let took = inspection.import_ms.unwrap_or_default() + setup_ms;
            match last_cause {
                Some(_) => print(format_args!("{id}  ({source}, failed)")),
                None => print(format_args!("{id}  ({source}, {}, {took:.0} ms)", inspection.flavour)),
            }
            for what in registered {
                print(format_args!("  {what}"));
            }
        }
        if self.plugins.is_empty() {
            print(
                "No plugins found. Write one with `hookyard new NAME`, or list one under \"plugins\" in opencode.json.",
            );
        }
        if !self.chains.is_empty() {
            print("");
        }
        for (hook, stages) in &self.chains {
            print(format_args!("{hook}: {}", stages.join(" > ")));
        }
        for problem in &self.problems {
            print(format_args!("\nproblem: {problem}"));
        }
        print(match self.problems.len() {
            0 => "\nNo problems.".into(),
            1 => "\n1 problem.".into(),
            many => format!("\n{many} problems."),
        });
    }
}
