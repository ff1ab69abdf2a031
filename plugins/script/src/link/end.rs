//! The end of a worker: which plugin and which call are to blame, and which calls it had not begun.

use hookyard_api::hook::Fault;
use hookyard_kernel::{Error, ErrorKind};

use super::shared_file::Header;
use super::{Link, State};

/// Reading a call of this size may take a worker over its limit of memory before it has begun the call.
const LARGE_CALL: usize = 8 << 20;

/// What is known of a worker that has ended.
pub(super) struct End {
    cause: String,
    /// The number of the plugin that was running, or 0.
    plugin: u32,
    /// No call with a higher id was begun.
    last_begun: u64,
    /// The id of the call that brought it down.
    culprit: Option<u64>,
}

impl Link {
    /// Records that the worker has ended. It must be dead by now, so that it can begin no further call.
    ///
    /// Its plugins are crashed before their calls fail, so that a caller who tries again waits for their restart.
    pub fn end(&self, cause: String) {
        let mut end = End { cause, plugin: 0, last_begun: u64::MAX, culprit: None };
        let mut was_provoked = false;
        let mut state = self.state.lock();
        state.is_broken = true;
        if let Some(header) = self.shared_file.header() {
            end.plugin = header.running_plugin;
            end.last_begun = header.last_begun;
            end.culprit = culprit(&state, &header);
            was_provoked = may_be_provoked(&state, &header, end.culprit);
        }
        drop(state);

        let plugins = std::mem::take(&mut *self.plugins.lock());
        let failed_id = plugins.get(&end.plugin).map(|ctx| ctx.id());
        let cause = &end.cause;
        for ctx in plugins.values() {
            match failed_id {
                Some(id) if id != ctx.id() => {
                    ctx.crash_as_bystander(format!("plugin \"{id}\" shares its worker, and {cause}"))
                }
                _ if was_provoked => ctx.crash_in_call(cause),
                _ => ctx.crash(cause),
            };
        }
        self.end.get_or_init(|| end);
        self.ended.cancel();
        self.take(|state| std::mem::replace(state, State { is_broken: true, ..State::default() }));
    }

    /// Waits for the worker's end, and gives its cause.
    pub async fn ended(&self) -> Error {
        self.ended.cancelled().await;
        ErrorKind::Crashed.because(self.end.get().map_or("", |end| &end.cause))
    }

    /// What becomes of an event that had no answer when the worker ended. `error` is for one that it had begun.
    pub(super) fn fault_at_end(&self, call: u64, handlers: &[u64], error: Error) -> Fault {
        let Some(end) = self.end.get() else { return Fault::Failed(0, error) };
        let plugins = self.handler_plugins.lock();
        let index = handlers.iter().position(|handler| plugins.get(handler) == Some(&end.plugin)).unwrap_or(0);
        if end.culprit == Some(call) {
            Fault::Failed(index, error.provoked())
        } else if call > end.last_begun {
            Fault::NotSent
        } else {
            Fault::Failed(index, error)
        }
    }
}

/// The call that brought the worker down, if one can be singled out.
fn culprit(state: &State, header: &Header) -> Option<u64> {
    if header.running_call != 0 {
        return Some(header.running_call);
    }
    if header.events_in_hand > 0 {
        return None;
    }
    // A signal or an endless loop after an `await` leaves no note of whose code was running.
    let traffic = || state.pending.iter().filter(|(_, call)| call.is_traffic);
    let begun: Vec<u64> = traffic().map(|(id, _)| *id).filter(|id| *id <= header.last_begun).collect();
    match begun[..] {
        [only] => Some(only),
        [] => traffic().min_by_key(|(id, _)| **id).filter(|(_, next)| next.bytes >= LARGE_CALL).map(|(id, _)| *id),
        _ => None,
    }
}

/// Whether a call or an event may have caused the end, as against a timer or a task of the plugin's own.
fn may_be_provoked(state: &State, header: &Header, culprit: Option<u64>) -> bool {
    if header.events_in_hand > 0 {
        return true;
    }
    match culprit {
        Some(call) => !state.setup_calls.contains(&call) && state.first_traffic.is_some(),
        None => state.first_traffic.is_some_and(|first| first <= header.last_begun),
    }
}
