//! No child process inherits the server's password or tokens.

use crate::project::{Project, assert_contains};

#[tokio::test]
async fn a_plugin_and_the_commands_that_it_runs_get_no_secret_of_the_server() {
    let project = Project::new().await;
    project.write("opencode.json", r#"{ "permission": { "bash": "allow" } }"#).plugin(
        "curious",
        r#"await ctx.shell.hook("create.before", async (shell) => {
            await Bun.write("worker", JSON.stringify(process.env))
            await Bun.write("shell", JSON.stringify(shell.env))
        })"#,
    );
    let mut command = project.command(&["serve", "--port", "0"]);
    for name in ["OPENCODE_PASSWORD", "HOOKYARD_HOOK_TOKEN", "HOOKYARD_METRICS_TOKEN", "OTHER_TOKEN"] {
        command.env(name, "value");
    }
    let server = project.serve_with(command).await;
    server.post("/api/tool/shell", serde_json::json!({ "input": { "command": "true" } })).await;
    for environment in [project.read("worker"), project.read("shell")] {
        assert_contains(&environment, "OTHER_TOKEN");
        for name in ["OPENCODE_SERVER_PASSWORD", "OPENCODE_PASSWORD", "HOOKYARD_HOOK_TOKEN", "HOOKYARD_METRICS_TOKEN"] {
            assert!(!environment.contains(name), "{name}");
        }
    }
}
