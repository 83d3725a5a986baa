//! Writes as sets the changes of tables that have foreign keys or several unique indexes.
//!
//! A batch ends at a state that the source committed, so only that state has to satisfy the constraints. The changes come
//! in journal order, and stay at hand: whatever the replica does not take as sets is left to be written in that order.

use futures_util::FutureExt;
use hashbrown::{HashMap, HashSet};
use tokio_postgres::Client;

use super::cascades::CascadeChecks;
use super::references::References;
use super::requests::{Answer, Requests};
use super::writing::Write;
use super::{Binding, sets};
use crate::name::ObjectName;
use crate::replica::failure::Failure;
use crate::transformer::{Action, RowChange, Set};

/// Each try leaves out the tables that failed the one before, and repeats the work of the others.
const TRIES: usize = 3;

pub(super) struct FoldedTable<'a> {
    pub binding: &'a Binding,
    pub set: Set,
}

/// Tables that foreign keys tie together, parents first. They are folded all or none, since a trigger on one may read
/// the others.
type Family<'a> = Vec<FoldedTable<'a>>;

/// Writes what can be folded, and returns those tables.
pub(super) async fn write(
    client: &Client,
    writes: &[Write<'_>],
    cascades: &CascadeChecks,
) -> Result<HashSet<u32>, Failure> {
    let mut families = fold(writes, cascades);
    for _ in 0..TRIES {
        let tables: Vec<_> = families.iter().flatten().collect();
        if tables.is_empty() {
            break;
        }
        let (saved, outcome) = tokio::join!(biased; client.batch_execute("SAVEPOINT folded"), send(client, &tables));
        saved?;
        let failed = match outcome {
            Ok(surprised) if surprised.is_empty() => {
                _ = client.batch_execute("RELEASE folded").now_or_never();
                return Ok(tables.iter().map(|table| table.binding.oid()).collect());
            }
            Ok(surprised) => surprised,
            Err(Failure::Rejected(rejection)) => rejection.table.into_iter().collect(),
            Err(failure) => return Err(failure),
        };
        client.batch_execute("ROLLBACK TO folded; RELEASE folded").await?;
        if failed.is_empty() {
            break;
        }
        tracing::debug!("not taken as sets, so written in journal order: {failed:?}");
        families.retain(|family| !family.iter().any(|table| failed.contains(&table.binding.map.source)));
    }
    Ok(HashSet::new())
}

/// Returns the tables whose changes did not find what they expected.
async fn send(client: &Client, tables: &[&FoldedTable<'_>]) -> Result<HashSet<ObjectName>, Failure> {
    let references = References::read(client, tables).await?;
    let mut requests = Requests::new();
    let numbered = || tables.iter().map(|table| (table.binding, &table.set)).enumerate();
    // Deletes and updates free unique values, so they go ahead of inserts. But a parent's rows outlast their children.
    for (place, (binding, set)) in numbered() {
        if !binding.definition.is_parent {
            sets::delete_trusting(client, binding, set, requests.of(place)).await?;
        } else if sets::rows(set, false).next().is_some() {
            sets::find_deleted(client, binding, set, requests.of(place)).await?;
        }
    }
    for (place, (binding, set)) in numbered() {
        let refers_to_itself = binding.definition.parents.contains(&binding.oid());
        if !refers_to_itself {
            sets::update_trusting(client, binding, set, requests.of(place)).await?;
        }
        references.insert(client, tables[place], tables, requests.of(place)).await?;
        if refers_to_itself {
            sets::update_trusting(client, binding, set, requests.of(place)).await?;
        }
    }
    for (place, (binding, set)) in numbered().rev().filter(|(_, (binding, _))| binding.definition.is_parent) {
        sets::delete_trusting(client, binding, set, requests.of(place)).await?;
    }
    let surprises = requests.finish().await?.into_iter().filter(|(_, answer)| matches!(answer, Answer::Surprised));
    Ok(surprises.map(|(place, _)| tables[place].binding.map.source).collect())
}

/// A table's changes in journal order, unless something but its constraints could tell that they were folded.
struct Candidate<'a> {
    binding: &'a Binding,
    changes: Option<Vec<&'a RowChange>>,
    has_deletes: bool,
}

impl<'a> Candidate<'a> {
    fn new(&Write { binding, careful, .. }: &Write<'a>, cascades: &CascadeChecks) -> Self {
        let Binding { map, definition, .. } = binding;
        let can_fold = definition.is_ordered(map)
            && definition.guards_key(map)
            && !(careful || definition.has_triggers || binding.has_duplicates.get() || cascades.may_reach(map.source));
        Self { binding, changes: can_fold.then(Vec::new), has_deletes: false }
    }

    fn add(&mut self, write: &Write<'a>) {
        match write.action {
            Action::EndTransaction => {}
            Action::Row(change) if self.changes.is_some() && !write.can_cascade() && self.folds(change) => {
                self.has_deletes |= change.new.is_none();
                self.changes.iter_mut().for_each(|changes| changes.push(change));
            }
            _ => self.changes = None,
        }
    }

    /// Folded, a change of key is a delete and an insert, and a delete and an insert of one key are an update. The user's
    /// own columns would tell the difference, and so would an action on delete or a key that no update may change.
    fn folds(&self, change: &RowChange) -> bool {
        let may_replace = self.has_deletes && change.old_key.is_none();
        let Binding { map, definition, .. } = self.binding;
        change.is_whole()
            && !(change.moves_row()
                && (definition.cascades || map.key.iter().any(|&key| definition.is_fixed(map, key))))
            && !((change.moves_row() || may_replace) && self.binding.has_own_columns())
    }
}

fn fold<'a>(writes: &[Write<'a>], cascades: &CascadeChecks) -> Vec<Family<'a>> {
    let (mut candidates, mut places) = (Vec::new(), HashMap::new());
    for write in writes {
        let place = *places.entry(write.binding.oid()).or_insert_with(|| {
            candidates.push(Candidate::new(write, cascades));
            candidates.len() - 1
        });
        candidates[place].add(write);
    }
    let parents_of = |candidate: &Candidate| {
        candidate.binding.definition.parents.iter().filter_map(|parent| places.get(parent).copied()).collect()
    };
    let folded = |place: usize| {
        let Candidate { binding, changes, .. } = &candidates[place];
        Some(FoldedTable { binding, set: Set::of(changes.as_ref()?.iter().copied())? })
    };
    let families = families(&candidates.iter().map(parents_of).collect::<Vec<_>>());
    families.into_iter().filter_map(|family| family.into_iter().map(folded).collect()).collect()
}

