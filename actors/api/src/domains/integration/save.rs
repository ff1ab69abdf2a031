//! Storing a credential that a plugin obtained or renewed by itself.

use hookyard_kernel::Error;
use serde::Deserialize;

use super::secret::Masked;
use super::{Change, Connection, Credential, IntegrationEditor, add_credential};
use crate::Operation;
use crate::domain::Domain;

impl Domain<'_, IntegrationEditor> {
    /// Replaces an integration's active credential if that is of the same kind, and otherwise adds one that is active.
    pub async fn save(&self, integration: &str, value: Credential) -> Result<(), Error> {
        match self.active(integration).await? {
            Some(Connection::Credential { id, method, .. }) if method == value.kind() => {
                self.change(&id, Change::Rewrite, |stored| stored.value = value).await
            }
            _ => add_credential(self.ctx, integration, value, None).await.map(drop),
        }
    }
}

#[derive(Deserialize)]
struct Save {
    #[serde(rename = "integrationID")]
    integration: String,
    value: Credential,
}

pub(super) fn operation() -> Operation {
    Operation::local("credential.save", async |ctx, Masked(Save { integration, value })| {
        ctx.integration().save(&integration, value).await
    })
}
