//! The `shell` tool.

use hookyard::hook::CreateBefore;
use hookyard::permission::Effect;
use serde_json::json;

use super::Project;
use crate::project::{is_alive, until};

impl Project {
    async fn shell(&self, command: &str) -> String {
        self.call("shell", json!({ "command": command })).await
    }
}

async fn ended(pid: &str) {
    until("the process ends", async || !is_alive(pid.trim().parse().unwrap())).await;
}

#[tokio::test]
async fn both_streams_come_in_order_with_the_exit_code() {
    let project = Project::new(&[("sub/a", "")]).await;
    assert_eq!(project.shell("echo a; echo b >&2; cat; echo c; exit 3").await, "a\nb\nc\n[Exit code 3.]");
    assert_eq!(project.call("shell", json!({ "command": "ls", "workdir": "sub" })).await, "a\n");
    assert_eq!(
        project.call("shell", json!({ "command": "ls", "workdir": "none" })).await,
        "error: none is not a directory"
    );
}

#[tokio::test]
async fn of_long_output_the_start_and_the_end_are_kept() {
    let output = Project::new(&[]).await.shell("seq 500000").await;
    assert!(output.starts_with("1\n2\n") && output.ends_with("\n500000\n") && output.contains("bytes are left out"));
    assert!(output.len() < 52 << 10);
}

#[tokio::test]
async fn a_rule_on_a_command_applies_wherever_in_the_line_it_is() {
    let project = Project::new(&[("x", "kept")]).await;
    project.rule("shell", "rm x *", Effect::Deny).await;
    let lines = [
        "ls && rm x",
        "ls; ls | rm x &",
        "ls\nrm   x",
        "echo \"$(rm x)\"",
        "echo `rm x`",
        "cat <(rm x)",
        "(rm x)",
        "A=$(rm x)",
        "export A=$(rm x)",
        "A=1 rm x",
        "'rm' \"x\"",
        "r\\m x",
        "r\\\nm x",
        "rm >/dev/null x",
        ">/dev/null rm x",
        "rm <<E x\nE",
        "for i in 1; do if true; then rm x; fi; done",
        "f() { rm x; }; f",
        "! rm x",
        "[[ -n $(rm x) ]]",
        "cat <<E\n$(rm x)\nE",
        "cat <<E && rm x\nE",
        "cat <<E\n`rm x`\nE",
        "cat <<-E\n\t$(rm x)\nE",
        "echo `echo \\`rm x\\``",
        "echo ${A:-`rm x`}",
        "A=1; echo ${A#$(rm x)}",
        "echo \"${A:-'$(rm x)'}\"",
        "echo $((1 + $(rm x)))",
        "time rm x",
        "command rm x",
        "rm x\n)",
    ];
    let mut slipped = Vec::new();
    for line in lines {
        if !project.shell(line).await.starts_with("error: ") {
            slipped.push(line);
        }
    }
    assert_eq!(slipped, [""; 0]);
    assert_eq!(project.text("x"), "kept");
    assert_eq!(project.shell("echo 'rm x' \"\\`\"; cat <<'E'\n`rm x`\nE").await, "rm x `\n`rm x`\n");
}

#[tokio::test]
async fn permission_is_for_the_command_as_the_hook_left_it() {
    let project = Project::new(&[]).await;
    project.rule("shell", "touch *", Effect::Ask).await;
    let hook = project.ctx.shell().hook(CreateBefore, |event| {
        event.command.push_str(" && touch a");
        Ok(())
    });
    hook.await.unwrap();
    assert_eq!(project.asks("shell", json!({ "command": "ls" })).await, "shell ls, touch a");
}

#[tokio::test]
async fn outside_paths_and_env_files_that_a_command_names_need_permission() {
    let project = Project::new(&[(".env", "KEY=1")]).await;
    for command in ["cat ../outside/secret", "echo >../outside/new", "sort --output=../outside/new"] {
        assert_eq!(project.asks("shell", json!({ "command": command })).await, "external_directory /outside/*");
    }
    assert_eq!(
        project.asks("shell", json!({ "command": "ls", "workdir": "../outside" })).await,
        "external_directory /outside/*"
    );
    assert_eq!(project.asks("shell", json!({ "command": "cat <'.env'" })).await, "read .env");
    assert_eq!(project.asks("shell", json!({ "command": "echo >>.env" })).await, "edit .env");
    assert_eq!(project.shell("echo /api/users process.env 2>/dev/null").await, "/api/users process.env\n");
}

#[tokio::test]
async fn the_whole_group_ends_on_exit_on_a_timeout_and_on_an_interrupt() {
    let project = Project::new(&[("pid", "")]).await;
    ended(&project.shell("sleep 60 & echo $!").await).await;

    let output = project.call("shell", json!({ "command": "sleep 60 & echo $!; wait", "timeout": 1500 })).await;
    ended(output.strip_suffix("[Stopped at its timeout of 1500 ms.]").unwrap()).await;

    tokio::select! {
        output = project.shell("sleep 60 & echo $! >pid; wait") => panic!("{output}"),
        () = until("the command prints", async || project.text("pid").ends_with('\n')) => ended(&project.text("pid")).await,
    }
}

#[tokio::test]
async fn a_command_in_the_background_is_logged_and_ends_with_its_session() {
    let project = Project::new(&[]).await;
    let started = project.call("shell", json!({ "command": "sleep 60 & echo $!; wait", "background": true })).await;
    let log = || std::fs::read_to_string(started.split_once("goes to ").unwrap().1).unwrap();
    until("the command prints", async || log().ends_with('\n')).await;
    let pid = log();
    project.ctx.event().publish("session.deleted", || json!({ "sessionID": "ses_external" }));
    ended(&pid).await;
}
