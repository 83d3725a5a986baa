//! Counts the rows that break a rule. That does read tables, so it comes last, and ends when its time is up.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use futures_util::future::try_join_all;
use tokio_postgres::{Client, SimpleQueryMessage};

use super::enforcing::unless_refused;
use super::rule::{Breach, OldRows, Rule};
use crate::replica::failure::Failure;
use crate::replica::sql::list;

#[derive(Clone, Copy)]
pub struct CheckLimits {
    pub time: Duration,
    /// Larger tables are not read.
    pub bytes: u64,
}

/// A table that another session has to itself stays unchecked.
const SETTINGS: &str =
    "SET LOCAL lock_timeout = 5; SET LOCAL enable_seqscan = on; SET LOCAL cpu_index_tuple_cost TO DEFAULT;";

pub(super) async fn check(client: &Client, rules: &mut [Rule], limits: CheckLimits) -> Result<(), Failure> {
    let started = Instant::now();
    let tables: BTreeSet<u32> = rules.iter().flat_map(|rule| &rule.breach).flat_map(|of| of.reads.clone()).collect();
    if tables.is_empty() || limits.time.is_zero() {
        return Ok(());
    }
    let sizes = sizes(client, &Vec::from_iter(tables)).await?;
    // One reading serves all rules about the same rows, and the smallest tables come first.
    let mut readings = BTreeMap::<_, Vec<_>>::new();
    for Rule { breach, old_rows, .. } in rules {
        let Some(breach) = &*breach else { continue };
        match breach
            .reads
            .iter()
            .map(|table| sizes.get(table).copied())
            .collect::<Option<Vec<_>>>()
            .map(|all| all.into_iter().max())
        {
            Some(Some(0)) => *old_rows = Some(OldRows::Pass),
            Some(Some(bytes)) if bytes <= limits.bytes => {
                readings.entry((bytes, &breach.from)).or_default().push((breach, old_rows));
            }
            _ => {}
        }
    }
    for reading in readings.into_values() {
        let left = limits.time.saturating_sub(started.elapsed()).as_millis().min(i32::MAX as u128);
        if left == 0 {
            break;
        }
        let (breaches, outcomes): (Vec<_>, Vec<_>) = reading.into_iter().unzip();
        let query = format!("SET LOCAL statement_timeout = {left}; {}", counting(&breaches));
        let Some(counts) = ask(client, &query).await? else { continue };
        for (outcome, (count, example)) in
            outcomes.into_iter().zip(serde_json::from_str::<Vec<(_, Option<_>)>>(&counts)?)
        {
            *outcome = Some(example.map_or(OldRows::Pass, |example| OldRows::Break { count, example }));
        }
    }
    Ok(())
}

fn counting(breaches: &[&Breach]) -> String {
    let count = |Breach { condition, key, .. }: &&Breach| {
        format!(
            "json_build_array(count(*) FILTER (WHERE {condition}), min(ROW({key})::text) FILTER (WHERE {condition}))"
        )
    };
    let from = breaches.first().map_or("", |breach| &breach.from);
    let any = list(breaches.iter().map(|breach| format!("({})", breach.condition)), " OR ");
    format!("SELECT to_json(ARRAY[{}]) FROM {from} WHERE {any}", list(breaches.iter().map(count), ", "))
}

/// The bytes of each table that is not locked.
async fn sizes(client: &Client, tables: &[u32]) -> Result<BTreeMap<u32, u64>, Failure> {
    let ask_for = async |tables: &[u32]| {
        let query = format!(
            "SELECT json_object_agg(whole, (SELECT sum(pg_relation_size(part))
               FROM (SELECT whole::regclass UNION SELECT relid FROM pg_partition_tree(whole)) parts (part)))
             FROM unnest(ARRAY{tables:?}::oid[]) whole"
        );
        let sizes = ask(client, &query).await?;
        Ok::<Option<BTreeMap<u32, u64>>, Failure>(sizes.and_then(|sizes| serde_json::from_str(&sizes).ok()))
    };
    match ask_for(tables).await? {
        Some(all) => Ok(all),
        None => Ok(try_join_all(tables.chunks(1).map(ask_for)).await?.into_iter().flatten().flatten().collect()),
    }
}

/// The query's one value, unless the server refuses it.
async fn ask(client: &Client, query: &str) -> Result<Option<String>, Failure> {
    let messages = unless_refused(client.simple_query(&format!("{SETTINGS} {query}")).await)?.unwrap_or_default();
    Ok(messages.iter().find_map(|message| match message {
        SimpleQueryMessage::Row(row) => row.try_get(0).ok().flatten().map(str::to_owned),
        _ => None,
    }))
}
