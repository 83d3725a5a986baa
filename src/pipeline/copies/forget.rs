//! Takes a table out of a subscription, and so out of its verdict.

use super::Copier;
use crate::error::{Error, Result};
use crate::name::ObjectName;
use crate::replica::Failure;

impl Copier {
    /// Forgets all of the tables or, if one is unknown, none.
    pub async fn forget(&mut self, tables: &[ObjectName]) -> Result<()> {
        let forgetting = async {
            let stored = self.lock().await?;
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
        let outcome = forgetting.await;
        outcome.map_err(|failure| self.session.error(failure))
    }
}
