//! What brings one view in line with its map.

use tokio_postgres::Client;
use tokio_postgres::error::{Severity, SqlState};

use super::query::{Statements, statements, view_name};
use super::stored::{StoredView, row};
use crate::name::ObjectName;
use crate::replica::failure::{Failure, describe};
use crate::replica::sql::{identifier, list, literal};
use crate::schema::{TableMap, View};

/// The journal and the view's other readers wait for as long.
const LOCK_TIMEOUT: &str = "SET LOCAL lock_timeout = '200ms'";

#[derive(PartialEq, Eq, Hash)]
pub struct Change {
    view: String,
    /// Records that the view is wanted, so that a table that it waits for can find it.
    record: String,
    /// The first of these that PostgreSQL takes does it. An error says why there is none.
    ways: Result<Vec<String>, String>,
}

#[derive(PartialEq)]
pub enum Outcome {
    Made,
    InUse,
    Refused(String),
}

/// How statements are made to succeed or fail together.
pub struct Unit {
    begin: &'static str,
    commit: &'static str,
    roll_back: &'static str,
}

pub const TRANSACTION: Unit =
    Unit { begin: "BEGIN; SET LOCAL synchronous_commit = off", commit: "COMMIT", roll_back: "ROLLBACK" };
pub const SAVEPOINT: Unit = Unit {
    begin: "SAVEPOINT viewing",
    commit: "SET LOCAL lock_timeout TO DEFAULT; RELEASE viewing",
    roll_back: "ROLLBACK TO viewing; RELEASE viewing",
};

impl Change {
    /// `tables` has the map and the table of each of the `sources`, as far as there are any. `None` if the view is as it
    /// should be.
    pub fn create(
        subscription: &str,
        view: &View,
        sources: &[ObjectName],
        tables: &[(&TableMap, u32)],
        stored: Option<StoredView>,
    ) -> Option<Self> {
        let (maps, oids): (Vec<_>, Vec<_>) = tables.iter().copied().unzip();
        let (&map, joined) = maps.split_first()?;
        let statements = statements(view, map, joined);
        let query = statements.as_ref().ok().map(|statements| &statements.definition);
        let is_current = |own: &StoredView| own.found.is_some() && own.tables == oids && own.query.as_ref() == query;
        if stored.as_ref().is_some_and(is_current) {
            return None;
        }
        let record = format!(
            "INSERT INTO jrnsync.views VALUES ({}, ARRAY[{}])
             ON CONFLICT (subscription, source_table, name) DO UPDATE SET sources = excluded.sources;",
            list([subscription, &map.source.to_string(), &view.name].map(literal), ", "),
            list(sources.iter().map(|source| literal(&source.to_string())), ", ")
        );
        let name = view_name(map, &view.name);
        let ways = statements.map(|Statements { functions, definition }| {
            let done = format!(
                "UPDATE jrnsync.views SET (relation, tables, query, grants) = ({}, ARRAY[{}]::oid[]::regclass[], {}, NULL)
                 WHERE {};",
                literal(&name),
                list(oids.iter().map(u32::to_string), ", "),
                literal(&definition),
                row(subscription, map.source, &view.name)
            );
            let grants = list(stored.iter().flat_map(|own| &own.grants).map(|(what, to)| grant(what, &name, to)), "");
            let create = format!("{functions} CREATE {definition} {done} {grants}");
            let Some(old) = stored.and_then(|own| own.found).map(|found| found.name) else { return vec![create] };
            // It follows its table to another schema. Replacing it keeps what depends on it, but needs the same columns.
            let moved = format!("ALTER VIEW {old} SET SCHEMA {};", identifier(&map.target.schema));
            vec![format!("{moved} {functions} CREATE OR REPLACE {definition} {done}"), format!("DROP VIEW {old}; {create}")]
        });
        Some(Self { view: format!("the view {} of {}", view.name, map.source), record, ways })
    }

    pub fn drop(subscription: &str, view: &StoredView) -> Self {
        let drop = view.found.as_ref().map(|found| format!("DROP VIEW {};", found.name)).unwrap_or_default();
        let way = format!("{drop} DELETE FROM jrnsync.views WHERE {};", row(subscription, view.source, &view.name));
        let view = format!("the view {}, which the map of {} no longer has,", view.name, view.source);
        Self { view, record: String::new(), ways: Ok(vec![way]) }
    }

    pub async fn make(&self, client: &Client, unit: &Unit) -> Result<Outcome, Failure> {
        let mut outcome = Outcome::Refused(self.ways.as_ref().err().cloned().unwrap_or_default());
        for way in self.ways.iter().flatten() {
            if let Outcome::Refused(_) = outcome {
                outcome = unit.attempt(client, &(self.record.clone() + way)).await?;
            }
        }
        if outcome != Outcome::Made {
            unit.attempt(client, &self.record).await?;
        }
        Ok(outcome)
    }

    pub fn warn(&self, outcome: &Outcome) {
        let view = &self.view;
        match outcome {
            Outcome::Made => {}
            Outcome::InUse => tracing::warn!("{view} is in use, and stays as it is until a later run finds it free"),
            Outcome::Refused(cause) => {
                tracing::warn!("{view} does not follow its map: {cause}. Put that right, and the next start mends it")
            }
        }
    }
}

/// The column or the role may be gone by now.
fn grant(privilege: &str, view: &str, grantee: &str) -> String {
    let block = format!(
        "BEGIN GRANT {privilege} ON {view} TO {grantee}; EXCEPTION WHEN undefined_column OR undefined_object THEN END"
    );
    format!("DO {};", literal(&block))
}

impl Unit {
    async fn attempt(&self, client: &Client, statements: &str) -> Result<Outcome, Failure> {
        let sql = format!("{}; {LOCK_TIMEOUT}; {statements} {}", self.begin, self.commit);
        let Err(error) = client.batch_execute(&sql).await else { return Ok(Outcome::Made) };
        let outcome = match error.as_db_error().filter(|refusal| refusal.parsed_severity() == Some(Severity::Error)) {
            Some(refusal) if *refusal.code() == SqlState::LOCK_NOT_AVAILABLE => Outcome::InUse,
            Some(refusal) => Outcome::Refused(describe(refusal)),
            None => return Err(error.into()),
        };
        client.batch_execute(self.roll_back).await?;
        Ok(outcome)
    }
}
