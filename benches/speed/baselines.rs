//! PostgreSQL's own ways of applying changes: logical replication, a statement a row, and binary COPY.

use std::borrow::Cow;
use std::time::{Duration, Instant};

use bytes::{Bytes, BytesMut};
use futures_util::future::try_join_all;
use futures_util::{SinkExt, TryStreamExt};
use jrnsync::demo::writer::Value;
use tokio::runtime::Runtime;
use tokio_postgres::types::{Format, IsNull, ToSql, Type, to_sql_checked};
use tokio_postgres::{Client, NoTls, Statement};

use crate::Result;
use crate::lab::{Database, Lab, Stage, wait_until};
use crate::usage::Usage;
use crate::workloads::{Change, Shape, Workload};

pub struct Session {
    pub client: Client,
    pub runtime: Runtime,
}

impl Session {
    pub fn open(database: &Database) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let (client, connection) = runtime.block_on(tokio_postgres::connect(&database.url(), NoTls))?;
        runtime.spawn(connection);
        Ok(Self { client, runtime })
    }

    pub fn has_rows(&self, query: &str) -> Result<bool> {
        Ok(self.runtime.block_on(self.client.execute_typed(query, &[]))? > 0)
    }
}

/// A database that has made a workload's changes in SQL, and keeps them as a backlog for subscribers.
pub struct Publisher<'a> {
    pub database: Database<'a>,
}

impl<'a> Publisher<'a> {
    pub fn new(lab: &'a Lab, stage: &Stage) -> Result<Self> {
        let publisher = Self { database: lab.empty(&lab.publisher)? };
        let database = &publisher.database;
        database.seed(&stage.extracts, &stage.extracts.path("seed"))?;
        database.sql(
            "CREATE TABLE shop.marks (mark integer); CREATE PUBLICATION shop FOR TABLES IN SCHEMA shop;
             SELECT pg_create_logical_replication_slot('backlog', 'pgoutput'); INSERT INTO shop.marks VALUES (1)",
        )?;
        execute(database, stage.workload, true)?;
        database.sql("INSERT INTO shop.marks VALUES (2)")?;
        Ok(publisher)
    }

    /// Times a subscriber from the mark before the first change to the mark after the last, so start-up is left out.
    pub fn drain_into(&self, replica: &Database) -> Result<Usage> {
        self.database.sql("SELECT pg_copy_logical_replication_slot('backlog', 'draining')")?;
        let cpu = replica.server_cpu()?;
        replica.sql(&format!(
            "CREATE TABLE shop.marks (mark integer, applied timestamptz DEFAULT clock_timestamp());
             CREATE SUBSCRIPTION shop CONNECTION '{}' PUBLICATION shop
             WITH (binary = true, copy_data = false, create_slot = false, slot_name = 'draining')",
            self.database.url()
        ))?;
        let session = Session::open(replica)?;
        wait_until(Duration::from_millis(100), || session.has_rows("SELECT FROM shop.marks WHERE mark = 2"))?;
        drop(session);
        let elapsed = "SELECT extract(epoch FROM max(applied) - min(applied)) FROM shop.marks; DROP SUBSCRIPTION shop";
        Ok(Usage {
            elapsed: replica.sql(elapsed)?.parse()?,
            server_cpu: replica.server_cpu()? - cpu,
            ..Usage::default()
        })
    }
}

impl Drop for Publisher<'_> {
    fn drop(&mut self) {
        _ = self.database.sql("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots");
    }
}

/// A table's rows as binary COPY takes them.
pub fn copy_out(database: &Database, table: &Shape) -> Result<Bytes> {
    let Session { client, runtime } = &Session::open(database)?;
    runtime.block_on(async {
        let rows = client.copy_out(&format!("COPY {} TO STDOUT (FORMAT binary)", table.name)).await?;
        Ok(rows.try_collect::<BytesMut>().await?.freeze())
    })
}

