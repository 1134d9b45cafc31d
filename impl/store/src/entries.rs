//! The rows of queue entries.
//!
//! A query that wants the first few rows for one name says `BETWEEN $1 AND $1`, and orders by the
//! name too. Only the index on that name can then give the order. With `=`, Postgres may choose to
//! walk every row in number order instead.

use stackwright_core::{EntryResult, QueuedRange, Removal};
use stackwright_node::{
    Claimed, CommitId, Enqueued, Entry, EntryId, EntryState, JobId, NewEntries, NewEntry,
    QueueRows, TimedEntry, explain_result,
};

use crate::error::Result;
use crate::queues::Rows;
use crate::sql::{Param, Row, Transaction};
use crate::store::now;
use crate::{StoreError, claims, counts, jobs};

pub(crate) fn state_name(state: EntryState) -> &'static str {
    match state {
        EntryState::Queued => "queued",
        EntryState::Testing => "testing",
        EntryState::Merged => "merged",
        EntryState::Ejected => "ejected",
        EntryState::Removed => "removed",
    }
}

pub(crate) fn read_state(row: &mut Row) -> Result<EntryState> {
    Ok(serde_json::from_value(row.text()?.into())?)
}

pub(crate) fn select(
    sql: &mut Transaction<'_>,
    rest: &str,
    params: &[Param<'_>],
) -> Result<Vec<TimedEntry>> {
    let query = format!(
        "SELECT id, base, branch, head, own, state, reason, batch, withdrawn, priority, flaky,
                queued_at, changed_at
         FROM entries {rest}"
    );
    sql.all(&query, params, |row| {
        let entry = Entry {
            id: EntryId(row.number()?),
            base: row.text()?,
            branch: row.text()?,
            head: row.commit()?,
            range: serde_json::from_str(&row.text()?)?,
            state: read_state(row)?,
            reason: row.optional_text()?,
            batch: row.optional_number()?.map(JobId),
            withdrawn: row.flag()?,
            priority: row.signed()?,
            flaky: row.flag()?,
        };
        Ok(TimedEntry { entry, queued_at: row.number()?, changed_at: row.number()? })
    })
}

fn untimed(entries: Vec<TimedEntry>) -> Vec<Entry> {
    entries.into_iter().map(|timed| timed.entry).collect()
}

pub(crate) fn active(sql: &mut Transaction<'_>, branch: &str) -> Result<Option<Entry>> {
    let rest = "WHERE id = (SELECT entry FROM claims WHERE branch = $1)";
    Ok(untimed(select(sql, rest, &[branch.into()])?).pop())
}

pub(crate) fn after(sql: &mut Transaction<'_>, after: EntryId, limit: usize) -> Result<Vec<Entry>> {
    select(sql, "WHERE id > $1 ORDER BY id LIMIT $2", &[after.into(), limit.into()]).map(untimed)
}

pub(crate) fn before(
    sql: &mut Transaction<'_>,
    before: EntryId,
    limit: usize,
) -> Result<Vec<TimedEntry>> {
    select(sql, "WHERE id < $1 ORDER BY id DESC LIMIT $2", &[before.into(), limit.into()])
}

pub(crate) fn by_id(sql: &mut Transaction<'_>, id: EntryId) -> Result<Entry> {
    let found = untimed(select(sql, "WHERE id = $1", &[id.into()])?).pop();
    found.ok_or_else(|| StoreError::Unreadable(format!("there is no entry {}", id.0)))
}

pub(crate) fn current(sql: &mut Transaction<'_>, recent: usize) -> Result<Vec<Entry>> {
    let mut entries = untimed(before(sql, EntryId(u64::MAX), recent)?);
    if entries.len() == recent {
        entries.extend(untimed(all_active(sql, usize::MAX)?));
    }
    entries.sort_by_key(|entry| entry.id);
    entries.dedup_by_key(|entry| entry.id);
    Ok(entries)
}

pub(crate) fn all_active(sql: &mut Transaction<'_>, limit: usize) -> Result<Vec<TimedEntry>> {
    let testing = "WHERE state = 'testing' ORDER BY batch, id LIMIT $1";
    let mut entries = select(sql, testing, &[limit.into()])?;
    let queued = "WHERE state = 'queued' ORDER BY base, priority DESC, id LIMIT $1";
    entries.extend(select(sql, queued, &[(limit - entries.len()).into()])?);
    Ok(entries)
}

pub(crate) fn first_queued(
    sql: &mut Transaction<'_>,
    base: &str,
    limit: usize,
) -> Result<Vec<Entry>> {
    waiting(sql, base, 0, limit).map(untimed)
}

pub(crate) fn waiting(
    sql: &mut Transaction<'_>,
    base: &str,
    skipped: usize,
    limit: usize,
) -> Result<Vec<TimedEntry>> {
    let rest = "WHERE state = 'queued' AND base BETWEEN $1 AND $1
                ORDER BY base, priority DESC, id LIMIT $2";
    // Postgres would plan for any offset, so the workers' query has none.
    match skipped {
        0 => select(sql, rest, &[base.into(), limit.into()]),
        _ => {
            select(sql, &format!("{rest} OFFSET $3"), &[base.into(), limit.into(), skipped.into()])
        }
    }
}

pub(crate) fn testing(sql: &mut Transaction<'_>, batch: JobId) -> Result<Vec<Entry>> {
    let rest = "WHERE state = 'testing' AND batch BETWEEN $1 AND $1 ORDER BY batch, id";
    select(sql, rest, &[batch.into()]).map(untimed)
}

pub(crate) fn waiting_bases(sql: &mut Transaction<'_>) -> Result<Vec<String>> {
    // One index probe for each base, where DISTINCT would visit every queued entry.
    let next =
        "SELECT base FROM entries WHERE state = 'queued' AND base > $1 ORDER BY base LIMIT 1";
    let mut bases: Vec<String> = Vec::new();
    while let Some(base) =
        sql.one(next, &[bases.last().map_or("", String::as_str).into()], Row::text)?
    {
        bases.push(base);
    }
    Ok(bases)
}

pub(crate) fn enqueue(sql: &mut Transaction<'_>, new: &NewEntries) -> Result<Option<Enqueued>> {
    let base = new.base.as_str();
    if sql.number("SELECT MAX(id) FROM entries", &[])? != new.after.0 {
        return Ok(None);
    }
    for NewEntry { branch, seen, .. } in &new.entries {
        // No batch could ever take such an entry, so it would hold up its queue for good.
        if base.is_empty() || base == branch {
            return Err(StoreError::Database(format!("`{branch}` cannot be queued for `{base}`")));
        } else if latest(sql, branch)?.map(|timed| timed.entry) != *seen {
            return Ok(None);
        }
        match claims::owner(sql, branch)? {
            Some(Claimed::Queued(entry)) if entry.state == EntryState::Queued => {}
            Some(owner) => return Ok(Some(Err((branch.clone(), owner)))),
            None => {}
        }
    }
    for (index, NewEntry { branch, head, range, priority, seen }) in new.entries.iter().enumerate()
    {
        if let Some(replaced) = seen.as_ref().filter(|entry| entry.state == EntryState::Queued) {
            move_to(sql, replaced, EntryState::Removed, "it was queued again")?;
        }
        let (id, head, range) = (new.id(index), head.to_string(), serde_json::to_string(range)?);
        sql.execute(
            "INSERT INTO entries (id, base, branch, head, own, state, withdrawn, queued_at, changed_at,
                                  priority)
             VALUES ($1, $2, $3, $4, $5, 'queued', 0, $6, $6, $7)",
            &[id.into(), base.into(), branch.into(), (&head).into(), (&range).into(), now().into(), (*priority).into()],
        )?;
        sql.execute(
            "INSERT INTO queues (base, newest_entry) VALUES ($1, $2)
             ON CONFLICT (base) DO UPDATE SET newest_entry = $2",
            &[base.into(), id.into()],
        )?;
        claims::take_for_entry(sql, branch, id)?;
    }
    new.revised.iter().try_for_each(|(id, range)| revise(sql, *id, range))?;
    Ok(Some(Ok(())))
}

