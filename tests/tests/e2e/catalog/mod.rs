//! Agents, commands, providers, models and integrations, from Rust, scripts, the config and models.dev.

mod configured;
mod credentials;
mod models_dev;
mod oauth;
mod rust;
mod scripts;

use hookyard::domain::Editor;
use hookyard::domains::model::Model;
use hookyard::domains::provider::{Provider, ProviderEditor};
use hookyard::hook::events::ModelRef;
use hookyard::plugin::{Plugin, Spec};
use hookyard::prelude::*;

/// A plugin that is one transform.
fn editing<E: Editor>(edit: impl Fn(&mut E) + Clone + Send + Sync + 'static) -> impl Plugin<Context> {
    move |ctx: Context| {
        let edit = edit.clone();
        async move {
            let transform = move |editor: &mut E| {
                edit(editor);
                Ok(())
            };
            Ok(ctx.domain().transform(transform).await.map(drop)?)
        }
    }
}

/// A plugin that adds a provider with one model, `chat`.
fn offering(id: &'static str) -> Spec {
    Spec::new(
        id,
        editing(move |providers: &mut ProviderEditor| providers.add(Provider::new(id), [Model::new(id, "chat")])),
    )
}

async fn start(plugins: impl IntoIterator<Item = Spec>) -> Runtime {
    plugins.into_iter().fold(Runtime::builder(), hookyard::Builder::spec).throw_away().start().await.unwrap()
}

fn named(provider: &str, id: &str) -> ModelRef {
    ModelRef { provider_id: provider.into(), id: id.into(), variant: None }
}

async fn listed(ctx: &Context) -> Vec<String> {
    ctx.model().list().await.unwrap().iter().map(|model| format!("{}/{}", model.provider_id, model.id)).collect()
}

/// What a request to this provider would be sent with.
async fn secret(ctx: &Context, provider: &str) -> Option<String> {
    Some(ctx.provider().credential(provider).await.unwrap()?.secret()?.expose().into())
}

fn warnings(ctx: &Context, id: &str) -> String {
    ctx.plugin().get(id).unwrap().warnings.join("\n")
}
