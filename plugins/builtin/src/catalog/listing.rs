//! Reads models.dev's `api.json`.

use std::sync::Arc;

use anyhow::ensure;
use hookyard_api::domains::integration::IntegrationEditor;
use hookyard_api::domains::model::Model;
use hookyard_api::domains::provider::{Provider, ProviderEditor};
use hookyard_kernel::Result;
use indexmap::IndexMap;
use serde_json::value::RawValue;

use crate::config::model::ModelConfig;
use crate::config::providers::ProviderConfig;

/// The catalog, ready to be added on every replay without a model being copied.
#[derive(Default)]
pub(super) struct Listing {
    providers: Vec<Listed>,
    /// Each entry that could not be read, with the cause. One such entry does not cost the user the others.
    pub skipped: Vec<String>,
}

struct Listed {
    /// Without its models.
    config: ProviderConfig<Box<RawValue>>,
    provider: Provider,
    models: Vec<Arc<Model>>,
}

impl Listing {
    pub fn parse(json: &[u8]) -> Result<Self> {
        let mut listing = Self::default();
        for (id, entry) in serde_json::from_slice::<IndexMap<String, &RawValue>>(json)? {
            match serde_json::from_str(entry.get()) {
                Ok(config) => listing.add(&id, config),
                Err(error) => listing.skipped.push(format!("{id}: {error}")),
            }
        }
        ensure!(listing.providers.iter().any(|listed| !listed.models.is_empty()), "it lists no model");
        Ok(listing)
    }

    fn add(&mut self, id: &str, mut config: ProviderConfig<Box<RawValue>>) {
        // Naming its integration keeps the provider unavailable until that is connected.
        let mut provider = Provider { integration_id: Some(id.into()), ..Provider::new(id) };
        config.apply(&mut provider);
        // Beside the key, `env` may list such things as a region or an account, which must not be sent as the key.
        let is_key = |name: &String| name.contains("KEY") || name.contains("TOKEN");
        config.env.iter_mut().filter(|names| names.iter().any(is_key)).for_each(|names| names.retain(is_key));
        let mut models = Vec::new();
        for (name, entry) in std::mem::take(&mut config.models) {
            let mut model = Model::new(id, &name);
            match serde_json::from_str::<ModelConfig>(entry.get()).map(|config| config.apply(&mut model)) {
                Ok(()) => models.push(Arc::new(model)),
                Err(error) => self.skipped.push(format!("{id}/{name}: {error}")),
            }
        }
        self.providers.push(Listed { config, provider, models });
    }

    pub fn integrate(&self, integrations: &mut IntegrationEditor) {
        for listed in self.providers.iter() {
            listed.config.integrate(&listed.provider.id, integrations);
        }
    }

    pub fn define(&self, providers: &mut ProviderEditor) {
        for listed in self.providers.iter() {
            providers.add(listed.provider.clone(), listed.models.iter().cloned());
        }
    }
}
