//! Reads back, and drops, the changes that are held for a table.

use tokio_postgres::types::Type;

use super::{Stored, Subscription};
use crate::journal::{Entry, Packed, Position};
use crate::name::ObjectName;
use crate::replica::failure::Failure;
use crate::verdict::{Event, Mark, MarkedBy};

/// Chunks are as small as an extract was, so a page is bounded by bytes as well as by count.
const PAGE: &str = "
SELECT id, numbering, applied, entries FROM (
  SELECT *, sum(length(entries)) OVER (ORDER BY id) - length(entries) AS before FROM (
    SELECT * FROM jrnsync.kept WHERE (subscription, source_table) = ($1, $2) AND id > $3 ORDER BY id LIMIT 1000) page) summed
WHERE before < 4000000 ORDER BY id";

/// Goes through a table's held entries in the order of their commits, in flat memory.
pub struct HeldReader {
    table: String,
    after: i64,
}

pub struct HeldEntry<'a> {
    /// The id of its chunk.
    pub chunk: i64,
    /// Whether the replica's table has it too.
    pub applied: bool,
    pub position: Position,
    pub entry: &'a Entry,
}

impl HeldReader {
    pub fn new(table: ObjectName) -> Self {
        Self { table: table.to_string(), after: 0 }
    }

    /// Hands over the next few megabytes of entries. False at the end.
    pub async fn next(
        &mut self,
        subscription: &Subscription,
        mut take: impl FnMut(HeldEntry) -> Result<(), Failure>,
    ) -> Result<bool, Failure> {
        let parameters =
            [(&subscription.name as _, Type::TEXT), (&self.table as _, Type::TEXT), (&self.after as _, Type::INT8)];
        let (page, mut entry) = (subscription.client.query_typed(PAGE, &parameters).await?, Entry::default());
        for row in &page {
            let (chunk, numbering, applied) = (row.try_get(0)?, row.try_get(1)?, row.try_get(2)?);
            let mut packed = Packed(row.try_get(3)?);
            while packed.read(&mut entry)? {
                let position = Position { numbering, sequence: entry.sequence };
                take(HeldEntry { chunk, applied, position, entry: &entry })?;
            }
            self.after = chunk;
        }
        Ok(!page.is_empty())
    }
}

/// Holds a table's changes from the position of `stored` on, which must have been read behind the fence.
pub async fn start_mark(
    subscription: &mut Subscription,
    table: ObjectName,
    stored: &Stored,
    by: MarkedBy,
) -> Result<(), Failure> {
    // What an earlier mark left does not reach up to this one.
    let held_before = end_mark(subscription, table).await?;
    let oldest_cycle = stored.open_cycles.iter().map(|cycle| cycle.id).min();
    let mark = Mark { by, at: stored.last_entry, first_entry: None, oldest_cycle, held_before };
    subscription.tables.record(table, &Event::Marked(mark));
    Ok(())
}

/// Ends a table's mark, and drops the changes that were held only for it. Returns the id of the last chunk that is
/// left, or 0.
pub async fn end_mark(subscription: &mut Subscription, table: ObjectName) -> Result<i64, Failure> {
    subscription.tables.record(table, &Event::Unmarked);
    // A table that was marked before it had a map has changes that are not applied, and waits for none of them.
    let waits = !subscription.tables.state(table).applies_changes();
    let sql = "WITH dropped AS (
                 DELETE FROM jrnsync.kept WHERE (subscription, source_table) = ($1, $2) AND (applied OR NOT $3))
               SELECT coalesce(max(id), 0) FROM jrnsync.kept
               WHERE (subscription, source_table) = ($1, $2) AND NOT applied AND $3";
    let parameters =
        [(&subscription.name as _, Type::TEXT), (&table.to_string() as _, Type::TEXT), (&waits as _, Type::BOOL)];
    Ok(subscription.client.query_typed_one(sql, &parameters).await?.try_get(0)?)
}

/// Records that the table has every change that is held. Only a mark needs them any longer.
pub async fn set_applied(subscription: &Subscription, table: ObjectName) -> Result<(), Failure> {
    let sql = match subscription.tables.state(table).mark() {
        Some(_) => {
            "UPDATE jrnsync.kept SET applied = true WHERE (subscription, source_table) = ($1, $2) AND NOT applied"
        }
        None => "DELETE FROM jrnsync.kept WHERE (subscription, source_table) = ($1, $2)",
    };
    subscription
        .client
        .execute_typed(sql, &[(&subscription.name, Type::TEXT), (&table.to_string(), Type::TEXT)])
        .await?;
    Ok(())
}
