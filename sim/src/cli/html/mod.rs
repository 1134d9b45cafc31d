//! `--html`: runs as one page that needs nothing else.

pub(super) mod campaign;
mod comparison;
pub(super) mod free;
mod lanes;
pub(super) mod model;
mod packed;
mod parting;
pub(super) mod report;
mod safeguards;
mod timeline;

use std::fs;
use std::path::Path;

use serde_json::json;
use sha2::{Digest, Sha256};
use stackwright_sim::Replayed;
use stackwright_sim::page::{self, Page, Tone};

use super::output::{BadInput, Verdict};
use packed::Packed;

/// The script's modules, each after those that it imports.
const MODULES: [&str; 9] = [
    include_str!("script/data.js"),
    include_str!("script/dom.js"),
    include_str!("script/address.js"),
    include_str!("script/history.js"),
    include_str!("script/graph.js"),
    include_str!("script/panels.js"),
    include_str!("script/header.js"),
    include_str!("script/story.js"),
    include_str!("script/main.js"),
];

/// Writes a page, and gives the words that tell the user so.
pub(super) fn write(page: &Page, path: &Path) -> Result<String, BadInput> {
    fs::write(path, render(page)).map_err(BadInput::in_file(path))?;
    Ok(format!("\nStep through it in a browser: {}\n", path.display()))
}

/// Fails at once if a page could not be written, so that a long run does not end that way.
pub(super) fn try_folder(path: &Path) -> Result<(), BadInput> {
    if path.is_dir() {
        return Err(BadInput(format!("cannot use {}: it is a folder", path.display())));
    }
    let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    tempfile::tempfile_in(folder).map(drop).map_err(BadInput::in_file(path))
}

fn render(page: &Page) -> String {
    let runs: Vec<_> = page.runs.iter().map(Packed::of).collect();
    let data = json!({ "runs": runs, "parting": page.parting });
    let (style, style_hash) = inline(include_str!("page.css").lines());
    // Joined, the modules share one scope, so they need no imports. Each import is one line.
    let lines = MODULES.iter().flat_map(|module| module.lines());
    let (script, script_hash) = inline(lines.filter(|line| !line.starts_with("import ")));
    format!(
        include_str!("page.html"),
        style = style,
        style_hash = style_hash,
        script = script,
        script_hash = script_hash,
        // Only `<` can end a script element or change how it is parsed. JSON has it only in strings.
        data = data.to_string().replace('<', "\\u003c"),
    )
}

/// A script or a style sheet, with the hash by which the page's policy allows it.
fn inline<'a>(lines: impl Iterator<Item = &'a str>) -> (String, String) {
    // A browser hashes the text after it has turned CRLF, which a checkout may have, into LF.
    let source = Vec::from_iter(lines).join("\n");
    let hash = data_encoding::BASE64.encode(&Sha256::digest(&source));
    (source, hash)
}

/// What a replay came to. `holds` says what was seen, if that is that every property holds.
fn headline(replayed: &Replayed, verdict: Verdict, holds: &str) -> page::Verdict {
    let (tone, title, wording) = match replayed {
        Replayed::Holds if verdict == Verdict::Inconclusive => (
            Tone::Inconclusive,
            "Inconclusive".into(),
            "No property broke, but the trace's faults did not happen as written.".into(),
        ),
        Replayed::Holds => (Tone::Holds, "Every property holds".into(), holds.into()),
        Replayed::Violated(property) => (
            Tone::Violated,
            format!("Broken: {property}"),
            format!("The promise: {}", property.wording()),
        ),
        Replayed::Diverged { step, difference } => {
            (Tone::Diverged, format!("Diverged at step {step}"), difference.clone())
        }
    };
    page::Verdict { tone, title, wording }
}
