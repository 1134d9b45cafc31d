//! JSON that is safe to print on a terminal.

use stackwright_node::steers;

/// JSON with the same meaning that is safe to show. A serializer escapes only ASCII's controls.
pub fn printable_json(json: &str) -> String {
    let mut safe = String::with_capacity(json.len());
    for letter in json.chars() {
        // Beyond ASCII, a letter can only be within a string.
        if letter > '~' && steers(letter) {
            safe += &format!("\\u{:04x}", u32::from(letter));
        } else {
            safe.push(letter);
        }
    }
    safe
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_steers_is_escaped_and_every_script_is_kept() {
        assert_eq!(printable_json("[\n\"é\u{202e}\u{7f}\"]"), "[\n\"é\\u202e\\u007f\"]");
    }
}
