//! The `skill` and `websearch` tools, which hand on what their domains have.

use hookyard_api::permission::Action;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{Call, MAX_OUTPUT, Outcome, result};

pub const SKILL: &str = "Loads a skill: instructions for one kind of task. Use it when a task fits an available skill.";

pub const WEBSEARCH: &str = "Searches the web, and gives the address, title and some of the text of each page found.";

#[derive(Deserialize, JsonSchema)]
pub struct SkillInput {
    /// The skill's id.
    id: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct SearchInput {
    /// What to search for.
    query: String,
}

pub async fn skill(Call { ctx, tool }: Call, SkillInput { id }: SkillInput) -> Outcome {
    let skill = ctx.skill().get(&id).await?;
    tool.permit(Action::new("skill", [&skill.id])).await?;
    let directory = skill.path.parent().unwrap_or(&skill.path).to_string_lossy();
    let text =
        format!("# Skill: {}\n\n{}\n\nIts relative paths start at {directory}", skill.name, skill.content.trim());
    Ok(result(text, json!({ "name": skill.name, "directory": directory })))
}

pub async fn websearch(Call { ctx, tool }: Call, SearchInput { query }: SearchInput) -> Outcome {
    tool.permit(Action { save: Some(vec!["*".into()]), ..Action::new("websearch", [&query]) }).await?;
    let findings = ctx.websearch().query(&query, None).await?;
    let share = MAX_OUTPUT / findings.results.len().max(1);
    let mut pages = Vec::new();
    for hit in &findings.results {
        let mut lines = vec![hit.url.as_str()];
        lines.extend(hit.title.as_deref());
        lines.extend(hit.content.as_deref());
        let mut page = lines.join("\n");
        page.truncate(page.floor_char_boundary(share));
        pages.push(page);
    }
    let text = if pages.is_empty() { "Nothing was found.".into() } else { pages.join("\n\n") };
    Ok(result(text, json!({ "provider": findings.provider_id })))
}
