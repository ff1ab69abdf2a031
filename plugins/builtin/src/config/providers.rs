//! Providers with their models, which of them may be used, and the default model.

use std::sync::Arc;

use hookyard_api::domains::integration::{IntegrationEditor, Method};
use hookyard_api::domains::model::{DefaultModel, Model, ModelEditor, SmolStr, merge, merge_headers};
use hookyard_api::domains::provider::{Activation, Headers, Provider, ProviderEditor};
use hookyard_kernel::{Object, Result};
use hookyard_sessions::Context;
use indexmap::IndexMap;
use serde::Deserialize;

use super::model::{ModelConfig, only, overlay};
use super::policies::{self, Policies};
use super::{Layers, Selection, set};

/// The providers whose free models OpenCode can be told to leave out.
const WITH_FREE_MODELS: [&str; 2] = ["opencode", "opencode-go"];

/// The keys of one file that concern providers.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Layer {
    model: Option<Selection>,
    provider: IndexMap<String, ProviderConfig>,
    providers: IndexMap<String, ProviderConfig>,
    /// No file has this key. The host sets it for `OPENCODE_DISABLE_FREE_MODELS`.
    disable_free_models: bool,
    #[serde(flatten)]
    policies: policies::Layer,
}

impl Layer {
    /// The keys that it reads.
    pub const KEYS: &[&str] =
        &["model", "provider", "providers", "enabled_providers", "disabled_providers", "policies", "experimental"];
}

/// One provider in a config, or in the models.dev catalog.
#[derive(Deserialize)]
pub(crate) struct ProviderConfig<M = ModelConfig> {
    name: Option<SmolStr>,
    pub env: Option<Vec<String>>,
    canonical: Option<SmolStr>,
    #[serde(alias = "npm")]
    package: Option<String>,
    api: Option<String>,
    compatibility: Option<Object>,
    #[serde(alias = "options")]
    settings: Option<SettingsConfig>,
    headers: Option<Headers>,
    body: Option<Object>,
    #[serde(default = "IndexMap::new")]
    pub models: IndexMap<String, M>,
    /// In v1, the only models that may be used.
    whitelist: Option<Vec<String>>,
    /// In v1, models that may not be used.
    blacklist: Option<Vec<String>>,
}

/// v1 has the headers and the body among the options.
#[derive(Deserialize)]
struct SettingsConfig {
    headers: Option<Headers>,
    body: Option<Object>,
    #[serde(flatten)]
    rest: Object,
}

/// OpenCode 2's name for a package of the AI SDK, which is how v1 and models.dev name a driver.
pub(super) fn package_of(npm: &str) -> SmolStr {
    let name = match npm.trim_start_matches("aisdk:") {
        "@ai-sdk/alibaba" => "alibaba/chat",
        "@ai-sdk/azure" => "azure/responses",
        "@ai-sdk/gateway" => "vercel-ai-gateway",
        "@ai-sdk/google-vertex/anthropic" => "google-vertex/messages",
        "@openrouter/ai-sdk-provider" => "openrouter",
        other => match other.strip_prefix("@ai-sdk/") {
            Some(name) => name,
            None => return npm.into(),
        },
    };
    format!("@opencode/ai/providers/{name}").into()
}

impl<M> ProviderConfig<M> {
    pub fn apply(&self, provider: &mut Provider) {
        set(&mut provider.name, &self.name);
        set(&mut provider.canonical, &self.canonical);
        set(&mut provider.package, &self.package.as_deref().map(package_of));
        overlay(&mut provider.compatibility, &self.compatibility, merge);
        overlay(&mut provider.settings, &only("baseURL", self.api.as_deref()), merge);
        if let Some(SettingsConfig { headers, body, rest }) = &self.settings {
            merge(provider.settings.get_or_insert_default(), rest);
            overlay(&mut provider.headers, headers, merge_headers);
            overlay(&mut provider.body, body, merge);
        }
        overlay(&mut provider.headers, &self.headers, merge_headers);
        overlay(&mut provider.body, &self.body, merge);
    }

    /// Gives the provider an integration, so that the user can connect it with a key.
    pub fn integrate(&self, id: &str, integrations: &mut IntegrationEditor) {
        let is_new = integrations.get(id).is_none();
        if is_new || self.name.is_some() {
            integrations.update(id, |integration| set(&mut integration.name, &self.name));
        }
        if is_new {
            integrations.add_method(id, Method::KEY);
        }
        if let Some(names) = self.env.clone() {
            integrations.add_method(id, Method::Env { names });
        }
    }
}

