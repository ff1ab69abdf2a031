//! The snapshot that both provider and model reads are served from.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use hookyard_kernel::error::unknown;
use hookyard_kernel::{Error, ErrorKind};
use smol_str::SmolStr;

use super::{DefaultModel, Model};
use crate::domains::provider::{Activation, Provider, Sources};
use crate::hook::events::ModelRef;

/// The providers and models as they were at one moment.
#[derive(Default)]
pub struct Catalog {
    pub(super) sources: Arc<Sources>,
    pub(super) providers: Vec<Arc<Provider>>,
    /// Newest first, with the disabled ones.
    pub(super) models: Vec<Arc<Model>>,
    pub(super) default: Option<DefaultModel>,
    /// Built by the first look-up, so that a snapshot which is soon replaced does not pay for it.
    pub(super) index: OnceLock<HashMap<(SmolStr, SmolStr), usize>>,
}

impl Catalog {
    /// The providers that are available, in the order first added.
    pub fn providers(&self) -> &[Arc<Provider>] {
        &self.providers
    }

    /// One provider, even if it is disabled or not connected.
    pub fn provider(&self, id: &str) -> Result<&Arc<Provider>, Error> {
        let missing = || unknown("provider", id, self.sources.keys().map(String::as_str));
        self.sources.get(id).map(|source| &source.provider).ok_or_else(missing)
    }

    /// A provider's models as it defines them, even if it is disabled or not connected.
    pub fn definitions(&self, provider: &str) -> &[Arc<Model>] {
        self.sources.get(provider).map_or(&[], |source| &source.models)
    }

    /// The enabled models of every type, newest first.
    pub fn models(&self) -> impl Iterator<Item = &Arc<Model>> {
        self.models.iter().filter(|model| model.enabled)
    }

    /// The enabled chat models, newest first.
    pub fn chat_models(&self) -> impl Iterator<Item = &Arc<Model>> {
        self.models().filter(|model| model.kind() == "chat")
    }

    /// A model that can be used, with the overrides of the variant named, if any. The error says why it cannot be.
    pub fn model(&self, which: &ModelRef) -> Result<Arc<Model>, Error> {
        let model = self.find(&which.provider_id, &which.id).ok_or_else(|| self.explain_missing(which))?;
        let name = format_args!("{}/{}", which.provider_id, which.id);
        if !model.enabled {
            return Err(ErrorKind::NotFound.because(format!("model \"{name}\" is disabled")));
        }
        let Some(wanted) = which.variant.as_deref() else { return Ok(model.clone()) };
        match model.variants.iter().find(|variant| variant.id == wanted) {
            Some(variant) => Ok(Arc::new(model.with_variant(variant))),
            // OpenCode uses the name "default" for a model without a variant.
            None if wanted == "default" => Ok(model.clone()),
            None => Err(unknown("variant", wanted, model.variants.iter().map(|variant| &*variant.id)).within(name)),
        }
    }

    /// The model that was made the default or, if that cannot be used, the newest that reads and writes text.
    pub fn default_model(&self) -> Option<Arc<Model>> {
        let has_text = |media: &[SmolStr]| media.is_empty() || media.iter().any(|medium| medium.starts_with("text"));
        let handles_text =
            |model: &&Arc<Model>| has_text(&model.capabilities.input) && has_text(&model.capabilities.output);
        self.chosen().or_else(|| self.chat_models().find(handles_text)).cloned()
    }

    pub(super) fn chosen(&self) -> Option<&Arc<Model>> {
        let chosen = self.default.as_ref()?;
        self.find(&chosen.provider_id, &chosen.model_id).filter(|model| model.enabled)
    }

    fn find(&self, provider: &str, id: &str) -> Option<&Arc<Model>> {
        let keyed = |(at, model): (usize, &Arc<Model>)| ((model.provider_id.clone(), model.id.clone()), at);
        let index = self.index.get_or_init(|| self.models.iter().enumerate().map(keyed).collect());
        index.get(&(provider.into(), id.into())).map(|at| &self.models[*at])
    }

    fn explain_missing(&self, which: &ModelRef) -> Error {
        let provider = match self.provider(&which.provider_id) {
            Ok(provider) => provider,
            Err(error) => return error,
        };
        let cause = if self.providers.iter().any(|available| available.id == provider.id) {
            let siblings = self.models().filter(|model| model.provider_id == provider.id);
            unknown("model", &which.id, siblings.map(|model| &*model.id))
        } else if provider.activation == Activation::Disabled {
            ErrorKind::NotFound.because("it is disabled")
        } else {
            let integration = provider.integration();
            ErrorKind::NotFound.because(format!("it needs a connection to integration \"{integration}\""))
        };
        cause.within(format_args!("provider \"{}\"", provider.id))
    }
}
