//! Taking a command line apart into its commands and redirections.

use std::collections::HashSet;

use anyhow::{Context, Result, ensure};
use tree_sitter::{Node, Parser};

/// Linux takes no longer argument.
const MAX_LENGTH: usize = 128 << 10;

/// What a command line holds, however deep.
#[derive(Default)]
pub struct Syntax {
    pub commands: Vec<Command>,
    pub redirections: Vec<Redirection>,
    /// The words in which the shell expands wildcards or braces, without their quoting.
    pub patterns: HashSet<String>,
}

/// One command.
pub struct Command {
    /// As it stands in the line, with its redirections.
    pub written: String,
    /// Its name and arguments, without their quoting.
    pub words: Vec<String>,
    /// Its here-document or here-string.
    pub input: Option<String>,
    /// Where in the line it starts.
    pub start: usize,
    pub scope: Scope,
}

/// A file that is redirected from or to.
pub struct Redirection {
    pub file: String,
    pub is_output: bool,
    /// Where in the line it starts.
    pub start: usize,
}

/// How far along the line a `cd` counts.
#[derive(Clone, Copy)]
pub struct Scope {
    /// Up to here it has run. After that it may have been skipped, as in `test -d a && cd a; ls`.
    pub certain_until: usize,
    /// Here its subshell ends, and the `cd` is undone.
    pub undone_at: usize,
    /// The end of the commands that are joined to it by `&&`.
    chain_end: usize,
}

/// Fails on whatever might run a command that it cannot see.
pub fn parse(line: &str) -> Result<Syntax> {
    ensure!(line.len() < MAX_LENGTH, "the command is over {} KiB; write it to a file and run that", MAX_LENGTH >> 10);
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into())?;
    let tree = parser.parse(line, None).filter(|tree| !tree.root_node().has_error());
    let tree = tree.context("the command is not valid shell syntax, or too unusual to be checked for permission")?;

    let mut syntax = Syntax::default();
    let whole = Scope { certain_until: usize::MAX, undone_at: usize::MAX, chain_end: line.len() };
    let mut pending = vec![(tree.root_node(), whole, false)];
    while let Some((node, scope, in_command)) = pending.pop() {
        let children: Vec<_> = node.named_children(&mut node.walk()).collect();
        ensure!(
            !hides_a_command(node, &children, line),
            "a command substitution here cannot be checked for permission; write it as $(…), or quote the text"
        );
        syntax.add(node, &children, scope, in_command, line);
        let in_command = matches!(node.kind(), "command" | "declaration_command");
        for at in (0..children.len()).rev() {
            pending.push((children[at], scope.of_child(node, &children, at, line), in_command));
        }
    }
    Ok(syntax)
}

