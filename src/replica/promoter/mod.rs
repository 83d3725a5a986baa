//! Ends a subscription's applying, and makes its tables fit for applications: generators, defaults and constraints.
//!
//! Nothing here may read or rewrite a whole table, so that a failover takes as long for large tables as for small ones.

mod checks;
mod defaults;
mod enforcing;
mod foreign_keys;
mod generators;
mod old_rows;
mod removal;
mod rule;
mod table;
mod unique;

use foreign_keys::Parents;
pub use old_rows::CheckLimits;
use rule::Names;
pub use rule::{Kind, OldRows, Rule, State};
use table::Table;
use tokio_postgres::types::Type;

use crate::replica::failure::Failure;
use crate::replica::subscription::{Stored, Subscription, format, high_water};

pub struct Promoter {
    pub subscription: Subscription,
}

impl Promoter {
    /// Commits the promotion in the open transaction, which must hold the fence, and gives its time.
    pub async fn promote(&mut self) -> Result<Option<jiff::Timestamp>, Failure> {
        let sql = "UPDATE jrnsync.subscriptions SET promoted_at = coalesce(promoted_at, now()) WHERE name = $1";
        self.subscription.client().execute_typed(sql, &[(&self.subscription.name(), Type::TEXT)]).await?;
        self.subscription.commit().await?;
        Ok(self.subscription.read().await?.promoted_at)
    }

    /// What the stored maps ask for, table by table, and how far each is in force. Reads only the catalog.
    /// If the replica `was_promoted` before, applications may have written to it.
    pub async fn rules(&self, stored: &Stored, was_promoted: bool) -> Result<Vec<Rule>, Failure> {
        let tables = Table::all(&self.subscription.client(), stored).await?;
        let marks = high_water::read(&self.subscription).await?;
        let (parents, mut rules) = (Parents::find(&self.subscription, &tables).await?, Vec::new());
        for table in &tables {
            rules.extend(generators::rules(table, &marks, was_promoted));
            let names = &mut Names::default();
            rules.extend(self.rules_within(table, names));
            rules.extend(foreign_keys::rules(table, &parents, names));
        }
        Ok(rules)
    }

    /// Those that need nothing but the table and its map.
    fn rules_within(&self, table: &Table, names: &mut Names) -> Vec<Rule> {
        let mut rules = defaults::rules(table);
        rules.extend(checks::rules(table, names));
        rules.extend(unique::rules(table, self.subscription.name(), names));
        rules
    }

    /// Leaves each pending rule in force, or blocked with its cause.
    pub async fn put_in_force(&self, rules: &mut [Rule]) -> Result<(), Failure> {
        if format::is_current(&self.subscription.client()).await? {
            rules.iter_mut().for_each(|rule| removal::record(rule, self.subscription.name()));
        }
        enforcing::put_in_force(&self.subscription.client(), rules).await
    }

    pub async fn check_old_rows(&self, rules: &mut [Rule], limits: CheckLimits) -> Result<(), Failure> {
        old_rows::check(&self.subscription.client(), rules, limits).await
    }
}
