//! One mapped table: whether an entry is applied, held or a reason to stop, and what it does to the table.

use std::sync::Arc;

use hashbrown::HashSet;

use super::area::Area;
use super::batch::{Action, Batch, Cleared, Counts, Fault, HeldEntries, Step};
use super::before_images::Collector;
use super::fold::Fold;
use super::gather::TableError;
use super::layout::Layout;
use super::rows::{Replayable, Rows, is_change};
use crate::journal::{Effect, Entry, EntryType, Position};
use crate::name::{Name, ObjectName};
use crate::schema::{Members, TableMap};
use crate::verdict::{Doubt, Event, Remedy, Stale, TableState};

/// Held entries are stored, and later read, in chunks of about this size.
const HELD_BYTES: usize = 512 << 10;

/// A table as a run finds it.
pub struct TableSetup {
    /// The map in the maps folder.
    pub map: Arc<TableMap>,
    /// The map that the replica's table follows now.
    pub stored: Arc<TableMap>,
    pub state: TableState,
    /// The replica's table has constraints or triggers that can see the order of changes.
    pub ordered: bool,
    /// An ALTER of it is known, and not yet applied.
    pub alter_ahead: bool,
    /// An earlier try stopped here, and the others are to go on without it.
    pub stop: Option<TableError>,
    /// The `_bytes` of a data area's row.
    pub area_bytes: Option<Vec<u8>>,
}

pub(super) struct Table {
    pub layout: Layout,
    pub state: TableState,
    pub fold: Fold,
    /// Present if they are checked.
    pub before_images: Option<Collector>,
    pub area: Area,
    pub counts: Counts,
    /// For the rest of this batch, changes go one by one.
    pub unfolded: bool,
    pub warned_of_after_images: bool,
    /// Of its latest change, unless that is known to have ended.
    transaction: Option<Position>,
    /// The records that have changed their key in it, if it is [outside commitment control](Self::enter_move).
    moved: HashSet<u64>,
    ordered: bool,
    in_batch: bool,
    /// The batch's last step for it is a clear of every row.
    just_cleared: bool,
    held: Option<HeldEntries>,
    stop: Option<TableError>,
}

/// The batch being gathered.
#[derive(Default)]
pub(super) struct Output {
    pub batch: Batch,
    pub bytes: usize,
    pub feed_bytes: usize,
    pub changes: usize,
    /// Those that have a change in it.
    pub tables: usize,
}

impl Output {
    pub fn fault(&mut self, fault: Fault) {
        self.bytes += size_of::<Fault>() + fault.detail.len();
        self.batch.faults.push(fault);
    }

    /// Adds an entry to a table's `open` chunk, which first leaves if it is full or unlike `new`.
    pub fn hold(&mut self, open: &mut Option<HeldEntries>, new: HeldEntries, entry: &Entry) {
        let done = |held: &mut HeldEntries| {
            (held.numbering, held.applied) != (new.numbering, new.applied) || held.packed.len() >= HELD_BYTES
        };
        self.batch.held.extend(open.take_if(done));
        let packed = &mut open.get_or_insert(new).packed;
        let before = packed.len();
        entry.pack(packed);
        self.bytes += packed.len() - before;
    }
}

/// What an entry tells of its table's journaling. That counts whether or not the entry is applied.
pub(super) fn journaling_event(entry: &Entry, effect: Effect, state: &TableState) -> Option<Event> {
    match effect {
        Effect::JournalingEnded | Effect::AreaDeleted => Some(Event::JournalingEnded),
        _ if state.is_journaled() => None,
        Effect::JournalingStarted => Some(Event::JournalingStarted),
        Effect::AreaValue if entry.kind == EntryType::EE => Some(Event::JournalingStarted),
        Effect::Row | Effect::Clear | Effect::AreaValue => Some(Event::JournalingSeen(entry.sequence)),
        _ => None,
    }
}

impl TableSetup {
    /// A table that follows its map, and has nothing special ahead.
    pub fn new(map: &Arc<TableMap>, state: TableState) -> Self {
        let (map, stored) = (map.clone(), map.clone());
        Self { map, stored, state, ordered: false, alter_ahead: false, stop: None, area_bytes: None }
    }

    /// A table that takes its held entries under this one map, folded.
    pub fn for_replay(map: &Arc<TableMap>) -> Self {
        let mut state = TableState::default();
        state.apply(&Event::RowsApplied);
        Self::new(map, state)
    }
}

