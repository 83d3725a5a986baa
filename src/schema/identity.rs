//! The numbers in an identity column, and in `_rrn`.

use super::image::Image;
use super::row::{Cell, cells};
use super::table_map::{Field, TableMap};
use super::value::ValueType;

impl TableMap {
    /// The fields that get a generator at promotion.
    pub fn identities(&self) -> impl Iterator<Item = &Field> {
        self.fields.iter().filter(|field| field.identity)
    }

    /// A field's name at the source, which a new `target` does not change.
    pub fn source_name(&self, field: &Field) -> String {
        field.column.map_or_else(|| field.name.clone(), |column| self.columns[column].name.to_uppercase())
    }

    /// `None` if the image has no valid whole number there. `scratch` saves an allocation.
    pub fn decode_number(&self, field: &Field, image: &Image, scratch: &mut Vec<u8>) -> Option<i128> {
        scratch.clear();
        self.decode_field(field, image, &mut Default::default(), scratch, drop).ok()?;
        let Cell::Value(value) = cells(scratch).next()? else { return None };
        match field.value_type {
            ValueType::SmallInt => Some(i16::from_be_bytes(value.try_into().ok()?).into()),
            ValueType::Integer => Some(i32::from_be_bytes(value.try_into().ok()?).into()),
            ValueType::BigInt => Some(i64::from_be_bytes(value.try_into().ok()?).into()),
            other => other.render(value).parse().ok(),
        }
    }
}

impl Field {
    /// The highest number that the catalog says the source may have given.
    pub fn last_in_catalog(&self) -> Option<i128> {
        self.next_value?.checked_sub(1)
    }
}
