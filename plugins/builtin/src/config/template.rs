//! The text of a command, with `$ARGUMENTS`, `$1`, `$2` and so on, and ``!`shell commands` `` in it.

use std::path::Path;
use std::process::Stdio;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context as _, ensure};
use hookyard_api::unix::ProcessGroup;
use hookyard_kernel::Result;
use regex::Regex;
use tokio::io::AsyncReadExt;

const SHELL_LIMIT: Duration = Duration::from_secs(120);
const MOST_OUTPUT: usize = 1 << 20;

static SLOT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"!`(?<shell>[^`]+)`|\$(?:ARGUMENTS|(?<position>[1-9][0-9]*))").expect("it is valid"));
static WORD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#""([^"]*)"|'([^']*)'|([[:^space:]]+)"#).expect("it is valid"));

/// Fills a template in, in one pass, so that nothing in the user's text is read as a part of it.
///
/// The highest position takes the remaining words too. A template that uses no argument is followed by the text.
pub(super) async fn fill(template: &str, text: &str, directory: &Path) -> Result<String> {
    let words = WORD.captures_iter(text).filter_map(|word| Some(word.iter().skip(1).flatten().next()?.as_str()));
    let words: Vec<_> = words.collect();
    let position = |slot: &regex::Captures<'_>| Some(slot.name("position")?.as_str().parse().unwrap_or(usize::MAX));
    let slots: Vec<_> = SLOT.captures_iter(template).collect();
    let highest = slots.iter().filter_map(position).max();
    let (mut filled, mut done, mut used) = (String::new(), 0, false);
    for slot in slots {
        let whole = slot.get(0).map_or(0..0, |whole| whole.range());
        filled += &template[done..whole.start];
        done = whole.end;
        used |= slot.name("shell").is_none_or(|script| SLOT.is_match(script.as_str()));
        filled += &match (slot.name("shell").map(|script| script.as_str()), position(&slot)) {
            (Some(script), _) => run(script, text, &words, directory).await.with_context(|| format!("`{script}`"))?,
            (_, Some(at)) if Some(at) == highest => words.get(at - 1..).unwrap_or_default().join(" "),
            (_, Some(at)) => words.get(at - 1).copied().unwrap_or_default().into(),
            (None, None) => text.into(),
        };
    }
    filled += &template[done..];
    Ok(if used { filled } else { format!("{}\n\n{text}", filled.trim_end()) }.trim().into())
}

/// The arguments reach the shell as its parameters and a variable, never as code.
async fn run(script: &str, text: &str, words: &[&str], directory: &Path) -> Result<String> {
    let mut command = tokio::process::Command::new("/bin/sh");
    command.args(["-c", &format!("exec 2>&1\n{script}"), "sh"]).args(words).env("ARGUMENTS", text);
    let (_group, child) =
        ProcessGroup::spawn(command.current_dir(directory).stdin(Stdio::null()).stdout(Stdio::piped()))?;
    let (mut stdout, mut output) = (child.stdout.context("it has no pipe")?.take(MOST_OUTPUT as u64 + 1), Vec::new());
    let read = tokio::time::timeout(SHELL_LIMIT, stdout.read_to_end(&mut output)).await;
    let length = read.with_context(|| format!("it ran for over {SHELL_LIMIT:?}"))??;
    ensure!(length <= MOST_OUTPUT, "it printed over {MOST_OUTPUT} bytes");
    Ok(String::from_utf8_lossy(&output).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn filled(template: &str, text: &str) -> String {
        fill(template, text, Path::new("/")).await.unwrap()
    }

    #[tokio::test]
    async fn the_highest_position_takes_the_remaining_words() {
        assert_eq!(filled("$2 <$1> [$ARGUMENTS]", "'a b' c d").await, "c d <a b> ['a b' c d]");
        assert_eq!(filled("<$1> <$2>", "a\u{a0}é c").await, "<a\u{a0}é> <c>");
        assert_eq!(filled("<$1> <$3> <$99999999999999999999999>", "it's").await, "<it's> <> <>");
    }

    #[tokio::test]
    async fn a_template_without_arguments_is_followed_by_the_text() {
        assert_eq!(filled("Review.\n", "the parser").await, "Review.\n\nthe parser");
        assert_eq!(filled("Review.", "").await, "Review.");
    }

    #[tokio::test]
    async fn the_users_text_is_never_run_or_filled_in() {
        let text = "$(echo ran); $1 !`echo ran`";
        assert_eq!(filled("$ARGUMENTS", text).await, text);
        assert_eq!(filled("!`printf %s \"$ARGUMENTS\"`", text).await, text);
        assert_eq!(filled("!`echo $1 >&2`", "'; echo ran'").await, "; echo ran");
    }
}
