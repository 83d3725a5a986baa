//! Extracts after their first pass, and what that pass shows when compared with the maps.

use std::sync::Arc;

use hashbrown::HashSet;

use crate::error::{Error, Result};
use crate::journal::{Entry, Position, Unreadable};
use crate::name::ObjectName;
use crate::parallel;
use crate::reader::{History, Merge, Part, Plan, Reader, Survey};
use crate::schema::{Maps, TableMap};
use crate::source::Extract;

/// With several each, the threads end together. The survey of each takes memory for all its tables.
const RANGES: u64 = 24;

#[derive(Clone)]
pub struct Input {
    pub extract: Extract,
    pub survey: Arc<Survey>,
}

impl Input {
    /// Reads every header, so it blocks.
    pub fn survey(extract: Extract) -> Result<Self> {
        if let Some(doubt) = extract.doubt() {
            tracing::warn!("{doubt}");
        }
        let survey = match survey_ranges(&extract, extract.threads()) {
            Some(survey) => survey,
            None => Survey::of(extract.name(), extract.entries()?)?,
        };
        Ok(Self { extract, survey: Arc::new(survey) })
    }
}

/// The replica waits for the survey, so the cores share the file. If anything is amiss, a survey from the start finds out
/// what and where.
fn survey_ranges(extract: &Extract, threads: usize) -> Option<Survey> {
    let ranges = (threads > 1).then(|| extract.ranges(RANGES))??;
    let mut surveys = parallel::map(ranges, threads, |range| Survey::of(extract.name(), range).ok()).into_iter();
    let first = surveys.next()??;
    surveys.try_fold(first, |all, next| all.join(next?))
}

pub fn plan(history: History, inputs: &[Input], maps: &Maps) -> Plan {
    let surveys: Vec<_> = inputs.iter().map(|input| input.survey.clone()).collect();
    Plan::new(history, &surveys, |table| maps.get(table).is_some())
}

pub fn merge(plan: &Plan, inputs: &[Input]) -> Merge {
    let extracts: Vec<_> = inputs.iter().map(|input| input.extract.clone()).collect();
    Merge::new(plan, move |index| extracts[index].read_ahead())
}

/// The first entry past the replica's position.
pub fn first_new(plan: &Plan, inputs: &[Input]) -> Result<Option<Position>> {
    let mut merge = merge(plan, inputs);
    while let Some((part, entry)) = merge.next()? {
        if plan.is_new(part.at(entry.sequence)) {
            return Ok(Some(part.at(entry.sequence)));
        }
    }
    Ok(None)
}

/// Refuses extracts that start after an entry that an earlier run saw and left. That hole is known to hold entries.
pub fn check_resumes(plan: &Plan, left: Position) -> Result<()> {
    match plan.new_parts().min_by_key(|part| part.first()) {
        Some(part) if plan.is_new(left) && part.first() > left => Err(Error::refused(format!(
            "{}: it starts at entry {}, but an earlier run ended before entry {}, which is still to be applied. Give \
             that run's extracts too. If they are gone for good, --allow-gap goes on, and leaves every table unproven",
            part.name(),
            part.first().sequence,
            left.sequence
        ))),
        _ => Ok(()),
    }
}

pub const LACKS_DATA_AREAS: &str = "data areas are mapped, but no extract has had an entry of one, and sequence numbers \
    are left out. Unless JRNCDE or JOURNAL_CODES has E, their changes go unseen: add it, and `verify` them";

pub fn may_lack_data_areas(plan: &Plan, inputs: &[Input], maps: &Maps) -> bool {
    maps.iter().any(|map| map.source.is_data_area())
        && !inputs.iter().any(|input| input.extract.is_live())
        && plan.may_lack_data_areas()
}

/// The tables with an ALTER that is known and not yet applied.
pub fn altered_tables(plan: &Plan, reader: &Reader) -> HashSet<ObjectName> {
    let mut altered: HashSet<_> = reader.altered_tables().collect();
    for part in plan.new_parts() {
        let is_ahead = |sequence: Option<u64>| sequence.is_some_and(|sequence| plan.is_new(part.at(sequence)));
        altered.extend(
            part.segment().tables.iter().filter(|(_, facts)| is_ahead(facts.last_alter)).map(|(&table, _)| table),
        );
    }
    altered
}

/// Refuses a part whose slots are too small for a table's new entries, or that lacks their LOBs. Around an ALTER, either
/// of a table's two layouts may be the one in use, so the less demanding one counts.
pub fn check_room(plan: &Plan, part: &Part, extract: &Extract, layouts: [&TableMap; 2]) -> Result<()> {
    let (table, name) = (layouts[0].source, part.name());
    let Some(facts) = part.segment().tables.get(&table) else { return Ok(()) };
    let new = |sequence: Option<u64>| sequence.filter(|&sequence| plan.is_new(part.at(sequence)));
    let least = |need: fn(&TableMap) -> usize| need(layouts[0]).min(need(layouts[1]));
    let refuse =
        |sequence: u64, cause: String| Err(Error::refused(format!("{name}: entry {sequence} of {table} {cause}")));
    if let Some(sequence) = new(facts.last_cut_change) {
        let needed = Entry::SUBTYPE_OFFSET + 1;
        return refuse(
            sequence,
            format!(
                "is a D CG cut short of the byte that tells a clear from an ALTER. Extract again with an ENTDTALEN of at least {needed}"
            ),
        );
    }
    if let Some((sequence, needed)) = facts.last_cut_value.filter(|&(sequence, _)| new(Some(sequence)).is_some()) {
        return refuse(sequence, Unreadable::Cut(needed).to_string());
    }
    let Some(sequence) = new(facts.last_image) else { return Ok(()) };
    // Images that end before the LOB does are from before the ALTER that adds it.
    if let Some(lob) = layouts[0].first_lob().filter(|lob| extract.is_outfile() && facts.longest_image >= lob.place.end)
    {
        return refuse(
            sequence,
            format!(
                "lacks the contents of {}, since an outfile carries no LOB. Read the journal from a CSV export, whose \
                 query `status` prints, or with `sync --system`; or give the table's LOBs skip = true in {}",
                lob.name, layouts[0].file
            ),
        );
    }
    let width = least(TableMap::needed_width);
    if let Some(room) = extract.data_room().filter(|&room| facts.longest_image == room && room < width) {
        return refuse(
            sequence,
            format!(
                "fills the {room} bytes that the extract has for an image, but {} describes {width}. Extract again with \
             an ENTDTALEN of at least {width}, or correct the map",
                layouts[0].file
            ),
        );
    }
    let needed = if facts.minimized { least(|map| map.columns.len()) } else { least(TableMap::needed_indicators) };
    match extract.indicator_room().filter(|&room| room < needed) {
        Some(room) => refuse(
            sequence,
            format!(
                "needs null indicators for {needed} columns, and the extract has room for {room}. {}",
                extract.indicator_advice()
            ),
        ),
        None => Ok(()),
    }
}
