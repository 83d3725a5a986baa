//! Writes changes one by one, in journal order and an update as an update, for tables that can tell the difference.

use tokio_postgres::types::Type;
use tokio_postgres::{Client, Statement};

use super::Binding;
use super::duplicates::{Arrival, Duplicates, duplicate_key};
use super::requests::Answer;
use crate::replica::failure::Failure;
use crate::replica::sql::{Binary, list, wire_types};
use crate::schema::row::{Cell, cells, is_whole};
use crate::transformer::{Repair, RowChange};

pub struct RowStatements {
    insert: Statement,
    /// As `insert`, unless the key is there.
    insert_missing: Statement,
    /// Takes the old key, the row, and a `1` for each field that the change carries.
    update: Statement,
    /// As `update`, and sets the key too.
    rekey: Statement,
    delete: Statement,
    find: Statement,
    /// Finds the row under a new key, unless the table takes that for the old key, which comes second.
    find_other: Statement,
}

/// A table's statements, ready to run.
#[derive(Clone, Copy)]
pub struct RowWriter<'a> {
    client: &'a Client,
    binding: &'a Binding,
    statements: &'a RowStatements,
}

impl<'a> RowWriter<'a> {
    pub async fn new(client: &'a Client, binding: &'a Binding) -> Result<Self, Failure> {
        let statements = binding.row_statements.get_or_try_init(|| prepare(client, binding)).await?;
        Ok(Self { client, binding, statements })
    }

    /// Trusts that the change finds what it expects: one statement, which need not be waited for.
    pub async fn write_trusting(self, change: &RowChange) -> Result<Answer, Failure> {
        let expected = match (&change.old_key, &change.new) {
            (None, Some((_, row))) => self.insert(row).await?,
            (Some(old_key), Some((key, row))) => self.update(old_key, key, row).await?,
            (Some(key), None) => self.on_key(&self.statements.delete, key).await? || self.binding.definition.cascaded,
            (None, None) => true,
        };
        Ok(if expected { Answer::AsExpected } else { Answer::Surprised })
    }

    /// Finds out what is there. Only a change of key depends on an answer, and must be done before more is sent.
    /// Fails on a duplicate key that `may_pass`.
    pub async fn write_carefully(self, change: &RowChange, may_pass: bool) -> Result<Answer, Failure> {
        let mut repairs = Vec::new();
        let mut repair = |expected_row, key: &[u8]| {
            repairs.push(Repair { sequence: change.sequence, expected_row, key: key.to_vec() });
        };
        let may_overwrite = || if may_pass { Err(duplicate_key()) } else { Ok(()) };
        let RowStatements { delete, find, .. } = self.statements;
        let cascaded = self.binding.definition.cascaded;
        match (&change.old_key, &change.new) {
            (Some(key), None) if !self.on_key(delete, key).await? && !cascaded => repair(true, key),
            (_, None) => {}
            (None, Some((key, row))) => {
                if self.upsert(key, row).await? {
                    may_overwrite()?;
                    repair(false, key);
                }
            }
            (Some(old_key), Some((key, row))) if old_key == key => {
                if !self.upsert(key, row).await? {
                    repair(true, key);
                }
            }
            (Some(old_key), Some((key, row))) if self.on_key(find, old_key).await? => {
                if self.is_taken(key, Some(old_key)).await? {
                    may_overwrite()?;
                    self.make_way(key, key).await?;
                    repair(false, key);
                }
                if !self.update(old_key, key, row).await? {
                    return Err(Failure::rejected(format!(
                        "the row {} cannot take its new key: a trigger drops the update, or a key column is GENERATED \
                         ALWAYS, and not BY DEFAULT",
                        self.binding.map.describe_key(old_key)
                    )));
                }
            }
            (Some(old_key), Some((key, row))) => match self.upsert(key, row).await? {
                // The parent's new key has moved the row already.
                true if cascaded => {}
                true => {
                    may_overwrite()?;
                    repair(true, old_key);
                    repair(false, key);
                }
                false => repair(true, old_key),
            },
        }
        Ok(Answer::Repaired(repairs))
    }

