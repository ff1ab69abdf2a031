//! Two script guards and a bystander, and every kind of change that a user might make to them.
//!
//! Each list that would start as a whole forbids the tools `x` and `y`, but the rules move between the guards.

use std::time::Duration;

use hookyard::prelude::*;
use serde_json::json;

use crate::project::Project;

#[derive(Clone, Copy, PartialEq)]
enum Flaw {
    Syntax,
    SetupThrows,
    MisspeltHook,
    RegistersNothing,
    Hangs,
}

struct Guard {
    /// The field in which it counts itself on each call.
    side: &'static str,
    id: String,
    forbids: Vec<&'static str>,
    flaw: Option<Flaw>,
    version: u64,
}

pub struct Scripts<'a> {
    project: &'a Project,
    guards: [Guard; 2],
    has_bystander: bool,
    is_bystander_optional: bool,
    denies_shell: bool,
    changes: u64,
}

impl Guard {
    fn source(&self) -> String {
        let Self { side, id, forbids, flaw, version } = self;
        let hook = if *flaw == Some(Flaw::MisspeltHook) { "execute.befor" } else { "execute.before" };
        let first = match flaw {
            Some(Flaw::Syntax) => "(",
            Some(Flaw::SetupThrows) => "throw new Error('no policy')",
            Some(Flaw::RegistersNothing) => "return",
            Some(Flaw::Hangs) => "await new Promise(() => {})",
            Some(Flaw::MisspeltHook) | None => "",
        };
        format!(
            r#"export default {{ id: "{id}", async setup(ctx) {{ // version {version}
              {first}
              await ctx.tool.hook("{hook}", (call) => {{
                call.input.{side} = (call.input.{side} ?? 0) + 1
                if ({forbids:?}.includes(call.tool)) throw new Error(`${{call.tool}} is forbidden`)
              }})
            }} }}"#
        )
    }
}

impl<'a> Scripts<'a> {
    pub fn write(project: &'a Project) -> Self {
        let guard =
            |side: &'static str, tool| Guard { side, id: side.into(), forbids: vec![tool], flaw: None, version: 0 };
        let guards = [guard("left", "x"), guard("right", "y")];
        let scripts = Self {
            project,
            guards,
            has_bystander: false,
            is_bystander_optional: false,
            denies_shell: false,
            changes: 0,
        };
        project.write(
            "bystander.ts",
            r#"export default { id: "bystander", setup: (ctx) => ctx.tool.hook("execute.before", () => {}) }"#,
        );
        scripts.save();
        scripts
    }

    pub fn ids(&self) -> Vec<String> {
        let guards = self.guards.iter().map(|guard| guard.id.clone());
        guards.chain(self.has_bystander.then(|| "bystander".to_owned())).collect()
    }

    fn save(&self) {
        for guard in &self.guards {
            self.project.write(&format!("{}.ts", guard.id), guard.source());
        }
        let plugins: Vec<_> = self.ids().iter().map(|id| format!("./{id}.ts")).collect();
        let permission = json!({ "bash": if self.denies_shell { "deny" } else { "allow" } });
        self.project.write("opencode.json", json!({ "plugins": plugins, "permission": permission }).to_string());
        let optional = self.has_bystander && self.is_bystander_optional;
        let settings = if optional { json!({ "bystander": { "optional": true } }) } else { json!({}) };
        self.project.write("hookyard.jsonc", json!({ "plugins": settings }).to_string());
    }

    /// Makes one change, and checks that a denial in the config counts at once.
    pub async fn change(&mut self, runtime: &Runtime, random: &mut fastrand::Rng) {
        self.changes += 1;
        let (one, other) = if random.bool() { (0, 1) } else { (1, 0) };
        match random.u8(..12) {
            0 => self.guards[one].version = self.changes,
            1 => self.guards[one].id = format!("{}-{}", self.guards[one].side, self.changes),
            2 => self.guards.swap(0, 1),
            3 | 4 => {
                let moved = self.guards[one].forbids.pop();
                self.guards[other].forbids.extend(moved);
            }
            5 => self.has_bystander = !self.has_bystander,
            6 => self.is_bystander_optional = !self.is_bystander_optional,
            7 => self.denies_shell = !self.denies_shell,
            8 => {
                let flaws = [Flaw::Syntax, Flaw::SetupThrows, Flaw::MisspeltHook, Flaw::RegistersNothing];
                self.guards[one].flaw = random.choice(flaws);
            }
            9 => {
                // The user sees that the save hangs, and undoes it.
                let before = self.guards[one].flaw.replace(Flaw::Hangs);
                self.save();
                tokio::time::timeout(Duration::from_millis(300), runtime.reload()).await.ok();
                self.guards[one].flaw = before;
            }
            _ => self.guards.iter_mut().for_each(|guard| guard.flaw = None),
        }
        self.save();
        runtime.reload().await.unwrap();
        if self.denies_shell {
            let ran = runtime.tool().call(ToolCall::new("shell", json!({ "command": "true" }))).await;
            assert!(ran.is_err(), "the shell ran although the config denies it");
        }
    }

    /// Leaves the files without flaws and without the bystander.
    pub async fn mend(&mut self, runtime: &Runtime) {
        self.guards.iter_mut().for_each(|guard| guard.flaw = None);
        self.has_bystander = false;
        self.save();
        runtime.reload().await.unwrap();
    }
}
