//! RPC between Rust plugins.

use hookyard::domains::rpc::{Method, RpcError, Service};
use hookyard::plugin::{Control, Spec};
use hookyard::prelude::*;
use serde_json::json;

use super::{core, folder};

#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
struct Pair {
    a: f64,
    b: f64,
}

async fn divide(Pair { a, b }: Pair) -> Result<f64, RpcError> {
    if b == 0.0 { Err(RpcError::new("by_zero", "cannot divide by zero", a)) } else { Ok(a / b) }
}

#[tokio::test]
async fn calls_are_checked_and_only_declared_errors_keep_their_type() {
    async fn calculator(ctx: Context) -> Result<()> {
        let service = Service::new("calculator")
            .method("divide", Method::new(divide).error::<f64>("by_zero"))
            .method("undeclared", Method::new(divide))
            .method("misdeclared", Method::new(divide).error::<String>("by_zero"));
        ctx.rpc().register(service).await?;
        Ok(())
    }
    let (_keep, root) = folder();
    let core = core(&root, vec![Spec::new("calculator", calculator)]).await;
    let rpc = core.context().rpc();
    let call = |method, a, b| rpc.call::<f64>("calculator", method, json!({ "a": a, "b": b }));

    assert_eq!(call("divide", json!(7), 2).await, Ok(3.5));
    assert_eq!(call("divide", json!(7), 0).await, Err(RpcError::new("by_zero", "cannot divide by zero", 7.0)));
    for (method, a, b, kind) in [
        ("divide", json!("7"), 2, RpcError::INVALID_INPUT),
        ("multiply", json!(7), 2, RpcError::METHOD_NOT_FOUND),
        ("undeclared", json!(7), 0, RpcError::INTERNAL),
        ("misdeclared", json!(7), 0, RpcError::INTERNAL),
    ] {
        assert_eq!(call(method, a, b).await.unwrap_err().kind, kind, "{method}");
    }
    let overflow = rpc.call::<f64>("calculator", "divide", Pair { a: f64::MAX, b: 0.5 }).await;
    assert_eq!(overflow.unwrap_err().kind, RpcError::INVALID_OUTPUT);
}

#[tokio::test]
async fn the_last_registration_wins_and_unloading_it_reveals_the_earlier() {
    async fn named(ctx: Context) -> Result<()> {
        let id = ctx.id().to_owned();
        ctx.rpc()
            .register(Service::new("who").method("name", Method::new(move |()| std::future::ready(Ok(id.clone())))))
            .await?;
        Ok(())
    }
    let (_keep, root) = folder();
    let core = core(&root, vec![Spec::new("first", named), Spec::new("second", named)]).await;
    let name = async || core.context().rpc().call::<String>("who", "name", ()).await.unwrap_or_else(|error| error.kind);

    core.control("first", Control::Restart).await.unwrap();
    assert_eq!(name().await, "second");
    core.control("second", Control::Stop).await.unwrap();
    assert_eq!(name().await, "first");
    core.control("first", Control::Stop).await.unwrap();
    assert_eq!(name().await, RpcError::UNAVAILABLE);
}

#[tokio::test]
async fn only_declared_events_with_valid_data_are_published() {
    let (_keep, root) = folder();
    let core = core(&root, vec![]).await;
    let rpc = core.context().rpc();
    let (heard, bell) =
        (rpc.subscribe("bell", "rang"), rpc.register(Service::new("bell").event::<Pair>("rang")).await.unwrap());

    assert_eq!(bell.emit("rung", ()).unwrap_err().kind(), ErrorKind::NotFound);
    assert!(bell.emit("rang", json!({ "a": 1, "b": "x" })).unwrap_err().message().contains("b: "));
    bell.emit("rang", Pair { a: 1.5, b: 2.5 }).unwrap();
    assert_eq!(heard.next().await.data, json!({ "a": 1.5, "b": 2.5 }));

    let reserved = Service::new("bad").method("divide", Method::new(divide).error::<f64>("rpc.internal"));
    assert!(rpc.register(reserved).await.err().unwrap().message().contains("methods.divide.errors.rpc.internal"));
}