/// Groups the tables that are tied together, given the parents of each. In a group, parents come first, as far as
/// circles allow.
fn families(parents: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let mut children = vec![Vec::new(); parents.len()];
    for (child, parents) in parents.iter().enumerate() {
        parents.iter().for_each(|&parent| children[parent].push(child));
    }
    let (mut grouped, mut placed) = (vec![false; parents.len()], vec![false; parents.len()]);
    let family_of = |table| {
        let family = walk(table, &mut grouped, |table| parents[table].iter().chain(&children[table]));
        family.into_iter().flat_map(|table| walk(table, &mut placed, |table| parents[table].iter())).collect()
    };
    (0..parents.len()).map(family_of).filter(|family: &Vec<_>| !family.is_empty()).collect()
}

/// The tables that `next` leads to from the first and that are not yet `seen`, each after those that it leads to.
fn walk<'a, I: Iterator<Item = &'a usize>>(first: usize, seen: &mut [bool], next: impl Fn(usize) -> I) -> Vec<usize> {
    let (mut found, mut path) = (Vec::new(), Vec::new());
    path.extend((!std::mem::replace(&mut seen[first], true)).then(|| (first, next(first))));
    while let Some((table, rest)) = path.last_mut() {
        match rest.find(|&&other| !std::mem::replace(&mut seen[other], true)) {
            Some(&other) => path.push((other, next(other))),
            None => {
                found.push(*table);
                path.pop();
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tied_tables_are_grouped_with_parents_first_also_in_circles() {
        let parents = [vec![2, 4], vec![], vec![4], vec![3, 5], vec![], vec![3], vec![4]];
        assert_eq!(families(&parents), [vec![4, 6, 2, 0], vec![1], vec![3, 5]]);
    }
}
