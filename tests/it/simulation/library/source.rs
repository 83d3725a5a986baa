//! A library on the stand-in host, all that can happen to it, and what each of its tables held after each entry.

use std::collections::{BTreeMap, HashMap};

use fastrand::Rng;
use jrnsync::demo::writer::{Cycle, Entry, Journal, NO_CYCLE, ebcdic};

use super::file::{Field, File, Kind, LIBRARY, Row, values};
use crate::stand_in::{JOURNAL, StandIn, Transport};

/// From an entry on, a table's committed rows; `None` while it does not exist.
type Version = (u64, Option<Vec<String>>);

pub struct Source {
    pub host: StandIn,
    pub rng: Rng,
    pub journal: Journal,
    pub files: BTreeMap<String, File>,
    /// Every entry, for extracts.
    pub entries: Vec<Entry>,
    history: HashMap<String, Vec<Version>>,
    /// The tables that the host has yet to be told of.
    changed: Vec<String>,
    /// A cycle that stays open, and its table as it will be after the commit.
    open: Option<(Cycle, File)>,
    numbers: u32,
    receiver: u32,
}

impl Source {
    /// The tables T0, T1 and so on, with rows that are older than the journal. Every fourth has no key.
    pub fn new(tables: usize, seed: u64) -> Self {
        let mut source = Self {
            host: StandIn::over(if seed.is_multiple_of(2) { Transport::HostServer } else { Transport::Mapepire }),
            rng: Rng::with_seed(seed),
            journal: Journal::new(),
            files: BTreeMap::new(),
            entries: Vec::new(),
            history: HashMap::new(),
            changed: Vec::new(),
            open: None,
            numbers: 0,
            receiver: 1,
        };
        for number in 0..tables {
            let file = source.filled(File::new(&format!("T{number}"), number % 4 != 3, Some(JOURNAL)));
            source.store(file);
        }
        source.journal.entry(NO_CYCLE, "J IN");
        source.publish();
        source
    }

    /// Shows the host all that has happened since the last call, at one instant.
    pub fn publish(&mut self) {
        self.publish_without(0..0);
    }

    fn publish_without(&mut self, receivers: std::ops::Range<u32>) {
        let (mut system, entries) = (self.host.system(), self.journal.take());
        system.append(&entries);
        receivers.for_each(|number| system.delete_receiver(number));
        self.entries.extend(entries);
        self.changed.sort();
        self.changed.dedup();
        for name in self.changed.drain(..) {
            match self.files.get(&name) {
                Some(file) => system.put_file(&file.table(), &file.records(), file.journal),
                None => system.delete_file(&format!("{LIBRARY}/{name}")),
            }
        }
    }

    pub fn rows_at(&self, name: &str, sequence: u64) -> Option<&Vec<String>> {
        self.history.get(name)?.iter().rfind(|(since, _)| *since <= sequence)?.1.as_ref()
    }

    pub fn names_at(&self, sequence: u64) -> Vec<String> {
        let mut names: Vec<_> =
            self.history.keys().filter(|name| self.rows_at(name, sequence).is_some()).cloned().collect();
        names.sort();
        names
    }

    /// Any table that no open cycle has.
    pub fn pick(&mut self) -> String {
        let is_free = |name: &&String| self.open.as_ref().is_none_or(|(_, file)| file.name != **name);
        let names: Vec<_> = self.files.keys().filter(is_free).collect();
        names[self.rng.usize(..names.len())].clone()
    }

    pub fn store(&mut self, file: File) {
        self.note(&file.name, Some(file.rows()));
        self.files.insert(file.name.clone(), file);
    }

    fn note(&mut self, name: &str, rows: Option<Vec<String>>) {
        self.history.entry(name.into()).or_default().push((self.journal.sequence(), rows));
        self.changed.push(name.into());
    }

    fn number(&mut self) -> u32 {
        self.numbers += 1;
        self.numbers
    }

    fn row(&mut self, file: &File) -> Row {
        let key = self.number().to_string();
        [key].into_iter().chain(file.fields[1..].iter().map(|_| self.rng.u32(1..1000).to_string())).collect()
    }