impl ProviderConfig {
    fn allows(&self, model: &str) -> bool {
        let is_in = |list: &Vec<String>| list.iter().any(|listed| listed == model);
        self.whitelist.as_ref().is_none_or(is_in) && !self.blacklist.as_ref().is_some_and(is_in)
    }

    fn define(&self, id: &str, providers: &mut ProviderEditor) {
        let origin = self.canonical.as_deref().filter(|origin| *origin != id).and_then(|origin| providers.get(origin));
        if let Some(origin) = origin.cloned().filter(|_| providers.get(id).is_none()) {
            providers.update(id, |provider| *provider = Provider { name: id.into(), integration_id: None, ..origin });
        }
        providers.update(id, |provider| {
            provider.activation = Activation::Enabled;
            self.apply(provider);
        });
        let origin = providers.get(id).and_then(|provider| provider.canonical.clone()).unwrap_or(id.into());
        for (name, config) in self.models.iter() {
            // A new name for a known model starts as a copy of that model.
            let known =
                providers.model(id, name).or(providers.model(&origin, config.model_id.as_deref().unwrap_or(name)));
            let known = known.cloned().unwrap_or_else(|| Model::new(id, name));
            providers.models(id).add(Model { id: name.into(), ..known });
        }
        // A user who names an address means it for every model, also for those that came with one of their own.
        if self.api.is_some() || self.settings.as_ref().is_some_and(|settings| settings.rest.contains_key("baseURL")) {
            providers.models(id).update_all(|model| {
                if let Some(settings) = &mut model.settings {
                    settings.shift_remove("baseURL");
                }
            });
        }
        for (name, config) in self.models.iter() {
            providers.models(id).update(name, |model| config.apply(model));
        }
    }
}

struct Configured {
    layers: Vec<Layer>,
    policies: Policies,
}

impl Configured {
    fn providers(&self) -> impl Iterator<Item = (&String, &ProviderConfig)> {
        self.layers.iter().flat_map(|layer| layer.provider.iter().chain(&layer.providers))
    }

    fn denied<'a>(&self, ids: impl Iterator<Item = &'a str>) -> Vec<String> {
        ids.filter(|id| self.policies.deny(policies::PROVIDER, id)).map(String::from).collect()
    }

    fn integrations(&self, integrations: &mut IntegrationEditor) {
        self.providers().for_each(|(id, config)| config.integrate(id, integrations));
    }

    fn sources(&self, providers: &mut ProviderEditor) {
        self.providers().for_each(|(id, config)| config.define(id, providers));
        for id in self.denied(providers.list().map(|provider| &*provider.id)) {
            providers.update(&id, |provider| provider.activation = Activation::Disabled);
        }
    }

    /// The config has the last word, so what it says of a model is said again after the plugins' model transforms.
    fn candidates(&self, models: &mut ModelEditor) {
        for (id, name, config) in self
            .providers()
            .flat_map(|(id, provider)| provider.models.iter().map(move |(name, config)| (id, name, config)))
        {
            if models.get(id, name).is_some() {
                models.update(id, name, |model| config.apply(model));
            }
        }
        // A plugin may add a provider after `sources` has disabled the denied ones, so their models are removed too.
        for id in self.denied(models.sources().keys().map(String::as_str)) {
            retain(models, &id, |_| false);
        }
        for (id, config) in self.providers() {
            if config.whitelist.is_some() || config.blacklist.is_some() {
                retain(models, id, |model| config.allows(&model.id));
            }
        }
        if self.layers.iter().any(|layer| layer.disable_free_models) {
            for id in WITH_FREE_MODELS {
                retain(models, id, |model| model.cost.iter().any(|cost| cost.input > 0.0));
            }
        }
        if let Some(Selection(model)) = self.layers.iter().rev().find_map(|layer| layer.model.clone()) {
            models.default.set(DefaultModel { provider_id: model.provider_id, model_id: model.id });
        }
    }
}

fn retain(models: &mut ModelEditor, provider: &str, keep: impl FnMut(&Model) -> bool) {
    if let Some(models) = models.of(provider) {
        models.retain(keep);
    }
}

/// The plugin. Its options are [`Layers`] of [`Layer`].
pub async fn plugin(ctx: Context) -> Result<()> {
    let layers = ctx.options::<Layers<Layer>>()?.layers;
    let policies = Policies::of(layers.iter().map(|layer| &layer.policies));
    let config = Arc::new(Configured { layers, policies });
    ctx.integration().transform(super::applying(&config, Configured::integrations)).await?;
    ctx.provider().transform(super::applying(&config, Configured::sources)).await?;
    ctx.model().transform(super::applying(&config, Configured::candidates)).await?;
    Ok(())
}
