//! Writes a change as a JSON object. This is most of what the feed costs the reader, so the fields that seldom change are
//! written once and copied.

use std::sync::Arc;

use bytes::{Bytes, BytesMut};
use hashbrown::HashMap;
use serde::Serialize;

use super::settings::Operation;
use super::side::Side;
use crate::journal::{Entry, Job, JournalTime, Position};
use crate::name::{Name, ObjectName};
use crate::schema::row::{Cell, cells};
use crate::schema::{TableMap, ValueType};

const SECOND: i64 = 1_000_000;
const BLOCK: usize = 64 << 10;

pub(super) struct Change<'a> {
    pub map: &'a Arc<TableMap>,
    pub entry: &'a Entry,
    pub commit: Position,
    /// Within its transaction.
    pub number: u64,
    pub record: Option<u64>,
    pub operation: Operation,
    pub before: Option<&'a Side>,
    pub after: Option<&'a Side>,
}

pub(super) struct BodyWriter {
    /// As a JSON string.
    subscription: Vec<u8>,
    earlier_numberings: i32,
    tables: HashMap<ObjectName, TableText>,
    second: Cached<i64>,
    job: Cached<Job>,
    /// Of one value.
    text: String,
    out: Vec<u8>,
    /// Bodies are cut from this, since an allocation for each would be freed by another thread, which is slow.
    block: BytesMut,
}

struct TableText {
    map: Arc<TableMap>,
    names: Cached<Name>,
    /// Each field's name, as a JSON string.
    columns: Vec<Vec<u8>>,
}

/// The text for the last key.
#[derive(Default)]
struct Cached<K>(Option<K>, Vec<u8>);

impl<K: PartialEq> Cached<K> {
    fn get(&mut self, key: K, write: impl FnOnce(&mut Vec<u8>)) -> &[u8] {
        if self.0.as_ref() != Some(&key) {
            self.1.clear();
            write(&mut self.1);
            self.0 = Some(key);
        }
        &self.1
    }
}

impl TableText {
    fn new(map: &Arc<TableMap>) -> Self {
        let columns = map.fields.iter().map(|field| serde_json::to_vec(&field.name).unwrap_or_default()).collect();
        Self { map: map.clone(), names: Cached::default(), columns }
    }

    /// Writes values as strings, so that no reader takes a number through a float.
    fn write_values(
        &self,
        out: &mut Vec<u8>,
        text: &mut String,
        fields: impl Iterator<Item = usize>,
        values: Option<&[u8]>,
    ) {
        let Some(values) = values else { return out.extend_from_slice(b"null") };
        out.push(b'{');
        for (field, cell) in fields.zip(cells(values)).filter(|(_, cell)| *cell != Cell::Absent) {
            out.extend_from_slice(&self.columns[field]);
            out.push(b':');
            match (cell, self.map.fields[field].value_type) {
                (Cell::Value(value), ValueType::Text) if is_plain(value) => write_plain(out, value),
                (Cell::Value(value), value_type) => {
                    text.clear();
                    value_type.render_to(value, text);
                    if is_plain(text.as_bytes()) { write_plain(out, text.as_bytes()) } else { write_json(out, text) }
                }
                _ => out.extend_from_slice(b"null"),
            }
            out.push(b',');
        }
        out.pop_if(|last| *last == b',');
        out.push(b'}');
    }
}

impl BodyWriter {
    pub fn new(subscription: &str, earlier_numberings: i32) -> Self {
        let (tables, second, job, text, out, block) = Default::default();
        Self {
            subscription: serde_json::to_vec(subscription).unwrap_or_default(),
            earlier_numberings,
            tables,
            second,
            job,
            text,
            out,
            block,
        }
    }

    /// The object, short of its last field and its closing brace.
    pub fn write(&mut self, change: &Change) -> Bytes {
        self.fill(change);
        if self.block.capacity() < self.out.len() {
            self.block = BytesMut::with_capacity(if self.out.len() < BLOCK / 8 { BLOCK } else { self.out.len() });
        }
        self.block.extend_from_slice(&self.out);
        self.block.split().freeze()
    }

