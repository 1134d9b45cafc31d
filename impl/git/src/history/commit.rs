//! Commit objects, handled as bytes so that names and messages in any encoding survive.

mod author;
mod encoding;

use git2::{ObjectType, Oid};

use super::error::{HistoryError, Result};
use super::objects::Objects;
use super::settings::FIXED_IDENTITY;
use super::tree;
pub(super) use encoding::decode;
use encoding::encode;

/// Headers that a rewrite replaces, or that vouch for the old commit only.
const NOT_CARRIED: [&[u8]; 7] =
    [b"tree", b"parent", b"author", b"committer", b"gpgsig", b"gpgsig-sha256", b"mergetag"];

const ENCODING: &[u8] = b"encoding ";

/// A commit's place in history.
#[derive(Clone)]
pub(super) struct Commit {
    pub(super) id: Oid,
    pub(super) tree: Oid,
    pub(super) parents: Vec<Oid>,
    /// The committer time. It orders walks, and may be wrong.
    pub(super) seconds: i64,
}

impl Commit {
    pub(super) fn parse(id: Oid, text: &[u8]) -> Result<Self> {
        let malformed = || HistoryError::Malformed { id, expected: "commit" };
        let parse_id =
            |hex| str::from_utf8(hex).ok().filter(|hex| hex.len() == 40)?.parse::<Oid>().ok();
        let (mut tree, mut parents, mut seconds) = (None, Vec::new(), 0);
        for line in text.split(|&byte| byte == b'\n').take_while(|line| !line.is_empty()) {
            if let Some(hex) = line.strip_prefix(b"tree ") {
                tree = parse_id(hex);
            } else if let Some(hex) = line.strip_prefix(b"parent ") {
                parents.push(parse_id(hex).ok_or_else(malformed)?);
            } else if let Some(committer) = line.strip_prefix(b"committer ") {
                let time = committer.rsplit(|&byte| byte == b' ').nth(1);
                // Like git, read a broken date as the epoch.
                seconds =
                    time.and_then(|time| str::from_utf8(time).ok()?.parse().ok()).unwrap_or(0);
                break;
            }
        }
        Ok(Self { id, tree: tree.ok_or_else(malformed)?, parents, seconds })
    }

    pub(super) fn is_merge(&self) -> bool {
        self.parents.len() > 1
    }

    /// The tree that this commit's change starts from.
    pub(super) fn parent_tree(&self, objects: &mut Objects<'_>) -> Result<Oid> {
        match self.parents.first() {
            Some(&parent) => Ok(objects.commit(parent)?.tree),
            None => tree::write(objects, &[]),
        }
    }
}

/// All of a commit that a rewrite keeps. The author and the message are in UTF-8, if they can be
/// decoded, and are written in the encoding that the headers name.
pub(super) struct Description {
    /// Name, address, time and zone.
    pub(super) author: Vec<u8>,
    /// Whole header lines, such as `encoding`.
    pub(super) headers: Vec<u8>,
    pub(super) message: Vec<u8>,
}

impl Description {
    pub(super) fn read(objects: &mut Objects<'_>, id: Oid) -> Result<Self> {
        let text = objects.read(id, ObjectType::Commit)?;
        let (head, message) = split_at_blank_line(&text);
        let (mut author, mut headers, mut carrying) = (None, Vec::new(), false);
        for line in head.split_inclusive(|&byte| byte == b'\n') {
            if let Some(value) = line.strip_prefix(b"author ") {
                author.get_or_insert(value.strip_suffix(b"\n").unwrap_or(value));
            }
            // A line that starts with a space continues the header above it.
            if let Some(name) =
                line.split(|&byte| byte == b' ').next().filter(|name| !name.is_empty())
            {
                carrying = !NOT_CARRIED.contains(&name);
            }
            if carrying {
                headers.extend(line);
            }
        }
        let author = author.ok_or(HistoryError::Malformed { id, expected: "commit" })?;
        // git ends a message at a NUL, and `git fsck` warns of one.
        let message = message.split(|&byte| byte == 0).next().unwrap_or_default();
        let [author, message] = [author, message].map(|text| decoded(text, &headers));
        Ok(Self { author: author::well_formed(&author), headers, message })
    }

    pub(super) fn subject(&self) -> &[u8] {
        self.message
            .trim_ascii_start()
            .split(|&byte| byte == b'\n')
            .next()
            .unwrap_or_default()
            .trim_ascii_end()
    }

