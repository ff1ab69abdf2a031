//! Packages from npm, unmodified. Some go online by themselves, so once installed they get nothing but loopback.

use tokio::process::Command;

use crate::conformance::{project_of, verify};
use crate::project::{Ran, cache};

const HOOKYARD: &str = env!("CARGO_BIN_EXE_hookyard-under-test");

async fn run(case: &str) {
    let project = project_of(&format!("published/{case}")).await;
    // The install runs none of the package's code, and needs the user's settings for the registry.
    let mut install = Command::new(HOOKYARD);
    install.arg("install").current_dir(&project.dir).env("HOOKYARD_CACHE_DIR", cache());
    let installed = Ran::from(install.env("XDG_CONFIG_HOME", project.root.join("home")).output().await.unwrap());
    assert_eq!(installed.code, 0, "{installed:#?}");

    let mut isolated = project.program("unshare");
    isolated.arg(if rustix::process::geteuid().is_root() { "-n" } else { "-rn" });
    isolated.args(["sh", "-c", "PATH=$PATH:/usr/sbin:/sbin ip link set lo up && exec \"$@\"", "sh", HOOKYARD]);
    verify(&project, isolated).await;
}

#[tokio::test]
async fn destructive_check_asks_before_a_hard_reset() {
    run("destructive-check").await;
}

#[tokio::test]
async fn skills_makes_a_tool_of_a_skill() {
    run("skills").await;
}

#[tokio::test]
async fn pty_reports_an_exit_to_the_session() {
    run("pty").await;
}

#[tokio::test]
async fn pty_starts_nothing_when_bash_is_denied() {
    run("pty-denied").await;
}

#[tokio::test]
async fn dcp_edits_the_messages_sent() {
    run("dcp").await;
}

#[tokio::test]
async fn gemini_auth_sends_model_calls_through_its_fetch() {
    run("gemini-auth").await;
}

#[tokio::test]
async fn slim_loads_once_as_v2() {
    run("slim").await;
}
