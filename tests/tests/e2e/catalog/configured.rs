//! Agents, permissions, commands and providers from the config.

use hookyard::domains::agent::Mode;
use hookyard::domains::command::Invocation;
use hookyard::hook::events::{Delivery, Prompt};
use hookyard::permission::Effect::{self, Allow, Ask, Deny};
use hookyard::permission::Rule;
use hookyard::session::NewSession;
use serde_json::{Value, json};

use super::*;
use crate::project::{Project, assert_contains};

async fn configured(config: Value) -> (Project, Runtime) {
    let project = Project::new().await;
    let runtime = project.write("opencode.json", config.to_string()).runtime().start().await.unwrap();
    (project, runtime)
}

async fn decide(ctx: &Context, agent: &str, action: &str, resource: &str) -> Effect {
    Rule::decide(ctx.agent().get(agent).await.unwrap().permissions.iter(), action, resource)
}

#[tokio::test]
async fn both_forms_of_an_agent_and_its_rules_mean_the_same() {
    let rule = |action, resource, effect| json!({ "action": action, "resource": resource, "effect": effect });
    let v1 = json!({
        "default_agent": "review",
        "permission": { "bash": { "*": "ask", "git *": "allow" } },
        "agent": { "build": { "disable": true }, "review": { "prompt": "Find bugs.", "model": "acme/a/b", "variant": "hot", "temperature": 0.5, "tools": { "edit": false, "write": true } } },
    });
    let v2 = json!({
        "default_agent": "review",
        "permissions": [rule("shell", "*", "ask"), rule("bash", "git *", "allow")],
        "agents": { "build": { "disabled": true }, "review": { "system": "Find bugs.", "model": "acme/a/b#hot", "request": { "body": { "temperature": 0.5 } }, "permissions": [rule("edit", "*", "deny")] } },
    });
    let ((_one, v1), (_other, v2)) = (configured(v1).await, configured(v2).await);

    let agents = json!(v1.agent().list().await.unwrap());
    assert_eq!(agents, json!(v2.agent().list().await.unwrap()));
    assert_eq!(agents[0]["model"], json!({ "providerID": "acme", "id": "a/b", "variant": "hot" }));
    assert!(v1.agent().get("build").await.is_err());
    for (action, resource, effect) in [("shell", "rm x", Ask), ("shell", "git log", Allow), ("edit", "a.txt", Deny)] {
        assert_eq!(decide(&v1, "review", action, resource).await, effect);
    }
}

