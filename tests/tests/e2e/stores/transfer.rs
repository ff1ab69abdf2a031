//! `hookyard storage`.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::*;
use crate::project::{Project, Server, assert_contains};

async fn storage(project: &Project, arguments: &str) -> (i32, String) {
    let ran = project.run(&Vec::from_iter(["storage"].into_iter().chain(arguments.split(' '))), "").await;
    (ran.code, ran.stdout + &ran.stderr)
}

async fn add_session(server: &Server, id: &str) {
    assert_eq!(server.post("/api/session", json!({ "id": id, "title": id })).await.0, 200);
}

async fn titles(server: &Server) -> Vec<String> {
    let sessions = server.get("/api/session?order=asc").await.1;
    sessions["data"].as_array().unwrap().iter().map(|info| info["title"].as_str().unwrap().into()).collect()
}

#[tokio::test]
async fn a_store_moves_from_the_disk_to_postgres_and_back() {
    let (project, postgres) = (Project::new().await, Postgres::new().await);
    let mut server = project.serve().await;
    add_session(&server, "ses_disk").await;
    assert_eq!(storage(&project, "export from-disk").await, (0, String::new()));
    assert_eq!(project.dir.join("from-disk").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_contains(storage(&project, "export from-disk").await.1, "it exists already");
    server.stop().await;

    project.write("hookyard.jsonc", json!({ "storage": { "url": postgres.url() } }).to_string());
    let mut server = project.serve().await;
    assert_eq!(storage(&project, "import from-disk").await, (0, "imported 2 entries\n".into()));
    add_session(&server, "ses_postgres").await;
    assert_eq!(titles(&server).await, ["ses_disk", "ses_postgres"]);
    assert_contains(storage(&project, "import from-disk --replace").await.1, "stop the server first");
    assert_contains(storage(&project, "import from-disk --replace --data unused").await.1, "stop all replicas first");
    server.stop().await;
    assert_eq!(storage(&project, "export from-postgres").await.0, 0);

    project.write("hookyard.jsonc", "{}");
    assert_eq!(storage(&project, "import from-postgres").await.0, 0);
    assert_eq!(titles(&project.serve().await).await, ["ses_disk", "ses_postgres"]);
}

#[tokio::test]
async fn a_running_server_says_why_it_refuses_an_import() {
    let project = Project::new().await;
    assert_contains(storage(&project, "export nothing").await.1, "nothing has been stored");
    let mut server = project.serve().await;
    add_session(&server, "ses_old").await;
    storage(&project, "export backup").await;
    server.request("PATCH", "/api/session/ses_old").json(&json!({ "title": "new" })).send().await.unwrap();
    project.write("garbage", "garbage\n".repeat(4 << 20));

    for (file, cause) in [("backup", "nothing was imported"), ("garbage", "line 1 of the export")] {
        let (code, said) = storage(&project, &format!("import {file}")).await;
        assert_eq!(code, 2, "{said}");
        assert_contains(said, cause);
    }
    assert_eq!(titles(&server).await, ["new"]);

    server.stop().await;
    project.write("backup", project.read("backup").replace('\n', "\r\n\r\n"));
    assert_eq!(storage(&project, "import backup --replace").await.0, 0);
    assert_eq!(titles(&project.serve().await).await, ["ses_old"]);
}
