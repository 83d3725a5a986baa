//! Turns the entries that a table has taken into the feed's changes.

use hashbrown::HashMap;
use serde::Serialize;

use super::settings::{FeedSettings, Operation};
use super::side::{Side, Values};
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
    pub cycle: u64,
    /// It takes back an earlier change of its cycle, after a rollback that no savepoint entries frame.
    pub undoes: bool,
    /// Its table is stale.
    pub skipped: bool,
    /// A JSON object.
    body: String,
}

pub struct Recorder {
    subscription: String,
    settings: FeedSettings,
    numbering: Option<i32>,
    /// Of the transaction's last change.
    number: u64,
    before_images: HashMap<(ObjectName, Name, u64), Side>,
    /// The bytes that the data area of the latest entry had before it, if those are proven.
    area_before: Option<Vec<u8>>,
}

#[derive(Serialize)]
struct Body<'a> {
    id: String,
    subscription: &'a str,
    transaction: String,
    number: u64,
    cycle: Option<String>,
    sequence: String,
    time: String,
    table: ObjectName,
    target: String,
    member: Option<Name>,
    record: Option<String>,
    job: Option<String>,
    user: Option<Name>,
    program: Option<Name>,
    operation: Operation,
    key_before: Option<Values<'a>>,
    key_after: Option<Values<'a>>,
    before: Option<Values<'a>>,
    after: Option<Values<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    raw_before: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    raw_after: Option<&'a str>,
}

impl FeedChange {
    pub fn json(&self, action: &str) -> String {
        [self.body.strip_suffix('}').unwrap_or_default(), r#","action":""#, action, r#""}"#].concat()
    }
}

impl Recorder {
    pub fn new(subscription: &str, settings: FeedSettings) -> Self {
        Self {
            subscription: subscription.to_owned(),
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
        let job = entry.job;
        let known = |name: Name| (!name.is_blank()).then_some(name);
        let body = Body {
            id: format!("{}:{}:{}", self.subscription, commit.numbering, entry.sequence),
            subscription: &self.subscription,
            transaction: commit.sequence.to_string(),
            number: self.number,
            cycle: (entry.cycle != 0).then(|| entry.cycle.to_string()),
            sequence: entry.sequence.to_string(),
            time: entry.time.to_string(),
            table: entry.table,
            target: map.target.to_string(),
            member: known(entry.member),
            record: (effect != Effect::Clear && !entry.table.is_data_area()).then(|| entry.rrn.to_string()),
            job: known(job.name).map(|_| job.to_string()),
            user: known(job.user),
            program: known(job.program),
            operation,
            key_before: before.as_ref().and_then(Side::key),
            key_after: after.as_ref().and_then(Side::key),
            before: before.as_ref().and_then(Side::row),
            after: after.as_ref().and_then(Side::row),
            raw_before: before.as_ref().and_then(|side| side.raw.as_deref()),
            raw_after: after.as_ref().and_then(|side| side.raw.as_deref()),
        };
        // Only a map whose keys are not strings can fail to serialize.
        let body = serde_json::to_string(&body).unwrap_or_default();
        output.bytes += size_of::<FeedChange>() + body.capacity();
        let skipped = !table.state.applies_changes();
        output.batch.feed.push(FeedChange { sequence: entry.sequence, cycle: entry.cycle, undoes, skipped, body });
    }
}
