//! What OpenCode 1 calls the built-in tools and their arguments, and how its configs write rules on them.

use std::collections::HashSet;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::de::IntoDeserializer;
use serde::{Deserialize, Deserializer, Serialize};
use serde_untagged::UntaggedEnumVisitor;

use crate::permission::{Effect, Rule};

/// A built-in tool of OpenCode 1.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct V1Tool {
    /// Its name in v1.
    pub v1: &'static str,
    /// Its name in v2, if v2 has it.
    pub v2: Option<&'static str>,
    /// The action that permission rules know it by in v2.
    pub action: &'static str,
    /// The arguments that were renamed, each as its name in v1 and in v2.
    pub arguments: &'static [[&'static str; 2]],
}

const FILE_PATH: &[[&str; 2]] = &[["filePath", "path"]];

/// Each tool that differs between the versions in its name, its action or its arguments.
pub const TOOLS: &[V1Tool] = &[
    V1Tool { v1: "bash", v2: Some("shell"), action: "shell", arguments: &[] },
    V1Tool { v1: "read", v2: Some("read"), action: "read", arguments: FILE_PATH },
    V1Tool { v1: "edit", v2: Some("edit"), action: "edit", arguments: FILE_PATH },
    V1Tool { v1: "write", v2: Some("write"), action: "edit", arguments: FILE_PATH },
    V1Tool { v1: "apply_patch", v2: Some("patch"), action: "edit", arguments: &[] },
    V1Tool { v1: "multiedit", v2: None, action: "edit", arguments: &[] },
    V1Tool { v1: "skill", v2: Some("skill"), action: "skill", arguments: &[["name", "id"]] },
    V1Tool {
        v1: "task",
        v2: Some("subagent"),
        action: "subagent",
        arguments: &[["subagent_type", "agent"], ["task_id", "sessionID"]],
    },
];

/// The action that a rule on this name is about. The name may be a tool's, in either version.
pub fn action_of(name: &str) -> &str {
    TOOLS.iter().find(|tool| tool.v1 == name || tool.v2 == Some(name)).map_or(name, |tool| tool.action)
}

/// What v1 calls a tool or an action of v2.
pub fn name_of(name: &str) -> &str {
    TOOLS.iter().find(|tool| tool.v2 == Some(name)).map_or(name, |tool| tool.v1)
}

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

/// Merges the keys `tools`, `permission` and `permissions` of a config or an agent into rules. A later key wins.
pub fn merge_rules(tools: &Tools, permission: &Option<Permission>, listed: &[Rule]) -> Vec<Rule> {
    let effect = |allowed: bool| if allowed { Effect::Allow } else { Effect::Deny };
    let tools = tools.iter().map(|(tool, allowed)| Rule::new(action_of(tool), "*", effect(*allowed)));
    let permission = permission.iter().flat_map(|actions| &actions.0).flat_map(|(action, resources)| {
        resources.0.iter().map(|(resource, effect)| Rule::new(action_of(action), resource, *effect))
    });
    let listed = listed.iter().map(|rule| Rule::new(action_of(&rule.action), &rule.resource, rule.effect));
    keep_denials(tools.collect()).chain(keep_denials(permission.collect())).chain(listed).collect()
}

/// Drops each rule whose action and resource another rule denies. Several tools of v1 share one action in v2, and
/// allowing one of them must not undo the denial of another.
fn keep_denials(rules: Vec<Rule>) -> impl Iterator<Item = Rule> {
    let target = |rule: &Rule| (rule.action.clone(), rule.resource.clone());
    let denied: HashSet<_> = rules.iter().filter(|rule| rule.effect == Effect::Deny).map(target).collect();
    rules.into_iter().filter(move |rule| rule.effect == Effect::Deny || !denied.contains(&target(rule)))
}
