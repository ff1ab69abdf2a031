//! Answering the calls that a worker makes.

use std::sync::Arc;

use futures::future::BoxFuture;
use futures::{FutureExt, TryFutureExt};
use hookyard_actors::domain::NamedDomain;
use hookyard_actors::hook::{NamedHook, WorkerStage, at_depth};
use hookyard_actors::operation::Operation;
use hookyard_actors::wire::{Callback, Function, Payload};
use hookyard_actors::{Context, Error, ErrorKind, Registration};
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use super::Link;
use super::handles::{self, Incoming, Remote};
use super::transform::ScriptTransform;
use super::unknown_hook::UnknownHook;
use crate::frame::{Frame, Verb};

/// How many of a worker's calls may be under way in the host.
const MAX_SERVING: usize = 65_536;

type Work = BoxFuture<'static, Result<Payload, Error>>;

/// A hook or a transform that a script registers.
#[derive(Deserialize)]
struct Offer {
    name: String,
    function: Function,
    provider: Option<String>,
}

impl Link {
    /// Each call begins here, before the next frame is read, so calls that a script does not await keep their order.
    pub(super) fn serve(self: &Arc<Self>, frame: Frame, attachments: Vec<Incoming>) {
        let id = frame.id;
        let mut work = self.begin(&frame, attachments).unwrap_or_else(|error| std::future::ready(Err(error)).boxed());
        if let Some(outcome) = tokio::task::unconstrained(&mut work).now_or_never() {
            return self.reply(id, outcome);
        }
        let (link, cancelled) = (self.clone(), CancellationToken::new());
        self.take(|state| state.serving.insert(id, cancelled.clone().drop_guard()));
        tokio::spawn(cancelled.run_until_cancelled_owned(async move {
            link.reply(id, work.await);
            link.take(|state| state.serving.remove(&id));
        }));
    }

    fn reply(&self, id: u64, outcome: Result<Payload, Error>) {
        match outcome {
            _ if id == 0 => {}
            Ok(answer) => self.send(Verb::Ok, id, &answer),
            Err(error) => self.send(Verb::Fail, id, &Payload::plain(&error).unwrap_or_default()),
        }
    }

    /// The target is the method, then the plugin's number or a function's handle, then the depth in hooks.
    fn begin(self: &Arc<Self>, frame: &Frame, attachments: Vec<Incoming>) -> Result<Work, Error> {
        let input = Payload { json: frame.body.clone(), attachments: handles::resolve(attachments, &[])? };
        let mut words = frame.words();
        let method = words.next().unwrap_or_default();
        let [subject, depth] = [(); 2].map(|()| words.next().and_then(|word| word.parse::<u64>().ok()).unwrap_or(0));
        if self.state.lock().serving.len() >= MAX_SERVING {
            return Err(ErrorKind::Overloaded.because(format!("{MAX_SERVING} calls to the host are under way")));
        }
        let gone = || ErrorKind::Unavailable.because("the plugin has stopped");
        if method == "fn" {
            let function = self.state.lock().handles.get(subject).ok_or_else(gone)?;
            return Ok(at_depth(depth as u32, async move { function.call(input).await }).boxed());
        }
        let ctx = self.seats.lock().get(&(subject as u32)).cloned().ok_or_else(gone)?;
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
            "declare" => {
                ctx.declare(input.decode::<String>()?);
                nothing()
            }
            name => {
                let operation = Operation::named(name)?;
                at_depth(depth as u32, async move {
                    ctx.waiting_on(operation.name, operation.call(ctx.clone(), input)).await
                })
                .boxed()
            }
        })
    }

    fn add_hook(self: &Arc<Self>, ctx: &Context, seat: u32, offer: Offer) -> Result<Work, Error> {
        let hook = match NamedHook::find(&offer.name) {
            Ok(hook) => hook,
            Err(_) => {
                UnknownHook::of_v2(offer.name).report(ctx);
                return Ok(std::future::ready(Ok(Payload::default())).boxed());
            }
        };
        let stage = WorkerStage { worker: self.clone(), handler: offer.handle()?, function: offer.function };
        self.handler_seats.lock().insert(stage.handler, seat);
        Ok(disposable(hook.register(ctx, stage, offer.provider.as_deref())))
    }

    fn add_transform(self: &Arc<Self>, ctx: &Context, offer: Offer) -> Result<Work, Error> {
        let transform = ScriptTransform { link: self.clone(), handle: offer.handle()?, _function: offer.function };
        Ok(disposable(NamedDomain::find(ctx, &offer.name)?.transform(ctx, Arc::new(transform))))
    }
}

impl Offer {
    fn handle(&self) -> Result<u64, Error> {
        let remote = self.function.target::<Remote>();
        remote
            .map(|remote| remote.handle)
            .ok_or_else(|| ErrorKind::Invalid.because("expected a function of the plugin's"))
    }
}

/// A script gets a registration as the function that disposes it.
fn disposable(registered: BoxFuture<'static, Result<Registration, Error>>) -> Work {
    let dispose = |registration: Registration| {
        Callback::new(move |()| {
            let registration = registration.clone();
            async move { Ok(registration.dispose().await?) }
        })
    };
    registered.and_then(move |registration| std::future::ready(Payload::encode(&dispose(registration)))).boxed()
}
