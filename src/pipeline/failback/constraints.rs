//! What the source's unique keys and foreign keys ask of the order of changes.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use hashbrown::HashMap;

use super::Compared;
use super::changes::Change;
use crate::schema::row::{Cell, cells};
use crate::schema::{TableMap, ValueType};

/// What one change brings about, and another must wait for. The number is a hash of the constraint and the key: two
/// that collide only make a change wait in vain.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Condition {
    /// The row that had this unique key has given it up.
    Free(u64),
    /// The parent with this key is there.
    HasParent(u64),
    /// No row refers to the parent with this key any more.
    NoChild(u64),
}

#[derive(Default)]
pub struct Effects {
    pub needs: Vec<Condition>,
    pub gives: Vec<Condition>,
    /// Those of `gives` that a change may need which is earlier in the usual order.
    pub gives_late: Vec<Condition>,
}

pub struct Constraints {
    /// The tables, each after its parents as far as that can be.
    pub parents_first: Vec<usize>,
    tables: Vec<(Arc<TableMap>, Vec<Key>)>,
}

/// Columns of a table that take part in a constraint.
struct Key {
    constraint: usize,
    role: Role,
    fields: Vec<usize>,
    /// The cell that says whether a row is in the index.
    selected_by: Option<usize>,
    nulls_distinct: bool,
    /// Of a foreign key, whether its child is not after its parent in the usual order.
    is_backward: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Unique,
    Parent,
    Child,
}

impl Constraints {
    pub fn new(tables: &[Compared]) -> Self {
        let maps: Vec<_> = tables.iter().map(|table| &table.map).collect();
        let places: HashMap<_, _> = maps.iter().enumerate().map(|(place, map)| (map.source, place)).collect();
        let parents = |map: &TableMap| -> Vec<_> {
            map.foreign_keys.iter().filter_map(|key| places.get(&key.parent).copied()).collect()
        };
        let parents_first = parents_first(&maps.iter().map(|map| parents(map)).collect::<Vec<_>>());
        let ranks: HashMap<_, _> = parents_first.iter().enumerate().map(|(rank, &table)| (table, rank)).collect();
        let (mut keys, mut constraint) = (Vec::from_iter(maps.iter().map(|_| Vec::new())), 0);
        let mut key = |role, fields: &[usize]| {
            constraint += usize::from(role != Role::Child);
            let (fields, nulls_distinct) = (fields.to_vec(), true);
            Key { constraint, role, fields, selected_by: None, nulls_distinct, is_backward: false }
        };
        for (place, map) in maps.iter().enumerate() {
            // Two rows here have one key at the source if it differs only in trailing blanks.
            if !map.by_rrn() && map.key.iter().any(|&field| map.fields[field].value_type == ValueType::Text) {
                keys[place].push(key(Role::Unique, &map.key));
            }
            for (nth, index) in map.indexes.iter().filter(|index| index.unique).enumerate() {
                let unique = key(Role::Unique, &[&index.fields[..], map.member_field().as_slice()].concat());
                let (selected_by, nulls_distinct) = (Some(map.fields.len() + nth), index.nulls_distinct);
                keys[place].push(Key { selected_by, nulls_distinct, ..unique });
            }
            for foreign in &map.foreign_keys {
                let Some(&parent) = places.get(&foreign.parent) else { continue };
                let Ok(parent_key) = foreign.parent_fields(maps[parent]) else { continue };
                let is_backward = ranks[&place] <= ranks[&parent];
                keys[parent].push(Key { is_backward, ..key(Role::Parent, &parent_key) });
                keys[place].push(Key { is_backward, ..key(Role::Child, &foreign.fields) });
            }
        }
        Self { parents_first, tables: maps.into_iter().cloned().zip(keys).collect() }
    }

    pub fn bind(&self, table: usize) -> bool {
        !self.tables[table].1.is_empty()
    }

    /// Whether two rows that the comparison tells apart can have one key that a foreign key refers to.
    pub fn can_hand_over(&self, table: usize) -> bool {
        let (map, keys) = &self.tables[table];
        let is_exact = |field: &usize| map.fields[*field].value_type != ValueType::Text;
        let is_own = |key: &Key| map.key.iter().all(|field| key.fields.contains(field) && is_exact(field));
        keys.iter().any(|key| key.role == Role::Parent && !is_own(key))
    }

