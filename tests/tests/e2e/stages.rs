//! The rules of `docs/semantics.md` for hook chains, each on every kind of stage.

use std::fs::remove_file;
use std::time::Duration;

use hookyard::StartError;
use hookyard::hook::events::{Idle, ShellCommand};
use hookyard::plugin::{Control, State, Supervision};
use hookyard::prelude::*;

use crate::guard::*;
use crate::project::{Project, assert_contains, until};

const ALL: &str = "first guard last";

fn guard(kind: ErrorKind) -> (ErrorKind, String) {
    (kind, "guard".into())
}

async fn until_entered(project: &Project) {
    until("the call is in the guard", async || project.dir.join("entered").exists()).await;
}

async fn until_waiting(runtime: &Runtime, calls: usize) {
    until("calls are waiting", async || {
        hookyard::hook::built_in().find("tool.execute.before").unwrap().waiting(runtime) == calls
    })
    .await;
}

for_each_kind!(stages_run_in_plugin_order_and_later_ones_follow);
async fn stages_run_in_plugin_order_and_later_ones_follow(kind: Kind) {
    let (_project, runtime) = start(kind, "").await;
    let late = runtime
        .tool()
        .hook(ExecuteBefore, |call| Ok(call.input = format!("{} late", call.input.as_str().unwrap()).into()));
    let late = late.await.unwrap();
    runtime.control("guard", Control::Restart).await.unwrap();
    assert_eq!(send(&runtime, "read").await.unwrap(), "first guard last late");
    late.dispose().await.unwrap();
    late.dispose().await.unwrap();
    assert_eq!(send(&runtime, "read").await.unwrap(), ALL);
}

for_each_kind!(a_throw_rejects_in_execute_before_and_errors_elsewhere);
async fn a_throw_rejects_in_execute_before_and_errors_elsewhere(kind: Kind) {
    let (_project, runtime) = start(kind, "").await;
    let refusal = send(&runtime, "forbidden").await.unwrap_err();
    assert_eq!(
        (refusal.kind(), refusal.plugin(), refusal.message()),
        (ErrorKind::Rejected, Some("guard"), "forbidden")
    );
    assert_eq!(
        blame(runtime.hooks().run(CreateBefore, &mut ShellCommand::new("forbidden")).await),
        guard(ErrorKind::Errored)
    );

    let guard = status(&runtime, "guard");
    assert_eq!((guard.state, guard.restarts), (State::Active, 0));
    assert_eq!(guard.hooks["tool.execute.before"].outcomes["rejected"], 1);
    assert_eq!(guard.hooks["shell.create.before"].outcomes["errored"], 1);
    assert_eq!(status(&runtime, "last").hooks["tool.execute.before"].calls, 0);
}

for_each_kind!(a_crash_fails_its_call_and_the_next_meets_the_new_instance);
async fn a_crash_fails_its_call_and_the_next_meets_the_new_instance(kind: Kind) {
    let (_project, runtime) = start(kind, "").await;
    assert_eq!(blame(send(&runtime, "crash").await), guard(ErrorKind::Crashed));
    assert_eq!(blame(send(&runtime, "forbidden").await), guard(ErrorKind::Rejected));
    assert_eq!(send(&runtime, "read").await.unwrap(), ALL);
    assert_eq!(["first", "guard", "last"].map(|id| status(&runtime, id).restarts), [0, 1, 0]);
}

for_each_kind!(calls_wait_for_a_restart_while_other_chains_carry_on);
async fn calls_wait_for_a_restart_while_other_chains_carry_on(kind: Kind) {
    let (project, runtime) = start(kind, "").await;
    project.write("slow", "");
    send(&runtime, "crash").await.unwrap_err();
    let (allowed, forbidden) = (send_in_background(&runtime, "read"), send_in_background(&runtime, "forbidden"));
    until_waiting(&runtime, 2).await;
    runtime.hooks().run(SessionIdle, &mut serde_json::from_str::<Idle>("{}").unwrap()).await.unwrap();

    remove_file(project.dir.join("slow")).unwrap();
    assert_eq!(allowed.await.unwrap().unwrap(), ALL);
    assert_eq!(blame(forbidden.await.unwrap()), guard(ErrorKind::Rejected));
}

