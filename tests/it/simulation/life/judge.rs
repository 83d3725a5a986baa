//! Holds a rehearsal of `promote` against the source and the replica's rows.

use serde_json::{Value, json};

use super::extracts::Extract;
use super::trial::{Checked, TABLES, Trial};
use crate::support::{Sync, comes_true};

const PROVEN: &str = "verdict: table proven";
const NOT_PROVEN: &str = "verdict: table not proven";
const CLEAN: &str = "verdict: clean";
const NOT_CLEAN: &str = "verdict: not clean";
pub const VERDICTS: [&str; 4] = [PROVEN, NOT_PROVEN, CLEAN, NOT_CLEAN];

/// What jrnsync has been shown, and so must allow for. Places in the journal are counts of entries.
#[derive(Default)]
pub struct Expectations {
    delivered: usize,
    possibly_delivered: usize,
    /// The position when a damaged extract last came.
    pub damaged_at: Option<usize>,
    /// Both hold until the next `sync` catches up, or a `catch-up` moves the position.
    pub sync_was_killed: bool,
    pub sync_was_halted: bool,
    /// Since the last verdict.
    pub catch_up_ran: bool,
}

impl Expectations {
    pub fn note_takeover(&mut self) {
        (self.sync_was_killed, self.sync_was_halted) = (false, false);
    }

    pub fn note_delivery(&mut self, extract: &Extract) {
        self.delivered = self.delivered.max(extract.entries.end);
        self.note_possible_delivery(extract);
    }

    pub fn note_possible_delivery(&mut self, extract: &Extract) {
        self.possibly_delivered = self.possibly_delivered.max(extract.entries.end);
    }

    /// Why a failover at this position cannot be clean, whatever the tables hold.
    fn obstacle(&self, position: usize, commits: &[(usize, String)]) -> Option<&'static str> {
        if commits.iter().any(|&(written, _)| position < written && written <= self.delivered) {
            Some("a commit that was delivered is not applied")
        } else if self.damaged_at == Some(position) {
            Some("a damaged extract was refused")
        } else {
            self.sync_was_killed.then_some("sync was killed")
        }
    }
}

