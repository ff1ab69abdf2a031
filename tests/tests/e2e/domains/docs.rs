//! The examples on the page of domains are loaded as plugins, so that they cannot rot.

use hookyard::plugin::State;

use super::{shell, warnings};
use crate::project::Project;

const PAGE: &str = include_str!("../../../../docs/domains.md");

fn blocks(language: &str) -> impl Iterator<Item = &'static str> {
    PAGE.split("```").skip(1).step_by(2).filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

#[tokio::test]
async fn every_script_example_loads_without_a_warning() {
    let project = Project::new().await;
    shell(&project.dir, "git init -qb main; git commit -qm one --allow-empty");
    let examples: String = blocks("ts").map(|example| format!("{{\n{example}}}\n")).collect();
    let imports = r#"import { Model, Provider, Rpc } from "@opencode/plugin""#;
    project.write(
        ".opencode/plugins/page.ts",
        format!("{imports}\nexport default {{ id: 'page', async setup(ctx) {{\n{examples}}} }}"),
    );
    let runtime = project.runtime().start().await.unwrap();

    assert_eq!(warnings(&runtime), "");
    let page = runtime.plugin().list().into_iter().find(|plugin| plugin.id == "page").unwrap();
    assert_eq!((page.state, page.restarts), (State::Active, 0));
    for domain in
        hookyard::domain::NamedDomain::all(&runtime).map(|domain| domain.name()).filter(|name| *name != "driver")
    {
        assert!(page.registered.contains(&format!("transform {domain}")), "there is no example for {domain}");
    }
}

#[tokio::test]
async fn every_config_example_is_valid() {
    for example in blocks("jsonc") {
        let project = Project::new().await;
        let runtime = project.write("opencode.jsonc", example).runtime().start().await.unwrap();
        assert_eq!(warnings(&runtime), "");
    }
}
