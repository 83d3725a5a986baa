//! Puts extracts through the stages of `catch-up` short of the replica, and goes on where that would stop.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::write_map;
use crate::db2::cl::{journal_both_images, stop_minimizing};
use crate::error::{Error, Result};
use crate::finding::Severity::{Advice, Problem};
use crate::finding::{Findings, load_command};
use crate::journal::{Entry, EntryType, Minimized};
use crate::name::ObjectName;
use crate::pipeline::input::{self, Input};
use crate::pipeline::producer::BATCH_BYTES;
use crate::pipeline::session::OPEN_CYCLE_BYTES;
use crate::reader::{Outcome, Plan, Reader, Rules, Spill};
use crate::replica::Stored;
use crate::schema::{Image, Maps, SourceRow};
use crate::source::{Extract, ReadOptions};
use crate::transformer::{FaultKind, TableSetup, Transformer};

/// A journal can have thousands of files that nobody wants.
const UNMAPPED_NAMED: usize = 20;

pub struct ExtractCheck<'a> {
    pub maps: &'a Maps,
    /// `None` if no replica was asked.
    pub stored: Option<&'a Stored>,
    pub journal: Option<ObjectName>,
    /// The command that extracts with the right options.
    pub again: &'a str,
}

/// What an extract's entries show of the options with which they were journaled and extracted.
#[derive(Default)]
struct Traits {
    codes: BTreeSet<u8>,
    names_receivers: bool,
    /// For each mapped table, its updates less their before-images.
    unpaired: BTreeMap<ObjectName, i64>,
    minimized: bool,
    unmapped: BTreeSet<ObjectName>,
}

