use super::*;

fn read(text: &str, hook: Option<&str>) -> Result<Vec<Case>, String> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("events.jsonl"), text).unwrap();
    Case::from_file(
        &folder.path().join("events.jsonl"),
        &hookyard::hook::built_in(),
        hook.map(|hook| hookyard::hook::built_in().find(hook).unwrap()),
    )
    .map_err(|error| error.to_string().replace(&format!("{}/", folder.path().display()), ""))
}

const RECORDED: &str = r#"{"hook":"tool.execute.before","event":{"tool":"read","input":{}}}
{"hook":"shell.create.before","event":{"command":"ls"}}
{"hook":"tool.execute.before","event":{"tool":"write","input":{}}}
"#;

#[tokio::test]
async fn recorded_events_are_sent_in_turn_down_their_own_chains() {
    let no_writes = plugin("guard", |call| if call.tool == "write" { Err(ToolError::new("no")) } else { Ok(()) });
    let report =
        at(200.0, 200).run(&start(vec![no_writes]).await, &read(RECORDED, None).unwrap(), &drop).await.unwrap();
    let runs: Vec<_> = report.runs.iter().map(|run| (&*run.hook, run.figures.passed, run.figures.rejected)).collect();
    assert_eq!(runs, [("tool.execute.before", 10, 10), ("shell.create.before", 20, 0)]);
    assert_eq!((report.total.sent, report.total.failed, report.total.stages[0].outcomes["rejected"]), (40, 0, 10));
}

#[tokio::test]
async fn with_no_hook_named_every_chain_that_has_a_stage_is_tested() {
    let retry =
        Spec::new("retry", async |ctx: Context| Ok(ctx.hooks().hook(SessionRetry, |_| Ok(())).await.map(drop)?));
    let target = start(vec![slow("guard", ms(0)), retry]).await;
    let cases = Case::for_plugins(&target.plugins().await.unwrap());
    let runs = at(100.0, 100).run(&target, &cases, &drop).await.unwrap().runs;
    let expected = ["small", "medium", "large"].map(|size| format!("tool.execute.before, {size}"));
    assert_eq!(
        runs.iter().map(|run| run.title()).collect::<Vec<_>>(),
        [&expected[..], &["session.retry, small".into()]].concat()
    );
}

#[test]
fn one_event_may_span_lines() {
    assert_eq!(read("{\n  \"command\": \"ls\"\n}", Some("shell.create.before")).unwrap().len(), 1);
}

#[test]
fn a_file_saved_on_windows_is_read() {
    assert_eq!(read(&format!("\u{feff}{}", RECORDED.replace('\n', "\r\n")), None).unwrap().len(), 2);
}

#[test]
fn a_bad_file_is_refused_with_the_line_and_the_cause() {
    let problem = |text, hook| read(text, hook).err().unwrap();
    let lacks_a_field = problem("{\"command\":\"ls\"}\n\n{\"cwd\":\".\"}", Some("shell.create.before"));
    assert!(lacks_a_field.starts_with("events.jsonl:3: malformed shell.create.before event: missing field `command`"));
    assert!(problem("{\"command\":\"ls\"}", None).starts_with("events.jsonl:1: this event does not say which hook"));
    assert!(problem("{\"command\":\"ls\"}\n{oops", Some("shell.create.before")).contains("line 2"));
    assert_eq!(problem(RECORDED, Some("session.retry")), "events.jsonl: it has no event of session.retry");
}
