//! The HTTP API, against a server that runs `http/fixture.ts`.

mod bodies;
mod connections;
mod fuzz;
mod guards;
mod unread_log;

use crate::project::{Project, Ran};

async fn project() -> Project {
    let project = Project::new().await;
    project.write(".opencode/plugins/fixture.ts", include_str!("../../../http/fixture.ts")).write(".env", "");
    project.copy("tests/conformance/kit", "kit").copy("tests/http", "http");
    project
}

#[tokio::test]
async fn opencodes_own_client_works() {
    let project = project().await;
    let server = project.serve().await;
    std::os::unix::fs::symlink(&project.toolchain.modules, project.dir.join("http/node_modules")).unwrap();
    let manifest: serde_json::Value = project.read("http/node_modules/@opencode/client/package.json").parse().unwrap();
    assert_eq!(manifest["version"], "2.5.1");

    let mut bun = project.program(&project.toolchain.bun);
    bun.args(["--no-install", "test", "--timeout=60000", "./http/client.test.ts"]).env("SERVER_URL", &server.url);
    let ran = Ran::from(bun.output().await.unwrap());
    assert!(ran.code == 0, "{}\nthe server's log:\n{}", ran.stderr, server.log());
}
