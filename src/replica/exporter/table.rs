//! One table of the snapshot.

use std::sync::Arc;

use futures_util::TryStreamExt;
use tokio_postgres::types::{ToSql, Type};

use super::selection::{ReplicaRow, Selected, select};
use super::{Exporter, InvalidValues, differences};
use crate::error::{Error, Result};
use crate::replica::catalog::TableDefinition;
use crate::replica::failure::Failure;
use crate::replica::loader::{Chunks, Loader, STAGED};
use crate::replica::sql::{identifier, list, literal, names, table_name};
use crate::schema::{Field, TableMap, ValueType};
use crate::verdict::TableVerdict;

pub struct TableReader<'a> {
    exporter: &'a Exporter,
    pub map: Arc<TableMap>,
    pub invalid_values: InvalidValues,
    /// The columns of the replica's table that hold values of their own, and that the map does not have.
    pub unmapped: Vec<String>,
    fields: Vec<Selected>,
    has_copy: bool,
}

impl<'a> TableReader<'a> {
    pub(super) fn new(
        exporter: &'a Exporter,
        map: Arc<TableMap>,
        definition: &TableDefinition,
        invalid_values: InvalidValues,
    ) -> Result<Self> {
        if definition.hides_rows {
            let cause = format!("{} has row security, which would hide rows. Use a role with BYPASSRLS", map.target);
            return Err(Error::usage(cause));
        }
        let fields = map.fields.iter().map(|field| Selected::new(&map, field, definition)).collect::<Result<_>>()?;
        let stored = definition.columns.iter().filter(|column| !column.is_computed).map(|column| &column.name);
        let unmapped = stored.filter(|&name| map.fields.iter().all(|field| field.name != *name)).cloned().collect();
        Ok(Self { exporter, map, invalid_values, unmapped, fields, has_copy: false })
    }

    pub fn verdict(&self) -> Option<&TableVerdict> {
        self.exporter.status.verdict.tables.get(&self.map.source)
    }

    /// Every row, in the order of its key.
    pub async fn rows(&self, mut take: impl FnMut(&ReplicaRow) -> Result<()>) -> Result<(), Failure> {
        let query = select(&self.map, &self.fields, &format!("ORDER BY {}", names(&self.map, &self.map.key)));
        self.stream(&query, |[row]| row.map_or(Ok(()), &mut take)).await
    }

    /// The rows whose keys differ only in trailing blanks, which Db2 does not count.
    pub async fn twins(&self, mut take: impl FnMut(&ReplicaRow)) -> Result<(), Failure> {
        let key = self.map.key.iter().map(|&field| (&self.map.fields[field], &self.fields[field].expression));
        let trimmed = |(field, selected): (&Field, &String)| match field.value_type {
            ValueType::Text => format!("rtrim({selected})"),
            _ => selected.clone(),
        };
        let texts = key.clone().filter(|(field, _)| field.value_type == ValueType::Text);
        let padded = list(texts.map(|it| format!("{}::text <> {}", identifier(&it.0.name), trimmed(it))), " OR ");
        if padded.is_empty() {
            return Ok(());
        }
        let (table, key) = (table_name(&self.map.target), list(key.map(trimmed), ", "));
        let twins = format!(
            "WHERE ({key}) IN (SELECT {key} FROM {table} WHERE ({key}) IN (SELECT {key} FROM {table} WHERE {padded})
                               GROUP BY {key} HAVING count(*) > 1) AND ({padded})"
        );
        let query = select(&self.map, &self.fields, &twins);
        let take = |[row]: [Option<&ReplicaRow>; 1]| {
            row.into_iter().for_each(&mut take);
            Ok(())
        };
        self.stream(&query, take).await
    }

    /// Takes in a copy of the table at the source.
    pub async fn stage(&mut self, copy: &mut impl Chunks) -> Result<(), Failure> {
        Loader::stage(&self.exporter.subscription, &self.map, copy).await?;
        self.has_copy = true;
        Ok(())
    }

    /// Each row that differs, as the staged copy has it and as the replica has: first those that only the copy has, and
    /// last those that it lacks. After a row's fields, a boolean for each unique index says whether the row is in it.
    pub async fn differences(&self, take: impl FnMut([Option<&ReplicaRow>; 2]) -> Result<()>) -> Result<(), Failure> {
        // The planner knows nothing of the rows that are left after each step.
        let client = self.exporter.subscription.client();
        client.batch_execute("SET LOCAL enable_nestloop = off").await?;
        let is_copy_empty = client.execute_typed(&format!("SELECT FROM {STAGED} LIMIT 1"), &[]).await? == 0;
        self.stream(&differences::query(&self.map, &self.fields, is_copy_empty), take).await
    }

    /// The number with which each of the source's identity columns goes on, past all that are known to be given.
    pub async fn next_identities(&self) -> Result<Vec<(&Field, i128)>, Failure> {
        let (map, table, mut found) = (&self.map, table_name(&self.map.target), Vec::new());
        for field in map.identities().filter(|field| field.column.is_some()) {
            let highest = |table| format!("(SELECT max({}::numeric) FROM {table})", identifier(&field.name));
            let query = format!(
                "SELECT ceil(greatest({}, {}, CASE WHEN has_sequence_privilege(generator, 'SELECT, USAGE')
                                              THEN pg_sequence_last_value(generator::regclass) END))::text
                 FROM pg_get_serial_sequence({}, {}) generator",
                highest(table.as_str()),
                if self.has_copy { highest(STAGED) } else { "NULL".to_owned() },
                literal(&table),
                literal(&field.name)
            );
            let row = self.exporter.subscription.client().query_typed_one(&query, &[]).await?;
            let in_rows = row.try_get::<_, Option<&str>>(0)?.and_then(|number| number.parse().ok());
            let mark = self.exporter.marks.get(&(map.source, map.source_name(field))).map(|mark| mark.value);
            let highest = in_rows.max(mark).max(field.last_in_catalog()).filter(|&highest| highest > 0);
            found.extend(highest.map(|highest| (field, highest.saturating_add(1))));
        }
        Ok(found)
    }

    /// The query gives so many records, or NULLs, in each row.
    async fn stream<const N: usize>(
        &self,
        query: &str,
        mut take: impl FnMut([Option<&ReplicaRow>; N]) -> Result<()>,
    ) -> Result<(), Failure> {
        let (client, no_parameters) = (self.exporter.subscription.client(), Vec::<(&(dyn ToSql + Sync), Type)>::new());
        let mut stream = std::pin::pin!(client.query_typed_raw(query, no_parameters).await?);
        let mut rows: [(bool, ReplicaRow); N] = std::array::from_fn(|_| Default::default());
        while let Some(records) = stream.try_next().await? {
            for (place, (is_there, row)) in rows.iter_mut().enumerate() {
                let record: Option<&[u8]> = records.try_get(place)?;
                *is_there = record.inspect(|record| row.read(record, &self.fields)).is_some();
            }
            take(rows.each_ref().map(|(is_there, row)| is_there.then_some(row)))?;
        }
        Ok(())
    }
}