    /// This description and `committer` as they are stored. One header covers all three texts, so
    /// if its encoding cannot hold one of them, they all stay in UTF-8.
    fn encoded(&self, committer: &[u8]) -> (Self, Vec<u8>) {
        let (texts, mut headers) =
            ([&self.author[..], &self.message, committer], self.headers.clone());
        let encoding = encoding_in(&self.headers);
        let encoded = texts.map(|text| match encoding {
            // Text that could not be decoded is still as it was stored.
            Some(encoding) if !text.is_ascii() && str::from_utf8(text).is_ok() => {
                encode(text, encoding)
            }
            Some(_) | None => Some(text.to_vec()),
        });
        let [author, message, committer] = if encoded.iter().all(Option::is_some) {
            encoded.map(Option::unwrap_or_default)
        } else {
            let lines = self.headers.split_inclusive(|&byte| byte == b'\n');
            headers = lines.filter(|line| !line.starts_with(ENCODING)).flatten().copied().collect();
            texts.map(<[u8]>::to_vec)
        };
        (Self { author, headers, message }, committer)
    }

    /// The commit's headers, each with its line end.
    fn head(&self, tree: Oid, parents: &[Oid], committer: &[u8]) -> Vec<u8> {
        let mut links = format!("tree {tree}\n");
        links.extend(parents.iter().map(|parent| format!("parent {parent}\n")));
        [
            links.as_bytes(),
            b"author ",
            &self.author,
            b"\ncommitter ",
            committer,
            b"\n",
            &self.headers,
        ]
        .concat()
    }

    /// Writes a commit with this description, committed and signed as the user configured.
    pub(super) fn write(
        &self,
        objects: &mut Objects<'_>,
        tree: Oid,
        parents: &[Oid],
        seconds: i64,
    ) -> Result<Oid> {
        let committer = objects.settings().committer()?;
        let (stored, stored_committer) = self.encoded(committer);
        let mut head = stored.head(tree, parents, &dated(&stored_committer, seconds)?);
        if let Some(signer) = objects.signer {
            head.extend(signer.header(&[&head[..], b"\n", &stored.message].concat(), committer)?);
        }
        let id =
            objects.write(ObjectType::Commit, &[&head[..], b"\n", &stored.message].concat())?;
        objects.relieve([id])?;
        Ok(id)
    }
}

/// A commit's committer, as `Name <address>`.
pub(super) fn committer(objects: &mut Objects<'_>, id: Oid) -> Result<Vec<u8>> {
    let text = objects.read(id, ObjectType::Commit)?;
    let head = split_at_blank_line(&text).0;
    let mut lines = head.split(|&byte| byte == b'\n');
    let line = lines.find_map(|line| line.strip_prefix(b"committer ")).unwrap_or_default();
    let end = line.iter().rposition(|&byte| byte == b'>').map_or(line.len(), |last| last + 1);
    Ok(decoded(&line[..end], head))
}

fn encoding_in(headers: &[u8]) -> Option<&[u8]> {
    headers.split(|&byte| byte == b'\n').find_map(|line| line.strip_prefix(ENCODING))
}

fn decoded(text: &[u8], headers: &[u8]) -> Vec<u8> {
    encoding_in(headers)
        .and_then(|encoding| decode(text, encoding))
        .unwrap_or_else(|| text.to_vec())
}

fn split_at_blank_line(text: &[u8]) -> (&[u8], &[u8]) {
    match text.windows(2).position(|pair| pair == b"\n\n") {
        Some(end) => (&text[..=end], &text[end + 2..]),
        None => (text, &[]),
    }
}

/// Adds a time to `Name <address>`. It is in UTC, so that ids do not depend on the machine's zone.
pub(super) fn dated(identity: &[u8], seconds: i64) -> Result<Vec<u8>> {
    if seconds < 0 {
        return Err(HistoryError::Unwritable("a time before 1970"));
    }
    Ok([identity, format!(" {seconds} +0000").as_bytes()].concat())
}

pub(super) fn write_marker(
    objects: &mut Objects<'_>,
    text: &str,
    parent: Option<Oid>,
    seconds: i64,
) -> Result<Oid> {
    if text.contains('\0') {
        return Err(HistoryError::Unwritable("a NUL byte"));
    }
    let marker = Description {
        author: dated(FIXED_IDENTITY, seconds)?,
        headers: Vec::new(),
        message: text.into(),
    };
    let head = marker.head(tree::write(objects, &[])?, parent.as_slice(), &marker.author);
    objects.write(ObjectType::Commit, &[&head[..], b"\n", &marker.message].concat())
}

pub(super) fn read_marker(objects: &mut Objects<'_>, id: Oid) -> Result<String> {
    let commit = objects.commit(id)?;
    let is_marker = commit.tree == tree::write(objects, &[])?;
    let text = String::from_utf8(Description::read(objects, id)?.message);
    text.ok().filter(|_| is_marker).ok_or(HistoryError::Malformed { id, expected: "marker" })
}
