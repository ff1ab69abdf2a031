//! Agents: a system prompt, a model and permission rules under one name.

mod built_in;

use std::num::NonZeroU32;
use std::sync::Arc;

use derive_more::{Deref, DerefMut};
use hookyard_kernel::operation::{NoInput, Wrap};
use hookyard_kernel::{Error, ErrorKind, Object};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::domain::{Choice, Domain, Draft, Editor, Entries, Entry, Replay, Table};
use crate::hook::events::ModelRef;
use crate::permission::Rule;
use crate::{Context, Operation};

/// An agent.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Agent {
    /// Cannot be changed.
    pub id: String,
    /// What people call it.
    pub name: String,
    /// Its model, if not the default one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<ModelRef>,
    /// What it adds to its model requests.
    #[serde(default)]
    pub request: AgentRequest,
    /// Replaces the usual system prompt.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub system: Option<String>,
    /// What it is for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// Who may use it.
    pub mode: Mode,
    /// Whether pickers leave it out.
    #[serde(default)]
    pub hidden: bool,
    /// The most steps it takes in one turn.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub steps: Option<NonZeroU32>,
    /// Its permission rules. The last that matches decides.
    pub permissions: Vec<Rule>,
    /// Fields that pass through.
    #[serde(flatten)]
    pub extra: Object,
}

/// What an agent adds to its model requests.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct AgentRequest {
    /// Options for the provider's driver.
    pub settings: Object,
    /// HTTP headers.
    pub headers: IndexMap<String, String>,
    /// Fields of the request's body.
    pub body: Object,
}

/// Who may use an agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// Users.
    Primary,
    /// Other agents.
    Subagent,
    /// Both.
    All,
}

impl Entry for Agent {
    const KIND: &'static str = "agent";

    fn key(&self) -> String {
        self.id.clone()
    }

    fn keep_identity(&mut self, before: &Self) {
        self.id.clone_from(&before.id);
    }

    fn blank(_: &str, id: &str) -> Option<Self> {
        Some(Self::new(id))
    }
}

impl Agent {
    fn new(id: &str) -> Self {
        Self {
            id: id.to_owned(),
            name: id.to_owned(),
            model: None,
            request: AgentRequest::default(),
            system: None,
            description: None,
            mode: Mode::Primary,
            hidden: false,
            steps: None,
            permissions: Rule::defaults(),
            extra: Object::new(),
        }
    }
}

/// The agents, and which is the default. Updating an unknown id creates that agent.
#[derive(Deref, DerefMut)]
pub struct AgentEditor {
    #[deref]
    #[deref_mut]
    agents: Table<Agent>,
    /// The id of the default agent. A subagent is ignored here.
    pub default: Choice<String>,
    rules_for_all: Vec<Rule>,
}

impl AgentEditor {
    /// Adds rules to every agent. They are added again to an agent that a later transform creates or removes them from.
    pub fn add_rules_to_all(&mut self, rules: Vec<Rule>) {
        self.agents.update_all(|agent| agent.permissions.extend_from_slice(&rules));
        self.rules_for_all.extend(rules);
    }
}

/// Whether each of `wanted` is among `rules`, in the same order. Other rules may stand between them.
fn contains_in_order(rules: &[Rule], wanted: &[Rule]) -> bool {
    let mut remaining = rules.iter();
    wanted.iter().all(|wanted| remaining.any(|rule| rule == wanted))
}

impl Editor for AgentEditor {
    const NAME: &'static str = "agent";
    const EVENT: Option<&'static str> = Some("agent.updated");

    /// The default agent is first.
    type Snapshot = Entries<Agent>;
    type Needs = ();

    async fn fresh(replay: &Replay, _: &()) -> Result<Self, Error> {
        let agents = Table::scoped(replay, "", built_in::agents().map(Arc::new));
        Ok(Self { agents, default: Choice::new(replay), rules_for_all: Vec::new() })
    }

    fn commit(self) -> Entries<Agent> {
        let mut agents = self.agents.into_entries();
        for agent in agents.values_mut() {
            if !contains_in_order(&agent.permissions, &self.rules_for_all) {
                Arc::make_mut(agent).permissions.extend_from_slice(&self.rules_for_all);
            }
        }
        let chosen = self.default.get().and_then(|id| agents.get_index_of(id));
        let chosen = chosen.filter(|at| agents[*at].mode != Mode::Subagent);
        let first_offered = agents.values().position(|agent| agent.mode != Mode::Subagent && !agent.hidden);
        if let Some(default) = chosen.or(first_offered) {
            agents.move_index(default, 0);
        }
        agents
    }

    fn draft(&mut self, path: &[String]) -> Option<&mut dyn Draft> {
        if path.is_empty() { Some(&mut self.agents) } else { Some(&mut self.default) }
    }
}

impl Context {
    /// The agents.
    pub fn agent(&self) -> Domain<'_, AgentEditor> {
        self.domain()
    }
}

impl Domain<'_, AgentEditor> {
    /// Every agent, the default one first.
    pub async fn list(&self) -> Result<Vec<Arc<Agent>>, Error> {
        Ok(self.snapshot().await?.values().cloned().collect())
    }

    /// One agent.
    pub async fn get(&self, id: &str) -> Result<Arc<Agent>, Error> {
        crate::domain::find(&*self.snapshot().await?, id)
    }

    /// The agent with this id, or the default one if there is no id. An unknown id never stands for another agent.
    pub async fn get_or_default(&self, id: Option<&str>) -> Result<Arc<Agent>, Error> {
        if let Some(id) = id {
            return self.get(id).await;
        }
        match self.snapshot().await?.values().next() {
            Some(first) if first.mode != Mode::Subagent => Ok(first.clone()),
            _ => Err(ErrorKind::NotFound.because("there is no default agent; enable one that is not a subagent")),
        }
    }
}

#[derive(Deserialize, JsonSchema)]
struct Which {
    #[serde(rename = "agentID")]
    id: String,
}

pub(super) fn operations() -> Vec<Operation> {
    vec![
        Operation::routed("agent.list", "GET /api/agent", Wrap::Located, async |ctx, _: NoInput| {
            ctx.agent().list().await
        }),
        Operation::routed("agent.get", "GET /api/agent/{agentID}", Wrap::Located, async |ctx, which: Which| {
            ctx.agent().get(&which.id).await
        }),
    ]
}
