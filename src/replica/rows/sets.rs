//! Writes a table's folded changes, as sets.
//!
//! Deletes go first: a column such as `char(n)` or `citext` can take a row's old key and its new one for the same.

use tokio_postgres::types::ToSql;
use tokio_postgres::{Client, Statement};

use super::Binding;
use super::duplicates::{Arrival, Duplicates, duplicate_key};
use super::requests::{Answer, Requests};
use super::widening;
use crate::name::Name;
use crate::replica::connect::copy_in;
use crate::replica::failure::Failure;
use crate::replica::sql::{arrays, borrowed, list};
use crate::schema::ValueType;
use crate::transformer::{NetChange, Repair, Set};

/// COPY saves about 0.2 µs a value over arrays, and costs a round trip or two.
const FEWEST_VALUES_FOR_COPY: usize = 32_768;
const FEWEST_ROWS_FOR_COPY: usize = 4096;
/// Bounds the memory of a statement's parameters.
const ARRIVALS_AT_ONCE: usize = 16_384;

pub fn wants_copy(binding: &Binding, set: &Set) -> bool {
    let fewest = FEWEST_ROWS_FOR_COPY.min(FEWEST_VALUES_FOR_COPY / binding.map.fields.len());
    binding.widenings.is_some() && rows(set, false).nth(fewest).is_some()
}

/// Trusts that each change finds what it expects, and checks that by the counts.
pub async fn write_trusting<'a>(
    client: &'a Client,
    binding: &'a Binding,
    set: &'a Set,
    requests: &mut Requests<'a>,
) -> Result<(), Failure> {
    delete_trusting(client, binding, set, requests).await?;
    insert_trusting(client, binding, set, requests).await?;
    update_trusting(client, binding, set, requests).await
}

pub(super) async fn delete_trusting<'a>(
    client: &'a Client,
    binding: &'a Binding,
    set: &'a Set,
    requests: &mut Requests<'a>,
) -> Result<(), Failure> {
    // A key that came and went within the batch must still be proved absent.
    for expected in [true, false] {
        let gone = set.changes().filter(|change| change.row.is_none() && change.expects_row == expected);
        let keys = gone.map(|change| change.key).collect();
        counted(client, binding, Operation::Delete, keys, expected, requests).await?;
    }
    Ok(())
}

/// For deletes that have to come after the inserts, and could then take a new row for one that is missing.
pub(super) async fn find_deleted<'a>(
    client: &'a Client,
    binding: &'a Binding,
    set: &'a Set,
    requests: &mut Requests<'a>,
) -> Result<(), Failure> {
    let keys = set.changes().filter(|change| change.row.is_none() && change.expects_row).map(|change| change.key);
    counted(client, binding, Operation::Find, keys.collect(), true, requests).await
}

pub(super) async fn insert_trusting<'a>(
    client: &'a Client,
    binding: &'a Binding,
    set: &'a Set,
    requests: &mut Requests<'a>,
) -> Result<(), Failure> {
    if wants_copy(binding, set) {
        requests.drain().await?;
        let statement = copy_statement(client, binding).await?;
        let write = |row: &[u8], out: &mut Vec<u8>| match &binding.widenings {
            Some(widenings) if !binding.takes_copy => widening::write_row(row, widenings, out),
            _ => out.extend_from_slice(row),
        };
        let copied = copy_in(client, statement, binding.map.fields.len(), rows(set, false), write);
        requests.send(binding, async { Ok(copied.await.map(|()| Answer::AsExpected)?) }).await
    } else {
        counted(client, binding, Operation::Insert, rows(set, false).collect(), true, requests).await
    }
}

pub(super) async fn update_trusting<'a>(
    client: &'a Client,
    binding: &'a Binding,
    set: &'a Set,
    requests: &mut Requests<'a>,
) -> Result<(), Failure> {
    counted(client, binding, Operation::Update, rows(set, true).collect(), true, requests).await
}

/// Finds out, key by key, what is there. Fails on a duplicate key that may be a passing one.
pub async fn write_carefully<'a>(
    client: &'a Client,
    binding: &'a Binding,
    set: &'a Set,
    requests: &mut Requests<'a>,
) -> Result<(), Failure> {
    if set.has_duplicates {
        return Err(duplicate_key());
    }
    write_changes(client, binding, set.changes(), requests).await
}

