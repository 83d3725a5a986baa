//! Reads the parts of a plan as one stream in journal order. Where extracts overlap, each entry comes once.

use std::collections::VecDeque;

use super::plan::{Part, Plan};
use crate::error::{Error, Result};
use crate::journal::{Entries, Entry, Position};

/// Each extract that is being read holds a file and its buffers.
const MAX_AT_ONCE: usize = 400;

type Opener = Box<dyn Fn(usize) -> Result<Box<dyn Entries>> + Send>;

pub struct Merge {
    open: Opener,
    /// Opened only when the stream reaches their first entry.
    waiting: VecDeque<Part>,
    reading: Vec<Cursor>,
    given: Option<Position>,
}

struct Cursor {
    part: Part,
    entries: Box<dyn Entries>,
    entry: Entry,
    left: u64,
}

impl Merge {
    /// `open` starts reading the extract with the given index.
    pub fn new(plan: &Plan, open: impl Fn(usize) -> Result<Box<dyn Entries>> + Send + 'static) -> Self {
        Self { open: Box::new(open), waiting: plan.parts().iter().cloned().collect(), reading: Vec::new(), given: None }
    }

    /// Goes on in each extract from where an earlier stream stopped, and so leaves out what that one had passed.
    pub fn continue_from(&mut self, earlier: Self) {
        for cursor in earlier.reading {
            // Opening fails for a file that was overwritten, which the old cursor would not notice.
            let is_same = |part: &Part| part.is_same_as(&cursor.part) && (self.open)(part.extract).is_ok();
            if let Some(part) = self.waiting.iter().position(is_same).and_then(|index| self.waiting.remove(index)) {
                self.reading.push(Cursor { part, ..cursor });
            }
        }
    }

    pub fn next(&mut self) -> Result<Option<(&Part, &Entry)>> {
        let mut index = 0;
        while let Some(cursor) = self.reading.get_mut(index) {
            if Some(cursor.position()) != self.given || cursor.advance()? {
                index += 1;
            } else {
                self.reading.remove(index);
            }
        }
        let mut lowest = self.reading.iter().map(Cursor::position).min();
        while let Some(part) = self.waiting.pop_front_if(|part| lowest.is_none_or(|lowest| part.first() <= lowest)) {
            if self.reading.len() == MAX_AT_ONCE {
                return Err(Error::usage(format!(
                    "{}: more than {MAX_AT_ONCE} extracts overlap there. Extract the whole journal into one",
                    part.name()
                )));
            }
            lowest = Some(part.first());
            self.reading.push(Cursor::open((self.open)(part.extract)?, part)?);
        }
        self.given = lowest;
        if let [only] = &self.reading[..] {
            return Ok(Some((&only.part, &only.entry)));
        }
        // Of two copies of an entry, take the one whose format has more fields, and then the one that is cut less.
        let copies = self.reading.iter().filter(|cursor| Some(cursor.position()) == lowest);
        let richest = copies.clone().max_by_key(|Cursor { entry, .. }| {
            (entry.receiver.known().is_some(), entry.ignore_on_apply.is_some(), !entry.padded, entry.data.len())
        });
        if let Some(richest) = richest {
            copies.into_iter().try_for_each(|copy| copy.confirm(richest))?;
        }
        Ok(richest.map(|cursor| (&cursor.part, &cursor.entry)))
    }
}

impl Cursor {
    fn open(entries: Box<dyn Entries>, part: Part) -> Result<Self> {
        let (offset, left) = (part.segment().offset, part.segment().entries - 1);
        let mut cursor = Self { part, entries, entry: Entry::default(), left };
        for _ in 0..=offset {
            if !cursor.entries.read(&mut cursor.entry)? {
                return Err(cursor.changed());
            }
        }
        if cursor.position() == cursor.part.first() { Ok(cursor) } else { Err(cursor.changed()) }
    }

    fn position(&self) -> Position {
        self.part.at(self.entry.sequence)
    }

    fn advance(&mut self) -> Result<bool> {
        let Some(left) = self.left.checked_sub(1) else { return Ok(false) };
        self.left = left;
        let before = self.entry.sequence;
        let sound = self.entries.read(&mut self.entry)? && self.entry.sequence > before;
        if sound { Ok(true) } else { Err(self.changed()) }
    }

    /// Checks that two entries with one position are the same entry. Two journals, or two numberings, can agree in
    /// number and time, and dropping one entry as a copy would then lose work.
    fn confirm(&self, other: &Self) -> Result<()> {
        let identity = |entry: &Entry| (entry.kind, entry.cycle, entry.table);
        if identity(&self.entry) == identity(&other.entry) {
            return Ok(());
        }
        Err(Error::halted(format!(
            "{} and {} hold different entries with the number {}. Give each journal its own --subscription; if the \
             numbers restart, extract with OUTFILFMT(*TYPE5) and J entries",
            self.part.name(),
            other.part.name(),
            self.entry.sequence
        )))
    }

    fn changed(&self) -> Error {
        Error::halted(format!("{}: the file changed while it was read. Run again once it is whole", self.part.name()))
    }
}
