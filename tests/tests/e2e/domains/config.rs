//! What the config and the files around it say of skills, references, worktrees, web search and MCP.

use hookyard::domains::websearch::Selection;
use hookyard::{Context, StartError};
use serde_json::{Value, json};

use super::{until, warnings};
use crate::project::{Project, assert_contains};

async fn skills(ctx: &Context) -> Value {
    let all = ctx.skill().list().await.unwrap();
    all.iter().map(|it| (it.id.clone(), json!([it.name, it.description, it.autoinvoke, it.content]))).collect()
}

#[tokio::test]
async fn skills_are_found_where_opencode_looks_and_a_broken_one_is_reported_alone() {
    let project = Project::new().await;
    project
        .write("../home/.claude/skills/same/SKILL.md", "the user's")
        .write(".opencode/skill/same/SKILL.md", "the project's")
        .write(".agents/skills/group/deep/SKILL.md", "---\r\nname: Deep\r\ndescription: Use when: lost\r\n---\r\nDig")
        .write(".agents/skills/group/deep/inner/SKILL.md", "part of deep")
        .write(".agents/skills/group/notes.md", "not at the top")
        .write(".opencode/skills/flat.md", "---\ndisable-model-invocation: true\n---\nFlat")
        .write(".opencode/skills/broken/SKILL.md", "---\nname: [\n---\n")
        .write(".opencode/skills/node_modules/x/SKILL.md", "a dependency's")
        .write("../home/mine/extra/SKILL.md", "---\nmetadata: { opencode/autoinvoke: 'no' }\n---\nExtra")
        .write("opencode.json", r#"{ "skills": ["~/mine"] }"#);
    std::os::unix::fs::symlink(".", project.dir.join(".opencode/skills/loop")).unwrap();
    let runtime = project.runtime().start().await.unwrap();

    let expected = json!({
        "same": ["same", null, null, "the project's"],
        "deep": ["Deep", "Use when: lost", null, "Dig"],
        "flat": ["flat", null, false, "Flat"],
        "extra": ["extra", null, false, "Extra"],
    });
    assert_eq!(skills(&runtime).await, expected);
    assert_contains(warnings(&runtime), "broken/SKILL.md was left out: its front matter is invalid");
}

#[tokio::test]
async fn a_built_in_plugin_is_turned_off_only_by_name_and_never_if_it_applies_the_config() {
    let project = Project::new().await;
    let with = async |plugins: Value| {
        project.write("opencode.json", json!({ "plugins": plugins, "permission": { "bash": "deny" } }).to_string());
        let runtime = project.runtime().start().await.unwrap();
        (!runtime.tool().list().await.unwrap().is_empty(), runtime.problems())
    };
    assert_eq!(with(json!(["-*"])).await, (true, vec![]));
    assert_eq!(with(json!(["-hookyard.tools"])).await, (false, vec![]));
    let (has_tools, problems) = with(json!(["-hookyard.*", "hookyard.tools"])).await;
    assert!(has_tools);
    assert_contains(problems.join("\n"), "hookyard.config.agent stays on");
}

#[tokio::test]
async fn skills_follow_their_files() {
    let project = Project::new().await;
    let runtime = project.runtime().watch().start().await.unwrap();
    for text in ["first", "second"] {
        project.write(".opencode/skills/new/SKILL.md", text);
        until(text, async || skills(&runtime).await["new"][3] == text).await;
    }
    std::fs::remove_dir_all(project.dir.join(".opencode/skills/new")).unwrap();
    until("its removal", async || skills(&runtime).await == json!({})).await;
}

#[tokio::test]
async fn skills_at_a_url_are_downloaded_and_kept_but_never_written_outside_their_folder() {
    let index = |file| async move { axum::Json(json!({ "skills": [{ "name": "far", "files": [file] }] })) };
    let routes = axum::Router::new()
        .route("/good/index.json", axum::routing::get(move || index("SKILL.md")))
        .route("/bad/index.json", axum::routing::get(move || index("../../outside.md")))
        .fallback(async || "From afar");
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let site = format!("http://{}", listener.local_addr().unwrap());
    let server = tokio::spawn(async { axum::serve(listener, routes).await });
    let project = Project::new().await;
    project.write(
        "opencode.json",
        json!({ "skills": { "urls": [format!("{site}/good"), format!("{site}/bad/")] } }).to_string(),
    );
    let start = async || project.runtime().cache(project.root.join("cache")).start().await.unwrap();

    let runtime = start().await;
    until("the download", async || skills(&runtime).await["far"][3] == "From afar").await;
    until("the refusal", async || warnings(&runtime).contains("not a path inside a skill")).await;
    runtime.shutdown().await;
    server.abort();
    assert_eq!(skills(&*start().await).await["far"][3], "From afar");
}

#[tokio::test]
async fn servers_references_worktrees_and_search_are_read_in_the_forms_of_both_versions() {
    let project = Project::new().await;
    let v1 = json!({
        "mcp": {
            "old": { "type": "local", "command": ["true"], "enabled": false, "timeout": 5 },
            "switched": { "type": "local", "command": ["true"] },
        },
        "reference": { "docs": "./docs" },
    });
    let v2 = json!({
        "mcp": {
            "timeout": { "startup": 7, "catalog": 8 },
            "servers": { "new": { "type": "local", "command": ["true"], "disabled": true, "timeout": { "catalog": 9 } } },
            "switched": { "enabled": false },
        },
        "references": { "notes": { "path": "~/notes", "description": "Mine" } },
        "worktree": { "directory": "../trees" },
        "websearch": false,
    });
    project.write("../opencode.json", v1.to_string()).write("opencode.json", v2.to_string());
    let runtime = project.runtime().start().await.unwrap();

    let servers = runtime.mcp().published();
    assert!(servers.values().all(|server| !server.config.is_enabled()));
    let limits: Value = servers.values().map(|server| (server.name.clone(), json!(server.config.timeout))).collect();
    let expected = json!({
        "new": { "startup": 7, "catalog": 9 },
        "old": { "startup": 5, "catalog": 5, "execution": 5 },
        "switched": { "startup": 7, "catalog": 8 },
    });
    assert_eq!(limits, expected);
    let paths: Vec<_> = runtime.reference().list().await.unwrap().iter().map(|it| it.path.clone()).collect();
    assert_eq!(paths, ["docs", "home/notes"].map(|path| project.root.join(path)));
    assert_eq!(runtime.worktree().published().directory, Some("../trees".into()));
    assert_eq!(runtime.websearch().published().selection, Some(Selection::Enabled(false)));
}

#[tokio::test]
async fn a_malformed_server_stops_the_start_with_its_line_and_field() {
    let project = Project::new().await;
    for (server, cause) in
        [(r#"{ "type": "local", "command": "npx x" }"#, "command: invalid type"), (r#"{ "type": "remote" }"#, "url: ")]
    {
        project.write("opencode.json", format!("{{ \"mcp\": {{ \"servers\": {{\n\"files\": {server} }} }} }}"));
        let Err(StartError::Config(error)) = project.runtime().start().await else { panic!("it started") };
        assert_contains(&error, "opencode.json:2:");
        assert_contains(&error, &format!("mcp.servers.files: {cause}"));
    }
}

#[tokio::test]
async fn a_server_that_a_plugin_removes_is_never_started() {
    let project = Project::new().await;
    let server = |name: &str| json!({ "type": "local", "command": ["touch", name] });
    project.write(
        "opencode.json",
        json!({ "mcp": { "servers": { "kept": server("kept"), "banned": server("banned") } } }).to_string(),
    );
    project.plugin("policy", r#"await Bun.sleep(200); await ctx.mcp.transform((editor) => editor.remove("banned"))"#);
    let runtime = project.runtime().start().await.unwrap();
    runtime.mcp().settled().await.unwrap();
    assert_eq!(["kept", "banned"].map(|name| project.dir.join(name).exists()), [true, false]);
}
