//! What model transforms edit: the candidates, which start as the source definitions of the available providers.

use std::cmp::Reverse;
use std::sync::{Arc, OnceLock};

use hookyard_kernel::Error;
use hookyard_kernel::wire::Payload;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{Catalog, Model};
use crate::domain::{Choice, Draft, Editor, RawJson, Replay, Table};
use crate::domains::integration::{CredentialStore, Integration, IntegrationEditor};
use crate::domains::provider::{Activation, Provider, ProviderEditor, Source, Sources};

/// Names the default model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DefaultModel {
    /// Its provider.
    #[serde(rename = "providerID")]
    pub provider_id: String,
    /// Its id there.
    #[serde(rename = "modelID")]
    pub model_id: String,
}

/// The models of the available providers, disabled ones included. Each holds only its own overrides.
pub struct ModelEditor {
    sources: Arc<Sources>,
    candidates: IndexMap<String, (Arc<Provider>, Table<Model>)>,
    /// The default model. If it cannot be used, readers get one that can.
    pub default: Choice<DefaultModel>,
}

impl ModelEditor {
    /// Every candidate.
    pub fn list(&self) -> impl Iterator<Item = &Model> {
        self.candidates.values().flat_map(|(_, models)| models.list())
    }

    /// One candidate.
    pub fn get(&self, provider: &str, id: &str) -> Option<&Model> {
        self.candidates.get(provider)?.1.get(id)
    }

    /// The candidates of one provider, if it is available.
    pub fn of(&mut self, provider: &str) -> Option<&mut Table<Model>> {
        self.candidates.get_mut(provider).map(|(_, models)| models)
    }

    /// Edits a candidate. An unknown one is created, if its provider is available.
    pub fn update(&mut self, provider: &str, id: &str, edit: impl FnOnce(&mut Model)) {
        if let Some(models) = self.of(provider) {
            models.update(id, edit);
        }
    }

    /// Edits every candidate.
    pub fn update_all(&mut self, mut edit: impl FnMut(&mut Model)) {
        for (_, models) in self.candidates.values_mut() {
            models.update_all(&mut edit);
        }
    }

    /// Removes a candidate.
    pub fn remove(&mut self, provider: &str, id: &str) {
        if let Some(models) = self.of(provider) {
            models.remove(id);
        }
    }

    /// What the provider transforms left, unavailable providers included.
    pub fn sources(&self) -> &Sources {
        &self.sources
    }
}

impl Editor for ModelEditor {
    const NAME: &'static str = "model";
    const EVENT: Option<&'static str> = Some("model.updated");
    const UPSTREAM: &'static [&'static str] = &["integration", "provider"];

    type Snapshot = Catalog;
    type Needs = crate::Api;

    async fn fresh(replay: &Replay, api: &crate::Api) -> Result<Self, Error> {
        let ctx = api.context(replay.host());
        let integrations = replay.upstream::<IntegrationEditor>().await?;
        let sources = replay.upstream::<ProviderEditor>().await?;
        let mut candidates = IndexMap::new();
        for (id, source) in sources.iter() {
            let integration = integrations.get(source.provider.integration()).map(|integration| &**integration);
            if is_available(&ctx, source, integration).await? {
                let mut provider = source.provider.clone();
                // A provider that has no name of its own takes that of the integration with the same id.
                if provider.name == *id
                    && let Some(named) = integrations.get(id)
                    && named.name != *id
                {
                    Arc::make_mut(&mut provider).name = named.name.as_str().into();
                }
                candidates.insert(id.clone(), (provider, Table::scoped(replay, id, source.models.iter().cloned())));
            }
        }
        Ok(Self { sources, candidates, default: Choice::new(replay) })
    }

    fn commit(self) -> Catalog {
        let mut providers = Vec::new();
        let mut models = Vec::new();
        for (provider, candidates) in self.candidates.into_values() {
            for mut model in candidates.into_shared() {
                Arc::make_mut(&mut model).inherit(&provider);
                models.push(model);
            }
            providers.push(provider);
        }
        models.sort_by_key(|model| Reverse(model.time.released));
        Catalog { sources: self.sources, providers, models, default: self.default.into_inner(), index: OnceLock::new() }
    }

    fn draft(&mut self, path: &[String]) -> Option<&mut dyn Draft> {
        match path {
            [_, provider] => Some(self.of(provider)?),
            _ => Some(&mut self.default),
        }
    }

    fn call(&mut self, method: &str, input: RawJson<'_>) -> Result<Payload, Error> {
        match method {
            "available" => Payload::encode(&self.candidates.keys().collect::<Vec<_>>()),
            "sources" => Payload::encode(&self.sources.values().collect::<Vec<_>>()),
            _ => Payload::encode(&self.sources.get(&input.decode::<String>()?).map(|source| &source.models)),
        }
    }

    fn second_event(before: &Catalog, after: &Catalog) -> Option<&'static str> {
        let same = Arc::ptr_eq(&before.sources, &after.sources) && before.providers == after.providers;
        if same { None } else { Some("provider.updated") }
    }
}

/// Whether a provider can be used. The credentials are read only if the answer depends on them, so that a runtime
/// without integrations does not open its store for this.
async fn is_available(ctx: &crate::Context, source: &Source, integration: Option<&Integration>) -> Result<bool, Error> {
    let active = async || {
        let saved = CredentialStore::saved(ctx).await?;
        Ok::<_, Error>(saved.connections(source.provider.integration(), integration).next())
    };
    Ok(match (source.provider.activation, &source.source_connection) {
        (Activation::Disabled, _) => false,
        (_, Some(bound)) => active().await?.is_some_and(|active| active.key() == bound.key()),
        (Activation::Enabled, None) => true,
        (Activation::Auto, None) if integration.is_none() => source.provider.integration_id.is_none(),
        (Activation::Auto, None) => active().await?.is_some(),
    })
}
