//! `hookyard run`.

mod host;
mod keyboard;
mod screen;

use std::collections::{HashSet, VecDeque};
use std::path::Path;

use anyhow::{Context, Result};
use futures::StreamExt;
use hookyard::hook::events::{Failure, ModelRef};
use hookyard::permission::{Reply, Request};
use hookyard::unix::stop_signal;
use serde_json::{Value, json};

use crate::exit::{Exit, Outcome};
use host::{Event, Host};
use keyboard::Keyboard;
use screen::Screen;

const ASKED: &str = "permission.asked";

/// The events that are followed, besides [`ASKED`].
const FOLLOWED: &[&str] = &[
    "session.created",
    "session.text.delta",
    "session.text.ended",
    "session.tool.input.started",
    "session.tool.called",
    "session.tool.failed",
    "session.retry.scheduled",
    "session.compaction.started",
    "session.execution.succeeded",
    "session.execution.failed",
    "session.execution.interrupted",
    "permission.replied",
];

/// Run one session to its end, through the project's server if one is running
#[derive(clap::Args)]
pub struct Run {
    /// What to ask
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    prompt: String,
    /// The model, if not the agent's or the default one
    #[arg(long, value_name = "PROVIDER/ID", value_parser = model)]
    model: Option<ModelRef>,
    /// The agent, if not the default one
    #[arg(long)]
    agent: Option<String>,
}

fn model(text: &str) -> Result<ModelRef, &'static str> {
    let (provider, id) = text.split_once('/').ok_or("expected a provider and a model's id with a / between them")?;
    Ok(ModelRef { provider_id: provider.into(), id: id.into(), variant: None })
}

impl Run {
    pub async fn run(self, dir: &Path) -> Outcome {
        let stop = stop_signal()?;
        let host = Host::of_project(dir).await?;
        let mut session = None;
        let outcome = tokio::select! {
            outcome = self.converse(&host, &mut session) => outcome,
            () = stop => Ok(Exit::Interrupted),
        };
        let clean_up = async {
            if let (Some(id), Ok(Exit::Interrupted) | Err(_)) = (session, &outcome) {
                host.call("session.interrupt", json!({ "sessionID": id })).await.ok();
                host.call("session.wait", json!({ "sessionID": id })).await.ok();
            }
            host.close().await;
        };
        tokio::select! {
            () = clean_up => {}
            () = stop_signal()? => {}
        }
        if matches!(outcome, Ok(Exit::Interrupted)) {
            crate::stderr::print_line("interrupted");
        }
        outcome
    }

    /// Puts the session's id in `session` as soon as there is one, for whoever cancels this.
    async fn converse(self, host: &Host, session: &mut Option<String>) -> Outcome {
        host.start().await?;
        host.wait_for_mcp().await?;
        let mut events =
            host.events(FOLLOWED.iter().copied().chain(keyboard::is_there().then_some(ASKED)).collect()).await?;

        let title: String = self.prompt.chars().take(100).collect();
        let created = host.call("session.create", json!({ "title": title, "model": self.model, "agent": self.agent }));
        let id = session.insert(serde_json::from_value(created.await?["data"]["id"].take())?);
        host.call("session.prompt", json!({ "sessionID": id, "text": self.prompt })).await?;

        let family = HashSet::from([id.clone()]);
        let (questions, keyboard, screen) = Default::default();
        let mut follower = Follower { host, id, family, questions, keyboard, screen };
        loop {
            tokio::select! {
                event = events.next() => {
                    if let Some(exit) = follower.hear(event.context("the server has stopped")??).await? {
                        return Ok(exit);
                    }
                }
                line = follower.keyboard.line() => follower.answer(line.as_deref()).await,
            }
        }
    }
}

struct Follower<'a> {
    host: &'a Host,
    id: &'a str,
    /// The session and its descendants.
    family: HashSet<String>,
    /// The first is on the screen.
    questions: VecDeque<Request>,
    keyboard: Keyboard,
    screen: Screen,
}

impl Follower<'_> {
    /// Gives the exit code once the session has ended.
    async fn hear(&mut self, Event { kind, mut data }: Event) -> Result<Option<Exit>> {
        let is_family = |field: &str| data[field].as_str().is_some_and(|id| self.family.contains(id));
        match kind.as_str() {
            "session.created" if is_family("parentID") => {
                self.family.extend(data["sessionID"].as_str().map(Into::into))
            }
            // A server's other sessions have their own clients.
            ASKED if is_family("sessionID") || self.host.is_own() => {
                self.questions.push_back(serde_json::from_value(data)?);
                if self.questions.len() == 1 {
                    self.ask();
                }
            }
            "permission.replied" => self.withdraw(|question| data["requestID"] == question.id),
            hookyard::bus::MISSED => {
                self.screen.note("some of the output came too fast and was missed");
                return self.catch_up().await;
            }
            _ if data["sessionID"] != self.id => {}
            "session.execution.succeeded" => return Ok(Some(Exit::Done)),
            "session.execution.interrupted" => return Ok(Some(Exit::Interrupted)),
            "session.execution.failed" => return self.fail(data["error"].take()).map(Some),
            _ => self.screen.show(&kind, &data),
        }
        Ok(None)
    }

    /// Finds out what missed events would have said of the session's end and of its questions.
    async fn catch_up(&mut self) -> Result<Option<Exit>> {
        let of = json!({ "sessionID": self.id });
        if !self.host.call("session.get", of.clone()).await?["data"]["time"]["busy"].is_null() {
            if keyboard::is_there() {
                self.questions = serde_json::from_value(self.host.call("permission.list", of).await?["data"].take())?;
                self.ask();
            }
            return Ok(None);
        }
        let query = json!({ "sessionID": self.id, "type": "idle", "limit": 1 });
        let mut end = self.host.call("session.messages", query).await?["data"][0].take();
        match end["outcome"].as_str() {
            Some("succeeded") => Ok(Some(Exit::Done)),
            Some("failed") => self.fail(end["error"].take()).map(Some),
            _ => Ok(Some(Exit::Interrupted)),
        }
    }

    fn fail(&mut self, error: Value) -> Result<Exit> {
        let Failure { kind, message, .. } = serde_json::from_value(error)?;
        self.screen.note(&format!("error: {message}"));
        Ok(match kind.as_str() {
            "provider.no-route" => Exit::WrongInput,
            "unknown" => Exit::PluginFailed,
            _ => Exit::Refused,
        })
    }

    fn ask(&mut self) {
        if let Some(question) = self.questions.front() {
            self.keyboard.listen();
            self.screen.ask(question);
        }
    }

    fn withdraw(&mut self, is_answered: impl Fn(&Request) -> bool) {
        let was_shown = self.questions.front().is_some_and(&is_answered);
        self.questions.retain(|question| !is_answered(question));
        if was_shown {
            self.ask();
        }
    }

    async fn answer(&mut self, line: Option<&str>) {
        let Some(Request { id, check, .. }) = self.questions.front().cloned() else { return };
        self.screen.entered(line.is_some());
        let decision = match line.unwrap_or_default().trim().to_lowercase().as_str() {
            "y" | "yes" => Reply::Once,
            "a" | "always" => Reply::Always,
            "" | "n" | "no" => Reply::Reject,
            _ => return self.ask(),
        };
        let reply = json!({ "sessionID": check.session_id, "requestID": id, "decision": decision });
        if let Err(error) = self.host.call("permission.reply", reply).await {
            self.screen.note(&format!("{error:#}"));
        }
        self.withdraw(|question| question.id == id);
    }
}
