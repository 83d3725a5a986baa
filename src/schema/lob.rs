//! The contents of LOBs, which `DISPLAY_JOURNAL` puts after the record, each behind a run of Qs.

use super::encoding::Encoding;
use super::table_map::TableMap;

const RUN: usize = 16;
/// A run of 15 has been reported too.
const SHORTEST_RUN: usize = RUN - 1;

impl TableMap {
    /// Whether entry data is a record of the table, followed by what its LOBs account for. A longer record is not.
    pub fn ends_in_lob_contents(&self, data: &[u8]) -> bool {
        let Some((record, rest)) = data.split_at_checked(self.width()) else { return false };
        let lengths = self.columns.iter().filter_map(|column| match column.encoding {
            Encoding::Opaque { lob_unit: Some(unit), .. } => contents_length(&record[column.place.clone()], unit),
            _ => None,
        });
        let (runs, contents) = lengths.fold((0, 0), |(runs, contents), length| (runs + RUN as u64, contents + length));
        // An export's cast may have cut the contents, so after a run they can be shorter.
        let most = rest.len() as u64 <= runs + contents;
        runs > 0 && (rest.len() as u64 == contents || (most && rest.get(..SHORTEST_RUN).is_some_and(is_run)))
    }
}

/// Whether entry data has the run of Qs that comes before a LOB's contents.
pub fn has_lob_run(data: &[u8]) -> bool {
    data.windows(SHORTEST_RUN).any(is_run)
}

/// Qs in EBCDIC or in ASCII.
fn is_run(bytes: &[u8]) -> bool {
    bytes.iter().all(|byte| matches!(byte, 0xD8 | b'Q'))
}

/// A LOB's field ends in a byte that is 1 for double-byte text, the length, 8 zeros and a pointer of 16.
fn contents_length(field: &[u8], unit: u8) -> Option<u64> {
    let &[double, a, b, c, d, ..] = field.last_chunk::<29>()?;
    Some(u64::from(u32::from_be_bytes([a, b, c, d])) * u64::from(if double == 1 { 2 } else { unit }))
}
