//! Changes of a data area, which are not under commitment control.

use super::quote::string;
use crate::schema::{Column, TableMap};

/// CL takes a constant of 5,000 characters.
const PIECE: usize = 1000;

/// The CHGDTAARA commands that give the area these bytes in the columns that are `wanted`.
pub fn commands(map: &TableMap, bytes: &[u8], wanted: impl Fn(&Column) -> bool) -> Result<Vec<String>, String> {
    if !map.source.is_plain() {
        return Err("its name cannot stand in a CL command".to_owned());
    }
    let (area, mut commands) = (map.source.untyped(), Vec::new());
    for column in map.columns.iter().filter(|column| !column.skip && wanted(column)) {
        if let Some(value) = map.area_scalar(bytes) {
            let value = if value.is_logical { string(value.text) } else { value.text };
            commands.push(format!("CHGDTAARA DTAARA({area}) VALUE({value})"));
            continue;
        }
        for (start, piece) in column.place.clone().step_by(PIECE).zip(bytes[column.place.clone()].chunks(PIECE)) {
            let (start, length, digits) = (start + 1, piece.len(), hex::encode_upper(piece));
            commands.push(format!("CHGDTAARA DTAARA({area} ({start} {length})) VALUE(X'{digits}')"));
        }
    }
    Ok(commands)
}

/// A compound statement that changes the columns that differ, while they have their `old` bytes. `None` if none does.
pub fn change(map: &TableMap, old: &[u8], new: &[u8]) -> Result<Option<String>, String> {
    let differs = |column: &Column| !column.skip && old[column.place.clone()] != new[column.place.clone()];
    let commands = commands(map, new, differs)?;
    let calls: String = commands.iter().map(|command| format!("CALL QSYS2.QCMDEXC({}); ", string(command))).collect();
    let has_bytes = |column: &Column| {
        let (place, digits) = (&column.place, hex::encode_upper(&old[column.place.clone()]));
        format!("HEX(SUBSTR(DATA_AREA_BINARY_VALUE, {}, {})) = '{digits}'", place.start + 1, place.len())
    };
    let tests = match map.area_scalar(old) {
        Some(value) => format!("DECFLOAT(REPLACE(DATA_AREA_VALUE, ',', '.')) = {}", value.text),
        None => map.columns.iter().filter(|it| differs(it)).map(has_bytes).collect::<Vec<_>>().join(" AND "),
    };
    Ok((!calls.is_empty()).then(|| {
        format!(
            "BEGIN IF EXISTS (SELECT 1 FROM QSYS2.DATA_AREA_INFO WHERE DATA_AREA_LIBRARY = {} AND DATA_AREA_NAME = {} \
             AND {tests}) THEN {calls}END IF; END",
            string(map.source.library),
            string(map.source.name)
        )
    }))
}
