//! Answering the calls that a worker makes.

use std::sync::Arc;

use futures::future::BoxFuture;
use futures::{FutureExt, TryFutureExt};
use hookyard_api::domain::NamedDomain;
use hookyard_api::hook::{WorkerStage, at_depth};
use hookyard_kernel::wire::{Callback, Function, Payload};
use hookyard_kernel::{Error, ErrorKind, Registration};
use hookyard_sessions::Context;
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use super::deferred::reads_storage;
use super::handles::{self, Incoming, Remote};
use super::transform::ScriptTransform;
use super::unknown_hook::UnknownHook;
use super::{Link, derived, v1_permission};
use crate::frame::{Frame, Verb};

/// How many of a worker's calls may be under way in the host.
const MAX_SERVING: usize = 65_536;

type Work = BoxFuture<'static, Result<Payload, Error>>;

/// A hook or a transform that a script registers.
#[derive(Deserialize)]
struct NewRegistration {
    name: String,
    function: Function,
    provider: Option<String>,
}

impl Link {
    /// Each call begins here, before the next one is looked at, so calls that a script does not await keep their order.
    pub(super) fn serve(self: &Arc<Self>, frame: Frame, attachments: Vec<Incoming>) {
        let id = frame.id;
        let mut work = self.begin(&frame, attachments).unwrap_or_else(|error| std::future::ready(Err(error)).boxed());
        if let Some(outcome) = tokio::task::unconstrained(&mut work).now_or_never() {
            return self.reply(id, outcome);
        }
        let (link, cancelled) = (self.clone(), CancellationToken::new());
        let storage_read = reads_storage(&frame).then(|| self.count_storage_read());
        self.take(|state| state.serving.insert(id, cancelled.clone().drop_guard()));
        tokio::spawn(cancelled.run_until_cancelled_owned(async move {
            link.reply(id, work.await);
            drop(storage_read);
            link.take(|state| state.serving.remove(&id));
        }));
    }

    pub(super) fn reply(&self, id: u64, outcome: Result<Payload, Error>) {
        // A call with id 0 wants no answer.
        if id == 0 {
            return;
        }
        match outcome {
            Ok(answer) => self.send(Verb::Ok, id, &answer),
            Err(error) => self.send(Verb::Fail, id, &Payload::plain(&error).unwrap_or_default()),
        }
    }

    /// Starts the work that a frame asks for. Its target is `<method> <subject> <depth>`: the subject is a plugin's
    /// number or a function's handle, and the depth is how many hook chains the call is inside.
    fn begin(self: &Arc<Self>, frame: &Frame, attachments: Vec<Incoming>) -> Result<Work, Error> {
        let input =
            Payload { json: derived::json_of(frame.body.clone())?, attachments: handles::resolve(attachments, &[])? };
        let mut words = frame.words();
        let method = words.next().unwrap_or_default();
        let mut next_number = || words.next().and_then(|word| word.parse::<u64>().ok()).unwrap_or(0);
        let subject = next_number();
        let depth = next_number();
        if self.state.lock().serving.len() >= MAX_SERVING {
            return Err(ErrorKind::Overloaded.because(format!("{MAX_SERVING} calls to the host are under way")));
        }
        let gone = || ErrorKind::Unavailable.because("the plugin has stopped");
        if method == "fn" {
            let function = self.state.lock().handles.get(subject).ok_or_else(gone)?;
            return Ok(at_depth(depth as u32, async move { function.call(input).await }).boxed());
        }
        let ctx = self.plugins.lock().get(&(subject as u32)).cloned().ok_or_else(gone)?;
        let nothing = || std::future::ready(Ok(Payload::default())).boxed();
        Ok(match method {
            "hook" => self.add_hook(&ctx, subject as u32, input.decode()?)?,
            "transform" => self.add_transform(&ctx, input.decode()?)?,
            "reload" => {
                let domain: String = input.decode()?;
                async move { NamedDomain::find(&ctx, &domain)?.reload(&ctx).await.map(|()| Payload::default()) }.boxed()
            }
            "warn" => {
                ctx.warn(input.decode::<String>()?);
                nothing()
            }
            "defect" => {
                ctx.report_defect(input.decode::<String>()?);
                nothing()
            }
            "unknownHook" => {
                input.decode::<UnknownHook>()?.report(&ctx);
                nothing()
            }
            "finishBeforeStop" => {
                let finish: Function = input.decode()?;
                ctx.finish_before_stop(async move { drop(finish.call(Payload::default()).await) });
                nothing()
            }
            "v1.permission" => std::future::ready(v1_permission::merge(&input)).boxed(),
            "declare" => {
                ctx.declare(input.decode::<String>()?);
                nothing()
            }
            name => {
                let operation = ctx.operations().find(name)?.clone();
                at_depth(depth as u32, async move { ctx.waiting_on(operation.name, operation.call(&ctx, input)).await })
                    .boxed()
            }
        })
    }

    fn add_hook(self: &Arc<Self>, ctx: &Context, plugin: u32, new: NewRegistration) -> Result<Work, Error> {
        let hook = match ctx.hooks().table().find(&new.name) {
            Ok(hook) => hook,
            Err(_) => {
                UnknownHook::of_v2(new.name).report(ctx);
                return Ok(std::future::ready(Ok(Payload::default())).boxed());
            }
        };
        let stage = WorkerStage { worker: self.clone(), handler: new.handle()?, function: new.function };
        self.handler_plugins.lock().insert(stage.handler, plugin);
        Ok(disposable(hook.register(ctx, stage, new.provider.as_deref())))
    }

    fn add_transform(self: &Arc<Self>, ctx: &Context, new: NewRegistration) -> Result<Work, Error> {
        let transform = ScriptTransform { link: self.clone(), handle: new.handle()?, _function: new.function };
        Ok(disposable(NamedDomain::find(ctx, &new.name)?.transform(ctx, Arc::new(transform))))
    }
}

impl NewRegistration {
    fn handle(&self) -> Result<u64, Error> {
        match self.function.target::<Remote>() {
            Some(remote) => Ok(remote.handle),
            None => Err(ErrorKind::Invalid.because("expected a function of the plugin's")),
        }
    }
}

/// Answers a registration with a function, which the script calls to dispose it.
fn disposable(registered: BoxFuture<'static, Result<Registration, Error>>) -> Work {
    let dispose = |registration: Registration| {
        Callback::new(move |()| {
            let registration = registration.clone();
            async move { Ok(registration.dispose().await?) }
        })
    };
    registered.and_then(move |registration| std::future::ready(Payload::encode(&dispose(registration)))).boxed()
}
