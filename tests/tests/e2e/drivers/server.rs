//! A scripted provider on loopback. It speaks raw HTTP, so that it can also misbehave.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use futures::{SinkExt, StreamExt};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::Role;

/// One step of a reply.
#[derive(Clone)]
pub enum Step {
    /// The status, and header lines that each end in CRLF.
    Head(u16, &'static str),
    Bytes(Vec<u8>),
    /// A server-sent event, or a frame.
    Event(String),
    /// Waits until the test calls [`Server::proceed`].
    Pause,
    /// Drops the connection.
    Cut,
    /// Accepts a WebSocket, whose requests take the next replies.
    Upgrade,
}

/// A whole successful reply.
pub fn events(events: impl IntoIterator<Item = impl ToString>) -> Vec<Step> {
    let events = events.into_iter().map(|event| Step::Event(event.to_string()));
    [Step::Head(200, "content-type: text/event-stream\r\n")].into_iter().chain(events).collect()
}

pub fn document(status: u16, headers: &'static str, body: impl ToString) -> Vec<Step> {
    vec![Step::Head(status, headers), Step::Bytes(body.to_string().into())]
}

#[derive(Clone, Debug, Default)]
pub struct Received {
    pub connection: usize,
    pub line: String,
    pub headers: HashMap<String, String>,
    pub body: Value,
}

pub struct Server {
    pub url: String,
    script: Mutex<VecDeque<Vec<Step>>>,
    received: Mutex<Vec<Received>>,
    pauses: Semaphore,
    hangups: Semaphore,
}

impl Server {
    pub async fn start(script: impl IntoIterator<Item = Vec<Step>>) -> Arc<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = Arc::new(Self {
            url: format!("http://{}/v1", listener.local_addr().unwrap()),
            script: Mutex::new(script.into_iter().collect()),
            received: Mutex::default(),
            pauses: Semaphore::new(0),
            hangups: Semaphore::new(0),
        });
        let serving = server.clone();
        tokio::spawn(async move {
            for connection in 0.. {
                let (stream, server) = (listener.accept().await.unwrap().0, serving.clone());
                stream.set_nodelay(true).unwrap();
                tokio::spawn(async move {
                    server.serve(connection, BufReader::new(stream)).await;
                    server.hangups.add_permits(1);
                });
            }
        });
        server
    }

    pub fn received(&self) -> Vec<Received> {
        self.received.lock().clone()
    }

    pub fn proceed(&self) {
        self.pauses.add_permits(1);
    }

    /// Waits until one more connection has ended.
    pub async fn hangup(&self) {
        super::soon(self.hangups.acquire()).await.unwrap().forget();
    }

    fn reply(&self, request: Received) -> Option<Vec<Step>> {
        self.received.lock().push(request);
        self.script.lock().pop_front()
    }

    async fn serve(&self, connection: usize, mut stream: BufReader<TcpStream>) -> Option<()> {
        loop {
            let mut lines = (&mut stream).lines();
            let mut request = Received { connection, line: lines.next_line().await.ok()??, ..Received::default() };
            while let Some((name, value)) = lines.next_line().await.ok()??.split_once(": ") {
                request.headers.insert(name.to_lowercase(), value.into());
            }
            let mut body = vec![0; request.headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
            stream.read_exact(&mut body).await.ok()?;
            request.body = serde_json::from_slice(&body).unwrap_or_default();
            let chunk = |bytes: &[u8]| [format!("{:x}\r\n", bytes.len()).as_bytes(), bytes, b"\r\n"].concat();
            let mut due = Vec::new();
            for step in self.reply(request.clone())? {
                match step {
                    Step::Head(status, more) => {
                        due.extend(format!("HTTP/1.1 {status} X\r\ntransfer-encoding: chunked\r\n{more}\r\n").bytes())
                    }
                    Step::Bytes(bytes) => due.extend(chunk(&bytes)),
                    Step::Event(event) => due.extend(chunk(format!("data: {event}\n\n").as_bytes())),
                    Step::Pause => {
                        stream.write_all(&std::mem::take(&mut due)).await.ok()?;
                        tokio::select! {
                            permit = self.pauses.acquire() => permit.unwrap().forget(),
                            _ = stream.fill_buf() => return None,
                        }
                    }
                    Step::Cut => return stream.write_all(&due).await.ok(),
                    Step::Upgrade => return self.serve_socket(request, stream).await,
                }
            }
            stream.write_all(&[due, chunk(b"")].concat()).await.ok()?;
        }
    }

    async fn serve_socket(&self, handshake: Received, mut stream: BufReader<TcpStream>) -> Option<()> {
        let accept = derive_accept_key(handshake.headers["sec-websocket-key"].as_bytes());
        let head = format!(
            "HTTP/1.1 101 X\r\nconnection: upgrade\r\nupgrade: websocket\r\nsec-websocket-accept: {accept}\r\n\r\n"
        );
        stream.write_all(head.as_bytes()).await.ok()?;
        let mut socket = WebSocketStream::from_raw_socket(stream, Role::Server, None).await;
        loop {
            let body = serde_json::from_slice(&socket.next().await?.ok()?.into_data()).ok()?;
            for step in self.reply(Received { line: "frame".into(), body, ..handshake.clone() })? {
                match step {
                    Step::Event(event) => socket.send(event.into()).await.ok()?,
                    Step::Cut => return None,
                    _ => {}
                }
            }
        }
    }
}
