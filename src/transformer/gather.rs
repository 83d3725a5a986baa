//! Routes committed entries to their tables, and gathers what comes of them into batches.

use std::cmp::Ordering;

use hashbrown::HashMap;

use super::batch::{Batch, Fault, FaultKind};
use super::feed::{FeedSettings, Recorder};
use super::file_entries::{Effect, effect};
use super::rows::Rows;
use super::state::{CopyEnd, Stale, StateChange};
use super::table::{Output, Table, TableSetup};
use crate::error::Error;
use crate::journal::{Entry, JournalTime, Position};
use crate::name::ObjectName;
use crate::reader::{CycleUpdate, OpenCycle};

pub struct Transformer {
    tables: HashMap<ObjectName, Table>,
    /// The sequence numbers of ALTERs that need no new map.
    accepted: Vec<u64>,
    /// Whether any table waits for the end of its copy.
    settling: bool,
    unmapped: HashMap<ObjectName, u64>,
    rows: Rows,
    output: Output,
    feed: Option<Recorder>,
}

/// A table cannot take an entry. Its batch now holds part of a transaction, and must be dropped.
#[derive(Clone, Debug)]
pub struct Stop {
    pub table: ObjectName,
    /// Where the entry's transaction commits.
    pub commit: Position,
    /// What the table becomes, if the others are to go on without it.
    pub stale: Stale,
}

impl Stop {
    pub fn error(&self) -> Error {
        Error::halted(&self.stale.reason).at(self.table)
    }
}

impl Transformer {
    pub fn new(tables: impl IntoIterator<Item = TableSetup>, accepted: &[u64]) -> Self {
        let mut output = Output::default();
        let tables: HashMap<_, _> =
            tables.into_iter().map(|setup| (setup.map.source, Table::new(setup, &mut output))).collect();
        let settling = tables.values().any(|table| table.state.settling.is_some());
        Self {
            tables,
            accepted: accepted.to_vec(),
            settling,
            unmapped: HashMap::new(),
            rows: Rows::default(),
            output,
            feed: None,
        }
    }

    /// Also records each change for the feed. A replay of kept entries must not, since the feed has had them.
    pub fn feeding(self, subscription: &str, settings: Option<&FeedSettings>) -> Self {
        Self { feed: settings.map(|settings| Recorder::new(subscription, settings.clone())), ..self }
    }

    /// Whether the batch must leave before this transaction: the feed knows a repaired change only by its sequence number.
    pub fn renumbers_feed(&mut self, commit: Position) -> bool {
        self.feed.as_mut().is_some_and(|feed| feed.enter(commit.numbering))
    }

    /// Takes the next entry of the transaction that commits at `commit`.
    pub fn apply(&mut self, commit: Position, entry: &Entry) -> Result<(), Box<Stop>> {
        let effect = effect(entry);
        if effect == Effect::Harmless {
            return Ok(());
        }
        // A rename can also put another file in a mapped table's place.
        if let Some(renamed) = entry.related.known().filter(|&name| name != entry.table)
            && let Some(table) = self.tables.get_mut(&renamed)
        {
            table.take(commit, entry, effect, &self.accepted, &mut self.rows, &mut self.output)?;
        }
        match self.tables.get_mut(&entry.table) {
            Some(table) if let Some(feed) = &mut self.feed => {
                feed.expect(table, effect, &mut self.output);
                table.take(commit, entry, effect, &self.accepted, &mut self.rows, &mut self.output)?;
                feed.record(table, commit, entry, effect, &mut self.output);
            }
            Some(table) => table.take(commit, entry, effect, &self.accepted, &mut self.rows, &mut self.output)?,
            None if super::rows::is_change(entry, effect) => *self.unmapped.entry(entry.table).or_default() += 1,
            None => {}
        }
        Ok(())
    }

    pub fn committed(&mut self) {
        self.rows.forget_before_images();
        if let Some(feed) = &mut self.feed {
            feed.committed();
        }
        self.output.batch.counters.committed += 1;
    }

