//! A config on disk that has a mistake, while the last good one stays in force.

use std::path::PathBuf;

use hookyard_builtin::config::agents;
use hookyard_kernel::plugin::Source;
use hookyard_sessions::plugin::Spec;

use super::Plan;
use crate::config::{Config, ConfigError, Reading};

const AGENT_PLUGIN: &str = "hookyard.config.agent";
const PROVIDER_PLUGIN: &str = "hookyard.config.provider";
/// A policy can deny a tool as well as a provider, so a change to these concerns both plugins.
const POLICY_KEYS: &[&str] = &["policies", "experimental/policies"];
const PROVIDER_KEYS: &[&str] = &["enabled_providers", "disabled_providers"];

/// A config that could not be put in force.
pub(crate) struct Refused {
    pub error: ConfigError,
    /// The paths where the fix may come.
    pub watched: Vec<PathBuf>,
    /// The built-in plugins whose rules differ on disk from those in force.
    outdated: Vec<&'static str>,
}

impl Refused {
    pub(super) fn new(error: ConfigError, reading: &Reading, in_force: &Config) -> Self {
        let outdated = plugins_with_new_rules(reading, in_force);
        Self { error, watched: reading.config.watched(), outdated }
    }

    /// What the status says of it.
    pub fn describe(&self) -> String {
        format!("the last good config stays in force: {}", self.error)
    }

    /// Lists the outdated plugins as broken, so that the calls that a new denial might cover are refused.
    pub(super) fn mark(&self, plan: &mut Plan) {
        plan.problems.push(self.describe());
        for id in &self.outdated {
            let cause = format!("the rules have changed, but the config cannot be used: {}", self.error);
            let broken = Spec::broken(id, cause).source(Source::Builtin);
            match plan.specs.iter_mut().find(|spec| *spec.id == **id) {
                Some(spec) => *spec = broken,
                None => plan.specs.push(broken),
            }
        }
    }
}

/// The ids of the built-in plugins that apply permission rules, agents or policies that differ from those in `old`.
pub(super) fn plugins_with_new_rules(reading: &Reading, old: &Config) -> Vec<&'static str> {
    let mut ids = Vec::new();
    for (id, keys) in [(AGENT_PLUGIN, agents::Layer::KEYS), (PROVIDER_PLUGIN, PROVIDER_KEYS)] {
        let pointers: Vec<_> = keys.iter().chain(POLICY_KEYS).map(|key| format!("/{key}")).collect();
        if reading.differs_from(old, &pointers) {
            ids.push(id);
        }
    }
    ids
}
