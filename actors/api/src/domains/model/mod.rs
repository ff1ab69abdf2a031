//! Models: what the available providers offer, after the model transforms.

mod catalog;
mod definition;
mod editor;
mod inherit;
mod loading;

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
/// Text that is cloned without allocating, since a replay copies every model that it edits.
pub use smol_str::SmolStr;

pub use catalog::Catalog;
pub use definition::{CacheCost, Capabilities, Cost, Limit, Model, Release, Status, Tier, Variant};
pub use editor::{DefaultModel, ModelEditor};
pub use inherit::{merge, merge_headers};
pub(crate) use loading::Loaders;
pub use loading::Loading;

use crate::Context;
use crate::Operation;
use crate::domain::Domain;
use crate::hook::events::ModelRef;
use hookyard_kernel::Error;
use hookyard_kernel::operation::{NoInput, Wrap};

impl Context {
    /// The models.
    pub fn model(&self) -> Domain<'_, ModelEditor> {
        self.domain()
    }
}

impl Domain<'_, ModelEditor> {
    /// The enabled chat models of the available providers, newest first.
    pub async fn list(&self) -> Result<Vec<Arc<Model>>, Error> {
        Ok(self.snapshot().await?.chat_models().cloned().collect())
    }

    /// See [`Catalog::model`]. This may wait for models that are [loading](Self::loading).
    pub async fn get(&self, model: &ModelRef) -> Result<Arc<Model>, Error> {
        self.loaded(|catalog| catalog.model(model).ok()).await?.model(model)
    }

    /// See [`Catalog::default_model`]. This may wait for models that are [loading](Self::loading).
    pub async fn default(&self) -> Result<Option<Arc<Model>>, Error> {
        Ok(self.loaded(|catalog| catalog.chosen().cloned()).await?.default_model())
    }
}

#[derive(Deserialize, JsonSchema)]
struct Filter {
    /// The types of model wanted. Without any, it is `chat`.
    #[serde(default)]
    types: Vec<String>,
}

pub(super) fn operations() -> Vec<Operation> {
    vec![
        Operation::routed("model.list", "GET /api/model", Wrap::Located, async |ctx, Filter { types }| {
            if types.is_empty() {
                return ctx.model().list().await;
            }
            let catalog = ctx.model().snapshot().await?;
            Ok(catalog.models().filter(|model| types.iter().any(|kind| kind == model.kind())).cloned().collect())
        }),
        Operation::local("model.get", async |ctx, which: ModelRef| ctx.model().get(&which).await),
        Operation::routed("model.default", "GET /api/model/default", Wrap::Located, async |ctx, _: NoInput| {
            ctx.model().default().await
        }),
    ]
}
