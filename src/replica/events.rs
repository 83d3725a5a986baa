//! The events that other tools can wait for in the log. They are written only once their transaction has committed.

use tracing::info;

use crate::reader::Passed;
use crate::transformer::Tally;

pub fn log(subscription: &str, tally: &Tally, finished: &[Passed]) {
    for cleared in &tally.cleared {
        let (table, member, sequence, time) = (cleared.table, cleared.member, cleared.sequence, cleared.time);
        info!(event = "member-cleared", subscription, %table, %member, %sequence, %time, "a member was cleared");
    }
    let clears: u64 = tally.tables.values().map(|counts| counts.clears).sum();
    if let count @ 1.. = clears.saturating_sub(tally.cleared.len() as u64) {
        info!(event = "clears-not-listed", subscription, count, "more members were cleared in the same commit");
    }
    for Passed { receiver, next, .. } in finished {
        let next_sequence = next.sequence;
        info!(event = "receiver-finished", subscription, %receiver, %next_sequence, "a receiver is finished");
    }
}
