//! Which copy a table needs. Nothing here does input or output.

use std::time::Duration;

use jiff::Timestamp;
use sha2::{Digest, Sha256};

use crate::name::ObjectName;
use crate::replica::StoredTable;
use crate::verdict::{Doubt, TableVerdict};

/// The most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Work {
    LoadStale,
    Repair,
    /// An audit that a load follows if it finds differences.
    Confirm,
    Load,
    Audit,
}

/// Whether its map is known to describe it, and no other command is at work on it.
pub(super) fn can_be_copied(table: &StoredTable) -> bool {
    let state = &table.state;
    state.ddl().is_described() && !state.has_obstacle() && !state.is_being_copied() && table.wanted_map().is_some()
}

pub(super) fn remedy(table: &StoredTable, verdict: &TableVerdict) -> Option<Work> {
    match verdict {
        // Only its owner can say what a person's map is to be after an ALTER.
        TableVerdict::Stale(_) if table.is_overridden() && table.state.is_stale_at_alter() => None,
        TableVerdict::Stale(_) => Some(Work::LoadStale),
        _ if !table.is_overridden() && changes_layout(table) => Some(Work::Load),
        TableVerdict::Proven | TableVerdict::Unproven(Doubt::CopyEndAhead(_) | Doubt::FirstExtractUnapplied) => None,
        TableVerdict::Unproven(Doubt::Altered(_)) => Some(Work::Confirm),
        TableVerdict::Unproven(Doubt::Differences { .. } | Doubt::RowDiffers(_)) => Some(Work::Repair),
        // A load would overwrite whatever has not gone back to the source.
        TableVerdict::Unproven(Doubt::Rejoined) => Some(Work::Audit),
        TableVerdict::Unproven(_) => Some(Work::Load),
    }
}

fn changes_layout(table: &StoredTable) -> bool {
    table.map.as_deref() != table.wanted_map()
        && table.followed().is_some_and(|followed| table.wanted().is_some_and(|wanted| !followed.same_layout(&wanted)))
}

/// Each table has a fixed moment in the period, by its name. So audits are spread out, and no restart moves them.
pub(super) fn next_audit(table: ObjectName, proven_at: Option<Timestamp>, period: Duration) -> Timestamp {
    let Some(proven_at) = proven_at.map(Timestamp::as_millisecond) else { return Timestamp::MIN };
    let period = i64::try_from(period.as_millis()).unwrap_or(i64::MAX).max(1);
    let moment = Sha256::digest(table.to_string()).iter().take(6).fold(0, |sum, &byte| sum << 8 | i64::from(byte));
    let due = proven_at.saturating_add(period - (proven_at - moment).rem_euclid(period));
    Timestamp::from_millisecond(due).unwrap_or(Timestamp::MAX)
}
