//! The events that other tools can wait for in the log. They are written only once their transaction has committed.

use tracing::info;

use crate::reader::PassedReceiver;
use crate::transformer::Counters;

pub fn log(subscription: &str, counters: &Counters, finished: &[PassedReceiver]) {
    for cleared in &counters.cleared {
        let (table, member, sequence, time) = (cleared.table, cleared.member, cleared.sequence, cleared.time);
        info!(event = "member-cleared", subscription, %table, %member, %sequence, %time, "a member was cleared");
    }
    let clears: u64 = counters.tables.values().map(|counts| counts.clears).sum();
    if let count @ 1.. = clears.saturating_sub(counters.cleared.len() as u64) {
        info!(event = "clears-not-listed", subscription, count, "more members were cleared in the same commit");
    }
    for PassedReceiver { receiver, next, .. } in finished {
        let next_sequence = next.sequence;
        info!(event = "receiver-finished", subscription, %receiver, %next_sequence, "a receiver is finished");
    }
}
