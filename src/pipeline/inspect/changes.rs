//! Row entries as changes: which state of a row each shows, and its values.

use hashbrown::HashMap;

use crate::journal::{Entry, EntryType, Minimized};
use crate::name::{Name, ObjectName};
use crate::schema::{ENTRY_HEAD, Image, InvalidValue, SourceRow, TableMap};
use crate::transformer::fitting_value;

/// Before-images that wait for their after-image. More than this are ones whose after-image was filtered out.
const MAX_WAITING: usize = 1000;
/// Those with the contents of LOBs are bounded by their bytes.
const MAX_WAITING_BYTES: usize = 64 << 20;

/// The error says why the entry has no row to show.
pub fn decode<'a>(map: &'a TableMap, entry: &Entry) -> Result<SourceRow<'a>, String> {
    let length = entry.data.len();
    if !entry.has_image() {
        return Err("the entry has no image; journal the file with IMAGES(*BOTH)".to_owned());
    } else if entry.minimized == Minimized::File {
        return Err("the entry is minimized by MINENTDTA(*FILE), which cannot be decoded".to_owned());
    } else if !map.fits(length, entry.padded) && !map.ends_in_lob_contents(&entry.data) {
        let width = map.width();
        return Err(format!("the image has {length} bytes and the map {width}; check the map and ENTDTALEN"));
    } else if entry.nulls.len() < map.needed_indicators() {
        let (found, needed) = (entry.nulls.len(), map.needed_indicators());
        return Err(format!("the entry has {found} null indicators and the map needs {needed}; check NULLINDLEN"));
    }
    let image = Image { data: &entry.data, nulls: &entry.nulls, member: entry.member, rrn: entry.rrn };
    SourceRow::decode(map, &image).map_err(|invalid| invalid.to_string())
}

/// The columns that lie wholly within a data area's value. An entry alone does not tell the others.
fn decode_area<'a>(map: &'a TableMap, entry: &Entry) -> Result<SourceRow<'a>, String> {
    let value = fitting_value(map, entry)?;
    let is_carried = |place: &std::ops::Range<usize>| value.start <= place.start && place.end <= value.end();
    let nulls: Vec<_> = map.columns.iter().map(|column| if is_carried(&column.place) { b'0' } else { b'9' }).collect();
    if !nulls.contains(&b'0') {
        let (first, last, bytes) = (value.start + 1, value.end(), hex::encode_upper(&value.bytes));
        return Err(format!("the entry has no whole column, only positions {first} to {last} (hex {bytes})"));
    }
    let data = [vec![0; value.start], value.bytes].concat();
    let image = Image { data: &data, nulls: &nulls, member: entry.member, rrn: TableMap::AREA_RRN };
    SourceRow::decode(map, &image).map_err(|invalid| invalid.to_string())
}

/// Which state of a row an entry shows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    /// Before an update, whose second half follows.
    Updating,
    Deleted,
    /// After an update or, for an undo entry with no first half, after an insert.
    Updated,
    Inserted,
}

impl Side {
    pub fn of(kind: EntryType) -> Option<Self> {
        match kind {
            EntryType::UB | EntryType::BR => Some(Self::Updating),
            EntryType::DL | EntryType::DR => Some(Self::Deleted),
            EntryType::UP | EntryType::UR => Some(Self::Updated),
            EntryType::PT | EntryType::PX => Some(Self::Inserted),
            _ => None,
        }
    }
}

/// What pairs the two halves of an update.
pub type RowId = (ObjectName, Name, u64);

pub fn row_id(entry: &Entry) -> RowId {
    (entry.table, entry.member, entry.rrn)
}

/// The first halves of updates, each until its second half comes.
#[derive(Default)]
pub struct BeforeImages(HashMap<RowId, Entry>);

impl BeforeImages {
    /// Takes the next entry. Returns its before-image, if it is the second half of an update.
    pub fn pair(&mut self, entry: &Entry) -> Option<Entry> {
        let side = Side::of(entry.kind)?;
        let before = self.0.remove(&row_id(entry));
        if side == Side::Updating {
            let bytes = || self.0.values().map(|waiting| waiting.data.len()).sum::<usize>();
            if self.0.len() >= MAX_WAITING || (entry.data.len() > ENTRY_HEAD && bytes() > MAX_WAITING_BYTES) {
                self.0.clear();
            }
            self.0.insert(row_id(entry), entry.clone());
        }
        before.filter(|_| side == Side::Updated)
    }
}

/// What one entry shows of a row. The second half of an update has both rows.
#[derive(Default)]
pub struct Change<'a> {
    pub before: Option<SourceRow<'a>>,
    pub after: Option<SourceRow<'a>>,
    pub problems: Vec<String>,
}

impl<'a> Change<'a> {
    /// `None` unless the entry changes a row.
    pub(super) fn of(map: &'a TableMap, entry: &Entry, before: Option<Entry>) -> Option<Self> {
        let (side, row) = match entry.kind {
            EntryType::EA | EntryType::EE => (Side::Inserted, decode_area(map, entry)),
            EntryType::EB => (Side::Updating, decode_area(map, entry)),
            kind => (Side::of(kind)?, decode(map, entry)),
        };
        let row = match row {
            Ok(row) => row,
            Err(problem) => return Some(Self { problems: vec![problem], ..Self::default() }),
        };
        let problems = row.invalid_values.iter().map(InvalidValue::to_string).collect();
        let (before, after) = match side {
            Side::Updating | Side::Deleted => (Some(row), None),
            Side::Updated | Side::Inserted => (before.and_then(|before| decode(map, &before).ok()), Some(row)),
        };
        Some(Self { before, after, problems })
    }
}
