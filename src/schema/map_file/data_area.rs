//! What sets the map of a data area apart.

use super::record::Record;
use super::section::{Parsed, Section};
use crate::name::ObjectName;
use crate::schema::encoding::Encoding;
use crate::schema::table_map::TableMap;
use crate::schema::value::ValueType;

const MAX_LENGTH: usize = 2000;

/// The source, as the kind of object that `type` says.
pub(super) fn typed(map: &Section, source: ObjectName) -> Parsed<ObjectName> {
    match map.get("type").map(|kind| kind.choice(&[("file", false), ("data-area", true)])).transpose()? {
        Some(true) => Ok(source.data_area()),
        Some(false) if source.is_data_area() => Err(map.mistake("`source` names a data area: remove `type`")),
        _ => Ok(source),
    }
}

impl Record {
    /// Checks that the columns can lie over a data area, and adds the field for its bytes.
    pub(super) fn add_area_bytes(&mut self, map: &Section) -> Parsed<()> {
        if let Some((key, setting)) = ["key", "members"].into_iter().find_map(|key| Some((key, map.get(key)?))) {
            return Err(setting.mistake(format!("a data area is one row, and has no `{key}`: remove it")));
        }
        if let Some(column) =
            self.columns.iter().find(|column| matches!(column.encoding, Encoding::Lob { .. } | Encoding::Opaque { .. }))
        {
            return Err(map
                .mistake(format!("column {}: a data area cannot hold its type: make it binary(LENGTH)", column.name)));
        }
        // No second row is ever numbered.
        self.fields.iter_mut().filter(|field| field.column.is_none()).for_each(|rrn| rrn.identity = false);
        match self.columns.last().map_or(0, |last| last.place.end) {
            ..=MAX_LENGTH => self.add_own_field(map, TableMap::AREA_BYTES, ValueType::Bytea).map(drop),
            width => Err(map.mistake(format!(
                "the columns take {width} bytes, and a data area has at most {MAX_LENGTH}: correct their types"
            ))),
        }
    }
}
