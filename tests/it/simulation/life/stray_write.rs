//! A write to the replica by somebody else, which the next update of that row must expose.

use fastrand::Rng;

use super::trial::{Checked, HEADS, STOCK, Trial};

impl Trial<'_> {
    /// Gives whether it was possible: the table must be proven, and the replica must have all of the journal.
    pub fn write_astray(&mut self, table: usize, random: &mut Rng) -> Checked<bool> {
        let table = if self.cascades && table == HEADS { STOCK } else { table };
        self.source.commit_all();
        self.deliver_all(random)?;
        self.judge()?;
        let facts = &self.tables[table];
        if facts.harmed || facts.waits_for_map || self.position < self.written() {
            return Ok(false);
        }
        let Some((rrn, id)) = self.source.update_quantity(table, random) else { return Ok(false) };
        let (member, before_image) = (&self.source.members[table], self.source.journal.sequence() - 1);
        let (name, key) = (member.name, if member.unique_id { format!("id = {id}") } else { format!("_rrn = {rrn}") });
        // The source has no such quantity.
        self.bench.try_query(&format!("UPDATE sim.{name} SET qty = 5000 WHERE {key}"))?;
        self.harm(table);
        self.deliver_all(random)?;

        let found =
            format!("SELECT source_table FROM jrnsync.faults WHERE kind = 'row-differs' AND sequence = {before_image}");
        let (source, doubted) = (format!("SIM/{name}"), self.judge()?["tables_not_proven"].to_string());
        match self.bench.try_query(&found)? == [source.as_str()] && doubted.contains(&source) {
            true => Ok(true),
            false => Err(format!("entry {before_image} did not expose the write to {name} where {key}")),
        }
    }

    fn deliver_all(&mut self, random: &mut Rng) -> Checked {
        let rest = self.extract(self.position - 1..self.written(), random);
        self.catch_up(&[rest], &["--on-table-error=stale"])
    }
}