for_each_kind!(waiting_is_bounded_in_time_and_in_number);
async fn waiting_is_bounded_in_time_and_in_number(kind: Kind) {
    let project = Project::new().await;
    let runtime =
        guarded(&project, kind, "", Supervision { patience: Duration::from_secs(3), ..brisk() }).start().await.unwrap();
    project.write("slow", "");
    send(&runtime, "crash").await.unwrap_err();
    let outcomes = futures::future::join_all((0..4100).map(|_| send(&runtime, "read"))).await.into_iter().map(blame);
    let (overloaded, timed_out): (Vec<_>, Vec<_>) =
        outcomes.partition(|outcome| *outcome == guard(ErrorKind::Overloaded));
    assert_eq!(overloaded.len(), 4);
    assert!(timed_out.iter().all(|outcome| *outcome == guard(ErrorKind::Unavailable)), "{:?}", timed_out[0]);

    remove_file(project.dir.join("slow")).unwrap();
    until_state(&runtime, "guard", State::Active).await;
    assert_eq!(send(&runtime, "read").await.unwrap(), ALL);
}

for_each_kind!(five_crashes_fail_the_plugin_until_a_retry_succeeds);
async fn five_crashes_fail_the_plugin_until_a_retry_succeeds(kind: Kind) {
    let project = Project::new().await;
    let supervision = Supervision { backoff: Duration::from_millis(20), retry: Duration::from_millis(500), ..brisk() };
    let runtime = guarded(&project, kind, "", supervision).start().await.unwrap();
    project.write("broken", "");
    let began = std::time::Instant::now();
    send(&runtime, "crash").await.unwrap_err();
    let refusal = send(&runtime, "read").await.unwrap_err();
    assert!(began.elapsed() >= Duration::from_millis(20 + 40 + 80), "it did not back off");
    assert_eq!((refusal.kind(), refusal.plugin()), (ErrorKind::Unavailable, Some("guard")));
    assert_contains(refusal, "the setup is broken");
    until_state(&runtime, "guard", State::Failed).await;
    assert!(runtime.readiness().await.is_err());

    remove_file(project.dir.join("broken")).unwrap();
    until_state(&runtime, "guard", State::Active).await;
    assert_eq!(send(&runtime, "read").await.unwrap(), ALL);
    runtime.readiness().await.unwrap();
}

for_each_kind!(a_required_plugin_that_cannot_start_fails_the_start);
async fn a_required_plugin_that_cannot_start_fails_the_start(kind: Kind) {
    let project = Project::new().await;
    project.write("broken", "");
    let error = guarded(&project, kind, "", brisk()).start().await.unwrap_err();
    assert!(matches!(error, StartError::Plugin(_)));
    assert_contains(error, "plugin \"guard\" cannot start: setup failed: the setup is broken");
}

for_each_kind!(nothing_is_admitted_until_all_have_started);
async fn nothing_is_admitted_until_all_have_started(kind: Kind) {
    let project = Project::new().await;
    project.write("slow", "");
    let runtime = guarded(&project, kind, "", brisk()).build().await.unwrap();
    let early = send_in_background(&runtime, "forbidden");
    let finish_setup = async {
        until_waiting(&runtime, 1).await;
        remove_file(project.dir.join("slow")).unwrap();
    };
    tokio::join!(runtime.start(), finish_setup).0.unwrap();
    assert_eq!(blame(early.await.unwrap()), guard(ErrorKind::Rejected));
}

