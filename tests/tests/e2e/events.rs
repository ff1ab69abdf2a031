//! The event bus.

use hookyard::bus::{BACKLOG, MISSED};
use hookyard::prelude::*;
use serde_json::json;

use crate::project::{Project, until};

#[tokio::test]
async fn a_slow_subscriber_blocks_nobody_and_learns_what_it_missed() {
    let runtime = Runtime::builder().throw_away().start().await.unwrap();
    let (slow, picky) = (runtime.event().subscribe_to(["tick", "rare"]), runtime.event().subscribe_to(["rare"]));
    (0..BACKLOG + 10).for_each(|n| runtime.event().publish("tick", || json!(n)));
    runtime.event().publish("rare", || json!({}));

    for n in 0..BACKLOG {
        assert_eq!(slow.next().await.data, n);
    }
    runtime.event().publish("tick", || json!("after"));
    let gap = slow.next().await;
    assert_eq!((gap.kind.as_str(), &gap.data), (MISSED, &json!({ "count": 11, "types": { "tick": 10, "rare": 1 } })));
    assert_eq!(slow.next().await.data, "after");
    assert_eq!(picky.next().await.kind, "rare");
}

#[tokio::test]
async fn a_script_hears_events_in_order_until_it_aborts() {
    let project = Project::new().await;
    project.plugin(
        "listener",
        r#"
        const stop = new AbortController(), heard = []
        const events = ctx.event.subscribe({ types: ["tick"], signal: stop.signal })
        void (async () => {
          for await (const event of events) if (heard.push(event.data) === 1000) stop.abort()
          await Bun.write("heard", JSON.stringify(heard))
        })()"#,
    );
    let runtime = project.runtime().start().await.unwrap();
    (0..1500).for_each(|n| runtime.event().publish("tick", || json!(n)));
    until("it has stopped listening", async || project.read("heard").ends_with(']')).await;
    assert_eq!(project.read("heard"), json!(Vec::from_iter(0..1000)).to_string());
}
