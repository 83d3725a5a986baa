//! Holds back rows whose key is taken, until the row that has it leaves or the source transaction ends.
//!
//! Db2 lets two rows share a key within a statement, and the replica's table cannot. So the later row waits in a temporary
//! table, under its key and its record number. A change is about a waiting row if both match, and otherwise about the
//! table's. A row that still finds its key taken at the end overwrites the other, as a repair.

use tokio_postgres::Client;
use tokio_postgres::types::{ToSql, Type};

use super::Binding;
use super::sets::{assignments, has_rows_key, insert, unnest, value};
use crate::replica::failure::Failure;
use crate::replica::sql::{Binary, arrays, borrowed, list, literal, lock_key, wire_types};
use crate::schema::row::{Cell, cells};
use crate::transformer::{NetChange, Repair};

/// Of one table at the end of one transaction. The rest are made, and not listed.
const REPAIRS_LISTED: usize = 10_000;

/// A table's waiting rows. Their fields are the columns `c0`, `c1`, …
pub struct Duplicates<'a> {
    client: &'a Client,
    binding: &'a Binding,
    table: String,
    definition: String,
}

/// A record on its way to a key.
#[derive(Clone, Copy)]
pub struct Arrival<'a> {
    pub sequence: u64,
    pub rrn: u32,
    pub key: &'a [u8],
    /// A minimized update leaves cells absent.
    pub row: &'a [u8],
}

/// What a writer that holds no rows back makes of a key that is taken.
pub fn duplicate_key() -> Failure {
    Failure::rejected("a row takes the key of another".to_owned())
}

impl<'a> Duplicates<'a> {
    pub fn new(client: &'a Client, binding: &'a Binding) -> Self {
        let columns = binding.map.fields.iter().filter_map(|field| binding.definition.column(&field.name));
        let definition = list(columns.zip(0..).map(|(column, field)| format!("c{field} {}", column.cast)), ", ");
        let table = format!("jrnsync_duplicates_{}", lock_key(&binding.table, &definition));
        Self { client, binding, table, definition }
    }

    /// From here until [`Self::finish`], every change to the table must look among the waiting rows first.
    pub async fn open(&self) -> Result<(), Failure> {
        let Self { table, definition, .. } = self;
        let create = format!(
            "BEGIN IF to_regclass('pg_temp.{table}') IS NULL THEN
               CREATE TEMPORARY TABLE {table} (key bytea, rrn bigint, sequence bigint, {definition}) ON COMMIT DROP;
               CREATE INDEX ON pg_temp.{table} (key, rrn);
             END IF; END"
        );
        self.binding.has_duplicates.set(true);
        Ok(self.client.batch_execute(&format!("DO {}", literal(&create))).await?)
    }

