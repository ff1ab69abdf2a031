//! Sessions as scripts, HTTP clients and `hookyard run` meet them.

mod examples;
mod http;
mod run;
mod scripts;

use serde_json::Value;

use crate::project::{Project, until};

/// A project whose default model, `scripted/chat`, follows `script`, and whose plugin then runs `setup`.
///
/// The kit's functions are in scope, and so are `model` and `note(text)`, which adds a line to the file `notes`.
async fn project(script: &str, setup: &str) -> Project {
    let project = Project::new().await;
    let plugin = format!(
        r#"import {{ appendFileSync, existsSync }} from "node:fs"
        import {{ conversation, offered, scriptedModel, toolResults }} from "../../kit/model.ts"
        import {{ scenario, until }} from "../../kit/report.ts"
        import {{ directTool, history, open, turn }} from "../../kit/session.ts"
        const note = (text) => appendFileSync("notes", text + "\n")
        export default {{
          id: "case",
          async setup(ctx) {{
            const model = scriptedModel({script})
            await ctx.provider.transform(model.provider)
            {setup}
          }},
        }}"#
    );
    project.copy("tests/conformance/kit", "kit").write(".opencode/plugins/case.ts", plugin);
    project
}

/// Serves a project until its plugin has made its report.
async fn report(project: &Project) -> Value {
    let mut command = project.command(&["serve", "--port", "0"]);
    command.env("CASE_REPORT", project.dir.join("report.json"));
    let mut server = project.serve_with(command).await;
    until("the report", async || !project.read("report.json").is_empty()).await;
    server.stop().await;
    serde_json::from_str(&project.read("report.json")).unwrap()
}