    fn fill(&mut self, change: &Change) {
        let Self { subscription, earlier_numberings, tables, second, job, text, out, .. } = self;
        let Change { map, entry, commit, .. } = change;
        let known = |name: Name| (!name.is_blank()).then_some(name);
        out.clear();
        push(out, "{\"id\":").extend_from_slice(&subscription[..subscription.len() - 1]);
        write_json(push(out, ":"), &(*earlier_numberings + commit.numbering));
        write_json(push(out, ":"), &entry.sequence);
        push(out, "\",\"subscription\":").extend_from_slice(subscription);
        write_number(push(out, ",\"transaction\":"), Some(commit.sequence));
        write_json(push(out, ",\"number\":"), &change.number);
        write_number(push(out, ",\"cycle\":"), Some(entry.cycle).filter(|&cycle| cycle != 0));
        write_number(push(out, ",\"sequence\":"), Some(entry.sequence));
        let start = JournalTime(entry.time.second().saturating_mul(SECOND));
        let whole = second.get(start.0, |out| out.extend_from_slice(start.to_string().as_bytes()));
        push(out, ",\"time\":\"").extend_from_slice(&whole[..whole.len() - 6]);
        out.extend_from_slice(&itoa::Buffer::new().format(SECOND + entry.time.0.rem_euclid(SECOND)).as_bytes()[1..]);

        let table = tables.entry(entry.table).or_insert_with(|| TableText::new(map));
        if !Arc::ptr_eq(&table.map, map) {
            *table = TableText::new(map);
        }
        out.extend_from_slice(table.names.get(entry.member, |out| {
            write_json(push(out, "\",\"table\":"), &entry.table);
            write_json(push(out, ",\"target\":"), &map.target.to_string());
            write_json(push(out, ",\"member\":"), &known(entry.member));
        }));
        write_number(push(out, ",\"record\":"), change.record);
        out.extend_from_slice(job.get(entry.job, |out| {
            write_json(push(out, ",\"job\":"), &known(entry.job.name).map(|_| entry.job.to_string()));
            write_json(push(out, ",\"user\":"), &known(entry.job.user));
            write_json(push(out, ",\"program\":"), &known(entry.job.program));
        }));
        write_plain(push(out, ",\"operation\":"), change.operation.name().as_bytes());

        let sides = [change.before, change.after];
        let mut write_side = |name, side: Option<&Side>, is_key: bool| {
            // Only a before-image that came just ahead of a new layout has another map.
            let earlier = side.filter(|side| !Arc::ptr_eq(&side.map, map)).map(|side| TableText::new(&side.map));
            let table = earlier.as_ref().unwrap_or(table);
            match is_key {
                true => {
                    table.write_values(push(out, name), text, table.map.key.iter().copied(), side.and_then(Side::key))
                }
                false => table.write_values(push(out, name), text, 0..table.columns.len(), side.and_then(Side::row)),
            }
        };
        [",\"key_before\":", ",\"key_after\":"]
            .into_iter()
            .zip(sides)
            .for_each(|(name, side)| write_side(name, side, true));
        [",\"before\":", ",\"after\":"].into_iter().zip(sides).for_each(|(name, side)| write_side(name, side, false));
        for (name, side) in [",\"raw_before\":", ",\"raw_after\":"].into_iter().zip(sides) {
            side.and_then(|side| side.raw.as_ref()).into_iter().for_each(|raw| write_json(push(out, name), raw));
        }
    }
}

fn push<'a>(out: &'a mut Vec<u8>, text: &str) -> &'a mut Vec<u8> {
    out.extend_from_slice(text.as_bytes());
    out
}

fn write_json(out: &mut Vec<u8>, value: &impl Serialize) {
    // Only a map whose keys are not strings can fail to serialize.
    _ = serde_json::to_writer(out, value);
}

fn write_number(out: &mut Vec<u8>, number: Option<u64>) {
    match number {
        Some(number) => write_plain(out, itoa::Buffer::new().format(number).as_bytes()),
        None => out.extend_from_slice(b"null"),
    }
}

/// Whether it is ASCII that needs no escape. With no early end, the test takes many bytes at once.
fn is_plain(text: &[u8]) -> bool {
    text.iter()
        .fold(true, |is_plain, &byte| is_plain & (b' '..=b'~').contains(&byte) & (byte != b'"') & (byte != b'\\'))
}

fn write_plain(out: &mut Vec<u8>, text: &[u8]) {
    out.push(b'"');
    out.extend_from_slice(text);
    out.push(b'"');
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_character_of_a_value_comes_back_from_its_json() {
        let map = "source = 'L/T'\nccsid = 37\nkey = ['A']\ncolumns = [{ name = 'A', type = 'char(3)' }]";
        let table = TableText::new(&Arc::new(TableMap::parse(map, "t.toml").unwrap()));
        for letter in ('\0'..='ÿ').chain(['€', '😀']) {
            let (value, mut row, mut out) = (format!("a{letter}z"), Vec::new(), Vec::new());
            Cell::Value(value.as_bytes()).write(&mut row);
            table.write_values(&mut out, &mut String::new(), 0..1, Some(&row));
            assert_eq!(serde_json::from_slice::<serde_json::Value>(&out).unwrap()["a"], value);
        }
    }
}
