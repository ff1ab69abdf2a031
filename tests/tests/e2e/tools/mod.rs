//! The built-in tools, through whole tool calls.

mod files;
mod shell;
mod spellings;

use std::path::PathBuf;
use std::sync::Arc;

use hookyard::domains::skill::Skill;
use hookyard::domains::tool::Content;
use hookyard::domains::websearch::SearchProvider;
use hookyard::permission::{Effect, Rule};
use hookyard::plugin::Spec;
use hookyard::prelude::*;
use hookyard::storage::Store;
use hookyard::{Core, Location};
use parking_lot::Mutex;
use serde_json::{Value, json};

/// A project with a folder beside it. Whatever would be asked about is noted and denied.
struct Project {
    ctx: Context,
    root: PathBuf,
    asked: Arc<Mutex<Vec<String>>>,
    _keep: (Core, tempfile::TempDir),
}

impl Project {
    async fn new(files: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap().join("project");
        for (name, text) in files.iter().chain(&[(".git/HEAD", ""), ("../outside/secret", "hidden")]) {
            std::fs::create_dir_all(root.join(name).parent().unwrap()).unwrap();
            std::fs::write(root.join(name), text).unwrap();
        }
        let core = Core::open(Location::of(&root).unwrap(), Store::temporary()).await.unwrap();
        core.apply(vec![Spec::new("tools", hookyard_builtin::tools::tools)]).await.unwrap();
        let (ctx, asked) = (core.context().clone(), Arc::<Mutex<Vec<String>>>::default());
        let (noting, outer) = (asked.clone(), root.parent().unwrap().display().to_string());
        let hook = ctx.permission().hook(Evaluate, move |event| {
            if event.effect == Effect::Ask {
                noting.lock().push(format!("{} {}", event.action, event.resources.join(", ")).replace(&outer, ""));
                event.effect = Effect::Deny;
            }
            Ok(())
        });
        hook.await.unwrap();
        Self { ctx, root, asked, _keep: (core, folder) }
    }

    async fn rule(&self, action: &str, resource: &str, effect: Effect) {
        let (agents, rule) = (self.ctx.agent(), Rule::new(action, resource, effect));
        let add = agents.transform(move |agents| {
            agents.update("build", |agent| agent.permissions.push(rule.clone()));
            Ok(())
        });
        add.await.unwrap();
    }

    /// The text of the result, or the error after `error: `.
    async fn call(&self, tool: &str, input: Value) -> String {
        match self.ctx.tool().call(ToolCall::new(tool, input)).await {
            Ok(mut result) => Vec::from_iter(result.parts().iter().map(|part| match part {
                Content::Text { text } => text.as_str(),
                Content::File { uri, .. } => uri,
            }))
            .join("\n"),
            Err(error) => format!("error: {}", error.message()),
        }
        .replace(&format!("{}/", self.root.display()), "")
    }

    /// What a call would have asked about.
    async fn asks(&self, tool: &str, input: Value) -> String {
        let outcome = self.call(tool, input).await;
        assert!(outcome.starts_with("error: permission"), "{outcome}");
        self.asked.lock().pop().unwrap()
    }

    fn text(&self, name: &str) -> String {
        std::fs::read_to_string(self.root.join(name)).unwrap()
    }
}

#[tokio::test]
async fn a_skill_is_loaded_unless_a_rule_denies_it() {
    let project = Project::new(&[]).await;
    let skills = project.ctx.skill();
    let add = skills.transform(|skills| {
        skills.add(Skill::new("deploy", "/skills/deploy/SKILL.md", "Go slowly."));
        Ok(())
    });
    add.await.unwrap();
    let loaded = project.call("skill", json!({ "id": "deploy" })).await;
    assert!(loaded.contains("Go slowly.") && loaded.ends_with("/skills/deploy"), "{loaded}");
    assert!(project.call("skill", json!({ "id": "depoly" })).await.contains("the nearest is \"deploy\""));
    project.rule("skill", "dep*", Effect::Ask).await;
    assert_eq!(project.asks("skill", json!({ "id": "deploy" })).await, "skill deploy");
}

#[tokio::test]
async fn websearch_gives_what_the_default_provider_finds() {
    let project = Project::new(&[]).await;
    let find =
        async |query: String| Ok(serde_json::from_value(json!([{ "url": "https://example.test", "title": query }]))?);
    let searchers = project.ctx.websearch();
    let add = searchers.transform(move |all| {
        all.add(SearchProvider::new("echo", "Echo", find));
        Ok(())
    });
    add.await.unwrap();
    assert_eq!(project.call("websearch", json!({ "query": "otters" })).await, "https://example.test\notters");
}
