//! Has the host hash a table's committed rows, by ranges of keys.

use sha2::{Digest, Sha256};

use super::failures::garbled;
use super::host::Host;
use super::record::place;
use super::row::Row;
use super::table::{END, TableCopy};
use crate::db2::quote::{identifier, string};
use crate::error::{Error, Result};
use crate::name::Name;
use crate::schema::{CodePage, HashForm, KeyPrefix, RangeHash, RangeHashes};

/// A longer string than 32,740 bytes can only be a LOB.
const MAX_HASHED_BYTES: usize = 32_000;
/// Room for a boolean, a date, a time, a record number or a member's name.
const SHORT: usize = 40;
/// The host is silent while it goes through a table, so so many rows earn it one more `--source-timeout`.
const ROWS_PER_TIMEOUT: u64 = 1_000_000;
const NO_CCSID: u32 = 65535;

/// The queries for one table.
pub struct RangeQuery {
    /// `None` for the member's name.
    fields: Vec<Option<HashedField>>,
    timeouts: u32,
}

struct HashedField {
    /// An expression that gives its bytes.
    sql: String,
    most_bytes: usize,
}

impl RangeQuery {
    /// So many prefixes keep a statement within Db2's 2 MB, and its limit on constants.
    pub const MOST_FETCHED: usize = 5000;

    /// Fails if Db2 would read a column otherwise than the map does.
    pub async fn new(copy: &TableCopy, forms: &[HashForm]) -> Result<Self> {
        let map = &copy.map;
        let sql = format!(
            "SELECT SYSTEM_COLUMN_NAME, DATA_TYPE, BUFFER_POSITION, BUFFER_LENGTH, IS_NULLABLE, CCSID FROM \
             QSYS2.SYSCOLUMNS2 WHERE SYSTEM_TABLE_SCHEMA = {} AND SYSTEM_TABLE_NAME = {} ORDER BY ORDINAL_POSITION",
            string(map.source.library),
            string(map.source.name)
        );
        let catalog = copy.host.query(&sql).await?;
        if !catalog.iter().map(|row| place(row).ok()).eq(map.columns.iter().map(|column| Some(column.place.clone()))) {
            return Err(Error::usage("its map divides the record otherwise than the host does"));
        }
        let mut fields = Vec::new();
        for (field, &form) in map.fields.iter().zip(forms) {
            fields.push(match (field.column, form) {
                (Some(index), _) => Some(HashedField::of_column(&catalog[index], form)?),
                (None, HashForm::Member) => None,
                (None, _) => Some(HashedField::new("BIGINT(RRN(T))", 8, form, false)),
            });
        }
        let bytes: usize = fields.iter().map(|field| 1 + field.as_ref().map_or(SHORT, |field| field.most_bytes)).sum();
        if bytes > MAX_HASHED_BYTES {
            return Err(Error::usage("its rows are too long for Db2 to hash"));
        }
        Ok(Self { fields, timeouts: 1 })
    }

    pub fn expecting(self, rows: u64) -> Self {
        Self { timeouts: u32::try_from(1 + rows / ROWS_PER_TIMEOUT).unwrap_or(u32::MAX), ..self }
    }

    /// A range takes in the rows of every member that is replicated.
    pub async fn hashes(&self, copy: &TableCopy, prefix: KeyPrefix) -> Result<RangeHashes> {
        let mut hashes = RangeHashes::new();
        for &member in copy.members.as_slice() {
            let (alias, table) = copy.name_of(member);
            let name = format!("BX'31{}'", hex::encode_upper(member.to_string()));
            self.add(&copy.host, alias.as_slice(), &self.sql(&table, &name, prefix)?, &mut hashes).await?;
        }
        Ok(hashes)
    }

    /// Makes the copy give only the rows of these ranges.
    pub fn restrict(&self, copy: &mut TableCopy, prefix: KeyPrefix, ranges: &[&str]) -> Result<()> {
        let list = ranges.iter().map(string).collect::<Vec<_>>().join(", ");
        copy.restrict(format!("{} IN ({list})", self.range(prefix)?), self.timeouts);
        Ok(())
    }

