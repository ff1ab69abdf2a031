//! A log that nobody reads holds up nothing, and one that is read loses nothing.

use std::process::Stdio;
use std::time::Duration;

use rustix::process::Signal;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::Child;
use tokio::time::timeout;

use crate::project::{PASSWORD, Project, signal, until};

const LIMIT: Duration = Duration::from_secs(30);

/// An event for which the plugin prints this many lines of 8,000 bytes.
fn event(lines: usize) -> String {
    format!(r#"{{ "tool": "read", "input": {{ "lines": {lines} }} }}"#)
}

async fn chatty_project() -> Project {
    let project = Project::new().await;
    let setup = r#"await ctx.tool.hook("execute.before", async (call) => {
        for (let n = 0; n < call.input.lines; n++) {
            console.log("x".repeat(8000))
            await Bun.sleep(1)
        }
    })"#;
    project.plugin("chatty", setup);
    project
}

fn start(project: &Project, arguments: &[&str]) -> Child {
    let mut command = project.command(arguments);
    command.env_remove("HOOKYARD_LOG").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command.spawn().unwrap()
}

async fn fire(project: &Project, lines: usize) -> Child {
    let mut child = start(project, &["fire", "tool.execute.before", "--trace"]);
    child.stdin.take().unwrap().write_all(event(lines).as_bytes()).await.unwrap();
    child
}

#[tokio::test]
async fn a_server_drops_and_counts_lines_and_says_so_when_the_log_is_read_again() {
    let project = chatty_project().await;
    let mut child = start(&project, &["serve", "--port", "0"]);
    let listening = BufReader::new(child.stdout.take().unwrap()).lines().next_line().await.unwrap().unwrap();
    let url = listening.rsplit(' ').next().unwrap();
    let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(LIMIT).build().unwrap();
    let send = async |request: reqwest::RequestBuilder| {
        request.basic_auth("opencode", Some(PASSWORD)).send().await.unwrap().error_for_status().unwrap()
    };
    let print = async |lines| send(http.post(format!("{url}/api/hook/tool.execute.before")).body(event(lines))).await;

    until("lines are dropped", async || {
        print(100).await;
        let metrics = send(http.get(format!("{url}/metrics"))).await.text().await.unwrap();
        metrics.lines().find_map(|line| line.strip_prefix("hookyard_log_dropped_lines_total ")).unwrap() != "0"
    })
    .await;

    let mut log = BufReader::new(child.stderr.take().unwrap()).lines();
    while !timeout(LIMIT, log.next_line()).await.unwrap().unwrap().unwrap().contains("log lines were dropped") {}

    // The log is unread again when the server is stopped. Only so many lines of a plugin are logged in one second.
    tokio::time::sleep(Duration::from_secs(1)).await;
    print(100).await;
    signal(child.id().unwrap(), Signal::TERM);
    assert!(timeout(LIMIT, child.wait()).await.unwrap().unwrap().success());
}

#[tokio::test]
async fn a_command_ends_although_its_log_is_not_read() {
    let project = chatty_project().await;
    let mut child = fire(&project, 100).await;
    assert!(timeout(LIMIT, child.wait()).await.unwrap().unwrap().success());
}

#[tokio::test]
async fn a_slow_reader_gets_every_line_before_the_command_ends() {
    let project = chatty_project().await;
    let mut child = fire(&project, 100).await;
    let (mut stderr, mut log) = (child.stderr.take().unwrap(), Vec::new());
    while (&mut stderr).take(8192).read_to_end(&mut log).await.unwrap() > 0 {
        tokio::time::sleep(Duration::from_millis(40)).await;
    }
    assert_eq!(String::from_utf8(log).unwrap().matches(&"x".repeat(8000)).count(), 100);
}
