//! Exit codes.

use hookyard::{Error, ErrorKind, StartError};

pub const HELP: &str = "Exit codes: 0 done; 1 rejected, problems found or threshold missed; 2 wrong usage, config or input; 3 a plugin failed.";

pub type Outcome = anyhow::Result<Exit>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    Refused = 1,
    WrongInput = 2,
    PluginFailed = 3,
    /// What a shell reports for a command that Ctrl-C ended.
    Interrupted = 130,
}

impl Exit {
    pub fn of(error: &anyhow::Error) -> Self {
        match (error.downcast_ref::<StartError>(), error.downcast_ref::<Error>()) {
            (Some(StartError::Plugin(_)), _) => Self::PluginFailed,
            (_, Some(error)) => error.kind().into(),
            _ => Self::WrongInput,
        }
    }
}

impl From<ErrorKind> for Exit {
    fn from(kind: ErrorKind) -> Self {
        match kind {
            ErrorKind::Rejected => Self::Refused,
            ErrorKind::Invalid | ErrorKind::NotFound | ErrorKind::TooLarge => Self::WrongInput,
            ErrorKind::Errored
            | ErrorKind::Late
            | ErrorKind::Crashed
            | ErrorKind::Unavailable
            | ErrorKind::Overloaded => Self::PluginFailed,
        }
    }
}
