//! Events like those of a coding session. They name nothing real, and ask for nothing harmful.

use serde_json::{Value, json};

/// Each size's name, the bytes of text in an event that carries one, and the turns in a conversation.
const SIZES: [(&str, usize, usize); 3] = [("small", 200, 2), ("medium", 16_000, 30), ("large", 250_000, 300)];

const URL: &str = "https://provider.example/v1";

/// The events of a hook, by size. One whose events do not grow has a single size.
pub(super) fn events(hook: &str) -> Vec<(&'static str, Value)> {
    let mut events: Vec<_> = SIZES.into_iter().map(|(size, bytes, turns)| (size, event(hook, bytes, turns))).collect();
    events.dedup_by(|(_, larger), (_, smaller)| larger == smaller);
    events
}

fn event(hook: &str, bytes: usize, turns: usize) -> Value {
    let read = json!({ "path": "src/parser.ts" });
    let headers = json!({ "content-type": "application/json", "user-agent": "hookyard" });
    let request = || {
        let body =
            json!({ "model": "chat", "stream": true, "messages": [{ "role": "user", "content": source(bytes) }] });
        json!({ "url": format!("{URL}/chat/completions"), "method": "POST", "headers": headers, "body": body.to_string() })
    };
    let delta = || json!({ "type": "response.output_text.delta", "delta": source(bytes) }).to_string();
    let mut event = match hook {
        "tool.execute.before" if bytes < 1000 => json!({ "tool": "read", "input": read }),
        "tool.execute.before" => {
            json!({ "tool": "write", "input": { "path": "src/parser.ts", "content": source(bytes) } })
        }
        "tool.execute.after" => json!({
            "tool": "read", "input": read, "status": "completed",
            "result": { "content": [{ "type": "text", "text": source(bytes) }] },
        }),
        "shell.create.before" => {
            let env = (0..40).map(|n| (format!("SETTING_{n}"), json!(format!("/usr/local/share/tool-{n}"))));
            json!({ "command": "git status --short", "env": Value::Object(env.collect()) })
        }
        "permission.evaluate" => json!({ "action": "shell", "resources": ["git status --short"], "effect": "allow" }),
        "session.prompt" => json!({ "prompt": { "text": format!("Why does this fail?\n\n{}", source(bytes)) } }),
        "session.context" | "session.compaction" | "session.generate" | "session.title" => conversation(turns),
        "session.model.request" => json!({ "baseURL": URL, "headers": headers }),
        "session.http.request" => json!({ "request": request() }),
        "session.http.response" => json!({
            "request": request(),
            "response": { "status": 200, "headers": { "content-type": "text/event-stream" }, "body": format!("data: {}\n\n", delta()) },
        }),
        "session.experimental.ws.handshake" => {
            json!({ "url": "wss://provider.example/v1/responses", "headers": headers })
        }
        "session.experimental.ws.send" => {
            json!({ "frame": json!({ "type": "response.create", "input": source(bytes) }).to_string() })
        }
        "session.experimental.ws.receive" => json!({ "frame": delta() }),
        "session.experimental.text" => json!({ "text": source(bytes) }),
        "session.retry" => json!({
            "error": { "type": "provider.rate-limit", "message": "Too many requests", "status": 429 },
            "attempt": 2,
            "decision": { "retry": true, "delay": 2000 },
        }),
        _ => json!({}),
    };
    if hook.starts_with("session.") && !matches!(hook, "session.prompt" | "session.experimental.idle") {
        event["model"] = json!({ "providerID": "example", "id": "chat" });
    }
    event
}

fn conversation(turns: usize) -> Value {
    let turn = |n: usize| {
        let id = format!("call_{n}");
        let call =
            json!({ "type": "tool-call", "id": id, "name": "read", "input": { "path": format!("src/part{n}.ts") } });
        let result = json!({ "type": "tool-result", "id": id, "name": "read", "result": { "type": "text", "value": source(2000) } });
        [
            json!({ "role": "user", "content": [{ "type": "text", "text": format!("Now look at part {n}.") }] }),
            json!({ "role": "assistant", "content": [{ "type": "text", "text": "I will read it first." }, call] }),
            json!({ "role": "tool", "content": [result] }),
        ]
    };
    let tool = |name: &str| {
        let input = json!({ "type": "object", "properties": { "path": { "type": "string" } }, "required": ["path"] });
        (name.to_owned(), json!({ "description": format!("Does a {name} in the project. ").repeat(8), "input": input }))
    };
    json!({
        "system": [{ "type": "text", "text": "You are a careful coding agent. Read before you edit. ".repeat(40) }],
        "messages": (0..turns).flat_map(turn).collect::<Vec<_>>(),
        "tools": Value::Object(["read", "write", "edit", "glob", "grep", "shell"].into_iter().map(tool).collect()),
    })
}

/// Source code of this length, with the quotes and line breaks that JSON has to escape.
fn source(bytes: usize) -> String {
    let function =
        |n| format!("export function step{n}(input: string) {{\n  return input.split(\"{n}\").length\n}}\n\n");
    (0..).map(function).flat_map(String::into_bytes).take(bytes).map(char::from).collect()
}

#[cfg(test)]
mod tests {

    use super::*;

    #[test]
    fn every_hook_accepts_its_built_in_events() {
        for hook in hookyard::hook::built_in().all() {
            for (size, event) in events(hook.name()) {
                assert_eq!(
                    hook.parse(event.to_string().into_bytes()).err().map(|error| error.to_string()),
                    None,
                    "{size}"
                );
            }
        }
    }

    #[test]
    fn only_events_that_grow_come_in_several_sizes() {
        assert_eq!(["session.context", "session.retry"].map(|hook| events(hook).len()), [3, 1]);
    }
}
