//! Skills: instructions that an agent loads when a task calls for them.

use std::path::PathBuf;
use std::sync::Arc;

use hookyard_kernel::operation::{NoInput, Wrap};
use hookyard_kernel::{Error, Object};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::domain::{Collection, Domain, Entries, Entry, Table};
use crate::{Context, Operation};

/// A skill.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Skill {
    /// Cannot be changed.
    pub id: String,
    /// What people call it.
    pub name: String,
    /// When to use it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// Whether a model may pick it unasked. It may, unless this is `false`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub autoinvoke: Option<bool>,
    /// Its file. Paths in its content start from that file's folder.
    pub path: PathBuf,
    /// The instructions.
    pub content: String,
    /// Fields that pass through.
    #[serde(flatten)]
    pub extra: Object,
}

impl Skill {
    /// A skill that is named by its id.
    pub fn new(id: &str, path: impl Into<PathBuf>, content: &str) -> Self {
        Self { id: id.into(), name: id.into(), path: path.into(), content: content.into(), ..Self::default() }
    }
}

impl Entry for Skill {
    const KIND: &'static str = "skill";

    fn key(&self) -> String {
        self.id.clone()
    }

    fn keep_identity(&mut self, before: &Self) {
        self.id.clone_from(&before.id);
    }

    fn admit(&mut self, _: &str) -> Result<(), String> {
        if self.id.is_empty() { Err("id: it is empty".into()) } else { Ok(()) }
    }
}

/// The skills, by id. An update of a missing one is ignored.
pub type SkillEditor = Table<Skill>;

impl Collection for Skill {
    const DOMAIN: &'static str = "skill";
    const EVENT: Option<&'static str> = Some("skill.updated");

    fn differs(before: &Entries<Skill>, after: &Entries<Skill>) -> bool {
        before.values().ne(after.values())
    }
}

impl Context {
    /// The skills.
    pub fn skill(&self) -> Domain<'_, SkillEditor> {
        self.domain()
    }
}

impl Domain<'_, SkillEditor> {
    /// Every skill, in the order first added.
    pub async fn list(&self) -> Result<Vec<Arc<Skill>>, Error> {
        Ok(self.snapshot().await?.values().cloned().collect())
    }

    /// One skill.
    pub async fn get(&self, id: &str) -> Result<Arc<Skill>, Error> {
        crate::domain::find(&*self.snapshot().await?, id)
    }
}

pub(super) fn operations() -> Vec<Operation> {
    vec![Operation::routed("skill.list", "GET /api/skill", Wrap::Located, async |ctx, _: NoInput| {
        ctx.skill().list().await
    })]
}
