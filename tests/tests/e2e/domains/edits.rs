//! One edit that is made to every domain, and a view of them all, for the test of replays.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use hookyard::domain::{Editor, Entry, Table};
use hookyard::domains::agent::AgentEditor;
use hookyard::domains::command::{Command, CommandEditor};
use hookyard::domains::integration::IntegrationEditor;
use hookyard::domains::mcp::{McpEditor, Server, ServerConfig};
use hookyard::domains::model::{Model, ModelEditor};
use hookyard::domains::provider::{Activation, Provider, ProviderEditor};
use hookyard::domains::reference::{NamedSource, ReferenceEditor, ReferenceSource};
use hookyard::domains::rpc::{Method, RpcEditor, Service};
use hookyard::domains::skill::{Skill, SkillEditor};
use hookyard::domains::tool::ToolEditor;
use hookyard::domains::vcs::{VcsEditor, VcsProvider};
use hookyard::domains::websearch::{SearchProvider, WebSearchEditor};
use hookyard::domains::worktree::{Strategy, WorktreeEditor};
use hookyard::prelude::*;
use hookyard::{Object, Registration};
use serde_json::{Value, json};

use super::rust::{Folders, Ledger};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verb {
    Add,
    Update,
    Remove,
}

#[derive(Clone, Copy, Debug)]
pub struct Edit {
    pub verb: Verb,
    pub key: &'static str,
    pub mark: u16,
}

/// An edit during one replay. Its text has the state outside, and updates append it, so order and repeats show.
struct Pass {
    verb: Verb,
    key: &'static str,
    text: String,
}

impl Pass {
    fn on<T: Entry>(&self, table: &mut Table<T>, new: T, field: fn(&mut T) -> &mut String) {
        match self.verb {
            Verb::Add => table.add(new),
            Verb::Update => table.update(self.key, |entry| *field(entry) += &self.text),
            Verb::Remove => table.remove(self.key),
        }
    }
}

struct Registrar<'a> {
    edit: Edit,
    ctx: &'a Context,
    outside: &'a Arc<AtomicU32>,
}

impl Registrar<'_> {
    async fn to<E: Editor>(&self, apply: fn(&mut E, Pass)) -> Result<Registration> {
        let (Edit { verb, key, mark }, outside) = (self.edit, self.outside.clone());
        let transform = move |editor: &mut E| {
            apply(editor, Pass { verb, key, text: format!("{mark}@{};", outside.load(SeqCst)) });
            Ok(())
        };
        Ok(self.ctx.domain().transform(transform).await?)
    }
}

impl Edit {
    pub async fn register(self, ctx: &Context, outside: &Arc<AtomicU32>) -> Result<Vec<Registration>> {
        let add = Registrar { edit: self, ctx, outside };
        Ok(vec![
            add.to(agent).await?,
            add.to(integration).await?,
            add.to(provider).await?,
            add.to(model).await?,
            add.to(|commands: &mut CommandEditor, pass| {
                pass.on(commands, Command::new(pass.key, &pass.text, async |_| Ok(())), |it| {
                    it.description.get_or_insert_default()
                });
            })
            .await?,
            add.to(|tools: &mut ToolEditor, pass| {
                let tool = Tool::new(pass.key, &pass.text, async |_: Object, _| Ok(String::new()));
                pass.on(tools, tool, |it| &mut it.description);
            })
            .await?,
            add.to(|skills: &mut SkillEditor, pass| {
                pass.on(skills, Skill::new(pass.key, "/", &pass.text), |it| &mut it.content)
            })
            .await?,
            add.to(|references: &mut ReferenceEditor, pass| {
                let reference = NamedSource { name: pass.key.into(), source: ReferenceSource::local(&pass.text) };
                pass.on(references, reference, |it| it.source.description.get_or_insert_default());
            })
            .await?,
            add.to(|servers: &mut McpEditor, pass| {
                let server = Server { name: pass.key.into(), config: ServerConfig::local([&pass.text]) };
                pass.on(servers, server, |it| &mut it.config.command[0]);
            })
            .await?,
            add.to(|search: &mut WebSearchEditor, pass| {
                pass.on(search, SearchProvider::new(pass.key, &pass.text, async |_| Ok(Vec::new())), |it| &mut it.name);
            })
            .await?,
            add.to(|vcs: &mut VcsEditor, pass| {
                pass.on(vcs, VcsProvider::new(pass.key, &pass.text, Ledger), |it| &mut it.name)
            })
            .await?,
            add.to(|trees: &mut WorktreeEditor, pass| trees.add(Strategy::new(&pass.text, Folders))).await?,
            add.to(|services: &mut RpcEditor, Pass { key, text, .. }| {
                services
                    .add(Service::new(key).method("read", Method::new(move |()| std::future::ready(Ok(text.clone())))));
            })
            .await?,
        ])
    }
}

fn agent(agents: &mut AgentEditor, Pass { verb, key, text }: Pass) {
    match verb {
        Verb::Add => agents.update(key, |agent| agent.name += &text),
        Verb::Update => agents.default.set(key.to_owned()),
        Verb::Remove => agents.remove(key),
    }
}

fn integration(integrations: &mut IntegrationEditor, Pass { verb, key, text }: Pass) {
    match verb {
        // It takes the provider of that id out of service, unless that is enabled outright.
        Verb::Update => integrations.update(key, |integration| integration.name += &text),
        Verb::Add | Verb::Remove => integrations.remove(key),
    }
}

fn provider(providers: &mut ProviderEditor, Pass { verb, key, text }: Pass) {
    match verb {
        Verb::Add => providers.add(Provider::new(key), [Model::new(key, "first"), Model::new(key, &text)]),
        Verb::Update => providers.update(key, |provider| provider.activation = Activation::Enabled),
        Verb::Remove => providers.remove(key),
    }
}

fn model(models: &mut ModelEditor, Pass { verb, key, text }: Pass) {
    match verb {
        Verb::Add => models.update(key, "added", |model| model.name = text.into()),
        Verb::Update => models.update_all(|model| model.name = format!("{}{text}", model.name).into()),
        Verb::Remove => models.remove(key, "first"),
    }
}

/// Also calls what can be called, which fails if it belongs to a run of a plugin that has ended.
pub async fn view(ctx: &Context) -> Value {
    let mut answers = Vec::new();
    for key in ["a", "b", "c"] {
        answers.push(json!(ctx.rpc().call::<String>(key, "read", ()).await));
        answers.push(json!(ctx.websearch().query("", Some(key)).await));
    }
    let trees = ctx.worktree().published();
    json!({
        "agent": ctx.agent().list().await,
        "command": ctx.command().list().await,
        "tool": ctx.tool().list().await,
        "integration": ctx.integration().list().await,
        "provider": ctx.provider().list().await,
        "model": ctx.model().list().await,
        "skill": ctx.skill().list().await,
        "reference": ctx.reference().list().await,
        "mcp": *ctx.mcp().published(),
        "websearch": ctx.websearch().providers().await,
        "vcs": ctx.vcs().published().providers.values().collect::<Vec<_>>(),
        "worktree": [json!(trees.selected), json!(trees.strategies.keys().collect::<Vec<_>>())],
        "answers": answers,
    })
}
