//! A router, served on one thread of its own.

use std::net::SocketAddr;

use anyhow::Result;
use axum::Router;
use axum::serve::ListenerExt;
use tokio::net::TcpListener;
use tokio::sync::oneshot;

/// A router that is served until this is dropped.
pub struct Served {
    pub address: SocketAddr,
    _stop: oneshot::Sender<()>,
}

impl Served {
    pub async fn start(router: Router) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?.into_std()?;
        let address = listener.local_addr()?;
        let (_stop, stopped) = oneshot::channel();
        on_a_thread(async move {
            let listener = TcpListener::from_std(listener)?.tap_io(|socket| drop(socket.set_nodelay(true)));
            Ok(axum::serve(listener, router).with_graceful_shutdown(async { drop(stopped.await) }).await?)
        });
        Ok(Self { address, _stop })
    }
}

/// Runs `work` on a runtime of one thread.
pub fn on_a_thread<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> tokio::task::JoinHandle<Result<T>> {
    tokio::task::spawn_blocking(|| tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(work))
}
