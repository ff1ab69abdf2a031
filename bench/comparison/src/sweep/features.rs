//! What is timed. The sizes here and in `bench/workloads/sweep` are the usual ones, times the scale.

use serde_json::{Value, json};

/// The session that has a history.
pub const SESSION: &str = "ses_history";

/// How a feature is reached.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// A call of the plugin context.
    Operation,
    /// An event down a chain.
    Hook,
    /// A whole tool call.
    Tool,
    /// A command, whose input is its arguments.
    Command,
}

pub struct Feature {
    pub kind: Kind,
    pub name: &'static str,
    /// What grows with the scale, at its usual size.
    pub usual: &'static str,
    pub input: Value,
}

pub fn all(scale: usize) -> Vec<Feature> {
    use Kind::{Command, Hook, Operation, Tool};
    let text = |bytes: usize| "let line = \"text\";\n\n".repeat(bytes * scale / 20);
    let write = json!({ "path": "./out.ts", "content": text(16_000) });
    let outcome = json!({ "tool": "read", "input": {}, "status": "completed", "result": { "content": text(16_000) } });
    let env: hookyard::Object = (0..40 * scale).map(|n| (format!("SETTING_{n}"), "/usr/local/share".into())).collect();
    let message = json!({ "role": "user", "content": [{ "type": "text", "text": text(2000 / scale) }] });
    let request = json!({ "url": "https://example.invalid/", "method": "POST", "body": text(200_000) });
    let (none, session) = (json!({}), json!({ "sessionID": SESSION }));
    let features = [
        (Hook, "tool.execute.before", "16 kB", json!({ "tool": "write", "input": write })),
        (Hook, "tool.execute.after", "16 kB", outcome),
        (Hook, "shell.create.before", "40 variables", json!({ "command": "ls", "env": env })),
        (Hook, "session.context", "100 messages", json!({ "messages": vec![message; 100 * scale] })),
        (Hook, "session.http.request", "200 kB", json!({ "request": request })),
        (Tool, "tool0", "of 50 script tools", none.clone()),
        (Tool, "read", "of 200 files", json!({ "path": "src/part1.ts" })),
        (Tool, "write", "16 kB", write.clone()),
        (Tool, "glob", "200 files", json!({ "pattern": "*.rs" })),
        (Tool, "grep", "200 files", json!({ "pattern": "absent\\d+" })),
        (Tool, "shell", "10 arguments", json!({ "command": format!("true{}", " src/part1.ts".repeat(10 * scale)) })),
        (Operation, "agent.get", "of 10 agents", json!({ "agentID": "agent9" })),
        (Operation, "agent.list", "10 agents", none.clone()),
        (Operation, "command.list", "50 commands", none.clone()),
        (Operation, "integration.list", "100 integrations", none.clone()),
        (Operation, "model.default", "of 500 models", none.clone()),
        (Operation, "model.list", "500 models", none.clone()),
        (Operation, "provider.list", "10 providers", none.clone()),
        (Operation, "reference.list", "10 references", none.clone()),
        (Operation, "skill.list", "50 skills", none.clone()),
        (Operation, "tool.list", "50 tools", none.clone()),
        (Operation, "rpc.call", "16 kB", json!({ "rpcID": "sweep", "method": "echo", "input": write })),
        (Operation, "websearch.query", "10 pages", json!({ "query": "text" })),
        (Operation, "vcs.branch.list", "10 branches", none.clone()),
        (Operation, "vcs.status", "20 files", none.clone()),
        (Operation, "vcs.diff", "20 files", json!({ "mode": "working" })),
        (Operation, "storage.set", "16 kB", json!({ "key": "file", "value": write })),
        (Operation, "storage.get", "16 kB", json!({ "key": "file" })),
        (Operation, "storage.scan", "16 kB", none.clone()),
        (Operation, "session.get", "of 1,000 sessions", session.clone()),
        (Operation, "session.list", "a page of 1,000 sessions", none.clone()),
        (Operation, "session.messages", "a page of 100 messages", session.clone()),
        (Operation, "session.context", "100 messages", session),
        (Operation, "session.generate", "100 messages", json!({ "sessionID": SESSION, "prompt": "Why?" })),
        (Command, "check", "the project", json!([])),
        (Command, "run", "the project", json!(["go", "--model", "instant/chat"])),
        (Command, "storage", "export 1,000 sessions", json!(["export", "../export", "--data", "../data"])),
        // It is last, because it adds to the sessions.
        (Operation, "session.create", "beside 1,000 sessions", none),
    ];
    features.into_iter().map(|(kind, name, usual, input)| Feature { kind, name, usual, input }).collect()
}
