//! A session's terminals, over HTTP and from a script.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::project::{Project, Server, answer, assert_contains, is_alive, signal, until};

/// Makes a session, and gives its id and the path of its terminals.
async fn session(server: &Server) -> (String, String) {
    let id = server.post("/api/session", json!({ "title": "t" })).await.1["data"]["id"].as_str().unwrap().to_owned();
    let terminals = format!("/api/experimental/session/{id}/terminal");
    (id, terminals)
}

async fn run(server: &Server, terminals: &str, script: &str) -> Value {
    let new = json!({ "command": "sh", "args": ["-c", script], "title": "t", "env": { "WHO": "me" }, "size": { "cols": 40, "rows": 4 } });
    let (status, mut created) = server.post(terminals, new).await;
    assert_eq!(status, 200, "{created}");
    created["data"].take()
}

async fn screen(server: &Server, terminals: &str, query: &str) -> String {
    server.get(&format!("{terminals}/read{query}")).await.1["data"]["screen"]["text"].as_str().unwrap().into()
}

#[tokio::test]
async fn a_program_has_a_real_terminal_whose_screen_a_plugin_reads() {
    let project = Project::new().await;
    project.plugin(
        "reader",
        r#"const execute = async (input) => ({ output: await ctx.experimental.terminal.read(input) })
        await ctx.tool.transform((tools) => tools.add({ name: "screen", description: "", input: { type: "object" }, execute }))"#,
    );
    let server = project.serve().await;
    let (id, terminals) = session(&server).await;
    assert_eq!(server.get(&format!("{terminals}/read")).await.1, json!({ "data": null }));

    let script = r#"read -r word; seq 5; stty size; printf 'gone\r\033[K\033[1m%s %s' "$word" "$WHO"; exit 3"#;
    let terminal = run(&server, &terminals, script).await;
    let path = format!("/api/experimental/persistent-pty/{}", terminal["id"].as_str().unwrap());
    server.post(&format!("{path}/input"), json!({ "text": "hello\n" })).await;
    until("it ends", async || server.get(&terminals).await.1["data"][0]["exitCode"] == 3).await;

    let read = server.post("/api/tool/screen", json!({ "input": { "sessionID": id } })).await.1;
    let expected = json!({ "text": "4\n5\n4 40\nhello me", "cols": 40, "rows": 4, "cursor": { "x": 8, "y": 3 } });
    assert_eq!(read["data"]["output"]["screen"], expected);
    assert_eq!(screen(&server, &terminals, "?lines=1").await, "hello me");
    assert_eq!(screen(&server, &terminals, "?lines=99").await, "hello\n1\n2\n3\n4\n5\n4 40\nhello me");
    answer(server.request("DELETE", &path)).await;
    assert_eq!(server.get(&path).await.0, 404);
}

#[tokio::test]
async fn a_job_that_ignores_hangups_ends_with_its_session_and_with_a_killed_host() {
    let project = Project::new().await;
    let server = project.serve().await;
    for kills_the_host in [false, true] {
        let (id, terminals) = session(&server).await;
        run(&server, &terminals, "trap '' HUP; set -m; sleep 90 & echo $!.; wait").await;
        until("it prints", async || screen(&server, &terminals, "").await.ends_with('.')).await;
        let job = screen(&server, &terminals, "").await.trim_end_matches('.').parse().unwrap();
        assert!(is_alive(job));
        if kills_the_host {
            signal(server.child.id().unwrap(), Signal::KILL);
        } else {
            answer(server.request("DELETE", &format!("/api/session/{id}"))).await;
        }
        until("the job ends", async || !is_alive(job)).await;
    }
}

#[tokio::test]
async fn a_terminal_that_cannot_be_made_says_why() {
    let project = Project::new().await;
    let server = project.serve().await;
    let (_, terminals) = session(&server).await;
    assert_contains(
        server.post(&terminals, json!({ "command": "no-such-program" })).await.1,
        "cannot start no-such-program",
    );
    assert_contains(server.post(&terminals, json!({ "size": { "cols": 0, "rows": 9 } })).await.1, "size: each side");
    assert_eq!(server.post("/api/experimental/session/ses_none/terminal", json!({})).await.0, 404);
}