    /// Adds whole rows.
    pub async fn add(&self, arrivals: &[Arrival<'_>]) -> Result<(), Failure> {
        let (binding, count) = (self.binding, self.binding.map.fields.len());
        let keys: Vec<_> = arrivals.iter().map(|arrival| arrival.key).collect();
        let rrns: Vec<_> = arrivals.iter().map(|arrival| i64::from(arrival.rrn)).collect();
        let sequences: Vec<_> = arrivals.iter().map(|arrival| arrival.sequence.cast_signed()).collect();
        let rows = arrays(&binding.row_types(), &arrivals.iter().map(|arrival| arrival.row).collect::<Vec<_>>());
        let mut parameters = borrowed(&rows);
        parameters.extend([
            (&keys as _, Type::BYTEA_ARRAY),
            (&rrns as _, Type::INT8_ARRAY),
            (&sequences as _, Type::INT8_ARRAY),
        ]);
        let values = (count..count + 3).map(|place| format!("s.c{place}"));
        let values = list(values.chain((0..count).map(|field| value(binding, field))), ", ");
        let sql = format!("INSERT INTO pg_temp.{} SELECT {values} FROM {}", self.table, unnest(count + 3, false));
        self.client.execute_typed(&sql, &parameters).await?;
        Ok(())
    }

    /// Removes the waiting rows that these changes expect. The changes then expect none, or are dropped if that is all.
    pub async fn remove_expected(&self, changes: &mut Vec<NetChange<'_>>) -> Result<(), Failure> {
        let expected = |change: &NetChange| change.rrns.filter(|_| change.expects_row).map(|[first, _]| first);
        let records: Vec<_> = changes.iter().filter_map(|change| Some((change.key, expected(change)?))).collect();
        let (removed, mut places) = (self.remove(&records).await?, 1..);
        changes.retain_mut(|change| {
            let waited =
                expected(change).and_then(|_| places.next()).is_some_and(|n| removed.binary_search(&n).is_ok());
            change.expects_row &= !waited;
            !waited || change.row.is_some()
        });
        Ok(())
    }

    /// Gives the places, from 1 and in order, of the records that were waiting.
    pub async fn remove(&self, records: &[(&[u8], u32)]) -> Result<Vec<i64>, Failure> {
        let (keys, rrns): (Vec<_>, Vec<_>) = records.iter().map(|&(key, rrn)| (key, i64::from(rrn))).unzip();
        let sql = format!(
            "WITH deleted AS (DELETE FROM pg_temp.{} d USING {} WHERE d.key = s.c0 AND d.rrn = s.c1 RETURNING s.n)
             SELECT ARRAY(SELECT n FROM deleted ORDER BY n)",
            self.table,
            unnest(2, true)
        );
        let parameters: [(&(dyn ToSql + Sync), Type); 2] = [(&keys, Type::BYTEA_ARRAY), (&rrns, Type::INT8_ARRAY)];
        Ok(self.client.query_typed_one(&sql, &parameters).await?.try_get(0)?)
    }

    /// Updates the record if it waits under `old_key`, and says whether it did.
    pub async fn update(&self, old_key: &[u8], arrival: Arrival<'_>) -> Result<bool, Failure> {
        let carried =
            self.carried(arrival).zip(0..).filter_map(|(value, field)| Some(format!(", c{field} = {}", value?)));
        let sql = format!(
            "UPDATE pg_temp.{} SET key = $1, sequence = CASE key WHEN $1 THEN sequence ELSE $3 END{}
             WHERE key = ${} AND rrn = $2",
            self.table,
            list(carried, ""),
            self.binding.map.fields.len() + 4
        );
        self.run(&sql, arrival, [(Cell::Value(old_key), Type::BYTEA)]).await
    }

    /// Adds the table's row under `old_key`, as the update leaves it. Says whether there was one.
    pub async fn add_updated(&self, old_key: &[u8], arrival: Arrival<'_>) -> Result<bool, Failure> {
        let binding = self.binding;
        let value = |(value, field): (Option<_>, _)| value.unwrap_or_else(|| format!("t.{}", binding.column(field)));
        let sql = format!(
            "INSERT INTO pg_temp.{} SELECT $1, $2, $3, {} FROM {} t WHERE {}",
            self.table,
            list(self.carried(arrival).zip(0..).map(value), ", "),
            binding.table,
            binding.has_key(|place, _| format!("${}", binding.map.fields.len() + 4 + place))
        );
        self.run(&sql, arrival, cells(old_key).zip(binding.key_types().into_iter().map(|kind| wire_types(kind).0)))
            .await
    }

    /// Lets a row that waits for this key into the table if the key is free, since the next change may refer to it.
    pub async fn release(&self, key: &[u8]) -> Result<(), Failure> {
        let (binding, parameters) = (self.binding, [(&key as _, Type::BYTEA)]);
        let first = format!("FROM pg_temp.{} WHERE key = $1 ORDER BY rrn LIMIT 1", self.table);
        let sql = format!("{} FROM (SELECT * {first}) s WHERE NOT {}", insert(binding), self.is_taken());
        if self.client.execute_typed(&sql, &parameters).await? > 0 {
            let sql = format!("DELETE FROM pg_temp.{} WHERE key = $1 AND ctid = (SELECT ctid {first})", self.table);
            self.client.execute_typed(&sql, &parameters).await?;
        }
        Ok(())
    }

    /// Puts every waiting row into the table.
    pub async fn finish(&self) -> Result<Vec<Repair>, Failure> {
        let (binding, table, is_taken) = (self.binding, &self.table, self.is_taken());
        let key = list(binding.map.key.iter().map(|field| format!("c{field}")), ", ");
        let sql = format!(
            "SELECT sequence, key
             FROM (SELECT *, row_number() OVER (PARTITION BY {key} ORDER BY sequence) AS nth FROM pg_temp.{table}) s
             WHERE nth > 1 OR {is_taken} ORDER BY sequence LIMIT {REPAIRS_LISTED}"
        );
        let mut repairs = Vec::new();
        for row in self.client.query_typed(&sql, &[]).await? {
            let sequence = row.try_get::<_, i64>(0)?.cast_unsigned();
            repairs.push(Repair { sequence, expected_row: false, key: row.try_get(1)? });
        }
        let last = format!("(SELECT DISTINCT ON ({key}) * FROM pg_temp.{table} ORDER BY {key}, sequence DESC) s");
        if !repairs.is_empty() {
            let (set, has_key) = (assignments(binding), has_rows_key(binding));
            self.client
                .batch_execute(&format!("UPDATE {} t SET {set} FROM {last} WHERE {has_key}", binding.table))
                .await?;
        }
        let sql = format!("{} FROM {last} WHERE NOT {is_taken}; DELETE FROM pg_temp.{table}", insert(binding));
        self.client.batch_execute(&sql).await?;
        binding.has_duplicates.set(false);
        Ok(repairs)
    }

    /// `OFFSET 0` keeps the planner, which knows nothing of the waiting rows, from reading the whole table for a few.
    fn is_taken(&self) -> String {
        let offset = if self.binding.definition.has_key_index(&self.binding.map) { " OFFSET 0" } else { "" };
        format!("EXISTS (SELECT FROM {} t WHERE {}{offset})", self.binding.table, has_rows_key(self.binding))
    }

    /// For each field, its parameter in [`Self::run`] if the row has it.
    fn carried(&self, arrival: Arrival<'_>) -> impl Iterator<Item = Option<String>> {
        let value = |field| self.binding.cast(field, format_args!("${}", field + 4));
        cells(arrival.row).enumerate().map(move |(field, cell)| (cell != Cell::Absent).then(|| value(field)))
    }

    /// The statement takes the key, the record number, the sequence number, the row and `more`. Says whether it touched a row.
    async fn run<'b>(
        &self,
        sql: &str,
        arrival: Arrival<'b>,
        more: impl IntoIterator<Item = (Cell<'b>, Type)>,
    ) -> Result<bool, Failure> {
        let (rrn, sequence) = (i64::from(arrival.rrn), arrival.sequence.cast_signed());
        let row = cells(arrival.row).zip(self.binding.row_types().into_iter().map(|kind| wire_types(kind).0));
        let values: Vec<_> = row.chain(more).map(|(cell, kind)| (Binary(cell), kind)).collect();
        let mut parameters =
            vec![(&arrival.key as _, Type::BYTEA), (&rrn as _, Type::INT8), (&sequence as _, Type::INT8)];
        parameters.extend(borrowed(&values));
        Ok(self.client.execute_typed(sql, &parameters).await? > 0)
    }
}