/// One COPY of rows that are encoded and in memory already.
pub fn copy_in(replica: &Database, table: &Shape, rows: &Bytes) -> Result<Usage> {
    timed(replica, async |client| {
        let mut sink =
            std::pin::pin!(client.copy_in(&format!("COPY {} FROM STDIN (FORMAT binary)", table.name)).await?);
        for piece in rows.chunks(64 << 10) {
            sink.feed(rows.slice_ref(piece)).await?;
        }
        sink.finish().await?;
        Ok(())
    })
}

/// One prepared statement a row and one commit a transaction. Unless `pipelined`, each waits for the one before.
pub fn execute(database: &Database, workload: &Workload, pipelined: bool) -> Result<Usage> {
    timed(database, async |client| {
        let statements = try_join_all(workload.tables.iter().map(|table| prepare(client, table))).await?;
        let run = async |change: &Change| {
            let ([insert, update, delete], table) = (&statements[change.table], &workload.tables[change.table]);
            let (statement, values) = match (&change.before, &change.after) {
                (None, Some(row)) => (insert, &row[..]),
                (Some(_), Some(row)) => (update, &row[..]),
                (Some(row), None) => (delete, &row[..table.key_length]),
                (None, None) => return Ok(0),
            };
            client.execute_raw(statement, values.iter().map(AsText)).await
        };
        for changes in (workload.changes)() {
            client.batch_execute("BEGIN").await?;
            for together in changes.chunks(if pipelined { changes.len() } else { 1 }) {
                // Unlike `try_join_all` on a long list, this polls, and so sends, in order.
                let answers: futures_util::stream::FuturesOrdered<_> = together.iter().map(run).collect();
                answers.try_collect::<Vec<_>>().await?;
            }
            client.batch_execute("COMMIT").await?;
        }
        Ok(())
    })
}

fn timed(database: &Database, work: impl AsyncFnOnce(&Client) -> Result<()>) -> Result<Usage> {
    let (cpu, session) = (database.server_cpu()?, Session::open(database)?);
    let started = Instant::now();
    session.runtime.block_on(work(&session.client))?;
    let elapsed = started.elapsed().as_secs_f64();
    drop(session);
    Ok(Usage { elapsed, server_cpu: database.server_cpu()? - cpu, ..Usage::default() })
}

/// The statements that insert, update and delete a row.
async fn prepare(client: &Client, table: &Shape) -> Result<[Statement; 3]> {
    let pairs: Vec<_> = table.columns.iter().zip(1..).map(|(name, place)| format!("{name} = ${place}")).collect();
    let values: Vec<_> = (1..=pairs.len()).map(|place| format!("${place}")).collect();
    let (key, rest) = pairs.split_at(table.key_length);
    let (name, key) = (&table.name, key.join(" AND "));
    Ok([
        client.prepare(&format!("INSERT INTO {name} VALUES ({})", values.join(", "))).await?,
        client.prepare(&format!("UPDATE {name} SET {} WHERE {key}", rest.join(", "))).await?,
        client.prepare(&format!("DELETE FROM {name} WHERE {key}")).await?,
    ])
}

pub fn text(value: &Value) -> Option<Cow<'_, str>> {
    match value {
        Value::Integer(number) => Some(number.to_string().into()),
        Value::Text(text) => Some(text.into()),
        Value::Null | Value::Raw(_) => None,
    }
}

#[derive(Debug)]
struct AsText<'a>(&'a Value);

impl ToSql for AsText<'_> {
    fn to_sql(
        &self,
        _: &Type,
        out: &mut BytesMut,
    ) -> std::result::Result<IsNull, Box<dyn std::error::Error + Sync + Send>> {
        let Some(text) = text(self.0) else { return Ok(IsNull::Yes) };
        out.extend_from_slice(text.as_bytes());
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    fn encode_format(&self, _: &Type) -> Format {
        Format::Text
    }

    to_sql_checked!();
}
