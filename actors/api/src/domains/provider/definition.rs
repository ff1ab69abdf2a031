//! A provider, without its models.

use std::fmt;

use hookyard_kernel::Object;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use crate::domain::Entry;

/// The package of a model for which neither it nor its provider names one.
pub const OPENAI_COMPATIBLE: &str = "@opencode/ai/providers/openai-compatible";

/// HTTP headers, by name.
pub type Headers = IndexMap<String, String>;

/// A provider. Its models inherit `package`, `compatibility`, `settings`, `headers` and `body`.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Provider {
    /// Cannot be changed.
    pub id: SmolStr,
    /// The well-known provider that this one is an instance of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub canonical: Option<SmolStr>,
    /// The integration that has its credentials, if not the one with its own id.
    #[serde(rename = "integrationID", skip_serializing_if = "Option::is_none")]
    pub integration_id: Option<SmolStr>,
    /// What people call it.
    pub name: SmolStr,
    /// When it is available.
    #[serde(default)]
    pub activation: Activation,
    /// Names the driver that speaks to it, such as `@opencode/ai/providers/anthropic`. It may be empty.
    #[serde(default)]
    pub package: SmolStr,
    /// Where its API departs from the one that the driver expects.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compatibility: Option<Object>,
    /// Options for the driver, such as `baseURL`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub settings: Option<Object>,
    /// HTTP headers of each request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub headers: Option<Headers>,
    /// Fields of each request's body.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<Object>,
    /// Fields that pass through.
    #[serde(flatten)]
    pub extra: Object,
}

/// When a provider is available.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Activation {
    /// If it has no integration, or one that is connected.
    #[default]
    Auto,
    /// Always.
    Enabled,
    /// Never.
    Disabled,
}

impl Provider {
    /// A provider that has only an id.
    pub fn new(id: &str) -> Self {
        Self { id: id.into(), name: id.into(), ..Self::default() }
    }

    /// The id of the integration that has its credentials.
    pub fn integration(&self) -> &str {
        self.integration_id.as_ref().unwrap_or(&self.id)
    }
}

/// Settings and headers may hold a key, so they are left out.
impl fmt::Debug for Provider {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Provider").field("id", &self.id).field("package", &self.package).finish_non_exhaustive()
    }
}

impl Entry for Provider {
    const KIND: &'static str = "provider";

    fn key(&self) -> String {
        self.id.as_str().into()
    }

    fn keep_identity(&mut self, before: &Self) {
        self.id.clone_from(&before.id);
    }

    fn admit(&mut self, _: &str) -> Result<(), String> {
        if self.id.is_empty() { Err("id: it is empty".into()) } else { Ok(()) }
    }

    fn blank(_: &str, id: &str) -> Option<Self> {
        Some(Self::new(id))
    }
}
