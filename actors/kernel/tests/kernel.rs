//! The kernel through its public API, with hooks and domains that it has never heard of.
#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

use std::sync::mpsc;
use std::time::Duration;

use hookyard_kernel::hook::{Event, Rejection};
use hookyard_kernel::operation::Operation;
use hookyard_kernel::plugin::{Control, Spec};
use hookyard_kernel::{Context, ErrorKind, Kernel, Registry, Result, hooks};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

/// The event of every hook here.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Count(u32);

impl Event for Count {}

mod declared {
    use super::*;

    hooks! {
        /// is the first.
        First(Count) = "count.first", fails: Rejection;
        /// is the second.
        Second(Count) = "count.second";
        /// has the name of the first.
        Twin(Count) = "count.first";
    }
}
use declared::{First, Second, Twin};

async fn counter(ctx: Context) -> Result<()> {
    let add_one = |count: &mut Count| {
        count.0 += 1;
        Ok(())
    };
    ctx.hooks().hook(First, add_one).await?;
    Ok(())
}

#[tokio::test]
async fn a_hook_that_was_not_registered_is_an_error_and_no_panic() {
    let kernel = Kernel::open(Registry::default().hook(Second)).await.unwrap();
    let refusal = kernel.apply(vec![Spec::new("counter", counter)]).await.unwrap_err();
    assert!(refusal.message().contains("count.first has not been registered"), "{refusal}");
    let sent = kernel.context().hooks().run(First, &mut Count(0)).await;
    assert_eq!(sent.unwrap_err().kind(), ErrorKind::NotFound);
}

#[tokio::test]
async fn two_hooks_cannot_share_a_name() {
    let refusal = Kernel::open(Registry::default().hook(First).hook(Twin)).await.err().unwrap();
    assert_eq!(refusal.message(), "two hooks have the name \"count.first\"");
}

#[tokio::test]
async fn an_operation_is_reached_by_its_name() {
    let double = Operation::local("count.double", async |_: Context, Count(count)| Ok(count * 2));
    let kernel = Kernel::open(Registry::default().operations([double])).await.unwrap();
    let ctx = kernel.context();
    let answer = ctx.operations().find("count.double").unwrap().call(ctx, b"21".to_vec().into()).await.unwrap();
    assert_eq!(answer.decode::<u32>().unwrap(), 42);
}

/// Blocks the thread that drops it, until the sender goes.
struct BlocksOnDrop(Mutex<mpsc::Receiver<()>>);

impl Drop for BlocksOnDrop {
    fn drop(&mut self) {
        self.0.lock().recv().ok();
    }
}

#[tokio::test]
async fn a_destructor_that_blocks_delays_no_other_plugins_restart() {
    let (release, blocked) = mpsc::channel();
    let blocked = Mutex::new(Some(blocked));
    let slow_to_drop = move |ctx: Context| {
        let held = blocked.lock().take().map(|blocked| BlocksOnDrop(blocked.into()));
        async move {
            ctx.hooks().hook(Second, move |_| Ok(_ = &held)).await?;
            Ok(())
        }
    };
    let kernel = Kernel::open(Registry::default().hook(First).hook(Second)).await.unwrap();
    kernel.apply(vec![Spec::new("slow-to-drop", slow_to_drop), Spec::new("counter", counter)]).await.unwrap();

    let restart_both = async {
        kernel.control("slow-to-drop", Control::Kill).await.unwrap();
        kernel.control("counter", Control::Restart).await.unwrap();
    };
    tokio::time::timeout(Duration::from_secs(20), restart_both).await.unwrap();
    let mut count = Count(0);
    kernel.context().hooks().run(First, &mut count).await.unwrap();
    assert_eq!(count.0, 1);
    drop(release);
}
