//! Draws stacks from the top down, as `git log --graph` has them.

use stackwright_node::CommitId;

use super::layer::{Layer, Trunk, Verdict};
use super::remote::{RemoteCopy, State};
use crate::style::{BAD, GOOD, HINT, NAME, WARNING, inline, paint};

/// A branch's line in a drawing, with the line that joins it to what follows.
struct Row<'a> {
    /// The lines that pass on its left.
    margin: String,
    name: &'a str,
    tip: CommitId,
    notes: Vec<String>,
    joint: Option<String>,
}

/// One drawing for each layer that sits on a trunk, with all that is above it.
pub(super) fn draw(trunks: &[Trunk], layers: &[Layer], current: Option<&str>) -> String {
    let mut drawings = Vec::new();
    for trunk in trunks {
        let notes = Vec::from_iter(trunk.remote.as_ref().and_then(remote_note));
        let foot = || {
            let (name, tip, notes) = (trunk.name.as_str(), trunk.tip, notes.clone());
            Row { margin: String::new(), name, tip, notes, joint: None }
        };
        let bottoms = Vec::from_iter(layers.iter().filter(|layer| layer.parent == trunk.name));
        for bottom in &bottoms {
            let mut rows = Vec::new();
            add_rows(&mut rows, (trunks, layers), bottom, "");
            rows.push(foot());
            drawings.push(print(&rows, current));
        }
        if bottoms.is_empty() && !notes.is_empty() {
            drawings.push(print(&[foot()], current));
        }
    }
    drawings.join("\n")
}

/// The first layer on `layer` goes on in its column, and each other one branches off to the right.
fn add_rows<'a>(
    rows: &mut Vec<Row<'a>>,
    (trunks, layers): (&[Trunk], &'a [Layer]),
    layer: &'a Layer,
    margin: &str,
) {
    let edge = |layer: &Layer| if layer.health == Verdict::NeedsRestack { ':' } else { '|' };
    // What sits on a trunk has a drawing of its own, though that trunk be a layer too.
    let is_trunk = trunks.iter().any(|trunk| trunk.name == layer.name);
    let mut above = layers.iter().filter(|other| other.parent == layer.name && !is_trunk);
    if let Some(first) = above.next() {
        add_rows(rows, (trunks, layers), first, margin);
        let passing = format!("{margin}{}", edge(first));
        for other in above {
            add_rows(rows, (trunks, layers), other, &format!("{passing} "));
            if let Some(lowest) = rows.last_mut() {
                lowest.joint = Some(format!("{passing}/"));
            }
        }
    }
    rows.push(Row {
        margin: margin.to_owned(),
        name: &layer.name,
        tip: layer.tip,
        notes: notes(layer, trunks),
        joint: Some(format!("{margin}{}", edge(layer))),
    });
}

fn print(rows: &[Row<'_>], current: Option<&str>) -> String {
    let width_of = |row: &Row<'_>| row.margin.len() + inline(row.name).chars().count();
    let width = rows.iter().map(width_of).max().unwrap_or(0);
    let mut text = String::new();
    for row @ Row { margin, name, tip, notes, joint } in rows {
        let mark = if current == Some(name) { '@' } else { 'o' };
        let (name, gap) = (paint(NAME, name), " ".repeat(width - width_of(row)));
        text += format!("{margin}{mark} {name}{gap}  {tip:.10}  {}", notes.join(", ")).trim_end();
        text += &joint.as_ref().map_or("\n".to_owned(), |joint| format!("\n{joint}\n"));
    }
    text
}

fn notes(layer: &Layer, trunks: &[Trunk]) -> Vec<String> {
    let is_local = |name: &&String| trunks.iter().any(|trunk| trunk.name == **name);
    let health = match (layer.health, layer.landed_on.as_ref().filter(|name| !is_local(name))) {
        (Verdict::Merged, Some(trunk)) => Some(paint(HINT, format!("landed on {trunk}"))),
        (Verdict::Merged, None) => Some(paint(HINT, "merged")),
        (Verdict::NeedsRestack, _) => Some(paint(WARNING, "needs restack")),
        (Verdict::Diverged | Verdict::Behind | Verdict::Unpushed, _) => None,
        (Verdict::StaleTrunk, _) => Some(paint(WARNING, "on a stale trunk")),
        (Verdict::Ready, _) => Some(paint(GOOD, "ready")),
    };
    // A layer that has landed has nothing to push.
    let remote = layer.remote.as_ref().filter(|copy| {
        layer.health != Verdict::Merged || copy.state == State::Deleted || copy.news().is_some()
    });
    let conflict = layer.conflict.as_deref().map(|files| match files {
        _ if layer.is_unclear => "has a commit that may be the trunk's".to_owned(),
        [] => "unrelated history".to_owned(),
        [file] => format!("will conflict in {file}"),
        [file, rest @ ..] => format!("will conflict in {file} and {} more", rest.len()),
    });
    let conflict = conflict.map(|words| paint(BAD, words));
    [health, remote.and_then(remote_note), conflict].into_iter().flatten().collect()
}

fn remote_note(RemoteCopy { name, state, ahead, behind, .. }: &RemoteCopy) -> Option<String> {
    Some(match state {
        State::UpToDate => return None,
        State::Missing => paint(WARNING, "unpushed"),
        State::Deleted => paint(WARNING, format!("{name} was deleted")),
        State::Ahead => paint(WARNING, format!("unpushed ({ahead} ahead of {name})")),
        State::Rewritten => paint(WARNING, format!("unpushed (rewritten from {name})")),
        State::Behind => paint(WARNING, format!("{behind} behind {name}")),
        State::Diverged => {
            paint(BAD, format!("diverged from {name} ({ahead} ahead, {behind} behind)"))
        }
    })
}

/// The line that stands for this many stale stacks.
pub(super) fn fold(count: usize) -> String {
    match count {
        0 => String::new(),
        1 => "1 stale stack is folded away. `stackwright status --all` draws it.\n".to_owned(),
        _ => format!(
            "{count} stale stacks are folded away. `stackwright status --all` draws them.\n"
        ),
    }
}

/// What to run next, if a remote differs.
pub(super) fn hints(trunks: &[Trunk], layers: &[Layer]) -> String {
    let (mut lacks, mut has_more) = (trunks.iter().any(|it| it.newer().is_some()), false);
    for layer in layers {
        match layer.remote.as_ref().map(|copy| copy.state) {
            Some(State::Behind | State::Diverged) => lacks = true,
            Some(State::Missing | State::Deleted | State::Ahead | State::Rewritten) => {
                has_more |= layer.health != Verdict::Merged;
            }
            None | Some(State::UpToDate) => {}
        }
    }
    let hints = [
        (lacks, "`stackwright sync` takes in what is new on the remote"),
        (has_more, "`stackwright sync --push` publishes your work"),
    ];
    let hints = hints.into_iter().filter(|&(applies, _)| applies);
    hints.map(|(_, hint)| format!("{} {hint}\n", paint(HINT, "hint:"))).collect()
}
