//! Turns the entries that a table has taken into the feed's changes.

use bytes::Bytes;
use hashbrown::HashMap;

use super::body::{BodyWriter, Change};
use super::settings::{FeedSettings, Operation};
use super::side::Side;
use crate::journal::{Effect, Entry, EntryType, Position};
use crate::name::{Name, ObjectName};
use crate::schema::Members;
use crate::transformer::area::row_entry;
use crate::transformer::batch::Action;
use crate::transformer::table::{Output, Table};
use crate::verdict::TableVerdict;

/// A change whose action is still open, since only the writer sees repairs.
pub struct FeedChange {
    pub sequence: u64,
    /// It takes back an earlier change of its cycle, after a rollback that no savepoint entries frame.
    pub undoes: bool,
    /// Its table is stale.
    pub skipped: bool,
    body: Bytes,
}

pub struct Recorder {
    bodies: BodyWriter,
    settings: FeedSettings,
    numbering: Option<i32>,
    /// Of the transaction's last change.
    number: u64,
    before_images: HashMap<(ObjectName, Name, u64), Side>,
    /// The bytes that the data area of the latest entry had before it, if those are proven.
    area_before: Option<Vec<u8>>,
}

impl FeedChange {
    /// About the length of its JSON object.
    pub fn bytes(&self) -> usize {
        self.body.len()
    }

    /// The parts of its JSON object.
    pub fn json<'a>(&'a self, action: &'a str) -> [&'a [u8]; 4] {
        [&self.body, br#","action":""#, action.as_bytes(), br#""}"#]
    }
}

impl Recorder {
    pub fn new(subscription: &str, settings: FeedSettings) -> Self {
        Self {
            bodies: BodyWriter::new(subscription, settings.earlier_numberings),
            settings,
            numbering: None,
            number: 0,
            before_images: HashMap::new(),
            area_before: None,
        }
    }

    /// Says whether the transaction before was in another numbering.
    pub fn enter(&mut self, numbering: i32) -> bool {
        self.numbering.replace(numbering).is_some_and(|last| last != numbering)
    }

    pub fn committed(&mut self) {
        self.number = 0;
        self.before_images.clear();
    }

    /// Call before the table takes an entry. A clear would drop the rows folded so far, and their repairs with them.
    pub(in crate::transformer) fn expect(&mut self, table: &mut Table, effect: Effect, output: &mut Output) {
        self.area_before = table.area.bytes.clone().filter(|_| table.state.verdict() == TableVerdict::Proven);
        if effect == Effect::Clear
            && self.settings.has_table(table.name())
            && let Some(set) = table.fold.take()
        {
            table.push(Action::Set(set), output);
        }
    }

    /// Call once the table has taken the entry, or held it.
    pub(in crate::transformer) fn record(
        &mut self,
        table: &Table,
        commit: Position,
        entry: &Entry,
        effect: Effect,
        output: &mut Output,
    ) {
        let map = table.map();
        let other_member = matches!(map.members, Members::One(own) if own != entry.member && !entry.member.is_blank());
        if other_member || !self.settings.has_table(entry.table) {
            return;
        }
        let (record, side) = ((entry.table, entry.member, entry.rrn), || Side::of(table, entry));
        let area_before = || self.area_before.clone().map(|bytes| Side::of(table, &row_entry(map, bytes)));
        let (operation, before) = match (effect, entry.kind) {
            (Effect::AreaValue, EntryType::EA) => (Operation::Update, area_before()),
            (Effect::AreaValue, EntryType::EE) => (Operation::Insert, None),
            (Effect::AreaDeleted, _) => (Operation::Delete, area_before()),
            (Effect::Row, EntryType::UB | EntryType::BR) => return drop(self.before_images.insert(record, side())),
            (Effect::Row, EntryType::DL | EntryType::DR) => (Operation::Delete, Some(side())),
            (Effect::Row, EntryType::UP) => (Operation::Update, self.before_images.remove(&record)),
            (Effect::Row, EntryType::UR) => match self.before_images.remove(&record) {
                None => (Operation::Insert, None),
                before => (Operation::Update, before),
            },
            (Effect::Row, _) => (Operation::Insert, None),
            (Effect::Clear, _) => (Operation::Clear, None),
            (Effect::NewEnd, _) if map.by_rrn() => (Operation::Clear, None),
            _ => return,
        };
        // An undo entry must pass the filter together with the change that it takes back, so that the two cancel.
        let undoes = matches!(entry.kind, EntryType::DR | EntryType::UR);
        let filtered_as = match operation {
            Operation::Insert if undoes => Operation::Delete,
            Operation::Delete if undoes => Operation::Insert,
            _ => operation,
        };
        if !self.settings.operations.contains(&filtered_as) {
            return;
        }
        let mut after = matches!(operation, Operation::Insert | Operation::Update).then(|| match effect {
            Effect::AreaValue => Side::of_area(table, self.area_before.as_deref(), entry),
            _ => side(),
        });
        if let (Some(after), Some(before)) = (&mut after, &before) {
            after.complete_key(before);
        }
        self.number += 1;
        let record = (effect != Effect::Clear && !entry.table.is_data_area()).then_some(entry.rrn);
        let (number, before, after) = (self.number, before.as_ref(), after.as_ref());
        let body = self.bodies.write(&Change { map, entry, commit, number, record, operation, before, after });
        output.feed_bytes += size_of::<FeedChange>() + body.len();
        let skipped = !table.state.applies_changes();
        output.batch.feed.push(FeedChange { sequence: entry.sequence, undoes, skipped, body });
    }
}
