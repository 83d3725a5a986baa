//! `inspect`: extracts read as a catch-up reads them, with no replica at the end.

mod changes;
mod listing;
mod outcomes;
mod reverse;
mod undo;

use std::sync::Arc;

pub use changes::Change;
pub use listing::{FileSummary, Filter, Listing, Place, table_of};
pub use outcomes::CycleOutcome;
pub use undo::{ScriptLine, undo};

use crate::error::Result;
use crate::journal::{Entry, Position};
use crate::reader::{History, Merge, Outcome, Plan, Reader, ReaderState, Spill, Survey};
use crate::source::Extract;

/// What open cycles may hold in memory before they spill.
const OPEN_CYCLE_BYTES: usize = 8 << 20;

fn plan(extracts: &[Extract]) -> Result<Plan> {
    let survey = |extract: &Extract| Ok(Arc::new(Survey::of(extract.name(), extract.entries()?)?));
    let surveys = extracts.iter().map(survey).collect::<Result<Vec<_>>>()?;
    Ok(Plan::new(History::default(), &surveys, |_| false))
}

/// Gives the entries of the wanted cycles to a reader, once each and in journal order, and visits what it makes of them.
fn read_cycles(
    plan: &Plan,
    extracts: Vec<Extract>,
    is_wanted: impl Fn(u64) -> bool,
    mut visit: impl FnMut(Position, &Entry, Outcome<'_>) -> Result<()>,
) -> Result<()> {
    let spill = Spill::new(std::env::temp_dir(), OPEN_CYCLE_BYTES);
    let mut reader = Reader::resume(ReaderState::default(), Vec::new(), spill)?;
    let mut merge = Merge::new(plan, move |index| extracts[index].entries());
    while let Some((part, entry)) = merge.next()? {
        if is_wanted(entry.cycle) {
            let position = part.at(entry.sequence);
            visit(position, entry, reader.read(position, entry)?)?;
        }
    }
    Ok(())
}
