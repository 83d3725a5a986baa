//! Checks the foreign keys of many new rows at once.
//!
//! PostgreSQL runs a query for each row and key, which takes longer than the insert. A role that may set
//! `session_replication_role` turns that off for the one statement, and looks up each parent once. If one is missing, the
//! batch is written again with PostgreSQL's own checks, so the right changes nothing but the speed.

use hashbrown::{HashMap, HashSet};
use tokio_postgres::Client;

use super::folding::FoldedTable;
use super::requests::{Answer, Requests};
use super::{Binding, sets};
use crate::replica::catalog::{PlainKey, TriggerSkipping, plain_keys, trigger_skipping};
use crate::replica::failure::Failure;
use crate::replica::sql::{arrays, borrowed, identifier, list};
use crate::schema::row::{Cell, cells};

/// A change of the setting drops the session's cached plans, and asking the catalog takes two round trips.
const FEWEST_ROWS: usize = 500;

/// The keys of each table that are checked here, each with its fields.
#[derive(Default)]
pub(super) struct References(HashMap<u32, Vec<(PlainKey, Vec<usize>)>>);

impl References {
    pub async fn read(client: &Client, tables: &[&FoldedTable<'_>]) -> Result<Self, Failure> {
        let is_worthwhile = |FoldedTable { binding, set }: &&&FoldedTable| {
            !binding.definition.parents.is_empty() && sets::rows(set, false).nth(FEWEST_ROWS).is_some()
        };
        let children: Vec<_> = tables.iter().filter(is_worthwhile).map(|table| table.binding).collect();
        if children.is_empty() || trigger_skipping(client).await? != TriggerSkipping::Allowed {
            return Ok(Self::default());
        }
        // From here on, nobody can add a key or a trigger that would then be skipped.
        let lock =
            format!("LOCK {} IN ROW EXCLUSIVE MODE", list(children.iter().map(|child| child.table.clone()), ", "));
        let oids: Vec<_> = children.iter().map(|child| child.oid()).collect();
        let lock = async { Ok(client.batch_execute(&lock).await?) };
        let ((), keys) = tokio::try_join!(biased; lock, plain_keys(client, &oids))?;
        let checked = children.iter().zip(keys).filter_map(|(child, keys)| {
            let field = |column: &String| child.map.fields.iter().position(|field| field.name == *column);
            let with_fields =
                |key: PlainKey| key.columns.iter().map(field).collect::<Option<_>>().map(|all| (key, all));
            Some((child.oid(), keys?.into_iter().map(with_fields).collect::<Option<_>>()?))
        });
        Ok(Self(checked.collect()))
    }

    /// Inserts the table's new rows. `tables` are all that are written with it.
    pub async fn insert<'a>(
        &self,
        client: &'a Client,
        FoldedTable { binding, set }: &'a FoldedTable<'a>,
        tables: &[&FoldedTable<'_>],
        requests: &mut Requests<'a>,
    ) -> Result<(), Failure> {
        let Some(keys) = self.0.get(&binding.oid()) else {
            return sets::insert_trusting(client, binding, set, requests).await;
        };
        let run = async |sql| Ok(client.batch_execute(sql).await.map(|()| Answer::AsExpected)?);
        requests.send(binding, async move { run("SET LOCAL session_replication_role = replica").await }).await?;
        sets::insert_trusting(client, binding, set, requests).await?;
        requests.send(binding, async move { run("SET LOCAL session_replication_role = origin").await }).await?;
        for (key, fields) in keys {
            let written = tables.iter().find(|parent| has_same_key(binding, fields, key, parent.binding));
            let (mut wanted, mut row_cells, mut value) = (HashSet::<Vec<u8>>::new(), Vec::new(), Vec::new());
            for row in sets::rows(set, false) {
                row_cells.splice(.., cells(row));
                value.clear();
                fields.iter().for_each(|&field| row_cells[field].write(&mut value));
                // The counts of the parent's own statements prove the rows that they write.
                let is_known = || written.is_some_and(|parent| parent.set.has_row(&value)) || wanted.contains(&value);
                if fields.iter().all(|&field| row_cells[field] != Cell::Null) && !is_known() {
                    wanted.insert(value.clone());
                }
            }
            if !wanted.is_empty() {
                requests.send(binding, look_up(client, binding, key, fields, wanted.into_iter().collect())).await?;
            }
        }
        Ok(())
    }
}

/// Whether the same bytes in the child's fields and in the parent's key are the same value to the foreign key.
fn has_same_key(child: &Binding, fields: &[usize], key: &PlainKey, parent: &Binding) -> bool {
    let form = |table: &Binding, field: usize| (table.map.fields[field].value_type, table.cast(field, ""));
    parent.oid() == key.parent_oid
        && parent.map.key.iter().map(|&field| &parent.map.fields[field].name).eq(&key.parent_columns)
        && parent.map.key.iter().map(|&field| form(parent, field)).eq(fields.iter().map(|&field| form(child, field)))
}

/// Locks the parents' rows as PostgreSQL's own check does, so that nobody deletes one before the commit.
fn look_up<'a>(
    client: &'a Client,
    child: &Binding,
    key: &PlainKey,
    fields: &[usize],
    mut values: Vec<Vec<u8>>,
) -> impl Future<Output = Result<Answer, Failure>> + use<'a> {
    let equal = |(place, (&field, column)): (usize, (&usize, &String))| {
        format!("p.{} = {}", identifier(column), child.cast(field, format_args!("s.c{place}")))
    };
    let sql = format!(
        "SELECT FROM {} WHERE NOT EXISTS (SELECT FROM {} p WHERE {} FOR KEY SHARE) LIMIT 1",
        sets::unnest(fields.len(), false),
        key.parent,
        list(fields.iter().zip(&key.parent_columns).enumerate().map(equal), " AND ")
    );
    let types: Vec<_> = fields.iter().map(|&field| child.map.fields[field].value_type).collect();
    values.sort_unstable();
    async move {
        let values: Vec<_> = values.iter().map(Vec::as_slice).collect();
        let missing = client.execute_typed(&sql, &borrowed(&arrays(&types, &values))).await?;
        Ok(if missing == 0 { Answer::AsExpected } else { Answer::Surprised })
    }
}
