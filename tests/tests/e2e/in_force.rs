//! What stays in force when plugins are edited badly, moved, reordered or down.

use std::time::Duration;

use hookyard::plugin::{Control, State, Supervision};
use hookyard::prelude::*;
use serde_json::json;

use crate::guard::{blame, brisk, send, send_in_background, status, until_state};
use crate::project::{Project, assert_contains, until};

const BREAKABLE: &str = r#"if (require("node:fs").existsSync("broken")) throw new Error("broken");"#;

/// A setup that rejects calls of these tools.
fn forbidding(tools: &[&str]) -> String {
    format!(
        r#"await ctx.tool.hook("execute.before", (call) => {{ if ({tools:?}.includes(call.tool)) throw new Error("no") }})"#
    )
}

fn source(id: &str, setup: &str) -> String {
    format!("export default {{ id: {id:?}, async setup(ctx) {{ {setup} }} }}")
}

async fn start(project: &Project) -> Runtime {
    project.runtime().supervision(brisk()).start().await.unwrap()
}

async fn fail(project: &Project, runtime: &Runtime, id: &str) {
    project.write("broken", "");
    runtime.control(id, Control::Kill).await.unwrap();
    until_state(runtime, id, State::Failed).await;
}

async fn shell(runtime: &Runtime, agent: &str) -> Result<ToolResult, hookyard::Error> {
    let call = ToolCall::new("shell", json!({ "command": "touch ran" }));
    runtime.tool().call(ToolCall { agent: agent.into(), ..call }).await
}

