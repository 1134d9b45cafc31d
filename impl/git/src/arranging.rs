//! Gathers what the reflogs say of the branches that are to be rebuilt.

use stackwright_node::{Arranging, CommitId, PortError, Theirs, branch_ref};

use crate::history::{Branch, Layer};
use crate::{Libgit2, OwnRefs, Reflog};

impl<R: OwnRefs> Libgit2<R> {
    pub(crate) fn branch(&self, onto: CommitId, layer: &Arranging) -> Result<Branch, PortError> {
        let ours = Layer { tip: layer.tip, reflog: self.refs.reflog(&branch_ref(&layer.branch))? };
        let (place, is_gone) = (layer.place, layer.is_gone);
        let mut branch = Branch { ours, place, theirs: None, agreed: None, is_gone };
        let Some(Theirs { tracking, tip, taken }) = &layer.theirs else { return Ok(branch) };
        let (ours, reflog) = (&branch.ours, self.refs.reflog(tracking)?);
        let contains = |tip, commit| matches!(self.history.contains(tip, commit), Ok(true));
        let held = Vec::from_iter([ours.tip].into_iter().chain(*taken).chain(ours.reflog.held()));
        let has_held = |&commit: &CommitId| held.iter().any(|&tip| contains(tip, commit));

        let agreed = if contains(*tip, ours.tip) {
            // Even if it was reset to there, as an undo does: what is published is not thrown away.
            Some(ours.tip)
        } else {
            let on_line = self.history.lines(&[onto], &[*tip])?.into_iter().find(has_held);
            let former = [*tip].into_iter().chain(reflog.tips.iter().copied()).find(has_held);
            on_line.filter(|&it| former.is_none_or(|former| contains(it, former))).or(former)
        };

        let agreed = agreed.unwrap_or(onto);
        let layer = |tip, reflog: &Reflog| Layer { tip, reflog: reflog.clone() };
        branch.theirs = (agreed != *tip).then(|| layer(*tip, &reflog));
        branch.agreed = Some(layer(agreed, &reflog));
        Ok(branch)
    }
}
