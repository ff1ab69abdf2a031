//! What well-known programs do to the paths among their arguments.

use super::arguments::{gather_operands, program_name, split_options};

/// What a command does with a word, if that word is a path.
#[derive(Clone, Debug)]
pub enum Use {
    /// It reads or lists it, at most.
    Read,
    /// The program is not known, so it may do anything.
    Unknown,
    /// It makes a folder there.
    MakeFolder,
    /// It writes, moves or removes it, with all that it holds.
    Change,
    /// It puts these sources there, or into it if it is a folder.
    Receive(Vec<String>),
    /// It changes whatever is below it and has a name that matches one of these patterns.
    ChangeNamed(Vec<String>),
}

/// Programs that change no file, and in whose arguments `key=value` is only text.
const READERS: &str = ": [ [[ ack ag basename bat cat cd cksum cmp column comm cut declare df diff dirname du echo \
    egrep export false fgrep file fold grep head hexdump jq less local ls md5sum more nl od paste popd printf pushd pwd \
    readlink readonly realpath rev rg sha1sum sha256sum sha512sum stat strings tac tail test tr tree true type unset wc \
    which";

/// Programs that change each of their operands. A link lets its target be changed under another name, so `ln` is one.
const WRITERS: &str = "chattr chgrp chmod chown link ln rm rmdir shred sponge tee touch truncate unlink";

fn is_among(names: &str, name: &str) -> bool {
    names.split(' ').any(|listed| listed == name)
}

/// The words of a command that may be paths, each with what is done to it.
pub fn uses(words: &[String]) -> Vec<(String, Use)> {
    let Some((program, arguments)) = words.split_first() else { return Vec::new() };
    let name = program_name(program);
    if is_among(READERS, name) {
        return read(arguments);
    }
    let Some(changes) = changes(name, arguments) else {
        let words = arguments.iter().flat_map(|word| [Some(word.as_str()), value_in(word)]).flatten();
        return all(words, &Use::Unknown);
    };
    [read(arguments), changes].concat()
}

/// Whether a command may change the files that it is handed.
pub fn may_change(words: &[String]) -> bool {
    let with_a_file = [words, &["file".to_owned()]].concat();
    uses(&with_a_file).iter().any(|(_, usage)| !matches!(usage, Use::Read))
}

/// The arguments of a command that only reads.
pub fn read(arguments: &[String]) -> Vec<(String, Use)> {
    let words = arguments.iter().map(|word| match value_in(word) {
        Some(value) if word.starts_with('-') => value,
        _ => word,
    });
    all(words, &Use::Read)
}

/// The path in `key=path`, and in `@path`, which is how `curl` and compilers name a file.
fn value_in(word: &str) -> Option<&str> {
    match word.split_once('=') {
        Some((_, value)) => Some(value.trim_start_matches('@')),
        None => word.strip_prefix('@'),
    }
}

fn all(words: impl IntoIterator<Item = impl Into<String>>, usage: &Use) -> Vec<(String, Use)> {
    words.into_iter().map(|word| (word.into(), usage.clone())).collect()
}

/// What a known program does besides reading. It is `None` if the program is not known.
fn changes(name: &str, arguments: &[String]) -> Option<Vec<(String, Use)>> {
    let operands = |valued| gather_operands(arguments, valued).1;
    Some(match name {
        _ if is_among(WRITERS, name) => all(operands(""), &Use::Change),
        "mkdir" => all(operands("-m"), &Use::MakeFolder),
        "cp" | "mv" | "install" | "rsync" | "scp" => copy(name, arguments),
        "dd" => {
            let value_of = |key| arguments.iter().filter_map(move |word| word.strip_prefix(key));
            [all(value_of("if="), &Use::Read), all(value_of("of="), &Use::Change)].concat()
        }
        "sed" => sed(arguments),
        "sort" => all(gather_operands(arguments, "-o -k -t --output").0.value(&["-o", "--output"]), &Use::Change),
        "uniq" | "xxd" => all(operands("-c -f -g -l -s -w").get(1), &Use::Change),
        "awk" | "gawk" | "yq" if !gather_operands(arguments, "-F -v").0.has(&["-i", "--inplace"]) => Vec::new(),
        "find" if arguments.iter().any(|word| word == "-delete") => changed_by_find(arguments),
        "find" => Vec::new(),
        "git" => git(arguments),
        _ => return None,
    })
}

