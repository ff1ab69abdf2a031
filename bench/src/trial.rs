//! One open-loop run at one rate.
//!
//! A thread of its own keeps the schedule, and starts each call itself: handing it to another thread first would add
//! far more than a chain of Rust stages takes. A call that has to wait goes on as a task.

use std::sync::Arc;
use std::task::{Context, Waker};
use std::time::{Duration, Instant};

use futures::FutureExt;
use hookyard::{Error, ErrorKind};
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::events::Case;
use crate::pacer::Pacer;
use crate::tally::Tally;
use crate::target::{Call, Target};

/// How long after the end of a run calls that are overdue are still sent.
const OVERTIME: Duration = Duration::from_secs(2);

/// How long after that a call may still be answered.
const ANSWER_TIME_LIMIT: Duration = Duration::from_secs(10);

/// The calls of one case, ready to be sent over and over.
pub(crate) struct Load {
    calls: Vec<Call>,
    capacity: usize,
    /// Whether starting a call runs the target's code, or only a client.
    inline: bool,
}

impl Load {
    pub fn new(target: &Target, case: &Case) -> Result<Arc<Self>, Error> {
        let calls = case.events.iter().map(|event| target.prepare(case.hook, event)).collect::<Result<_, _>>()?;
        let inline = matches!(target, Target::InProcess(_));
        Ok(Arc::new(Self { calls, capacity: target.capacity(case.mean_bytes()), inline }))
    }
}

/// A run that is under way. Dropping it stops the run.
pub(crate) struct Trial {
    pub tally: Arc<Mutex<Tally>>,
    pub began: Instant,
    give_up: CancellationToken,
    finished: CancellationToken,
}

impl Trial {
    /// With a `limit`, it ends as soon as the 99th percentile can no longer be within it.
    pub fn start(load: &Arc<Load>, rate: f64, length: Duration, limit: Option<Duration>) -> Result<Self, Error> {
        // The thread must be running by the time that the first call is due.
        let began = Instant::now() + Duration::from_millis(2);
        let tally = Arc::new(Mutex::new(Tally::new(began, rate, length, limit)));
        let (give_up, finished) = (CancellationToken::new(), CancellationToken::new());
        let sender = Sender {
            load: load.clone(),
            tally: tally.clone(),
            in_flight: Arc::new(Semaphore::new(load.capacity)),
            give_up: give_up.clone(),
            tokio: Handle::current(),
        };
        let on_finish = finished.clone().drop_guard();
        let run = move || {
            sender.send_all(Pacer::new(began, rate), began + length + OVERTIME);
            sender.drain();
            drop(on_finish);
        };
        let thread = std::thread::Builder::new().name("hookyard-bench".into()).spawn(run);
        thread.map_err(|error| ErrorKind::Unavailable.because(format!("cannot start a thread: {error}")))?;
        Ok(Self { tally, began, give_up, finished })
    }

    /// Waits until every call that was sent has been counted.
    pub async fn finished(&self) {
        self.finished.cancelled().await;
    }
}

impl Drop for Trial {
    fn drop(&mut self) {
        self.give_up.cancel();
    }
}

struct Sender {
    load: Arc<Load>,
    tally: Arc<Mutex<Tally>>,
    /// Each call holds one permit until it has been counted.
    in_flight: Arc<Semaphore>,
    give_up: CancellationToken,
    tokio: Handle,
}

impl Sender {
    fn send_all(&self, mut pacer: Pacer, last_moment: Instant) {
        let _runtime = self.tokio.enter();
        let planned = self.tally.lock().planned;
        for (number, call) in (0..planned).zip(self.load.calls.iter().cycle()) {
            let (mut call, tally) = (call.clone(), self.tally.clone());
            let due = pacer.wait_for(number);
            let mut start = Instant::now();
            let lag = pacer.lag(start);
            let permit = self.in_flight.clone().try_acquire_owned().ok().or_else(|| {
                let freed = tokio::time::timeout_at(last_moment.into(), self.in_flight.clone().acquire_owned());
                let permit = self.tokio.block_on(freed).ok()?.ok();
                pacer.note_blocked(start.elapsed());
                start = Instant::now();
                permit
            });
            if start > last_moment || self.give_up.is_cancelled() || !tally.lock().note_sending(lag) {
                break;
            }
            // The event comes back with the answer, so that freeing it is not timed.
            let mut answer = async move { (call.send().await, Instant::now(), call) }.boxed();
            match answer.poll_unpin(&mut Context::from_waker(Waker::noop())) {
                std::task::Poll::Ready((answer, ended, _)) => {
                    pacer.note_blocked(ended - start);
                    tally.lock().record(due, ended, Some(answer));
                }
                std::task::Poll::Pending => {
                    if self.load.inline {
                        pacer.note_blocked(start.elapsed());
                    }
                    let answer = self.give_up.clone().run_until_cancelled_owned(answer);
                    self.tokio.spawn(async move {
                        let (answer, ended) = match answer.await {
                            Some((answer, ended, _)) => (Some(answer), ended),
                            None => (None, Instant::now()),
                        };
                        tally.lock().record(due, ended, answer);
                        drop(permit);
                    });
                }
            }
        }
    }

    fn drain(&self) {
        let all_ended = || self.in_flight.acquire_many(self.load.capacity as u32);
        self.tokio.block_on(async {
            if tokio::time::timeout(ANSWER_TIME_LIMIT, all_ended()).await.is_err() {
                self.give_up.cancel();
                drop(all_ended().await);
            }
        });
    }
}
