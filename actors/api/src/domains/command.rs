//! Commands: named actions that a user runs in a session.

use std::sync::Arc;

use hookyard_kernel::operation::{NoInput, Wrap};
use hookyard_kernel::wire::{Callback, Function};
use hookyard_kernel::{Error, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::domain::{Collection, Domain, Entries, Entry, Table};
use crate::hook::events::{Delivery, Prompt};
use crate::{Context, Operation};

/// A command.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Command {
    /// What a user types, without the slash.
    pub name: String,
    /// What it does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// Runs it. Whatever it returns is ignored.
    pub execute: Callback<Invocation, Option<serde_json::Value>>,
}

/// One use of a command.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Invocation {
    /// The session.
    #[serde(rename = "sessionID")]
    pub session_id: String,
    /// The text after the command's name, and the attachments.
    pub prompt: Prompt,
    /// How the user wants any resulting prompt delivered.
    pub delivery: Delivery,
}

impl Command {
    /// A command that runs a Rust function.
    pub fn new<F>(name: &str, description: &str, execute: impl Fn(Invocation) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let execute = Callback::new(move |invocation| futures::TryFutureExt::map_ok(execute(invocation), |()| None));
        let description = if description.is_empty() { None } else { Some(description.into()) };
        Self { name: name.into(), description, execute }
    }

    fn info(&self) -> CommandInfo {
        CommandInfo { name: self.name.clone(), description: self.description.clone() }
    }
}

impl Entry for Command {
    const KIND: &'static str = "command";

    fn key(&self) -> String {
        self.name.clone()
    }

    fn keep_identity(&mut self, before: &Self) {
        self.name.clone_from(&before.name);
    }

    fn admit(&mut self, _: &str) -> Result<(), String> {
        if self.name.is_empty() { Err("name: it is empty".into()) } else { Ok(()) }
    }

    fn functions(&mut self) -> Vec<&mut Function> {
        vec![self.execute.function_mut()]
    }
}

/// The commands, by name.
pub type CommandEditor = Table<Command>;

impl Collection for Command {
    const DOMAIN: &'static str = "command";
    const EVENT: Option<&'static str> = Some("command.updated");

    fn differs(before: &Entries<Command>, after: &Entries<Command>) -> bool {
        before.values().map(|command| command.info()).ne(after.values().map(|command| command.info()))
    }
}

impl Context {
    /// The commands.
    pub fn command(&self) -> Domain<'_, CommandEditor> {
        self.domain()
    }
}

impl Domain<'_, CommandEditor> {
    /// Every command, in the order first added.
    pub async fn list(&self) -> Result<Vec<Arc<Command>>, Error> {
        Ok(self.snapshot().await?.values().cloned().collect())
    }

    /// One command.
    pub async fn get(&self, name: &str) -> Result<Arc<Command>, Error> {
        crate::domain::find(&*self.snapshot().await?, name)
    }
}

#[derive(PartialEq, Serialize, JsonSchema)]
struct CommandInfo {
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<String>,
}

pub(super) fn operations() -> Vec<Operation> {
    vec![Operation::routed("command.list", "GET /api/command", Wrap::Located, async |ctx, _: NoInput| {
        Ok(ctx.command().list().await?.iter().map(|command| command.info()).collect::<Vec<_>>())
    })]
}
