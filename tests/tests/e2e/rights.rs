//! What an agent may do by default, and the config keys and variables that restrict it further.

use std::os::unix::fs::symlink;

use hookyard::config::Environment;
use hookyard::domains::agent::Mode;
use hookyard::prelude::*;
use serde_json::{Value, json};

use crate::project::{Project, assert_contains};

async fn start(project: &Project, config: Value, variables: &[(&str, &str)]) -> Runtime {
    let home = project.root.join("home");
    let environment = Environment::from_iter([&[("HOME", home.to_str().unwrap())], variables].concat());
    project.write("opencode.json", config.to_string()).runtime().environment(environment).start().await.unwrap()
}

/// The error's message, or `ran`.
async fn call(runtime: &Runtime, agent: &str, tool: &str, input: Value) -> String {
    let call = ToolCall { agent: agent.into(), ..ToolCall::new(tool, input) };
    runtime.tool().call(call).await.map_or_else(|error| error.message().to_string(), |_| "ran".into())
}

async fn write(runtime: &Runtime, agent: &str, path: &str) -> String {
    call(runtime, agent, "write", json!({ "path": path, "content": "{}" })).await
}

async fn shell(runtime: &Runtime, command: &str) -> String {
    call(runtime, "build", "shell", json!({ "command": command })).await
}

fn denial(action: &str, resource: &str) -> Value {
    json!({ "action": action, "resource": resource, "effect": "deny" })
}

