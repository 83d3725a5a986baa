//! A field's default, as far as a map can hold it.

use super::table::{Field, Literal, NO_CCSID, Storage};
use crate::schema::{CodePage, Generated};

/// Leaves in `default` only what suits the field. An error says what the source gives a new row, and the replica not.
pub fn settle(field: &mut Field) -> Result<(), String> {
    let default = field.default.take();
    if field.skip || field.identity {
        return Ok(());
    }
    match (field.generated, &field.storage) {
        (None, _) => {}
        (Some(Generated::Always | Generated::ByDefault), Storage::Timestamp { .. }) => {
            field.default = Some(Literal::Current("TIMESTAMP"));
            return Err("a row change timestamp is set by an insert, and no longer by an update".to_owned());
        }
        _ => return Err("only Db2 can generate its values".to_owned()),
    }
    field.default = default.map(|default| suited(default, field)).transpose()?.flatten();
    Ok(())
}

fn suited(default: Literal, field: &Field) -> Result<Option<Literal>, String> {
    let storage = &field.storage;
    let is_bytes = field.ccsid == Some(NO_CCSID) || matches!(storage, Storage::Binary { .. });
    let fits = match &default {
        Literal::Null => return Ok(field.nullable.then_some(default)),
        Literal::Text(text) if field.ccsid == Some(NO_CCSID) && !storage.is_varying() && text.trim().is_empty() => {
            return Ok(Some(Literal::Blanks));
        }
        Literal::Hex(digits) if storage.is_text() && !is_bytes => {
            let text = decoded(digits, field.ccsid).ok_or_else(|| format!("X'{digits}' is not text of its CCSID"))?;
            return Ok(Some(Literal::Text(text)));
        }
        Literal::Blanks => true,
        Literal::Hex(_) => is_bytes,
        Literal::Text(text) => {
            (storage.is_datetime() || (storage.is_text() && !is_bytes))
                && !text.contains([char::REPLACEMENT_CHARACTER, '\0'])
        }
        Literal::Number(_) => storage.is_number(),
        Literal::Boolean(_) => *storage == Storage::Boolean,
        Literal::Current(_) => storage.current().as_ref() == Some(&default),
        Literal::Other(what) => return Err(format!("it is {what}")),
    };
    if fits { Ok(Some(default)) } else { Err(format!("it is not a constant of the column's type, {storage}")) }
}

fn decoded(digits: &str, ccsid: Option<u32>) -> Option<String> {
    let (page, mut text) = (CodePage::get(ccsid?).filter(|page| page.is_ebcdic())?, vec![]);
    page.decode(&hex::decode(digits).ok()?, &mut text).ok()?;
    String::from_utf8(text).ok()
}
