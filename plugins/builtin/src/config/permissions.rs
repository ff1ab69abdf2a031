//! Permission rules as configs write them.

use hookyard_api::domains::tool::v1::merge_rules;
pub use hookyard_api::domains::tool::v1::{Permission, Tools};
use hookyard_api::permission::{RECONFIGURE, Rule};

/// The rules of the three keys that can hold them, in rising precedence.
pub(super) fn rules(tools: &Tools, permission: &Option<Permission>, listed: &[Rule], home: Option<&str>) -> Vec<Rule> {
    merge_rules(tools, permission, listed).into_iter().map(|rule| at_home(rule, home)).collect()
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