impl Trial<'_> {
    /// Gives the rehearsal, if it neither trusts nor doubts what it must not.
    pub fn judge(&mut self) -> Checked<Value> {
        let rehearsal = self.jrnsync(&["promote", "--json"])?;
        let report: Value = serde_json::from_str(&rehearsal.stdout).map_err(|_| format!("no report{rehearsal}"))?;
        let (clean, sequence) = (report["clean"] == true, &report["position"]["sequence"]);
        let [writer, backlog, tables] = ["writer", "backlog", "tables_not_proven"].map(|field| &report[field]);
        self.note(&format!("at {sequence}: writer {writer}, backlog {backlog}, not proven {tables}"));
        if clean != (rehearsal.code == Some(0)) {
            return Err("the rehearsal's exit code contradicts its report".to_owned());
        }
        // An --until can leave the position in a hole of the numbers.
        let sequence: u64 = sequence.as_str().and_then(|text| text.parse().ok()).ok_or("there is no position")?;
        let position = self.source.journal.entries().partition_point(|entry| entry.sequence <= sequence);
        if std::mem::take(&mut self.expected.catch_up_ran) && position > self.position {
            self.expected.note_takeover();
        }
        self.position = position;

        let doubted = names(&report["tables_not_proven"]);
        self.allow_for_copies(&report["tables_not_proven"]);
        (0..TABLES).try_for_each(|table| self.judge_table(table, &doubted))?;

        let no_cycle_spans_gap = self.lost.is_empty() || (report["cycles"] == json!([]) && self.source.is_idle());
        if self.position == self.written() && no_cycle_spans_gap {
            self.forget_harm(&doubted);
        }

        self.tally.count(if clean { CLEAN } else { NOT_CLEAN });
        let unharmed = self.tables.iter().all(|table| !table.harmed && !table.waits_for_map);
        let caught_up = self.position >= self.expected.possibly_delivered && !self.expected.sync_was_halted;
        match self.expected.obstacle(self.position, &self.source.states) {
            Some(obstacle) if clean => Err(format!("the rehearsal is clean, though {obstacle}")),
            _ if clean && !doubted.is_empty() => Err("the rehearsal is clean, though a table is not proven".to_owned()),
            None if !clean && unharmed && caught_up => Err("the rehearsal is not clean, for no reason".to_owned()),
            _ => Ok(report),
        }
    }

    /// An honest copy of an unharmed table leaves it proven, but for the documented cases.
    fn allow_for_copies(&mut self, doubted: &Value) {
        for (member, facts) in self.source.members.iter().zip(&mut self.tables) {
            let doubt = doubted.as_array().unwrap().iter().find(|table| table["table"] == member.table.source());
            let says = |words| doubt.is_some_and(|doubt| doubt["reason"].as_str().unwrap().contains(words));
            let mut unread = self.source.journal.entries()[self.position..].iter();
            let is_before_alter = unread.any(|entry| entry.kind == "D CG" && entry.concerns(&member.table));
            let is_early = says("which is not reached yet") || (is_before_alter && says("Up to an ALTER"));
            facts.harmed |= facts.was_copied && (is_early || says("the change of key"));
        }
    }

    /// The replica has seen all that happened, so a table that is proven now must stay so.
    fn forget_harm(&mut self, doubted: &[&str]) {
        for (member, facts) in self.source.members.iter().zip(&mut self.tables) {
            facts.harmed &= facts.map_was_away || doubted.contains(&member.table.source().as_str());
        }
    }

    fn judge_table(&self, table: usize, doubted: &[&str]) -> Checked {
        let (member, facts) = (&self.source.members[table], &self.tables[table]);
        let (name, proven) = (member.name, !doubted.contains(&member.table.source().as_str()));
        self.tally.count(if proven { PROVEN } else { NOT_PROVEN });
        if !proven {
            let has_cause = facts.harmed || facts.waits_for_map;
            return has_cause.then_some(()).ok_or_else(|| format!("{name} is not proven, for no reason"));
        }
        let (_, state) = self.source.states.iter().rfind(|&&(written, _)| written <= self.position).unwrap();
        let committed: Vec<_> = state.split(' ').filter(|row| row.starts_with(name)).collect();
        match self.bench.rows(member) {
            Some(rows) if rows == committed => Ok(()),
            Some(rows) => Err(format!("{name} is proven, but holds {rows:?} where the source had {committed:?}")),
            None => Err(format!("{name} is proven, but the replica has no such table")),
        }
    }

    pub fn compare_status_with(&mut self, rehearsal: &Value) -> Checked {
        let status = self.jrnsync(&["status", "--json"])?.json();
        let states = |tables: &Value| -> Vec<_> {
            let doubted = tables.as_array().unwrap().iter().filter(|table| table["state"] != "proven");
            doubted.map(|table| ["table", "state", "reason"].map(|field| table[field].clone())).collect()
        };
        let agrees = ["position", "cycles", "clean", "backlog", "writer", "halts"]
            .iter()
            .all(|field| status[field] == rehearsal[field])
            && states(&status["tables"]) == states(&rehearsal["tables_not_proven"]);
        agrees.then_some(()).ok_or_else(|| format!("status says {status}, and promote {rehearsal}"))
    }
}

/// The metrics follow the replica by a moment.
pub fn compare_metrics_with(sync: &Sync, rehearsal: &Value) -> Checked {
    let doubted = rehearsal["tables_not_proven"].as_array().unwrap();
    let count = |state: &str| doubted.iter().filter(|table| table["state"] == state).count() as f64;
    let expected = [f64::from(rehearsal["clean"] == true), count("stale"), count("unproven")];
    let agrees =
        comes_true(|| ["failover_clean", "stale_tables", "unproven_tables"].map(|name| sync.metric(name)) == expected);
    agrees.then_some(()).ok_or_else(|| format!("promote says {rehearsal}, and the metrics\n{}", sync.get("/metrics").1))
}

fn names(tables: &Value) -> Vec<&str> {
    tables.as_array().unwrap().iter().map(|table| table["table"].as_str().unwrap()).collect()
}
