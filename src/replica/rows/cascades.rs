//! Keeps the replica's foreign keys from deleting or changing rows that the source kept.
//!
//! The source journals every row that it changes, but a parent's entry can come before its children's. So before each
//! write, the rows of replicated tables that it will cascade to are noted in temporary tables, and each child's own entry
//! removes its note. A transaction that ends with a note left is rejected. All of it stays in the server.

use std::collections::BTreeSet;

use hashbrown::{HashMap, HashSet};
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Statement};

use super::requests::{Answer, Requests};
use super::writing::Write;
use super::{Binding, sets};
use crate::name::ObjectName;
use crate::replica::catalog::{ForeignKeys, OwnedTable, ReferentialAction};
use crate::replica::failure::Failure;
use crate::replica::sql::{Binary, identifier, list, literal, names, wire_types};
use crate::schema::row::{Cell, cells};
use crate::transformer::Action;

/// Each table of notes has a child's key, and then: the columns that were changed, or NULL if the row was deleted; the
/// table whose write began the cascade; and the words for the foreign key that ended it.
const NOTE: [&str; 3] = [r#""changed columns""#, r#""written table""#, r#""foreign key""#];
const NOTE_TABLES: &str = "
SELECT relname::text FROM pg_class
WHERE relnamespace = pg_my_temp_schema() AND relkind = 'r' AND relname LIKE 'jrnsync\\_cascaded\\_%' ORDER BY 1";

/// What a writer remembers from batch to batch of one transaction.
#[derive(Default)]
pub struct Cascades {
    may_have_notes: bool,
}

/// The statements that go ahead of the writes of one batch.
#[derive(Default)]
pub struct CascadeChecks(HashMap<ObjectName, TableChecks>);

#[derive(Default)]
struct TableChecks {
    /// As a parent: what follows `WITH RECURSIVE written AS (the rows to delete)`.
    note_clear: Option<String>,
    note_delete: Option<Statement>,
    note_update: Option<Statement>,
    /// A foreign key refers to a column outside the key, so any update can cascade.
    any_update: bool,
    /// As a child: its table of notes.
    notes: Option<(String, Removals)>,
}

struct Removals {
    on_delete: Statement,
    on_update: Statement,
}

/// A replicated table that a cascade can reach. Without a binding, no entry of this batch can remove its notes.
struct Child<'a> {
    owned: &'a OwnedTable,
    binding: Option<&'a Binding>,
}

impl Cascades {
    /// Creates the tables of notes that the writes need. Costs nothing unless one of them can cascade.
    pub async fn prepare(
        &mut self,
        client: &Client,
        bindings: &HashMap<ObjectName, Binding>,
        writes: &[Write<'_>],
    ) -> Result<CascadeChecks, Failure> {
        let sources = |wanted: fn(&Write) -> bool| -> HashSet<_> {
            writes.iter().filter(|write| wanted(write)).map(|write| write.binding.map.source).collect()
        };
        let parents: Vec<_> =
            sources(|write| write.can_cascade()).iter().filter_map(|table| bindings.get(table)).collect();
        let mut checks = HashMap::<_, TableChecks>::new();
        if !parents.is_empty() {
            let oids: Vec<_> = parents.iter().map(|parent| parent.oid()).collect();
            let keys = ForeignKeys::from_tables(client, &oids).await?;
            let by_oid: HashMap<_, _> = bindings.values().map(|binding| (binding.oid(), binding)).collect();
            let children: Vec<_> = (keys.owned.iter())
                .map(|owned| Child { owned, binding: by_oid.get(&owned.oid).copied() })
                .filter(|child| keys.actions.iter().any(|action| child.is_changed_by(action)))
                .collect();
            if !children.is_empty() {
                client.batch_execute(&list(children.iter().map(Child::create_notes), "")).await?;
                self.may_have_notes = true;
                let chains = Chains::new(&keys, &children);
                for parent in parents {
                    checks.insert(parent.map.source, chains.prepare(client, parent).await?);
                }
            }
        }
        if self.may_have_notes {
            let existing = note_tables(client).await?;
            for binding in sources(|_| true).iter().filter_map(|table| bindings.get(table)) {
                let notes = note_table(binding.oid(), true);
                if existing.contains(&notes) {
                    let removals = Removals::prepare(client, binding, &notes).await?;
                    checks.entry(binding.map.source).or_default().notes = Some((notes, removals));
                }
            }
        }
        Ok(CascadeChecks(checks))
    }

    /// The test that an action may have reached a table in the open transaction.
    pub(super) async fn reached(&self, client: &Client) -> Result<impl Fn(&Binding) -> bool + use<>, Failure> {
        let existing = if self.may_have_notes { note_tables(client).await? } else { Vec::new() };
        Ok(move |binding: &Binding| existing.contains(&note_table(binding.oid(), true)))
    }

    /// Rejects the transaction if a cascade did something that the journal has not.
    pub async fn check(&mut self, client: &Client) -> Result<(), Failure> {
        if !std::mem::take(&mut self.may_have_notes) {
            return Ok(());
        }
        let [_, written, foreign_key] = NOTE;
        for notes in note_tables(client).await? {
            let own = text_array(NOTE.iter().map(|column| column.trim_matches('"')));
            let query = format!(
                "SELECT {written}, {foreign_key}, nullif(to_jsonb(t.*) - {own}, '{{}}')::text FROM pg_temp.{notes} t LIMIT 1"
            );
            let Some(row) = client.query_typed_opt(&query, &[]).await? else { continue };
            let (written, foreign_key): (&str, &str) = (row.try_get(0)?, row.try_get(1)?);
            let example = row.try_get::<_, Option<&str>>(2)?.map(|key| format!(", such as {key}")).unwrap_or_default();
            let failure = Failure::rejected(format!(
                "{foreign_key} that the source kept{example}. Drop that foreign key, or make it DEFERRABLE with no ON \
                 DELETE or ON UPDATE action"
            ));
            return Err(match written.parse() {
                Ok(table) => failure.writing(table),
                Err(_) => failure,
            });
        }
        Ok(())
    }
}

impl CascadeChecks {
    /// Whether the table can have notes, which only changes that go one by one remove.
    pub(super) fn may_reach(&self, table: ObjectName) -> bool {
        self.0.get(&table).is_some_and(|checks| checks.notes.is_some())
    }

