//! What a tool is, and what makes one valid.

use futures::FutureExt;
use hookyard_kernel::wire::{Callback, Function, is_plain};
use hookyard_kernel::{Error, ErrorKind, Object};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{IntoToolResult, Schema, ToolContext, ToolError, ToolResult};
use crate::domain::Entry;

/// The longest effective name that model providers accept.
const MAX_NAME: usize = 128;

/// A tool.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Tool {
    /// The effective name, which the editor sets: namespace and name, with `_` for what a model cannot write.
    #[serde(default)]
    pub id: String,
    /// The name within its namespace.
    pub name: String,
    /// What the model is told.
    pub description: String,
    /// What input must look like.
    pub input: Schema,
    /// What `output` in its result must look like.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<Schema>,
    /// Its namespace and permission.
    #[serde(default)]
    pub options: ToolOptions,
    /// Runs it on valid input. Calling this directly skips the hooks and the permission check.
    #[serde(skip_serializing_if = "is_plain")]
    #[schemars(skip)]
    pub execute: Callback<(Value, ToolContext), ToolResult>,
    /// Fields that pass through.
    #[serde(flatten)]
    pub extra: Object,
}

/// The less common settings of a tool.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ToolOptions {
    /// The group it is in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The action that permission rules know it by, if not its effective name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub permission: Option<String>,
    /// It calls [`ToolContext::permit`] itself, once it knows what it will act on.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub checks_permission: bool,
    /// Fields that pass through, such as `codemode`.
    #[serde(flatten)]
    pub extra: Object,
}

impl Tool {
    /// A tool that runs a Rust function. The schemas come from its types, and field comments become descriptions.
    ///
    /// ```
    /// # use hookyard_api::domains::tool::Tool;
    /// #[derive(serde::Deserialize, schemars::JsonSchema)]
    /// struct Greeting { name: String }
    ///
    /// let greet = Tool::new("greet", "Greets someone", async |input: Greeting, _| Ok(format!("Hello {}!", input.name)));
    /// ```
    pub fn new<I, O, F>(
        name: &str,
        description: &str,
        execute: impl Fn(I, ToolContext) -> F + Send + Sync + 'static,
    ) -> Self
    where
        I: DeserializeOwned + JsonSchema,
        O: IntoToolResult,
        F: Future<Output = Result<O, ToolError>> + Send + 'static,
    {
        let execute = Callback::new(move |(input, context): (Value, ToolContext)| {
            let input = serde_path_to_error::deserialize(input).map_err(|error| ErrorKind::Invalid.because(error));
            let running = input.map(|input| execute(input, context).map(|outcome| outcome?.into_result()));
            async { Ok(running?.await.map_err(Error::from)?) }
        });
        Self {
            id: String::new(),
            name: name.into(),
            description: description.into(),
            input: Schema::of::<I>(),
            output: O::schema(),
            options: ToolOptions::default(),
            execute,
            extra: Object::new(),
        }
    }

    /// Puts it in a namespace.
    pub fn namespace(mut self, namespace: &str) -> Self {
        self.options.namespace = Some(namespace.into());
        self
    }

    /// See [`ToolOptions::checks_permission`].
    pub fn checks_permission(mut self) -> Self {
        self.options.checks_permission = true;
        self
    }

    /// The action that permission rules know it by.
    pub fn action(&self) -> &str {
        self.options.permission.as_deref().unwrap_or(&self.id)
    }
}

fn is_plain_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '-')
}

pub(super) fn check_namespace(namespace: &str) -> Result<(), String> {
    if namespace.split('.').all(|segment| !segment.is_empty() && segment.chars().all(is_plain_character)) {
        return Ok(());
    }
    Err(format!("\"{namespace}\" must be letters, digits, _ and -, with single dots between segments"))
}

impl Entry for Tool {
    const KIND: &'static str = "tool";

    /// The namespace and the name, with `_` between them and in place of each character that a model cannot write.
    fn key(&self) -> String {
        let full_name = match &self.options.namespace {
            Some(namespace) => format!("{namespace}_{}", self.name),
            None => self.name.clone(),
        };
        let mut key = String::with_capacity(full_name.len());
        for character in full_name.chars() {
            if is_plain_character(character) {
                key.push(character);
            } else {
                // OpenCode replaces UTF-16 units, so an emoji becomes two underscores.
                key.push_str(&"_".repeat(character.len_utf16()));
            }
        }
        key
    }

    fn keep_identity(&mut self, before: &Self) {
        self.name.clone_from(&before.name);
        self.options.namespace.clone_from(&before.options.namespace);
    }

    fn admit(&mut self, _: &str) -> Result<(), String> {
        self.id = self.key();
        if self.name.is_empty() || self.id.len() > MAX_NAME {
            return Err(format!("name: with its namespace it must have 1 to {MAX_NAME} characters"));
        }
        if let Some(namespace) = &self.options.namespace {
            check_namespace(namespace).map_err(|why| format!("options.namespace: {why}"))?;
        }
        self.input.check().map_err(|why| format!("input: {why}"))?;
        if let Some(output) = &self.output {
            output.check().map_err(|why| format!("output: {why}"))?;
        }
        Ok(())
    }

    fn functions(&mut self) -> Vec<&mut Function> {
        vec![self.execute.function_mut()]
    }
}
