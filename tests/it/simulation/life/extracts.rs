//! The ways in which extracts reach `catch-up`, or fail to.

use std::fs;
use std::ops::Range;

use fastrand::Rng;
use jrnsync::demo::writer::Format;

use super::trial::{Checked, TABLES, Trial};

#[derive(Clone)]
pub struct Extract {
    pub name: String,
    /// By their index in the journal.
    pub entries: Range<usize>,
}

impl Trial<'_> {
    pub fn extract(&mut self, entries: Range<usize>, random: &mut Rng) -> Extract {
        let (format, ending) = if random.u8(..5) == 0 { (Format::Csv, "csv") } else { (Format::outfile(5), "bin") };
        let name = format!("{}-{}.{ending}", self.sequence(entries.start), self.sequence(entries.end - 1));
        format.write(self.folder.join(&name), &self.source.journal.entries()[entries.clone()]).unwrap();
        self.extracts.retain(|extract| extract.name != name);
        self.extracts.push_mut(Extract { name, entries }).clone()
    }

    /// Starts at the position or just after it, and can end a few entries short, as within an update.
    pub fn next_extract(&mut self, random: &mut Rng) -> Extract {
        let end = (self.written() - random.choice([0, 0, 0, 1, 3]).unwrap()).max(self.position);
        let overlaps = random.bool() || end == self.position || !self.follows_on(self.position);
        self.extract(self.position - usize::from(overlaps)..end, random)
    }

    pub fn catch_up(&mut self, extracts: &[Extract], flags: &[&str]) -> Checked {
        let names = extracts.iter().map(|extract| extract.name.as_str());
        let words: Vec<_> = ["catch-up"].into_iter().chain(names).chain(flags.iter().copied()).collect();
        let is_refused = self.jrnsync(&words)?.code == Some(3);
        extracts.iter().for_each(|extract| self.expected.note_delivery(extract));
        self.expected.catch_up_ran = true;
        for table in &mut self.tables {
            table.waits_for_map = table.map_is_old || (table.waits_for_map && is_refused);
        }
        Ok(())
    }

    pub fn deliver(&mut self, random: &mut Rng) -> Checked {
        let next = self.next_extract(random);
        self.catch_up_somehow(next, &[], random)
    }

    pub fn deliver_until(&mut self, random: &mut Rng) -> Checked {
        let until = format!("--until={}", self.sequence(random.usize(self.position..self.written())));
        let next = self.extract(self.position - 1..self.written(), random);
        self.catch_up_somehow(next, &[&until], random)
    }

    pub fn can_lose_entries(&self) -> bool {
        self.position + 1 < self.written()
    }

    /// Loses the next extract, and gives the one after it.
    pub fn extract_after_gap(&mut self, random: &mut Rng) -> Extract {
        let cut = random.usize(self.position + 1..self.written());
        let lost = self.extract(self.position - 1..cut, random);
        self.lost.push(lost);
        self.extract(cut..self.written(), random)
    }

    pub fn deliver_after_gap(&mut self, random: &mut Rng) -> Checked {
        let next = self.extract_after_gap(random);
        (0..TABLES).for_each(|table| self.harm(table));
        self.catch_up_somehow(next, if random.u8(..4) == 0 { &[] } else { &["--allow-gap"] }, random)
    }

    pub fn refuse_gap(&mut self, random: &mut Rng) -> Checked {
        let next = self.extract_after_gap(random);
        self.catch_up(&[next], &["--require-overlap"])
    }

    pub fn deliver_late(&mut self, random: &mut Rng) -> Checked {
        let late = self.lost[random.usize(..self.lost.len())].clone();
        self.catch_up_somehow(late, &[], random)
    }

    /// Any extract that does not start beyond the position.
    pub fn repeat(&mut self, random: &mut Rng) -> Checked {
        let reached: Vec<_> = self.extracts.iter().filter(|extract| extract.entries.start < self.position).collect();
        let again = random.choice(reached).unwrap().clone();
        self.catch_up_somehow(again, &[], random)
    }

    /// The transfer breaks off within the last record.
    pub fn deliver_damaged(&mut self, random: &mut Rng) -> Checked {
        let path = self.folder.join("damaged.bin");
        Format::outfile(5).write(&path, &self.source.journal.entries()[self.position - 1..]).unwrap();
        let bytes = fs::read(&path).unwrap();
        fs::write(&path, &bytes[..bytes.len() - random.usize(1..100)]).unwrap();
        self.jrnsync(&["catch-up", "damaged.bin"])?;
        self.expected.damaged_at = Some(self.position);
        Ok(())
    }

    fn catch_up_somehow(&mut self, extract: Extract, flags: &[&str], random: &mut Rng) -> Checked {
        let batch_size = format!("--batch-size={}", random.choice([1, 3, 10_000, 10_000]).unwrap());
        let on_error = if random.bool() { "--on-table-error=stale" } else { "--on-table-error=stop" };
        self.catch_up(&[extract], &[flags, &[&batch_size, on_error]].concat())
    }

    pub fn follows_on(&self, index: usize) -> bool {
        self.sequence(index) == self.sequence(index - 1) + 1
    }

    fn sequence(&self, index: usize) -> u64 {
        self.source.journal.entries()[index].sequence
    }
}
