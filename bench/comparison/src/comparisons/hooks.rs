//! Ten Rust stages of each kind, against ten Effect stages in OpenCode's dispatcher.

use std::hint::black_box;

use anyhow::Result;
use hookyard::prelude::*;

use super::stages::{self, Kind};
use crate::allocator::allocations;
use crate::measure::{medians, per_call};
use crate::rig::{Dispatcher, Rig};
use crate::row::{Row, Target, Unit};

pub async fn compare(rig: &Rig) -> Result<Vec<Row>> {
    let start = |kind| stages::start(stages::plugins(kind));
    let sync = start(Kind::Sync).await?;
    let asynchronous = start(Kind::Async).await?;
    let mailbox = start(Kind::Mailbox).await?;
    let mut dispatcher = Dispatcher::start(rig).await?;
    let [theirs, one, two, asynchronous, mailbox] = medians(15, async || {
        Ok([
            dispatcher.per_call().await?,
            on_threads(1, &sync).await?,
            on_threads(2, &sync).await?,
            on_threads(1, &asynchronous).await?,
            on_threads(1, &mailbox).await?,
        ])
    })
    .await?;

    let (mut call, before) = (stages::call("read"), allocations());
    for _ in 0..1_000_000 {
        sync.hooks().run(ExecuteBefore, &mut call).await?;
    }
    let allocated = (allocations() - before) as f64;

    let theirs = ("OpenCode", theirs);
    Ok(vec![
        Row::new("Ten inline sync stages", Unit::Seconds, one, theirs, Target::Better(15.0)),
        Row::new("  on two threads", Unit::Seconds, two, ("one thread", one), Target::Better(1.8)),
        Row::new("  allocations in a million calls", Unit::Count, allocated, ("allowed", 0.0), Target::Within(1.0)),
        Row::new("Ten inline async stages", Unit::Seconds, asynchronous, theirs, Target::Better(3.0)),
        Row::new("Ten mailbox stages, each its own actor", Unit::Seconds, mailbox, theirs, Target::None),
    ])
}

/// The seconds per call, when this number of threads call at once.
async fn on_threads(threads: usize, ctx: &Context) -> Result<f64> {
    let spawn = |_| {
        let (ctx, tokio) = (ctx.clone(), tokio::runtime::Handle::current());
        tokio::task::spawn_blocking(move || tokio.block_on(one_at_a_time(&ctx)))
    };
    let mut rate = 0.0;
    for seconds in futures::future::try_join_all((0..threads).map(spawn)).await? {
        rate += seconds?.recip();
    }
    Ok(rate.recip())
}

/// The seconds per call, for a call that no stage edits.
pub async fn one_at_a_time(ctx: &Context) -> Result<f64> {
    const BATCH: usize = 256;
    let mut call = stages::call("read");
    let batch = async || {
        for _ in 0..BATCH {
            ctx.hooks().run(ExecuteBefore, black_box(&mut call)).await?;
        }
        Ok(())
    };
    per_call(BATCH, batch).await
}
