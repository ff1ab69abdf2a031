//! What is known of a session besides its messages.

use hookyard_api::hook::events::ModelRef;
use hookyard_api::llm::Usage;
use hookyard_api::permission::Rule;
use hookyard_kernel::Object;
use hookyard_kernel::operation::Located;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A session.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct SessionInfo {
    /// Starts with `ses`.
    pub id: String,
    /// The session that it works for.
    #[serde(rename = "parentID", default, skip_serializing_if = "Option::is_none")]
    pub parent_id: Option<String>,
    /// Its project.
    #[serde(rename = "projectID")]
    pub project_id: String,
    /// Its agent, if not the default one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    /// Its model, if not the agent's or the default one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<ModelRef>,
    /// What its model calls have used.
    #[serde(flatten)]
    pub spent: Spent,
    /// How its last execution ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Outcome>,
    /// When things happened to it.
    pub time: SessionTime,
    /// What people call it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// Whatever its creator wants kept with it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Object>,
    /// Rules that come after its agent's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub permissions: Option<Vec<Rule>>,
    /// Where it works.
    pub location: Located,
}

/// Times in milliseconds since the Unix epoch.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct SessionTime {
    /// When it was made.
    pub created: u64,
    /// When it was last changed or given input.
    pub updated: u64,
    /// When the execution under way began.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub busy: Option<u64>,
    /// When its last execution ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub idle: Option<u64>,
    /// When it was archived.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub archived: Option<u64>,
}

/// What model calls have used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Spent {
    /// In US dollars, at the catalog's prices.
    pub cost: f64,
    /// In tokens.
    pub tokens: Usage,
}

impl std::ops::AddAssign for Spent {
    fn add_assign(&mut self, more: Self) {
        // JSON has no infinity, so a session with such a cost could not be read back.
        self.cost = (self.cost + more.cost).min(f64::MAX);
        self.tokens += more.tokens;
    }
}

/// How an execution ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    /// There was no more to do.
    Succeeded,
    /// A model call or a hook failed.
    Failed,
    /// It was interrupted, or hookyard stopped or was killed.
    Interrupted,
}

/// A session to be made. The fields are those of [`SessionInfo`].
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct NewSession {
    /// If a session has this id already, that one is the answer.
    pub id: Option<String>,
    /// Removing the parent removes this session too.
    #[serde(rename = "parentID")]
    pub parent_id: Option<String>,
    /// Without one, a model is asked to name the session after its first prompt.
    pub title: Option<String>,
    /// The agent.
    pub agent: Option<String>,
    /// The model.
    pub model: Option<ModelRef>,
    /// Kept with the session.
    pub metadata: Option<Object>,
    /// Without these, it has those of its parent.
    pub permissions: Option<Vec<Rule>>,
    /// If given, it must be the directory being served.
    pub location: Option<Located>,
}

impl NewSession {
    /// A session with this title.
    pub fn titled(title: impl Into<String>) -> Self {
        Self { title: Some(title.into()), ..Self::default() }
    }
}

/// Changes to a session. What is `None` stays as it is.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct SessionUpdate {
    /// A new title.
    pub title: Option<String>,
    /// Replaces the metadata.
    pub metadata: Option<Object>,
    /// Replaces the session's rules, from the next check on.
    pub permissions: Option<Vec<Rule>>,
    /// Whether it is archived.
    pub archived: Option<bool>,
}
