//! Plugins that put OpenCode's config into effect: its agents, permissions, policies, commands and providers.
//!
//! Each takes [`Layers`] as its options. The types here read OpenCode 2's form and v1's form of a key alike.

pub mod agents;
pub mod commands;
pub mod model;
pub mod permissions;
pub mod policies;
pub mod providers;
mod template;

use std::sync::Arc;

use hookyard_api::hook::events::ModelRef;
use hookyard_kernel::Result;
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer};
use serde_untagged::UntaggedEnumVisitor;

/// What the config files say to one plugin, in rising precedence.
#[derive(Deserialize)]
#[serde(bound = "T: DeserializeOwned")]
pub struct Layers<T> {
    /// One for each file.
    pub layers: Vec<T>,
    /// What in the files has no effect, though the user may count on it.
    #[serde(default)]
    pub warnings: Vec<String>,
    /// What `~` means in a permission rule.
    pub home: Option<String>,
}

/// A model as a config names it: `provider/model`, `provider/model#variant` or `{ providerID, model, variant }`.
#[derive(Clone, Debug)]
pub struct Selection(pub ModelRef);

impl Selection {
    /// The model, with v1's separate `variant` field if it names none itself.
    fn with(&self, variant: &Option<String>) -> ModelRef {
        ModelRef { variant: self.0.variant.clone().or(variant.clone()), ..self.0.clone() }
    }

    fn parse(text: &str) -> Option<ModelRef> {
        let (name, variant) = text.split_once('#').map_or((text, None), |(name, variant)| (name, Some(variant.into())));
        let (provider, id) = name.split_once('/').filter(|(provider, id)| !provider.is_empty() && !id.is_empty())?;
        Some(ModelRef { provider_id: provider.into(), id: id.into(), variant })
    }
}

impl<'de> Deserialize<'de> for Selection {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Explicit {
            #[serde(rename = "providerID")]
            provider_id: String,
            model: String,
            variant: Option<String>,
        }
        let malformed =
            |text: &str| serde_untagged::de::Error::custom(format!("expected provider/model, not \"{text}\""));
        let explicit = |Explicit { provider_id, model, variant }| ModelRef { provider_id, id: model, variant };
        UntaggedEnumVisitor::new()
            .string(|text| Self::parse(text).ok_or_else(|| malformed(text)))
            .map(|fields| fields.deserialize().map(explicit))
            .deserialize(input)
            .map(Self)
    }
}

/// Overwrites `field` if the config gives a value.
fn set<T: Clone>(field: &mut impl From<T>, given: &Option<T>) {
    if let Some(value) = given {
        *field = value.clone().into();
    }
}

/// A transform that cannot fail, made of a method of shared state.
pub(crate) fn applying<S, E>(state: &Arc<S>, apply: fn(&S, &mut E)) -> impl Fn(&mut E) -> Result<()> + use<S, E> {
    let state = state.clone();
    move |editor| {
        apply(&state, editor);
        Ok(())
    }
}
