//! Keeping secrets out of logs and errors.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use secrecy::{ExposeSecret, SecretString};
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

/// A key or token. It has no `Display`, and its `Debug` hides it; only JSON and [`Secret::expose`] give it away.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(from = "String")]
pub struct Secret(#[schemars(with = "String")] SecretString);

impl Secret {
    /// The text itself.
    pub fn expose(&self) -> &str {
        self.0.expose_secret()
    }

    /// Takes it out of a message that somebody else wrote.
    pub fn redact(&self, message: &str) -> String {
        if self.expose().is_empty() { message.into() } else { message.replace(self.expose(), "[redacted]") }
    }
}

impl<T: Into<String>> From<T> for Secret {
    fn from(text: T) -> Self {
        Self(text.into().into())
    }
}

impl Serialize for Secret {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        self.expose().serialize(out)
    }
}

/// A value that may hold a secret. If it is malformed, the error names the field but does not quote what was there.
#[derive(Serialize)]
#[serde(transparent)]
pub(super) struct Masked<T>(pub T);

impl<'de, T: DeserializeOwned> Deserialize<'de> for Masked<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        serde_path_to_error::deserialize(Value::deserialize(input)?).map(Self).map_err(|error| {
            // serde's message first quotes what it found, which may be the secret. Only the part that says what it
            // expected is kept.
            let cause = error.inner().to_string();
            let cause = match cause.rfind(", expected ") {
                Some(at) => &cause[at + 2..],
                None => cause.as_str(),
            };
            match error.path().iter().next() {
                Some(_) => D::Error::custom(format_args!("{}: {cause}", error.path())),
                None => D::Error::custom(cause),
            }
        })
    }
}

impl<T: JsonSchema> JsonSchema for Masked<T> {
    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        T::json_schema(generator)
    }
}
