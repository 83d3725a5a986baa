//! Puts changes in an order that the source's keys and foreign keys accept, since Db2 defers no constraint.
//!
//! The usual order removes rows from children to parents, and then writes them from parents to children. A change that
//! would come too early there waits, and only what can cause such a wait is held in memory. Changes that wait for each
//! other become one statement, or one of them is made in two steps with a NULL in between.

use std::ops::Range;

use hashbrown::HashMap;

use super::Compared;
use super::changes::{Change, Changes};
use super::constraints::{Condition, Constraints, Effects, with_nulls};
use super::needed::Needed;
use crate::db2::failback::written;
use crate::error::{Error, Result};

/// The rows that one statement may swap keys among.
const MOST_SWAPPED: usize = 1000;
const NAMED: usize = 5;

/// A statement that waits.
struct Waiting {
    /// Of its changes.
    offsets: Vec<u64>,
    /// `None` while it is yet to be tried.
    awaits: Option<Condition>,
}

struct Scheduler<'a, W> {
    tables: &'a [Compared],
    constraints: &'a Constraints,
    changes: &'a mut Changes,
    write: W,
    /// How many statements are still to do their part for each condition.
    unmet: HashMap<Condition, u32>,
    /// By their ids, which are never used again.
    waiting: HashMap<usize, Waiting>,
    next_id: usize,
    waiters: HashMap<Condition, Vec<usize>>,
    /// Those that have waited, and will do their part for a condition.
    givers: HashMap<Condition, Vec<usize>>,
    woken: Vec<usize>,
}

/// `write` gets the changes of one statement at a time.
pub fn put_in_order(
    tables: &[Compared],
    constraints: &Constraints,
    changes: &mut Changes,
    write: impl FnMut(&[Change]) -> Result<()>,
) -> Result<()> {
    let (unmet, waiting, next_id, waiters, givers, woken) = Default::default();
    let mut scheduler =
        Scheduler { tables, constraints, changes, write, unmet, waiting, next_id, waiters, givers, woken };
    let order = constraints.parents_first.iter();
    let removals = order.clone().rev().map(|&table| (table, &tables[table].removals));
    let usual: Vec<_> = removals.chain(order.map(|&table| (table, &tables[table].writes))).collect();
    let mut needed = Needed::new();
    for (_, range) in usual.iter().filter(|(table, _)| constraints.bind(*table)) {
        scheduler.each(range, &mut needed, |scheduler, _, _, effects| {
            scheduler.expect(&effects.gives_late);
            Ok(())
        })?;
    }
    needed = Needed::new();
    for (_, range) in usual {
        scheduler.each(range, &mut needed, Scheduler::take)?;
    }
    scheduler.break_cycles()
}

