//! A way to make working copies, as a table's entry and as a trait.

use std::path::PathBuf;
use std::sync::Arc;

use futures::TryFutureExt;
use hookyard_kernel::Result;
use hookyard_kernel::wire::{Callback, Function};
use serde::{Deserialize, Serialize};

use super::Created;
use crate::domain::Entry;

/// A way to make working copies, written in Rust.
pub trait WorkingCopies: Send + Sync + 'static {
    /// Makes one, and says where.
    fn create(&self, checkout: Checkout) -> impl Future<Output = Result<PathBuf>> + Send;

    /// Removes one.
    fn remove(&self, removal: Removal) -> impl Future<Output = Result<()>> + Send;

    /// Finds those of the project in this directory.
    fn list(&self, source: PathBuf) -> impl Future<Output = Result<Vec<Found>>> + Send;
}

/// What a strategy is asked to make.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Checkout {
    /// The working copy to start from.
    pub source_directory: PathBuf,
    /// Where it should go. Nothing is there yet.
    pub directory: PathBuf,
    /// The ref to start at. It is not the name of a new branch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
}

/// What a strategy is asked to remove.
#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Removal {
    /// The working copy.
    pub directory: PathBuf,
    /// Whether changes that are not committed may be lost.
    #[serde(default)]
    pub force: bool,
}

/// A working copy that a strategy knows of.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Found {
    /// Where it is.
    pub directory: PathBuf,
    /// What it is.
    #[serde(rename = "type")]
    pub role: Role,
}

/// What a working copy is to its repository.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// The main one, which is never removed.
    Root,
    /// A further one.
    Worktree,
}

/// A strategy. Its callbacks are the methods of [`WorkingCopies`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Strategy {
    /// Recorded with each worktree that it makes.
    pub id: String,
    pub(super) create: Callback<Checkout, Created>,
    pub(super) remove: Callback<Removal, Option<serde_json::Value>>,
    pub(super) list: Callback<PathBuf, Vec<Found>>,
}

impl Strategy {
    /// A strategy that is written in Rust.
    pub fn new(id: &str, copies: impl WorkingCopies) -> Self {
        let copies = Arc::new(copies);
        Self {
            id: id.into(),
            create: Callback::on(&copies, async |copies, checkout| {
                Ok(Created { directory: copies.create(checkout).await? })
            }),
            remove: Callback::on(&copies, async |copies, removal| copies.remove(removal).map_ok(|()| None).await),
            list: Callback::on(&copies, async |copies, source| copies.list(source).await),
        }
    }
}

impl Entry for Strategy {
    const KIND: &'static str = "worktree strategy";

    fn key(&self) -> String {
        self.id.clone()
    }

    fn keep_identity(&mut self, before: &Self) {
        self.id.clone_from(&before.id);
    }

    fn functions(&mut self) -> Vec<&mut Function> {
        vec![self.create.function_mut(), self.remove.function_mut(), self.list.function_mut()]
    }
}
