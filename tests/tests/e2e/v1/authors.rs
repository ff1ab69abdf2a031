//! The starters that `hookyard new` writes, the examples of `docs/plugins.md`, and the helper for Rust tests.

use hookyard::prelude::*;
use hookyard::testing::Trial;
use serde_json::json;

use crate::project::{Project, Ran, assert_contains, repository};

const FLAVOURS: [(&str, &str); 4] =
    [("promise", "promise.ts"), ("effect", "effect.ts"), ("v1", "v1.ts"), ("rust", "rust/main.rs")];

fn starter(file: &str) -> String {
    std::fs::read_to_string(repository().join("runtime/cli/starter").join(file)).unwrap()
}

#[tokio::test]
async fn each_starter_passes_check_and_fire_as_it_is() {
    for (flavour, file) in FLAVOURS {
        let project = Project::new().await;
        assert_eq!(project.run(&["new", "lease", "--flavour", flavour], "").await.code, 0);
        let written = if flavour == "rust" { "lease/src/main.rs" } else { ".opencode/plugins/lease.ts" };
        assert_eq!(project.read(written), starter(file).replace("\"starter\"", "\"lease\""));
        let run = async |arguments: &[&str]| {
            let mut command = project.command(arguments);
            Ran::from(command.envs((flavour == "rust").then_some(("AS_STARTER", "1"))).output().await.unwrap())
        };
        let checked = run(&["check", "--json"]).await;
        assert_eq!((checked.code, &checked.json()["plugins"][0]["flavour"]), (0, &json!(flavour)), "{checked:#?}");

        let fire = ["fire", "tool.execute.before", "--event", ".opencode/events/lease.json"];
        assert_eq!(run(&fire).await.json()["data"]["input"]["command"], "git push --force-with-lease");
        project.write(fire[3], r#"{ "tool": "shell", "input": { "command": "git commit --no-verify" } }"#);
        let refused = run(&fire).await;
        assert_eq!((refused.code, &refused.json()["error"]["message"]), (1, &json!("hooks may not be skipped")));
    }
}

#[tokio::test]
async fn new_overwrites_nothing_and_takes_no_path_for_a_name() {
    let project = Project::new().await;
    project.write(".opencode/plugins/mine.ts", "my work");
    for (name, cause) in [("mine", "exists"), ("../out", "letters, digits")] {
        let ran = project.run(&["new", name], "").await;
        assert_eq!(ran.code, 2);
        assert_contains(ran.stderr, cause);
    }
    assert_eq!(project.read(".opencode/plugins/mine.ts"), "my work");
    assert!(!project.dir.join(".opencode/events").exists());
}

#[test]
fn every_example_in_the_manual_is_from_a_starter() {
    let page = std::fs::read_to_string(repository().join("docs/plugins.md")).unwrap();
    let blocks = page.split("```").skip(1).step_by(2);
    let examples: Vec<_> =
        blocks.filter_map(|block| block.strip_prefix("ts\n").or(block.strip_prefix("rust\n"))).collect();
    let starters = FLAVOURS.map(|(_, file)| starter(file));
    assert!(examples.len() >= starters.len());
    for example in examples {
        assert!(starters.iter().any(|starter| starter.contains(example)), "no starter has:\n{example}");
    }
}

#[tokio::test]
async fn a_trial_gives_a_plugin_its_options_and_shows_its_tools_and_problems() {
    async fn plugin(ctx: Context) -> Result<()> {
        let word = ctx.settings().options["word"].as_str().unwrap().to_owned();
        ctx.warn("it is only a test");
        let tool = Tool::new("say", "Says a word", move |_: hookyard::Object, _| std::future::ready(Ok(word.clone())));
        let add = ctx.tool().transform(move |tools| {
            tools.add(tool.clone());
            Ok(())
        });
        add.await?;
        Ok(())
    }
    let trial = Trial::with_options(plugin, [("word".to_owned(), json!("hello"))].into_iter().collect()).await.unwrap();
    assert_eq!(json!(trial.call("say", json!({})).await.unwrap())["content"][0]["text"], "hello");
    assert_eq!(trial.problems(), ["it is only a test"]);
}
