//! Connecting an integration by each of its methods.

use std::process::Stdio;
use std::sync::Arc;

use futures::StreamExt;
use hookyard_kernel::error::closed;
use hookyard_kernel::{Error, ErrorKind, Object};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::io::AsyncReadExt;
use tokio::sync::oneshot;
use tokio_util::codec::{FramedRead, LinesCodec};

use super::attempt::{Attempt, AttemptStatus, AttemptTime, Input, Progress};
use super::method::{MethodEntry, Mode};
use super::secret::Masked;
use super::{
    ApiKey, Authorization, Connection, Credential, External, IntegrationEditor, Method, OAuthToken, Secret,
    add_credential, within_deadline,
};
use crate::domain::{Domain, find};
use crate::unix::ProcessGroup;

/// The most bytes that are kept of what a command prints, on each of its outputs.
const MAX_OUTPUT: usize = 64 << 10;

/// What the user gives with any method. An integration's id converts to one.
#[derive(Clone, Default, Deserialize, JsonSchema)]
pub struct Connect {
    /// The integration.
    #[serde(rename = "integrationID")]
    pub integration_id: String,
    /// The answers to the method's form.
    #[serde(default)]
    pub answer: Object,
    /// What to call the credential. By default it is named after the integration.
    pub label: Option<String>,
}

impl From<&str> for Connect {
    fn from(id: &str) -> Self {
        Self { integration_id: id.into(), ..Self::default() }
    }
}

/// An attempt that has begun.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Begun {
    /// Names it.
    #[serde(rename = "attemptID")]
    pub id: String,
    /// Its start and expiry.
    pub time: AttemptTime,
}

/// A sign-in that has begun.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct SignIn {
    /// The attempt.
    #[serde(flatten)]
    pub attempt: Begun,
    /// Where the user goes.
    pub url: String,
    /// What the user does there.
    pub instructions: String,
    /// How it ends.
    pub mode: Mode,
    /// Whether the user may paste the redirect URL as the code, in auto mode.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub paste: bool,
}

