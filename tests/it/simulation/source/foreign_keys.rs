//! Referential constraints with RESTRICT rules, which the source checks at each change.

use fastrand::Rng;

use super::{Lock, Row, Source, Worker};
use crate::simulation::tables::{ForeignKey, PARTS};

/// Enough for the writer to check their parents all at once.
const MANY_CHILDREN: i32 = 520;

impl Source {
    /// The key of PARTS that the row refers to. Whoever changes the row locks it.
    pub(super) fn parent_key(&self, member: usize, row: Option<Row>) -> Option<Lock> {
        Some(match self.members[member].foreign_key? {
            ForeignKey::Id => Lock::Id(row?.id),
            ForeignKey::Code => Lock::Code(row?.code),
        })
    }

    /// Whether the member is at either end of a foreign key. No such member is cleared under commitment control.
    pub(super) fn is_tied(&self, member: usize) -> bool {
        self.members[member].foreign_key.is_some() || self.is_parent(member)
    }

    pub(super) fn is_parent(&self, member: usize) -> bool {
        member == PARTS && self.members.iter().any(|other| other.foreign_key.is_some())
    }

    pub(super) fn keeps_references(
        &self,
        worker: Worker,
        member: usize,
        before: Option<Row>,
        after: Option<Row>,
    ) -> bool {
        let is_free = |key: Lock| self.locks.get(&(PARTS, key)).is_none_or(|&job| Some(job) == worker);
        let exists = |key| self.current[PARTS].values().any(|&part| self.keys(PARTS, Some(part)).contains(&key));
        let [old, new] = [before, after].map(|row| self.parent_key(member, row));
        let mut lost = self.keys(member, before).into_iter().filter(|key| !self.keys(member, after).contains(key));
        old.is_none_or(is_free)
            && new.is_none_or(|key| is_free(key) && exists(key))
            && !(self.is_parent(member) && lost.any(|key| self.referred_to().any(|wanted| wanted == key)))
    }

    pub(super) fn referred_to(&self) -> impl Iterator<Item = Lock> {
        let rows =
            self.current.iter().enumerate().flat_map(|(member, rows)| rows.values().map(move |&row| (member, row)));
        rows.filter_map(|(member, row)| self.parent_key(member, Some(row)))
    }

    /// Now and then, adds many rows that refer to the parts that there are.
    pub(super) fn add_many_children(&mut self, member: usize, job: usize, random: &mut Rng) {
        let is_due = self.members[member].foreign_key == Some(ForeignKey::Code) && random.u8(..20) == 0;
        if !is_due || self.current[PARTS].is_empty() || self.current[member].len() >= MANY_CHILDREN as usize {
            return;
        }
        for id in 100..100 + MANY_CHILDREN {
            let code = random.choice(self.current[PARTS].values()).unwrap().code;
            self.insert_row(Some(job), member, Row { id, code, ..self.random_row(member, random) }, None);
        }
    }
}
