//! The agents that exist before any transform, with the ids, modes and limits that they have in OpenCode.
//!
//! A config that only tunes one of them, say its model, counts on these limits being there.

use super::{Agent, Mode};
use crate::permission::Effect::{Allow, Ask, Deny};
use crate::permission::Rule;

const PLAN_PROMPT: &str = "You help the user to plan work on their project. Read whatever you need, and talk the plan \
    through with them. Change nothing in the project, with the shell or otherwise. If they want the plan carried out, \
    tell them to switch to another agent. If they want it saved, write it under ~/.opencode/plan.";

const EXPLORE_PROMPT: &str = "You answer questions about the user's project by searching and reading it. Change \
    nothing, with the shell or otherwise. Say what you found, and give the path of each file that shows it.";

pub(super) fn agents() -> [Agent; 7] {
    [
        described("build", "Build", "Works on the project with every tool that the rules allow."),
        general(),
        explore(),
        hidden("compaction", "Compaction"),
        hidden("title", "Title"),
        hidden("summary", "Summary"),
        plan(),
    ]
}

fn described(id: &str, name: &str, description: &str) -> Agent {
    Agent { name: name.into(), description: Some(description.into()), ..Agent::new(id) }
}

fn general() -> Agent {
    let mut agent = described("general", "General", "Carries out a task of several steps for another agent.");
    agent.mode = Mode::Subagent;
    agent.permissions.extend(["question", "subagent"].map(|action| Rule::new(action, "*", Deny)));
    agent
}

fn explore() -> Agent {
    let mut agent = described("explore", "Explore", "Searches and reads the project for another agent.");
    agent.mode = Mode::Subagent;
    agent.system = Some(EXPLORE_PROMPT.into());
    agent.permissions = vec![Rule::new("*", "*", Deny), Rule::new("external_directory", "*", Ask)];
    for action in ["shell", "grep", "glob", "webfetch", "websearch", "read"] {
        agent.permissions.push(Rule::new(action, "*", Allow));
    }
    agent.permissions.extend(Rule::for_env_files("read"));
    agent
}

fn plan() -> Agent {
    let mut agent = described("plan", "Plan", "Reads the project and plans work on it, without editing it.");
    agent.system = Some(PLAN_PROMPT.into());
    agent.permissions.push(Rule::new("edit", "*", Deny));
    if let Some(home) = std::env::home_dir() {
        let plans = home.join(".opencode/plan/*").display().to_string();
        agent.permissions.extend(["edit", "external_directory"].map(|action| Rule::new(action, &plans, Allow)));
    }
    agent
}

/// One of the agents under whose name OpenCode writes titles and summaries. They need no tools.
fn hidden(id: &str, name: &str) -> Agent {
    Agent { name: name.into(), hidden: true, permissions: vec![Rule::new("*", "*", Deny)], ..Agent::new(id) }
}