impl ExtractCheck<'_> {
    pub fn run(&self, files: &[PathBuf], reading: &ReadOptions, findings: &mut Findings) {
        let (mut inputs, mut traits) = (Vec::new(), Traits::default());
        for file in files {
            match Extract::open(file, reading).and_then(Input::survey).and_then(|input| self.note(input, &mut traits)) {
                Ok(input) => inputs.push(input),
                Err(error) => findings.add(Problem, "unreadable", file.display(), error, self.again),
            }
        }
        let subject = if let [only] = files { only.display().to_string() } else { "the extracts".to_owned() };
        self.judge(&traits, &subject, findings);
        if let Err(error) = self.rehearse(&inputs, &subject, findings) {
            findings.add(Problem, "refused", &subject, error, self.again);
        }
    }

    fn note(&self, input: Input, traits: &mut Traits) -> Result<Input> {
        let (mut entries, mut entry, mut is_first) = (input.extract.entries()?, Entry::default(), true);
        while entries.read(&mut entry)? {
            traits.codes.insert(entry.kind.code());
            traits.names_receivers |= entry.receiver.known().is_some();
            let weight = match entry.kind {
                // An extract can start between an update's two images.
                EntryType::UP => i64::from(!is_first),
                EntryType::UB => -1,
                _ => 0,
            };
            is_first = false;
            match self.maps.get(&entry.table) {
                _ if !(entry.kind.code() == b'R' || entry.kind == EntryType::EA) || self.maps.len() == 0 => {}
                None => drop(traits.unmapped.insert(entry.table)),
                Some(map) => {
                    traits.minimized |= entry.minimized == Minimized::Fields;
                    *traits.unpaired.entry(entry.table).or_default() += if map.by_rrn() { 0 } else { weight };
                }
            }
        }
        Ok(input)
    }

    fn judge(&self, traits: &Traits, subject: &str, findings: &mut Findings) {
        if traits.codes.iter().eq(b"R") {
            let message =
                "there are only R entries. If JRNCDE left the others out, clears, ALTERs and rollbacks go unseen";
            findings.add(Advice, "journal-codes", subject, message, self.again);
        }
        if !traits.codes.is_empty() && !traits.names_receivers {
            let message = "entries do not name their receiver, as only *TYPE5 and RECEIVER_NAME do, so a missing \
                           receiver or a restart of the numbers is harder to tell";
            findings.add(Advice, "outfile-type", subject, message, self.again);
        }
        for (&table, _) in traits.unpaired.iter().filter(|&(_, &count)| count > 0) {
            let message =
                "updates have no before-image, so a changed key leaves the old row behind, and a delete stops";
            findings.add(Problem, "before-images", table, message, journal_both_images(table));
        }
        if traits.minimized {
            let message =
                "entries are minimized by field, so they are written one by one, and cannot restore a missing row";
            findings.add(Advice, "minimized", subject, message, stop_minimizing(self.journal));
        }
        let mut unmapped = traits.unmapped.iter();
        for &table in unmapped.by_ref().take(UNMAPPED_NAMED) {
            findings.add(
                Advice,
                "unmapped",
                table,
                "it changes and has no map, so it is not replicated",
                write_map(table),
            );
        }
        if let Some(&table) = unmapped.next() {
            let message = format!("{} more tables change and have no map, such as {table}", unmapped.len() + 1);
            findings.add(Advice, "unmapped", subject, message, write_map(table));
        }
    }

    fn rehearse(&self, inputs: &[Input], subject: &str, findings: &mut Findings) -> Result<()> {
        let unused = Stored::default();
        let stored = self.stored.unwrap_or(&unused);
        let plan = input::plan(stored.history(), inputs, self.maps);
        if input::may_lack_data_areas(&plan, inputs, self.maps) {
            findings.add(Advice, "journal-codes", subject, input::LACKS_DATA_AREAS, self.again);
        }
        let spill = Spill::new(std::env::temp_dir(), OPEN_CYCLE_BYTES);
        let reader =
            Reader::resume(stored.reader_state.clone().unwrap_or_default(), stored.open_cycles.clone(), spill)?;
        let check =
            |allow_gap| plan.check(Rules { allow_gap, ..Rules::default() }, &reader, || input::merge(&plan, inputs));
        // Without a replica, nothing says what came before these extracts.
        let gaps = check(self.stored.is_none());
        match &gaps {
            Ok(gaps) => gaps.iter().for_each(|gap| findings.add(Advice, "gap", subject, &gap.reason, self.again)),
            Err(error) => findings.add(Problem, "refused", subject, error, self.again),
        }
        let (mut setups, altered) = (Vec::new(), input::altered_tables(&plan, &reader));
        for map in self.maps.iter() {
            let (table, earlier) = (map.source, stored.map_of(map)?);
            let room = |part| input::check_room(&plan, part, &inputs[part.extract].extract, [map, &earlier]);
            match plan.new_parts().try_for_each(room) {
                Err(error) => findings.add(Problem, "slots", table, error, self.again),
                Ok(()) => setups.push(TableSetup {
                    map: map.clone(),
                    stored: earlier,
                    state: stored.tables.get(&table).map(|known| known.state.clone()).unwrap_or_default(),
                    ordered: false,
                    alter_ahead: altered.contains(&table),
                    stop: None,
                    area_bytes: None,
                }),
            }
        }
        setups.retain(|setup| setup.state.applies_changes());
        self.transform(&plan, inputs, gaps.is_ok().then_some(reader), setups, findings)
    }

    /// Without a reader, since the cycles cannot be trusted, each entry counts as committed.
    fn transform(
        &self,
        plan: &Plan,
        inputs: &[Input],
        reader: Option<Reader>,
        setups: Vec<TableSetup>,
        findings: &mut Findings,
    ) -> Result<()> {
        let mut going: BTreeSet<_> = setups.iter().map(|setup| setup.map.source).collect();
        let (mut transformer, mut merge) = (Transformer::new(setups, &[]), input::merge(plan, inputs));
        let mut invalid = BTreeMap::new();
        let mut drain = |transformer: &mut Transformer| {
            for fault in
                transformer.take_batch().faults.into_iter().filter(|fault| fault.kind == FaultKind::InvalidValue)
            {
                invalid.entry(fault.table.unwrap_or_default()).or_insert((fault.detail, 0u64)).1 += 1;
            }
        };
        let has_cycles = reader.is_some();
        let mut reader = reader.map_or_else(
            || Reader::resume(Default::default(), Vec::new(), Spill::new(std::env::temp_dir(), OPEN_CYCLE_BYTES)),
            Ok,
        )?;
        while let Some((part, entry)) = merge.next()? {
            let position = part.at(entry.sequence);
            if !plan.is_new(position) {
                if !transformer.covers(position, entry) {
                    plan.check_replayed(part, entry)?;
                }
                continue;
            }
            let outcome = if has_cycles { reader.read(position, entry)? } else { reader.read_uncommitted(entry)? };
            let Outcome::Committed(transaction) = outcome else { continue };
            transaction.try_for_each(|entry| {
                if going.contains(&entry.table)
                    && let Err(stop) = transformer.apply(position, entry)
                {
                    going.remove(&stop.table);
                    findings.add(Problem, "stop", stop.table, &stop.stale.reason, self.remedy(entry));
                }
                if transformer.bytes() >= BATCH_BYTES {
                    drain(&mut transformer);
                }
                Ok::<_, Error>(())
            })?;
            transformer.committed();
        }
        drain(&mut transformer);
        for (table, stale) in going.into_iter().filter_map(|table| Some((table, transformer.staleness(table)?))) {
            findings.add(
                Problem,
                "stale",
                table,
                format!("it will become stale: {}", stale.reason),
                load_command(table),
            );
        }
        for (table, (first, count)) in invalid {
            let message = format!("{count} values are invalid, which can mean a wrong map. The first: {first}");
            findings.add(Advice, "invalid-values", table, message, write_map(table));
        }
        Ok(())
    }

    fn remedy(&self, entry: &Entry) -> String {
        let by_key = self.maps.get(&entry.table).is_some_and(|map| !map.by_rrn());
        let lacks_contents = || {
            let image = Image { data: &entry.data, nulls: &entry.nulls, member: entry.member, rrn: entry.rrn };
            let row =
                self.maps.get(&entry.table).filter(|_| entry.has_image()).map(|map| SourceRow::decode(map, &image));
            row.is_some_and(|row| row.is_err_and(|invalid| invalid.is_missing))
        };
        match entry.minimized {
            Minimized::No if by_key && entry.kind.code() == b'R' && !entry.has_image() => {
                journal_both_images(entry.table)
            }
            Minimized::No if lacks_contents() => self.again.to_owned(),
            Minimized::No => write_map(entry.table),
            _ => stop_minimizing(self.journal),
        }
    }
}