    fn range(&self, prefix: KeyPrefix) -> Result<String> {
        let field = self.fields.get(prefix.field).and_then(Option::as_ref);
        let field = field.ok_or_else(|| Error::usage("its key cannot be divided into ranges"))?;
        Ok(format!("HEX(SUBSTRING({}, 1, {}))", field.sql, prefix.bytes))
    }

    /// The order puts the extra row last, since it has no count.
    fn sql(&self, table: &str, member: &str, prefix: KeyPrefix) -> Result<String> {
        let fields: Vec<_> =
            self.fields.iter().map(|field| field.as_ref().map_or(member, |field| &field.sql)).collect();
        Ok(format!(
            "SELECT KEY_RANGE, VARCHAR(COUNT_BIG(*)) AS RANGE_ROWS, VARCHAR(SUM(ROW_HASH)) AS RANGE_SUM FROM (SELECT {} \
             AS KEY_RANGE, DECIMAL(INTERPRET(SUBSTR(HASH_SHA256({}), 1, 8) AS BIGINT), 31, 0) AS ROW_HASH FROM {table} \
             T) H GROUP BY KEY_RANGE UNION ALL SELECT '{END}', '', '' FROM SYSIBM.SYSDUMMY1 ORDER BY 2 DESC FOR READ \
             ONLY WITH CS",
            self.range(prefix)?,
            fields.join(&format!(" CONCAT BX'{:02X}' CONCAT ", HashForm::SEPARATOR)),
        ))
    }

    async fn add(&self, host: &Host, setup: &[String], sql: &str, hashes: &mut RangeHashes) -> Result<()> {
        let mut cursor = host.slow_cursor(setup, sql, 2 * KeyPrefix::LONGEST + 2 * SHORT, self.timeouts).await?;
        let mut complete = false;
        while let Some(row) = cursor.next().await? {
            let mut values = row.values().map(|value| super::row::text(value).ok().flatten().map(str::trim));
            let [range, rows, sum] = [(); 3].map(|()| values.next().flatten());
            complete = range == Some(END);
            if complete {
                continue;
            }
            let range = range.filter(|range| is_prefix(range)).ok_or_else(|| garbled("a range has no prefix"))?;
            let rows: u64 = rows.and_then(|rows| rows.parse().ok()).ok_or_else(|| garbled("a range has no count"))?;
            let sum = sum.and_then(|sum| sum.trim_end_matches('.').parse::<i128>().ok());
            let hash = hashes.entry(range.to_owned()).or_insert(RangeHash { rows: 0, sum: Some(0) });
            hash.rows = hash.rows.saturating_add(rows);
            hash.sum = hash.sum.zip(sum).and_then(|(total, sum)| total.checked_add(sum));
            if hashes.len() > KeyPrefix::MOST_RANGES {
                return Err(Error::usage("the host has too many ranges of its keys"));
            }
        }
        if complete { Ok(()) } else { Err(Error::unreachable("the host ended the hashes early")) }
    }
}

fn is_prefix(range: &str) -> bool {
    (2..=2 * KeyPrefix::LONGEST).contains(&range.len()) && range.bytes().all(|digit| digit.is_ascii_hexdigit())
}

