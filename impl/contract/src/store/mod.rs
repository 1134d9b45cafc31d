//! What the documentation of [`Store`](stackwright_node::Store) promises.

mod batches;
mod chains;
mod entries;
mod jobs;
mod pulls;
pub mod sample;

use stackwright_node::Catalogue;

/// Runs every case on an empty store of its own, and panics at the first broken promise.
pub async fn check<S: Catalogue>(mut make: impl FnMut() -> S) {
    macro_rules! run {
        ($($case:path),* $(,)?) => {$(
            eprintln!("{}", stringify!($case));
            $case(&make()).await;
        )*};
    }
    run![
        jobs::an_admitted_job_reads_back_whole,
        jobs::a_save_wins_only_at_the_current_version,
        jobs::layers_are_claimed_until_the_job_ends,
        jobs::a_refusal_names_the_lowest_owner_and_claims_nothing,
        jobs::a_trunk_is_never_claimed,
        jobs::cancelling_keeps_the_version_and_outlasts_saves,
        jobs::the_evidence_has_the_last_stack_merges_onto_a_base,
        entries::entries_are_numbered_and_paged_in_order,
        entries::a_branch_with_an_owner_is_not_queued,
        entries::a_waiting_entry_is_replaced_only_by_one_who_has_seen_every_entry,
        entries::a_parent_that_is_queued_late_goes_first_and_takes_its_child_along,
        entries::withdrawing_a_queued_entry_frees_its_branch,
        entries::waiting_bases_are_those_with_queued_entries,
        batches::a_batch_takes_the_oldest_entries_of_its_base,
        batches::one_slot_holds_one_batch_at_a_time,
        batches::only_the_batch_after_a_new_entry_is_widened,
        batches::a_withdrawn_member_keeps_its_claim_until_the_batch_ends,
        batches::the_newest_entry_counts_finished_entries_of_the_base,
        batches::settling_gives_each_member_its_result_once,
        batches::an_ended_batch_cannot_touch_its_successor,
        chains::a_batch_opens_behind_one_that_is_being_checked_and_follows_its_fate,
        chains::entries_that_failed_together_are_halved_and_the_last_to_pass_was_flaky,
        chains::a_fix_is_looked_for_beyond_the_largest_batch,
        chains::the_search_for_a_fix_outlasts_a_batch_that_was_behind_the_blocked_one,
        chains::priority_orders_the_queue_and_a_pause_opens_nothing,
        pulls::a_version_is_added_once,
    ];
}
