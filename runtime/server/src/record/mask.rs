//! Masking the credentials in a recorded event. Each becomes as many asterisks, so that the event keeps its size.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

/// Part of the name of a field, variable or option that holds a credential.
const SECRET_NAME: &str =
    r"secret|passw(?:or)?d|passphrase|token|credential|authorization|cookie|signature|(?:api|access|private)[_-]?key";

/// Any header or environment variable may hold a credential, so only these are kept.
const HARMLESS: [&str; 10] =
    ["accept", "content-type", "content-length", "user-agent", "home", "lang", "path", "pwd", "shell", "term"];

static NAME: LazyLock<Regex> = LazyLock::new(|| compile(&format!("(?i-u){SECRET_NAME}")));

/// Credentials inside a text. Each alternative has one group, which is the part to mask.
static IN_TEXT: LazyLock<Regex> = LazyLock::new(|| {
    let value = r#"[^\s"'\\&,;]+"#;
    let assigned = format!(r#"(?i-u:(?:{SECRET_NAME})[\w-]*)\\?["']?[ \t]*[=:][ \t]*"#);
    let alternatives = [
        r"-----BEGIN [A-Z ]*PRIVATE KEY-----((?s:.*?))(?:-----END|$)",
        &format!(r#"{assigned}(?:\\?"([^"\\\n]+)|'([^'\n]+)|(?i-u:(?:bearer|basic|token) +)?({value}))"#),
        &format!(r"(?i-u:--(?:{SECRET_NAME}) +|\bbearer +|[?&](?:key|sig)=)({value})"),
        r"://([^\s/@]+)@",
        r"(?-u:\b((?:sk-|[sr]k_live_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|npm_|hf_|AIza|AKIA|ASIA|eyJ)[\w.-]{16,}))",
    ];
    compile(&alternatives.join("|"))
});

fn compile(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the patterns are fixed, and tested")
}

/// Masks what is known to be a credential, by the name of its field or by its form.
pub(crate) fn mask(value: &mut Value) {
    mask_within(value, false);
}

fn mask_within(value: &mut Value, is_secret: bool) {
    match value {
        Value::String(text) if is_secret => *text = "*".repeat(text.len()),
        Value::String(text) => *text = IN_TEXT.replace_all(text, mask_group).into_owned(),
        Value::Array(items) => items.iter_mut().for_each(|item| mask_within(item, is_secret)),
        Value::Object(fields) => {
            for (name, field) in fields {
                if let ("env" | "headers", Value::Object(entries)) = (name.as_str(), &mut *field) {
                    for (name, entry) in entries {
                        mask_within(entry, is_secret || !HARMLESS.contains(&name.to_lowercase().as_str()));
                    }
                } else {
                    mask_within(field, is_secret || NAME.is_match(name));
                }
            }
        }
        _ => {}
    }
}

fn mask_group(found: &Captures) -> String {
    let (whole, mut text) = (found.get_match(), found[0].to_owned());
    for secret in found.iter().skip(1).flatten() {
        text.replace_range(secret.start() - whole.start()..secret.end() - whole.start(), &"*".repeat(secret.len()));
    }
    text
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn masked(mut value: Value) -> Value {
        mask(&mut value);
        value
    }

    #[test]
    fn fields_are_masked_by_name_and_headers_and_variables_unless_harmless() {
        let event = json!({
            "input": { "apiKey": "abc", "credentials": { "user": ["me"] }, "max_tokens": 5, "path": "a.txt" },
            "headers": { "X-Custom": "abcd", "Content-Type": "text/plain" },
            "env": { "DATABASE": "ab", "PATH": "/bin", "UNSET": null },
        });
        let expected = json!({
            "input": { "apiKey": "***", "credentials": { "user": ["**"] }, "max_tokens": 5, "path": "a.txt" },
            "headers": { "X-Custom": "****", "Content-Type": "text/plain" },
            "env": { "DATABASE": "**", "PATH": "/bin", "UNSET": null },
        });
        assert_eq!(masked(event), expected);
    }

    #[test]
    fn credentials_in_text_are_masked_and_the_rest_is_kept() {
        for (text, expected) in [
            ("curl -H 'Authorization: Basic dTpw' x", "curl -H 'Authorization: Basic ****' x"),
            ("GITHUB_TOKEN=abc make", "GITHUB_TOKEN=*** make"),
            (r#"{"password": "two wörds", "n": 1}"#, r#"{"password": "**********", "n": 1}"#),
            ("login --password hunter2 -v", "login --password ******* -v"),
            ("postgres://me:pw@db/app", "postgres://*****@db/app"),
            ("https://api.example/v1?key=abc&alt=sse", "https://api.example/v1?key=***&alt=sse"),
            ("use sk-0123456789abcdef now", "use ******************* now"),
            (
                "-----BEGIN PRIVATE KEY-----\nab\n-----END PRIVATE KEY-----",
                "-----BEGIN PRIVATE KEY-----****-----END PRIVATE KEY-----",
            ),
            ("count the tokens in task-0123456789abcdef", "count the tokens in task-0123456789abcdef"),
        ] {
            assert_eq!(masked(json!(text)), expected);
        }
    }
}