impl HashedField {
    fn of_column(row: &Row, form: HashForm) -> Result<Self> {
        let (name, kind) = (row.required::<Name>("SYSTEM_COLUMN_NAME")?, row.text("DATA_TYPE")?);
        let (mut column, width) = (identifier(name), place(row)?.len());
        let is_alike = match (form, kind) {
            (HashForm::Text { page, varying: false }, "CHAR" | "GRAPHIC")
            | (HashForm::Text { page, varying: true }, "VARCHAR" | "VARG") => match row.optional("CCSID")? {
                // A cast gives such text a CCSID, and leaves its bytes.
                Some(NO_CCSID) if kind.ends_with("CHAR") => {
                    column = format!("CAST({column} AS VARCHAR({width}) CCSID {})", page.ccsid());
                    true
                }
                ccsid => ccsid == Some(page.ccsid()),
            },
            (HashForm::Bytes { varying: false }, "CHAR" | "BINARY")
            | (HashForm::Bytes { varying: true }, "VARCHAR" | "VARBIN")
            | (HashForm::Packed { .. }, "DECIMAL")
            | (HashForm::Zoned { .. }, "NUMERIC")
            | (HashForm::Integer { .. }, "SMALLINT" | "INTEGER" | "BIGINT")
            | (HashForm::Boolean, "BOOLEAN")
            | (HashForm::Date, "DATE")
            | (HashForm::Time, "TIME")
            | (HashForm::Timestamp, "TIMESTMP") => true,
            _ => false,
        };
        if !is_alike {
            return Err(Error::usage(format!("its map gives {name} another type or CCSID than the host does")));
        }
        Ok(Self::new(&column, width, form, row.text("IS_NULLABLE")? == "Y"))
    }

    fn new(column: &str, width: usize, form: HashForm, nullable: bool) -> Self {
        let (text, room) = match form {
            // No byte of any code page becomes more than three of UTF-8.
            HashForm::Text { .. } | HashForm::Member => (column.to_owned(), 3 * width),
            HashForm::Boolean => (format!("VARCHAR({column})"), SHORT),
            HashForm::Date | HashForm::Time => (format!("CHAR({column}, ISO)"), SHORT),
            HashForm::Timestamp => (format!("VARCHAR(CAST({column} AS TIMESTAMP(6)))"), SHORT),
            HashForm::Bytes { .. }
            | HashForm::Packed { .. }
            | HashForm::Zoned { .. }
            | HashForm::Integer { .. }
            | HashForm::RecordNumber => (format!("HEX({column})"), 2 * width),
        };
        let utf8 = format!("CAST({text} AS VARCHAR({room}) CCSID 1208)");
        let trimmed = if form.padding().is_empty() { utf8 } else { format!("RTRIM({utf8})") };
        let value = format!("BX'31' CONCAT VARBINARY({trimmed})");
        // COALESCE would also take a value that Db2 cannot convert for NULL.
        let sql = if nullable { format!("CASE WHEN {column} IS NULL THEN BX'30' ELSE {value} END") } else { value };
        Self { sql, most_bytes: 1 + room }
    }
}

/// Whether the host hashes a row of constants as the replica would.
pub(super) async fn hashes_as_assumed(host: &Host) -> Result<bool> {
    let page = CodePage::get(37).ok_or_else(|| Error::usage("CCSID 37 is not known"))?;
    let constants = [
        ("CAST(-125 AS DECIMAL(3))", 2, HashForm::Packed { digits: 3, scale: 0 }, "1125D"),
        ("CAST('A1' AS CHAR(3) CCSID 37)", 3, HashForm::Text { page, varying: false }, "1A1"),
        ("CAST('A1' AS CHAR(3) CCSID 37)", 3, HashForm::Text { page, varying: true }, "1A1 "),
        ("CAST(NULL AS DATE)", 10, HashForm::Date, "0"),
        ("TIMESTAMP('2024-12-31-23.59.00.123456')", 26, HashForm::Timestamp, "12024-12-31-23.59.00.123456"),
    ];
    let fields = constants.map(|(value, width, form, _)| Some(HashedField::new(value, width, form, true))).into();
    let (query, mut found) = (RangeQuery { fields, timeouts: 1 }, RangeHashes::new());
    query.add(host, &[], &query.sql("SYSIBM.SYSDUMMY1", "", KeyPrefix { field: 1, bytes: 9 })?, &mut found).await?;
    let digest = Sha256::digest(constants.map(|(.., text)| text.as_bytes()).join(&HashForm::SEPARATOR));
    let sum = digest.first_chunk().map(|&start| i64::from_be_bytes(start).into());
    Ok(found == RangeHashes::from([(hex::encode_upper("1A1"), RangeHash { rows: 1, sum })]))
}
