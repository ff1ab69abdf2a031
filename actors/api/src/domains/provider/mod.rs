//! Providers: where models are served, and the source definitions of those models.
//!
//! Transforms edit every provider, connected or not. Reads go through the model domain's snapshot, so that a reader
//! never sees providers and models disagree.

mod definition;
mod editor;

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

pub use definition::{Activation, Headers, OPENAI_COMPATIBLE, Provider};
pub use editor::{ProviderEditor, Source, Sources};

use super::integration::Credential;
use crate::Context;
use crate::Operation;
use crate::domain::Domain;
use hookyard_kernel::Error;
use hookyard_kernel::operation::{NoInput, Wrap};

impl Context {
    /// The providers.
    pub fn provider(&self) -> Domain<'_, ProviderEditor> {
        self.domain()
    }
}

impl Domain<'_, ProviderEditor> {
    /// The providers that are available, in the order first added.
    pub async fn list(&self) -> Result<Vec<Arc<Provider>>, Error> {
        Ok(self.ctx.model().snapshot().await?.providers().to_vec())
    }

    /// One provider, even if it is disabled or not connected.
    pub async fn get(&self, id: &str) -> Result<Arc<Provider>, Error> {
        self.ctx.model().snapshot().await?.provider(id).cloned()
    }

    /// The credential of the provider's active connection, if it has one. An OAuth token that is due is refreshed.
    ///
    /// Cancelling does not stop a refresh. A hook may call this.
    pub async fn credential(&self, id: &str) -> Result<Option<Credential>, Error> {
        let integrations = self.ctx.integration();
        match integrations.active(self.get(id).await?.integration()).await? {
            Some(connection) => integrations.resolve(&connection).await,
            None => Ok(None),
        }
    }
}

#[derive(Deserialize, JsonSchema)]
struct Which {
    #[serde(rename = "providerID")]
    id: String,
}

pub(super) fn operations() -> Vec<Operation> {
    vec![
        Operation::local("provider.models", async |ctx, which: Which| {
            Ok(ctx.model().snapshot().await?.definitions(&which.id).to_vec())
        }),
        Operation::routed("provider.list", "GET /api/provider", Wrap::Located, async |ctx, _: NoInput| {
            ctx.provider().list().await
        }),
        Operation::routed(
            "provider.get",
            "GET /api/provider/{providerID}",
            Wrap::Located,
            async |ctx, which: Which| ctx.provider().get(&which.id).await,
        ),
    ]
}
