//! `hookyard serve`.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use axum::serve::ListenerExt;
use hookyard::StartError;
use hookyard::unix::stop_signal;
use tokio::net::TcpListener;

use crate::exit::{Exit, Outcome};
use crate::rendezvous::Rendezvous;
use crate::terminal::print;

/// How long requests under way get to finish once the server is told to stop.
const DRAIN: Duration = Duration::from_secs(5);

/// Run the plugins and the HTTP API, and reload on change
#[derive(clap::Args)]
pub struct Serve {
    /// The address to listen on
    #[arg(long, default_value = "127.0.0.1")]
    hostname: String,
    /// The port to listen on; 0 picks a free one
    #[arg(long, default_value_t = 4096)]
    port: u16,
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
        let runtime = self.data.into_iter().fold(crate::project(dir).watch(), hookyard::Builder::data).build().await?;
        runtime.store().open().await.map_err(StartError::Store)?;
        let _recording = self.record.map(|file| hookyard_server::Recording::start(&runtime, &file)).transpose()?;
        let rendezvous = Rendezvous::of_project(dir)?;
        let router = hookyard_server::router(runtime.clone(), rendezvous.password()?);

        let listener = TcpListener::bind((self.hostname.as_str(), self.port)).await;
        let listener = listener.with_context(|| format!("cannot listen on {}:{}", self.hostname, self.port))?;
        let url = format!("http://{}", reachable(listener.local_addr()?));
        runtime.config().serve_at(&url);
        let _announced = rendezvous
            .announce(&url)
            .inspect_err(|error| tracing::warn!("other commands will not find this server: {error:#}"));
        let (stop_listening, stopped_listening) = tokio::sync::oneshot::channel::<()>();
        let server = axum::serve(listener.tap_io(|socket| drop(socket.set_nodelay(true))), router);
        let server = tokio::spawn(server.with_graceful_shutdown(async { drop(stopped_listening.await) }).into_future());

        tokio::select! {
            started = runtime.start() => {
                started?;
                if Rendezvous::password_from_environment().is_none() {
                    tracing::info!("the password of user {} is in {}", hookyard_server::USER, rendezvous.password_file().display());
                }
                print(format_args!("hookyard is listening on {url}"));
                (&mut stop).await;
            }
            () = &mut stop => {}
        }

        tracing::info!("stopping; signal again to stop at once");
        let again = stop_signal()?;
        let in_order = async {
            runtime.drain();
            drop(stop_listening);
            let requests = tokio::time::timeout(DRAIN, server)
                .await
                .err()
                .map(|_| format!("requests still under way after {DRAIN:?}"));
            requests.into_iter().chain(runtime.shutdown().await).for_each(|what| tracing::warn!("abandoned: {what}"));
        };
        tokio::select! {
            () = in_order => {}
            () = again => tracing::warn!("abandoned: the calls and finalizers that were left"),
        }
        Ok(Exit::Done)
    }
}

fn reachable(address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() { (Ipv4Addr::LOCALHOST, address.port()).into() } else { address }
}
