//! Finding the field that a decoding error is about.
//!
//! `serde_path_to_error` can do this too, but it has every type's decoder compiled a second time. Here the path is read
//! off the text instead, from the position that the error gives.

use super::text::tokens;

/// Where one of the open arrays or objects has got to.
enum Level<'a> {
    Array { index: usize },
    Object { key: Option<&'a str> },
}

/// The path, such as `messages[2].role`, of the value at which `error` arose. It is empty for the whole text.
pub(super) fn path_of(json: &str, error: &serde_json::Error) -> String {
    let lines_before = json.split_inclusive('\n').take(error.line().saturating_sub(1));
    let offset = lines_before.map(str::len).sum::<usize>() + error.column();
    let mut levels = Vec::new();
    for token in tokens(&json[..json.floor_char_boundary(offset)]) {
        match (token, levels.last_mut()) {
            ("[", _) => levels.push(Level::Array { index: 0 }),
            ("{", _) => levels.push(Level::Object { key: None }),
            ("]" | "}", _) => drop(levels.pop()),
            (",", Some(Level::Array { index })) => *index += 1,
            (",", Some(Level::Object { key })) => *key = None,
            (_, Some(Level::Object { key: key @ None })) => *key = Some(token.trim_matches('"')),
            _ => {}
        }
    }
    let mut path = String::new();
    for level in levels {
        match level {
            Level::Array { index } => path += &format!("[{index}]"),
            Level::Object { key: Some(key) } if path.is_empty() => path += key,
            Level::Object { key: Some(key) } => path += &format!(".{key}"),
            Level::Object { key: None } => {}
        }
    }
    path
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;

    use crate::wire::Payload;

    #[derive(Debug, Deserialize)]
    #[serde(deny_unknown_fields)]
    #[expect(dead_code, reason = "only the errors matter")]
    struct Node {
        name: String,
        #[serde(default)]
        size: u8,
        #[serde(default)]
        children: Vec<Node>,
    }

    #[test]
    fn an_error_names_the_field_wherever_it_is() {
        for (json, start) in [
            (r#"{"name": 12}"#, "name: invalid type"),
            (r#"{"name": {"a": 1}}"#, "name: invalid type"),
            (r#"{"name": [1]}"#, "name: invalid type"),
            (r#"{"name": "é,\"[", "size": 300}"#, "size: invalid value"),
            (r#"{"name": "a", "colour": 1}"#, "colour: unknown field"),
            (
                "{\"name\": \"a\",\r\n \"children\": [{\"name\": \"b\"},\n {\"name\": null}]}",
                "children[1].name: invalid",
            ),
            (r#"{"name": "a", "children": [{"name": "b"}, {"size": 1}]}"#, "children[1]: missing field `name`"),
            (r#"{"name": "a", "children": [true]}"#, "children[0]: invalid type"),
            (r#"{"size": 1}"#, "missing field `name`"),
            (r#"{"name": "a""#, "EOF while parsing"),
        ] {
            let error = Payload::from(json.as_bytes().to_vec()).decode::<Node>().unwrap_err();
            assert!(error.message().starts_with(start), "{json} gave {error}");
        }
    }
}
