//! The comparisons. Each module has `pub async fn compare(rig: &Rig) -> Result<Vec<Row>>`.

mod catalog;
mod hooks;
mod http;
mod recovery;
mod reload;
mod scale;
mod sessions;
mod stages;
mod startup;
mod steps;
mod storage;
mod worker;

use anyhow::{Result, bail};

use crate::rig::Rig;
use crate::row::Row;

macro_rules! comparisons {
    ($($module:ident,)*) => {
        /// The names of the comparisons, in the order that they run.
        pub const NAMES: &[&str] = &[$(stringify!($module),)*];

        /// Runs one.
        pub async fn run(name: &str, rig: &Rig) -> Result<Vec<Row>> {
            match name {
                $(stringify!($module) => $module::compare(rig).await,)*
                _ => bail!("there is no such comparison"),
            }
        }
    };
}

comparisons! {
    hooks,
    steps,
    sessions,
    worker,
    http,
    startup,
    reload,
    scale,
    storage,
    catalog,
    recovery,
}
