//! Commands that send a prompt made from a template.

use std::sync::Arc;

use hookyard_api::domains::agent::Mode;
use hookyard_api::domains::command::{Command, Invocation};
use hookyard_kernel::Result;
use hookyard_sessions::Context;
use hookyard_sessions::session::{Admission, NewPrompt, NewSession};
use indexmap::IndexMap;
use serde::Deserialize;

use super::{Layers, Selection, template};

/// The keys of one file that concern commands.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Layer {
    command: IndexMap<String, Arc<CommandConfig>>,
    commands: IndexMap<String, Arc<CommandConfig>>,
}

impl Layer {
    /// The keys that it reads.
    pub const KEYS: &[&str] = &["command", "commands"];
}

/// One command in a config, or its markdown file, in whose front matter the template is optional.
#[derive(Default, Deserialize)]
pub struct CommandConfig<Template = String> {
    template: Template,
    description: Option<String>,
    agent: Option<String>,
    model: Option<Selection>,
    variant: Option<String>,
    #[serde(alias = "subtask")]
    subagent: Option<bool>,
}

/// The plugin. Its options are [`Layers`] of [`Layer`].
pub async fn plugin(ctx: Context) -> Result<()> {
    let command = |(name, config): (String, Arc<CommandConfig>)| {
        let (ctx, description) = (ctx.clone(), config.description.clone().unwrap_or_default());
        Command::new(&name.clone(), &description, move |mut invocation: Invocation| {
            // The prompt hook can tell by this what the text was made from. It is not stored.
            let origin = serde_json::json!({ "name": name, "arguments": invocation.prompt.text });
            invocation.prompt.extra.insert("command".into(), origin);
            run(ctx.clone(), config.clone(), invocation)
        })
    };
    let layers = ctx.options::<Layers<Layer>>()?.layers.into_iter();
    let commands: Vec<_> =
        layers.flat_map(|layer| layer.command.into_iter().chain(layer.commands)).map(command).collect();
    ctx.command()
        .transform(move |editor| {
            for command in commands.iter() {
                editor.add(command.clone());
            }
            Ok(())
        })
        .await?;
    Ok(())
}

async fn run(ctx: Context, config: Arc<CommandConfig>, invocation: Invocation) -> Result<()> {
    let Invocation { mut session_id, mut prompt, delivery } = invocation;
    let agent = match &config.agent {
        Some(id) => Some(ctx.agent().get(id).await?),
        None => None,
    };
    let model = config.model.as_ref().map(|model| model.with(&config.variant));
    let model = model.or_else(|| agent.as_ref()?.model.clone());
    prompt.text = template::fill(&config.template, &prompt.text, &ctx.location().directory).await?;

    let sessions = ctx.session();
    if config.subagent.unwrap_or(agent.is_some_and(|agent| agent.mode == Mode::Subagent)) {
        let (parent, title) = (sessions.get(&session_id).await?, config.description.clone());
        let (agent, model) = (parent.agent.clone(), parent.model.clone());
        let child = NewSession { parent_id: Some(session_id), title, agent, model, ..NewSession::default() };
        session_id = sessions.create(child).await?.id.clone();
    }
    if let Some(agent) = &config.agent {
        sessions.switch_agent(&session_id, agent).await?;
    }
    if let Some(model) = model {
        sessions.switch_model(&session_id, model).await?;
    }
    let admission = Admission { delivery, ..Admission::default() };
    sessions.prompt(&session_id, NewPrompt { prompt, admission, metadata: None }).await?;
    Ok(())
}
