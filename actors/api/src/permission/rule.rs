//! Permission rules.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use super::RECONFIGURE;

/// What a rule or a hook decides. A later variant is stricter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Effect {
    /// Go ahead.
    Allow,
    /// Somebody must agree.
    Ask,
    /// Refuse.
    Deny,
}

/// Decides about the actions and resources that match its patterns, in which `*` and `?` are wildcards.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Rule {
    /// Such as `shell`, `read` or a tool's name.
    pub action: String,
    /// Such as `git *` or `*.env`. A pattern that ends in ` *` also matches without that ending.
    pub resource: String,
    /// The decision.
    pub effect: Effect,
}

impl Rule {
    /// A rule.
    pub fn new(action: &str, resource: &str, effect: Effect) -> Self {
        Self { action: action.into(), resource: resource.into(), effect }
    }

    /// What a new agent starts with: all is allowed, except that `.env` files and other folders need permission.
    pub fn defaults() -> Vec<Self> {
        let mut rules = vec![Self::new("*", "*", Effect::Allow), Self::new("external_directory", "*", Effect::Ask)];
        rules.extend(Self::for_env_files("read"));
        rules.extend(Self::for_env_files("edit"));
        rules
    }

    /// The rules that make an action on a `.env` file need permission.
    pub(crate) fn for_env_files(action: &str) -> [Self; 3] {
        [
            Self::new(action, "*.env", Effect::Ask),
            Self::new(action, "*.env.*", Effect::Ask),
            Self::new(action, "*.env.example", Effect::Allow),
        ]
    }

    /// Whether it applies.
    pub fn matches(&self, action: &str, resource: &str) -> bool {
        if !matches(&self.action, action) {
            return false;
        }
        matches(&self.resource, resource)
            || self.resource.strip_suffix(" *").is_some_and(|bare| matches(bare, resource))
    }

    /// The decision of the last rule that applies. If none does, somebody is asked.
    ///
    /// A rule with a wildcard for its action cannot allow [`RECONFIGURE`]. It leaves that to the rules that name it.
    pub fn decide<'a>(rules: impl DoubleEndedIterator<Item = &'a Self>, action: &str, resource: &str) -> Effect {
        let mut applying = rules.rev().filter(|rule| rule.matches(action, resource));
        let mut deciding = applying.next();
        if action == RECONFIGURE && deciding.is_some_and(|rule| rule.effect == Effect::Allow && rule.action != action) {
            deciding = applying.find(|rule| rule.action == action);
        }
        deciding.map_or(Effect::Ask, |rule| rule.effect)
    }

    /// Whether the rules deny an action whatever it acts on.
    pub fn denies_outright<'a>(rules: impl DoubleEndedIterator<Item = &'a Self>, action: &str) -> bool {
        for rule in rules.rev().filter(|rule| matches(&rule.action, action)) {
            if rule.effect != Effect::Deny {
                return false;
            }
            if rule.resource == "*" {
                return true;
            }
        }
        false
    }
}

fn matches(pattern: &str, text: &str) -> bool {
    if pattern == "*" {
        true
    } else if pattern.contains(['*', '?']) {
        WildMatch::new(pattern).matches(text)
    } else {
        pattern == text
    }
}
