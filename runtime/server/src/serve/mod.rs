//! Serving a router, with limits on how many connections are open and for how long.

mod slots;

use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::Router;
use axum::serve::Listener;
use futures::FutureExt;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use secrecy::SecretString;
use tokio::net::{TcpListener, TcpStream};
use tokio::time::sleep;
use tokio_io_timeout::TimeoutWriter;

use crate::auth::Password;
use slots::{Slot, Slots};

const MAX_HEADER_BYTES: usize = 64 << 10;

/// The limits of [`serve`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Limits {
    /// How many connections may be open. Each takes a file descriptor. The default is 4,096.
    pub connections: u32,
    /// How long a connection is kept if none of its requests has the password. A request that is under way by then
    /// gets half as long again. The default is 10 s.
    pub anonymous: Duration,
    /// How long the server waits for the headers of the next request, or for a client to read on. The default is 75 s,
    /// which is longer than most load balancers keep an idle connection.
    pub idle: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self { connections: 4096, anonymous: Duration::from_secs(10), idle: Duration::from_secs(75) }
    }
}

/// Serves `router` until `stop` resolves, and then waits for the requests under way.
///
/// When the limit on connections is reached, those that have not shown `password` are closed to make room. No limit
/// applies to the time that an answer takes, so event streams and upgraded connections live on.
pub async fn serve(
    mut listener: TcpListener,
    router: Router,
    password: SecretString,
    limits: Limits,
    stop: impl Future<Output = ()>,
) {
    let password = Password::new(&password);
    let mut slots = Slots::new(limits.connections);
    let accept = async {
        loop {
            // Unlike tokio's own `accept`, this one waits and tries again after an error.
            let (socket, _) = Listener::accept(&mut listener).await;
            let slot = slots.take().await;
            tokio::spawn(serve_connection(socket, slot, router.clone(), password.clone(), limits));
        }
    };
    tokio::select! {
        () = accept => {}
        () = stop => {}
    }
    drop(listener);
    slots.close_all().await;
}

async fn serve_connection(socket: TcpStream, slot: Slot, router: Router, password: Password, limits: Limits) {
    socket.set_nodelay(true).ok();
    let mut socket = TimeoutWriter::new(socket);
    socket.set_timeout(Some(limits.idle));

    let is_authenticated = AtomicBool::new(false);
    let router = TowerToHyperService::new(router);
    let service = service_fn(|request| {
        if !is_authenticated.load(Ordering::Relaxed) && password.is_in(request.headers()) {
            is_authenticated.store(true, Ordering::Relaxed);
            slot.mark_authenticated();
        }
        router.call(request)
    });
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(limits.idle)
        .max_header_size(MAX_HEADER_BYTES)
        .serve_connection(TokioIo::new(Box::pin(socket)), service)
        .with_upgrades();
    let mut connection = pin!(connection);

    let expire_if_anonymous = async {
        sleep(limits.anonymous).await;
        if !is_authenticated.load(Ordering::Relaxed) {
            slot.close_when_idle.cancel();
            sleep(limits.anonymous / 2).await;
        }
        if !is_authenticated.load(Ordering::Relaxed) {
            slot.close_now.cancel();
        }
    };
    let mut expire_if_anonymous = pin!(expire_if_anonymous.fuse());
    let mut close_when_idle = pin!(slot.close_when_idle.cancelled().fuse());
    let mut close_now = pin!(slot.close_now.cancelled().fuse());
    loop {
        tokio::select! {
            // The connection comes first, so that a request which has arrived is read before the connection is judged.
            biased;
            ended = &mut connection => {
                if let Err(error) = ended {
                    tracing::debug!("a connection ended: {error}");
                }
                return;
            }
            () = &mut expire_if_anonymous => {}
            () = &mut close_when_idle => connection.as_mut().graceful_shutdown(),
            () = &mut close_now => {
                if !is_authenticated.load(Ordering::Relaxed) {
                    return;
                }
            }
        }
    }
}
