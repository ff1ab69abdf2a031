//! The list of plugins as OpenCode gives it.

use hookyard_kernel::operation::{NoInput, Wrap};
use hookyard_kernel::plugin::{Source, State, Summary};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Context, Operation};

#[derive(Serialize, JsonSchema)]
struct PluginInfo {
    id: String,
    source: Source,
    features: Features,
    state: PluginState,
}

#[derive(Serialize, JsonSchema)]
struct Features {
    server: bool,
}

#[derive(Serialize, JsonSchema)]
struct PluginState {
    status: State,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

/// As in OpenCode, a plugin is listed only once it has loaded or failed to, and not when it is turned off.
fn describe(Summary { id, source, state, last_cause }: Summary) -> Option<PluginInfo> {
    if matches!(state, State::Starting | State::Stopped) {
        return None;
    }
    let error = if state == State::Failed { last_cause } else { None };
    let state = PluginState { status: state, error };
    Some(PluginInfo { id, source, features: Features { server: true }, state })
}

pub(crate) fn operations() -> Vec<Operation> {
    let ready = async |ctx: Context, _: NoInput| {
        ctx.ready().await;
        Ok(())
    };
    vec![
        Operation::local("plugin.ready", ready),
        Operation::routed("plugin.list", "GET /api/plugin", Wrap::Located, async |ctx, _: NoInput| {
            Ok(ctx.plugin().summaries().into_iter().filter_map(describe).collect::<Vec<_>>())
        }),
    ]
}
