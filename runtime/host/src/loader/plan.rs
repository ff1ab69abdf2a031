//! The list of wanted plugins, from the config and the imports as they stand.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use hookyard_kernel::plugin::Source;
use hookyard_kernel::{Error, ErrorKind};
use hookyard_sessions::plugin::Spec;

use super::Loader;
use super::import::{Imports, Outcome};
use super::kind::ImportedPlugin;
use crate::builtin;
use crate::config::{Config, ConfigError, Origin, PluginEntry, SETTINGS_FILE};

/// What the supervisor is to run.
#[derive(Default)]
pub(crate) struct Plan {
    pub specs: Vec<Spec>,
    pub config: Option<Arc<Config>>,
    pub problems: Vec<String>,
    /// The files that plugins import, and the store's folder. Agents need permission to change them.
    pub protected: Vec<PathBuf>,
    /// The first required plugin that has no code. At start-up no setup runs then.
    pub fatal: Option<Error>,
    /// The first required plugin for which there is not even a file to import. At start-up that is a mistake in the config.
    pub fault: Option<ConfigError>,
}

impl Loader {
    /// Lists the wanted plugins. One that has no code, or none yet, is listed as broken.
    pub fn plan(&mut self) -> Plan {
        let config = self.config.clone();
        let mut plan = Plan { config: config.clone(), ..Plan::default() };
        for spec in &self.built_in.before {
            let is_on = config.as_ref().is_none_or(|config| config.keeps_built_in(&spec.id));
            if is_on || spec.id.starts_with(builtin::CONFIG) {
                plan.specs.push(spec.clone());
            }
        }
        plan.specs.extend(self.builder.before.iter().map(|spec| self.with_settings(spec.clone(), None)));
        if let Some(config) = &config {
            self.add_imported(config, &mut plan);
            self.add_missing(config, &mut plan);
        }
        plan.specs.extend(self.builder.after.iter().map(|spec| self.with_settings(spec.clone(), None)));
        plan.specs.extend(self.built_in.after.iter().cloned());

        if let Some(config) = &config {
            for spec in plan.specs.iter().filter(|spec| !config.keeps_built_in(&spec.id)) {
                plan.problems.push(format!("{} stays on, since it applies the config", spec.id));
            }
            plan.problems.extend(config.problems(&self.all_ids(config)));
        }
        for path in self.files.iter().flat_map(|files| files.absent()) {
            plan.problems.push(format!("{} is gone or empty; its last version counts for now", path.display()));
        }
        if let Some(refused) = &self.refused {
            refused.mark(&mut plan);
        }
        plan.protected.extend(self.imports.files().cloned());
        plan.protected.extend(self.builder.data.iter().filter_map(|folder| std::path::absolute(folder).ok()));
        plan.specs = plan.specs.into_iter().map(with_urgency).collect();
        plan
    }

    fn add_imported(&mut self, config: &Config, plan: &mut Plan) {
        let entries = enabled_in_order(config, &self.imports);
        let declared: Vec<_> = entries.iter().map(|entry| (*entry, id_of(entry, &self.imports))).collect();
        let mut taken = HashMap::new();
        for spec in plan.specs.iter().chain(&self.builder.after).chain(&self.built_in.after) {
            taken.insert(spec.id.to_string(), "a Rust plugin".to_owned());
        }
        for (entry, assigned) in entries.iter().zip(self.ids.assign(&declared, taken)) {
            let code = match assigned.conflict {
                Some(conflict) => Err(conflict),
                None => self.code_of(entry),
            };
            let spec = match &code {
                Ok(plugin) => plugin.spec(&assigned.id),
                Err(cause) => Spec::broken(&assigned.id, cause.clone()),
            };
            let spec = spec.source(self.source_of(entry)).options(entry.options.clone());
            let spec = self.with_settings(spec.supervision(self.builder.supervision), Some(entry));
            if !spec.settings.optional && plan.fault.is_none() {
                plan.fault = entry.fault.clone();
            }
            plan.push(spec, code.err());
        }
    }

    /// Lists as broken each plugin that `hookyard.jsonc` requires and that is not there.
    fn add_missing(&self, config: &Config, plan: &mut Plan) {
        // A required plugin that has no code may be the one that is meant, and it stops the change already.
        if plan.fatal.is_some() {
            return;
        }
        for key in config.missing_plugins(&self.all_ids(config)) {
            if plan.specs.iter().any(|spec| *spec.id == *key) {
                continue;
            }
            let fix = "restore the plugin, mark it as optional, or remove its settings";
            let cause = format!("{SETTINGS_FILE} names \"{key}\", which is no plugin's id or source; {fix}");
            let source = Source::Local { path: config.directory.join(SETTINGS_FILE) };
            let spec = Spec::broken(key, cause.clone()).source(source).supervision(self.builder.supervision);
            plan.push(self.with_settings(spec, None), Some(cause));
        }
    }

