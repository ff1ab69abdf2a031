//! Policies: what may not be used at all, whichever agent asks and whatever its rules say.

use std::sync::Arc;

use hookyard_api::domains::mcp::McpEditor;
use hookyard_api::domains::skill::SkillEditor;
use hookyard_api::hook::Evaluate;
use hookyard_api::permission::{Effect, Rule};
use hookyard_kernel::Result;
use hookyard_sessions::Context;
use serde::Deserialize;

use super::Layers;

/// The action of using a provider, which [`providers`](super::providers) enforces.
pub(super) const PROVIDER: &str = "provider.use";
const MCP_SERVER: &str = "mcp.use";
const SKILL: &str = "skill.use";
/// Its resources have the form `ACTION:RESOURCE`, as in `shell:git push *`.
const TOOL: &str = "tool.use";

/// The actions for which a policy is enforced.
pub const ENFORCED: [&str; 4] = [PROVIDER, MCP_SERVER, SKILL, TOOL];

/// The keys of one file that hold policies.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Layer {
    enabled_providers: Option<Vec<String>>,
    disabled_providers: Vec<String>,
    policies: Vec<Rule>,
    experimental: Experimental,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Experimental {
    policies: Vec<Rule>,
}

impl Layer {
    /// The keys that it reads.
    pub const KEYS: &[&str] = &["enabled_providers", "disabled_providers", "policies", "experimental"];

    /// Its policies, in rising precedence.
    pub fn rules(&self) -> Vec<Rule> {
        let mut rules = Vec::new();
        if let Some(enabled) = &self.enabled_providers {
            rules.push(Rule::new(PROVIDER, "*", Effect::Deny));
            rules.extend(enabled.iter().map(|id| Rule::new(PROVIDER, id, Effect::Allow)));
        }
        rules.extend(self.disabled_providers.iter().map(|id| Rule::new(PROVIDER, id, Effect::Deny)));
        rules.extend_from_slice(&self.experimental.policies);
        rules.extend_from_slice(&self.policies);
        rules
    }
}

/// The policies of each file.
///
/// Within a file the last one that matches decides. No file can lift what another denies, or else a project could
/// undo the policies of its user or of the system.
pub(super) struct Policies {
    files: Vec<Vec<Rule>>,
}

impl Policies {
    pub(super) fn of<'a>(layers: impl IntoIterator<Item = &'a Layer>) -> Self {
        Self { files: layers.into_iter().map(Layer::rules).collect() }
    }

    pub(super) fn deny(&self, action: &str, resource: &str) -> bool {
        self.files.iter().any(|rules| Rule::decide(rules.iter(), action, resource) == Effect::Deny)
    }

    fn restrict(&self, action: &str) -> bool {
        self.files.iter().flatten().any(|rule| rule.action == action && rule.effect == Effect::Deny)
    }
}

/// Enforces the policies on MCP servers, skills and tools. Its options are [`Layers`] of [`Layer`].
pub async fn plugin(ctx: Context) -> Result<()> {
    let policies = Arc::new(Policies::of(&ctx.options::<Layers<Layer>>()?.layers));
    if policies.restrict(MCP_SERVER) {
        let remove_denied = super::applying(&policies, |policies, servers: &mut McpEditor| {
            servers.retain(|server| !policies.deny(MCP_SERVER, &server.name));
        });
        ctx.mcp().transform(remove_denied).await?;
    }
    if policies.restrict(SKILL) {
        let remove_denied = super::applying(&policies, |policies, skills: &mut SkillEditor| {
            skills.retain(|skill| !policies.deny(SKILL, &skill.id));
        });
        ctx.skill().transform(remove_denied).await?;
    }
    if policies.restrict(TOOL) {
        let permission = ctx.permission();
        let deny = permission.hook(Evaluate, move |event| {
            let is_denied = |resource: &String| policies.deny(TOOL, &format!("{}:{resource}", event.action));
            if event.resources.iter().any(is_denied) {
                event.effect = Effect::Deny;
                event.message = Some("a policy in the config forbids it".into());
            }
            Ok(())
        });
        deny.await?;
    }
    Ok(())
}
