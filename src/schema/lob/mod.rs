//! LOB and XML columns. A record holds only a descriptor of each, and `DISPLAY_JOURNAL` puts the contents after the record.

mod contents;
mod descriptor;

use std::borrow::Cow;

pub use contents::has_lob_run;
use contents::{Lob, Mismatch};
pub(super) use descriptor::{DESCRIPTOR_BYTES, width_at};

use self::descriptor::Descriptor;
use super::column::Column;
use super::encoding::Encoding;
use super::image::{Image, InvalidValue};
use super::table_map::{Field, TableMap};

/// Of all the LOBs of one row, the skipped ones too, since one entry holds them all.
pub const MAX_LOB_BYTES: usize = 16 << 20;
/// With room for the longest record, and a separator for each LOB that it can have.
pub const MAX_ENTRY_DATA: usize = MAX_LOB_BYTES + (64 << 10);
/// What is kept of an entry whose contents are not read. It is above the longest record, 32,766 bytes.
pub const ENTRY_HEAD: usize = 40_000;
/// What the documented export query casts the entry data to. No shorter entry is taken for one that a cast has cut.
pub const SHORTEST_CAST: usize = 8000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LobKind {
    Blob,
    Clob,
    Dbclob,
    Xml,
}

impl LobKind {
    /// As a map or the catalog spells it.
    pub fn named(name: &str) -> Option<Self> {
        let kinds = [("blob", Self::Blob), ("clob", Self::Clob), ("dbclob", Self::Dbclob), ("xml", Self::Xml)];
        kinds.into_iter().find(|(known, _)| name.eq_ignore_ascii_case(known)).map(|(_, kind)| kind)
    }

    /// The bytes of each unit that a descriptor's length counts.
    pub(super) fn unit(self) -> u8 {
        if self == Self::Dbclob { 2 } else { 1 }
    }
}

/// Why a row is refused whose LOBs have so many bytes.
pub fn too_large(bytes: u64) -> String {
    format!("the row's LOBs have {bytes} bytes, and the limit is {} MiB", MAX_LOB_BYTES >> 20)
}

impl Column {
    /// Its kind, if it is a LOB whose contents are replicated.
    pub fn lob(&self) -> Option<LobKind> {
        if let Encoding::Lob { kind, .. } = self.encoding { Some(kind) } else { None }
    }

    fn descriptor(&self, record: &[u8]) -> Option<Descriptor> {
        let unit = match self.encoding {
            Encoding::Lob { kind, .. } => kind.unit(),
            Encoding::Opaque { lob_unit, .. } => lob_unit?,
            _ => return None,
        };
        Descriptor::read(record.get(self.place.clone())?, unit)
    }
}

/// The contents of an image's LOBs, by their columns' positions. They are found when the first is asked for.
#[derive(Default)]
pub(super) struct Contents<'a>(Vec<(usize, &'a [u8])>);

impl<'a> Contents<'a> {
    pub(super) fn of(&mut self, map: &TableMap, image: &Image<'a>, column: usize) -> Result<&'a [u8], InvalidValue> {
        if self.0.is_empty() {
            self.0 = map.find_contents(image, column)?;
        }
        let found = self.0.binary_search_by_key(&column, |&(position, _)| position);
        found.map(|index| self.0[index].1).map_err(|_| map.explain(column, Lack::CutRecord))
    }
}

/// Why an entry does not give a row's contents.
enum Lack {
    Outfile,
    Minimized,
    CutRecord,
    DoubleBytes,
    TooLarge(u64),
    Mismatch { mismatch: Mismatch, found: usize, described: u64 },
}

impl TableMap {
    /// The first column whose contents are replicated.
    pub fn first_lob(&self) -> Option<&Column> {
        self.columns.iter().find(|column| column.lob().is_some())
    }

    /// Whether a field is a LOB that the older map had too, skipped or not. Older rows then have contents of their own,
    /// for which no default may stand in.
    pub fn had_lob(&self, older: &Self, field: &Field) -> bool {
        let lob = field.column.map(|column| &self.columns[column]).filter(|column| column.lob().is_some());
        lob.is_some_and(|lob| older.columns.iter().any(|column| column.name.eq_ignore_ascii_case(&lob.name)))
    }

    /// Whether entry data is a record of the table, followed by what its LOBs account for. A longer record is not.
    pub fn ends_in_lob_contents(&self, data: &[u8]) -> bool {
        let Some((record, rest)) = data.split_at_checked(self.width()) else { return false };
        let lengths = self.columns.iter().filter_map(|column| Some(column.descriptor(record)?.bytes));
        // Where the contents are wanted, decoding says what is wrong with them.
        contents::may_be_of(lengths, rest) || (self.first_lob().is_some() && contents::starts_with_run(rest))
    }

