//! Refuses a push that would make a forge call an unlanded pull request merged.
//!
//! A forge does that once a pull request's base holds its head. After two layers have changed
//! places, the old base holds the new head. git cannot see a pull request's base, so a person must.

use stackwright_node::{CommitId, Git, Prepared, Side, branch_ref};
use stackwright_service::RealNode;

use crate::error::{Error, Exit, Result};

/// Where GitHub, Gitea and GitLab keep the heads of pull requests.
const HEADS: [&str; 2] = ["refs/pull/", "refs/merge-requests/"];

pub(crate) async fn check_pulls(
    node: &RealNode,
    Prepared { spec, row, .. }: &Prepared,
) -> Result<()> {
    let (git, Some(remote), Some(given)) = (&node.ports.git, &spec.remote, &row.given) else {
        return Ok(());
    };
    let (names, (old, new)) = (spec.plan.branches(), (&given.old, &given.new));
    let exists = |&at: &usize| ![old[at], new[at]].contains(&CommitId::ZERO);
    let mut listed = None;
    for (head, base) in
        (1..names.len()).flat_map(|head| (head + 1..names.len()).map(move |base| (head, base)))
    {
        // The two may have been pushed one at a time, so the reflog is asked too.
        let have_swapped = exists(&head)
            && exists(&base)
            && old[base] != new[base]
            && git.contains(new[base], new[head]).await?
            && !git.contains(old[base], old[head]).await?
            && !git.contains(new[0], old[base]).await?
            && (git.contains(old[head], old[base]).await?
                || git.has_held(&branch_ref(&names[head]), old[base]).await?);
        if !have_swapped {
            continue;
        }
        let refs = match &listed {
            Some(refs) => refs,
            None => listed.insert(git.list(Side::Remote(remote), "refs/").await?),
        };
        let is_its_head = |(name, tip): &(String, _)| {
            *tip == old[head] && HEADS.iter().any(|it| name.starts_with(it))
        };
        if refs.iter().any(is_its_head) {
            let (upper, lower) = (spec.name_on_host(base), spec.name_on_host(head));
            let parent =
                spec.reshaped.as_ref().map_or(&names[head - 1], |it| &it.layers[head - 1].parent);
            let message = format!(
                "`{upper}` now holds `{lower}`, so if `{lower}`'s pull request still targets `{upper}`, this push would mark it merged"
            );
            return Err(Error::new(Exit::Stopped, "would_look_merged", message)
                .detail("branch", names[head].as_str())
                .hint(format!(
                    "change its base to `{parent}` on the forge, then add `--retargeted`"
                )));
        }
    }
    Ok(())
}
