//! `hookyard run`, by itself and through a server.

use std::process::Stdio;

use rustix::process::Signal;

use super::project;
use crate::project::{Project, Ran, assert_contains, signal, until};

const WORK: &str =
    "await ctx.tool.transform((tools) => tools.add(directTool('work', async () => (note('ran'), 'worked'))))";
const ASK: &str = "await ctx.permission.hook('evaluate', (check) => void (check.effect = 'ask'))";

#[tokio::test]
async fn the_answer_goes_to_stdout_and_the_calls_to_stderr_with_or_without_a_server() {
    let project =
        project("[{ text: 'Working.', calls: [{ name: 'work', input: { on: 'it' } }] }, 'Done.']", WORK).await;
    let alone = project.run(&["run", "go"], "").await;
    let server = project.serve().await;
    for ran in [alone, project.run(&["run", "go", "--model", "scripted/chat"], "").await] {
        assert_eq!((ran.code, &*ran.stdout), (0, "Working.\nDone.\n"), "{ran:?}");
        assert_contains(ran.stderr, r#"> work {"on":"it"}"#);
    }
    assert_eq!(server.get("/api/session").await.1["data"].as_array().unwrap().len(), 2);
}

#[tokio::test]
async fn with_no_model_it_says_how_to_add_one_and_that_advice_holds() {
    let project = Project::new().await;
    let ran = project.run(&["run", "go"], "").await;
    assert_eq!(ran.code, 2, "{ran:?}");
    project.write("opencode.json", &ran.stderr[ran.stderr.find('{').unwrap()..]);
    assert_eq!(project.serve().await.get("/api/model").await.1["data"][0]["id"], "my-model");
}

#[tokio::test]
async fn the_exit_code_says_who_failed() {
    let hook = "await ctx.session.hook('context', ({ messages }) => { if (messages[0].content[0].text === 'throw') throw new Error('no') })";
    let project = project("[{ status: 401 }]", hook).await;
    for (arguments, code, cause) in [
        (&["run", "go"][..], 1, "scripted failure"),
        (&["run", "go", "--model", "scripted/absent"], 2, "absent"),
        (&["run", "throw"], 3, "plugin \"case\""),
    ] {
        let ran = project.run(arguments, "").await;
        assert_eq!(ran.code, code, "{ran:?}");
        assert_contains(ran.stderr, cause);
    }
}

#[tokio::test]
async fn off_a_terminal_what_needs_permission_is_refused() {
    let project = project("[{ calls: [{ name: 'work' }] }]", &format!("{WORK}\n{ASK}")).await;
    assert_contains(project.run(&["run", "go"], "y\n").await.stderr, "nobody to ask");
    assert_eq!(project.read("notes"), "");
}

#[tokio::test]
async fn ctrl_c_interrupts_the_session_with_or_without_a_server() {
    let hang = "await ctx.tool.transform((tools) => tools.add(directTool('hang', () => (note('began'), new Promise(() => {})))))";
    let project = project("[{ calls: [{ name: 'hang' }] }]", hang).await;
    let interrupt = async |run: usize| {
        let child = project.command(&["run", "go"]).stderr(Stdio::piped()).spawn().unwrap();
        until("the tool", async || project.read("notes").lines().count() == run).await;
        signal(child.id().unwrap(), Signal::INT);
        let ran = Ran::from(child.wait_with_output().await.unwrap());
        assert_eq!(ran.code, 130, "{ran:?}");
    };
    interrupt(1).await;
    let server = project.serve().await;
    interrupt(2).await;
    let sessions = server.get("/api/session").await.1;
    assert_eq!([0, 1].map(|at| sessions["data"][at]["outcome"].as_str()), [Some("interrupted"); 2]);
}
