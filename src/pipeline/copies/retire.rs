//! Takes tables out of a subscription, and so out of its verdict, or a subscription out of the replica.

use std::time::Duration;

use super::Copier;
use crate::error::{Error, Result};
use crate::name::ObjectName;
use crate::replica::Failure;

impl Copier {
    /// Retires all of the tables or, if one is unknown, none.
    pub async fn retire(&mut self, tables: &[ObjectName]) -> Result<()> {
        let retiring = async {
            let stored = self.subscription().lock_unless_promoted().await?;
            for &table in tables {
                let table = table.or_data_area(|name| stored.tables.contains_key(name));
                if !stored.tables.contains_key(&table) {
                    let cause = format!("it does not know {table}. `jrnsync status` lists its tables");
                    return Err(Failure::Replica(Error::usage(cause)));
                }
                self.require_free(table).await?;
                self.subscription().forget(table).await?;
            }
            self.subscription().commit().await
        };
        let outcome = retiring.await;
        outcome.map_err(|failure| self.session.error(failure))
    }

    /// A promoted one stays: it is what keeps every writer off the rows of the business.
    pub async fn retire_subscription(&mut self) -> Result<()> {
        // A writer would make the subscription again, and start from nothing.
        if !self.session.become_writer(Duration::from_millis(200)).await? {
            return Err(Error::unreachable("the subscription is in use by another jrnsync. Stop that one first"));
        }
        let retiring = async {
            for &table in self.subscription().lock_unless_promoted().await?.tables.keys() {
                self.require_free(table).await?;
            }
            self.subscription().retire().await
        };
        let outcome = retiring.await;
        outcome.map_err(|failure| self.session.error(failure))
    }
}