    pub fn rolled_back(&mut self) {
        self.output.batch.counters.rolled_back += 1;
    }

    /// Takes note of a subscription's first entry. A copy that was loaded before it must reach up to it.
    pub fn begin_at(&mut self, first: Position) {
        for table in self.tables.values_mut() {
            if let Some(CopyEnd::Position(end)) = table.state.settling
                && end.next() < first
            {
                let (end, first) = (end.sequence, first.sequence);
                let reason = format!("its copy ended at entry {end}, and the first extract starts only at {first}");
                table.change_state(StateChange::Gap(reason), &mut self.output);
            }
        }
    }

    /// Counts an entry that the reader is about to take.
    pub fn approach(&mut self, position: Position, time: JournalTime) {
        self.output.batch.counters.entries += 1;
        self.settle(position, time, Ordering::Greater);
    }

    /// Ends the wait of tables whose copy ended at or before an entry that the reader has taken.
    pub fn reach(&mut self, position: Position, time: JournalTime) {
        self.settle(position, time, Ordering::Equal);
    }

    fn settle(&mut self, position: Position, time: JournalTime, at_least: Ordering) {
        if self.settling {
            for table in self.tables.values_mut() {
                if table.state.settling.is_some_and(|end| end.compare(position, time) >= at_least) {
                    table.change_state(StateChange::Settled, &mut self.output);
                }
            }
            self.settling = self.tables.values().any(|table| table.state.settling.is_some());
        }
    }

    pub fn doubt(&mut self, table: ObjectName, reason: &str) {
        if let Some(table) = self.tables.get_mut(&table) {
            table.note_gap(reason, &mut self.output);
        }
    }

    pub fn staleness(&self, table: ObjectName) -> Option<&Stale> {
        self.tables.get(&table)?.state.stale.as_ref()
    }

    /// Whether the latest entry changed a key in a way that only the replica's answers can vouch for.
    pub(super) fn take_unsure_move(&mut self) -> bool {
        std::mem::take(&mut self.rows.arrivals.unsure)
    }

    /// Entries may be missing, and any table may have had some.
    pub fn doubt_all(&mut self, reason: &str) {
        self.tables.values_mut().for_each(|table| table.note_gap(reason, &mut self.output));
    }

    pub fn lost(&mut self, cycle: &OpenCycle, why: &str) {
        let detail =
            format!("commit cycle {} of job {} was dropped with its outcome unknown: {why}", cycle.id, cycle.job);
        self.doubt_all(&detail);
        self.output.fault(Fault { table: None, sequence: cycle.position.sequence, kind: FaultKind::LostCycle, detail });
    }

    pub fn store(&mut self, update: CycleUpdate) {
        self.output.bytes += match &update {
            // These count double, since the open cycles hold their own share of memory at the same time.
            CycleUpdate::Entries { packed, .. } => 2 * packed.len(),
            CycleUpdate::Ended(_) | CycleUpdate::Opened(_) => size_of::<CycleUpdate>(),
        };
        self.output.batch.cycles.push(update);
    }

    /// Roughly the memory that the batch holds.
    pub fn bytes(&self) -> usize {
        self.output.bytes
    }

    pub fn has_commits(&self) -> bool {
        self.output.batch.counters.committed > 0
    }

    /// The changes in the batch, before folding.
    pub fn changes(&self) -> usize {
        self.output.changes
    }

    /// The tables that those changes are to.
    pub fn tables_changed(&self) -> usize {
        self.output.tables
    }

    /// Gives out the batch, with no checkpoint yet, and starts the next.
    pub fn take_batch(&mut self) -> Batch {
        self.tables.values_mut().for_each(|table| table.end_batch(&mut self.output));
        self.output.batch.counters.unmapped.extend(self.unmapped.drain());
        std::mem::take(&mut self.output).batch
    }
}
