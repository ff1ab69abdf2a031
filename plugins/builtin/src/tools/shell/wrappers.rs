//! Commands that run other commands, such as `env`, `xargs` and `sh -c`.

use super::arguments::{program_name, split_options};

/// What a wrapper runs.
pub enum Inner {
    /// A program and its arguments.
    Command(Vec<String>),
    /// A command line, for a shell to read.
    Line(String),
}

/// A wrapper, taken apart.
#[derive(Default)]
pub struct Wrapped {
    /// The arguments that are for the wrapper itself.
    pub own: Vec<String>,
    /// The folder that it changes to first.
    pub folder: Option<String>,
    pub inner: Vec<Inner>,
}

/// A program that takes options, then some operands of its own, and then the command to run.
struct Prefix {
    names: &'static [&'static str],
    /// The options that take a value, with spaces between them.
    valued: &'static str,
    operands: usize,
}

const PREFIXES: [Prefix; 13] = [
    Prefix {
        names: &["builtin", "busybox", "command", "coproc", "nohup", "setsid", "unbuffer"],
        valued: "",
        operands: 0,
    },
    Prefix { names: &["exec"], valued: "-a", operands: 0 },
    Prefix { names: &["time"], valued: "-f -o --format --output", operands: 0 },
    Prefix { names: &["env"], valued: "-a -u -C -S --argv0 --unset --chdir --split-string", operands: 0 },
    Prefix { names: &["nice", "ionice"], valued: "-c -n --adjustment --class --classdata", operands: 0 },
    Prefix { names: &["stdbuf"], valued: "-i -o -e --input --output --error", operands: 0 },
    Prefix { names: &["timeout"], valued: "-k -s --kill-after --signal", operands: 1 },
    Prefix { names: &["chrt", "taskset"], valued: "", operands: 1 },
    Prefix { names: &["flock"], valued: "-w -E --wait --timeout --conflict-exit-code", operands: 1 },
    Prefix { names: &["strace", "ltrace"], valued: "-e -o -p -s -u -E -P", operands: 0 },
    Prefix { names: &["watch"], valued: "-n --interval", operands: 0 },
    Prefix {
        names: &["sudo", "doas"],
        valued: "-u -g -h -p -r -t -C -D -R -T -U --user --group --host --prompt --chdir --chroot",
        operands: 0,
    },
    Prefix {
        names: &["xargs"],
        valued: "-a -d -n -s -E -I -L -P --arg-file --delimiter --max-args --max-chars --max-procs",
        operands: 0,
    },
];

const SHELLS: [&str; 6] = ["sh", "bash", "dash", "zsh", "ksh", "ash"];

/// Takes a command apart if it runs another. `input` is the here-document or here-string that it is given.
pub fn unwrap(words: &[String], input: Option<&str>) -> Option<Wrapped> {
    let (program, arguments) = words.split_first()?;
    let wrapped = match program_name(program) {
        "eval" => line(arguments.strip_prefix(&["--".to_owned()]).unwrap_or(arguments).join(" ")),
        "trap" => line(split_options(arguments, "").1.first()?.clone()),
        "su" | "runuser" | "script" => line(value_after(arguments, &["-c", "--command"])?.clone()),
        "find" => find(arguments),
        name if SHELLS.contains(&name) => shell(arguments, input)?,
        name => prefixed(name, arguments)?,
    };
    (!wrapped.inner.is_empty()).then_some(wrapped)
}

fn line(text: String) -> Wrapped {
    Wrapped { inner: vec![Inner::Line(text)], ..Wrapped::default() }
}

fn value_after<'a>(arguments: &'a [String], options: &[&str]) -> Option<&'a String> {
    let at = arguments.iter().position(|word| options.contains(&word.as_str()))?;
    arguments.get(at + 1)
}

fn shell(arguments: &[String], input: Option<&str>) -> Option<Wrapped> {
    // A shell's options may start with a plus sign too.
    let spelt_with_minus = |word: &String| word.strip_prefix('+').map_or(word.clone(), |rest| format!("-{rest}"));
    let arguments: Vec<_> = arguments.iter().map(spelt_with_minus).collect();
    let (options, operands) = split_options(&arguments, "-o -O --rcfile --init-file");
    if options.has(&["-c"]) {
        let (text, parameters) = operands.split_first()?;
        Some(Wrapped { own: parameters.to_vec(), ..line(text.clone()) })
    } else if operands.is_empty() || options.has(&["-s"]) {
        Some(line(input?.to_owned()))
    } else {
        None
    }
}

fn find(arguments: &[String]) -> Wrapped {
    let mut wrapped = Wrapped::default();
    let mut words = arguments.iter().cloned();
    while let Some(word) = words.next() {
        if ["-exec", "-execdir", "-ok", "-okdir"].contains(&word.as_str()) {
            let command = words.by_ref().take_while(|word| word != ";" && word != "+");
            wrapped.inner.push(Inner::Command(command.collect()));
        } else {
            wrapped.own.push(word);
        }
    }
    wrapped
}

fn prefixed(name: &str, arguments: &[String]) -> Option<Wrapped> {
    let prefix = PREFIXES.iter().find(|prefix| prefix.names.contains(&name))?;
    let (options, rest) = split_options(arguments, prefix.valued);
    if name == "command" && options.has(&["-v", "-V"]) {
        return None;
    }
    let rest = rest.get(prefix.operands..)?;
    let is_setting = |word: &&String| word.contains('=') || *word == "-";
    let command = &rest[rest.iter().take_while(is_setting).count()..];
    let own = arguments[..arguments.len() - command.len()].to_vec();
    let folder = match name {
        "env" => options.value(&["-C", "--chdir"]),
        "sudo" => options.value(&["-D", "--chdir"]),
        _ => None,
    };
    let inner = match (name, options.value(&["-S", "--split-string"]), command) {
        ("env", Some(start), _) => Inner::Line(format!("env {start} {}", command.join(" "))),
        (_, _, []) => return None,
        ("watch", ..) => Inner::Line(command.join(" ")),
        ("flock", _, [option, text]) if option == "-c" || option == "--command" => Inner::Line(text.clone()),
        _ => Inner::Command(command.to_vec()),
    };
    Some(Wrapped { own, folder: folder.map(str::to_owned), inner: vec![inner] })
}