impl Table {
    pub fn new(setup: TableSetup, output: &mut Output) -> Self {
        let mut table = Self {
            area: Area::default(),
            layout: Layout::new(setup.stored, setup.map, setup.alter_ahead),
            state: setup.state,
            fold: Fold::default(),
            before_images: None,
            counts: Counts::default(),
            unfolded: setup.ordered,
            warned_of_after_images: false,
            transaction: None,
            moved: HashSet::new(),
            ordered: setup.ordered,
            in_batch: false,
            just_cleared: false,
            held: None,
            stop: setup.stop,
        };
        table.set_area_bytes(setup.area_bytes);
        if table.state.applies_changes() {
            table.adopt_correction(output);
        }
        table
    }

    pub fn map(&self) -> &Arc<TableMap> {
        &self.layout.current
    }

    pub fn name(&self) -> ObjectName {
        self.map().source
    }

    pub fn take(
        &mut self,
        commit: Position,
        entry: &Entry,
        effect: Effect,
        accepted: &[u64],
        rows: &mut Rows,
        output: &mut Output,
    ) -> Result<Replayable, Box<TableError>> {
        if let Some(stop) = self.stop.take_if(|stop| stop.commit <= commit) {
            self.report(Event::Stale(stop.stale), output);
        }
        let names_member = !entry.member.is_blank() && effect != Effect::Renamed;
        let foreign = names_member && self.only_member().is_some_and(|own| own != entry.member);
        if foreign && (self.map().members != Members::Own || effect == Effect::JournalingStarted) {
            return Ok(Replayable::Yes);
        }
        let follows_creation = std::mem::replace(&mut self.area.is_new, entry.kind == EntryType::EE);
        match effect {
            Effect::JournalingStarted if follows_creation => return Ok(Replayable::Yes),
            Effect::AreaDeleted => self.doubt(Doubt::AreaDeleted(entry.sequence), output),
            _ => {}
        }
        if let Some(event) = journaling_event(entry, effect, &self.state) {
            self.report(event, output);
        }
        let mut replayable = Replayable::Yes;
        if self.state.applies_changes() {
            let applied = match effect {
                _ if foreign => Err(format!(
                    "it is for member {}, which the map says nothing about. Set members = \"all\" in {}, or name the \
                     one member to keep",
                    entry.member,
                    self.map().file
                )),
                Effect::Row => self.change_row(commit, entry, rows, output).map(|answer| replayable = answer),
                Effect::AreaValue => self.change_area(commit, entry, rows, output),
                Effect::Altered => self.alter(commit, entry, accepted, output),
                _ => {
                    self.change_whole(commit, entry, effect, output);
                    Ok(())
                }
            };
            applied.map_err(|cause| self.stopped(commit, entry, &cause))?;
            if replayable == Replayable::No && self.state.copy_end().is_some() {
                self.doubt(Doubt::KeyChangeOverCopy(entry.sequence), output);
            }
        }
        if is_change(entry, effect) {
            output.changes += 1;
            output.tables += usize::from(!std::mem::replace(&mut self.in_batch, true));
            self.counts.held += u64::from(!self.state.applies_changes());
        }
        if self.state.holds_changes() {
            let (table, numbering, applied) = (self.name(), commit.numbering, self.state.applies_changes());
            output.hold(&mut self.held, HeldEntries { table, numbering, applied, packed: Vec::new() }, entry);
        }
        Ok(replayable)
    }

    fn only_member(&self) -> Option<Name> {
        match self.map().members {
            Members::Own => Some(self.name().name),
            Members::One(member) => Some(member),
            Members::All => None,
        }
    }

    fn stopped(&self, commit: Position, entry: &Entry, cause: &str) -> Box<TableError> {
        let reason = format!("entry {} ({}) cannot be applied: {cause}", entry.sequence, entry.kind);
        let remedy = Remedy::Correction { at_alter: entry.is_alter() };
        Box::new(TableError { table: self.name(), commit, stale: Stale { reason, remedy } })
    }

