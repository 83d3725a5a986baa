//! Adds the indexes that a table lacks. Building one does not hold up readers, and one that fails stops nothing.
//!
//! None is unique: that would reject rows in passing, and make the table take its changes one by one.

use tokio_postgres::Client;
use tokio_postgres::error::Severity;

use crate::replica::catalog::TableDefinition;
use crate::replica::expression;
use crate::replica::failure::{Failure, describe};
use crate::replica::sql::{identifier, list, lock_key, names, table_name};
use crate::schema::{Index, MAX_NAME_BYTES, TableMap};

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct MissingIndex {
    lack: String,
    statement: String,
}

impl MissingIndex {
    /// A table of jrnsync's making gets all `indexes` of its map, and a user's own those that `old` did not have.
    pub fn all(old: &TableMap, map: &TableMap, definition: &TableDefinition, is_created: bool) -> Vec<Self> {
        let (mut missing, target) = (Vec::new(), &map.target);
        // Changes that go one by one would each read all rows that the index cannot tell apart.
        let finds_key = if definition.is_ordered(map) {
            definition.has_whole_key_index(map)
        } else {
            definition.has_key_index(map)
        };
        if !finds_key && definition.has_columns(map, &map.key) {
            let lack = format!("{target} has no index on its key, which can be very slow");
            missing.push(Self { lack, statement: create_plain(map, &map.key) });
        }
        for (_, statement) in missing_indexes(map, definition) {
            let is_new = old.indexes.iter().all(|index| create(old, index) != statement);
            if (is_created || is_new) && missing.iter().all(|other| other.statement != statement) {
                missing.push(Self { lack: format!("{target} lacks one of the `indexes` of {}", map.file), statement });
            }
        }
        missing
    }

    /// False if the server refuses, such as to a role that does not own the table.
    pub async fn create(&self, client: &Client) -> Result<bool, Failure> {
        let Self { lack, statement } = self;
        tracing::info!("{lack}. Adding it: {statement}");
        let Err(error) = client.batch_execute(statement).await else { return Ok(true) };
        match error.as_db_error().filter(|refusal| refusal.parsed_severity() == Some(Severity::Error)) {
            Some(refusal) => tracing::warn!("{lack}. It cannot be added: {}. Run {statement}", describe(refusal)),
            None => return Err(error.into()),
        }
        Ok(false)
    }

    pub(super) async fn create_in_transaction(&self, client: &Client) -> Result<(), Failure> {
        client.batch_execute("SAVEPOINT indexing").await?;
        let undo = if self.create(client).await? { "" } else { "ROLLBACK TO indexing;" };
        Ok(client.batch_execute(&format!("{undo} RELEASE indexing")).await?)
    }
}

/// Those of the map's `indexes` that the table lacks though it has their columns, each with its statement.
pub fn missing_indexes<'a>(map: &'a TableMap, definition: &TableDefinition) -> Vec<(&'a Index, String)> {
    let is_missing = |index: &&Index| match index.is_plain() {
        true => !definition.has_index_on(map, &index.fields),
        false => !definition.index_names.contains(&name(map, index)),
    };
    let has_columns = |index: &&Index| {
        definition.has_columns(map, &index.fields)
            && index.condition.as_ref().is_none_or(|condition| definition.has_columns(map, &condition.fields()))
    };
    map.indexes.iter().filter(is_missing).filter(has_columns).map(|index| (index, create(map, index))).collect()
}

/// For a new table. A unique index may be covered by the key or by a longer index, and is then not built.
pub(super) fn create_all(map: &TableMap) -> String {
    let is_covered = |index: &Index| {
        let longer = map.indexes.iter().filter(|other| other.is_plain() && other.fields.len() > index.fields.len());
        let mut covering = longer.map(|other| &other.fields).chain([&map.key]);
        index.unique && index.is_plain() && covering.any(|fields| fields.starts_with(&index.fields))
    };
    let mut seen = std::collections::HashSet::new();
    let statements = map.indexes.iter().filter(|index| !is_covered(index)).map(|index| create(map, index));
    list(statements.filter(|statement| seen.insert(statement.clone())), "")
}

/// Drops those that [`name`] has named, for whichever map. A condition may make no sense once its column has another type.
pub(super) fn drop_named(map: &TableMap, definition: &TableDefinition) -> String {
    let is_own = |name: &&String| {
        let digest = name.strip_prefix(stem(map)).and_then(|rest| rest.strip_prefix('_')?.strip_suffix("_idx"));
        digest.is_some_and(|digest| digest.len() == 8 && digest.bytes().all(|byte| byte.is_ascii_hexdigit()))
    };
    let drop = |name: &String| format!("DROP INDEX {}.{};", identifier(&map.target.schema), identifier(name));
    list(definition.index_names.iter().filter(is_own).map(drop), "")
}

fn create_plain(map: &TableMap, fields: &[usize]) -> String {
    format!("CREATE INDEX ON {} ({});", table_name(&map.target), names(map, fields))
}

fn create(map: &TableMap, index: &Index) -> String {
    if index.is_plain() {
        return create_plain(map, &index.fields);
    }
    let functions = expression::create_functions(&map.target.schema, &index.condition);
    format!(
        "{functions}CREATE INDEX {} ON {} {};",
        identifier(&name(map, index)),
        table_name(&map.target),
        body(map, index)
    )
}

fn body(map: &TableMap, index: &Index) -> String {
    let column = |field: &usize| names(map, &[*field]) + if index.descending.contains(field) { " DESC" } else { "" };
    let condition =
        index.condition.as_ref().map(|condition| format!(" WHERE {}", expression::condition(map, "", condition)));
    format!("({}){}", list(index.fields.iter().map(column), ", "), condition.unwrap_or_default())
}

/// PostgreSQL does not give a condition back as it was written, so a digest in the name tells which index this is.
fn name(map: &TableMap, index: &Index) -> String {
    format!("{}_{:08x}_idx", stem(map), lock_key(&map.target.table, &body(map, index)) as u32)
}

fn stem(map: &TableMap) -> &str {
    let table = &map.target.table;
    &table[..table.floor_char_boundary(MAX_NAME_BYTES - "_01234567_idx".len())]
}
