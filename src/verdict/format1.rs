//! Reads table states and backlogs in either of their stored forms. Those of format 1 stay until they next change.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Backlog, Doubt, HighWaterMark, Mark, MarkedBy, TableState};
use crate::journal::Position;
use crate::reader::LastEntry;

#[derive(Deserialize)]
struct OldState {
    doubt: Option<String>,
    stale: Value,
    marked: bool,
    marked_by_command: bool,
    marked_at: Option<LastEntry>,
    kept_before_mark: i64,
    gap: Option<OldGap>,
    settling: Value,
    used: bool,
    created: bool,
}

#[derive(Deserialize)]
struct OldGap {
    reason: String,
    before_mark: bool,
}

#[derive(Deserialize)]
struct OldBacklog {
    entries: u64,
    reason: String,
    first: Option<Position>,
    through: Option<Position>,
}

pub fn read_table_state(stored: Value) -> serde_json::Result<TableState> {
    if stored.get("marked").is_none() {
        return serde_json::from_value(stored);
    }
    let old: OldState = serde_json::from_value(stored)?;
    // A running load was a kind of staleness, which held the lasting one.
    let earlier = old.stale.pointer("/remedy/loading/earlier");
    let stale = earlier.unwrap_or(&old.stale);
    let journaling = match &old.doubt {
        _ if stale["remedy"] == "load" => "unrecorded",
        Some(doubt) if doubt.starts_with("its journaling has ended") => "ended",
        _ => "active",
    };
    let mark = old.marked.then_some(Mark {
        by: if old.marked_by_command { MarkedBy::FileCopy } else { MarkedBy::Operator },
        at: old.marked_at,
        first_entry: None,
        // The open cycles were not recorded, so any may have been.
        oldest_cycle: Some(1),
        held_before: old.kept_before_mark,
    });
    serde_json::from_value(json!({
        "journaling": journaling,
        "has_missed": old.doubt.is_some(),
        "doubt": old.doubt.map(Doubt::Text),
        "copy_end": old.settling,
        "stale": stale,
        "loading": earlier.is_some(),
        "mark": mark,
        "doubts_since_mark": 0,
        "gap": old.gap.map(|gap| json!({ "cause": Doubt::Text(gap.reason), "before_mark": gap.before_mark })),
        "used": old.used,
        "created": old.created,
    }))
}

/// The backlog as it stands at the replica's position.
pub fn read_backlog(stored: Value, last_entry: Option<LastEntry>) -> serde_json::Result<Backlog> {
    let mut backlog = Backlog::default();
    if stored.get("reason").is_some() {
        let OldBacklog { entries, reason, first, through } = serde_json::from_value(stored)?;
        // Format 1 had only a count, and so many entries reach at least this far.
        let at = last_entry.unwrap_or_default().position;
        let through = through.unwrap_or(Position { sequence: at.sequence.saturating_add(entries.max(1)), ..at });
        backlog.raise(HighWaterMark { first, ..HighWaterMark::unseen(through, entries, reason) });
    } else if !stored.is_null() {
        backlog = serde_json::from_value(stored)?;
    }
    backlog.advance(last_entry);
    Ok(backlog)
}
