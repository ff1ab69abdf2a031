//! Agents, commands, providers and models, as Rust plugins edit them.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use hookyard::domain::NamedDomain;
use hookyard::domains::agent::{AgentEditor, Mode};
use hookyard::domains::command::{Command, CommandEditor, Invocation};
use hookyard::domains::integration::{IntegrationEditor, Method};
use hookyard::domains::model::{DefaultModel, ModelEditor, Release, Variant};
use hookyard::domains::provider::Activation;
use hookyard::hook::events::{Delivery, Prompt};
use hookyard::plugin::Control;
use serde_json::{from_value, json};

use super::*;
use crate::project::assert_contains;

#[tokio::test]
async fn the_default_agent_is_listed_first_unless_it_is_a_subagent() {
    let team = editing(|agents: &mut AgentEditor| {
        agents.update("review", |agent| agent.system = Some("Find bugs.".into()));
        agents.update("scout", |agent| agent.mode = Mode::Subagent);
        agents.default.set("review".to_owned());
    });
    let scout = editing(|agents: &mut AgentEditor| agents.default.set("scout".to_owned()));
    let runtime = start([Spec::new("team", team), Spec::new("scout", scout)]).await;
    let ids = async || {
        let ids = runtime.agent().list().await.unwrap().into_iter().map(|agent| agent.id.clone());
        ids.filter(|id| ["build", "review", "scout"].contains(&id.as_str())).collect::<Vec<_>>()
    };

    assert_eq!(ids().await, ["build", "review", "scout"]);
    runtime.control("scout", Control::Stop).await.unwrap();
    assert_eq!(ids().await, ["review", "build", "scout"]);
    assert_eq!(runtime.agent().get("review").await.unwrap().system.as_deref(), Some("Find bugs."));
}

#[tokio::test]
async fn a_command_gets_its_invocation_and_one_without_a_name_is_reported() {
    let echo = editing(|commands: &mut CommandEditor| {
        commands
            .add(Command::new("echo", "Fails with its text", async |used: Invocation| anyhow::bail!(used.prompt.text)));
        commands.add(Command::new("", "", async |_| Ok(())));
    });
    let runtime = start([Spec::new("echo", echo)]).await;

    let [command] = &runtime.command().list().await.unwrap()[..] else { panic!("there is not exactly one") };
    let prompt = Prompt { text: "hello".into(), files: Vec::new(), extra: Default::default() };
    let outcome =
        command.execute.call(Invocation { session_id: "ses_1".into(), prompt, delivery: Delivery::Queue }).await;
    assert_eq!(outcome.unwrap_err().message(), "hello");
    assert_contains(warnings(&runtime, "echo"), "name: it is empty");
}

#[tokio::test]
async fn a_providers_defaults_go_beneath_a_models_overrides_and_those_beneath_a_variants() {
    let lab = editing(|providers: &mut ProviderEditor| {
        let provider = json!({ "id": "lab", "name": "Lab", "headers": { "X-Tier": "provider" }, "body": { "tuning": { "a": 1, "b": 1 } } });
        let hot = Variant {
            id: "hot".into(),
            body: from_value(json!({ "tuning": { "a": 3 } })).unwrap(),
            ..Variant::default()
        };
        providers.add(from_value(provider).unwrap(), [Model { variants: vec![hot], ..Model::new("elsewhere", "m") }]);
    });
    let tune = editing(|models: &mut ModelEditor| {
        models.update("lab", "m", |model| {
            assert!(model.headers.is_none(), "a candidate holds only its own overrides");
            model.headers = Some([("x-tier".into(), "model".into())].into());
            model.body = from_value(json!({ "tuning": { "b": 2 } })).unwrap();
        });
    });
    let runtime = start([Spec::new("lab", lab), Spec::new("tune", tune)]).await;
    let variant =
        async |name: &str| runtime.model().get(&ModelRef { variant: Some(name.into()), ..named("lab", "m") }).await;

    let model = runtime.model().get(&named("lab", "m")).await.unwrap();
    assert_eq!(json!([model.headers, model.body]), json!([{ "x-tier": "model" }, { "tuning": { "a": 1, "b": 2 } }]));
    assert_eq!(json!(variant("hot").await.unwrap().body), json!({ "tuning": { "a": 3, "b": 2 } }));
    assert_contains(variant("hit").await.unwrap_err(), "the nearest is \"hot\"");
}