impl Domain<'_, IntegrationEditor> {
    /// Stores a key and makes it the active connection. The list of models is updated before this returns.
    pub async fn connect_key(&self, to: impl Into<Connect>, key: impl Into<Secret>) -> Result<Connection, Error> {
        let to = to.into();
        let key = key.into();
        self.method(&to, "key").await?;
        if key.expose().trim().is_empty() {
            return Err(ErrorKind::Invalid.because("key: it is empty"));
        }
        let value = Credential::Key(ApiKey { key, metadata: as_metadata(to.answer) });
        add_credential(self.ctx, &to.integration_id, value, to.label).await
    }

    /// Notes that the credential is kept elsewhere, and makes that the active connection.
    pub async fn connect_external(&self, to: impl Into<Connect>, method: &str) -> Result<Connection, Error> {
        let to = to.into();
        self.method(&to, &format!("external/{method}")).await?;
        let metadata = as_metadata(to.answer);
        let value = Credential::External(External { method_id: method.into(), metadata });
        add_credential(self.ctx, &to.integration_id, value, to.label).await
    }

    /// Begins a sign-in. It goes on by itself, until it ends, expires or is cancelled.
    pub async fn connect_oauth(&self, to: impl Into<Connect>, method: &str) -> Result<SignIn, Error> {
        let to = to.into();
        let method_id = method.to_owned();
        Attempt::check_capacity(self.ctx)?;
        let oauth = self.method(&to, &format!("oauth/{method}")).await?.oauth.clone();
        let authorize = oauth.authorize.ok_or_else(|| ErrorKind::Invalid.because("the method cannot authorize"))?;
        let Authorization { url, instructions, expires_at, mode, callback, submit, close } =
            within_deadline(authorize.function(), authorize.call(to.answer)).await?;

        let (sender, code) = oneshot::channel();
        let input = match (mode, submit) {
            (Mode::Code, _) => Input::Code(sender),
            (Mode::Auto, Some(submit)) => Input::Paste(submit),
            (Mode::Auto, None) => Input::Nothing,
        };
        let paste = matches!(input, Input::Paste(_));
        let attempt = Attempt::new(&to.integration_id, expires_at, input);
        let sign_in = async move {
            let code = if mode == Mode::Code { Some(code.await.map_err(closed)?) } else { None };
            let secret = Secret::from(code.clone().unwrap_or_default());
            let redact = |error: Error| error.kind().because(secret.redact(error.message()));
            let Masked(token) = callback.call(code).await.map_err(redact)?;
            let token = OAuthToken { method_id, ..token };
            let label = match (to.label, oauth.label) {
                // The user has already signed in, so an error from the label function must not fail the attempt.
                (None, Some(label)) => {
                    within_deadline(label.function(), label.call(token.clone())).await.ok().flatten()
                }
                (given, _) => given,
            };
            Ok((Credential::OAuth(token), label))
        };
        let function = authorize.function().clone();
        let obtain = async move {
            tokio::select! {
                biased;
                gone = function.stopped() => Err(gone),
                credential = sign_in => credential,
            }
        };
        attempt.run(self.ctx, obtain, async move {
            if let Some(close) = close {
                drop(within_deadline(close.function(), close.call(())).await);
            }
        });
        Ok(SignIn { attempt: begun(&attempt), url, instructions, mode, paste })
    }

    /// Gives a sign-in its code and waits for it to end. In auto mode, it passes on a pasted redirect URL.
    pub async fn complete(&self, integration: &str, attempt: &str, code: Option<Secret>) -> Result<(), Error> {
        let attempt = Attempt::find(self.ctx, integration, attempt)?;
        let input = match (&mut *attempt.input.lock(), &code) {
            (Input::Code(_), None) => return Err(ErrorKind::Invalid.because("code: this sign-in needs one")),
            (Input::Paste(submit), Some(_)) => Input::Paste(submit.clone()),
            (Input::Paste(_), None) => Input::Nothing,
            (input, _) => std::mem::replace(input, Input::Nothing),
        };
        let code = code.unwrap_or_default();
        match input {
            Input::Paste(submit) => {
                let outcome = within_deadline(submit.function(), submit.call(code.expose().into())).await;
                return outcome.map(drop).map_err(|error| ErrorKind::Rejected.because(code.redact(error.message())));
            }
            Input::Code(sender) => drop(sender.send(code.expose().into())),
            Input::Nothing => {}
        }
        match attempt.ended(self.ctx).await? {
            AttemptStatus { status: Progress::Complete, .. } => Ok(()),
            AttemptStatus { message, .. } => {
                Err(ErrorKind::Rejected.because(message.unwrap_or("the attempt has expired".into())))
            }
        }
    }

    /// Starts a method's command. What it prints is the key, and what it writes to stderr is the attempt's message.
    pub async fn connect_command(&self, to: impl Into<Connect>, method: &str) -> Result<Begun, Error> {
        let to = to.into();
        Attempt::check_capacity(self.ctx)?;
        let Method::Command { command: words, .. } = &self.method(&to, &format!("command/{method}")).await?.method
        else {
            return Err(ErrorKind::Invalid.because("the method has no command"));
        };
        let mut command = tokio::process::Command::new(&words[0]);
        command.args(&words[1..]).current_dir(&self.ctx.location().directory);
        let attempt = Attempt::new(&to.integration_id, None, Input::Nothing);
        let program = words[0].clone();
        let reporting = attempt.clone();
        let obtain = async move {
            let key = read_key(command, &reporting)
                .await
                .map_err(|cause| ErrorKind::Errored.because(cause).within(program))?;
            Ok((Credential::key(key), to.label))
        };
        attempt.run(self.ctx, obtain, async {});
        Ok(begun(&attempt))
    }

    /// The state of an attempt. One that was cancelled, or ended over a minute ago, is unknown.
    pub fn attempt(&self, integration: &str, attempt: &str) -> Result<AttemptStatus, Error> {
        Ok(Attempt::find(self.ctx, integration, attempt)?.status.borrow().clone())
    }

    /// Ends an attempt, if it is pending, and waits until what it held has been released.
    pub async fn cancel(&self, integration: &str, attempt: &str) -> Result<(), Error> {
        match Attempt::find(self.ctx, integration, attempt) {
            Ok(attempt) => attempt.cancel(self.ctx).await,
            Err(_) => Ok(()),
        }
    }

    /// Finds a method, and checks the answers to its form.
    async fn method(&self, to: &Connect, key: &str) -> Result<Arc<MethodEntry>, Error> {
        let integration = find(&*self.snapshot().await?, &to.integration_id)?;
        let within = |error: Error| error.within(format_args!("integration \"{}\"", integration.id));
        let entry = find(&integration.methods, key).map_err(within)?;
        entry.method.check(&to.answer).map_err(within)?;
        Ok(entry)
    }
}

/// The answers to a form, as a credential's metadata. A credential has none if there were no answers.
fn as_metadata(answer: Object) -> Option<Object> {
    if answer.is_empty() { None } else { Some(answer) }
}

fn begun(attempt: &Attempt) -> Begun {
    Begun { id: attempt.id.clone(), time: attempt.status.borrow().time }
}

/// Runs a command and gives the key that it prints. Meanwhile its stderr is added to the attempt's message.
async fn read_key(mut command: tokio::process::Command, attempt: &Attempt) -> anyhow::Result<String> {
    let (_group, mut child) =
        ProcessGroup::spawn(command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()))?;
    let (Some(stdout), Some(stderr)) = (child.stdout.take(), child.stderr.take()) else { anyhow::bail!("no pipes") };
    let mut key = String::new();
    let mut stdout = stdout.take(MAX_OUTPUT as u64 + 1);
    let read = async {
        anyhow::ensure!(stdout.read_to_string(&mut key).await? <= MAX_OUTPUT, "it printed over {MAX_OUTPUT} bytes");
        Ok(())
    };
    let report = async {
        let mut lines = FramedRead::new(stderr, LinesCodec::new_with_max_length(MAX_OUTPUT));
        while let Some(line) = lines.next().await.transpose()? {
            attempt.status.send_modify(|state| {
                let message = state.message.get_or_insert_default();
                if message.len() < MAX_OUTPUT {
                    message.push_str(&line);
                    message.push('\n');
                }
            });
        }
        Ok(())
    };
    tokio::try_join!(read, report)?;
    let exit = child.wait().await?;
    let key = Secret::from(key.trim());
    let message = key.redact(attempt.status.borrow().message.as_deref().unwrap_or_default().trim());
    anyhow::ensure!(exit.success(), "{exit}: {message}");
    anyhow::ensure!(!key.expose().is_empty(), "it printed no key");
    Ok(key.expose().into())
}