impl<W: FnMut(&[Change]) -> Result<()>> Scheduler<'_, W> {
    fn each(
        &mut self,
        range: &Range<u64>,
        needed: &mut Needed,
        take: impl Fn(&mut Self, u64, &[Change], Effects) -> Result<()>,
    ) -> Result<()> {
        let mut offset = range.start;
        while offset < range.end {
            let (change, next) = self.changes.read(offset)?;
            let statement = [change];
            let mut effects = self.constraints.effects(&statement);
            needed.sift(&mut effects);
            take(self, offset, &statement, effects)?;
            offset = next;
        }
        Ok(())
    }

    /// Takes the next change in the usual order.
    fn take(&mut self, offset: u64, statement: &[Change], effects: Effects) -> Result<()> {
        match self.obstacle(&effects) {
            None => (self.write)(statement)?,
            awaits => self.hold(vec![offset], awaits, &effects),
        }
        self.give(&effects.gives_late);
        self.write_woken()
    }

    /// A unique key comes first. So a statement that awaits a parent lacks nothing else, and can go ahead with a NULL.
    fn obstacle(&self, effects: &Effects) -> Option<Condition> {
        let unmet = effects.needs.iter().copied().filter(|need| self.unmet.contains_key(need));
        unmet.min_by_key(|need| !matches!(need, Condition::Free(_)))
    }

    fn expect(&mut self, conditions: &[Condition]) {
        conditions.iter().for_each(|&condition| *self.unmet.entry(condition).or_default() += 1);
    }

    fn give(&mut self, conditions: &[Condition]) {
        for condition in conditions {
            match self.unmet.get_mut(condition) {
                Some(count @ 2..) => *count -= 1,
                _ => {
                    self.unmet.remove(condition);
                    self.givers.remove(condition);
                    self.woken.extend(self.waiters.remove(condition).into_iter().flatten().rev());
                }
            }
        }
    }

    fn hold(&mut self, offsets: Vec<u64>, awaits: Option<Condition>, effects: &Effects) {
        let id = self.next_id;
        self.next_id += 1;
        self.expect(&effects.gives);
        effects.gives.iter().for_each(|&condition| self.givers.entry(condition).or_default().push(id));
        awaits.inspect(|&awaits| self.waiters.entry(awaits).or_default().push(id));
        self.waiting.insert(id, Waiting { offsets, awaits });
    }

    fn read(&mut self, id: usize) -> Result<Vec<Change>> {
        let offsets = self.waiting.get(&id).map_or(&[][..], |waiting| &waiting.offsets);
        offsets.iter().map(|&offset| Ok(self.changes.read(offset)?.0)).collect()
    }

    fn write_woken(&mut self) -> Result<()> {
        while let Some(id) = self.woken.pop() {
            let statement = self.read(id)?;
            let effects = self.constraints.effects(&statement);
            match (self.obstacle(&effects), self.waiting.get_mut(&id)) {
                (_, None) => {}
                (Some(awaits), Some(waiting)) => {
                    waiting.awaits = Some(awaits);
                    self.waiters.entry(awaits).or_default().push(id);
                }
                (None, Some(_)) => {
                    self.waiting.remove(&id);
                    (self.write)(&statement)?;
                    self.give(&effects.gives);
                }
            }
        }
        Ok(())
    }

    /// Whatever still waits leads to a cycle, which is found by following each statement to one that it waits for.
    fn break_cycles(&mut self) -> Result<()> {
        let (mut path, mut places, mut start) = (Vec::new(), HashMap::new(), 0);
        while !self.waiting.is_empty() {
            let next = match path.last().map(|last| (last, self.waiting.get(last))) {
                None => {
                    start = (start..self.next_id).find(|id| self.waiting.contains_key(id)).unwrap_or(start);
                    start
                }
                Some((last, None)) => {
                    places.remove(last);
                    path.pop();
                    continue;
                }
                Some((&last, Some(&Waiting { awaits, .. }))) => {
                    awaits.and_then(|awaits| self.giver(awaits)).ok_or_else(|| self.refusal(&[last]))?
                }
            };
            let Some(&place) = places.get(&next) else {
                places.insert(next, path.len());
                path.push(next);
                continue;
            };
            let cycle = path.split_off(place);
            cycle.iter().for_each(|id| _ = places.remove(id));
            if !self.swap(&cycle)? && !self.split(&cycle)? {
                return Err(self.refusal(&cycle));
            }
            self.write_woken()?;
        }
        Ok(())
    }

    fn giver(&mut self, condition: Condition) -> Option<usize> {
        let givers = self.givers.get_mut(&condition)?;
        while givers.pop_if(|id| !self.waiting.contains_key(id)).is_some() {}
        givers.last().copied()
    }

    /// Makes one statement of the cycle, if it updates rows of one member.
    fn swap(&mut self, cycle: &[usize]) -> Result<bool> {
        let offsets: Vec<_> = cycle.iter().flat_map(|id| &self.waiting[id].offsets).copied().collect();
        if offsets.len() > MOST_SWAPPED {
            return Ok(false);
        }
        let rows = cycle.iter().map(|&id| self.read(id)).collect::<Result<Vec<_>>>()?.concat();
        let member = |change: &Change| (change.table, self.tables[change.table].map.member_of(change.row()));
        if !rows.iter().all(|change| change.update().is_some() && member(change) == member(&rows[0])) {
            return Ok(false);
        }
        self.replace(cycle, offsets, &rows).map(|()| true)
    }

    /// Lets one statement of the cycle go ahead with NULL in a foreign key, for the sake of the one before it.
    fn split(&mut self, cycle: &[usize]) -> Result<bool> {
        for (before, &id) in cycle.iter().cycle().skip(cycle.len() - 1).zip(cycle) {
            let Some(wanted) = self.waiting[before].awaits else { continue };
            let (mut first, mut second) = (Vec::new(), Vec::new());
            for change in self.read(id)? {
                let (between, map) = (self.between(&change, wanted), &self.tables[change.table].map);
                let has_work = |step: &Change| match step.update() {
                    Some((old, new)) => !written(map, Some(old), new).is_empty(),
                    None => step.old != step.new,
                };
                let Change { table, old, new } = change;
                first.extend(Some(Change { table, old, new: between.clone() }).filter(has_work));
                second.extend(Some(Change { table, old: between, new }).filter(has_work));
            }
            let effects = self.constraints.effects(&first);
            if self.obstacle(&effects).is_none() && effects.gives.contains(&wanted) {
                (self.write)(&first)?;
                let offsets = second.iter().map(|change| self.changes.push(change)).collect::<Result<_>>()?;
                return self.replace(&[id], offsets, &second).map(|()| true);
            }
        }
        Ok(false)
    }

    /// The row after the first of two steps: the old one less a parent that is to go, or the new one less those to come.
    fn between(&self, Change { table, old, new }: &Change, wanted: Condition) -> Option<Vec<u8>> {
        let map = &self.tables[*table].map;
        if let Condition::NoChild(parent) = wanted {
            return Some(self.constraints.without_parents(*table, old.as_ref()?, |key| key == parent));
        }
        let is_missing = |key| self.unmet.contains_key(&Condition::HasParent(key));
        let row = self.constraints.without_parents(*table, new.as_ref()?, is_missing);
        // A new row's record number is not known.
        let rrn = map.key.last().copied().filter(|_| map.by_rrn() && old.is_none());
        Some(with_nulls(&row, rrn.as_slice()))
    }

    /// Puts one statement in the place of some that wait.
    fn replace(&mut self, ids: &[usize], offsets: Vec<u64>, statement: &[Change]) -> Result<()> {
        let effects = self.constraints.effects(statement);
        self.woken.push(self.next_id);
        self.hold(offsets, None, &effects);
        for &id in ids {
            let replaced = self.read(id)?;
            self.waiting.remove(&id);
            self.give(&self.constraints.effects(&replaced).gives);
        }
        Ok(())
    }

    fn refusal(&mut self, cycle: &[usize]) -> Error {
        let tables = self.tables;
        let name = |change: Change| {
            let map = &tables[change.table].map;
            format!("{}, row {}", map.source, map.describe_key(&map.key_of(change.row())))
        };
        let rows: Vec<_> =
            cycle.iter().flat_map(|&id| self.read(id).unwrap_or_default()).take(NAMED).map(name).collect();
        Error::refused(format!(
            "no order of statements satisfies the keys and foreign keys of the maps, since {} changes wait for each \
             other: {}{}. Change one of these rows at the source by hand, so that it gives up its key or its parent, \
             and copy again. Or take the constraint off the source for the time (CHGPFCST, RMVPFCST) and out of its map",
            cycle.len(),
            rows.join("; "),
            if cycle.len() > NAMED { "; and others" } else { "" }
        ))
    }
}
