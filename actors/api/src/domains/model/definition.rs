//! A model.

use std::fmt;

use hookyard_kernel::Object;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use crate::domain::Entry;
use crate::domains::provider::Headers;
use crate::hook::events::ModelRef;

/// A model. In an editor it holds only its own overrides; readers get it with its provider's defaults merged in.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Model {
    /// Cannot be changed.
    pub id: SmolStr,
    /// What the provider's API calls it.
    #[serde(rename = "modelID")]
    pub model_id: SmolStr,
    /// The provider under which it was added.
    #[serde(rename = "providerID", default)]
    pub provider_id: SmolStr,
    /// See [`Provider::canonical`](crate::domains::provider::Provider::canonical).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub canonical: Option<SmolStr>,
    /// Such as `embedding`. Without one it is `chat`.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub kind: Option<SmolStr>,
    /// The line of models that it belongs to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub family: Option<SmolStr>,
    /// What people call it.
    pub name: SmolStr,
    /// Where its API departs from the one that the driver expects.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compatibility: Option<Object>,
    /// Names its driver. Readers always get one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub package: Option<SmolStr>,
    /// Options for the driver, such as `baseURL`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub settings: Option<Object>,
    /// HTTP headers of each request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub headers: Option<Headers>,
    /// Fields of each request's body.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<Object>,
    /// What it takes and gives.
    pub capabilities: Capabilities,
    /// Named sets of further overrides.
    pub variants: Vec<Variant>,
    /// When it came out.
    pub time: Release,
    /// Its prices: the usual one, then any tiers.
    pub cost: Vec<Cost>,
    /// How mature it is.
    pub status: Status,
    /// A disabled model stays editable, but is neither listed nor used.
    pub enabled: bool,
    /// Its limits.
    pub limit: Limit,
    /// Fields that pass through.
    #[serde(flatten)]
    pub extra: Object,
}

/// What a model takes and gives.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Capabilities {
    /// Whether it calls tools.
    pub tools: bool,
    /// The formats, besides JSON, in which it can write a tool's input.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub freeform: Option<Vec<SmolStr>>,
    /// Such as `text` and `image`.
    pub input: Vec<SmolStr>,
    /// Such as `text`.
    pub output: Vec<SmolStr>,
    /// Whether it takes a temperature, if that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub temperature: Option<bool>,
}

/// Overrides that a session picks by name, such as a reasoning effort.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Variant {
    /// Its name.
    pub id: SmolStr,
    /// Options for the driver.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub settings: Option<Object>,
    /// HTTP headers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub headers: Option<Headers>,
    /// Fields of the request's body.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<Object>,
}

/// When a model came out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Release {
    /// Milliseconds since the Unix epoch, or 0 if unknown.
    pub released: i64,
}

/// Prices, in US dollars per million tokens.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Cost {
    /// When these prices apply, if not always.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tier: Option<Tier>,
    /// Of input.
    pub input: f64,
    /// Of output.
    pub output: f64,
    /// Of the prompt cache.
    #[serde(default)]
    pub cache: CacheCost,
}

/// Prices that apply to a large context.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename = "context")]
pub struct Tier {
    /// The number of tokens past which they apply.
    pub size: u64,
}

/// Prices of the prompt cache.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CacheCost {
    /// Of reading.
    pub read: f64,
    /// Of writing.
    pub write: f64,
}

/// How mature a model is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// An early preview.
    Alpha,
    /// A preview.
    Beta,
    /// On its way out.
    Deprecated,
    /// In general use.
    #[default]
    Active,
}

/// A model's limits, in tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Limit {
    /// Input and output together.
    pub context: u64,
    /// Input, if it has a limit of its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input: Option<u64>,
    /// Output.
    pub output: u64,
}

impl Model {
    /// An enabled chat model with OpenCode's default capabilities and limits.
    pub fn new(provider: &str, id: &str) -> Self {
        let input = vec!["text".into(), "image".into()];
        let output = vec!["text".into()];
        Self {
            id: id.into(),
            model_id: id.into(),
            provider_id: provider.into(),
            name: id.into(),
            capabilities: Capabilities { tools: true, input, output, ..Capabilities::default() },
            enabled: true,
            limit: Limit { context: 200_000, input: None, output: 32_000 },
            ..Self::default()
        }
    }

    /// How a session names it.
    pub fn reference(&self) -> ModelRef {
        ModelRef { provider_id: self.provider_id.to_string(), id: self.id.to_string(), variant: None }
    }

    /// Its type, such as `chat`.
    pub fn kind(&self) -> &str {
        self.kind.as_deref().unwrap_or("chat")
    }

    pub(crate) fn is_valid_in(&self, provider: &str) -> bool {
        self.provider_id == provider && !self.id.is_empty()
    }
}

/// Settings and headers may hold a key, so they are left out.
impl fmt::Debug for Model {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Model").field("provider_id", &self.provider_id).field("id", &self.id).finish_non_exhaustive()
    }
}

impl Entry for Model {
    const KIND: &'static str = "model";

    fn key(&self) -> String {
        self.id.as_str().into()
    }

    fn keep_identity(&mut self, before: &Self) {
        self.id.clone_from(&before.id);
    }

    fn admit(&mut self, provider: &str) -> Result<(), String> {
        if self.provider_id != provider {
            self.provider_id = provider.into();
        }
        if self.is_valid_in(provider) { Ok(()) } else { Err("id: it is empty".into()) }
    }

    fn blank(provider: &str, id: &str) -> Option<Self> {
        Some(Self::new(provider, id))
    }
}
