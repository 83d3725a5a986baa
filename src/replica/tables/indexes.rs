//! Adds the indexes that a table lacks. Building one does not hold up readers, and one that fails stops nothing.

use tokio_postgres::Client;
use tokio_postgres::error::Severity;

use super::ddl;
use crate::replica::catalog::TableDefinition;
use crate::replica::failure::{Failure, describe};
use crate::schema::TableMap;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct MissingIndex {
    lack: String,
    statement: String,
}

impl MissingIndex {
    /// A table of jrnsync's making gets all `indexes` of its map, and a user's own those that `old` did not have.
    pub fn all(old: &TableMap, map: &TableMap, definition: &TableDefinition, is_created: bool) -> Vec<Self> {
        let (mut missing, target) = (Vec::new(), &map.target);
        // Changes that go one by one would each read all rows that the index cannot tell apart.
        let finds_key = if definition.is_ordered(map) {
            definition.has_whole_key_index(map)
        } else {
            definition.has_key_index(map)
        };
        if !finds_key && definition.has_columns(map, &map.key) {
            let lack = format!("{target} has no index on its key, which can be very slow");
            missing.push(Self { lack, statement: ddl::create_index(map, &map.key) });
        }
        for fields in definition.missing_indexes(map) {
            let statement = ddl::create_index(map, fields);
            let is_new = old.indexes.iter().all(|fields| ddl::create_index(old, fields) != statement);
            if (is_created || is_new) && missing.iter().all(|other| other.statement != statement) {
                missing.push(Self { lack: format!("{target} lacks one of the `indexes` of {}", map.file), statement });
            }
        }
        missing
    }

    /// False if the server refuses, such as to a role that does not own the table.
    pub async fn create(&self, client: &Client) -> Result<bool, Failure> {
        let Self { lack, statement } = self;
        tracing::info!("{lack}. Adding it: {statement}");
        let Err(error) = client.batch_execute(statement).await else { return Ok(true) };
        match error.as_db_error().filter(|refusal| refusal.parsed_severity() == Some(Severity::Error)) {
            Some(refusal) => tracing::warn!("{lack}. It cannot be added: {}. Run {statement}", describe(refusal)),
            None => return Err(error.into()),
        }
        Ok(false)
    }

    pub(super) async fn create_in_transaction(&self, client: &Client) -> Result<(), Failure> {
        client.batch_execute("SAVEPOINT indexing").await?;
        let undo = if self.create(client).await? { "" } else { "ROLLBACK TO indexing;" };
        Ok(client.batch_execute(&format!("{undo} RELEASE indexing")).await?)
    }
}