fn copy(name: &str, arguments: &[String]) -> Vec<(String, Use)> {
    let valued = match name {
        "cp" | "mv" => "-t -S --target-directory",
        "install" => "-t -S -g -m -o --target-directory",
        _ => "-e --exclude --include",
    };
    let (options, mut sources) = gather_operands(arguments, valued);
    let named_folder = options.value(&["-t", "--target-directory"]).map(str::to_owned);
    let Some(destination) = named_folder.or_else(|| sources.pop()) else { return Vec::new() };
    let mut uses = if name == "mv" { all(&sources, &Use::Change) } else { Vec::new() };
    let copies_contents = name == "rsync" && sources.iter().any(|source| source.ends_with('/'));
    if copies_contents || options.has(&["-T", "--no-target-directory"]) {
        uses.push((destination, Use::Change));
    } else {
        uses.push((destination, Use::Receive(sources)));
    }
    uses
}

fn sed(arguments: &[String]) -> Vec<(String, Use)> {
    let (options, operands) = gather_operands(arguments, "-e -f --expression --file");
    if !options.has(&["-i", "--in-place"]) {
        return Vec::new();
    }
    let script_is_an_operand = !options.has(&["-e", "-f", "--expression", "--file"]);
    all(operands.into_iter().skip(script_is_an_operand.into()), &Use::Change)
}

/// What a `find` with these arguments changes, given that it changes all that it finds.
pub fn changed_by_find(arguments: &[String]) -> Vec<(String, Use)> {
    let is_link_option = |word: &&String| is_among("-H -L -P", word);
    let is_root = |word: &&String| !word.starts_with(['-', '(', '!']);
    let mut roots: Vec<_> = arguments.iter().skip_while(is_link_option).take_while(is_root).cloned().collect();
    if roots.is_empty() {
        roots.push(".".into());
    }
    // Each alternative has to be limited to some names, or else anything may be found.
    let mut names = Vec::new();
    for alternative in arguments.split(|word| is_among("-o -or", word)) {
        let is_name_test = |at: &usize| {
            let is_negated = *at > 0 && is_among("! -not", &alternative[at - 1]);
            is_among("-name -iname", &alternative[*at]) && !is_negated
        };
        match (0..alternative.len()).find(is_name_test).and_then(|at| alternative.get(at + 1)) {
            Some(pattern) => names.push(pattern.clone()),
            None if alternative.last().is_some_and(|word| word == "-prune") => {}
            None => return all(roots, &Use::Change),
        }
    }
    all(roots, &Use::ChangeNamed(names))
}

/// Only the subcommands that change the files that they name. A merge or a change of branch names none.
fn git(arguments: &[String]) -> Vec<(String, Use)> {
    let (global, rest) = split_options(arguments, "-C -c --git-dir --work-tree");
    let Some((subcommand, rest)) = rest.split_first() else { return Vec::new() };
    let (options, mut operands) = gather_operands(rest, "-b -B -e -s --exclude --source");
    let only_unstages = options.has(&["-S", "--staged"]) && !options.has(&["-W", "--worktree"]);
    let mut uses = match subcommand.as_str() {
        _ if options.has(&["-n", "--dry-run", "--cached"]) || only_unstages => Vec::new(),
        "mv" => copy("mv", rest),
        "rm" | "restore" | "checkout" => all(operands, &Use::Change),
        "clean" => {
            if operands.is_empty() {
                operands.push(".".into());
            }
            all(operands, &Use::Change)
        }
        _ => Vec::new(),
    };
    if let Some(folder) = global.value(&["-C"]) {
        for (path, _) in uses.iter_mut().filter(|(path, _)| !path.starts_with(['/', '~'])) {
            *path = format!("{folder}/{path}");
        }
    }
    uses
}