    /// Notes what the write will cascade to, and then removes the notes of its own rows, which may be among those.
    pub(super) async fn send<'a>(
        &'a self,
        client: &'a Client,
        Write { binding, action, careful }: Write<'a>,
        requests: &mut Requests<'a>,
    ) -> Result<(), Failure> {
        let Some(checks) = self.0.get(&binding.map.source) else { return Ok(()) };
        let removals = checks.notes.as_ref().map(|(_, removals)| removals);
        match action {
            &Action::Clear { member, after_rrn } => {
                let cleared = sets::is_cleared(member, after_rrn);
                let note = checks.note_clear.iter().map(|rest| with_written(binding, &cleared, rest));
                let remove =
                    checks.notes.iter().map(|(notes, _)| format!("DELETE FROM pg_temp.{notes} WHERE {cleared}"));
                let sql = list(note.chain(remove), "; ");
                requests
                    .send(binding, async move { Ok(client.batch_execute(&sql).await.map(|()| Answer::AsExpected)?) })
                    .await
            }
            Action::Row(change) => {
                let (old_key, mut steps) = (change.old_key.as_ref(), Vec::new());
                if let Some((key, _)) = &change.new {
                    let note = checks.note_update.as_ref();
                    steps.push((note, old_key.filter(|&old_key| checks.any_update || old_key != key)));
                    // A repair overwrites the row that has the new key.
                    steps.push((note, Some(key).filter(|_| careful && checks.any_update && old_key != Some(key))));
                    steps.push((removals.map(|removals| &removals.on_update), old_key));
                } else {
                    steps.push((checks.note_delete.as_ref(), old_key));
                    steps.push((removals.map(|removals| &removals.on_delete), old_key));
                }
                let row = change.new.as_ref().map(|(_, row)| row.as_slice());
                for (statement, key) in steps.into_iter().filter_map(|(statement, key)| statement.zip(key)) {
                    requests.send(binding, run(client, binding, statement, key, row)).await?;
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }
}

/// A statement for a delete takes the key. One for an update also takes the row, and the columns absent from it.
async fn run(
    client: &Client,
    binding: &Binding,
    statement: &Statement,
    key: &[u8],
    row: Option<&[u8]>,
) -> Result<Answer, Failure> {
    let values: Vec<_> = cells(key).chain(row.into_iter().flat_map(cells)).map(Binary).collect();
    let absent = row.map(|row| -> Vec<_> {
        let fields = binding.map.fields.iter().zip(cells(row));
        fields.filter(|(_, cell)| matches!(cell, Cell::Absent)).map(|(field, _)| &field.name).collect()
    });
    let parameters: Vec<&(dyn ToSql + Sync)> =
        values.iter().map(|value| value as _).chain(absent.iter().map(|absent| absent as _)).collect();
    client.execute(statement, &parameters).await?;
    Ok(Answer::AsExpected)
}

fn parameter_types(binding: &Binding, on_delete: bool) -> Vec<Type> {
    let values = binding.key_types().into_iter().chain(if on_delete { Vec::new() } else { binding.row_types() });
    values.map(|kind| wire_types(kind).0).chain((!on_delete).then_some(Type::TEXT_ARRAY)).collect()
}

fn has_key(binding: &Binding) -> String {
    binding.has_key(|place, _| format!("${}", place + 1))
}

fn absent_columns(binding: &Binding) -> String {
    format!("${}", binding.map.key.len() + binding.map.fields.len() + 1)
}

impl Removals {
    async fn prepare(client: &Client, binding: &Binding, notes: &str) -> Result<Self, Failure> {
        let ([changed, ..], map) = (NOTE, &binding.map);
        let remove = format!("DELETE FROM pg_temp.{notes} t WHERE {}", has_key(binding));
        // A delete misses a row whose key the cascade has changed.
        let key = text_array(map.key.iter().map(|&field| map.fields[field].name.as_str()));
        let on_delete = format!("{remove} AND ({changed} && {key}) IS NOT TRUE");
        // An update must find its row, and set all that the cascade has changed.
        let on_update = format!("{remove} AND ({changed} && {}) IS FALSE", absent_columns(binding));
        let [delete_types, update_types] = [true, false].map(|on_delete| parameter_types(binding, on_delete));
        let (on_delete, on_update) = futures_util::try_join!(
            client.prepare_typed(&on_delete, &delete_types),
            client.prepare_typed(&on_update, &update_types)
        )?;
        Ok(Self { on_delete, on_update })
    }
}

impl Child<'_> {
    /// A column that the map lacks is the user's own.
    fn is_changed_by(&self, action: &ReferentialAction) -> bool {
        let is_mapped =
            |binding: &Binding| binding.map.fields.iter().any(|field| action.child.columns.contains(&field.name));
        action.child.root == self.owned.root && (action.deletes || self.binding.is_none_or(is_mapped))
    }

    fn notes(&self) -> String {
        note_table(self.owned.oid, self.binding.is_some())
    }

    /// The key's columns in `t`, each with a comma after it.
    fn key(&self) -> String {
        let columns =
            |binding: &Binding| list(binding.map.key.iter().map(|&field| format!("t.{}, ", binding.column(field))), "");
        self.binding.map(columns).unwrap_or_default()
    }

    fn create_notes(&self) -> String {
        let ([changed, written, foreign_key], notes) = (NOTE, self.notes());
        let index = |binding: &Binding| {
            format!(
                "CREATE INDEX IF NOT EXISTS {notes}_key ON pg_temp.{notes} ({});",
                names(&binding.map, &binding.map.key)
            )
        };
        format!(
            "CREATE TEMPORARY TABLE IF NOT EXISTS {notes} ON COMMIT DROP AS
             SELECT {} NULL::text[] AS {changed}, '' AS {written}, '' AS {foreign_key} FROM {} t WITH NO DATA; {}",
            self.key(),
            self.owned.table,
            self.binding.map(index).unwrap_or_default()
        )
    }
}

/// The ways from the written tables to replicated ones. They can lead through the user's own tables, and in circles.
struct Chains<'a> {
    keys: &'a ForeignKeys,
    children: &'a [Child<'a>],
    /// The actions that end in a replicated table, or set off one that does.
    relevant: BTreeSet<usize>,
}

