//! Asks the catalog again about a table before a run first writes it, since a DBA may have done anything in between.

use hashbrown::{HashMap, HashSet};

use crate::name::ObjectName;
use crate::replica::catalog;
use crate::replica::failure::Failure;
use crate::replica::rows::Binding;
use crate::replica::subscription::Subscription;

/// The tables that this run has looked at.
#[derive(Default)]
pub enum Checked {
    #[default]
    All,
    Only(HashSet<ObjectName>),
}

impl Checked {
    /// Whether the tables are still as they were bound.
    pub async fn confirm(
        &mut self,
        subscription: &Subscription,
        bindings: &HashMap<ObjectName, Binding>,
        tables: impl Iterator<Item = ObjectName>,
    ) -> Result<bool, Failure> {
        let Self::Only(checked) = self else { return Ok(true) };
        let due = tables.filter(|&table| checked.insert(table) && subscription.tables.state(table).applies_changes());
        let Some(bound) = due.map(|table| bindings.get(&table)).collect::<Option<Vec<_>>>() else { return Ok(false) };
        if bound.is_empty() {
            return Ok(true);
        }
        let targets: Vec<_> = bound.iter().map(|binding| &binding.map.target).collect();
        let found = catalog::definitions(&subscription.client(), &targets).await?;
        Ok(bound.iter().zip(found).all(|(binding, found)| found.as_ref() == Some(&binding.definition)))
    }
}
