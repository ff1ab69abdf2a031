//! How files that are absent, broken or in conflict turn into the list of wanted plugins.

use std::fs;
use std::time::{Duration, Instant};

use hookyard::prelude::*;
use serde_json::json;
use tokio::time::sleep;

use crate::guard::{brisk, send, status};
use crate::project::{Project, assert_contains, until};

const GUARD: &str = ".opencode/plugins/guard.ts";
const DENY_READ: &str = r#"{ "permission": { "read": "deny" } }"#;

/// A plugin that adds `word` to the input of each call.
fn signing(id: &str, word: &str) -> String {
    let hook = format!(r#"ctx.tool.hook("execute.before", (call) => void (call.input += " {word}"))"#);
    format!("export default {{ id: {id:?}, setup: (ctx) => {hook} }}")
}

/// A plugin whose import writes the file `importing`, and then never ends.
const HANGING: &str = "await Bun.write('importing', 'yes'); await Bun.sleep(1e9)";

async fn watched(project: &Project) -> Runtime {
    project.write("notes.txt", "text").runtime().supervision(brisk()).watch().start().await.unwrap()
}

async fn may_read(runtime: &Runtime) -> bool {
    runtime.tool().call(ToolCall::new("read", json!({ "path": "notes.txt" }))).await.is_ok()
}

async fn until_signed(runtime: &Runtime, signature: &str) {
    until(signature, async || send(runtime, "read").await.is_ok_and(|signed| signed == signature)).await;
}

async fn until_problem(runtime: &Runtime, words: &str) {
    until(words, async || runtime.problems().join("\n").contains(words)).await;
}

#[tokio::test]
async fn a_file_that_restricts_counts_until_it_has_been_gone_or_empty_for_two_seconds() {
    let agent = "---\npermission:\n  read: deny\n---\nTake care.";
    let by_reference = r#"{ "permission": { "read": "{file:effect.txt}" } }"#;
    let cases = [
        ("opencode.json", DENY_READ, "opencode.json"),
        (".opencode/agents/build.md", agent, ".opencode/agents/build.md"),
        (".opencode/agents/build.md", agent, ".opencode"),
        ("opencode.json", by_reference, "effect.txt"),
    ];
    let check = async |(file, text, lost): (&str, &str, &str), is_emptied: bool| {
        let project = Project::new().await;
        let runtime = watched(project.write(file, text).write("effect.txt", "deny")).await;
        let began = Instant::now();
        if is_emptied && project.dir.join(lost).is_file() {
            project.write(lost, "\n");
        } else {
            fs::rename(project.dir.join(lost), project.root.join("away")).unwrap();
        }
        until_problem(&runtime, "is gone or empty").await;
        runtime.readiness().await.unwrap();
        // A reference that stays missing or empty is a mistake in the config, which lifts nothing.
        if lost == "effect.txt" {
            until_problem(&runtime, "the last good config stays in force").await;
            assert!(!may_read(&runtime).await);
        } else {
            until("the denial is lifted", async || may_read(&runtime).await).await;
        }
        assert!(began.elapsed() >= Duration::from_secs(2), "{lost}");
    };
    futures::future::join_all(cases.into_iter().flat_map(|case| [check(case, false), check(case, true)])).await;
}

#[tokio::test]
async fn even_the_shortest_return_restarts_the_wait_and_reload_waits_too() {
    let project = Project::new().await;
    let runtime = project.write(GUARD, signing("guard", "one")).runtime().start().await.unwrap();
    fs::remove_file(project.dir.join(GUARD)).unwrap();
    let come_and_go = async {
        until_problem(&runtime, "is gone or empty").await;
        sleep(Duration::from_millis(500)).await;
        assert_eq!(send(&runtime, "read").await.unwrap(), "one");
        project.write(GUARD, signing("guard", "one"));
        let returned = Instant::now();
        fs::remove_file(project.dir.join(GUARD)).unwrap();
        returned
    };
    let (reloaded, returned) = tokio::join!(runtime.reload(), come_and_go);
    reloaded.unwrap();
    assert!(returned.elapsed() >= Duration::from_secs(2));
    assert_eq!(send(&runtime, "read").await.unwrap(), "");
}

#[tokio::test]
async fn a_new_denial_does_not_wait_for_a_file_that_is_absent() {
    let project = Project::new().await;
    let runtime = watched(project.write(".opencode/agents/other.md", "Help.")).await;
    fs::remove_file(project.dir.join(".opencode/agents/other.md")).unwrap();
    project.write("opencode.json", DENY_READ);
    until("the denial", async || !may_read(&runtime).await).await;
    runtime.agent().get("other").await.unwrap();
}

#[tokio::test]
async fn a_plugin_that_the_settings_name_must_exist_unless_it_is_optional_or_turned_off() {
    let project = Project::new().await;
    project.write("hookyard.jsonc", r#"{ "plugins": { "guard": {} } }"#);
    assert_contains(project.runtime().start().await.unwrap_err(), "hookyard.jsonc names \"guard\"");
    project.write("opencode.json", r#"{ "plugins": ["-guard"] }"#).runtime().start().await.unwrap();
    project.write("opencode.json", "").write("hookyard.jsonc", r#"{ "plugins": { "guard": { "optional": true } } }"#);
    project.runtime().start().await.unwrap();

    project.write("hookyard.jsonc", r#"{ "plugins": { "guard": {} } }"#).write(GUARD, signing("guard", "one"));
    let runtime = project.runtime().start().await.unwrap();
    fs::remove_file(project.dir.join(GUARD)).unwrap();
    runtime.reload().await.unwrap();
    assert_eq!(send(&runtime, "read").await.unwrap(), "one");
    assert_contains(status(&runtime, "guard").stale.unwrap(), "hookyard.jsonc names");
}

#[tokio::test]
async fn a_link_that_leads_nowhere_keeps_the_running_plugin_and_stops_a_start() {
    let project = Project::new().await;
    project.write("real.ts", signing("guard", "one")).write(".opencode/plugins/README.md", "");
    std::os::unix::fs::symlink("../../real.ts", project.dir.join(GUARD)).unwrap();
    let runtime = project.runtime().start().await.unwrap();
    fs::remove_file(project.dir.join("real.ts")).unwrap();
    runtime.reload().await.unwrap();
    assert_eq!(send(&runtime, "read").await.unwrap(), "one");
    assert_contains(status(&runtime, "guard").stale.unwrap(), "leads nowhere");
    assert_contains(project.runtime().start().await.unwrap_err(), "guard.ts");
}

#[tokio::test]
async fn a_running_plugin_keeps_its_id_until_its_source_is_gone() {
    let project = Project::new().await;
    let runtime = project.write(GUARD, signing("guard", "old")).runtime().start().await.unwrap();
    project.write(".opencode/plugins/a.ts", signing("guard", "new"));
    runtime.reload().await.unwrap();
    assert_eq!(status(&runtime, "guard").stale, None);
    assert_eq!(status(&runtime, "guard").source, hookyard::plugin::Source::Local { path: project.dir.join(GUARD) });
    assert_eq!(send(&runtime, "read").await.unwrap(), "old");

    fs::remove_file(project.dir.join(GUARD)).unwrap();
    runtime.reload().await.unwrap();
    assert_eq!(send(&runtime, "read").await.unwrap(), "new");
}

#[tokio::test]
async fn a_malformed_config_fails_readiness_until_it_is_mended() {
    let project = Project::new().await;
    let runtime = watched(&project).await;
    project.write("hookyard.jsonc", "{ oops");
    until_problem(&runtime, "hookyard.jsonc:1:").await;
    assert_contains(runtime.readiness().await.unwrap_err(), "the last good config stays in force");
    assert!(may_read(&runtime).await);

    project.write("opencode.json", DENY_READ);
    until("the new rules are reported", async || {
        let Some(plugin) = runtime.plugin().get("hookyard.config.agent") else { return false };
        plugin.stale.or(plugin.last_cause).is_some_and(|cause| cause.contains("the rules have changed"))
    })
    .await;
    project.write("hookyard.jsonc", "{}");
    until("it is ready", async || runtime.readiness().await.is_ok()).await;
    assert!(!may_read(&runtime).await);
}

#[tokio::test]
async fn an_import_that_hangs_delays_neither_a_newer_version_nor_other_edits() {
    let project = Project::new().await;
    let extra = ".opencode/plugins/extra.ts";
    project.write("hookyard.jsonc", r#"{ "plugins": { "extra": { "optional": true } } }"#);
    let runtime = watched(project.write(GUARD, signing("guard", "one")).write(extra, signing("extra", "a"))).await;
    project.write(extra, HANGING);
    until("the import has begun", async || project.read("importing") == "yes").await;

    project.write(GUARD, signing("guard", "two"));
    until_signed(&runtime, "a two").await;
    project.write("opencode.json", r#"{ "agent": { "added": { "description": "New" } } }"#);
    until("the config change", async || runtime.agent().get("added").await.is_ok()).await;
    project.write(extra, signing("extra", "b"));
    until_signed(&runtime, "b two").await;
}

#[tokio::test]
async fn a_policy_that_was_read_but_cannot_count_breaks_the_plugins_for_agents_and_providers() {
    let project = Project::new().await;
    let runtime = project.runtime().start().await.unwrap();
    let policy = json!({ "action": "provider.use", "resource": "*", "effect": "deny" });
    project.write("opencode.json", json!({ "policies": [policy], "username": "{file:absent}" }).to_string());
    assert_contains(runtime.reload().await.unwrap_err(), "cannot read");
    for id in ["hookyard.config.agent", "hookyard.config.provider"] {
        let plugin = status(&runtime, id);
        assert_contains(plugin.stale.or(plugin.last_cause).unwrap(), "the rules have changed");
    }
}
