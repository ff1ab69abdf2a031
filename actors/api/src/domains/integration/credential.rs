//! Credentials, and the connections that stand for them wherever a secret must not show.

use std::fmt;

use hookyard_kernel::Object;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Secret;

/// What authenticates the user to a service.
#[derive(Clone, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Credential {
    /// From a sign-in.
    OAuth(OAuthToken),
    /// Typed in, printed by a command, or read from the environment.
    Key(ApiKey),
    /// Held by something else, such as a cloud's own tools.
    External(External),
}

/// The tokens of an OAuth sign-in.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(tag = "type", rename = "oauth")]
pub struct OAuthToken {
    /// The method that made it, and refreshes it. hookyard fills this in.
    #[serde(rename = "methodID", default)]
    pub method_id: String,
    /// Sent with requests.
    pub access: Secret,
    /// Exchanged for a new access token.
    #[serde(default)]
    pub refresh: Secret,
    /// When the access token expires, in milliseconds since the Unix epoch. 0 is never.
    pub expires: u64,
    /// Whatever else the method keeps.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Object>,
}

/// An API key.
#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "type", rename = "key")]
pub struct ApiKey {
    /// The key.
    pub key: Secret,
    /// The answers to the method's form.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Object>,
}

/// Says how to reach a credential that is kept elsewhere.
#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "type", rename = "external")]
pub struct External {
    /// The method that made it.
    #[serde(rename = "methodID")]
    pub method_id: String,
    /// The answers to the method's form.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Object>,
}

impl Credential {
    /// A key without metadata.
    pub fn key(key: impl Into<Secret>) -> Self {
        Self::Key(ApiKey { key: key.into(), metadata: None })
    }

    /// What goes in a request: the key, or the access token.
    pub fn secret(&self) -> Option<&Secret> {
        match self {
            Self::OAuth(token) => Some(&token.access),
            Self::Key(key) => Some(&key.key),
            Self::External(_) => None,
        }
    }

    /// `oauth`, `key` or `external`.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::OAuth(_) => "oauth",
            Self::Key(_) => "key",
            Self::External(_) => "external",
        }
    }
}

/// Metadata may be secret too, so only the kind shows.
impl fmt::Debug for Credential {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_tuple("Credential").field(&self.kind()).finish()
    }
}

impl OAuthToken {
    /// Whether it expires within this many milliseconds.
    pub(super) fn expires_within(&self, millis: u64) -> bool {
        self.expires != 0 && self.expires <= hookyard_kernel::id::now() + millis
    }

    pub(super) fn redact(&self, message: &str) -> String {
        self.refresh.redact(&self.access.redact(message))
    }
}

/// One way in which an integration is connected. It holds no secret.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum Connection {
    /// Through a stored credential.
    Credential {
        /// The credential's id.
        id: String,
        /// What people call it.
        #[serde(default)]
        label: String,
        /// See [`Credential::kind`].
        #[serde(default)]
        method: String,
    },
    /// Through an environment variable that is set.
    Env {
        /// The variable.
        name: String,
    },
}

impl Connection {
    /// What identifies it. A new label does not make it another connection.
    pub(crate) fn key(&self) -> String {
        match self {
            Self::Credential { id, .. } => format!("credential/{id}"),
            Self::Env { name } => format!("env/{name}"),
        }
    }
}

/// A problem with a connection, as a plugin reported it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "status", rename = "needs_auth")]
pub struct NeedsAuth {
    /// What the user should do.
    pub message: String,
    /// Where.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
}
