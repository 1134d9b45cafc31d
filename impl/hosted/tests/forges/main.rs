//! The adapters against a fake GitHub and a real Gitea.

mod cases;
mod gitea_only;
mod gitea_rules;
mod github_only;
mod github_rules;
mod openapi;
mod scene;

macro_rules! scenarios {
    (both: $($module:ident::$case:ident),*; github: $($place:ident::$special:ident),*;) => {
        mod gitea {
            $(#[test]
            #[ignore = "needs the server that .ci/gitea starts"]
            fn $case() {
                crate::cases::$module::$case::<stackwright_stage::gitea::Gitea>();
            })*
        }

        mod github {
            $(#[test]
            fn $case() {
                crate::cases::$module::$case::<stackwright_stage::github::GitHub>();
            })*

            $(#[test]
            fn $special() {
                crate::$place::$special();
            })*

            pub(crate) const SCENARIOS: &[fn()] = &[$($case,)* $($special,)*];
        }
    };
}

scenarios! {
    both:
        contract::the_forge_keeps_the_contract,
        landing::a_rebase_lands_what_was_tested,
        landing::a_merge_lands_what_was_tested,
        landing::q8_squashes_land_what_was_tested_and_undo_nothing,
        landing::a_fork_is_merged_or_closed_with_a_link_and_its_namesake_is_left_alone,
        field::q1_a_result_that_came_while_the_queue_was_down_is_read,
        field::q2_errors_and_rate_limits_cost_nobody_a_place,
        field::q3_a_landing_whose_reply_was_lost_lands_once,
        field::q4_a_head_that_nobody_approved_is_never_staged,
        field::q5_a_green_head_does_not_vouch_for_its_rebased_copy,
        field::q6_only_a_pass_passes_and_a_skip_follows_the_setting,
        field::q7_every_page_of_checks_is_read_or_there_is_no_verdict,
        field::q9_a_batch_whose_base_moved_is_rebuilt_and_tested_again,
        field::q10_the_culprit_gets_one_comment_and_the_rest_land,
        field::a_flake_is_forgiven_by_a_new_run_on_the_same_commit,
        field::the_result_that_the_base_landed_with_does_not_vouch_for_it,
        field::q11_a_check_that_never_ends_times_out_and_the_next_proceeds,
        field::q12_a_refused_landing_is_reported_once_on_each_change_and_puts_the_heads_back,
        field::q13_a_dependant_is_retargeted_before_its_base_is_deleted,
        stacks::a_stack_is_restacked_and_merged_as_far_as_it_is_approved,
        stacks::a_protected_branch_is_no_layer_and_outlives_its_pull_request,
        long_lived::a_long_lived_branch_is_no_layer_and_stays_where_it_is_after_a_squash,
        long_lived::a_branch_that_the_node_knows_as_long_lived_is_kept_with_its_pull_requests,
        pulls::only_a_writers_standing_approval_and_the_label_queue_a_change,
        pulls::a_race_or_a_lost_reply_leaves_one_comment_in_which_text_stays_text,
        pulls::a_push_after_the_landing_is_neither_closed_nor_deleted,
        pulls::a_branch_with_another_open_pull_request_is_kept,
        pulls::a_base_without_required_checks_never_passes_by_default,
        rules::g3_a_check_that_reports_only_on_heads_is_required_there_and_not_on_staging,
        rules::g8_a_red_head_stays_out_and_no_skip_stands_in_for_its_failure,
        rules::a_head_that_turns_red_during_its_batch_leaves_and_comes_back_by_itself,
        runs::a_heads_old_green_does_not_vouch_for_a_batch_that_stages_it_unchanged,
        runs::a_first_runs_late_failure_does_not_count_for_the_second;
    github:
        github_only::rulesets_add_to_protection_and_an_app_id_pins_the_reporter,
        github_only::protection_that_cannot_be_read_is_an_error,
        github_only::every_conclusion_has_its_verdict,
        github_only::an_app_is_asked_again_and_may_restart_its_old_run,
        github_only::a_second_attempt_survives_a_crash_and_ignores_the_first_ones_late_result,
        github_only::an_app_lands_and_comments_and_replaces_an_expired_token,
        github_only::polling_an_unchanged_repository_costs_nothing_and_misses_no_new_page,
        github_only::drafts_dismissals_and_a_rulesets_review_count_keep_a_change_out,
        github_only::each_rate_limit_names_its_wait_and_nothing_is_sent_meanwhile,
        github_only::the_token_goes_only_to_the_forge_and_into_no_message,
        github_only::a_strangers_copy_of_the_marker_does_not_silence_a_notice,
        github_only::an_unnoticed_merge_is_closed_and_a_branch_that_is_still_a_base_stays,
        github_rules::each_rule_about_a_pull_request_keeps_it_out_until_it_is_met_or_waived,
        github_rules::a_rule_that_cannot_be_enforced_stops_landings_until_it_is_waived_by_name,
        github_rules::unsigned_commits_and_a_forbidden_method_do_not_land,
        github_rules::a_private_apps_status_counts_once_its_id_is_given,
        github_rules::a_head_that_moves_with_its_base_is_closed_and_not_merged,
        github_rules::the_doctor_names_what_a_token_an_app_or_a_ruleset_lacks;
}