for_each_kind!(an_optional_plugin_is_skipped_with_its_edits_but_its_rejection_stands);
async fn an_optional_plugin_is_skipped_with_its_edits_but_its_rejection_stands(kind: Kind) {
    let (project, runtime) = start(kind, r#""optional": true"#).await;
    assert_eq!(blame(send(&runtime, "forbidden").await), guard(ErrorKind::Rejected));
    let mut command = ShellCommand::new("forbidden");
    runtime.hooks().run(CreateBefore, &mut command).await.unwrap();
    assert_eq!(command.shell, "/bin/sh");

    project.write("broken", "");
    assert_eq!(send(&runtime, "crash").await.unwrap(), "first last");
    assert_eq!(send(&runtime, "forbidden").await.unwrap(), "first last");
    until_state(&runtime, "guard", State::Failed).await;
    runtime.readiness().await.unwrap();
}

for_each_kind!(a_late_stage_fails_its_call_and_is_restarted_only_if_it_hangs: inline_async Async, mailbox Mailbox, worker Worker);
async fn a_late_stage_fails_its_call_and_is_restarted_only_if_it_hangs(kind: Kind) {
    let (project, runtime) = start(kind, r#""deadlineMs": 1500"#).await;
    project.write("waiting", "");
    assert_eq!(blame(send(&runtime, "wait").await), guard(ErrorKind::Late));
    if kind == Kind::Mailbox {
        until("its blocked actor is replaced", async || status(&runtime, "guard").restarts == 1).await;
    }
    assert_eq!(send(&runtime, "read").await.unwrap(), ALL);
    assert_eq!(status(&runtime, "guard").restarts, u64::from(kind == Kind::Mailbox));
    remove_file(project.dir.join("waiting")).unwrap();
}

for_each_kind!(a_stop_lets_calls_finish_then_finalizes_and_opens_the_chain);
async fn a_stop_lets_calls_finish_then_finalizes_and_opens_the_chain(kind: Kind) {
    let (project, runtime) = start(kind, "").await;
    project.write("waiting", "");
    let in_flight = send_in_background(&runtime, "wait");
    until_entered(&project).await;
    let finish = async {
        let stages = || hookyard::hook::built_in().find("tool.execute.before").unwrap().plugins(&runtime);
        until("its stage is withdrawn", async || stages() == ["first", "last"]).await;
        assert_eq!(send(&runtime, "forbidden").await.unwrap(), "first last");
        assert_eq!(project.read("journal"), "");
        remove_file(project.dir.join("waiting")).unwrap();
    };
    tokio::join!(runtime.control("guard", Control::Stop), finish).0.unwrap();
    assert_eq!(in_flight.await.unwrap().unwrap(), ALL);
    assert_eq!(project.read("journal"), "finalized\n");

    runtime.control("guard", Control::Start).await.unwrap();
    assert_eq!(send(&runtime, "read").await.unwrap(), ALL);
}

for_each_kind!(a_shutdown_cancels_calls_after_the_grace_and_says_so: inline_async Async, mailbox Mailbox, worker Worker);
async fn a_shutdown_cancels_calls_after_the_grace_and_says_so(kind: Kind) {
    let project = Project::new().await;
    let runtime = guarded(&project, kind, "", Supervision { grace: Duration::from_millis(700), ..brisk() })
        .start()
        .await
        .unwrap();
    project.write("waiting", "");
    let in_flight = send_in_background(&runtime, "wait");
    until_entered(&project).await;
    assert_contains(runtime.shutdown().await.join("\n"), "plugin \"guard\": calls still under way");
    assert!(in_flight.await.unwrap().is_err());
    assert_eq!(blame(send(&runtime, "read").await).0, ErrorKind::Unavailable);
    assert_eq!(project.read("journal"), "finalized\n");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_inline_stage_that_blocks_is_reported_by_name() {
    let (project, runtime) = start(Kind::Sync, "").await;
    project.write("waiting", "");
    let blocked = send_in_background(&runtime, "wait");
    // The blocked thread may be the one that drives tokio's timers.
    while !status(&runtime, "guard").warnings.iter().any(|warning| warning.contains("has blocked a thread")) {
        std::thread::sleep(Duration::from_millis(20));
    }
    remove_file(project.dir.join("waiting")).unwrap();
    assert_eq!(blocked.await.unwrap().unwrap(), ALL);
}
