//! `docs/compatibility.md` against the packages' type declarations, and against what plugins are given.

use std::collections::{BTreeMap, BTreeSet};

use hookyard::install::Progress;

use crate::project::{Project, Ran, repository, until};

/// Whether each member in the page's tables is there. A row's first cell has its prefix, and the second its members.
fn listed() -> BTreeMap<String, bool> {
    let page = std::fs::read_to_string(repository().join("docs/compatibility.md")).unwrap();
    let mut members = BTreeMap::new();
    for row in page.lines().map(|line| line.split('|').map(str::trim).collect::<Vec<_>>()) {
        let ["", prefix, names, state @ ("working" | "different" | "missing"), note, ""] = row[..] else { continue };
        assert!(state != "different" || !note.is_empty(), "{names} does not say how it differs");
        for name in names.split('`').skip(1).step_by(2) {
            let member = format!("{}{name}", prefix.trim_matches('`'));
            assert!(members.insert(member.clone(), state != "missing").is_none(), "{member} is listed twice");
        }
    }
    members
}

#[tokio::test]
async fn the_page_lists_exactly_what_the_packages_declare() {
    let project = Project::new().await;
    let typescript = project.toolchain.package("typescript@5.9.3", false, &Progress::default()).await.unwrap();
    let mut bun = project.program(&project.toolchain.bun);
    bun.args([&repository().join("tests/tests/e2e/v1/members.ts"), &typescript.folder, &project.toolchain.modules]);
    let ran = Ran::from(bun.output().await.unwrap());
    assert_eq!(ran.code, 0, "{ran:#?}");
    let declared: BTreeSet<_> = ran.stdout.lines().map(str::to_owned).collect();
    pretty_assertions::assert_eq!(listed().into_keys().collect::<BTreeSet<_>>(), declared);
}

#[tokio::test]
async fn the_page_calls_missing_exactly_the_calls_and_hooks_that_are() {
    let (project, listed) = (Project::new().await, listed());
    project.write("members.json", serde_json::json!(Vec::from_iter(listed.keys())).to_string());
    project.copy("tests/tests/e2e/v1/probes", ".opencode");
    let runtime = project.runtime().start().await.unwrap();
    let mut found = BTreeMap::<String, bool>::new();
    for file in ["v1.json", "v2.json"] {
        let read = || serde_json::from_str::<BTreeMap<String, bool>>(&project.read(file));
        until(file, async || read().is_ok()).await;
        found.extend(read().unwrap());
    }
    // Registering a hook that does not exist succeeds, with a warning.
    let warnings = runtime.plugin().list().into_iter().flat_map(|plugin| plugin.warnings).collect::<String>();
    for (member, is_there) in &mut found {
        *is_there &= member.strip_prefix("hook:").is_none_or(|hook| !warnings.contains(&format!("no hook \"{hook}\"")));
    }
    runtime.shutdown().await;

    assert!(found.len() > 250, "only {} members were probed", found.len());
    found.retain(|member, is_there| listed[member] != *is_there);
    assert_eq!(found, BTreeMap::new(), "the page is wrong about these");
}