/// As [`write_carefully`], but the rows that an open transaction brings to a key wait for its end.
pub async fn write_deferring<'a>(
    client: &'a Client,
    binding: &'a Binding,
    set: &'a Set,
    requests: &mut Requests<'a>,
) -> Result<(), Failure> {
    let (duplicates, mut changes) = (Duplicates::new(client, binding), set.changes().collect());
    if binding.has_duplicates.get() {
        requests.run(binding, duplicates.remove_expected(&mut changes)).await?;
    }
    let mut arrivals = Vec::new();
    changes.retain(|change| match *change {
        NetChange { sequence, expects_row: false, key, row: Some(row), rrns: Some([_, rrn]) } => {
            arrivals.push(Arrival { sequence, rrn, key, row });
            false
        }
        _ => true,
    });
    if !arrivals.is_empty() {
        requests.run(binding, duplicates.open()).await?;
    }
    for arrivals in arrivals.chunks(ARRIVALS_AT_ONCE) {
        requests.run(binding, duplicates.add(arrivals)).await?;
    }
    drop(arrivals);
    write_changes(client, binding, changes.into_iter(), requests).await
}

/// Needs no unique index, no ON CONFLICT and no system column.
async fn write_changes<'a>(
    client: &'a Client,
    binding: &'a Binding,
    changes: impl Iterator<Item = NetChange<'a>> + Clone,
    requests: &mut Requests<'a>,
) -> Result<(), Failure> {
    let (table, has_key) = (&binding.table, has_rows_key(binding));
    let upsert = format!(
        "WITH s AS MATERIALIZED (SELECT s.*, EXISTS (SELECT FROM {table} t WHERE {has_key}) AS found FROM {}),
              updated AS (UPDATE {table} t SET {} FROM s WHERE s.found AND {has_key}),
              inserted AS ({} FROM s WHERE NOT s.found)
         SELECT ARRAY(SELECT n FROM s WHERE found)",
        unnest(binding.map.fields.len(), true),
        assignments(binding),
        insert(binding),
    );
    let delete =
        format!("WITH deleted AS ({} RETURNING s.n) SELECT ARRAY(SELECT n FROM deleted)", delete(binding, true));
    // A key that came and went is proved absent only once the row that had it is gone.
    for (sql, stays, expects) in [(delete.clone(), false, true), (delete, false, false), (upsert, true, true)] {
        let is_due = |change: &NetChange| change.row.is_some() == stays && (stays || change.expects_row == expects);
        let changes: Vec<NetChange> = changes.clone().filter(is_due).collect();
        if changes.is_empty() {
            continue;
        }
        let request = async move {
            let values: Vec<_> = changes.iter().map(|change| change.row.unwrap_or(change.key)).collect();
            let parameters = arrays(&if stays { binding.row_types() } else { binding.key_types() }, &values);
            let mut found: Vec<i64> = client.query_typed_one(&sql, &borrowed(&parameters)).await?.try_get(0)?;
            found.sort_unstable();
            let surprises =
                changes.iter().zip(1..).filter(|(change, n)| found.binary_search(n).is_ok() != change.expects_row);
            if stays && surprises.clone().any(|(change, _)| !change.expects_row && change.rrns.is_some()) {
                return Err(duplicate_key());
            }
            let repair = |(change, _): (&NetChange, _)| Repair {
                sequence: change.sequence,
                expected_row: change.expects_row,
                key: change.key.to_vec(),
            };
            Ok(Answer::Repaired(surprises.map(repair).collect()))
        };
        requests.send(binding, request).await?;
    }
    Ok(())
}

/// DELETE, since after TRUNCATE a reader's older snapshot would see a state that the source never had.
pub async fn clear(
    client: &Client,
    binding: &Binding,
    member: Option<Name>,
    after_rrn: Option<u64>,
) -> Result<(), Failure> {
    Ok(client.batch_execute(&format!("DELETE FROM {} WHERE {}", binding.table, is_cleared(member, after_rrn))).await?)
}

/// The test that a clear removes a row.
pub fn is_cleared(member: Option<Name>, after_rrn: Option<u64>) -> String {
    let member = member.map(|member| format!(" AND _member = {}", crate::replica::sql::literal(&member.to_string())));
    let past = after_rrn.map(|rrn| format!(" AND _rrn > {rrn}"));
    format!("true{}{}", member.unwrap_or_default(), past.unwrap_or_default())
}