impl<'a> Chains<'a> {
    fn new(keys: &'a ForeignKeys, children: &'a [Child<'a>]) -> Self {
        let actions = &keys.actions;
        let last =
            (0..actions.len()).filter(|&action| children.iter().any(|child| child.is_changed_by(&actions[action])));
        let relevant = closure(last, actions.len(), |later, earlier| actions[earlier].sets_off(&actions[later]));
        Self { keys, children, relevant }
    }

    async fn prepare(&self, client: &Client, parent: &Binding) -> Result<TableChecks, Failure> {
        let (mut checks, map) = (TableChecks::default(), &parent.map);
        let (mut on_delete, mut on_update) = (Vec::new(), Vec::new());
        for (place, action) in self.keys.direct(parent.oid()).filter(|(place, _)| self.relevant.contains(place)) {
            let referred =
                (0..map.fields.len()).filter(|&field| action.parent.columns.contains(&map.fields[field].name));
            let changes = |field: usize| {
                let value = parent.cast(field, format_args!("${}", map.key.len() + field + 1));
                let (column, name) = (parent.column(field), literal(&map.fields[field].name));
                format!("t.{column} IS DISTINCT FROM {value} AND {name} <> ALL ({})", absent_columns(parent))
            };
            if action.on_delete {
                on_delete.push((place, "true".to_owned()));
            } else if referred.clone().next().is_some() {
                checks.any_update |= referred.clone().any(|field| !map.key.contains(&field));
                on_update.push((place, list(referred.map(changes), " OR ")));
            }
        }
        checks.note_clear = self.note(parent, &on_delete);
        let prepare = async |rest: Option<&String>, on_delete| match rest {
            Some(rest) => {
                let sql = with_written(parent, &has_key(parent), rest);
                client.prepare_typed(&sql, &parameter_types(parent, on_delete)).await.map(Some)
            }
            None => Ok(None),
        };
        checks.note_delete = prepare(checks.note_clear.as_ref(), true).await?;
        checks.note_update = prepare(self.note(parent, &on_update).as_ref(), false).await?;
        Ok(checks)
    }

    /// The SQL that follows the first actions from the rows in `written`, each under its condition, and notes what it
    /// reaches.
    fn note(&self, parent: &Binding, first: &[(usize, String)]) -> Option<String> {
        if first.is_empty() {
            return None;
        }
        let actions = &self.keys.actions;
        let follows =
            |earlier: usize, later: usize| self.relevant.contains(&later) && actions[earlier].sets_off(&actions[later]);
        let possible = closure(first.iter().map(|&(place, _)| place), actions.len(), follows);
        let select = |place: usize, from: &str, condition: &str| {
            let (child, join) = (&actions[place].child.table, actions[place].join());
            format!("SELECT {place}, c.tableoid, c.ctid FROM {from} t JOIN {child} c ON {join} WHERE {condition}")
        };
        let mut reached =
            list(first.iter().map(|(place, condition)| select(*place, "written", condition)), " UNION ALL ");
        let is_reached = |by: String| format!("r.action IN ({by}) AND t.tableoid = r.part AND t.ctid = r.place");
        let next = possible.iter().filter_map(|&later| {
            let by = list(possible.iter().filter(|&&earlier| follows(earlier, later)).map(usize::to_string), ", ");
            (!by.is_empty()).then(|| select(later, &actions[later].parent.table, &is_reached(by)))
        });
        let next = list(next, " UNION ALL ");
        if !next.is_empty() {
            reached += &format!(" UNION SELECT next.* FROM reached r, LATERAL ({next}) next");
        }
        let mut sql = format!("reached (action, part, place) AS ({reached})");
        for (&place, action) in possible.iter().map(|place| (place, &actions[*place])) {
            for child in self.children.iter().filter(|child| child.is_changed_by(action)) {
                let (changed, verb) = match action.deletes {
                    true => ("NULL".to_owned(), "delete"),
                    false => (text_array(action.child.columns.iter().map(String::as_str)), "change"),
                };
                let OwnedTable { oid, table, .. } = child.owned;
                let words = format!("the foreign key {} would {verb} rows of {table}", identifier(&action.constraint));
                sql += &format!(
                    ", noted_{place}_{oid} AS (INSERT INTO pg_temp.{} SELECT {} {changed}, {}, {} FROM reached r, {table} t WHERE {})",
                    child.notes(),
                    child.key(),
                    literal(&parent.map.source.to_string()),
                    literal(&words),
                    is_reached(place.to_string())
                );
            }
        }
        Some(sql + " SELECT")
    }
}

fn with_written(parent: &Binding, condition: &str, rest: &str) -> String {
    format!("WITH RECURSIVE written AS (SELECT * FROM {} t WHERE {condition}), {rest}", parent.table)
}

/// The numbers below `count` that `leads` gets to from the first ones.
fn closure(first: impl Iterator<Item = usize>, count: usize, leads: impl Fn(usize, usize) -> bool) -> BTreeSet<usize> {
    let (mut found, mut waiting) = (BTreeSet::new(), Vec::from_iter(first));
    while let Some(from) = waiting.pop() {
        if found.insert(from) {
            waiting.extend((0..count).filter(|&to| leads(from, to)));
        }
    }
    found
}

fn note_table(child: u32, has_key: bool) -> String {
    format!("jrnsync_cascaded_{child}{}", if has_key { "" } else { "_keyless" })
}

async fn note_tables(client: &Client) -> Result<Vec<String>, Failure> {
    client.query_typed(NOTE_TABLES, &[]).await?.iter().map(|row| Ok(row.try_get(0)?)).collect()
}

fn text_array<'a>(texts: impl Iterator<Item = &'a str>) -> String {
    format!("ARRAY[{}]::text[]", list(texts.map(literal), ", "))
}
