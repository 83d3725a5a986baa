//! The table of finished receivers, which the exit program in `ibmi/` reads.

use super::chain::Receiver;
use super::host::Host;
use crate::db2::quote::{qualified, string};
use crate::error::Result;
use crate::name::{Name, ObjectName};

const ROWS_PER_INSERT: usize = 200;

impl Host {
    /// Replaces one publisher's list for a journal. A row with no receiver tells the exit program to protect the
    /// journal's receivers. It is written first and never removed, so a run that breaks off can only leave too few
    /// receivers listed.
    pub async fn publish(
        &self,
        table: ObjectName,
        publisher: Name,
        journal: ObjectName,
        finished: &[Receiver],
    ) -> Result<()> {
        let (table, [publisher, library, name]) =
            (qualified(table), [publisher, journal.library, journal.name].map(string));
        let insert = format!(
            "INSERT INTO {table} (PUBLISHER, JOURNAL_LIBRARY, JOURNAL_NAME, RECEIVER_LIBRARY, RECEIVER_NAME, DETACHED)"
        );
        let own =
            format!("{table} WHERE PUBLISHER = {publisher} AND JOURNAL_LIBRARY = {library} AND JOURNAL_NAME = {name}");
        self.execute(&format!(
            "{insert} SELECT {publisher}, {library}, {name}, '', '', '' FROM SYSIBM.SYSDUMMY1 \
             WHERE NOT EXISTS (SELECT 1 FROM {own} AND RECEIVER_NAME = '')"
        ))
        .await?;
        self.execute(&format!("DELETE FROM {own} AND RECEIVER_NAME <> ''")).await?;
        let row = |receiver: &Receiver| {
            // CYYMMDDHHMMSS, as the exit point gives it.
            let time = receiver.detached_at.map(|time| time.civil());
            let detached = time.map(|time| format!("{}{}", time.year() / 100 - 19, time.strftime("%y%m%d%H%M%S")));
            let [receiver_library, receiver_name] = [receiver.name.library, receiver.name.name].map(string);
            let detached = string(detached.unwrap_or_default());
            format!("({publisher}, {library}, {name}, {receiver_library}, {receiver_name}, {detached})")
        };
        for receivers in finished.chunks(ROWS_PER_INSERT) {
            self.execute(&format!("{insert} VALUES {}", receivers.iter().map(row).collect::<Vec<_>>().join(", ")))
                .await?;
        }
        Ok(())
    }
}