    /// The hashes of the row's keys that a foreign key refers to.
    pub fn referenced_keys(&self, table: usize, row: &[u8]) -> impl Iterator<Item = u64> {
        let (map, keys) = &self.tables[table];
        keys.iter().filter(|key| key.role == Role::Parent).filter_map(move |key| key.hash(map, row))
    }

    /// Of changes that are one statement, and so need not wait for each other.
    pub fn effects(&self, changes: &[Change]) -> Effects {
        let mut effects = Effects::default();
        for change in changes {
            let ((map, keys), is_update) = (&self.tables[change.table], change.update().is_some());
            for key in keys {
                let [old, new] = [&change.old, &change.new].map(|row| key.hash(map, row.as_deref()?));
                let (need, give, is_late) = match key.role {
                    _ if old == new => continue,
                    Role::Unique => (new.map(Condition::Free), old.map(Condition::Free), is_update),
                    Role::Parent => (old.map(Condition::NoChild), new.map(Condition::HasParent), key.is_backward),
                    Role::Child => {
                        (new.map(Condition::HasParent), old.map(Condition::NoChild), is_update || key.is_backward)
                    }
                };
                effects.needs.extend(need);
                effects.gives.extend(give);
                effects.gives_late.extend(give.filter(|_| is_late));
            }
        }
        // A parent has to wait for its other children too, so there it is the giving that does not count.
        let Effects { needs, gives, gives_late } = &mut effects;
        let is_own_child = |given: &Condition| matches!(given, Condition::NoChild(_)) && needs.contains(given);
        gives.retain(|given| !is_own_child(given));
        gives_late.retain(|given| !is_own_child(given));
        needs.retain(|need| !gives.contains(need));
        effects
    }

    /// The row with NULL in those of its foreign keys whose hash is `wanted`, as far as they can be NULL.
    pub fn without_parents(&self, table: usize, row: &[u8], wanted: impl Fn(u64) -> bool) -> Vec<u8> {
        let (map, keys) = &self.tables[table];
        let keys = keys.iter().filter(|key| key.role == Role::Child && key.hash(map, row).is_some_and(&wanted));
        let is_nullable = |field: &usize| map.fields[*field].column.is_some_and(|column| map.columns[column].nullable);
        let nulled: Vec<_> = keys.flat_map(|key| key.fields.iter().copied().filter(is_nullable)).collect();
        with_nulls(row, &nulled)
    }
}

pub fn with_nulls(row: &[u8], fields: &[usize]) -> Vec<u8> {
    let mut out = Vec::new();
    for (field, cell) in cells(row).enumerate() {
        if fields.contains(&field) { Cell::Null } else { cell }.write(&mut out);
    }
    out
}

impl Key {
    /// Alike for keys that are equal to Db2. `None` if the constraint does not concern the row.
    fn hash(&self, map: &TableMap, row: &[u8]) -> Option<u64> {
        if self.selected_by.is_some_and(|place| cells(row).nth(place) != Some(Cell::Value(&[1]))) {
            return None;
        }
        let mut hasher = DefaultHasher::new();
        self.constraint.hash(&mut hasher);
        for &field in &self.fields {
            match (cells(row).nth(field), map.fields[field].value_type) {
                (Some(Cell::Value(value)), value_type) => {
                    let text = value_type.render(value);
                    let is_fraction = matches!(value_type, ValueType::Numeric(_)) && text.contains('.');
                    let text = if is_fraction { text.trim_end_matches('0').trim_end_matches('.') } else { &text };
                    Some(text.trim_end_matches(' ')).hash(&mut hasher);
                }
                _ if self.nulls_distinct => return None,
                _ => None::<&str>.hash(&mut hasher),
            }
        }
        Some(hasher.finish())
    }
}

/// `parents` has those of each table. Where they go round in a circle, one table has to come before its parent.
fn parents_first(parents: &[Vec<usize>]) -> Vec<usize> {
    let (mut order, mut is_seen) = (Vec::new(), vec![false; parents.len()]);
    let mut stack: Vec<_> = (0..parents.len()).rev().map(|table| (table, false)).collect();
    while let Some((table, has_its_parents)) = stack.pop() {
        if has_its_parents {
            order.push(table);
        } else if !std::mem::replace(&mut is_seen[table], true) {
            stack.push((table, true));
            stack.extend(parents[table].iter().map(|&parent| (parent, false)));
        }
    }
    order
}
