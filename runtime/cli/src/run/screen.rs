//! Shows a session: the answer on stdout, and all else on stderr.

use std::collections::HashMap;
use std::io::{IsTerminal, Write};

use hookyard::permission::Request;
use serde_json::Value;

use crate::stderr;

/// How many characters of a tool's input or error are shown.
const PREVIEW_CHARS: usize = 200;

#[derive(Default)]
pub struct Screen {
    /// Whether the answer has left a line unfinished.
    is_in_answer: bool,
    /// Whether a question has left a line unfinished.
    is_in_question: bool,
    /// The tool of each call, by the call's id.
    tools: HashMap<String, String>,
}

impl Screen {
    pub fn show(&mut self, event: &str, data: &Value) {
        let text = |pointer: &str| data.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
        let tool = self.tools.get(text("/id")).cloned().unwrap_or_default();
        match event {
            "session.text.delta" => self.say(text("/delta")),
            "session.text.ended" => self.end_line(),
            "session.tool.input.started" => drop(self.tools.insert(text("/id").into(), text("/name").into())),
            "session.tool.called" => self.note(&format!("> {tool} {}", preview(&data["input"].to_string()))),
            "session.tool.failed" => self.note(&format!("! {tool}: {}", preview(text("/error/message")))),
            "session.compaction.started" => self.note("compacting the conversation"),
            "session.retry.scheduled" => {
                let seconds =
                    data["at"].as_u64().unwrap_or_default().saturating_sub(hookyard::id::now()).div_ceil(1000);
                self.note(&format!("{}; attempt {} in {seconds} s", text("/error/message"), data["attempt"]));
            }
            _ => {}
        }
    }

    pub fn note(&mut self, text: &str) {
        self.end_line();
        stderr::print_line(without_control_characters(text));
    }

    /// What is asked about is shown whole, and quoted, so that no part of it can pass for the question.
    pub fn ask(&mut self, Request { check, message, .. }: &Request) {
        let resources = check.action.resources.iter().filter(|resource| *resource != "*");
        let resources: String = resources.map(|resource| format!(" {resource:?}")).collect();
        let reason = message.as_ref().map(|message| format!(" ({})", message.escape_debug())).unwrap_or_default();
        self.end_line();
        let action = check.action.action.escape_debug();
        stderr::print(format_args!("Allow {action}{resources}{reason}? [y]es, [a]lways, [N]o: "));
        self.is_in_question = true;
    }

    /// Notes that the user has answered, with a line break or without one.
    pub fn entered(&mut self, has_line_break: bool) {
        self.is_in_question &= !has_line_break;
    }

    fn say(&mut self, text: &str) {
        // Notes and the answer may share a terminal, where they must show in order.
        stderr::flush();
        let mut out = std::io::stdout();
        let shown = if out.is_terminal() { without_control_characters(text) } else { text.into() };
        out.write_all(shown.as_bytes()).and_then(|()| out.flush()).ok();
        self.is_in_answer = !text.ends_with('\n');
    }

    fn end_line(&mut self) {
        if self.is_in_answer {
            self.say("\n");
        }
        if std::mem::take(&mut self.is_in_question) {
            stderr::print("\n");
        }
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        self.end_line();
    }
}

fn preview(text: &str) -> String {
    match text.char_indices().nth(PREVIEW_CHARS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}

/// A model's text must not drive the terminal.
fn without_control_characters(text: &str) -> String {
    text.chars().filter(|one| !one.is_control() || matches!(one, '\n' | '\t')).collect()
}
