//! schemathesis, on the OpenAPI document that the server gives.

use std::path::PathBuf;

use tokio::process::Command;

use crate::project::{PASSWORD, Ran, cache};

const VERSION: &str = "4.32.5";

async fn install() -> PathBuf {
    let folder = cache().join(format!("schemathesis-{VERSION}"));
    let program = folder.join("bin/schemathesis");
    if !program.exists() {
        assert!(Command::new("python3").args(["-m", "venv"]).arg(&folder).status().await.unwrap().success());
        let mut pip = Command::new(folder.join("bin/pip"));
        assert!(
            pip.args(["install", "--quiet", &format!("schemathesis=={VERSION}")]).status().await.unwrap().success()
        );
    }
    program
}

#[tokio::test]
async fn no_input_causes_a_server_error_or_an_answer_that_the_document_does_not_describe() {
    let project = super::project().await;
    project.write(".opencode/plugins/harmless.ts", project.read("http/harmless.ts"));
    let server = project.write("opencode.json", r#"{ "permission": { "bash": "deny" } }"#).serve().await;
    for (path, left) in [("/api/tool", vec!["nod"]), ("/api/provider", vec![])] {
        let listed = server.get(path).await.1["data"].take();
        assert_eq!(Vec::from_iter(listed.as_array().unwrap().iter().map(|entry| &entry["id"])), left);
    }

    let mut fuzzer = project.program(install().await);
    fuzzer.env("SCHEMATHESIS_HOOKS", project.dir.join("http/confine.py"));
    fuzzer.args(["run", &format!("{}/openapi.json", server.url), "--auth", &format!("opencode:{PASSWORD}")]);
    fuzzer.args(["--seed=8", "--max-examples=15", "--phases=coverage,fuzzing", "--max-redirects=0", "--warnings=off"]);
    fuzzer.args(["--suppress-health-check=all", "--generation-database=none", "--no-shrink"]);
    fuzzer.arg("--checks=not_a_server_error,content_type_conformance,response_schema_conformance,ignored_auth");
    // The event stream has no end.
    let ran = Ran::from(fuzzer.arg("--exclude-path=/api/event").output().await.unwrap());

    assert!(ran.code == 0, "{}{}\nthe server's log:\n{}", ran.stdout, ran.stderr, server.log());
    assert!(!server.log().contains("panicked"), "{}", server.log());
}