fn revise(sql: &mut Transaction<'_>, id: EntryId, range: &QueuedRange<CommitId>) -> Result<()> {
    let entry = by_id(sql, id)?;
    if let Some(batch) = entry.batch_outdated_by(range) {
        jobs::cancel(sql, batch)?;
    }
    if entry.state.is_active() {
        let range = serde_json::to_string(range)?;
        sql.execute("UPDATE entries SET own = $2 WHERE id = $1", &[id.into(), (&range).into()])?;
    }
    Ok(())
}

pub(crate) fn latest(sql: &mut Transaction<'_>, branch: &str) -> Result<Option<TimedEntry>> {
    let rest = "WHERE branch BETWEEN $1 AND $1 ORDER BY branch DESC, id DESC LIMIT 1";
    Ok(select(sql, rest, &[branch.into()])?.pop())
}

/// Postgres refuses text with a NUL in it.
pub(crate) fn without_nul(text: &str) -> String {
    text.replace('\0', "\u{FFFD}")
}

/// Moves an active entry to a state. An empty reason is none.
fn move_to(
    sql: &mut Transaction<'_>,
    entry: &Entry,
    state: EntryState,
    reason: &str,
) -> Result<()> {
    // A reason can quote a hook's output.
    let reason = without_nul(reason);
    sql.execute(
        "UPDATE entries SET state = $2, reason = NULLIF($3, ''), changed_at = $4 WHERE id = $1",
        &[entry.id.into(), state_name(state).into(), (&reason).into(), now().into()],
    )?;
    if state.is_active() {
        return Ok(());
    }
    counts::tally(sql, &entry.base, state)?;
    claims::release_branch(sql, &entry.branch)
}