    /// `asked` is the first LOB that the row needs.
    fn find_contents<'a>(&self, image: &Image<'a>, asked: usize) -> Result<Vec<(usize, &'a [u8])>, InvalidValue> {
        if image.nulls.contains(&b'9') {
            return Err(self.explain(asked, Lack::Minimized));
        }
        let (record, rest) =
            image.data.split_at_checked(self.width()).ok_or_else(|| self.explain(asked, Lack::CutRecord))?;
        let (mut positions, mut lobs) = (Vec::new(), Vec::new());
        for (position, column) in self.columns.iter().enumerate() {
            let Some(descriptor) = column.descriptor(record) else { continue };
            let is_null = image.nulls.get(position) == Some(&b'1');
            match column.encoding {
                _ if is_null => {}
                // There the length is 0 too, so the value would pass for empty.
                Encoding::Lob { .. } if descriptor.is_of_outfile && !has_lob_run(rest) => {
                    return Err(self.explain(position, Lack::Outfile));
                }
                Encoding::Lob { page: Some(page), .. } if descriptor.is_double_byte && !page.is_double_byte() => {
                    return Err(self.explain(position, Lack::DoubleBytes));
                }
                _ => {}
            }
            positions.push(position);
            lobs.push(Lob { bytes: descriptor.bytes, is_null });
        }
        let sizes = || lobs.iter().zip(&positions).filter(|(lob, _)| !lob.is_null).map(|(lob, &at)| (lob.bytes, at));
        let described = sizes().map(|(bytes, _)| bytes).sum();
        if described > MAX_LOB_BYTES as u64 {
            return Err(self.explain(sizes().max().map_or(asked, |(_, largest)| largest), Lack::TooLarge(described)));
        }
        match contents::split(&lobs, rest, image.data.len() >= SHORTEST_CAST) {
            Ok(values) => Ok(positions.into_iter().zip(values).collect()),
            Err(mismatch) => {
                let ends = sizes().scan(0, |end, (bytes, at)| {
                    *end += bytes;
                    Some((bytes > 0 && !self.columns[at].skip).then_some((*end, at)))
                });
                // The first that is certainly cut, or else the last.
                let named = ends.flatten().reduce(|one, next| if one.0 > rest.len() as u64 { one } else { next });
                let lack = Lack::Mismatch { mismatch, found: rest.len(), described };
                Err(self.explain(named.map_or(asked, |(_, at)| at), lack))
            }
        }
    }

    #[cold]
    fn explain(&self, column: usize, lack: Lack) -> InvalidValue {
        const EXPORT: &str = "export the entry with all of ENTRY_DATA, which a cast cuts; if it is held already, or \
                              its cycle is open, let the table go stale and `load` it";
        let (cause, way_out): (Cow<_>, _) = match lack {
            Lack::Outfile => (
                "its contents are missing, as in every outfile".into(),
                "read the journal from a CSV export or with `sync --system`, and `load` the table if the entry is held",
            ),
            Lack::Minimized => (
                "the entry is minimized, and it is not known what such an entry holds of a LOB".into(),
                "set MINENTDTA(*NONE) with CHGJRN, then `load` the table",
            ),
            Lack::CutRecord => ("the entry is cut short of its contents".into(), EXPORT),
            Lack::DoubleBytes => (
                "the entry says that it holds double-byte text, and its `ccsid` does not".into(),
                "correct its `type` or its `ccsid`",
            ),
            Lack::TooLarge(bytes) => {
                (too_large(bytes).into(), "shorten the value at the source, then `load` the table")
            }
            Lack::Mismatch { mismatch, found, described } => {
                let (what, way_out) = match mismatch {
                    Mismatch::Short => ("the entry is cut short of its contents", EXPORT),
                    Mismatch::Other => ("its contents do not add up", "compare the map with the table"),
                    Mismatch::Ambiguous => {
                        ("the entry may be cut short, since its Qs can be separators or contents", EXPORT)
                    }
                };
                (
                    format!("{what}: {found} bytes follow the record, and the row's LOBs have {described}").into(),
                    way_out,
                )
            }
        };
        let way_out =
            format!("{way_out}. To replicate the table without its LOBs, give them skip = true in {}", self.file);
        InvalidValue::missing(&self.columns[column], cause, way_out)
    }
}
