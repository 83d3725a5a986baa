//! Reads back, and drops, the changes that were kept aside for a table.

use tokio_postgres::types::Type;

use super::applier::Applier;
use super::failure::Failure;
use crate::name::ObjectName;
use crate::transformer::{HeldEntries, TableState};

impl Applier {
    /// The next few pieces after the one whose id is `after`, in commit order, each with its id. Start with 0.
    pub async fn held(&self, table: ObjectName, after: i64) -> Result<Vec<(i64, HeldEntries)>, Failure> {
        // Pieces are as small as an extract was, so a page is bounded by bytes as well as by count.
        let query = "SELECT id, numbering, applied, entries FROM (
                       SELECT *, sum(length(entries)) OVER (ORDER BY id) - length(entries) AS before FROM (
                         SELECT * FROM jrnsync.kept WHERE (subscription, source_table) = ($1, $2) AND id > $3
                         ORDER BY id LIMIT 1000) page) summed
                     WHERE before < 4000000 ORDER BY id";
        let name = table.to_string();
        let parameters: [(&(dyn tokio_postgres::types::ToSql + Sync), Type); 3] =
            [(&self.subscription, Type::TEXT), (&name, Type::TEXT), (&after, Type::INT8)];
        let piece = |row: &tokio_postgres::Row| {
            let held =
                HeldEntries { table, numbering: row.try_get(1)?, applied: row.try_get(2)?, packed: row.try_get(3)? };
            Ok((row.try_get(0)?, held))
        };
        self.client.query_typed(query, &parameters).await?.iter().map(piece).collect()
    }

    /// The id of the last piece, or 0.
    pub async fn last_held(&self, table: ObjectName) -> Result<i64, Failure> {
        let query = "SELECT coalesce(max(id), 0) FROM jrnsync.kept WHERE (subscription, source_table) = ($1, $2)";
        let name = table.to_string();
        let row = self.client.query_typed_one(query, &[(&self.subscription, Type::TEXT), (&name, Type::TEXT)]).await?;
        Ok(row.try_get(0)?)
    }

    /// Ends a mark, if there is one, and drops the changes that were kept only for a mark.
    pub async fn end_mark(&mut self, table: ObjectName) -> Result<(), Failure> {
        self.change_state(table, TableState::end_mark);
        let sql = "DELETE FROM jrnsync.kept WHERE (subscription, source_table) = ($1, $2) AND applied";
        self.client.execute_typed(sql, &[(&self.subscription, Type::TEXT), (&table.to_string(), Type::TEXT)]).await?;
        Ok(())
    }

    /// Records that the table has everything that was kept. Only a mark needs those changes any longer.
    pub async fn release_held(&self, table: ObjectName) -> Result<(), Failure> {
        let sql = match self.state(table).marked {
            true => {
                "UPDATE jrnsync.kept SET applied = true WHERE (subscription, source_table) = ($1, $2) AND NOT applied"
            }
            false => "DELETE FROM jrnsync.kept WHERE (subscription, source_table) = ($1, $2)",
        };
        self.client.execute_typed(sql, &[(&self.subscription, Type::TEXT), (&table.to_string(), Type::TEXT)]).await?;
        Ok(())
    }
}
