//! `hookyard serve`.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use hookyard::StartError;
use hookyard::unix::stop_signal;
use hookyard_server::Limits;
use tokio::net::TcpListener;

use crate::exit::{Exit, Outcome};
use crate::server_files::ServerFiles;
use crate::terminal::print;

/// How long requests under way get to finish once the server is told to stop.
const DRAIN: Duration = Duration::from_secs(5);

/// The soft limit on file descriptors is raised to this. Child processes inherit it, and some are slow with a huge one.
const DESCRIPTORS: u64 = 65_536;

/// Run the plugins and the HTTP API, and reload on change
#[derive(clap::Args)]
pub struct Serve {
    /// The address to listen on
    #[arg(long, default_value = "127.0.0.1")]
    hostname: String,
    /// The port to listen on; 0 picks a free one
    #[arg(long, default_value_t = 4096)]
    port: u16,
    /// How many connections may be open; at most half of the limit on file descriptors
    #[arg(long, value_name = "N", default_value_t = Limits::default().connections, value_parser = clap::value_parser!(u32).range(1..))]
    max_connections: u32,
    /// The folder of the store; by default, one for this project in the user's data folder
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// Append every hook event to this file, with credentials masked, for `bench --event`
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
}

impl Serve {
    pub async fn run(self, dir: &Path) -> Outcome {
        let mut stop = Box::pin(stop_signal()?);
        let limits = connection_limits(self.max_connections)?;
        let runtime = crate::project_with_data(dir, self.data).watch().build().await?;
        runtime.store().open().await.map_err(StartError::Store)?;
        let _recording = self.record.map(|file| hookyard_server::Recording::start(&runtime, &file)).transpose()?;
        let server_files = ServerFiles::of_project(dir)?;
        let password = server_files.password()?;
        let router = hookyard_server::router(runtime.clone(), password.clone());

        let listener = TcpListener::bind((self.hostname.as_str(), self.port)).await;
        let listener = listener.with_context(|| format!("cannot listen on {}:{}", self.hostname, self.port))?;
        let url = format!("http://{}", reachable(listener.local_addr()?));
        runtime.config().serve_at(&url);
        let _announced = server_files
            .announce(&url)
            .inspect_err(|error| tracing::warn!("other commands will not find this server: {error:#}"));
        let (stop_listening, stopped_listening) = tokio::sync::oneshot::channel::<()>();
        let stopped_listening = async {
            stopped_listening.await.ok();
        };
        let server = tokio::spawn(hookyard_server::serve(listener, router, password, limits, stopped_listening));

        tokio::select! {
            started = runtime.start() => {
                started?;
                if ServerFiles::password_from_environment().is_none() {
                    tracing::info!("the password of user {} is in {}", hookyard_server::USER, server_files.password_file().display());
                }
                print(format_args!("hookyard is listening on {url}"));
                (&mut stop).await;
            }
            () = &mut stop => {}
        }

        tracing::info!("stopping; signal again to stop at once");
        let again = stop_signal()?;
        let shut_down = async {
            runtime.drain();
            drop(stop_listening);
            if tokio::time::timeout(DRAIN, server).await.is_err() {
                tracing::warn!("abandoned: requests still under way after {DRAIN:?}");
            }
            for what in runtime.shutdown().await {
                tracing::warn!("abandoned: {what}");
            }
        };
        tokio::select! {
            () = shut_down => {}
            () = again => tracing::warn!("abandoned: the calls and finalizers that were left"),
        }
        Ok(Exit::Done)
    }
}

/// Raises the limit on file descriptors, and keeps half of them for workers, files and outgoing connections.
fn connection_limits(wanted: u32) -> anyhow::Result<Limits> {
    let needed = 2 * u64::from(wanted);
    let descriptors = rlimit::increase_nofile_limit(needed.max(DESCRIPTORS));
    let descriptors = descriptors.context("cannot raise the limit on file descriptors")?;
    let mut limits = Limits::default();
    limits.connections = wanted;
    if descriptors < needed {
        limits.connections = (descriptors / 2) as u32;
        tracing::info!(
            "taking at most {} connections, because the limit on file descriptors is {descriptors}",
            limits.connections
        );
    }
    Ok(limits)
}

fn reachable(address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() { (Ipv4Addr::LOCALHOST, address.port()).into() } else { address }
}
