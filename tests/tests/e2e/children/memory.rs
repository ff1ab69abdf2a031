use crate::project::{Project, assert_contains, is_alive, until};

/// A program that notes its id, and then holds 300 MB for half a minute.
const HOG: &str = r#"
    require("node:fs").writeFileSync("hog", String(process.pid))
    globalThis.kept = Buffer.alloc(3e8, 1)
    await Bun.sleep(30_000)"#;

/// A project whose plugin runs `spawn` at its first setup.
async fn project(memory_mb: u32, spawn: &str) -> Project {
    let project = Project::new().await;
    let setup = format!(
        r#"await ctx.tool.hook("execute.before", () => {{}})
        if (!require("node:fs").existsSync("hog")) {spawn}"#
    );
    project.plugin("parent", &setup).write("hog.ts", HOG);
    project.write("hookyard.jsonc", format!(r#"{{ "defaults": {{ "memoryMb": {memory_mb} }} }}"#));
    project
}

async fn counts_and_is_killed(spawn: &str) {
    let project = project(200, spawn).await;
    let server = project.serve().await;
    until("the plugin is restarted", async || server.status("parent").await["restarts"] == 1).await;
    assert_contains(server.log(), "over the limit of 200 MB");
    let hog = project.read("hog").parse().unwrap();
    until("the child has ended", async || !is_alive(hog)).await;
}

#[tokio::test]
async fn a_grandchild_counts() {
    counts_and_is_killed(r#"Bun.spawn(["sh", "-c", '"$0" hog.ts; true', process.execPath])"#).await;
}

#[tokio::test]
async fn a_member_of_the_group_counts_after_its_parent_has_ended() {
    counts_and_is_killed(r#"Bun.spawn(["sh", "-c", '"$0" hog.ts &', process.execPath])"#).await;
}

#[tokio::test]
async fn a_child_in_a_group_of_its_own_counts() {
    counts_and_is_killed(r#"Bun.spawn([process.execPath, "hog.ts"], { detached: true })"#).await;
}

#[tokio::test]
async fn the_status_shows_the_sum_for_that_plugin_alone() {
    let project = project(1000, r#"Bun.spawn([process.execPath, "hog.ts"])"#).await;
    project.plugin("other", r#"await ctx.tool.hook("execute.before", () => {})"#);
    let server = project.serve().await;
    let memory = async |id| server.status(id).await["memoryBytes"].as_u64().unwrap();
    until("the child is counted", async || memory("parent").await > 300_000_000).await;
    assert!(memory("other").await < 200_000_000);
}
