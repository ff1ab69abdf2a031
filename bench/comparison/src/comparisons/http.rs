//! `POST /api/hook` with ten Rust stages, against a bare axum JSON echo.
//!
//! Each server has one thread. The client has another, and does so little that the server is what limits the rate.

use std::time::Instant;

use anyhow::{Result, ensure};
use axum::routing::post;
use axum::serve::ListenerExt;
use axum::{Json, Router};
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;

use super::stages::{self, Kind};
use crate::measure::{SLICE, medians};
use crate::rig::Rig;
use crate::row::{Row, Target, Unit};

const ROUTE: &str = "/api/hook/tool.execute.before";
const CONNECTIONS: usize = 32;

/// A password, and `opencode:` with it in base64.
const PASSWORD: (&str, &str) = ("compare", "b3BlbmNvZGU6Y29tcGFyZQ==");

pub async fn compare(_: &Rig) -> Result<Vec<Row>> {
    let runtime = stages::start(stages::plugins(Kind::Sync)).await?;
    let ours = Served::start(hookyard_server::router(runtime, PASSWORD.0.into())).await?;
    let echo = Served::start(Router::new().route(ROUTE, post(async |event: Json<Value>| event))).await?;
    let [ours, echo] = medians(31, async || Ok([ours.per_call().await?, echo.per_call().await?])).await?;
    let what = "POST /api/hook with ten Rust stages (target: 85% of the rate)";
    Ok(vec![Row::new(what, Unit::Seconds, ours, ("bare axum", echo), Target::Within(1.0 / 0.85))])
}

/// A router that is served until this is dropped.
struct Served {
    address: std::net::SocketAddr,
    _stop: oneshot::Sender<()>,
}

impl Served {
    async fn start(router: Router) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?.into_std()?;
        let ((_stop, stopped), address) = (oneshot::channel(), listener.local_addr()?);
        on_a_thread(async move {
            let listener = TcpListener::from_std(listener)?.tap_io(|socket| drop(socket.set_nodelay(true)));
            Ok(axum::serve(listener, router).with_graceful_shutdown(async { drop(stopped.await) }).await?)
        });
        Ok(Self { address, _stop })
    }

    async fn per_call(&self) -> Result<f64> {
        let (address, body) = (self.address, serde_json::to_string(&stages::call("read"))?);
        let request = format!(
            "POST {ROUTE} HTTP/1.1\r\nhost: {address}\r\nauthorization: Basic {}\r\n\
             content-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
            PASSWORD.1,
            body.len(),
        );
        let load = async move {
            let sockets = futures::future::try_join_all((0..CONNECTIONS).map(|_| TcpStream::connect(address))).await?;
            let began = Instant::now();
            let callers = sockets.into_iter().map(|socket| tokio::spawn(call_in_turn(socket, request.clone(), began)));
            let made: Result<u32> = futures::future::try_join_all(callers).await?.into_iter().sum();
            Ok(began.elapsed().as_secs_f64() / f64::from(made?))
        };
        on_a_thread(load).await?
    }
}

async fn call_in_turn(mut socket: TcpStream, request: String, began: Instant) -> Result<u32> {
    let (mut answer, mut made) = (Vec::with_capacity(1024), 0);
    while began.elapsed() < SLICE {
        socket.write_all(request.as_bytes()).await?;
        answer.clear();
        // Both bodies end in nested objects.
        while !answer.ends_with(b"}}") {
            ensure!(socket.read_buf(&mut answer).await? > 0, "the server hung up");
            ensure!(answer.starts_with(b"HTTP/1.1 200"), "the server answered {}", answer.escape_ascii());
        }
        made += 1;
    }
    Ok(made)
}

fn on_a_thread<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> tokio::task::JoinHandle<Result<T>> {
    tokio::task::spawn_blocking(|| tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(work))
}
