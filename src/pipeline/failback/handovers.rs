//! A key that children refer to can pass from a row that goes to one that comes. A DELETE would take the children
//! with it, or be refused for them, so the two changes become one UPDATE.

use hashbrown::HashMap;

use super::Compared;
use super::changes::{Change, Changes};
use super::constraints::Constraints;
use crate::db2::failback::written;
use crate::error::{Error, Result};
use crate::schema::TableMap;
use crate::schema::row::cells;

/// Writes the table's changes anew, if any are to be joined.
pub fn join(place: usize, table: &mut Compared, constraints: &Constraints, changes: &mut Changes) -> Result<()> {
    let partners = partners(place, table, constraints, changes)?;
    if partners.is_empty() {
        return Ok(());
    }
    let mut joined = Compared::new(table.map.clone(), table.blind_spots, changes.end());
    joined.only_emptied = table.only_emptied;
    let mut next = table.removals.start;
    while next < table.writes.end {
        let (offset, mut change);
        (offset, (change, next)) = (next, changes.read(next)?);
        if let Some(&partner) = partners.get(&offset) {
            let Some(new) = change.new else { continue };
            let old = changes.read(partner)?.0.old.unwrap_or_default();
            if written(&table.map, Some(&old), &new).is_empty() {
                continue;
            }
            change = Change { table: place, new: Some(in_place_of(&table.map, &old, &new)), old: Some(old) };
        }
        joined.add(&change, changes)?;
    }
    *table = joined;
    Ok(())
}

/// The offset of each change that is to be joined, with that of the other.
fn partners(
    place: usize,
    table: &Compared,
    constraints: &Constraints,
    changes: &mut Changes,
) -> Result<HashMap<u64, u64>> {
    let (map, mut given_up, mut partners) = (&table.map, HashMap::new(), HashMap::new());
    if table.removals.is_empty() || table.writes.is_empty() || !constraints.can_hand_over(place) {
        return Ok(partners);
    }
    let mut next = table.removals.start;
    while next < table.writes.end {
        let (offset, change);
        (offset, (change, next)) = (next, changes.read(next)?);
        for key in constraints.referenced_keys(place, change.row()) {
            if change.new.is_none() {
                given_up.insert(key, offset);
            } else if let Some(&removal) = given_up.get(&key) {
                let gone = changes.read(removal)?.0;
                let mut is_only = |one, other| *partners.entry(one).or_insert(other) == other;
                let is_pair = change.old.is_none() && is_only(removal, offset) && is_only(offset, removal);
                if !is_pair || map.member_of(gone.row()) != map.member_of(change.row()) {
                    return Err(refusal(map, gone.row(), change.row()));
                }
            }
        }
    }
    Ok(partners)
}

/// An updated row keeps its record number.
fn in_place_of(map: &TableMap, old: &[u8], new: &[u8]) -> Vec<u8> {
    let (rrn, mut row) = (map.key.last().copied().filter(|_| map.by_rrn()), Vec::new());
    for (field, (old, new)) in cells(old).zip(cells(new)).enumerate() {
        if Some(field) == rrn { old } else { new }.write(&mut row);
    }
    row
}

fn refusal(map: &TableMap, gone: &[u8], heir: &[u8]) -> Error {
    let [gone, heir] = [gone, heir].map(|row| map.describe_key(&map.key_of(row)));
    Error::refused(format!(
        "row {heir} takes over a key that a foreign key refers to from row {gone}, whose DELETE would take its children \
         with it or be refused for them. Take the foreign key off the source for the time (CHGPFCST, RMVPFCST) and out \
         of its map, and run again"
    ))
    .at(map.source)
}