fn remove_as_withdrawn(sql: &mut Transaction<'_>, entry: &Entry) -> Result<()> {
    let parent = Rows(sql).left_parent(entry)?;
    let how = if parent.is_some() { Removal::ParentLeft } else { Removal::Withdrawn };
    let reason = explain_result(&EntryResult::Removed(how), &entry.base, parent.as_deref());
    move_to(sql, entry, EntryState::Removed, &reason)
}

pub(crate) fn join_batch(sql: &mut Transaction<'_>, entry: EntryId, batch: JobId) -> Result<()> {
    let update = "UPDATE entries SET state = 'testing', reason = NULL, batch = $2, changed_at = $3
                  WHERE id = $1";
    sql.execute(update, &[entry.into(), batch.into(), now().into()]).map(drop)
}

pub(crate) fn prioritize(sql: &mut Transaction<'_>, branch: &str, priority: i32) -> Result<bool> {
    let update =
        "UPDATE entries SET priority = $2 WHERE id = (SELECT entry FROM claims WHERE branch = $1)";
    Ok(!branch.contains('\0') && sql.execute(update, &[branch.into(), priority.into()])? == 1)
}

pub(crate) fn flakes(sql: &mut Transaction<'_>) -> Result<u64> {
    sql.number("SELECT COUNT(*) FROM entries WHERE flaky = 1", &[])
}

pub(crate) fn withdraw(sql: &mut Transaction<'_>, branch: &str) -> Result<bool> {
    let Some(entry) = active(sql, branch)? else { return Ok(false) };
    if entry.state == EntryState::Testing {
        let mark = "UPDATE entries SET withdrawn = 1, changed_at = $2 WHERE id = $1";
        sql.execute(mark, &[entry.id.into(), now().into()])?;
        crate::journal::rows::withdrawn(sql, &entry)?;
    } else {
        remove_as_withdrawn(sql, &entry)?;
    }
    crate::identity::count_withdrawal(sql)?;
    Ok(true)
}

pub(crate) fn settle(
    sql: &mut Transaction<'_>,
    batch: JobId,
    results: &[(String, EntryState, String)],
) -> Result<()> {
    let held = |entry: &Entry| entry.state == EntryState::Testing && entry.batch == Some(batch);
    for (branch, state, reason) in results {
        if let Some(entry) = active(sql, branch)?.filter(held) {
            move_to(sql, &entry, *state, reason)?;
        }
    }
    Ok(())
}

/// Lets go of the entries that have no result in a batch that has ended.
pub(crate) fn leave_batch(sql: &mut Transaction<'_>, batch: JobId) -> Result<()> {
    for entry in testing(sql, batch)? {
        if entry.withdrawn {
            remove_as_withdrawn(sql, &entry)?;
        } else {
            move_to(sql, &entry, EntryState::Queued, "")?;
        }
    }
    Ok(())
}
