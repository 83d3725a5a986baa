//! Stages the replica's own rows, and hashes them by ranges of keys as the host does.

use std::sync::Arc;

use tokio_postgres::types::Type;

use super::key_prefix::Sample;
use super::{Chunks, Loader, STAGED, create_staged};
use crate::error::Error;
use crate::replica::catalog::{self, TableDefinition};
use crate::replica::connect::Connection;
use crate::replica::failure::Failure;
use crate::replica::rows::Binding;
use crate::replica::sql::{column_type, list, literal, table_name, wire_types};
use crate::replica::subscription::Subscription;
use crate::schema::{Field, HashForm, KeyPrefix, RangeHash, RangeHashes, TableMap, ValueType};

/// A staged copy that has the replica's rows. It is a copy of the source only once the ranges that differ are replaced.
pub struct StagedRanges {
    client: Arc<Connection>,
    copy: Binding,
    forms: Vec<HashForm>,
    pub rows: u64,
}

impl StagedRanges {
    /// Whether the replica's table has at least so many rows.
    pub async fn has_rows(subscription: &Subscription, map: &Arc<TableMap>, rows: u64) -> Result<bool, Failure> {
        let client = subscription.client();
        let Some(definition) = catalog::definition(&client, &map.target).await? else { return Ok(false) };
        let table = Binding::new(map.clone(), definition)?.table;
        let query = format!("SELECT count(*) = {rows} FROM (SELECT FROM {table} LIMIT {rows}) t");
        Ok(client.query_typed_one(&query, &[]).await?.try_get(0)?)
    }

    /// A [`Failure::Error`] says why these rows cannot be hashed.
    pub async fn new(subscription: &Subscription, map: &Arc<TableMap>, forms: Vec<HashForm>) -> Result<Self, Failure> {
        let (client, copy) = (subscription.client(), create_staged(subscription, map).await?);
        if let Some(Field { name, .. }) = map.fields.iter().find(|field| !has_own_type(&copy.definition, field)) {
            return Err(Error::usage(format!("the replica's column {name} has another type than its map gives")).into());
        }
        if !client.query_typed_one("SELECT current_setting('server_encoding') = 'UTF8'", &[]).await?.try_get(0)? {
            return Err(Error::usage("the replica's encoding is not UTF8").into());
        }
        let table = table_name(&map.target);
        let fill = format!("INSERT INTO {STAGED} SELECT {} FROM {table}", copy.column_list());
        Ok(Self { rows: client.execute_typed(&fill, &[]).await?, client, copy, forms })
    }

    /// Takes the first key field that divides the rows well, or else the one that does it best.
    pub async fn choose_prefix(&self) -> Result<KeyPrefix, Failure> {
        let (percent, mut choices) = ((100.0 * Sample::ROWS as f64 / self.rows as f64).min(100.0), Vec::new());
        for &field in self.copy.map.key.iter().filter(|&&field| self.forms[field] != HashForm::Member) {
            let value = self.prefix(KeyPrefix { field, bytes: KeyPrefix::LONGEST });
            let query = format!("SELECT {value} FROM {STAGED} TABLESAMPLE BERNOULLI ({percent}) REPEATABLE (0)");
            let rows = self.client.query_typed(&query, &[]).await?;
            let sample = Sample::new(rows.iter().map(|row| row.try_get(0)).collect::<Result<_, _>>()?, self.rows);
            let prefix = KeyPrefix { field, bytes: sample.prefix_length() };
            if sample.divides_well(prefix.bytes) {
                return Ok(prefix);
            }
            choices.push((sample.largest_range(prefix.bytes), prefix));
        }
        let best = choices.into_iter().min_by_key(|(largest, _)| *largest).map(|(_, prefix)| prefix);
        Ok(best.ok_or_else(|| Error::usage("its key cannot be divided into ranges"))?)
    }

    pub async fn hashes(&self, prefix: KeyPrefix) -> Result<RangeHashes, Failure> {
        let fields = list((0..self.forms.len()).map(|field| self.text(field)), ", ");
        let row = utf8(&format!("array_to_string(ARRAY[{fields}], chr({}))", HashForm::SEPARATOR));
        let objections = (0..self.forms.len()).flat_map(|field| objections(self.copy.column(field), self.forms[field]));
        let query = format!(
            "SELECT {}, count(*), sum(('x' || encode(substring(sha256({row}) FOR 8), 'hex'))::bit(64)::int8)::text,
                    bool_or(({}) IS TRUE)
             FROM {STAGED} GROUP BY 1 LIMIT {}",
            self.range(prefix),
            list(objections.chain(["false".to_owned()]), " OR "),
            KeyPrefix::MOST_RANGES + 1,
        );
        let rows = self.client.query_typed(&query, &[]).await?;
        if rows.len() > KeyPrefix::MOST_RANGES {
            return Err(Error::usage("the replica has too many ranges of its keys").into());
        }
        let mut hashes = RangeHashes::new();
        for row in rows {
            let (sum, is_ambiguous): (&str, bool) = (row.try_get(2)?, row.try_get(3)?);
            let (rows, sum) = (row.try_get::<_, i64>(1)?.cast_unsigned(), sum.parse().ok().filter(|_| !is_ambiguous));
            hashes.insert(row.try_get(0)?, RangeHash { rows, sum });
        }
        Ok(hashes)
    }

