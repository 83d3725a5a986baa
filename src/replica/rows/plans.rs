//! Has the replica plan a table's statements while it waits for a batch, and keeps the plans.
//!
//! Where many tables have a few changes each, parsing and planning are a third of PostgreSQL's work.

use futures_util::future::try_join_all;
use tokio_postgres::types::ToSql;
use tokio_postgres::{Client, Statement};

use super::Binding;
use super::sets::Operation;
use crate::replica::failure::Failure;
use crate::replica::sql::arrays;

/// Without it, PostgreSQL plans a prepared statement anew for its first five runs.
pub(super) const GENERIC: &str = "SET LOCAL plan_cache_mode = force_generic_plan";
pub(super) const NOT_GENERIC: &str = "SET LOCAL plan_cache_mode TO DEFAULT";
/// A generic plan is made for few rows. More are worth a plan of their own.
const MOST_ROWS: usize = 1000;
/// A plan that was made for an empty table may read all of it, so it ends when the table has grown by this.
const MOST_INSERTS: usize = 2000;
const OPERATIONS: [Operation; 3] = [Operation::Delete, Operation::Insert, Operation::Update];

pub struct Plans {
    statements: Vec<Statement>,
    inserts: usize,
}

/// Changes no row. No transaction may be open.
pub async fn plan_ahead(client: &Client, bindings: &[&Binding]) -> Result<(), Failure> {
    let each = || bindings.iter().flat_map(|&binding| OPERATIONS.map(|operation| (binding, operation)));
    let no_rows = |(binding, operation): (&Binding, Operation)| arrays(&operation.types(binding), &[]);
    let prepare = |(binding, operation): (_, Operation)| async move {
        let types: Vec<_> = no_rows((binding, operation)).into_iter().map(|(_, kind)| kind).collect();
        client.prepare_typed(&sql(binding, operation), &types).await
    };
    let run = |(wanted, statement): (_, Statement)| async move {
        let arrays = no_rows(wanted);
        client.execute_raw(&statement, arrays.iter().map(|(array, _)| array as &dyn ToSql)).await
    };
    let begin = format!("BEGIN; {GENERIC}; SET LOCAL lock_timeout = 100");
    let planned = async {
        let ((), statements) =
            tokio::try_join!(biased; client.batch_execute(&begin), try_join_all(each().map(prepare)))?;
        try_join_all(each().zip(statements.clone()).map(run)).await?;
        Ok::<_, tokio_postgres::Error>(statements)
    };
    let planned = planned.await;
    client.batch_execute("ROLLBACK").await?;
    // Whatever went wrong, the statement that writes will meet it too, and can tell which entry it is about.
    for (binding, statements) in bindings.iter().zip(planned.unwrap_or_default().chunks(OPERATIONS.len())) {
        binding.plans.replace(Some(Plans { statements: statements.to_vec(), inserts: 0 }));
    }
    Ok(())
}

/// A list of keys is cheaper than a join, where the planner does not look at each of them.
fn sql(binding: &Binding, operation: Operation) -> String {
    match (operation, &binding.map.key[..]) {
        (Operation::Delete, &[key]) if binding.cast(key, "").is_empty() => {
            format!("DELETE FROM {} WHERE {} = ANY ($1)", binding.table, binding.column(key))
        }
        _ => operation.sql(binding),
    }
}

impl Binding {
    /// A statement trigger would fire for a run with no rows.
    pub fn wants_plans(&self) -> bool {
        self.plans.borrow().is_none() && !self.definition.has_triggers && self.definition.guards_key(&self.map)
    }

    pub fn has_plans(&self) -> bool {
        self.plans.borrow().is_some()
    }

    /// Counts rows that may be new, however they are written.
    pub(super) fn grow(&self, rows: impl FnOnce() -> usize) {
        self.plans.borrow_mut().take_if(|plans| {
            plans.inserts += rows();
            plans.inserts > MOST_INSERTS
        });
    }

    pub(super) fn planned(&self, operation: Operation, rows: usize) -> Option<Statement> {
        let place = OPERATIONS.iter().position(|&planned| planned == operation).filter(|_| rows <= MOST_ROWS)?;
        Some(self.plans.borrow().as_ref()?.statements[place].clone())
    }
}
