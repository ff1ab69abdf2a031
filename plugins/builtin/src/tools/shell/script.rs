//! What a command line would run, and which paths it would touch. What it computes as it runs is not seen.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use indexmap::IndexSet;

use super::arguments::{program_name, split_options};
use super::folders::{Folders, WorkingFolder, path_of};
use super::programs::{self, Use};
use super::wrappers::{self, Inner, Wrapped};
use super::{parse, wildcards};

const MAX_COMMANDS: usize = 500;

/// How deep wrappers may be nested.
const MAX_DEPTH: usize = 16;

/// What a command line does.
#[derive(Default)]
pub struct Script {
    /// Each command as it is written, and also without its quotes, variables, redirections and wrappers, so that a
    /// rule on any of these forms applies.
    pub commands: IndexSet<String>,
    /// Each command whose program is written as a path, with only the program's name.
    pub by_name: IndexSet<String>,
    /// Each word that may be a path, made absolute.
    pub paths: Vec<(PathBuf, Use)>,
    patterns: HashSet<String>,
    count: usize,
}

/// The circumstances in which a command runs.
#[derive(Clone, Copy)]
struct Invocation<'a> {
    folders: &'a Folders,
    input: Option<&'a str>,
    /// How many wrappers are around it.
    depth: usize,
}

impl Script {
    /// Reads a line that starts in `folder`. Fails on whatever might run a command that it cannot see.
    pub fn of(line: &str, folder: &Path) -> Result<Self> {
        let mut script = Self::default();
        script.add_line(line, Folders::from([folder.to_owned()]), 0)?;
        Ok(script)
    }

    /// Gives the folders that the line may end in.
    fn add_line(&mut self, line: &str, folders: Folders, depth: usize) -> Result<Folders> {
        let syntax = parse::parse(line)?;
        self.patterns.extend(syntax.patterns);
        let mut shell = WorkingFolder::new(folders);
        let mut redirections = syntax.redirections.into_iter().peekable();
        for command in syntax.commands.into_iter().map(Some).chain([None]) {
            let start = command.as_ref().map_or(line.len(), |command| command.start);
            while let Some(redirection) = redirections.next_if(|redirection| redirection.start < start) {
                shell.advance_to(redirection.start)?;
                let usage = if redirection.is_output { Use::Change } else { Use::Read };
                self.add_paths(vec![(redirection.file, usage)], &shell.current)?;
            }
            shell.advance_to(start)?;
            let Some(command) = command else { break };
            self.count += 1;
            ensure!(self.count <= MAX_COMMANDS, "the command line has over {MAX_COMMANDS} commands");
            self.commands.insert(command.written);
            let invocation = Invocation { folders: &shell.current, input: command.input.as_deref(), depth };
            if let Some(folders) = self.add_command(&command.words, invocation, &shell)? {
                shell.move_to(folders, command.scope);
            }
        }
        Ok(shell.current)
    }

    /// Gives the folders that the shell may be in afterwards, if the command can move it.
    fn add_command(&mut self, words: &[String], at: Invocation<'_>, shell: &WorkingFolder) -> Result<Option<Folders>> {
        ensure!(at.depth <= MAX_DEPTH, "the command line nests commands over {MAX_DEPTH} deep");
        let Some((program, arguments)) = words.split_first() else { return Ok(None) };
        let name = program_name(program);
        self.commands.insert(words.join(" "));
        if name != program {
            self.by_name.insert([&[name.to_owned()], arguments].concat().join(" "));
        }
        if let Some(wrapped) = wrappers::unwrap(words, at.input) {
            return self.add_wrapped(name, wrapped, at, shell);
        }
        self.add_paths(programs::uses(words), at.folders)?;
        let target = split_options(arguments, "").1.first().map(String::as_str);
        Ok(match (name, target) {
            ("cd", Some("-")) => Some(shell.previous()),
            ("cd", None) => {
                self.add_paths(vec![("~".into(), Use::Read)], at.folders)?;
                Some(self.enter("~", at.folders)?)
            }
            ("cd" | "pushd", Some(target)) => Some(self.enter(target, at.folders)?),
            ("popd" | "pushd", _) => Some(shell.visited()),
            _ => None,
        })
    }

