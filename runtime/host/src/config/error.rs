//! What is wrong with a config, and where.

use std::fmt;
use std::path::PathBuf;

/// A config that cannot be used. It prints as `file:line:column: field: cause`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ConfigError {
    /// The file, or the name of the variable, that holds the mistake.
    pub path: PathBuf,
    /// Where in it.
    pub position: Option<Position>,
    /// The field, as in `plugins[2].options`. Empty if the mistake is in no field.
    pub field: String,
    /// The cause.
    pub message: String,
    watched: Box<[PathBuf]>,
}

/// A place in a text. Both numbers start at 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Position {
    /// The line.
    pub line: usize,
    /// The character in the line.
    pub column: usize,
}

/// One step from a value to a value inside it.
#[derive(Debug, Clone)]
pub(super) enum Step {
    Key(String),
    Index(usize),
}

impl ConfigError {
    pub(super) fn new(path: impl Into<PathBuf>, message: impl Into<String>) -> Self {
        Self { path: path.into(), position: None, field: String::new(), message: message.into(), watched: [].into() }
    }

    /// Places the error at a byte offset of `text`, in the field that `steps` lead to.
    pub(super) fn at(mut self, text: &str, offset: usize, steps: &[Step]) -> Self {
        let before = &text[..offset];
        let column = before.chars().rev().take_while(|character| *character != '\n').count() + 1;
        self.position = Some(Position { line: before.matches('\n').count() + 1, column });
        let field = steps.iter().enumerate().map(|(depth, step)| match step {
            Step::Key(key) if depth == 0 => key.clone(),
            Step::Key(key) => format!(".{key}"),
            Step::Index(index) => format!("[{index}]"),
        });
        self.field = field.collect();
        self
    }

    pub(super) fn watching(self, watched: Vec<PathBuf>) -> Self {
        Self { watched: watched.into(), ..self }
    }

    /// The paths that the failed load had consulted. A change to one of them may be the fix.
    pub fn watched(&self) -> Vec<PathBuf> {
        self.watched.to_vec()
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}", self.path.display())?;
        if let Some(Position { line, column }) = self.position {
            write!(formatter, ":{line}:{column}")?;
        }
        if !self.field.is_empty() {
            write!(formatter, ": {}", self.field)?;
        }
        write!(formatter, ": {}", self.message)
    }
}

impl std::error::Error for ConfigError {}
