//! Each mistake is reported with its place and its fix.

use serde_json::json;

use crate::project::{Project, assert_contains};

/// The text of `hookyard check` on these plugin files, which must have problems.
async fn problems(files: &[(&str, &str)]) -> String {
    let project = Project::new().await;
    for (file, code) in files {
        project.write(&format!(".opencode/plugins/{file}"), code);
    }
    let ran = project.run(&["check"], "").await;
    assert_eq!(ran.code, 1, "{ran:#?}");
    ran.stdout
}

#[track_caller]
fn assert_problem(report: &str, place: &str, words: &[&str]) {
    let start = format!("problem: .opencode/plugins/{place}");
    let fits = |problem: &str| problem.starts_with(&start) && words.iter().all(|word| problem.contains(word));
    assert!(report.split("\n\n").any(fits), "no {start} with {words:?} in:\n{report}");
}

#[tokio::test]
async fn a_sound_project_shows_what_each_plugin_registered_and_each_chain() {
    let project = Project::new().await;
    project.plugin("first", r#"await ctx.tool.hook("execute.before", () => {})"#).write(
        ".opencode/plugins/second.ts",
        r#"export default async () => ({
          tool: { greet: { description: "Greets", args: {}, execute: async () => "hello" } },
          config: async (config) => void (config.command.brew = { template: "Brew." }),
          "tool.execute.before": async () => {},
        })"#,
    );
    let ran = project.run(&["check"], "").await;
    assert_eq!(ran.code, 0, "{ran:#?}");
    for part in [
        "first  (.opencode/plugins/first.ts, promise, ",
        "second  (.opencode/plugins/second.ts, v1, ",
        "  v1 tool.execute.before\n",
        "  tool greet\n  command brew\n",
        "tool.execute.before: first > second\n",
    ] {
        assert_contains(&ran.stdout, part);
    }
}

#[tokio::test]
async fn an_unknown_hook_gets_the_nearest_one_or_the_way_to_its_event() {
    let v1 = r#"export default async () => ({
      "tool.execute.befor": async () => {},
      "session.created": async () => {},
      "session.compacting": async () => {},
    })"#;
    let v2 = "export default { id: 'new', async setup(ctx) {\n await ctx.tool.hook('execute.afer', () => {}) } }";
    let report = problems(&[("old.ts", v1), ("new.ts", v2)]).await;
    assert_problem(&report, "old.ts:2", &[r#"the nearest is "tool.execute.before""#]);
    assert_problem(&report, "old.ts:3", &["is an event", r#"event.type === "session.created""#]);
    assert_problem(&report, "old.ts:4", &[r#"the nearest is "experimental.session.compacting""#]);
    assert_problem(&report, "new.ts:2", &[r#"the nearest is "tool.execute.after""#]);
}

#[tokio::test]
async fn tool_arguments_in_the_wrong_form_are_named() {
    let code = r#"import { tool } from "@opencode-ai/plugin"
    export default async () => ({ tool: {
      plain: { description: "", args: { name: { type: "string" } }, execute: async () => "" },
      whole: { description: "", args: tool.schema.object({}), execute: async () => "" },
      idle: { description: "", args: {} },
    } })"#;
    let report = problems(&[("a.ts", code)]).await;
    assert_problem(&report, "a.ts:3", &[r#"the argument "name""#, "tool.schema.string()"]);
    assert_problem(&report, "a.ts:4", &["a schema for each argument"]);
    assert_problem(&report, "a.ts:5", &["left out", "execute"]);
}

#[tokio::test]
async fn files_that_do_not_load_are_each_reported() {
    let report = problems(&[
        ("syntax.ts", "// A comment.\nexport default async () => ({ event( })"),
        ("import.ts", "import { gone } from './nowhere.ts'\nexport default gone"),
        ("module.mjs", "export default async () => ({})"),
        ("data.ts", "export const LIMIT = 3"),
    ])
    .await;
    assert_problem(&report, "syntax.ts:2:", &[]);
    assert_problem(&report, "import.ts:1", &["nowhere.ts"]);
    assert_problem(&report, "module.mjs", &["is not loaded", "rename it"]);
    assert_problem(&report, "data.ts", &["Plugin.define", "a v1 plugin, which is a function"]);
}

#[tokio::test]
async fn a_repeated_id_and_a_plugin_that_is_there_twice_are_reported() {
    let (v1, v2) = ("export default async () => ({ event() {} })", "export default { id: 'same', setup() {} }");
    let report = problems(&[("a.ts", v2), ("b.ts", v2), ("guard.js", v1), ("guard.ts", v1)]).await;
    assert_problem(&report, "b.ts", &[r#"a.ts has the id "same" too"#]);
    assert_problem(&report, "guard.ts", &[r#"guard.js has the id "guard" too"#, "loaded twice"]);
}

#[tokio::test]
async fn a_helper_and_a_plugin_that_registers_nothing_are_reported() {
    let mixed =
        "export const Guard = async () => ({ event() {} })\nexport const describe = (it) => ({ text: `${it}` })";
    let report = problems(&[("mixed.ts", mixed), ("empty.ts", "export default async () => ({})")]).await;
    assert_problem(&report, "mixed.ts:2", &[r#"the export "describe" was called as a plugin"#, "move it"]);
    assert_problem(&report, "empty.ts", &["registers nothing"]);
}

#[tokio::test]
async fn helpers_and_hooks_that_put_nothing_in_force_do_not_count_as_registered() {
    let files = [
        ("helper.ts", "export function isBad(call) { return !!call?.input?.bad }"),
        ("idle.ts", "export default async () => ({ tool: {}, dispose() {} })"),
    ];
    let report = problems(&files).await;
    for (file, _) in files {
        assert_problem(&report, file, &["registers nothing"]);
    }
}

#[tokio::test]
async fn what_shows_only_at_run_time_is_reported_then() {
    let project = Project::new().await;
    project.write(
        ".opencode/plugins/late.ts",
        r#"export default async () => ({
          tool: { wrong: { description: "", args: {}, execute: async () => ({ content: [] }) } },
          "tool.execute.before": async (input, output) => {
            output.args = { ...input.args, changed: true }
          },
        })"#,
    );
    let server = project.serve().await;
    let (_, answer) = server.post("/api/tool/wrong", json!({ "input": {} })).await;
    assert_contains(&answer["error"]["message"], "returned { content }; return a string");
    let warnings = &server.status("late").await["warnings"];
    for part in ["late.ts:2: tool", "late.ts:3: ", "read output.args", "late.ts:4: ", "Object.assign(output.args"] {
        assert_contains(warnings, part);
    }
}
