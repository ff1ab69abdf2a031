//! Two servers on one PostgreSQL. Their plugin is `replicas/work.ts`.

mod sharing;
mod takeover;

use serde_json::{Value, json};

use crate::postgres::{Postgres, Relay};
use crate::project::{Project, Server, until};

const SESSION: &str = "/api/session/ses_1";

struct Pair {
    a: Server,
    b: Server,
    /// The way from `a` to the database.
    relay: Relay,
    project: Project,
    postgres: Postgres,
}

impl Pair {
    /// The session is made on `a`, which so has it.
    async fn start() -> Self {
        let (project, postgres) = (Project::new().await, Postgres::new().await);
        project.write(".opencode/plugins/work.ts", include_str!("../../../replicas/work.ts"));
        project
            .write("hookyard.jsonc", r#"{ "storage": { "url": "{env:DATABASE_URL}" } }"#)
            .copy("tests/conformance/kit", "kit");
        let relay = postgres.relay().await;
        let serve = async |name: &str, url: String| {
            let mut command = project.command(&["serve", "--port", "0"]);
            command.env("REPLICA", name).env("DATABASE_URL", url);
            project.serve_with(command).await
        };
        let (a, b) = tokio::join!(serve("a", relay.url.clone()), serve("b", postgres.url()));
        let session = json!({ "id": "ses_1", "title": "test", "model": { "providerID": "scripted", "id": "chat" } });
        succeed(&a, "/api/session", session).await;
        Self { a, b, relay, project, postgres }
    }

    fn steps(&self) -> String {
        self.project.read("steps.log").trim().replace('\n', " ")
    }

    async fn reaches(&self, step: &str) {
        until(step, async || self.steps().contains(step)).await;
    }

    fn release(&self) {
        self.project.write("release", "");
    }
}

async fn succeed(server: &Server, path: &str, body: Value) -> Value {
    let (status, mut answer) = server.post(path, body).await;
    assert!(status < 300, "{path}: {answer}\n{}", server.log());
    answer["data"].take()
}

async fn prompt(server: &Server, text: &str) {
    succeed(server, &format!("{SESSION}/prompt"), json!({ "text": text })).await;
}

/// Waits until the session is idle.
async fn outcome(server: &Server) -> Value {
    succeed(server, "/api/experimental/session/ses_1/wait", json!({})).await;
    server.get(SESSION).await.1["data"]["outcome"].take()
}

/// A client's event stream.
struct Listener(reqwest::Response, String);

impl Listener {
    async fn on(server: &Server) -> Self {
        Self(server.request("GET", "/api/event").send().await.unwrap(), String::new())
    }

    /// The data of the next event of this type.
    async fn next(&mut self, kind: &str) -> Value {
        loop {
            while let Some(end) = self.1.find('\n') {
                let line: String = self.1.drain(..=end).collect();
                let mut event: Value = line.strip_prefix("data:").map_or(Value::Null, |json| json.parse().unwrap());
                if event["type"] == kind {
                    return event["data"].take();
                }
            }
            let chunk = tokio::time::timeout(std::time::Duration::from_secs(60), self.0.chunk()).await;
            self.1.push_str(&String::from_utf8_lossy(&chunk.expect(kind).unwrap().unwrap()));
        }
    }
}
