//! The replica as its administrator sees it, in SQL. It serves one history after another.

use std::cell::Cell;
use std::sync::Arc;

use super::pool::Pool;
use crate::simulation::tables::Member;
use crate::simulation::trial::EMPTY_ALL_TABLES;
use crate::support::{Connection, Replica, wait_until};

/// Each history creates its tables anew, which would bloat the catalogs.
const HISTORIES_BETWEEN_VACUUMS: u32 = 50;

pub struct Bench {
    /// Not pooled, so that the session ends as the process does.
    pub sync_url: String,
    pub pooled_url: String,
    pub pool: Arc<Pool>,
    connection: Connection,
    histories: Cell<u32>,
}

impl Bench {
    pub fn new() -> Self {
        let replica = Replica::new();
        let (url, pool) = (replica.url(), Pool::to(replica.server.port()));
        let pooled_url = format!("postgres://{0}@127.0.0.1:{1}/{0}?sslmode=disable", replica.name, pool.port);
        let sync_url = format!("{url}?application_name=sync");
        Self { connection: Connection::open(&url), sync_url, pooled_url, pool, histories: Cell::new(0) }
    }

    pub fn start_afresh(&self) {
        self.connection.query("DROP SCHEMA IF EXISTS sim CASCADE");
        self.connection.query(EMPTY_ALL_TABLES).iter().for_each(|delete| _ = self.connection.query(delete));
        self.histories.set(self.histories.get() + 1);
        if self.histories.get().is_multiple_of(HISTORIES_BETWEEN_VACUUMS) {
            self.connection.query("VACUUM");
        }
    }

    /// The user's own tables, in which every row of STOCK is a child of the first row of HEADS.
    pub fn create_tables_that_cascade(&self) {
        let columns = "id int PRIMARY KEY, code text, qty numeric(7,2)";
        self.connection.query(&format!(
            "CREATE SCHEMA sim; CREATE TABLE sim.heads ({columns});
             CREATE TABLE sim.stock ({columns}, head int DEFAULT 1 REFERENCES sim.heads ON DELETE CASCADE DEFERRABLE)"
        ));
    }

    /// The table's rows in the words of [`crate::simulation::tables::describe`], or `None` if there is no such table.
    pub fn rows(&self, Member { name, .. }: &Member) -> Option<Vec<String>> {
        let query = format!(
            "SELECT format('{name}#%s(%s,%s,%s%s)', fields->>'_rrn', id, code, qty::int, ',' || (fields->>'added'))
             FROM sim.{name} AS t, to_jsonb(t) AS fields"
        );
        let mut rows = self.connection.try_query(&query).ok()?;
        rows.sort();
        Some(rows)
    }

    pub fn try_query(&self, query: &str) -> Result<Vec<String>, String> {
        self.connection.try_query(query).map_err(|error| format!("{query}: {error:?}"))
    }

    /// Every row of the table, as JSON.
    pub fn dump(&self, Member { name, .. }: &Member) -> String {
        self.connection.query(&format!("SELECT coalesce(jsonb_agg(t), '[]') FROM sim.{name} AS t")).remove(0)
    }

    pub fn drop_table(&self, Member { name, .. }: &Member) {
        self.connection.query(&format!("DROP TABLE IF EXISTS sim.{name} CASCADE"));
    }

    /// Puts a new table of the same shape, with the rows of a dump, in the table's place.
    pub fn replace_table(&self, Member { name, .. }: &Member, dump: &str) {
        let columns = format!(
            "SELECT attname::text FROM pg_attribute
             WHERE attrelid = 'sim.{name}'::regclass AND attnum > 0 AND NOT attisdropped AND attgenerated = ''"
        );
        let columns = self.connection.query(&columns).join(", ");
        self.connection.query(&format!(
            "CREATE TABLE sim.older (LIKE sim.{name} INCLUDING ALL);
             INSERT INTO sim.older ({columns}) SELECT {columns} FROM jsonb_populate_recordset(NULL::sim.older, '{dump}');
             DROP TABLE sim.{name} CASCADE;
             ALTER TABLE sim.older RENAME TO {name}"
        ));
    }

    /// The session of a process that has ended may still be committing.
    pub fn wait_until_sync_has_left(&self) {
        let sessions = "SELECT pid FROM pg_stat_activity WHERE usename = current_user AND application_name = 'sync'";
        wait_until("the sessions of sync have ended", || self.connection.query(sessions).is_empty());
    }
}