pub async fn copy_statement<'a>(client: &Client, binding: &'a Binding) -> Result<&'a Statement, Failure> {
    let sql = format!("COPY {} ({}) FROM STDIN (FORMAT binary)", binding.table, binding.column_list());
    Ok(binding.copy.get_or_try_init(|| client.prepare(&sql)).await?)
}

/// Inserts rows through arrays, for a table whose columns need casts.
pub async fn insert_rows(client: &Client, binding: &Binding, rows: &[&[u8]]) -> Result<(), Failure> {
    let sql = Operation::Insert.sql(binding);
    client.execute_typed(&sql, &borrowed(&arrays(&binding.row_types(), rows))).await?;
    Ok(())
}

/// A statement over arrays, which trusts what it will find.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Operation {
    Find,
    Delete,
    Insert,
    Update,
}

impl Operation {
    pub fn types(self, binding: &Binding) -> Vec<ValueType> {
        match self {
            Self::Find | Self::Delete => binding.key_types(),
            Self::Insert | Self::Update => binding.row_types(),
        }
    }

    pub fn sql(self, binding: &Binding) -> String {
        let (table, source) = (&binding.table, unnest(self.types(binding).len(), false));
        match self {
            Self::Find => format!("SELECT FROM {table} t, {source} WHERE {}", has_key(binding)),
            Self::Delete => delete(binding, false),
            Self::Insert => format!("{} FROM {source}", insert(binding)),
            Self::Update => {
                format!("UPDATE {table} t SET {} FROM {source} WHERE {}", assignments(binding), has_rows_key(binding))
            }
        }
    }
}

/// Sends one statement, which must touch a row for each value or, if none is `expected`, no row at all.
async fn counted<'a>(
    client: &'a Client,
    binding: &'a Binding,
    operation: Operation,
    values: Vec<&'a [u8]>,
    expected: bool,
    requests: &mut Requests<'a>,
) -> Result<(), Failure> {
    if values.is_empty() {
        return Ok(());
    }
    let (wanted, planned) = (if expected { values.len() as u64 } else { 0 }, binding.planned(operation, values.len()));
    let is_planned = planned.is_some();
    let request = async move {
        let arrays = arrays(&operation.types(binding), &values);
        let touched = match planned {
            Some(planned) => client.execute_raw(&planned, arrays.iter().map(|(array, _)| array as &dyn ToSql)).await?,
            None => client.execute_typed(&operation.sql(binding), &borrowed(&arrays)).await?,
        };
        Ok(if touched == wanted { Answer::AsExpected } else { Answer::Surprised })
    };
    if is_planned {
        requests.send_planned(client, binding, request).await
    } else {
        requests.send(binding, request).await
    }
}

/// The rows that it updates, or those that it inserts.
pub(super) fn rows(set: &Set, expects_row: bool) -> impl Iterator<Item = &[u8]> {
    set.changes().filter(move |change| change.expects_row == expects_row).filter_map(|change| change.row)
}

/// The array parameters as a table `s`, with the columns `c0`, `c1`, … and, if numbered, `n`. In a select list the
/// arrays are read in step; in `FROM`, each would first be copied to a store of its own.
pub(super) fn unnest(columns: usize, numbered: bool) -> String {
    let values = list((0..columns).map(|place| format!("unnest(${}) c{place}", place + 1)), ", ");
    let number = if numbered { ", generate_series(1, cardinality($1)::bigint) n" } else { "" };
    format!("(SELECT {values}{number}) s")
}

pub(super) fn value(binding: &Binding, field: usize) -> String {
    binding.cast(field, format_args!("s.c{field}"))
}

pub(super) fn insert(binding: &Binding) -> String {
    let values = list((0..binding.map.fields.len()).map(|field| value(binding, field)), ", ");
    format!("INSERT INTO {} ({}) OVERRIDING SYSTEM VALUE SELECT {values}", binding.table, binding.column_list())
}

pub(super) fn assignments(binding: &Binding) -> String {
    let assign = |field| format!("{} = {}", binding.column(field), value(binding, field));
    list(binding.updated_fields().into_iter().map(assign), ", ")
}

pub(super) fn has_rows_key(binding: &Binding) -> String {
    binding.has_key(|_, field| format!("s.c{field}"))
}

fn has_key(binding: &Binding) -> String {
    binding.has_key(|place, _| format!("s.c{place}"))
}

fn delete(binding: &Binding, numbered: bool) -> String {
    let source = unnest(binding.map.key.len(), numbered);
    format!("DELETE FROM {} t USING {source} WHERE {}", binding.table, has_key(binding))
}
