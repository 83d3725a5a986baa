//! Holds a copy in a temporary table, whose columns have the types of the replica's own.

use std::sync::Arc;

use super::applier::Applier;
use super::catalog;
use super::copying::{Chunks, refusal};
use super::failure::Failure;
use super::sql::{column_type, identifier, list};
use super::tables::Binding;
use crate::schema::{Field, TableMap, TargetTable};

const NAME: &str = "jrnsync_copy";
pub(super) const STAGED: &str = "pg_temp.jrnsync_copy";

impl Applier {
    /// Takes the rows of a copy, in place of those staged before. The replica's table is neither touched nor locked.
    pub async fn stage(&self, map: &Arc<TableMap>, chunks: &mut impl Chunks) -> Result<(), Failure> {
        let definition = self.definition(map).await?;
        let column = |field: &Field| {
            let own = definition.as_ref().and_then(|definition| definition.column(&field.name));
            let declared = own.map_or_else(|| column_type(field.value_type), |column| column.declared.clone());
            format!("{} {declared}", identifier(&field.name))
        };
        let columns = list(map.fields.iter().map(column), ", ");
        self.client.batch_execute(&format!("DROP TABLE IF EXISTS {STAGED}; CREATE TABLE {STAGED} ({columns})")).await?;
        let binding = self.bind_temporary(map, STAGED).await?;
        self.fill(&binding, chunks).await?;
        let key = list(map.key.iter().map(|&field| binding.column(field).to_owned()), ", ");
        let index = format!("ALTER TABLE {STAGED} ADD PRIMARY KEY ({key}); ANALYZE {STAGED} ({key})");
        self.client.batch_execute(&index).await.map_err(|error| refusal(error.into()))
    }

    /// Sends the table's changes to its staged copy, until the table adopts a map.
    pub async fn divert(&mut self, map: &Arc<TableMap>) -> Result<(), Failure> {
        let binding = self.bind_temporary(map, STAGED).await?;
        self.bindings.insert(map.source, binding);
        Ok(())
    }

    /// Binds a temporary table whose columns are those of the staged copy, or some of them.
    pub(super) async fn bind_temporary(&self, map: &Arc<TableMap>, table: &str) -> Result<Binding, Failure> {
        let schema = self.client.query_typed_one("SELECT pg_my_temp_schema()::regnamespace::text", &[]).await?;
        let staged = TargetTable { schema: schema.try_get(0)?, table: NAME.to_owned() };
        let definition =
            catalog::definitions(&self.client, &[&staged]).await?.pop().flatten().ok_or(Failure::Fenced)?;
        let mut binding = Binding::new(map.clone(), definition)?;
        binding.table = table.to_owned();
        Ok(binding)
    }
}