#[tokio::test]
async fn rules_for_all_bind_a_plugins_agents_however_late_and_only_the_config_overrules_them() {
    let project = Project::new().await;
    let config = json!({ "permission": { "bash": "deny", "read": { "~/private/*": "deny" } }, "agent": { "ops": { "permission": { "bash": "allow" } } } });
    project.write("opencode.json", config.to_string());
    project.plugin("team", r#"await ctx.agent.transform((editor) => editor.update("early", (agent) => agent.permissions.push({ action: "*", resource: "*", effect: "allow" })))"#);
    let runtime = project.runtime().start().await.unwrap();
    let late = editing(|agents: &mut hookyard::domains::agent::AgentEditor| {
        agents.update("late", |_| {});
        agents.update("build", |agent| agent.permissions = Rule::defaults());
    });
    late.setup(Context::clone(&runtime)).await.unwrap();

    for (agent, effect) in [("early", Deny), ("late", Deny), ("build", Deny), ("ops", Allow)] {
        assert_eq!(decide(&runtime, agent, "shell", "ls").await, effect, "{agent}");
    }
    assert_eq!(decide(&runtime, "late", "read", project.root.join("home/private/key").to_str().unwrap()).await, Deny);
}

#[tokio::test]
async fn a_mistake_stops_the_load_with_its_file_line_and_field() {
    let mistakes = [
        ("opencode.json", "{\n\"permission\": {\n\"bash\": \"never\" } }", ["opencode.json:3:", "permission.bash"]),
        ("opencode.json", "{\n\"model\": \"chat\" }", ["opencode.json:2:", "expected provider/model"]),
        (
            "opencode.json",
            "{ \"provider\": { \"a\": { \"models\": {\n\"m\": { \"limit\": { \"output\": \"8k\" } } } } } }",
            ["opencode.json:2:", "provider.a.models.m.limit.output"],
        ),
        (
            "opencode.json",
            r#"{ "policies": [{ "action": "plugin.use", "resource": "*", "effect": "deny" }] }"#,
            ["opencode.json:1:", "plugin.use"],
        ),
        (".opencode/agents/a.md", "---\nmode: all\npermission:\n  edit: no\n---\nText", ["a.md: ", "line 4"]),
        (".opencode/agents/a.md", "---\npermission: deny\npermission: ask\n---\n", ["a.md: ", "duplicate"]),
        (".opencode/command/c.md", "---\nsubtask: 3\n---\nText", ["c.md: ", "subtask"]),
    ];
    for (path, text, parts) in mistakes {
        let error = Project::new().await.write(path, text).runtime().start().await.unwrap_err();
        parts.iter().for_each(|part| assert_contains(&error, part));
    }
}

#[tokio::test]
async fn a_denial_under_an_unknown_key_is_reported() {
    let (_project, runtime) =
        configured(json!({ "permision": "deny", "agent": { "a": { "permits": { "edit": "deny" } } } })).await;
    ["permision: this has no effect", "\"permits\" is unknown"]
        .iter()
        .for_each(|part| assert_contains(warnings(&runtime, "hookyard.config.agent"), part));
}

#[tokio::test]
async fn markdown_agents_rank_with_their_folder_and_follow_their_files() {
    let project = Project::new().await;
    project.write("../home/.config/opencode/agent/review.md", "---\ndescription: Global\nsteps: 3\n---\nGlobal text");
    project
        .write("opencode.json", r#"{ "agent": { "review": { "description": "Project", "prompt": "Project text" } } }"#);
    project.write(".opencode/agents/review.md", "Local text\n");
    project.write(".opencode/agents/team/scout.md", "---\r\nmode: subagent\r\npermission:\r\n  edit: deny\r\n---\r\n");
    let runtime = project.runtime().start().await.unwrap();

    let review = json!(runtime.agent().get("review").await.unwrap());
    assert_eq!(json!([review["steps"], review["description"], review["system"]]), json!([3, "Project", "Local text"]));
    assert_eq!(runtime.agent().get("team/scout").await.unwrap().mode, Mode::Subagent);
    assert_eq!(decide(&runtime, "team/scout", "edit", "a.txt").await, Deny);

    std::fs::remove_file(project.dir.join(".opencode/agents/review.md")).unwrap();
    runtime.reload().await.unwrap();
    assert_eq!(runtime.agent().get("review").await.unwrap().system.as_deref(), Some("Project text"));
}

#[tokio::test]
async fn a_command_prompts_its_session_or_a_child_with_the_template_filled_in() {
    let project = Project::new().await;
    let config = json!({ "agents": { "review": {} }, "command": { "fix": { "template": "Fix $1 in $2", "agent": "review", "model": "acme/chat" } } });
    project.write("opencode.json", config.to_string());
    project.write(".opencode/commands/git/log.md", "---\ndescription: Aside\nsubtask: true\n---\nExplain $ARGUMENTS\n");
    let runtime = project.runtime().start().await.unwrap();
    let (prompted, mut prompts) = tokio::sync::mpsc::unbounded_channel();
    let note = move |event: &mut hookyard::hook::events::PromptEvent| {
        Ok(prompted.send((event.session_id.clone(), event.prompt.text.clone()))?)
    };
    runtime.session().hook(SessionPrompt, note).await.unwrap();
    let session = runtime.session().create(NewSession::titled("Work")).await.unwrap().id.clone();
    let mut run = async |name, text: &str| {
        let prompt = Prompt { text: text.into(), ..Prompt::default() };
        let invocation = Invocation { session_id: session.clone(), prompt, delivery: Delivery::Queue };
        runtime.command().get(name).await.unwrap().execute.call(invocation).await.unwrap();
        let (id, text) = prompts.recv().await.unwrap();
        let info = runtime.session().get(&id).await.unwrap();
        json!([text, info.parent_id, info.agent, info.model.as_ref().map(|model| &model.id)])
    };

    assert_eq!(
        run("fix", "\"the leak\" a.rs b.rs").await,
        json!(["Fix the leak in a.rs b.rs", null, "review", "chat"])
    );
    assert_eq!(run("git/log", "HEAD").await, json!(["Explain HEAD", session, "review", "chat"]));
}

#[tokio::test]
async fn both_forms_of_a_provider_mean_the_same() {
    let v1 = json!({ "model": "acme/small", "provider": { "acme": {
        "npm": "@ai-sdk/anthropic", "env": ["CARGO_PKG_NAME"],
        "options": { "baseURL": "http://acme.invalid", "headers": { "x-team": "a" } },
        "models": {
            "big": { "id": "big-1", "release_date": "2025-02", "tool_call": false, "cost": { "input": 1, "output": 2, "cache_read": 3 }, "variants": { "high": { "effort": 1 }, "low": { "disabled": true } } },
            "small": { "limit": { "output": 64 } }, "gone": { "status": "deprecated" },
        },
    } } });
    let v2 = json!({ "model": { "providerID": "acme", "model": "small" }, "providers": { "acme": {
        "package": "@opencode/ai/providers/anthropic", "env": ["CARGO_PKG_NAME"],
        "settings": { "baseURL": "http://acme.invalid" }, "headers": { "x-team": "a" },
        "models": {
            "big": { "modelID": "big-1", "releaseDate": "2025-02-01", "capabilities": { "tools": false }, "cost": [{ "input": 1, "output": 2, "cache": { "read": 3 } }], "variants": [{ "id": "high", "settings": { "effort": 1 } }] },
            "small": { "limit": { "output": 64 } }, "gone": { "disabled": true },
        },
    } } });
    let ((_one, v1), (_other, v2)) = (configured(v1).await, configured(v2).await);

    assert_eq!(json!(v1.model().list().await.unwrap()), json!(v2.model().list().await.unwrap()));
    assert_eq!(listed(&v1).await, ["acme/big", "acme/small"]);
    let default = json!(v1.model().default().await.unwrap());
    assert_eq!(
        json!([default["limit"], default["headers"]]),
        json!([{ "context": 200_000, "output": 64 }, { "x-team": "a" }])
    );
    assert_eq!(secret(&v1, "acme").await.unwrap(), env!("CARGO_PKG_NAME"));
}

#[tokio::test]
async fn a_provider_that_is_not_allowed_offers_no_models_however_late_it_comes() {
    let project = Project::new().await;
    project.write("opencode.json", r#"{ "enabled_providers": ["kept", "both"], "disabled_providers": ["both"] }"#);
    let runtime =
        project.runtime().spec(offering("kept")).spec(offering("both")).spec(offering("other")).start().await.unwrap();
    let late =
        editing(|providers: &mut ProviderEditor| providers.add(Provider::new("late"), [Model::new("late", "chat")]));
    late.setup(Context::clone(&runtime)).await.unwrap();

    assert_eq!(listed(&runtime).await, ["kept/chat"]);
}