    fn change_whole(&mut self, commit: Position, entry: &Entry, effect: Effect, output: &mut Output) {
        let by_rrn = self.map().by_rrn();
        let member = Some(entry.member).filter(|_| self.only_member().is_none());
        // SQL reaches a file through its first member, and the entry does not say which that is.
        let member_unknown = entry.member.is_blank() && self.only_member() != Some(self.name().name);
        match effect {
            Effect::Clear if member_unknown => {
                self.need_load(entry, "one of its members was cleared, and the entry does not say which", output)
            }
            Effect::Clear => self.clear(commit, member, entry, output),
            Effect::NewEnd if by_rrn => self.push(Action::Clear { member, after_rrn: Some(entry.rrn) }, output),
            Effect::Renumbered if by_rrn => {
                self.need_load(entry, "it was reorganized, and its rows are known only by record number", output)
            }
            Effect::Created if self.state.is_used() => self.need_load(entry, "the file was created anew", output),
            // A member that is added later starts its own journaling, which hides nothing.
            Effect::JournalingStarted if self.only_member().is_some() || entry.kind == EntryType::JF => {
                self.doubt(Doubt::JournalingStarted(entry.sequence), output)
            }
            Effect::AreaDeleted => self.delete_area(output),
            // Its next whole value makes up for what it misses.
            Effect::JournalingEnded if self.name().is_data_area() => {}
            Effect::JournalingEnded => self.need_load(entry, "its journaling ended, which hides changes", output),
            Effect::Renamed => self.need_load(entry, "a file or member was renamed or moved", output),
            Effect::Reload(why) => self.need_load(entry, why, output),
            _ => {}
        }
    }

    fn clear(&mut self, commit: Position, member: Option<Name>, entry: &Entry, output: &mut Output) {
        self.counts.clears += 1;
        let cleared = self.only_member().unwrap_or(entry.member);
        output.batch.counters.list_clear(Cleared {
            table: self.name(),
            member: cleared,
            sequence: entry.sequence,
            time: entry.time,
        });
        if member.is_some() {
            return self.push(Action::Clear { member, after_rrn: None }, output);
        }
        // The rows that were folded would only be deleted again.
        self.fold.clear();
        if !self.just_cleared {
            self.push(Action::Clear { member, after_rrn: None }, output);
            self.report(Event::Cleared(commit), output);
            self.just_cleared = true;
        }
    }

    pub fn need_load(&mut self, entry: &Entry, why: &str, output: &mut Output) {
        let reason = format!("at entry {} ({}) {why}. Copy the table, and `load` it", entry.sequence, entry.kind);
        self.report(Event::Stale(Stale { reason, remedy: Remedy::Load }), output);
    }

    pub fn doubt(&mut self, doubt: Doubt, output: &mut Output) {
        self.report(Event::Doubt(doubt), output);
    }

    /// Follows an event here, and sends it to the replica's state in order with the rows, unless it changes nothing.
    pub fn report(&mut self, event: Event, output: &mut Output) {
        let before = self.state.clone();
        self.state.apply(&event);
        // The writer raises doubts that are not known here, so a clear may always be news to it.
        if self.state != before || matches!(event, Event::Cleared(_)) {
            self.push(Action::State(event), output);
        }
    }

    /// Ends the transaction of its latest change, unless it is this one.
    pub fn enter(&mut self, transaction: Option<Position>, output: &mut Output) {
        if std::mem::replace(&mut self.transaction, transaction) != transaction {
            if self.fold.may_defer() {
                self.push(Action::EndTransaction, output);
            }
            self.fold.end_transaction();
            self.moved.clear();
        }
    }

    /// Outside commitment control nothing shows where a statement ends. Changes of key that follow one another count as
    /// one transaction, up to the second of a record, which no statement makes.
    pub fn enter_move(&mut self, entry: &Entry, output: &mut Output) {
        if self.moved.is_empty() || !self.moved.insert(entry.rrn) {
            self.enter(None, output);
            self.enter(Some(Position::default()), output);
            self.moved.insert(entry.rrn);
        }
    }

    /// Adds a step after all that came before it.
    pub fn push(&mut self, action: Action, output: &mut Output) {
        // Neither falls within a statement, and no row may be held back across it.
        if matches!(action, Action::Clear { .. } | Action::State(Event::CopyEndReached)) {
            self.enter(None, output);
        }
        self.seal(output);
        self.just_cleared = false;
        output.bytes += size_of::<Step>();
        output.batch.steps.push(Step { map: self.map().clone(), action });
    }

    pub fn seal(&mut self, output: &mut Output) {
        if let Some(set) = self.fold.take() {
            self.just_cleared = false;
            output.batch.steps.push(Step { map: self.map().clone(), action: Action::Set(set) });
        }
    }

    /// The transaction that is `unfinished` goes on in the next batch.
    pub fn end_batch(&mut self, unfinished: Option<Position>, output: &mut Output) {
        self.enter(unfinished, output);
        self.seal(output);
        self.before_images.iter_mut().for_each(|images| images.start_again(output));
        (self.unfolded, self.in_batch, self.just_cleared) = (self.ordered, false, false);
        self.area.has_proof = false;
        output.batch.held.extend(self.held.take());
        if self.counts != Counts::default() {
            output.batch.counters.tables.insert(self.name(), std::mem::take(&mut self.counts));
        }
    }
}