    /// As [`Self::write_carefully`], but a row waits while its key is taken. Must be done before more is sent.
    pub async fn write_deferring(self, change: &RowChange, rrn: u32) -> Result<Answer, Failure> {
        let (duplicates, old_key) = (Duplicates::new(self.client, self.binding), change.old_key.as_deref());
        let arrival = change.new.as_ref().map(|(key, row)| Arrival { sequence: change.sequence, rrn, key, row });
        let waited = match (old_key.filter(|_| self.binding.has_duplicates.get()), arrival) {
            (Some(old_key), Some(arrival)) => duplicates.update(old_key, arrival).await?,
            (Some(key), None) => !duplicates.remove(&[(key, rrn)]).await?.is_empty(),
            (None, _) => false,
        };
        let (answer, released) = match arrival {
            _ if waited => (Answer::AsExpected, arrival.map(|arrival| arrival.key)),
            Some(arrival) if change.takes_key() && self.is_taken(arrival.key, old_key).await? => {
                (self.defer(&duplicates, change, arrival).await?, old_key)
            }
            _ => (self.write_carefully(change, true).await?, old_key),
        };
        if let Some(key) = released.filter(|_| self.binding.has_duplicates.get()) {
            duplicates.release(key).await?;
        }
        Ok(answer)
    }

    async fn defer(
        self,
        duplicates: &Duplicates<'_>,
        change: &RowChange,
        arrival: Arrival<'_>,
    ) -> Result<Answer, Failure> {
        if !self.binding.has_duplicates.get() {
            duplicates.open().await?;
        }
        let mut repairs = Vec::new();
        if let Some(old_key) = &change.old_key {
            if duplicates.add_updated(old_key, arrival).await? {
                return self.make_way(old_key, arrival.key).await.map(|()| Answer::AsExpected);
            }
            if self.binding.definition.cascaded {
                return self.write_carefully(change, true).await;
            }
            repairs.push(Repair { sequence: change.sequence, expected_row: true, key: old_key.clone() });
        }
        if is_whole(arrival.row) {
            duplicates.add(&[arrival]).await?;
        }
        Ok(Answer::Repaired(repairs))
    }

    /// Deletes the row under `key`, since two rows want the key `shared`.
    async fn make_way(self, key: &[u8], shared: &[u8]) -> Result<(), Failure> {
        if self.binding.definition.cascades {
            return Err(Failure::rejected(format!(
                "a row moves onto the key {}, and deleting one of the two would cascade to rows that the source kept. \
                 Drop the ON DELETE action of the foreign keys to this table",
                self.binding.map.describe_key(shared)
            )));
        }
        self.on_key(&self.statements.delete, key).await.map(drop)
    }

    async fn is_taken(self, key: &[u8], old_key: Option<&[u8]>) -> Result<bool, Failure> {
        match old_key {
            Some(old_key) => self.run(&self.statements.find_other, cells(key).chain(cells(old_key)).collect()).await,
            None => self.on_key(&self.statements.find, key).await,
        }
    }

    /// Says whether the row was there. One that a minimized entry carries only in part cannot be made up.
    async fn upsert(self, key: &[u8], row: &[u8]) -> Result<bool, Failure> {
        let insert =
            async { Ok(is_whole(row) && self.run(&self.statements.insert_missing, cells(row).collect()).await?) };
        let (found, ..) =
            tokio::try_join!(biased; self.on_key(&self.statements.find, key), self.update(key, key, row), insert)?;
        Ok(found)
    }

    async fn insert(self, row: &[u8]) -> Result<bool, Failure> {
        self.run(&self.statements.insert, cells(row).collect()).await
    }

