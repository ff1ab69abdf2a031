//! Showing a v1 plugin the permission rules of a config or an agent.

use hookyard_api::domains::tool::v1::{self, Permission, Tools};
use hookyard_api::permission::Rule;
use hookyard_kernel::wire::Payload;
use hookyard_kernel::{Error, Object};
use serde::Deserialize;
use serde_json::{Value, json};

/// The keys of a config or an agent that can hold rules.
#[derive(Deserialize)]
struct WrittenRules {
    tools: Option<Tools>,
    permission: Option<Permission>,
    permissions: Option<Vec<Rule>>,
}

/// Merges the rules under those keys as the host does, and writes them as one v1 `permission`.
pub(super) fn merge(input: &Payload) -> Result<Payload, Error> {
    let WrittenRules { tools, permission, permissions } = input.decode()?;
    let written: Value = input.decode()?;
    let mut merged = Object::new();
    for rule in v1::merge_rules(&tools.unwrap_or_default(), &permission, &permissions.unwrap_or_default()) {
        let name = v1::name_of(&rule.action);
        let entry = merged.entry(name).or_insert(Value::Null);
        // A plugin may add a pattern to what the config has as an object, so that stays an object.
        if rule.resource == "*" && !written["permission"][name].is_object() {
            *entry = json!(rule.effect);
            continue;
        }
        let mut patterns = match entry.take() {
            Value::Object(patterns) => patterns,
            Value::Null => Object::new(),
            effect => Object::from_iter([("*".to_owned(), effect)]),
        };
        // The last pattern that matches counts, so one that is repeated moves to the end.
        patterns.shift_remove(&*rule.resource);
        patterns.insert(rule.resource.to_string(), json!(rule.effect));
        *entry = patterns.into();
    }
    Payload::plain(&merged)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plugin_sees_the_rules_that_the_host_enforces() -> Result<(), Error> {
        let config = json!({
            "tools": { "write": false, "edit": true, "task": true },
            "permission": { "bash": { "*": "ask" }, "read": "allow" },
            "permissions": [{ "action": "read", "resource": ".env", "effect": "deny" }],
        });
        let wanted = r#"{"edit":"deny","task":"allow","bash":{"*":"ask"},"read":{"*":"allow",".env":"deny"}}"#;
        assert_eq!(merge(&Payload::plain(&config)?)?.text()?, wanted);
        Ok(())
    }
}
