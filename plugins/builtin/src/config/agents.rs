//! Agents, the default agent and the permission rules for all of them.

use std::num::NonZeroU32;

use hookyard_api::domains::agent::{Agent, AgentEditor, AgentRequest, Mode};
use hookyard_api::domains::model::{merge, merge_headers};
use hookyard_api::permission::Rule;
use hookyard_kernel::{Object, Result};
use hookyard_sessions::Context;
use indexmap::IndexMap;
use serde::Deserialize;

use super::permissions::{self, Permission, Tools};
use super::{Layers, Selection, set};

/// The keys of one file that concern agents.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Layer {
    default_agent: Option<String>,
    tools: Tools,
    permission: Option<Permission>,
    permissions: Vec<Rule>,
    mode: IndexMap<String, AgentConfig>,
    agent: IndexMap<String, AgentConfig>,
    agents: IndexMap<String, AgentConfig>,
}

/// One agent in a config, or the front matter of its markdown file.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct AgentConfig {
    name: Option<String>,
    model: Option<Selection>,
    variant: Option<String>,
    request: AgentRequest,
    #[serde(alias = "prompt")]
    system: Option<String>,
    description: Option<String>,
    mode: Option<Mode>,
    hidden: Option<bool>,
    color: Option<String>,
    #[serde(alias = "maxSteps")]
    steps: Option<NonZeroU32>,
    #[serde(alias = "disable")]
    disabled: Option<bool>,
    temperature: Option<f64>,
    top_p: Option<f64>,
    options: Object,
    tools: Tools,
    permission: Option<Permission>,
    permissions: Vec<Rule>,
    /// As in v1, these are options for the model, such as `reasoningEffort`.
    #[serde(flatten)]
    others: Object,
}

impl Layer {
    /// The keys that it reads.
    pub const KEYS: &[&str] = &["default_agent", "tools", "permission", "permissions", "mode", "agent", "agents"];

    fn agents(&self) -> impl Iterator<Item = (&String, &AgentConfig)> {
        self.mode.iter().chain(&self.agent).chain(&self.agents)
    }
}

/// The plugin. Its options are [`Layers`] of [`Layer`].
pub async fn plugin(ctx: Context) -> Result<()> {
    let Layers::<Layer> { layers, warnings, home } = ctx.options()?;
    for warning in warnings.iter() {
        ctx.warn(warning);
    }
    for (id, config) in layers.iter().flat_map(Layer::agents) {
        for (field, _) in config.others.iter().filter(|(_, value)| permissions::mentions_deny(value)) {
            ctx.warn(format!(
                "agent \"{id}\": \"{field}\" is unknown, so what it denies is allowed; write \"permission\""
            ));
        }
    }
    let warner = ctx.clone();
    let transform = move |agents: &mut AgentEditor| {
        apply(&layers, home.as_deref(), agents);
        let chosen = agents.default.get().filter(|id| agents.get(id).is_none_or(|agent| agent.mode == Mode::Subagent));
        if let Some(id) = chosen {
            warner.warn(format!("the default agent \"{id}\" is unknown or a subagent, so another is used"));
        }
        Ok(())
    };
    ctx.agent().transform(transform).await?;
    Ok(())
}

fn apply(layers: &[Layer], home: Option<&str>, agents: &mut AgentEditor) {
    let mut disabled = IndexMap::new();
    for (id, config) in layers.iter().flat_map(Layer::agents) {
        agents.update(id, |_| {});
        if let Some(is_disabled) = config.disabled {
            disabled.insert(id, is_disabled);
        }
    }
    // The rules for all go in first, so that an agent's own can overrule them.
    let rules = |layer: &Layer| permissions::rules(&layer.tools, &layer.permission, &layer.permissions, home);
    agents.add_rules_to_all(layers.iter().flat_map(rules).collect());
    for layer in layers {
        for id in layer.mode.keys() {
            agents.update(id, |agent| agent.mode = Mode::Primary);
        }
        for (id, config) in layer.agents() {
            agents.update(id, |agent| config.apply(agent, home));
        }
        if let Some(default) = &layer.default_agent {
            agents.default.set(default.clone());
        }
    }
    for (id, is_disabled) in disabled {
        if is_disabled {
            agents.remove(id);
        }
    }
}

impl AgentConfig {
    fn apply(&self, agent: &mut Agent, home: Option<&str>) {
        set(&mut agent.name, &self.name);
        set(&mut agent.model, &self.model.as_ref().map(|model| model.with(&self.variant)));
        set(&mut agent.system, &self.system);
        set(&mut agent.description, &self.description);
        set(&mut agent.mode, &self.mode);
        set(&mut agent.hidden, &self.hidden);
        set(&mut agent.steps, &self.steps);
        if let Some(color) = &self.color {
            agent.extra.insert("color".into(), color.as_str().into());
        }
        agent.permissions.extend(permissions::rules(&self.tools, &self.permission, &self.permissions, home));

        let request = &mut agent.request;
        for (name, value) in [("temperature", self.temperature), ("top_p", self.top_p)] {
            if let Some(value) = value {
                request.body.insert(name.into(), value.into());
            }
        }
        for settings in [&self.others, &self.options, &self.request.settings] {
            merge(&mut request.settings, settings);
        }
        merge_headers(&mut request.headers, &self.request.headers);
        merge(&mut request.body, &self.request.body);
    }
}
