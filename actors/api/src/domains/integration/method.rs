//! The ways to connect an integration, and the plugin code behind an OAuth one.

use futures::TryFutureExt;
use hookyard_kernel::wire::{Callback, Function};
use hookyard_kernel::{Error, ErrorKind, Object, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::OAuthToken;
use super::secret::Masked;
use crate::domain::Entry;

/// A way to connect. An integration has at most one `Key` and one `Env`; the others go by their ids.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum Method {
    /// The user gives a key.
    Key {
        /// What to call the key.
        #[serde(skip_serializing_if = "Option::is_none")]
        label: Option<String>,
        /// Further questions.
        #[serde(skip_serializing_if = "Option::is_none")]
        form: Option<Vec<Field>>,
    },
    /// The key is in an environment variable.
    Env {
        /// The variables. The first that is set wins.
        names: Vec<String>,
    },
    /// The user signs in. It is added with [`IntegrationEditor::add_oauth`](super::IntegrationEditor::add_oauth).
    OAuth(MethodInfo),
    /// A command prints the key.
    Command {
        /// Names the method.
        id: String,
        /// What people call it.
        label: String,
        /// The program and its arguments. No shell reads them.
        command: Vec<String>,
    },
    /// The credential is kept elsewhere.
    External(MethodInfo),
}

/// How a method is shown to the user.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Offer")]
pub struct MethodInfo {
    /// Names the method.
    pub id: String,
    /// What people call it.
    pub label: String,
    /// What the user is asked first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub form: Option<Vec<Field>>,
}

/// A question in a form.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Field {
    /// The key of its answer.
    pub key: String,
    /// Whether it must be answered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub required: Option<bool>,
    /// Its type, title and so on, which are for whoever shows the form.
    #[serde(flatten)]
    pub extra: Object,
}

impl Method {
    /// A key method without a label or form.
    pub const KEY: Self = Self::Key { label: None, form: None };

    pub(super) fn key(&self) -> String {
        match self {
            Self::Key { .. } => "key".into(),
            Self::Env { .. } => "env".into(),
            Self::OAuth(MethodInfo { id, .. }) => format!("oauth/{id}"),
            Self::Command { id, .. } => format!("command/{id}"),
            Self::External(MethodInfo { id, .. }) => format!("external/{id}"),
        }
    }

    /// Refuses an answer that lacks a field which the form always requires.
    pub(super) fn check(&self, answer: &Object) -> Result<(), Error> {
        let (Self::Key { form, .. } | Self::OAuth(MethodInfo { form, .. }) | Self::External(MethodInfo { form, .. })) =
            self
        else {
            return Ok(());
        };
        let is_needed = |field: &&Field| field.required == Some(true) && !field.extra.contains_key("when");
        match form.iter().flatten().filter(is_needed).find(|field| !answer.contains_key(&field.key)) {
            Some(field) => Err(ErrorKind::Invalid.because(format!("answer.{}: it is required", field.key))),
            None => Ok(()),
        }
    }
}

/// The code behind an OAuth method.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct OAuth {
    pub(super) authorize: Option<Callback<Object, Authorization>>,
    pub(super) refresh: Option<Callback<OAuthToken, Masked<OAuthToken>>>,
    pub(super) revoke: Option<Callback<OAuthToken, Option<Value>>>,
    pub(super) label: Option<Callback<OAuthToken, Option<String>>>,
}

impl OAuth {
    /// `authorize` begins a sign-in, given the answers to the method's form.
    pub fn new<F>(authorize: impl Fn(Object) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Authorization>> + Send + 'static,
    {
        Self { authorize: Some(Callback::new(authorize)), ..Self::default() }
    }

    /// Renews a token that is about to expire.
    pub fn refresh<F>(self, refresh: impl Fn(OAuthToken) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<OAuthToken>> + Send + 'static,
    {
        Self { refresh: Some(Callback::new(move |token| refresh(token).map_ok(Masked))), ..self }
    }

    /// Signs out before a credential is removed. If this fails, it is removed all the same.
    pub fn revoke<F>(self, revoke: impl Fn(OAuthToken) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        Self { revoke: Some(Callback::new(move |token| revoke(token).map_ok(|()| None))), ..self }
    }
}

/// A sign-in that has begun. It is dropped when the attempt ends, however it ends.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Authorization {
    /// Where the user goes.
    pub url: String,
    /// What the user does there.
    #[serde(default)]
    pub instructions: String,
    /// When the attempt expires, in milliseconds since the Unix epoch, if not in ten minutes.
    pub expires_at: Option<u64>,
    pub(super) mode: Mode,
    /// Takes the code, in code mode.
    pub(super) callback: Callback<Option<String>, Masked<OAuthToken>>,
    /// Takes a redirect URL that the user pasted, in auto mode.
    pub(super) submit: Option<Callback<String, Option<Value>>>,
    /// Called when the attempt ends, so that a script can release what the sign-in holds.
    pub(super) close: Option<Callback<(), Option<Value>>>,
}

/// How a sign-in ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "SignInMode")]
pub enum Mode {
    /// The plugin learns of it by itself.
    Auto,
    /// The user brings back a code.
    Code,
}

impl Authorization {
    /// A sign-in that ends when `wait` gives the token.
    pub fn auto<F>(url: &str, wait: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<OAuthToken>> + Send + 'static,
    {
        Self { mode: Mode::Auto, ..Self::code(url, move |_| wait()) }
    }

    /// A sign-in that ends when the user brings a code, for which `exchange` gets the token.
    pub fn code<F>(url: &str, exchange: impl Fn(String) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<OAuthToken>> + Send + 'static,
    {
        let callback = Callback::new(move |code: Option<String>| exchange(code.unwrap_or_default()).map_ok(Masked));
        Self {
            url: url.into(),
            instructions: String::new(),
            expires_at: None,
            mode: Mode::Code,
            callback,
            submit: None,
            close: None,
        }
    }
}

/// A method with its code.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct MethodEntry {
    pub method: Method,
    #[serde(flatten)]
    pub oauth: OAuth,
}

impl Entry for MethodEntry {
    const KIND: &'static str = "integration method";

    fn key(&self) -> String {
        self.method.key()
    }

    fn keep_identity(&mut self, _: &Self) {}

    fn admit(&mut self, _: &str) -> Result<(), String> {
        match &self.method {
            Method::OAuth(_) if self.oauth.authorize.is_none() => Err("authorize: expected a function".into()),
            Method::Command { command, .. } if command.is_empty() => Err("method.command: it is empty".into()),
            _ => Ok(()),
        }
    }

    fn functions(&mut self) -> Vec<&mut Function> {
        let OAuth { authorize, refresh, revoke, label } = &mut self.oauth;
        let functions = [
            authorize.as_mut().map(Callback::function_mut),
            refresh.as_mut().map(Callback::function_mut),
            revoke.as_mut().map(Callback::function_mut),
            label.as_mut().map(Callback::function_mut),
        ];
        functions.into_iter().flatten().collect()
    }
}
