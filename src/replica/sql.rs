//! Names, literals and parameters as PostgreSQL takes them.

use std::error::Error;

use bytes::BytesMut;
pub use postgres_protocol::escape::{escape_identifier as identifier, escape_literal as literal};
use sha2::{Digest, Sha256};
use tokio_postgres::types::{IsNull, ToSql, Type, to_sql_checked};

use crate::schema::row::{Cell, cells};
use crate::schema::{TableMap, TargetTable, ValueType};

pub fn table_name(table: &TargetTable) -> String {
    format!("{}.{}", identifier(&table.schema), identifier(&table.table))
}

pub fn list(items: impl IntoIterator<Item = String>, separator: &str) -> String {
    items.into_iter().collect::<Vec<_>>().join(separator)
}

/// The advisory lock for one purpose and name. Releases that run side by side must agree on it.
pub fn lock_key(purpose: &str, name: &str) -> i64 {
    let digest = Sha256::digest(format!("jrnsync {purpose} {name}"));
    digest.iter().take(7).fold(0, |key, &byte| key << 8 | i64::from(byte))
}

/// The type of a value on the wire, and that of an array of them.
pub fn wire_types(value_type: ValueType) -> (Type, Type) {
    match value_type {
        ValueType::Text => (Type::TEXT, Type::TEXT_ARRAY),
        ValueType::Bytea => (Type::BYTEA, Type::BYTEA_ARRAY),
        ValueType::SmallInt => (Type::INT2, Type::INT2_ARRAY),
        ValueType::Integer => (Type::INT4, Type::INT4_ARRAY),
        ValueType::BigInt => (Type::INT8, Type::INT8_ARRAY),
        ValueType::Numeric(_) => (Type::NUMERIC, Type::NUMERIC_ARRAY),
        ValueType::Real => (Type::FLOAT4, Type::FLOAT4_ARRAY),
        ValueType::Double => (Type::FLOAT8, Type::FLOAT8_ARRAY),
        ValueType::Boolean => (Type::BOOL, Type::BOOL_ARRAY),
        ValueType::Date => (Type::DATE, Type::DATE_ARRAY),
        ValueType::Time => (Type::TIME, Type::TIME_ARRAY),
        ValueType::Timestamp => (Type::TIMESTAMP, Type::TIMESTAMP_ARRAY),
    }
}

/// The type of a column that jrnsync creates.
pub fn column_type(value_type: ValueType) -> String {
    match value_type {
        ValueType::Numeric(Some((precision, scale))) => format!("numeric({precision},{scale})"),
        other => wire_types(other).0.name().to_owned(),
    }
}

/// A parameter that is already in its binary form.
#[derive(Debug)]
pub struct Binary<'a>(pub Cell<'a>);

impl ToSql for Binary<'_> {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Result<IsNull, Box<dyn Error + Sync + Send>> {
        let Cell::Value(value) = self.0 else { return Ok(IsNull::Yes) };
        out.extend_from_slice(value);
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

/// Rows turned into one array parameter a column, for `unnest`.
pub fn arrays<'a>(types: &[ValueType], rows: &[&'a [u8]]) -> Vec<(Vec<Binary<'a>>, Type)> {
    let mut columns: Vec<_> = types.iter().map(|&kind| (Vec::with_capacity(rows.len()), wire_types(kind).1)).collect();
    for row in rows {
        cells(row).zip(&mut columns).for_each(|(cell, (column, _))| column.push(Binary(cell)));
    }
    columns
}

/// Typed parameters in the form that `execute_typed` and `query_typed` take.
pub fn borrowed<T: ToSql + Sync>(parameters: &[(T, Type)]) -> Vec<(&(dyn ToSql + Sync), Type)> {
    parameters.iter().map(|(value, kind)| (value as _, kind.clone())).collect()
}

pub fn names(map: &TableMap, fields: &[usize]) -> String {
    list(fields.iter().map(|&field| identifier(&map.fields[field].name)), ", ")
}
