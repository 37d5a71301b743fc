//! One suite for the clients in all languages. README.md has the protocol of their drivers.

mod deploys;
mod driver;
mod faults;
mod features;
mod handing_over;
mod looking_on;
mod losses;
mod mixed_soak;
mod rust_driver;
mod scene;
mod traces;
mod words;

pub use driver::built;
use driver::{Driver, Language, Request};

use crate::support::{Cluster, eventually_some};

/// Makes each scenario a test for each client, such as `conformance::go::the_newest_of_a_group_wins`.
macro_rules! for_each_client {
    (all: $all:tt, ports: $ports:tt) => {
        mod rust { for_each_client!(Rust $all); }
        mod python { for_each_client!(Python $all); for_each_client!(Python $ports); }
        mod java { for_each_client!(Java $all); for_each_client!(Java $ports); }
        mod go { for_each_client!(Go $all); for_each_client!(Go $ports); }
        mod in_gevent { for_each_client!(Gevent $all); }
        mod in_common_pool { for_each_client!(CommonPool $all); }
        mod in_virtual_threads { for_each_client!(VirtualThreads $all); }
    };
    ($language:ident [$($file:ident::$scenario:ident,)*]) => {$(
        #[tokio::test]
        async fn $scenario() {
            super::$file::$scenario(super::Language::$language).await;
        }
    )*};
}

for_each_client! {
    all: [
        features::a_lock_passes_on_by_priority_and_arrival,
        features::readers_semaphores_and_pools_hold_together,
        features::a_hold_is_renewed_entered_extended_and_kept,
        features::several_locks_are_taken_in_one_order_and_given_back,
        features::work_with_a_key_succeeds_once,
        features::a_key_lapses_when_its_time_is_up,
        features::the_newest_of_a_group_wins,
        features::each_mistake_is_named,
        deploys::a_lower_sequence_loses_to_one_that_has_finished,
        deploys::only_an_admin_passes_a_freeze_and_the_history_says_who,
        deploys::several_locks_are_superseded_while_a_later_one_is_frozen,
        deploys::under_a_run_its_lock_is_a_deadlock_unless_it_is_entered,
        faults::lost_answers_neither_double_nor_lose_a_hold,
        faults::a_holder_renews_past_silence_and_foreign_answers,
        faults::a_waiter_keeps_its_place_through_broken_and_silent_watches,
        faults::a_silent_watch_is_replaced_and_a_gap_hides_no_deletion,
        faults::time_counts_from_the_send_and_a_long_hold_is_acknowledged_first,
        faults::a_cancelled_acquire_leaves_no_claim,
        faults::a_create_that_lands_after_the_release_frees_the_lock_by_itself,
        faults::a_slow_operator_is_waited_for_and_an_unreadable_heartbeat_is_not_an_absent_one,
        faults::holder_and_waiter_outlive_an_operator_restart,
        faults::a_waiter_that_expired_in_an_outage_files_again_unless_it_would_pass_a_newer,
        handing_over::a_hold_passes_to_another_process_and_back_and_each_text_works_once,
        handing_over::a_hold_that_was_handed_over_expires_unless_its_taker_renews_it,
        looking_on::a_lock_is_inspected_from_its_first_moment,
        looking_on::an_observer_hears_each_step_once_and_a_loss_is_logged,
        losses::a_revoked_or_deleted_hold_is_noticed_at_once,
        losses::a_cut_off_holder_stops_before_its_rival_starts,
        losses::a_paused_holder_knows_of_its_loss_as_it_wakes,
        losses::with_a_backend_only_confirmed_renewals_count,
    ],
    ports: [traces::the_port_decides_as_rust_does,]
}

#[tokio::test(flavor = "multi_thread")]
async fn the_rust_driver_ends_with_its_input() {
    if std::env::var_os(rust_driver::SWITCH).is_some() {
        return rust_driver::run().await;
    }
    let mut driver = Driver::start(Language::Rust, &Cluster::shared().namespace().await).await;
    driver.child.stdin.take();
    assert!(eventually_some("it ends", async || driver.child.try_wait().unwrap()).await.success());
}