    fn add_wrapped(
        &mut self,
        name: &str,
        wrapped: Wrapped,
        at: Invocation<'_>,
        shell: &WorkingFolder,
    ) -> Result<Option<Folders>> {
        let changes_files = wrapped.inner.iter().any(|inner| match inner {
            Inner::Command(words) => programs::may_change(words),
            Inner::Line(_) => true,
        });
        if name == "find" && (changes_files || wrapped.own.iter().any(|word| word == "-delete")) {
            self.add_paths(programs::changed_by_find(&wrapped.own), at.folders)?;
        }
        if name == "xargs" && changes_files {
            // Its input comes from earlier commands, so it may be handed any path that those named.
            for (_, usage) in self.paths.iter_mut().filter(|(_, usage)| matches!(usage, Use::Read)) {
                *usage = Use::Unknown;
            }
        }
        self.add_paths(programs::read(&wrapped.own), at.folders)?;

        let folders = match &wrapped.folder {
            Some(folder) => self.enter(folder, at.folders)?,
            None => at.folders.clone(),
        };
        let at = Invocation { folders: &folders, depth: at.depth + 1, ..at };
        let mut moved_to = None;
        for inner in wrapped.inner {
            moved_to = match inner {
                Inner::Command(words) => self.add_command(&words, at, shell)?,
                Inner::Line(line) => Some(self.add_line(&line, folders.clone(), at.depth)?),
            };
        }
        let runs_in_this_shell = ["builtin", "command", "eval", "time"].contains(&name);
        Ok(moved_to.filter(|_| runs_in_this_shell))
    }

    /// Where `cd` leads from each folder. If the target is not there, the shell may also stay where it was.
    fn enter(&self, target: &str, folders: &Folders) -> Result<Folders> {
        let mut entered = Folders::new();
        for folder in folders {
            for path in self.expand(target, folder)? {
                let path = path_clean::clean(path);
                let makes_it = |(made, usage): &(PathBuf, Use)| {
                    matches!(usage, Use::MakeFolder) && path_clean::clean(made).starts_with(&path)
                };
                if !path.is_dir() && !self.paths.iter().any(makes_it) {
                    entered.insert(folder.clone());
                }
                entered.insert(path);
            }
        }
        Ok(entered)
    }

    fn add_paths(&mut self, uses: Vec<(String, Use)>, folders: &Folders) -> Result<()> {
        for (word, usage) in uses.iter().filter(|(word, _)| !word.is_empty()) {
            for folder in folders {
                for path in self.expand(word, folder)? {
                    match usage {
                        Use::Receive(sources) if path.is_dir() || word.ends_with('/') => {
                            self.add_copies(sources, folder, &path)?;
                        }
                        Use::Receive(_) => self.paths.push((path, Use::Change)),
                        _ => self.paths.push((path, usage.clone())),
                    }
                }
            }
        }
        Ok(())
    }

    /// Adds the paths that `sources` get when a command that runs in `folder` copies them into `destination`.
    fn add_copies(&mut self, sources: &[String], folder: &Path, destination: &Path) -> Result<()> {
        for source in sources {
            for path in self.expand(source, folder)? {
                // `cp -r a/. b` copies what is in `a`, so that any path in `b` may be written.
                let name = path.file_name().filter(|_| program_name(source) != ".");
                self.paths.push((destination.join(name.unwrap_or_default()), Use::Change));
            }
        }
        Ok(())
    }

    fn expand(&self, word: &str, folder: &Path) -> Result<Vec<PathBuf>> {
        if self.patterns.contains(word) { wildcards::expand(word, folder) } else { Ok(vec![path_of(word, folder)]) }
    }
}