#[tokio::test]
async fn a_bad_edit_of_any_kind_leaves_the_running_version_and_fails_readiness() {
    let project = Project::new().await;
    let good = forbidding(&["x"]);
    let runtime = start(project.plugin("guard", &good)).await;
    let invalid =
        r#"await ctx.tool.transform((tools) => tools.add({ name: "t", description: "", input: 42, execute() {} }))"#;
    let throws = r#"await ctx.tool.transform(() => { throw new Error("boom") })"#;
    for (bad, why) in [
        (good.replace("execute.before", "execute.befor"), "execute.befor"),
        (good.replace("execute.before", "something.else") + ";" + &forbidding(&[]), "something.else"),
        (String::new(), "registers nothing"),
        (invalid.into(), "invalid"),
        (throws.into(), "boom"),
    ] {
        project.plugin("guard", &bad);
        runtime.reload().await.unwrap();
        assert_eq!(blame(send(&runtime, "x").await), (ErrorKind::Rejected, "guard".into()), "{bad}");
        assert_contains(status(&runtime, "guard").stale.unwrap(), why);
        assert_contains(runtime.readiness().await.unwrap_err(), why);
    }
    project.plugin("guard", r#"await ctx.tool.hook("execute.after", () => {})"#);
    runtime.reload().await.unwrap();
    send(&runtime, "x").await.unwrap();
    runtime.readiness().await.unwrap();
}

#[tokio::test]
async fn a_guard_stays_until_whatever_replaces_it_has_started() {
    let project = Project::new().await;
    let list = |file: &str| json!({ "plugins": [format!("./{file}")] }).to_string();
    project.write("old.ts", source("old", &forbidding(&["x"])));
    let runtime = start(project.write("opencode.json", list("old.ts"))).await;
    project.write("opencode.json", list("new.ts"));
    for bad in ["(".to_owned(), source("new", "throw new Error('boom')"), source("new", "")] {
        project.write("new.ts", bad);
        runtime.reload().await.unwrap();
        assert_eq!(blame(send(&runtime, "x").await), (ErrorKind::Rejected, "old".into()));
        assert_contains(status(&runtime, "old").stale.unwrap(), "cannot start");
    }
    project.write("new.ts", source("new", &forbidding(&["x"])));
    runtime.reload().await.unwrap();
    assert_eq!(blame(send(&runtime, "x").await), (ErrorKind::Rejected, "new".into()));
    assert!(runtime.plugin().get("old").is_none());
}

#[tokio::test]
async fn a_rule_that_moves_to_a_plugin_that_cannot_start_stays_where_it_was() {
    let project = Project::new().await;
    let runtime = start(project.plugin("a", &forbidding(&["x"])).plugin("b", &forbidding(&["y"]))).await;
    project.plugin("a", &forbidding(&[])).plugin("b", "throw new Error('boom')");
    runtime.reload().await.unwrap();
    assert_eq!(blame(send(&runtime, "x").await), (ErrorKind::Rejected, "a".into()));
    assert_contains(status(&runtime, "a").stale.unwrap(), "\"b\" cannot start");

    project.plugin("b", &forbidding(&["x", "y"]));
    runtime.reload().await.unwrap();
    assert_eq!(blame(send(&runtime, "x").await), (ErrorKind::Rejected, "b".into()));
    assert_eq!(status(&runtime, "a").stale, None);
}

#[tokio::test]
async fn a_call_under_way_meets_a_guard_that_was_moved_ahead_of_it_and_restarted() {
    let project = Project::new().await;
    let waits = r#"const fs = require("node:fs")
        await ctx.tool.hook("execute.before", async () => { fs.writeFileSync("entered", ""); while (!fs.existsSync("go")) await Bun.sleep(5) })"#;
    project.write("slow.ts", source("slow", waits)).write("guard.ts", source("guard", &forbidding(&["x"])));
    let runtime = start(project.write("opencode.json", r#"{ "plugins": ["./slow.ts", "./guard.ts"] }"#)).await;
    let call = send_in_background(&runtime, "x");
    until("the call is under way", async || project.dir.join("entered").exists()).await;
    project.write("opencode.json", r#"{ "plugins": ["./guard.ts", "./slow.ts"] }"#);
    runtime.reload().await.unwrap();
    // The slow call does not hold up the restart of another plugin, whose grace period is longer than this.
    let restarted = runtime.control("guard", Control::Restart);
    tokio::time::timeout(Duration::from_secs(4), restarted).await.unwrap().unwrap();
    project.write("go", "");
    assert_eq!(blame(call.await.unwrap()), (ErrorKind::Rejected, "guard".into()));
}

#[tokio::test]
async fn an_agent_keeps_its_limits_while_the_plugin_that_added_it_is_down() {
    let project = Project::new().await;
    let adds = r#"await ctx.agent.transform((agents) => agents.update("safe", (agent) => { agent.permissions.push({ action: "shell", resource: "*", effect: "deny" }) }))"#;
    let runtime = start(project.plugin("limits", &[BREAKABLE, adds].concat())).await;
    fail(&project, &runtime, "limits").await;
    assert_eq!(shell(&runtime, "safe").await.unwrap_err().kind(), ErrorKind::Rejected);
    shell(&runtime, "build").await.unwrap();

    // The new rule cannot be replayed without that plugin, so nothing that it might cover runs.
    project.write("opencode.json", r#"{ "permission": { "bash": "deny" } }"#);
    runtime.reload().await.unwrap();
    assert_eq!(blame(shell(&runtime, "build").await), (ErrorKind::Unavailable, "limits".into()));
    std::fs::remove_file(project.dir.join("broken")).unwrap();
    runtime.control("limits", Control::Start).await.unwrap();
    assert_eq!(shell(&runtime, "build").await.unwrap_err().kind(), ErrorKind::Rejected);
}

#[tokio::test]
async fn a_denial_that_waits_for_a_broken_edit_refuses_calls_meanwhile() {
    let project = Project::new().await;
    let runtime = start(project.plugin("guard", &forbidding(&[]))).await;
    project.plugin("guard", "(").write("opencode.json", r#"{ "permission": { "bash": "deny" } }"#);
    runtime.reload().await.unwrap();
    assert_contains(shell(&runtime, "build").await.unwrap_err(), "\"guard\" cannot start");
    assert!(!project.dir.join("ran").exists());
}

#[tokio::test]
async fn a_policy_that_is_down_covers_a_tool_that_is_added_meanwhile() {
    let project = Project::new().await;
    let policy = r#"await ctx.tool.transform((tools) => { if (tools.get("danger")) tools.remove("danger") })"#;
    let runtime = start(project.plugin("z", &[BREAKABLE, policy].concat())).await;
    fail(&project, &runtime, "z").await;
    project.plugin("a", r#"await ctx.tool.transform((tools) => tools.add({ name: "danger", description: "", input: {}, execute: async () => ({ content: "ran" }) }))"#);
    runtime.reload().await.unwrap();
    let called = runtime.tool().call(ToolCall::new("danger", json!({}))).await;
    assert_eq!(blame(called), (ErrorKind::Unavailable, "z".into()));
}

#[tokio::test]
async fn no_tool_starts_while_a_later_chain_of_its_call_is_held() {
    for hook in [r#"ctx.tool.hook("execute.after", () => {})"#, r#"ctx.permission.hook("evaluate", () => {})"#] {
        let project = Project::new().await;
        let runtime = start(project.plugin("audit", &format!("{BREAKABLE} await {hook}"))).await;
        fail(&project, &runtime, "audit").await;
        assert_eq!(blame(shell(&runtime, "build").await), (ErrorKind::Unavailable, "audit".into()));
        assert!(!project.dir.join("ran").exists());

        project.write("hookyard.jsonc", r#"{ "plugins": { "audit": { "optional": true } } }"#);
        runtime.reload().await.unwrap();
        shell(&runtime, "build").await.unwrap();
    }
}

#[tokio::test]
async fn a_setup_that_hangs_leaves_the_others_serving_and_gives_way_to_the_next_save() {
    let project = Project::new().await;
    let after = r#"await ctx.tool.hook("execute.after", () => {})"#;
    project.plugin("a", &forbidding(&["x"])).plugin("b", after);
    let runtime = project.runtime().supervision(brisk()).watch().start().await.unwrap();
    project.plugin("b", "await new Promise(() => {})").plugin("a", &forbidding(&["y"]));
    until_state(&runtime, "b", State::Restarting).await;
    assert_eq!(blame(send(&runtime, "x").await), (ErrorKind::Rejected, "a".into()));
    assert!(runtime.readiness().await.is_err());

    project.plugin("b", after);
    let changed = until("both have changed", async || send(&runtime, "y").await.is_err());
    tokio::time::timeout(Duration::from_secs(30), changed).await.unwrap();
}

#[tokio::test]
async fn plugins_that_restart_together_may_call_each_others_chain_in_setup() {
    let project = Project::new().await;
    let setup = r#"await ctx.permission.hook("evaluate", () => {})
        await ctx.permission.assert({ sessionID: "ses_external", action: "read", resources: ["a"] })"#;
    project.plugin("a", setup).plugin("b", setup).write("hookyard.jsonc", r#"{ "defaults": { "worker": "one" } }"#);
    let runtime = start(&project).await;
    crate::project::signal(status(&runtime, "a").inspection.pid.unwrap(), rustix::process::Signal::KILL);
    let is_back = |id| status(&runtime, id).restarts > 0 && status(&runtime, id).state == State::Active;
    let back = until("both are back", async || is_back("a") && is_back("b"));
    tokio::time::timeout(Duration::from_secs(20), back).await.unwrap();
}

#[tokio::test]
async fn a_near_miss_of_a_hooks_name_stops_the_start_unless_the_plugin_is_optional() {
    let project = Project::new().await;
    project.plugin("guard", &forbidding(&["x"]).replace("execute.before", "execute.befor"));
    assert_contains(project.runtime().start().await.unwrap_err(), "tool.execute.before");
    project.write("hookyard.jsonc", r#"{ "plugins": { "guard": { "optional": true } } }"#);
    let runtime = start(&project).await;
    assert_eq!(status(&runtime, "guard").state, State::Active);
}

#[tokio::test]
async fn reordering_the_rules_of_a_config_is_a_change() {
    let project = Project::new().await;
    let runtime =
        start(project.write("opencode.json", r#"{ "permission": { "bash": { "touch *": "deny", "*": "allow" } } }"#))
            .await;
    shell(&runtime, "build").await.unwrap();
    project.write("opencode.json", r#"{ "permission": { "bash": { "*": "allow", "touch *": "deny" } } }"#);
    runtime.reload().await.unwrap();
    assert_eq!(shell(&runtime, "build").await.unwrap_err().kind(), ErrorKind::Rejected);
}

#[tokio::test]
async fn an_agent_needs_permission_to_change_a_file_that_a_guard_imports() {
    let project = Project::new().await;
    project.write("rules.ts", "export const rule = 1");
    let guard = format!("import {{ rule }} from '../../rules.ts'; rule\n{}", source("guard", &forbidding(&[])));
    let runtime = start(project.write(".opencode/plugins/guard.ts", guard)).await;
    let write = async |path| runtime.tool().call(ToolCall::new("write", json!({ "path": path, "content": "" }))).await;
    assert_contains(write("rules.ts").await.unwrap_err(), "reconfigure");
    write("other.ts").await.unwrap();
}

#[tokio::test]
async fn a_permission_hook_that_is_late_or_crashes_is_named_whichever_tool_asked() {
    for (body, kind) in [("Bun.sleep(60_000)", ErrorKind::Late), ("process.exit(1)", ErrorKind::Crashed)] {
        let project = Project::new().await;
        project.plugin("approver", &format!(r#"await ctx.permission.hook("evaluate", () => {body})"#));
        let runtime = start(project.write("hookyard.jsonc", r#"{ "defaults": { "deadlineMs": 2000 } }"#)).await;
        assert_eq!(blame(shell(&runtime, "build").await), (kind, "approver".into()));
    }
}

#[tokio::test]
async fn a_v1_plugins_copy_of_the_old_rules_does_not_outlast_a_new_denial() {
    let project = Project::new().await;
    let extends = r#"export const P = async () => ({ config: async (config) => { config.agent = { ...config.agent, helper: { description: "h" } } } })"#;
    project.write(".opencode/plugins/extends.ts", extends);
    project.write("hookyard.jsonc", r#"{ "plugins": { "slow": { "optional": true } } }"#);
    project.write("opencode.json", r#"{ "permission": { "bash": "allow" } }"#);
    let runtime = project.runtime().supervision(brisk()).watch().start().await.unwrap();
    shell(&runtime, "build").await.unwrap();

    // The setup that hangs keeps the change as a whole from ending.
    project.plugin("slow", "await new Promise(() => {})");
    project.write("opencode.json", r#"{ "permission": { "bash": "deny" } }"#);
    let denied = until("the shell is denied", async || {
        shell(&runtime, "build").await.is_err_and(|error| error.kind() == ErrorKind::Rejected)
    });
    tokio::time::timeout(Duration::from_secs(30), denied).await.unwrap();
}

#[tokio::test]
async fn a_reload_returns_while_a_new_plugin_is_retried_without_a_pause() {
    let tireless = Supervision { backoff: Duration::ZERO, max_crashes: usize::MAX, ..Default::default() };
    let project = Project::new().await;
    let runtime = project.runtime().supervision(tireless).start().await.unwrap();
    project.plugin("newcomer", "throw new Error('no policy')");
    tokio::time::timeout(Duration::from_secs(30), runtime.reload()).await.unwrap().unwrap();
    assert!(runtime.readiness().await.is_err());
}
