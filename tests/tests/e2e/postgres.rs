//! A real PostgreSQL on loopback, and a relay in front of it that can fail as a network does.

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use rustix::process::Signal;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

use crate::project::{signal, until};

pub const DATABASE_PASSWORD: &str = "database-secret";

/// It is shut down when this is dropped.
pub struct Postgres {
    folder: tempfile::TempDir,
    port: u16,
    server: Option<Child>,
}

/// Debian keeps the server's programs off `PATH`.
fn program(name: &str) -> Command {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().map(|version| version.unwrap().path());
    as_postgres(versions.max().map_or(PathBuf::from(name), |newest| newest.join("bin").join(name)))
}

fn as_postgres(program: PathBuf) -> Command {
    let mut command = Command::new(program);
    command.current_dir("/").stdin(Stdio::null());
    if let Some((user, group)) = account() {
        command.uid(user).gid(group);
    }
    command
}

/// PostgreSQL refuses to run as root.
fn account() -> Option<(u32, u32)> {
    let id = |which| output(Command::new("id").args([which, "postgres"])).parse().unwrap();
    rustix::process::geteuid().is_root().then(|| (id("-u"), id("-g")))
}

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

fn free_port() -> u16 {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

fn url(port: u16) -> String {
    format!("postgres://hookyard:{DATABASE_PASSWORD}@127.0.0.1:{port}/postgres")
}

impl Postgres {
    pub async fn new() -> Self {
        let (folder, (user, group)) = (tempfile::tempdir().unwrap(), account().unzip());
        std::os::unix::fs::chown(&folder, user, group).unwrap();
        let (password, mut init) = (folder.path().join("password"), program("initdb"));
        fs::write(&password, DATABASE_PASSWORD).unwrap();
        init.args(["--no-sync", "--no-locale", "--encoding=UTF8", "--auth=scram-sha-256", "--username=hookyard"]);
        output(init.arg("--pwfile").arg(password).arg(folder.path().join("data")));
        let mut postgres = Self { folder, port: free_port(), server: None };
        postgres.start().await;
        postgres
    }

    pub fn url(&self) -> String {
        url(self.port)
    }

    pub async fn start(&mut self) {
        let (mut server, port) = (program("postgres"), self.port.to_string());
        // The tests crash the server and not the machine, so what is written need not be synced.
        server.args(["-F", "-h", "127.0.0.1", "-k", "", "-p", &port, "-D"]).arg(self.folder.path().join("data"));
        // A crash waits for a client that is halfway through signing in.
        server.args(["-c", "authentication_timeout=10"]);
        self.server = Some(server.stderr(Stdio::null()).spawn().unwrap());
        let is_ready =
            async || program("pg_isready").args(["-qh", "127.0.0.1", "-p", &port]).status().unwrap().success();
        until("PostgreSQL starts", is_ready).await;
    }

    /// Stops it without a checkpoint, so that the next start recovers from the log.
    pub fn crash(&mut self) {
        if let Some(mut server) = self.server.take() {
            signal(server.id(), Signal::QUIT);
            server.wait().unwrap();
        }
    }

    /// Restarts it so that it takes only TLS, as `localhost`. It gives the certificate of the authority that signed for it.
    pub async fn require_tls(&mut self) -> PathBuf {
        let authority = self.authority("authority");
        let signed = ["-CA", "authority.crt", "-CAkey", "authority.key", "-addext", "basicConstraints=CA:FALSE"];
        self.certify("data/server", &[&signed[..], &["-addext", "subjectAltName=DNS:localhost"]].concat());
        let data = self.folder.path().join("data");
        fs::write(data.join("pg_hba.conf"), "hostssl all all all scram-sha-256").unwrap();
        fs::write(data.join("postgresql.auto.conf"), "ssl = on").unwrap();
        self.crash();
        self.start().await;
        authority
    }

    /// The certificate of a new authority.
    pub fn authority(&self, name: &str) -> PathBuf {
        self.certify(name, &[]);
        self.folder.path().join(name).with_extension("crt")
    }

    fn certify(&self, name: &str, arguments: &[&str]) {
        let mut openssl = as_postgres("openssl".into());
        openssl.args(["req", "-x509", "-noenc", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]);
        openssl.args(["-keyout", &format!("{name}.key"), "-out", &format!("{name}.crt")]);
        output(
            openssl
                .args(["-subj", &format!("/CN={}", name.replace('/', "-"))])
                .args(arguments)
                .current_dir(&self.folder),
        );
    }

    pub fn sql(&self, statement: &str) -> String {
        output(program("psql").args(["-XAtc", statement, &self.url()]))
    }

    /// A session that runs the statements on its standard input, and ends when that is closed.
    pub fn session(&self) -> Child {
        program("psql").args(["-Xq", &self.url()]).stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap()
    }

    /// Makes a schema, and returns the URL of a store in it.
    pub fn schema(&self, name: &str) -> String {
        self.sql(&format!("CREATE SCHEMA {name}"));
        format!("{}?options=-csearch_path%3D{name}", self.url())
    }

    /// Starts PgBouncer in front of this server, in session mode and otherwise with its defaults.
    pub async fn pgbouncer(&self) -> PgBouncer {
        let port = free_port();
        let (users, config) = (self.folder.path().join("users.txt"), self.folder.path().join("pgbouncer.ini"));
        fs::write(&users, format!(r#""hookyard" "{DATABASE_PASSWORD}""#)).unwrap();
        let settings = [
            "[databases]",
            &format!("postgres = host=127.0.0.1 port={}", self.port),
            "[pgbouncer]",
            "pool_mode = session",
            "listen_addr = 127.0.0.1",
            &format!("listen_port = {port}"),
            "unix_socket_dir =",
            "auth_type = scram-sha-256",
            &format!("auth_file = {}", users.display()),
        ];
        fs::write(&config, settings.join("\n")).unwrap();
        let process = as_postgres("/usr/sbin/pgbouncer".into()).arg(config).stderr(Stdio::null()).spawn().unwrap();
        let pgbouncer = PgBouncer { url: url(port), process };
        until("PgBouncer starts", async || TcpStream::connect(("127.0.0.1", port)).await.is_ok()).await;
        pgbouncer
    }

    pub async fn relay(&self) -> Relay {
        let (listener, port) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), self.port);
        let (url, (line, state)) = (url(listener.local_addr().unwrap().port()), watch::channel(Line::Up));
        tokio::spawn(async move {
            while let Ok((mut near, _)) = listener.accept().await {
                let mut state = state.clone();
                tokio::spawn(async move {
                    let mut far = TcpStream::connect(("127.0.0.1", port)).await?;
                    [&near, &far].iter().try_for_each(|socket| socket.set_nodelay(true))?;
                    tokio::select! {
                        biased;
                        _ = state.wait_for(|line| *line != Line::Up) => {}
                        ended = tokio::io::copy_bidirectional(&mut near, &mut far) => return ended.map(drop),
                    }
                    state.wait_for(|line| *line != Line::Silent).await.ok();
                    Ok(())
                });
            }
        });
        Relay { url, line }
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.crash();
    }
}

/// It is shut down when this is dropped.
pub struct PgBouncer {
    pub url: String,
    process: Child,
}

impl Drop for PgBouncer {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Line {
    Up,
    /// Connections are closed.
    Cut,
    /// Connections stay open, and nothing gets through.
    Silent,
}

pub struct Relay {
    pub url: String,
    line: watch::Sender<Line>,
}

impl Relay {
    pub fn set(&self, line: Line) {
        self.line.send_replace(line);
    }
}
