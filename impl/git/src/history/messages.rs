//! What the commit that merges or squashes a change says of it.

use std::collections::HashSet;
use std::rc::Rc;

use super::Member;
use super::commit::{Commit, Description, dated};
use super::error::{HistoryError, Result};
use super::objects::Objects;

pub(super) fn merge(objects: &Objects<'_>, name: &str, seconds: i64) -> Result<Description> {
    let author = dated(objects.settings().committer()?, seconds)?;
    Ok(Description { author, headers: Vec::new(), message: subject_line("Merge", name)? })
}

/// A lone commit keeps its description. Several are listed under the branch's name, in the first
/// one's authorship. Their trailers and their other authors come last, where git reads them.
pub(super) fn squash(
    objects: &mut Objects<'_>,
    member: &Member<'_>,
    own: &[Rc<Commit>],
) -> Result<Description> {
    let mut parts = own.iter().filter(|commit| !commit.is_merge()).peekable();
    let first = parts.peek().map_or(own[0].id, |first| first.id);
    let mut squash = Description::read(objects, first)?;
    if own.len() == 1 {
        return Ok(squash);
    }
    squash.message = subject_line("Squash", member.name)?;
    let credit = |author: &[u8]| {
        let person = author.split_inclusive(|&byte| byte == b'>').next().unwrap_or_default();
        [b"Co-authored-by: ", person, b"\n"].concat()
    };
    let (mut seen, mut trailers) =
        (HashSet::from([credit(&squash.author).to_ascii_lowercase()]), Vec::new());
    for part in parts {
        let Description { author, message, .. } = Description::read(objects, part.id)?;
        let (text, own_trailers) = split_trailers(&message);
        squash.message.extend([b"\n* ", &without_skips(text.trim_ascii())[..], b"\n"].concat());
        let lines = [credit(&author)].into_iter().chain(own_trailers);
        let lines = lines.filter(|line| !line.to_ascii_lowercase().starts_with(b"skip-checks:"));
        trailers.extend(lines.filter(|line| seen.insert(line.to_ascii_lowercase())).flatten());
    }
    if !trailers.is_empty() {
        squash.message.push(b'\n');
        squash.message.extend(trailers);
    }
    Ok(squash)
}

/// CI skips a commit whose message holds one of these, and what was said of a part is not true of
/// the whole. Their brackets become round ones.
fn without_skips(text: &[u8]) -> Vec<u8> {
    const SKIPS: [&[u8]; 5] =
        [b"[skip ci]", b"[ci skip]", b"[no ci]", b"[skip actions]", b"[actions skip]"];
    let mut text = text.to_vec();
    for skip in SKIPS {
        for start in 0..(text.len() + 1).saturating_sub(skip.len()) {
            if text[start..start + skip.len()].eq_ignore_ascii_case(skip) {
                (text[start], text[start + skip.len() - 1]) = (b'(', b')');
            }
        }
    }
    text
}

/// A message without its trailers, and each of those with its continuation lines.
fn split_trailers(message: &[u8]) -> (Vec<u8>, Vec<Vec<u8>>) {
    let lines = Vec::from_iter(
        message.trim_ascii().split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii_end),
    );
    let last_paragraph = lines.iter().rposition(|line| line.is_empty()).unwrap_or(lines.len());
    // libgit2 applies git's rules for when that paragraph counts. It refuses only a NUL byte.
    let found = git2::message_trailers_bytes(lines.join(&b'\n')).ok();
    let keys = Vec::from_iter(found.iter().flat_map(|found| found.iter().map(|(key, _)| key)));
    let (mut text, mut trailers, mut continues) = (Vec::new(), Vec::<Vec<u8>>::new(), false);
    for (index, line) in lines.iter().enumerate() {
        let key =
            line.iter().position(|&byte| byte == b':').map(|end| line[..end].trim_ascii_end());
        let starts = index > last_paragraph && key.is_some_and(|key| keys.contains(&key));
        trailers.extend(starts.then(Vec::new));
        continues = starts || continues && line.first().is_some_and(u8::is_ascii_whitespace);
        trailers
            .last_mut()
            .filter(|_| continues)
            .unwrap_or(&mut text)
            .extend([line, &b"\n"[..]].concat());
    }
    (text, trailers)
}

fn subject_line(verb: &str, branch: &str) -> Result<Vec<u8>> {
    if branch.contains(['\0', '\n']) {
        return Err(HistoryError::Unwritable("a branch name with a NUL byte or a line break"));
    }
    Ok(format!("{verb} branch '{branch}'\n").into_bytes())
}
