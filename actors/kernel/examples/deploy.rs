//! The kernel alone, with a hook and a domain of your own. It has no store, no HTTP and no scripts.
//!
//! ```sh
//! cargo run -p hookyard-kernel --example deploy
//! ```

use hookyard_kernel::domain::{Collection, Entry, Table};
use hookyard_kernel::hook::{Event, Rejection};
use hookyard_kernel::plugin::Spec;
use hookyard_kernel::{Context, Kernel, Registry, Result, hooks};
use serde::{Deserialize, Serialize};

/// The event: a deployment that is about to begin.
#[derive(Clone, Serialize, Deserialize)]
pub struct Deploy {
    region: String,
}

impl Event for Deploy {}

hooks! {
    /// may edit a deployment, or reject it.
    BeforeDeploy(Deploy) = "deploy.before", fails: Rejection;
}

/// An entry of the domain: a region that can be deployed to.
#[derive(Clone, Serialize, Deserialize)]
struct Region {
    name: String,
}

impl Entry for Region {
    const KIND: &'static str = "region";

    fn key(&self) -> String {
        self.name.clone()
    }

    fn keep_identity(&mut self, before: &Self) {
        self.name.clone_from(&before.name);
    }
}

impl Collection for Region {
    const DOMAIN: &'static str = "region";
}

/// One plugin adds a region.
async fn europe(ctx: Context) -> Result<()> {
    let add = |regions: &mut Table<Region>| {
        regions.add(Region { name: "eu-west".into() });
        Ok(())
    };
    ctx.domain().transform(add).await?;
    Ok(())
}

/// Another rejects deployments to any region that no plugin has added.
async fn known_regions_only(ctx: Context) -> Result<()> {
    let check = async |ctx: &Context, deploy: &mut Deploy| {
        let regions = ctx.domain::<Table<Region>>().snapshot().await;
        match regions {
            Ok(regions) if regions.contains_key(&deploy.region) => Ok(()),
            _ => Err(Rejection::new(format!("there is no region {}", deploy.region))),
        }
    };
    ctx.hooks().hook_async(BeforeDeploy, ctx.clone(), check).await?;
    Ok(())
}

#[tokio::main]
async fn main() -> Result<()> {
    let kernel = Kernel::open(Registry::default().hook(BeforeDeploy).domain::<Table<Region>>()).await?;
    kernel.apply(vec![Spec::new("europe", europe), Spec::new("known-regions-only", known_regions_only)]).await?;

    let deploy =
        async |region: &str| kernel.context().hooks().run(BeforeDeploy, &mut Deploy { region: region.into() }).await;
    deploy("eu-west").await?;
    println!("eu-west: deployed");
    match deploy("moon").await {
        Ok(()) => anyhow::bail!("the deployment to the moon should have been rejected"),
        Err(refusal) => println!("moon: {refusal}"),
    }
    kernel.shutdown().await;
    Ok(())
}

#[test]
fn it_runs() -> Result<()> {
    main()
}
