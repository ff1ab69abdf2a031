//! Permissions: the rules decide, the `evaluate` hook may overrule them, and an "ask" waits for a reply.

mod allowances;
mod path;
mod protected;
mod replicas;
mod request;
mod rule;

use std::ops::Deref;

use futures::future::BoxFuture;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use path::Access;
pub use protected::{Protected, RECONFIGURE};
pub(crate) use replicas::PermissionQuery;
pub use request::{Reply, Request, Responder};
pub(crate) use request::{Requests, operations};
pub use rule::{Effect, Rule};

use crate::Context;
use crate::domains::agent::Agent;
use crate::hook::events::Evaluation;
use crate::hook::{Evaluate, Hooks};
use hookyard_kernel::{Error, ErrorKind, Object};

/// Something that needs permission.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Action {
    /// Such as `shell` or `read`.
    pub action: String,
    /// What it acts on. The strictest decision among them counts.
    pub resources: Vec<String>,
    /// The patterns that an "always" reply allows from then on. Without them, it allows just these resources.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub save: Option<Vec<String>>,
    /// More about it, for hooks and for whoever is asked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Object>,
}

impl Action {
    /// An action on these resources.
    pub fn new(action: &str, resources: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            action: action.into(),
            resources: resources.into_iter().map(Into::into).collect(),
            save: None,
            metadata: None,
        }
    }
}

/// What asks for permission.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum Source {
    /// A tool call.
    Tool {
        /// The message that made it.
        #[serde(rename = "messageID")]
        message_id: String,
        /// The call's id.
        id: String,
    },
}

/// An action, and on whose behalf it would be done.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Check {
    /// The session, whose rules come after the agent's.
    #[serde(rename = "sessionID")]
    pub session_id: String,
    /// The agent, if not the default one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    /// What asks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<Source>,
    /// What for.
    #[serde(flatten)]
    pub action: Action,
}

/// Where permission checks get the rules that a session has of its own.
pub trait SessionRules: Send + Sync + 'static {
    /// The rules of this session. One that is not known has none.
    fn of<'a>(&'a self, session_id: &'a str) -> BoxFuture<'a, Result<Vec<Rule>, Error>>;
}

/// Permission checks and pending requests, from [`Context::permission`].
#[derive(Clone, Copy)]
pub struct Permissions<'a> {
    ctx: &'a Context,
    hooks: Hooks<'a>,
}

impl Context {
    /// Permissions, and where [`Evaluate`] is registered.
    pub fn permission(&self) -> Permissions<'_> {
        Permissions { ctx: self, hooks: self.hooks() }
    }
}

impl<'a> Deref for Permissions<'a> {
    type Target = Hooks<'a>;

    fn deref(&self) -> &Hooks<'a> {
        &self.hooks
    }
}

impl Permissions<'_> {
    /// Succeeds if the action may be done, asking first if need be. Cancelling this withdraws the request.
    pub async fn assert(self, check: Check) -> Result<(), Error> {
        let evaluation = self.evaluate(&check).await?;
        self.enforce(check, evaluation).await
    }

    /// The rules that apply: the agent's, then the session's. An unknown agent has no rights, so that is an error.
    pub async fn rules(self, session_id: &str, agent: Option<&str>) -> Result<Vec<Rule>, Error> {
        let agent = self.ctx.agent().get_or_default(agent).await?;
        self.rules_of(&agent, session_id).await
    }

    async fn rules_of(self, agent: &Agent, session_id: &str) -> Result<Vec<Rule>, Error> {
        let mut rules = agent.permissions.clone();
        rules.extend(self.ctx.state.session_rules.of(session_id).await?);
        Ok(rules)
    }

    /// Applies the rules and then, unless they deny, the `evaluate` hook.
    pub(crate) async fn evaluate(self, check: &Check) -> Result<Evaluation, Error> {
        let Check { session_id, agent, source, action: Action { action, resources, metadata, .. } } = check.clone();
        let agent = self.ctx.agent().get_or_default(agent.as_deref()).await?;
        let rules = self.rules_of(&agent, &session_id).await?;
        let decide = |resource: &str| match Rule::decide(rules.iter(), &action, resource) {
            Effect::Ask if self.is_always_allowed(&session_id, &action, resource) => Effect::Allow,
            effect => effect,
        };
        let effect = resources.iter().map(|resource| decide(resource)).max().unwrap_or_else(|| decide("*"));
        let mut evaluation = Evaluation {
            session_id,
            agent: agent.id.clone(),
            action,
            resources,
            metadata,
            source,
            effect,
            message: None,
            extra: Object::new(),
        };
        if effect != Effect::Deny {
            self.run(Evaluate, &mut evaluation).await?;
        }
        Ok(evaluation)
    }

    pub(crate) async fn enforce(self, check: Check, evaluation: Evaluation) -> Result<(), Error> {
        match evaluation.effect {
            Effect::Allow => Ok(()),
            Effect::Ask => self.ask(check, evaluation.message).await,
            Effect::Deny => Err(check.refusal("is denied", evaluation.message)),
        }
    }
}

impl Check {
    fn refusal(&self, verdict: &str, reason: Option<String>) -> Error {
        let Action { action, resources, .. } = &self.action;
        let on = if resources.iter().all(|resource| resource == "*") {
            String::new()
        } else {
            format!(" on {}", resources.join(", "))
        };
        let reason = reason.map(|reason| format!(": {reason}")).unwrap_or_default();
        ErrorKind::Rejected.because(format!("permission for {action}{on} {verdict}{reason}"))
    }
}
