use std::time::{Duration, Instant};

use hookyard::plugin::Control;

use crate::project::{Project, assert_contains};

/// A project whose plugin runs `setup`, with a function `note` that appends to the file `notes`.
async fn project(setup: &str) -> Project {
    let project = Project::new().await;
    write_plugin(&project, setup);
    project
}

fn write_plugin(project: &Project, setup: &str) {
    let start = r#"
        const note = (word) => require("node:fs").appendFileSync("notes", `${word} `)
        await ctx.tool.hook("execute.before", () => {})"#;
    project.plugin("exporter", &format!("{start}\n{setup}"));
}

const FLUSHES: &str = r#"
    note("setup")
    process.on("SIGTERM", async () => { await Bun.sleep(100); note("flush"); process.exit(0) })
    return () => note("finalizer")"#;

#[tokio::test]
async fn a_handler_runs_after_the_finalizers_at_a_reload_a_stop_and_a_shutdown() {
    let project = project(FLUSHES).await;
    let runtime = project.runtime().start().await.unwrap();
    write_plugin(&project, &format!("// Edited.\n{FLUSHES}"));
    runtime.reload().await.unwrap();
    runtime.control("exporter", Control::Stop).await.unwrap();
    assert_eq!(project.read("notes").matches("flush").count(), 2);
    runtime.control("exporter", Control::Start).await.unwrap();
    assert_eq!(runtime.shutdown().await, Vec::<String>::new());
    let notes = project.read("notes");
    assert!(notes.ends_with("setup finalizer flush ") && notes.matches("flush").count() == 3, "{notes}");
}

#[tokio::test]
async fn a_handler_of_exit_runs_too() {
    let project = project(r#"process.on("exit", () => note("exit")); setInterval(() => {}, 100)"#).await;
    let runtime = project.runtime().start().await.unwrap();
    assert_eq!(runtime.shutdown().await, Vec::<String>::new());
    assert_eq!(project.read("notes"), "exit ");
}

#[tokio::test]
async fn a_shared_worker_gets_the_signal_once_its_last_plugin_has_stopped() {
    let project = project(FLUSHES).await;
    project.plugin("a-neighbour", r#"await ctx.tool.hook("execute.before", () => {})"#);
    project.write("hookyard.jsonc", r#"{ "defaults": { "worker": "shared" } }"#);
    let runtime = project.runtime().start().await.unwrap();
    assert_eq!(runtime.shutdown().await, Vec::<String>::new());
    assert_eq!(project.read("notes"), "setup finalizer flush ");
}

#[tokio::test]
async fn a_worker_that_ignores_the_signal_is_killed_and_reported() {
    let project = project(r#"process.on("SIGTERM", () => {}); setInterval(() => {}, 100)"#).await;
    let runtime = project.runtime().start().await.unwrap();
    assert_contains(runtime.shutdown().await.concat(), "its worker was still running 2s after SIGTERM, and was killed");
}

#[tokio::test]
async fn a_worker_without_a_handler_is_not_waited_for() {
    let project = project("setInterval(() => {}, 100)").await;
    let runtime = project.runtime().start().await.unwrap();
    let began = Instant::now();
    assert_eq!(runtime.shutdown().await, Vec::<String>::new());
    assert!(began.elapsed() < Duration::from_secs(2));
}
