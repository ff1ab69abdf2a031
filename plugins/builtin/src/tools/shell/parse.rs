//! Taking a command line apart, so that permission is asked for each command in it.

use anyhow::{Context, Result, ensure};
use indexmap::IndexSet;
use tree_sitter::{Node, Parser};

/// Linux takes no longer argument.
const MAX_LENGTH: usize = 128 << 10;

const MAX_COMMANDS: usize = 500;

/// Words of the shell itself that run the rest of the command.
const PREFIXES: [&str; 6] = ["builtin", "command", "coproc", "eval", "exec", "time"];

/// What a command line holds.
#[derive(Default)]
pub struct Script {
    /// Each command, however deep, as it is written. If it reads otherwise without quotes, variables set in front of
    /// it and redirections, then in that form too, so that a rule on either applies.
    pub commands: IndexSet<String>,
    /// The arguments, and the files that are redirected from.
    pub words: IndexSet<String>,
    /// The files that are redirected to.
    pub outputs: IndexSet<String>,
}

/// One command.
struct Simple<'a> {
    written: String,
    /// Its name and arguments, still quoted.
    spoken: Vec<&'a str>,
}

/// Fails on whatever might run a command that it cannot see.
pub fn parse(line: &str) -> Result<Script> {
    ensure!(line.len() < MAX_LENGTH, "the command is over {} KiB; write it to a file and run that", MAX_LENGTH >> 10);
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into())?;
    let tree = parser.parse(line, None).filter(|tree| !tree.root_node().has_error());
    let tree = tree.context("the command is not valid shell syntax, or too unusual to be checked for permission")?;

    let (mut script, mut commands) = (Script::default(), Vec::<Simple<'_>>::new());
    let mut pending = vec![(tree.root_node(), false)];
    while let Some((node, in_command)) = pending.pop() {
        let text = &line[node.byte_range()];
        let children: Vec<_> = node.named_children(&mut node.walk()).collect();
        let fields = |name| {
            Vec::from_iter(node.children_by_field_name(name, &mut node.walk()).map(|each| &line[each.byte_range()]))
        };
        match node.kind() {
            "command" | "declaration_command" | "unset_command" | "test_command" => {
                let name = node.child_by_field_name("name").unwrap_or(node);
                commands.push(Simple { written: text.into(), spoken: vec![&line[name.start_byte()..node.end_byte()]] });
            }
            "variable_assignment" if !in_command => commands.push(Simple { written: text.into(), spoken: Vec::new() }),
            "file_redirect" => {
                let targets = fields("destination");
                let operator = node
                    .child_by_field_name("destination")
                    .map_or(text, |first| &line[node.start_byte()..first.start_byte()]);
                let files = if operator.contains('>') { &mut script.outputs } else { &mut script.words };
                files.extend(targets.iter().take(1).flat_map(|target| unquote(target)));
                // The grammar gives the redirection any arguments that follow it.
                match commands.last_mut() {
                    _ if in_command => {}
                    Some(command) => {
                        command.written.extend([" ", text]);
                        command.spoken.extend(targets.into_iter().skip(1));
                    }
                    None => commands.push(Simple { written: text.into(), spoken: Vec::new() }),
                }
            }
            "heredoc_redirect" => {
                commands.last_mut().into_iter().for_each(|command| command.spoken.extend(fields("argument")))
            }
            _ => {}
        }
        ensure!(commands.len() <= MAX_COMMANDS, "the command line has over {MAX_COMMANDS} commands");
        ensure!(
            !hides_a_command(node, &children, line),
            "a command substitution here cannot be checked for permission; write it as $(…), or quote the text"
        );
        let in_command = matches!(node.kind(), "command" | "declaration_command");
        pending.extend(children.into_iter().rev().map(|child| (child, in_command)));
    }
    for Simple { written, spoken } in commands {
        let words: Vec<_> = spoken.into_iter().flat_map(unquote).collect();
        let prefixes = words.iter().take_while(|word| PREFIXES.contains(&word.as_str())).count();
        script.commands.extend(
            [written, words.join(" "), words[prefixes..].join(" ")].into_iter().filter(|form| !form.is_empty()),
        );
        script.words.extend(words.into_iter().skip(1));
    }
    Ok(script)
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