    pub async fn delete(&mut self, prefix: KeyPrefix, ranges: &[&str]) -> Result<(), Failure> {
        if !ranges.is_empty() {
            let sql = format!("DELETE FROM {STAGED} WHERE {} IN (SELECT unnest($1))", self.range(prefix));
            self.rows -= self.client.execute_typed(&sql, &[(&ranges, Type::TEXT_ARRAY)]).await?;
        }
        Ok(())
    }

    /// Adds the source's rows of the ranges that differ.
    pub async fn complete(self, subscription: &Subscription, chunks: &mut impl Chunks) -> Result<Loader, Failure> {
        Loader::fill_staged(subscription, self.copy, chunks).await
    }

    fn range(&self, prefix: KeyPrefix) -> String {
        format!("upper(encode({}, 'hex'))", self.prefix(prefix))
    }

    fn prefix(&self, prefix: KeyPrefix) -> String {
        format!("substring({} FOR {})", utf8(&self.text(prefix.field)), prefix.bytes)
    }

    fn text(&self, field: usize) -> String {
        format!("coalesce('1' || {}, '0')", spelled(self.copy.column(field), self.forms[field]))
    }
}

fn has_own_type(table: &TableDefinition, field: &Field) -> bool {
    table.column(&field.name).is_some_and(|column| match field.value_type {
        ValueType::Text => matches!(column.base.as_str(), "text" | "varchar"),
        // With another scale, it could have digits that the hash leaves out.
        ValueType::Numeric(_) => column.declared == column_type(field.value_type),
        other => column.base == wire_types(other).0.name(),
    })
}

/// The text's bytes, with NUL in place of the symbol that stands for it.
fn utf8(text: &str) -> String {
    let (symbol, nul) = (literal(r"\342\220\200"), literal(r"\000"));
    format!("decode(replace(encode(convert_to({text}, 'UTF8'), 'escape'), {symbol}, {nul}), 'escape')")
}

fn spelled(column: &str, form: HashForm) -> String {
    let hex = |bytes: &str| format!("upper(encode({bytes}, 'hex'))");
    // A number that is too long comes out as ###, which is no hex.
    let unscaled = |digits: u8, scale: u8| {
        format!("to_char(abs({column}::numeric) * 1e{scale}, 'FM{}')", "0".repeat(digits.into()))
    };
    let sign = format!("CASE WHEN {column} < 0 THEN 'D' ELSE 'F' END");
    match form {
        HashForm::Text { .. } | HashForm::Member => column.to_owned(),
        HashForm::Bytes { .. } => hex(column),
        HashForm::Packed { digits, scale } => {
            format!("'{}' || {} || {sign}", if digits.is_multiple_of(2) { "0" } else { "" }, unscaled(digits, scale))
        }
        HashForm::Zoned { digits, scale } => format!(
            "overlay('F' || array_to_string(string_to_array({}, NULL), 'F') PLACING {sign} FROM {})",
            unscaled(digits, scale),
            2 * usize::from(digits) - 1
        ),
        HashForm::Integer { width } => hex(&format!("int{width}send({column})")),
        HashForm::RecordNumber => hex(&format!("int8send({column})")),
        HashForm::Boolean => format!("upper({column}::text)"),
        HashForm::Date => format!("{column}::text"),
        HashForm::Time => format!("replace({column}::text, ':', '.')"),
        HashForm::Timestamp => format!("to_char({column}, 'YYYY-MM-DD-HH24.MI.SS.US')"),
    }
}

/// Conditions under which a value is spelled as another one on the host could be.
fn objections(column: &str, form: HashForm) -> Vec<String> {
    match form {
        HashForm::Text { .. } | HashForm::Member => {
            // Db2 puts one of these for any character that it cannot convert.
            let substitutes = [HashForm::SEPARATOR.into(), char::REPLACEMENT_CHARACTER];
            let substitutes = substitutes.map(|letter| format!("strpos({column}, chr({})) > 0", u32::from(letter)));
            // Db2 may leave a double-byte blank that the map cuts.
            let padding = form.padding().iter().map(|blank| format!("right({column}, 1) = {}", literal(blank)));
            substitutes.into_iter().chain(padding).collect()
        }
        // `to_char` drops the era, and gives NULL for infinity.
        HashForm::Timestamp => vec![format!("{column} < '0001-01-01' OR NOT isfinite({column})")],
        _ => Vec::new(),
    }
}