    async fn update(self, old_key: &[u8], key: &[u8], row: &[u8]) -> Result<bool, Failure> {
        let carried: Vec<u8> = cells(row).map(|cell| if matches!(cell, Cell::Absent) { b'0' } else { b'1' }).collect();
        let statement = if old_key == key { &self.statements.update } else { &self.statements.rekey };
        self.run(statement, cells(old_key).chain(cells(row)).chain([Cell::Value(&carried)]).collect()).await
    }

    async fn on_key(self, statement: &Statement, key: &[u8]) -> Result<bool, Failure> {
        self.run(statement, cells(key).collect()).await
    }

    /// Says whether the statement touched a row.
    async fn run(self, statement: &Statement, parameters: Vec<Cell<'_>>) -> Result<bool, Failure> {
        Ok(self.client.execute_raw(statement, parameters.into_iter().map(Binary)).await? > 0)
    }
}

async fn prepare(client: &Client, binding: &Binding) -> Result<RowStatements, tokio_postgres::Error> {
    let wire = |types: Vec<_>| types.into_iter().map(|kind| wire_types(kind).0).collect::<Vec<_>>();
    let (key_types, row_types) = (wire(binding.key_types()), wire(binding.row_types()));
    let update_types = [&key_types[..], &row_types, &[Type::TEXT]].concat();
    let (table, has_key) = (&binding.table, binding.has_key(|place, _| format!("${}", place + 1)));
    let update = |fields: Vec<usize>| {
        let assign = |field: usize| {
            let (column, value) =
                (binding.column(field), binding.cast(field, format_args!("${}", key_types.len() + field + 1)));
            let carried = format!("substr(${}, {}, 1) = '1'", update_types.len(), field + 1);
            format!("{column} = CASE WHEN {carried} THEN {value} ELSE t.{column} END")
        };
        format!("UPDATE {table} t SET {} WHERE {has_key}", list(fields.into_iter().map(assign), ", "))
    };
    let values = list((0..row_types.len()).map(|field| binding.cast(field, format_args!("${}", field + 1))), ", ");
    let insert = format!("INSERT INTO {table} ({}) OVERRIDING SYSTEM VALUE SELECT {values}", binding.column_list());
    let has_rows_key = binding.has_key(|_, field| format!("${}", field + 1));
    let insert_missing = format!("{insert} WHERE NOT EXISTS (SELECT FROM {table} t WHERE {has_rows_key})");
    // PostgreSQL refuses any statement that sets a column GENERATED ALWAYS, so a row moves only if that one stays.
    let (fixed, free): (Vec<_>, Vec<_>) =
        (0..row_types.len()).partition(|&field| binding.definition.is_fixed(&binding.map, field));
    let stays = |field: usize| {
        let value = binding.cast(field, format_args!("${}", key_types.len() + field + 1));
        format!(" AND t.{0} = coalesce({value}, t.{0})", binding.column(field))
    };
    let (update, rekey) = (update(binding.updated_fields()), update(free) + &list(fixed.into_iter().map(stays), ""));
    let (delete, find) =
        (format!("DELETE FROM {table} t WHERE {has_key}"), format!("SELECT FROM {table} t WHERE {has_key}"));
    let find_other =
        format!("{find} AND NOT ({})", binding.has_key(|place, _| format!("${}", key_types.len() + place + 1)));
    let two_keys = [&key_types[..], &key_types].concat();
    let (insert, insert_missing, update, rekey, delete, find, find_other) = futures_util::try_join!(
        client.prepare_typed(&insert, &row_types),
        client.prepare_typed(&insert_missing, &row_types),
        client.prepare_typed(&update, &update_types),
        client.prepare_typed(&rekey, &update_types),
        client.prepare_typed(&delete, &key_types),
        client.prepare_typed(&find, &key_types),
        client.prepare_typed(&find_other, &two_keys),
    )?;
    Ok(RowStatements { insert, insert_missing, update, rekey, delete, find, find_other })
}
