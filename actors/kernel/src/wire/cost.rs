//! What JSON text will cost in memory, found without parsing it.
//!
//! Text costs a few times its size, because it is copied on its way down a chain. Structure costs far more: the two
//! bytes `0,` become a value of 72 bytes, and a call holds up to three parsed copies of its event.

use super::MAX_BYTES;
use super::text::string_length;
use crate::{Error, ErrorKind};

/// JSON of any size may have this many parts. Outside strings, each `,` and `:` is one part.
const FREE_PARTS: usize = 250_000;

/// Each `[` and `{` is this many parts, because an array or object is allocated with room for several values.
const PARTS_PER_BRACKET: usize = 4;

/// Beyond the free parts, JSON may have one part for this many bytes of its size.
const BYTES_PER_PART: usize = 128;

const MEMORY_PER_BYTE: usize = 8;
const MEMORY_PER_PART: usize = 256;

/// Estimates the most bytes of memory that a call needs for this JSON. Call it before parsing text from outside.
///
/// It refuses text over [`MAX_BYTES`], and text with so many values that the estimate would be more than ten times its
/// size plus 64 MB. It does not check that the text is valid JSON.
pub fn memory_cost(json: &[u8]) -> Result<usize, Error> {
    if json.len() > MAX_BYTES {
        return Err(ErrorKind::TooLarge.because(format!("JSON may have at most {} MiB", MAX_BYTES >> 20)));
    }
    let limit = FREE_PARTS + json.len() / BYTES_PER_PART;
    let mut parts = 0;
    let mut at = 0;
    while let Some(byte) = json.get(at) {
        match byte {
            b'"' => at += string_length(&json[at..]) - 1,
            b',' | b':' => parts += 1,
            b'[' | b'{' => parts += PARTS_PER_BRACKET,
            _ => {}
        }
        if parts > limit {
            return Err(ErrorKind::TooLarge.because(format!(
                "the JSON has too many values: at its size it may have {limit} parts, where each comma and colon \
                 counts as 1 and each array and object as {PARTS_PER_BRACKET}; send bulk data as a string"
            )));
        }
        at += 1;
    }
    Ok(json.len() * MEMORY_PER_BYTE + parts * MEMORY_PER_PART)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list(item: &str, bytes: usize) -> Vec<u8> {
        format!("[{}{item}]", format!("{item},").repeat(bytes / (item.len() + 1))).into_bytes()
    }

    #[test]
    fn dense_json_passes_only_while_it_is_small() {
        for item in ["0", "[]", "[[[[0]]]]", r#"{"a":0}"#, r#""a""#, r#""\\""#] {
            assert!(memory_cost(&list(item, 100_000)).is_ok(), "{item}");
            assert_eq!(memory_cost(&list(item, 2_000_000)).unwrap_err().kind(), ErrorKind::TooLarge, "{item}");
        }
    }

    #[test]
    fn punctuation_inside_strings_counts_as_text() {
        let json = list(&format!(r#""{}""#, r#"[{\"a\":0},"#.repeat(1000)), 4_000_000);
        assert!(memory_cost(&json).unwrap() < 9 * json.len());
    }

    #[test]
    fn text_that_ends_inside_a_string_is_left_to_the_parser() {
        for json in ["", "\"", "[\"a\\"] {
            assert!(memory_cost(json.as_bytes()).is_ok());
        }
    }
}
