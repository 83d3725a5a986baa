//! What happens at the source, and which of it may cost a table its proof.

use fastrand::Rng;
use jrnsync::demo::writer::{Column, NO_CYCLE};

use super::steps::Event;
use super::trial::{HEADS, STOCK, TABLES, Trial};
use crate::simulation::history::Action;
use crate::simulation::source::JOBS;

impl Trial<'_> {
    pub fn work(&mut self, action: Action, table: usize, random: &mut Rng) -> bool {
        let table = if self.cascades && table == HEADS { STOCK } else { table };
        let changes_rows = matches!(
            action,
            Action::Insert | Action::Update | Action::Delete | Action::FastClear | Action::ClearMember
        );
        if self.in_standby && action == Action::Savepoint {
            return false;
        } else if changes_rows && (self.tables[table].journaling_ended || self.in_standby) {
            self.source.change_unjournaled(table, random);
        } else {
            self.source.act_on(table, random.usize(..JOBS), action, random);
        }
        true
    }

    /// Gives whether the event was possible.
    pub fn event(&mut self, event: Event, table: usize, random: &mut Rng) -> bool {
        let table = match event {
            Event::StartJournaling => return (0..TABLES).any(|table| self.start_journaling(table)),
            Event::LeaveStandby => return self.leave_standby(),
            Event::Refill if self.cascades => HEADS,
            _ if self.cascades && table == HEADS => STOCK,
            _ => table,
        };
        let (member, job) = (&self.source.members[table], random.usize(..JOBS));
        let (name, keyed, altered) = (member.name, member.unique_id, self.altered[table]);
        let is_unjournaled = self.tables[table].journaling_ended || self.in_standby && event != Event::Harmless;
        if is_unjournaled || event == Event::Alter && altered {
            return false;
        }
        self.note(&format!("at the source, after {} entries: {event:?} ({name})", self.written()));
        match event {
            Event::Alter => self.alter(table, random),
            Event::Restore => self.source.restore(table, random),
            Event::Reorganize => self.source.reorganize(table),
            Event::EndJournaling => self.source.end_journaling(table),
            Event::ShiftKeys => self.source.shift_keys(table, job, random),
            Event::Refill => self.source.refill(table, job, random),
            Event::Harmless => self.source.write_harmless_entry(table, random),
            Event::UnknownEntry => self.source.hide_changes(random.choice(["J ZZ", "C ZZ"]).unwrap(), table, random),
            Event::EnterStandby => {
                self.source.hide_changes("J SI", table, random);
                (self.in_standby, self.had_standby) = (true, true);
            }
            Event::StartJournaling | Event::LeaveStandby => {}
        }
        self.tables[table].journaling_ended = event == Event::EndJournaling;
        let harms = match event {
            Event::Restore | Event::EndJournaling => true,
            Event::Reorganize => !keyed,
            Event::Refill => self.cascades,
            Event::UnknownEntry | Event::EnterStandby => {
                (0..TABLES).for_each(|table| self.harm(table));
                true
            }
            Event::Alter | Event::StartJournaling | Event::ShiftKeys | Event::Harmless | Event::LeaveStandby => false,
        };
        if harms {
            self.harm(table);
        }
        true
    }

    pub fn leave_standby(&mut self) -> bool {
        let was_in_standby = std::mem::take(&mut self.in_standby);
        if was_in_standby {
            self.source.journal.entry(NO_CYCLE, "J SX");
            (0..TABLES).for_each(|table| self.harm(table));
        }
        was_in_standby
    }

    pub fn start_journaling(&mut self, table: usize) -> bool {
        let ended = std::mem::take(&mut self.tables[table].journaling_ended);
        if ended {
            self.source.start_journaling(table);
            self.tables[table].journaling_restarted = true;
        }
        ended
    }

    /// Whichever ALTER comes, if any, its own map replaces this one in time.
    pub fn write_map_ahead(&mut self, table: usize, random: &mut Rng) {
        let member = &self.source.members[table];
        let ahead = if random.bool() { member.widened() } else { member.table.adding(Column::integer("ADDED")) };
        ahead.write_map(self.folder.join("maps")).unwrap();
        self.tables[table].map_is_ahead = true;
    }

    /// The new map is in place at once, or comes later.
    fn alter(&mut self, table: usize, random: &mut Rng) {
        if !self.source.alter(table, random) {
            self.harm(table);
        }
        (self.tables[table].map_is_old, self.altered[table]) = (true, true);
        if random.bool() || self.tables[table].map_is_ahead {
            self.write_map(table);
        }
    }
}
