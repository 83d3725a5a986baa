//! Uses the wait for a run's first batch to plan the statements of its tables.

use super::Writer;
use crate::name::ObjectName;
use crate::replica::failure::Failure;
use crate::replica::rows::plan_ahead;

/// With fewer, the round trips cost more than they save.
const FEWEST_TABLES: usize = 16;
/// A batch that is ready waits for this many.
const AT_ONCE: usize = 25;
/// The server keeps about 100 kB for each.
const MOST_TABLES: usize = 500;

impl Writer {
    /// Plans for one group of the tables after another, for as long as `is_idle`.
    pub async fn plan_ahead(&self, tables: &[ObjectName], is_idle: impl Fn() -> bool) -> Result<(), Failure> {
        let is_applied = |table: &&ObjectName| self.subscription.tables.state(**table).applies_changes();
        let bindings = tables.iter().filter(is_applied).filter_map(|table| self.bindings.get(table));
        let mut wanting: Vec<_> = bindings.filter(|binding| binding.wants_plans()).collect();
        if wanting.len() < FEWEST_TABLES || self.subscription.has_uncommitted() {
            return Ok(());
        }
        wanting.truncate(MOST_TABLES.saturating_sub(self.bindings.values().filter(|bound| bound.has_plans()).count()));
        for bindings in wanting.chunks(AT_ONCE).take_while(|_| is_idle()) {
            plan_ahead(&self.subscription.client(), bindings).await?;
        }
        Ok(())
    }
}