#[tokio::test]
async fn an_unknown_or_disabled_agent_has_no_rights() {
    let project = Project::new().await;
    let runtime = start(&project, json!({ "agent": { "safe": {}, "build": { "disable": true } } }), &[]).await;
    assert_contains(write(&runtime, "saef", "a").await, r#"there is no agent "saef"; the nearest is "safe""#);
    assert_contains(write(&runtime, "build", "a").await, r#"there is no agent "build""#);
    assert_eq!(project.read("a"), "");
    assert_eq!(write(&runtime, "safe", "a").await, "ran");
}

#[tokio::test]
async fn neither_a_subagent_nor_a_hidden_agent_becomes_the_default() {
    let project = Project::new().await;
    let runtime = start(&project, json!({ "agent": { "build": { "disable": true } } }), &[]).await;
    assert_eq!(runtime.agent().get_or_default(None).await.unwrap().id, "plan");

    let neither = json!({ "agent": { "build": { "disable": true }, "plan": { "disable": true } } });
    let runtime = start(&project, neither, &[]).await;
    assert_contains(runtime.agent().get_or_default(None).await.unwrap_err(), "there is no default agent");
}

#[tokio::test]
async fn a_tuned_built_in_agent_keeps_its_limits() {
    let project = Project::new().await;
    project.write(".opencode/agents/explore.md", "Be brief.").write(".env", "A=1");
    let tuned = json!({ "temperature": 0.1 });
    let runtime = start(&project, json!({ "agent": { "plan": tuned, "title": tuned, "general": tuned } }), &[]).await;
    for agent in ["plan", "explore", "title", "summary", "compaction"] {
        assert_contains(write(&runtime, agent, "a").await, "is denied");
    }
    for agent in ["plan", "explore"] {
        assert_eq!(call(&runtime, agent, "read", json!({ "path": "opencode.json" })).await, "ran");
        assert_contains(call(&runtime, agent, "read", json!({ "path": ".env" })).await, "must be asked for");
    }
    assert_eq!(runtime.agent().get("general").await.unwrap().mode, Mode::Subagent);
    assert_eq!(write(&runtime, "general", "a").await, "ran");
}

#[tokio::test]
async fn changing_what_governs_an_agent_needs_permission_whatever_else_is_allowed() {
    let project = Project::new().await;
    project.plugin("guard", r#"await ctx.tool.hook("execute.before", () => {})"#);
    project.write("kit/index.ts", "export default { id: 'kit', setup() {} }").write("notes/review.md", "Review.");
    std::fs::create_dir(project.dir.join(".opencode/agents")).unwrap();
    symlink("../../notes/review.md", project.dir.join(".opencode/agents/review.md")).unwrap();
    symlink(".opencode/plugins", project.dir.join("short")).unwrap();
    let config = json!({ "plugins": ["./kit"], "permission": { "*": "allow", "edit": "allow" } });
    let runtime = start(&project, config, &[]).await;

    let governing = [
        ".opencode/plugins/guard.ts",
        ".opencode/plugin/new.ts",
        ".opencode/agents/build.md",
        ".opencode/opencode.jsonc",
        "kit/helper.ts",
        "notes/review.md",
        "short/guard.ts",
        "notes/../opencode.json",
        "../opencode.json",
        "../home/.config/opencode/opencode.json",
        "../home/.local/share/hookyard/a",
        "hookyard.jsonc",
        ".hookyard/a",
        ".claude/settings.local.json",
        ".codex/hooks.json",
        "../home/.gemini/settings.json",
    ];
    for path in governing {
        assert_contains(format!("{path}: {}", write(&runtime, "build", path).await), "permission for reconfigure");
    }
    let edit = json!({ "path": "opencode.json", "oldString": "kit", "newString": "other" });
    assert_contains(call(&runtime, "build", "edit", edit).await, "permission for reconfigure");
    assert_contains(shell(&runtime, "mv .opencode off").await, "permission for reconfigure on .opencode ");
    for path in ["notes/other.md", "test/opencode.json", ".opencode/skills/a/SKILL.md", ".claude/notes.md"] {
        assert_eq!(write(&runtime, "build", path).await, "ran", "{path}");
    }
}

#[tokio::test]
async fn a_rule_that_names_reconfigure_lifts_the_need() {
    let project = Project::new().await;
    let rules = json!({ "reconfigure": { ".claude/*": "allow" }, "*": "allow" });
    let runtime = start(&project, json!({ "permission": rules }), &[]).await;
    assert_eq!(write(&runtime, "build", ".claude/settings.json").await, "ran");
    assert_contains(write(&runtime, "build", "hookyard.jsonc").await, "must be asked for");
}

#[tokio::test]
async fn policies_count_under_either_key_and_a_project_cannot_lift_its_users() {
    let project = Project::new().await;
    let global =
        json!({ "experimental": { "policies": [denial("tool.use", "shell:touch *"), denial("provider.use", "a")] } });
    project.write("../home/.config/opencode/opencode.json", global.to_string());
    project.write(".opencode/skills/deploy.md", "Deploy.").write(".opencode/skills/test.md", "Test.");
    let allow_tools = json!({ "action": "tool.use", "resource": "*", "effect": "allow" });
    let config = json!({
        "policies": [allow_tools, denial("skill.use", "dep*"), denial("mcp.use", "*")],
        "mcp": { "files": { "type": "local", "command": ["true"] } },
        "enabled_providers": ["a", "b"],
        "provider": { "a": { "models": { "m": {} } }, "b": { "models": { "m": {} } } },
    });
    let runtime = start(&project, config, &[]).await;

    assert_contains(shell(&runtime, "ls && touch a").await, "a policy in the config forbids it");
    assert_eq!(shell(&runtime, "ls").await, "ran");
    assert!(runtime.skill().get("deploy").await.is_err() && runtime.skill().get("test").await.is_ok());
    assert!(runtime.mcp().list().await.unwrap().is_empty());
    assert_eq!(models(&runtime).await, ["b/m"]);
}

async fn models(runtime: &Runtime) -> Vec<String> {
    runtime.model().list().await.unwrap().iter().map(|model| format!("{}/{}", model.provider_id, model.id)).collect()
}

#[tokio::test]
async fn a_providers_lists_and_the_variable_for_free_models_leave_models_out() {
    let project = Project::new().await;
    let config = json!({ "provider": {
        "a": { "models": { "x": {}, "y": {}, "z": {} }, "whitelist": ["x", "y"], "blacklist": ["y"] },
        "opencode": { "models": { "free": {}, "paid": { "cost": { "input": 1, "output": 1 } } } },
    } });
    let runtime = start(&project, config, &[("OPENCODE_DISABLE_FREE_MODELS", "1")]).await;
    assert_eq!(models(&runtime).await, ["a/x", "opencode/paid"]);
}

#[tokio::test]
async fn the_permission_variable_overrules_the_files_and_must_be_well_formed() {
    let project = Project::new().await;
    let variable = [("OPENCODE_PERMISSION", r#"{ "bash": "deny" }"#)];
    let runtime = start(&project, json!({ "permission": { "bash": "allow" } }), &variable).await;
    assert_contains(shell(&runtime, "ls").await, "is denied");

    let malformed = Environment::from_iter([("OPENCODE_PERMISSION", "{ bash: deny }")]);
    assert_contains(project.runtime().environment(malformed).start().await.unwrap_err(), "OPENCODE_PERMISSION");
}

#[tokio::test]
async fn variables_turn_folders_of_skills_off() {
    let project = Project::new().await;
    for folder in [".claude", ".agents", ".opencode"] {
        project.write(&format!("{folder}/skills/{}.md", &folder[1..]), "Text.");
    }
    project.write("../home/.agents/skills/home.md", "Text.");
    let cases: [(&str, &[&str]); 3] = [
        ("OPENCODE_DISABLE_CLAUDE_CODE", &["home", "agents", "opencode"]),
        ("OPENCODE_DISABLE_EXTERNAL_SKILLS", &["opencode"]),
        ("OPENCODE_DISABLE_PROJECT_CONFIG", &["home"]),
    ];
    for (variable, expected) in cases {
        let skills = start(&project, json!({}), &[(variable, "true")]).await.skill().list().await.unwrap();
        assert_eq!(Vec::from_iter(skills.iter().map(|skill| skill.id.as_str())), expected, "{variable}");
    }
}
