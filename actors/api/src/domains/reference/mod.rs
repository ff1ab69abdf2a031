//! References: folders and Git repositories outside the project that an agent may consult, each under a name.

mod source;

use std::path::PathBuf;
use std::sync::Arc;

use derive_more::{Deref, DerefMut};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use source::{GitSource, Origin, ReferenceSource};

use crate::Context;
use crate::Operation;
use crate::domain::{Choice, Domain, Draft, Editor, Entry, Replay, Table};
use hookyard_kernel::Error;
use hookyard_kernel::operation::{NoInput, Wrap};

/// A reference as transforms see it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NamedSource {
    /// Cannot be changed.
    pub name: String,
    /// Where its files come from.
    pub source: ReferenceSource,
}

impl Entry for NamedSource {
    const KIND: &'static str = "reference";

    fn key(&self) -> String {
        self.name.clone()
    }

    fn keep_identity(&mut self, before: &Self) {
        self.name.clone_from(&before.name);
    }

    fn admit(&mut self, _: &str) -> Result<(), String> {
        // Users mention a reference as `@name/file`, so its name must have no character that would end the mention.
        if self.name.is_empty() || self.name.contains(|one: char| one.is_whitespace() || "/`,".contains(one)) {
            return Err("name: it must not be empty, nor have a space, slash, comma or backtick".into());
        }
        self.source.check()
    }
}

/// A reference as readers see it.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Reference {
    /// Its name.
    pub name: String,
    /// Its folder. That of a Git reference appears once it has been cloned.
    pub path: PathBuf,
    /// What is in it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// Whether pickers leave it out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hidden: Option<bool>,
    /// Where its files come from.
    pub source: Origin,
}

/// The references, by name.
#[derive(Deref, DerefMut)]
pub struct ReferenceEditor {
    #[deref]
    #[deref_mut]
    sources: Table<NamedSource>,
    directory: PathBuf,
    /// Where Git references are cloned, set by the plugin that clones them. Without it they are not listed.
    pub clones: Choice<PathBuf>,
}

impl ReferenceEditor {
    /// Adds a reference, or replaces the one of that name.
    pub fn add(&mut self, name: &str, source: ReferenceSource) {
        self.sources.add(NamedSource { name: name.into(), source });
    }
}

impl Editor for ReferenceEditor {
    const NAME: &'static str = "reference";
    const EVENT: Option<&'static str> = Some("reference.updated");

    type Snapshot = Vec<Reference>;
    type Needs = PathBuf;

    async fn fresh(replay: &Replay, directory: &PathBuf) -> Result<Self, Error> {
        let directory = directory.clone();
        Ok(Self { sources: Table::new(replay), directory, clones: Choice::new(replay) })
    }

    fn commit(self) -> Vec<Reference> {
        let locate = |entry| {
            let NamedSource { name, source } = Arc::unwrap_or_clone(entry);
            let path = match &source.origin {
                Origin::Local { path } => self.directory.join(path),
                Origin::Git(git) => self.clones.get()?.join(git.folder()),
            };
            Some(Reference {
                name,
                path,
                description: source.description,
                hidden: source.hidden,
                source: source.origin,
            })
        };
        self.sources.into_shared().filter_map(locate).collect()
    }

    fn draft(&mut self, _: &[String]) -> Option<&mut dyn Draft> {
        Some(&mut self.sources)
    }

    fn differs(before: &Vec<Reference>, after: &Vec<Reference>) -> bool {
        before != after
    }
}

impl Context {
    /// The references.
    pub fn reference(&self) -> Domain<'_, ReferenceEditor> {
        self.domain()
    }
}

impl Domain<'_, ReferenceEditor> {
    /// Every reference, in the order first added.
    pub async fn list(&self) -> Result<Arc<Vec<Reference>>, Error> {
        self.snapshot().await
    }
}

pub(super) fn operations() -> Vec<Operation> {
    vec![Operation::routed("reference.list", "GET /api/reference", Wrap::Located, async |ctx, _: NoInput| {
        ctx.reference().list().await
    })]
}
