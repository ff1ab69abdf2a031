//! The cases under `conformance/`: projects whose plugins exercise the host and report what they saw.

use std::fs;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::project::{PASSWORD, Project, repository};

fn free_port() -> String {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string()
}

pub async fn project_of(case: &str) -> Project {
    let project = Project::new().await;
    project.copy(&format!("tests/conformance/{case}"), ".").copy("tests/conformance/kit", "kit");
    project
}

async fn run(case: &str) {
    let project = project_of(case).await;
    verify(&project, project.command(&[])).await;
}

/// Serves a case with this `hookyard` command, and compares its report with what is expected.
pub async fn verify(project: &Project, mut command: tokio::process::Command) {
    let expected: Value = serde_json::from_str(&project.read("expected.json")).unwrap();
    fs::remove_file(project.dir.join("expected.json")).unwrap();
    let (report, port) = (project.root.join("report.json"), free_port());
    let environment = [
        ("CASE_REPORT", report.display().to_string()),
        ("CASE_URL", format!("http://127.0.0.1:{port}")),
        ("CASE_MODEL_PORT", free_port()),
        ("CASE_PASSWORD", PASSWORD.into()),
    ];
    if project.dir.join("prepare.sh").exists() {
        assert!(
            project
                .program("bash")
                .arg("prepare.sh")
                .envs(environment.clone())
                .output()
                .await
                .unwrap()
                .status
                .success()
        );
    }

    command.args(["serve", "--port", &port]).envs(environment);
    let (mut server, began) = (project.serve_with(command).await, Instant::now());
    while !report.exists() && began.elapsed() < Duration::from_secs(60) {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    server.stop().await;
    let seen = fs::read_to_string(report).unwrap_or_else(|_| panic!("no report; the log:\n{}", server.log()));
    let mut seen: Value = serde_json::from_str(&seen.replace(project.root.to_str().unwrap(), "<root>")).unwrap();
    seen.sort_all_objects();
    pretty_assertions::assert_eq!(seen, expected, "the log:\n{}", server.log());
}

macro_rules! cases {
    ($($folder:ident: $($case:ident)*;)*) => {
        $($(
            #[tokio::test]
            async fn $case() {
                run(&concat!(stringify!($folder), "/", stringify!($case)).replace('_', "-")).await;
            }
        )*)*

        #[test]
        fn every_case_has_a_test() {
            $(
                let listed = [$(stringify!($case),)*];
                for case in fs::read_dir(repository().join("tests/conformance").join(stringify!($folder))).unwrap() {
                    let name = case.unwrap().file_name().into_string().unwrap().replace('-', "_");
                    assert!(listed.contains(&name.as_str()), "{name} is not listed");
                }
            )*
        }
    };
}

cases! {
    cases:
        agent_editor command_add config_options config_plugins config_removal event_subscribe hook_compaction
        hook_context hook_dispose hook_generate hook_http hook_model_request hook_order hook_permission
        hook_plugin_order hook_prompt hook_retry hook_retry_limits hook_shell hook_title hook_tool_after
        hook_tool_before hook_websocket integration_key integration_oauth lifecycle_reload lifecycle_unload
        mcp_editor mcp_stdio model_sources model_transform provider_editor provider_inactive
        provider_source_connection reference_editor rpc_call rpc_events session_command session_interrupt
        session_switch session_synthetic session_tool_invalid_input session_tool_snapshot session_tool_turn
        skill_editor storage_scan storage_scan_limits storage_values tool_names tool_update transform_dispose
        transform_order transform_reload v1_bash v1_chat_request v1_chat_transforms v1_compacting
        v1_config_command_events v1_loading v1_tool_define v1_tool_hooks vcs_custom vcs_git websearch_default
        worktree_strategy;
    adapter:
        auth_and_models client_calls config_layers event_shapes history_edits late_hooks spellings;
    faults:
        bad_edit exits killed never_settles prints reload_under_traffic spins transform_throws;
}
