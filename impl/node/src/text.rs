//! Users' text, spelled so that it cannot steer a terminal, forge a line or reorder one.

use std::fmt::Display;

/// Control characters, Unicode's line and paragraph separators, and its `Bidi_Control` set.
/// The dashboard's `dom.js` has the same list.
pub fn steers(letter: char) -> bool {
    letter.is_control()
        || matches!(
            letter,
            '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
        )
}

/// A name, a path, a title or a reason, for use within a line: a newline becomes `\n`, and U+202E
/// becomes `\u{202e}`. Spelling a text twice changes nothing more.
pub fn inline(value: impl Display) -> String {
    let mut safe = String::new();
    for letter in value.to_string().chars() {
        if steers(letter) {
            safe.extend(letter.escape_default());
        } else {
            safe.push(letter);
        }
    }
    safe
}

/// Whole lines, each spelled as by [`inline`]. A value that may hold a newline needs [`inline`]
/// before it is put into them.
pub fn printable(lines: &str) -> String {
    lines.split('\n').map(inline).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_steers_is_spelled_out_once_and_every_script_is_kept() {
        let spelled = r"a\nb\r\u{1b}\u{85}\u{2028}\u{202e}\u{2069}\u{61c}";
        assert_eq!(inline("a\nb\r\u{1b}\u{85}\u{2028}\u{202e}\u{2069}\u{61c}"), spelled);
        for kept in [spelled, "שלום é 日本 👩\u{200d}💻 'a' \"b\""] {
            assert_eq!(inline(kept), kept);
        }
        assert_eq!(printable("a\u{2029}\n\nb\n"), "a\\u{2029}\n\nb\n");
    }
}
