//! Judges where a restack has left the branches, against the reference run.

use stackwright_judge::Fate;

use crate::Error;
use crate::git::Git;
use crate::history::{Event, History, Mover};
use crate::reference::Reference;

pub(crate) struct Stack {
    /// Of each layer, and of any other branch that the command has moved.
    pub(crate) fates: Vec<Fate>,
    pub(crate) words: String,
}

impl Reference<'_> {
    /// `excused` is a branch that the command may have left alone for a good reason.
    pub(crate) fn stack(
        &self,
        history: &History,
        git: Git,
        excused: Option<&str>,
    ) -> Result<Stack, Error> {
        let (tips, is_raced) = (&history.tips, history.pushes().next().is_some());
        let mut moved = tips.moved_since(&self.start);
        // Someone's push does not count as a move, nor does one that was taken back.
        moved.retain(|branch| own_tip(history, branch) != self.start.get(branch));
        let is_left = |it: &&String| !moved.contains(it) && Some(it.as_str()) != excused;
        let unmoved = Vec::from_iter(self.layers.iter().filter(is_left).cloned());
        // With a push among the commits, there is no result to compare with.
        let is_astray = !is_raced
            && unmoved.is_empty()
            && tips.shape_since(&self.start, git)?.as_ref() != Some(&self.result);
        let fate = if is_astray { Fate::Astray } else { Fate::Arrived };
        let fates =
            moved.iter().map(|_| fate).chain(unmoved.iter().map(|_| Fate::Stayed)).collect();

        let words = if moved.is_empty() {
            "no branch moved".to_owned()
        } else if unmoved.is_empty() && !is_astray {
            "all moved".to_owned()
        } else {
            let (moved, gone): (Vec<_>, _) =
                moved.into_iter().partition(|it| tips.get(it).is_some());
            let how = if unmoved.is_empty() && gone.is_empty() {
                "moved, but to other trees or ancestry than in the reference run"
            } else {
                "moved"
            };
            let groups = [(moved, how), (gone, "went missing"), (unmoved, "did not move")];
            let groups = groups.iter().filter(|(names, _)| !names.is_empty());
            Vec::from_iter(groups.map(|(names, how)| format!("{} {how}", names.join(", "))))
                .join("; ")
        };
        Ok(Stack { fates, words })
    }
}

/// A branch's tip, or if that is someone's push, the commit beneath it.
fn own_tip<'a>(history: &'a History, branch: &str) -> Option<&'a str> {
    let tip = history.tips.get(branch);
    let beneath = history.events.iter().find_map(|event| match event {
        Event::Moved { branch: name, from, to, by: Mover::Someone }
            if name == branch && to.as_deref() == tip =>
        {
            Some(from.as_deref())
        }
        _ => None,
    });
    beneath.unwrap_or(tip)
}