    /// With other rows, and holes between their record numbers.
    pub fn filled(&mut self, mut file: File) -> File {
        for member in file.members.keys().cloned().collect::<Vec<_>>() {
            let rows = (1..=self.rng.u64(2..8)).map(|place| (2 * place, self.row(&file))).collect();
            file.members.insert(member, rows);
        }
        file
    }

    fn entries(&mut self, file: &File, kinds: &[&'static str]) {
        kinds.iter().for_each(|kind| _ = self.journal.table_entry(NO_CYCLE, kind, &file.table()));
    }

    /// An insert, an update that may change the key, or a delete.
    fn change(&mut self, cycle: Cycle, file: &mut File) {
        let member = file.members.keys().nth(self.rng.usize(..file.members.len())).unwrap().clone();
        let (table, mut new) = (file.table().member(&member), self.row(file));
        let rows = file.members.get_mut(&member).unwrap();
        let old = rows.iter().nth(self.rng.usize(..=rows.len())).map(|(&rrn, row)| (rrn, row.clone()));
        match old.filter(|_| self.rng.u8(..4) > 0) {
            None => {
                let rrn = rows.keys().next_back().map_or(1, |last| last + 1);
                self.journal.insert_at(cycle, &table, rrn, &values(&new));
                rows.insert(rrn, new);
            }
            Some((rrn, old)) if self.rng.u8(..4) == 0 => {
                self.journal.delete(cycle, &table.record(rrn, &values(&old)));
                rows.remove(&rrn);
            }
            Some((rrn, old)) => {
                if self.rng.u8(..5) > 0 {
                    new[0].clone_from(&old[0]);
                }
                self.journal.update(cycle, &table.record(rrn, &values(&old)), &values(&new));
                rows.insert(rrn, new);
            }
        }
    }

    /// A change outside commitment control, or a transaction that commits.
    pub fn write(&mut self, name: &str) {
        let mut file = self.files[name].clone();
        if self.rng.bool() {
            self.change(NO_CYCLE, &mut file);
        } else {
            let cycle = self.journal.begin();
            (0..3).for_each(|_| self.change(cycle, &mut file));
            self.journal.commit(cycle);
        }
        self.store(file);
    }

    pub fn open_cycle(&mut self, name: &str) {
        self.end_cycle();
        let (cycle, mut file) = (self.journal.begin(), self.files[name].clone());
        self.change(cycle, &mut file);
        self.open = Some((cycle, file));
    }

    pub fn end_cycle(&mut self) {
        match self.open.take() {
            Some((cycle, _)) if self.rng.u8(..3) == 0 => self.journal.rollback(cycle),
            Some((cycle, file)) => {
                self.journal.commit(cycle);
                self.store(file);
            }
            None => {}
        }
    }

    pub fn clear(&mut self, name: &str) {
        let mut file = self.files[name].clone();
        let member = file.members.keys().next().unwrap().clone();
        self.journal.clear_member(&file.table().member(&member));
        file.members.insert(member, BTreeMap::new());
        self.store(file);
    }

    pub fn reorganize(&mut self, name: &str) {
        let mut file = self.files[name].clone();
        let (table, mut member) = (file.table(), file.members.first_entry().unwrap());
        self.journal.table_entry(NO_CYCLE, "F RG", &table.member(member.key()));
        member.insert((1..).zip(member.get().values().cloned()).collect());
        self.store(file);
    }

    pub fn restore(&mut self, name: &str) {
        let file = self.filled(self.files[name].clone());
        self.entries(&file, &["D DZ"]);
        self.store(file);
    }

    /// ENDJRNPF, changes that no entry tells, and STRJRNPF.
    pub fn write_unjournaled(&mut self, name: &str) {
        let file = self.filled(self.files[name].clone());
        self.journal.interrupt_journaling(&file.table());
        self.store(file);
    }

    pub fn alter(&mut self, name: &str, change: impl FnOnce(&mut File)) {
        let (cycle, mut file) = (self.journal.begin(), self.files[name].clone());
        self.journal.alter(cycle, &file.table());
        self.journal.commit(cycle);
        change(&mut file);
        self.store(file);
    }

    pub fn add_column(&mut self, name: &str) {
        let (number, has_default) = (self.number(), self.rng.bool());
        let (kind, default) = if has_default { (Kind::Packed(5), Some(number % 1000)) } else { (Kind::Char(4), None) };
        self.alter(name, |file| {
            file.fields.push(Field { name: format!("C{number}"), kind, default });
            file.rows_mut().for_each(|row| row.push(default.map(|value| value.to_string()).unwrap_or_default()));
        });
    }

    /// No row changes, so the catalog then shows a default that older rows never got.
    pub fn change_defaults(&mut self, name: &str) {
        self.alter(name, |file| {
            file.fields.iter_mut().for_each(|field| field.default = field.default.map(|old| old + 1))
        });
    }

    /// Drops the last column of text and adds it again, which leaves the catalog as it was.
    pub fn blank_column(&mut self, name: &str) {
        self.alter(name, |file| file.rows_mut().for_each(|row| row[2].clear()));
    }

    /// Both in one transaction.
    pub fn add_column_and_change_its_default(&mut self, name: &str) {
        let (cycle, mut file) = (self.journal.begin(), self.files[name].clone());
        (0..2).for_each(|_| _ = self.journal.alter(cycle, &file.table()));
        self.journal.commit(cycle);
        file.fields.push(Field { name: format!("C{}", self.number()), kind: Kind::Packed(5), default: Some(7) });
        file.rows_mut().for_each(|row| row.push("5".into()));
        self.store(file);
    }

    pub fn widen(&mut self, name: &str) {
        self.alter(name, |file| {
            if let Kind::Char(length) = &mut file.fields[2].kind {
                *length += 2;
            }
        });
    }

    /// The record keeps its length, so no image shows that this has happened.
    pub fn retype(&mut self, name: &str) {
        self.alter(name, |file| {
            file.fields[1].kind = if file.fields[1].kind == Kind::Zoned(5) { Kind::Packed(9) } else { Kind::Zoned(5) }
        });
    }

    pub fn add_member(&mut self, name: &str) {
        let (member, mut file) = (format!("M{}", self.number()), self.files[name].clone());
        for kind in ["D MA", "F MC", "F JM"] {
            self.journal.table_entry(NO_CYCLE, kind, &file.table().member(&member));
        }
        let row = self.row(&file);
        self.journal.insert_at(NO_CYCLE, &file.table().member(&member), 1, &values(&row));
        file.members.insert(member, [(1, row)].into());
        self.store(file);
    }

    /// With one of two layouts of the same length.
    pub fn create(&mut self, name: &str) {
        let mut file = File::new(name, self.rng.u8(..4) > 0, Some(JOURNAL));
        file.fields[1].kind = if self.rng.bool() { Kind::Zoned(5) } else { Kind::Packed(9) };
        self.entries(&file, &["D CT"]);
        self.store(file.clone());
        self.entries(&file, &["D JF", "D MA", "F MC", "F JM"]);
        (0..3).for_each(|_| self.write(name));
    }

    pub fn new_name(&mut self) -> String {
        format!("N{}", self.number())
    }

    pub fn drop(&mut self, name: &str) {
        let file = self.files.remove(name).unwrap();
        self.entries(&file, &["D DT"]);
        self.note(name, None);
        self.entries(&file, &["F MD", "D DF"]);
    }

    /// The members keep their names.
    pub fn rename(&mut self, name: &str, new: &str) {
        let file = self.files.remove(name).unwrap();
        let names = ebcdic(&format!("{name:10}{LIBRARY:10}{:10}{new:10}{LIBRARY:10}", ""));
        self.journal.table_entry(NO_CYCLE, "D FN", &file.table()).data = names;
        self.note(name, None);
        self.store(File { name: new.into(), ..file });
    }

    /// Work goes on in a receiver that is deleted before anyone reads it; with `and_older`, so are all before it.
    pub fn lose_receiver(&mut self, and_older: bool) {
        self.journal.switch_receiver();
        self.end_cycle();
        for _ in 0..5 {
            let name = self.pick();
            self.write(&name);
        }
        let name = self.pick();
        self.retype(&name);
        self.journal.switch_receiver();
        self.receiver += 2;
        self.publish_without(if and_older { 1 } else { self.receiver - 1 }..self.receiver);
    }
}
