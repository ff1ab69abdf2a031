//! Telling a program's options from its operands, as `getopt` does.

/// The options of a command, each with its value if it has one. `-rf` counts as `-r` and `-f`.
#[derive(Default)]
pub struct Options(Vec<(String, Option<String>)>);

impl Options {
    /// Whether an option was given under any of these names.
    pub fn has(&self, names: &[&str]) -> bool {
        self.0.iter().any(|(name, _)| names.contains(&name.as_str()))
    }

    /// The last value that was given under any of these names.
    pub fn value(&self, names: &[&str]) -> Option<&str> {
        self.0.iter().rfind(|(name, _)| names.contains(&name.as_str()))?.1.as_deref()
    }

    /// Reads the option that `words` start with, and gives the words after it.
    fn read<'a>(&mut self, word: &str, mut rest: &'a [String], valued: &str) -> &'a [String] {
        let takes_value = |name: &str| valued.split(' ').any(|option| option == name);
        let mut next_word = || rest.split_off_first().cloned();
        if word.starts_with("--") {
            self.0.push(match word.split_once('=') {
                Some((name, value)) => (name.into(), Some(value.into())),
                None if takes_value(word) => (word.into(), next_word()),
                None => (word.into(), None),
            });
            return rest;
        }
        for (at, letter) in word.char_indices().skip(1) {
            let name = format!("-{letter}");
            if takes_value(&name) {
                let attached = &word[at + letter.len_utf8()..];
                self.0.push((name, if attached.is_empty() { next_word() } else { Some(attached.into()) }));
                break;
            }
            self.0.push((name, None));
        }
        rest
    }
}

/// A program's name without its folder.
pub fn program_name(program: &str) -> &str {
    program.rsplit('/').next().unwrap_or(program)
}

/// The options up to the first operand, and the words from there on.
///
/// `valued` lists the options that take a value, with spaces between them.
pub fn split_options<'a>(mut words: &'a [String], valued: &str) -> (Options, &'a [String]) {
    let mut options = Options::default();
    while let Some((word, rest)) = words.split_first() {
        if word == "--" {
            return (options, rest);
        }
        if !is_option(word) {
            break;
        }
        words = options.read(word, rest, valued);
    }
    (options, words)
}

/// As [`split_options`], for a program that takes options among its operands.
pub fn gather_operands(mut words: &[String], valued: &str) -> (Options, Vec<String>) {
    let (mut options, mut operands) = (Options::default(), Vec::new());
    while let Some((word, rest)) = words.split_first() {
        if word == "--" {
            operands.extend_from_slice(rest);
            break;
        }
        if is_option(word) {
            words = options.read(word, rest, valued);
        } else {
            operands.push(word.clone());
            words = rest;
        }
    }
    (options, operands)
}

fn is_option(word: &str) -> bool {
    word.len() > 1 && word.starts_with('-')
}
