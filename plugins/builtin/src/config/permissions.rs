//! Permission rules as configs write them.

use std::collections::HashSet;

use hookyard_actors::permission::{Effect, RECONFIGURE, Rule};
use indexmap::IndexMap;
use serde::de::IntoDeserializer;
use serde::{Deserialize, Deserializer};
use serde_untagged::UntaggedEnumVisitor;

/// v1's `tools`: whether each may be used.
pub type Tools = IndexMap<String, bool>;

/// v1's `permission`: an effect, or one for each action, or one for each resource of each action.
pub type Permission = Patterns<Patterns<Effect>>;

/// A value for each pattern. A lone word stands for the pattern `*`.
#[derive(Clone, Debug)]
pub struct Patterns<T>(IndexMap<String, T>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Patterns<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        UntaggedEnumVisitor::new()
            .expecting("\"allow\", \"ask\", \"deny\" or an object of them")
            .string(|word| Ok([("*".into(), T::deserialize(word.into_deserializer())?)].into()))
            .map(|patterns| patterns.deserialize())
            .deserialize(input)
            .map(Self)
    }
}

/// The rules of the three keys that can hold them, in rising precedence.
pub(super) fn rules(tools: &Tools, permission: &Option<Permission>, listed: &[Rule], home: Option<&str>) -> Vec<Rule> {
    let effect = |allowed: bool| if allowed { Effect::Allow } else { Effect::Deny };
    let tools = tools.iter().map(|(tool, allowed)| Rule::new(renamed(tool), "*", effect(*allowed)));
    let permission = permission.iter().flat_map(|actions| &actions.0).flat_map(|(action, resources)| {
        resources.0.iter().map(|(resource, effect)| Rule::new(renamed(action), resource, *effect))
    });
    let listed = listed.iter().map(|rule| Rule::new(renamed(&rule.action), &rule.resource, rule.effect));
    let all = denials_kept(tools.collect()).chain(denials_kept(permission.collect())).chain(listed);
    all.map(|rule| at_home(rule, home)).collect()
}

/// What OpenCode 2 calls an action of v1.
fn renamed(action: &str) -> &str {
    match action {
        "bash" => "shell",
        "write" | "patch" | "apply_patch" | "multiedit" => "edit",
        "task" => "subagent",
        other => other,
    }
}

/// Several names of v1 are now one action, and allowing one of them must not undo the denial of another.
fn denials_kept(rules: Vec<Rule>) -> impl Iterator<Item = Rule> {
    let target = |rule: &Rule| (rule.action.clone(), rule.resource.clone());
    let denied: HashSet<_> = rules.iter().filter(|rule| rule.effect == Effect::Deny).map(target).collect();
    rules.into_iter().filter(move |rule| rule.effect == Effect::Deny || !denied.contains(&target(rule)))
}

/// Replaces `~` or `$HOME` at the start of a rule on paths with the home folder.
fn at_home(rule: Rule, home: Option<&str>) -> Rule {
    let is_path = ["read", "edit", "external_directory", RECONFIGURE, "*"].contains(&&*rule.action);
    let Some(home) = home.filter(|_| is_path) else { return rule };
    match rule.resource.strip_prefix('~').or_else(|| rule.resource.strip_prefix("$HOME")) {
        Some(rest) if rest.is_empty() || rest.starts_with('/') => {
            Rule { resource: format!("{}{rest}", home.trim_end_matches('/')), ..rule }
        }
        _ => rule,
    }
}

/// Whether a value that nothing reads says `deny` somewhere.
pub fn mentions_deny(value: &serde_json::Value) -> bool {
    match value {
        serde_json::Value::Array(items) => items.iter().any(mentions_deny),
        serde_json::Value::Object(fields) => fields.values().any(mentions_deny),
        other => other == "deny",
    }
}