impl Syntax {
    fn add(&mut self, node: Node<'_>, children: &[Node<'_>], scope: Scope, in_command: bool, line: &str) {
        let (text, start) = (&line[node.byte_range()], node.start_byte());
        let command = |words| Command { written: text.into(), words, input: None, start, scope };
        let field = |name| -> Vec<_> {
            let mut cursor = node.walk();
            node.children_by_field_name(name, &mut cursor).flat_map(|each| unquote(&line[each.byte_range()])).collect()
        };
        match node.kind() {
            "command" | "declaration_command" | "unset_command" | "test_command" => {
                let name = node.child_by_field_name("name").unwrap_or(node);
                let here_string = children.last().filter(|last| last.kind() == "herestring_redirect");
                let end = here_string.map_or(node.end_byte(), Node::start_byte);
                self.commands.push(command(unquote(&line[name.start_byte()..end])));
            }
            "variable_assignment" if !in_command => self.commands.push(command(Vec::new())),
            "file_redirect" => {
                let mut targets = field("destination").into_iter();
                let operator_end = node.child_by_field_name("destination").map_or(start, |first| first.start_byte());
                let operator = line[start..operator_end].trim_end();
                let is_descriptor = |file: &String| operator.ends_with('&') && file.parse::<u32>().is_ok();
                if let Some(file) = targets.next().filter(|file| !is_descriptor(file)) {
                    self.redirections.push(Redirection { file, is_output: operator.contains('>'), start });
                }
                match self.commands.last_mut() {
                    _ if in_command => {}
                    // The grammar gives the redirection any arguments that follow it.
                    Some(last) => {
                        last.written.extend([" ", text]);
                        last.words.extend(targets);
                    }
                    None => self.commands.push(command(Vec::new())),
                }
            }
            "heredoc_redirect" => {
                if let Some(last) = self.commands.last_mut() {
                    last.words.extend(field("argument"));
                    let body = children.iter().find(|child| child.kind() == "heredoc_body");
                    last.input = body.map(|body| line[body.byte_range()].into());
                }
            }
            "herestring_redirect" => {
                if let (Some(last), Some(word)) = (self.commands.last_mut(), children.last()) {
                    last.input = Some(unquote(&line[word.byte_range()]).join(" "));
                }
            }
            "word" | "concatenation" => {
                let has_wildcard =
                    |part: &Node<'_>| part.kind() == "word" && line[part.byte_range()].contains(['*', '?', '[', '{']);
                if has_wildcard(&node) || children.iter().any(has_wildcard) {
                    self.patterns.extend(unquote(text));
                }
            }
            _ => {}
        }
    }
}

impl Scope {
    /// The scope of `children[at]`, given that this is the scope of their parent.
    fn of_child(self, parent: Node<'_>, children: &[Node<'_>], at: usize, line: &str) -> Self {
        let end = children[at].end_byte();
        let after = line[end..].trim_start_matches([' ', '\t']);
        let is_in_background = after.starts_with('&') && !after.starts_with("&&") && !after.starts_with("&>");
        let mut scope = Self { chain_end: end, ..self };
        match parent.kind() {
            "subshell" | "command_substitution" | "process_substitution" => scope.undone_at = parent.end_byte(),
            "list" => {
                let is_and = parent.children(&mut parent.walk()).any(|part| part.kind() == "&&");
                if is_and {
                    scope.chain_end = self.chain_end;
                }
                if at > 0 {
                    scope.certain_until = scope.chain_end;
                }
            }
            "redirected_statement" => scope.chain_end = self.chain_end,
            "pipeline" => scope.certain_until = end,
            "if_statement" => {
                let is_branch = |child: &&Node<'_>| matches!(child.kind(), "elif_clause" | "else_clause");
                let next_branch = children[at + 1..].iter().find(is_branch);
                scope.certain_until = next_branch.map_or(parent.end_byte(), Node::start_byte);
            }
            "case_item" | "do_group" | "function_definition" => scope.certain_until = parent.end_byte(),
            _ => {}
        }
        if is_in_background {
            scope.undone_at = end;
        }
        scope
    }
}

fn unquote(text: &str) -> Vec<String> {
    shlex::split(text).unwrap_or_else(|| text.split_whitespace().map(str::to_owned).collect())
}

/// The grammar misses some substitutions: backticks within backticks or a here-document, and any in a pattern.
fn hides_a_command(node: Node<'_>, children: &[Node<'_>], line: &str) -> bool {
    let text = &line[node.byte_range()];
    let substitutes = |text: &str| {
        let live = text.replace("\\\\", "").replace("\\`", "").replace("\\$", "").replace("\\\n", "");
        live.contains('`') || live.contains("$(")
    };
    match node.kind() {
        "command_substitution" => text.starts_with('`') && text.contains("\\`"),
        "word" | "regex" | "extglob_pattern" | "string_content" => substitutes(text),
        "expansion" => {
            children.iter().any(|child| child.kind() == "raw_string" && substitutes(&line[child.byte_range()]))
        }
        "heredoc_redirect" => {
            let child = |kind| children.iter().find(|child| child.kind() == kind);
            let is_quoted =
                child("heredoc_start").is_some_and(|start| line[start.byte_range()].contains(['\'', '"', '\\']));
            child("heredoc_body").filter(|_| !is_quoted).is_some_and(|body| {
                let mut walk = body.walk();
                let parsed = body.named_children(&mut walk).filter(|part| part.kind() != "heredoc_content");
                let mut from = body.start_byte();
                let mut gaps = parsed.map(|part| std::mem::replace(&mut from, part.end_byte())..part.start_byte());
                gaps.any(|gap| substitutes(&line[gap])) || substitutes(&line[from..body.end_byte()])
            })
        }
        _ => false,
    }
}