#[tokio::test]
async fn models_are_listed_newest_first_and_a_default_that_cannot_be_used_gives_way() {
    let shop = editing(|providers: &mut ProviderEditor| {
        let model = |(id, released)| Model { time: Release { released }, ..Model::new("shop", id) };
        providers.add(Provider::new("shop"), [("old", 1), ("new", 3), ("off", 4), ("vectors", 5)].map(model));
        providers.models("shop").update("off", |model| model.enabled = false);
        providers.models("shop").update("vectors", |model| model.kind = Some("embedding".into()));
    });
    let choose = |id: &'static str| {
        let choice = DefaultModel { provider_id: "shop".into(), model_id: id.into() };
        Spec::new(id, editing(move |models: &mut ModelEditor| models.default.set(choice.clone())))
    };
    let runtime = start([Spec::new("shop", shop), choose("old"), choose("off")]).await;

    assert_eq!(listed(&runtime).await, ["shop/new", "shop/old"]);
    assert_eq!(runtime.model().default().await.unwrap().unwrap().id, "new");
    runtime.control("off", Control::Stop).await.unwrap();
    assert_eq!(runtime.model().default().await.unwrap().unwrap().id, "old");
}

#[tokio::test]
async fn a_model_that_cannot_be_used_says_why() {
    let lock = editing(|integrations: &mut IntegrationEditor| integrations.add_method("locked", Method::KEY));
    let close = editing(|providers: &mut ProviderEditor| {
        providers.update("closed", |provider| provider.activation = Activation::Disabled)
    });
    let runtime = start([
        offering("open"),
        offering("locked"),
        offering("closed"),
        Spec::new("lock", lock),
        Spec::new("close", close),
    ])
    .await;
    let why = async |provider, id| runtime.model().get(&named(provider, id)).await.unwrap_err();

    assert_contains(why("locked", "chat").await, "needs a connection to integration \"locked\"");
    assert_contains(why("closed", "chat").await, "provider \"closed\": it is disabled");
    assert_contains(why("open", "chap").await, "the nearest is \"chat\"");
    assert_contains(why("opne", "chat").await, "the nearest is \"open\"");
    assert_eq!(runtime.provider().list().await.unwrap().len(), 1);
    assert_eq!(runtime.provider().get("closed").await.unwrap().activation, Activation::Disabled);
}

#[tokio::test(flavor = "multi_thread")]
async fn whoever_hears_of_a_provider_update_finds_its_models() {
    let rounds = Arc::new(AtomicU64::new(0));
    let shifting = editing(move |providers: &mut ProviderEditor| {
        let id = format!("p{}", rounds.fetch_add(1, Relaxed));
        providers.add(Provider::new(&id), [Model::new(&id, "chat")]);
    });
    let runtime = start([Spec::new("shifting", shifting)]).await;
    let events = runtime.event().subscribe_to(["provider.updated"]);

    for round in 1..50 {
        let heard = async {
            events.next().await;
            (runtime.provider().list().await.unwrap()[0].id.to_string(), listed(&runtime).await)
        };
        let (heard, reloaded) = tokio::join!(heard, async { runtime.provider().reload().await });
        reloaded.unwrap();
        assert_eq!(heard, (format!("p{round}"), vec![format!("p{round}/chat")]));
    }
}

#[tokio::test]
async fn starting_many_plugins_costs_no_more_replays_than_starting_one() {
    async fn plugin(ctx: Context) -> Result<()> {
        let id = ctx.id().to_owned();
        editing(move |providers: &mut ProviderEditor| providers.add(Provider::new(&id), [Model::new(&id, "chat")]))
            .setup(ctx.clone())
            .await?;
        ctx.integration().transform(|_| Ok(())).await?;
        ctx.model().transform(|_| Ok(())).await?;
        ctx.agent().transform(|_| Ok(())).await?;
        ctx.command().transform(|_| Ok(())).await?;
        ctx.tool().transform(|_| Ok(())).await?;
        Ok(ctx.provider().reload().await?)
    }
    let replays = async |count| {
        let runtime = start((0..count).map(|n| Spec::new(&format!("p{n}"), plugin))).await;
        assert_eq!(listed(&runtime).await.len(), count);
        NamedDomain::all(&runtime).map(|domain| (domain.name(), domain.replays())).collect::<Vec<_>>()
    };

    assert_eq!(replays(40).await, replays(1).await);
}