    fn code_of(&self, entry: &PluginEntry) -> Result<Arc<dyn ImportedPlugin>, String> {
        if let Some(fault) = &entry.fault {
            return Err(fault.to_string());
        }
        match self.imports.outcome(entry) {
            Some(Outcome { failure: Some(failure), .. }) => Err(failure.cause.clone()),
            Some(Outcome { plugin: Some(plugin), .. }) if !self.imports.is_pending(entry) => Ok(plugin.clone()),
            _ => Err("it is still being imported".to_owned()),
        }
    }

    fn source_of(&self, entry: &PluginEntry) -> Source {
        match &entry.origin {
            Origin::Local { path, .. } => Source::Local { path: path.clone() },
            Origin::Package { spec } => {
                let package = self.imports.outcome(entry).and_then(|outcome| outcome.package.as_ref());
                Source::Package { target: spec.clone(), version: package.map(|package| package.version.clone()) }
            }
        }
    }

    /// The ids of all plugins, including those that are turned off.
    fn all_ids(&self, config: &Config) -> Vec<&str> {
        let mut ids: Vec<_> = config.plugins.iter().filter_map(|entry| id_of(entry, &self.imports)).collect();
        for specs in [&self.built_in.before, &self.builder.before, &self.builder.after, &self.built_in.after] {
            ids.extend(specs.iter().map(|spec| &*spec.id));
        }
        ids
    }

    fn with_settings(&self, mut spec: Spec, entry: Option<&PluginEntry>) -> Spec {
        if let Some(config) = &self.config {
            let settings = config.settings.plugin(Some(&spec.id), entry);
            spec.settings.optional |= settings.optional || self.builder.is_lenient;
            spec.settings.deadline = settings.deadline.or(spec.settings.deadline);
        }
        if self.builder.is_lenient {
            spec.settings.supervision.max_crashes = 1;
        }
        spec
    }
}

impl Plan {
    /// Adds a plugin. `failure` says why it has no code, if it has none.
    fn push(&mut self, spec: Spec, failure: Option<String>) {
        if let Some(cause) = failure
            && !spec.settings.optional
            && self.fatal.is_none()
        {
            self.fatal = Some(ErrorKind::Crashed.because(cause).by(&spec.id));
        }
        self.specs.push(spec);
    }
}

/// A denial in the config counts as soon as it is read, so the domains that it might cover close until it is in force.
fn with_urgency(spec: Spec) -> Spec {
    match spec.id.strip_prefix(builtin::CONFIG) {
        Some("agent") => spec.urgent_for("agent"),
        Some("provider") => spec.urgent_for("provider"),
        // Every permission check reads the agents, so closing them covers the policies on tools too.
        Some("policy") => spec.urgent_for("agent").urgent_for("mcp").urgent_for("skill"),
        _ => spec,
    }
}

fn id_of<'a>(entry: &PluginEntry, imports: &'a Imports) -> Option<&'a str> {
    imports.outcome(entry)?.id()
}

/// The entries that are turned on, in the order in which they run. The workers of the others are ended.
fn enabled_in_order<'a>(config: &'a Config, imports: &Imports) -> Vec<&'a PluginEntry> {
    let plugin_of = |entry: &PluginEntry| imports.outcome(entry)?.plugin.as_ref();
    let ids: Vec<_> = config.plugins.iter().map(|entry| id_of(entry, imports)).collect();
    let mut enabled = Vec::new();
    for (entry, is_enabled) in config.plugins.iter().zip(config.enabled(&ids)) {
        if is_enabled {
            enabled.push(entry);
        } else if let Some(plugin) = plugin_of(entry) {
            plugin.release();
        }
    }
    // OpenCode 1 runs the plugins that its config lists before those that it discovers.
    let is_v1 = |entry: &PluginEntry| plugin_of(entry).is_some_and(|plugin| plugin.has_v1_order());
    if let Some(first_discovered) = enabled.iter().position(|entry| entry.discovered && is_v1(entry)) {
        enabled[first_discovered..].sort_by_key(|entry| entry.discovered || !is_v1(entry));
    }
    enabled
}
