//! JSON text, handled without reading its numbers, so that each keeps its digits.

/// The strings, numbers, words and punctuation of valid JSON text, without the white space between them.
pub(super) fn tokens(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        rest = rest.trim_ascii_start();
        let length = match rest.as_bytes().first()? {
            b'{' | b'}' | b'[' | b']' | b',' | b':' => 1,
            b'"' => string_length(rest.as_bytes()),
            _ => rest.find([',', ']', '}', ' ', '\t', '\r', '\n']).unwrap_or(rest.len()),
        };
        let (token, after) = rest.split_at(length);
        rest = after;
        Some(token)
    })
}

/// The length of the string that `text` starts with, including both quotes.
pub(super) fn string_length(text: &[u8]) -> usize {
    let mut at = 1;
    while let Some(offset) = text.get(at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
        at += offset;
        if text[at] == b'"' {
            return at + 1;
        }
        at += 2;
    }
    text.len()
}

/// Lays out valid JSON text as `serde_json::to_string_pretty` does, and leaves each number as it is written.
pub fn indent(json: &str) -> String {
    let mut out = String::with_capacity(json.len());
    let mut depth = 0_usize;
    let mut previous = "";
    for token in tokens(json) {
        let has_opened = matches!(previous, "{" | "[");
        let is_closing = matches!(token, "}" | "]");
        if has_opened {
            depth += 1;
        }
        if is_closing {
            depth = depth.saturating_sub(1);
        }
        // An empty object or array stays on one line.
        if previous == "," || has_opened != is_closing {
            out.push('\n');
            out.push_str(&"  ".repeat(depth));
        } else if previous == ":" {
            out.push(' ');
        }
        out.push_str(token);
        previous = token;
    }
    out
}
