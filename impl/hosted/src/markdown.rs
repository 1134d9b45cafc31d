//! Users' text in a comment, where it must stay text: no markup, no mentions and no links.

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use stackwright_node::{inline, printable};

/// These keep a comment far below GitHub's limit of 65,536 characters.
const MAX_BLOCK: usize = 4000;
const MAX_SPAN: usize = 200;
const MAX_URL: usize = 1000;

const ENDS_A_LINK: &AsciiSet = &CONTROLS.add(b' ').add(b'<').add(b'>').add(b'\\').add(b'`');

/// More backticks than the text has in a row.
fn fence(text: &str, shortest: usize) -> String {
    let longest = text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(shortest.max(longest + 1))
}

pub(crate) fn block(text: &str) -> String {
    let text: String = printable(text).chars().take(MAX_BLOCK).collect();
    format!("{fence}text\n{text}\n{fence}", fence = fence(&text, 3))
}

pub(crate) fn span(text: &str) -> String {
    let text: String = inline(text).chars().take(MAX_SPAN).collect();
    format!("{fence} {text} {fence}", fence = fence(&text, 1))
}

/// The text, as a link if the address is that of a web page.
pub(crate) fn link(text: &str, url: Option<&str>) -> String {
    let is_page = |url: &&str| url.starts_with("https://") || url.starts_with("http://");
    match url.filter(is_page).filter(|url| url.len() <= MAX_URL) {
        Some(url) => format!("[{}](<{}>)", span(text), utf8_percent_encode(url, ENDS_A_LINK)),
        None => span(text),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_close_what_holds_it() {
        assert_eq!(block("a\n```\n@all"), "````text\na\n```\n@all\n````");
        assert_eq!(span("`a``\n\n@all"), r"``` `a``\n\n@all ```");
        assert_eq!(link("a", Some("https://ci/>) @all")), "[` a `](<https://ci/%3E)%20@all>)");
        assert_eq!(link("a", Some("javascript:x")), "` a `");
    }

    #[test]
    fn text_cannot_reorder_a_comment() {
        assert_eq!(span("a\u{202e}b"), r"` a\u{202e}b `");
        assert_eq!(block("a\u{2066}\u{2028}b"), "```text\na\\u{2066}\\u{2028}b\n```");
    }
}
