//! Where a model call goes, and with what.

use std::sync::Arc;

use hookyard_kernel::Object;
use serde::{Deserialize, Serialize};

use super::{FailureKind, Llm, ModelFailure, Timeouts};
use crate::domains::integration::{Credential, Secret};
use crate::domains::model::{Model, merge, merge_headers};
use crate::domains::provider::Headers;
use crate::hook::SessionModelRequest;
use crate::hook::events::{ModelCall, ModelRequest};

/// How to reach a model. Each of these overrides the ones before it: provider, model, variant, agent,
/// `session.model.request`.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Route {
    /// The model, as the catalog has it.
    pub model: Arc<Model>,
    /// Names the driver. OpenCode's prefix `aisdk:` is not part of it.
    pub package: String,
    /// The provider's base URL, if not the driver's usual one.
    #[serde(rename = "baseURL")]
    pub base_url: Option<String>,
    /// HTTP headers.
    pub headers: Headers,
    /// Options for the driver.
    pub settings: Object,
    /// Fields of the request's body, which override the driver's own.
    pub body: Object,
    /// The credential: that of the settings, or else that of the provider's connection.
    pub key: Option<Secret>,
    /// Whether the credential is a bearer token instead of an API key.
    pub is_token: bool,
    /// How long the provider may take.
    pub timeouts: Timeouts,
}

impl Llm<'_> {
    /// Looks up the model, its agent and its credential, and runs `session.model.request`.
    ///
    /// [`Llm::stream`] does this itself. Call it alone when a hook's `result` has made the model call needless.
    pub async fn route(self, call: &ModelCall) -> Result<Route, ModelFailure> {
        let ctx = self.0;
        let provider = &call.model.provider_id;
        let model = ctx.model().get(&call.model).await.map_err(|error| FailureKind::NoRoute.because(error))?;
        let mut settings = model.settings.clone().unwrap_or_default();
        let mut headers = model.headers.clone().unwrap_or_default();
        let mut body = model.body.clone().unwrap_or_default();
        if let Some(agent) = ctx.agent().snapshot().await?.get(&call.agent) {
            merge(&mut settings, &agent.request.settings);
            merge_headers(&mut headers, &agent.request.headers);
            merge(&mut body, &agent.request.body);
        }
        let timeouts = Timeouts::of(&settings)
            .map_err(|why| FailureKind::NoRoute.because(format!("provider {provider}: {why}")))?;

        // An empty setting counts as missing, because that is what an environment variable that is not set expands to.
        let text = |name: &str| settings.get(name)?.as_str().filter(|text| !text.is_empty()).map(str::to_owned);
        let (key, is_token) = match (text("apiKey"), text("authToken")) {
            (Some(key), _) => (Some(key.into()), false),
            (None, Some(token)) => (Some(token.into()), true),
            (None, None) => {
                let credential = ctx.provider().credential(provider).await;
                let credential = credential.map_err(|error| FailureKind::Auth.because(error))?;
                let key = credential.as_ref().and_then(Credential::secret).cloned();
                let is_token = matches!(credential, Some(Credential::OAuth(_)));
                (key, is_token)
            }
        };

        let mut event = ModelRequest { base_url: text("baseURL"), headers, call: call.clone() };
        ctx.hooks().run(SessionModelRequest, &mut event).await?;
        let package = model.package.as_deref().unwrap_or_default().trim_start_matches("aisdk:").to_owned();
        let ModelRequest { base_url, headers, .. } = event;
        Ok(Route { model, package, base_url, headers, settings, body, key, is_token, timeouts })
    }
}
