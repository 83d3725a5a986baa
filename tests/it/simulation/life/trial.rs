//! Plays one history, and then takes the documented way out.

use std::fmt::Write;
use std::fs;

use fastrand::Rng;
use jrnsync::demo::writer::NO_CYCLE;

use super::Tally;
use super::bench::Bench;
use super::extracts::Extract;
use super::judge::Expectations;
use super::steps::{Happening, Operation};
use super::views;
use crate::simulation::history::{Action, History, Step};
use crate::simulation::source::Source;
use crate::simulation::tables::{Member, file};
use crate::simulation::trial::listing;
use crate::support::{Folder, Jrnsync, Outcome, Signal, jrnsync};

pub const TABLES: usize = 3;
pub const STOCK: usize = 0;
pub const HEADS: usize = 2;

/// Fails with the cause.
pub type Checked<T = ()> = Result<T, String>;

#[derive(Default)]
pub struct TableFacts {
    pub journaling_ended: bool,
    pub journaling_restarted: bool,
    /// Has a mark that no copy has been given to yet.
    pub marked: bool,
    pub may_be_marked: bool,
    /// Something happened that may cost the table its proof, and no later proof is known.
    pub harmed: bool,
    pub harmed_while_marked: bool,
    /// A `load` or `verify` was given a copy of it.
    pub was_copied: bool,
    /// An extract of that time, read again, has entries that are not known to have been applied.
    pub map_was_away: bool,
    /// The map is from before an ALTER.
    pub map_is_old: bool,
    pub map_is_ahead: bool,
    /// A run may have met that ALTER with the old map, and none has had the new one since.
    pub waits_for_map: bool,
    /// The replica's rows after the first run.
    pub dump: String,
}

pub struct Trial<'a> {
    pub bench: &'a Bench,
    pub tally: &'a Tally,
    pub folder: Folder,
    pub source: Source,
    pub tables: [TableFacts; TABLES],
    /// Each table has at most one ALTER.
    pub altered: [bool; TABLES],
    /// The table that most steps concern, so that they meet.
    pub focus: usize,
    /// Whether STOCK is a child of HEADS in the replica. The source then only ever refills HEADS.
    pub cascades: bool,
    /// Whether the maps have views, partial indexes and dates.
    pub has_views: bool,
    checks_before_images: bool,
    pub in_standby: bool,
    pub had_standby: bool,
    /// The extracts that were written whole.
    pub extracts: Vec<Extract>,
    /// Those of them that were lost on the way.
    pub lost: Vec<Extract>,
    /// How many of the journal's entries the replica had read at the last verdict.
    pub position: usize,
    pub expected: Expectations,
    log: String,
}

impl<'a> Trial<'a> {
    /// On failure, gives the journal, what was done, and the cause.
    pub fn run(bench: &'a Bench, tally: &'a Tally, history: &History<Happening>) -> Checked {
        let random = &mut Rng::with_seed(!history.setup.seed);
        let keyed = |name| Member::new(name, file(name, true).key(&["ID"]));
        let log = Member { unique_id: false, ..Member::new("LOG", file("LOG", true)) };
        let mut trial = Self {
            bench,
            tally,
            folder: Folder::new(),
            source: Source::of(vec![keyed("STOCK"), log, keyed("HEADS")], history.setup),
            tables: Default::default(),
            altered: [false; TABLES],
            focus: random.usize(..TABLES),
            cascades: random.u8(..6) == 0,
            has_views: history.setup.seed.is_multiple_of(3),
            checks_before_images: history.setup.checks_before_images(),
            in_standby: false,
            had_standby: false,
            extracts: Vec::new(),
            lost: Vec::new(),
            position: 0,
            expected: Expectations::default(),
            log: String::new(),
        };
        trial.play(history, random).map_err(|cause| {
            let journal = listing(trial.source.journal.entries());
            format!("{journal}cascades: {}\n{}FAILED: {cause}", trial.cascades, trial.log)
        })
    }

    fn play(&mut self, history: &History<Happening>, random: &mut Rng) -> Checked {
        self.begin(random)?;
        for &Step { action, seed } in &history.steps {
            let random = &mut Rng::with_seed(seed);
            let table = if random.bool() { self.focus } else { random.usize(..TABLES) };
            let happened = match action {
                Happening::Work(work) => self.work(work, table, random),
                Happening::Event(event) => self.event(event, table, random),
                Happening::Operation(operation) => self.operate(operation, table, random)?,
            };
            if happened {
                self.tally.count(&format!("{action:?}"));
            }
        }
        self.take_the_way_out(random)
    }

    /// Every table starts proven, by a clear.
    fn begin(&mut self, random: &mut Rng) -> Checked {
        self.bench.start_afresh();
        if self.cascades {
            self.bench.create_tables_that_cascade();
        }
        (0..TABLES).for_each(|table| self.source.act_on(table, 0, Action::ClearMember, random));
        for table in (0..TABLES).rev() {
            self.source.add_rows(table, 3, random);
            self.write_map(table);
        }
        let first = self.extract(0..self.written(), random);
        self.catch_up(&[first], &[])?;
        (self.position, self.expected.catch_up_ran) = (self.written(), false);
        (0..TABLES).for_each(|table| self.tables[table].dump = self.bench.dump(&self.source.members[table]));
        Ok(())
    }

    /// Gives whether the operation was possible.
    fn operate(&mut self, operation: Operation, table: usize, random: &mut Rng) -> Checked<bool> {
        let member = &self.source.members[table];
        writeln!(self.log, "== {operation:?} ({}), with {} entries written", member.name, self.written()).unwrap();
        match operation {
            Operation::CatchUp => self.deliver(random)?,
            Operation::Until if self.position < self.written() => self.deliver_until(random)?,
            Operation::Gap if self.can_lose_entries() => self.deliver_after_gap(random)?,
            Operation::RefusedGap if self.can_lose_entries() => self.refuse_gap(random)?,
            Operation::Late if !self.lost.is_empty() => self.deliver_late(random)?,
            Operation::Repeat => self.repeat(random)?,
            Operation::Damaged if self.position < self.written() => self.deliver_damaged(random)?,
            Operation::RemoveMap => {
                self.remove_map(table);
                self.deliver(random)?;
            }
            Operation::ReturnMaps => {
                (0..TABLES).for_each(|table| self.write_map(table));
                self.deliver(random)?;
            }
            Operation::MapAhead if !self.altered[table] => {
                self.write_map_ahead(table, random);
                self.deliver(random)?;
            }
            Operation::Mark => self.mark(table)?,
            Operation::Load if self.can_copy(table) => self.use_copy(table, &["load"], random)?,
            Operation::Verify if self.can_copy(table) => self.use_copy(table, &["verify"], random)?,
            Operation::Repair if self.can_copy(table) => self.use_copy(table, &["verify", "--repair"], random)?,
            Operation::DropTable => {
                self.bench.drop_table(member);
                self.harm(table);
            }
            Operation::ReplaceTable if self.bench.rows(member).is_some() => {
                self.bench.replace_table(member, &self.tables[table].dump);
                self.harm(table);
            }
            // What is forgotten includes the table's old layout, and an end of its journaling.
            Operation::RetireTable if !self.altered[table] && !self.tables[table].journaling_ended => {
                self.retire_table(table)?
            }
            Operation::RetireSubscription if self.can_start_again() => self.retire_subscription(random)?,
            Operation::Rejoin if self.can_start_again() => self.rejoin(random)?,
            Operation::SyncStopped => self.sync(Signal::TERM, random)?,
            Operation::SyncKilled => self.sync(Signal::KILL, random)?,
            Operation::StrayWrite if self.write_astray(table, random)? => {}
            _ => return Ok(false),
        }
        let rehearsal = self.judge()?;
        if random.u8(..4) == 0 {
            self.compare_status_with(&rehearsal)?;
        }
        Ok(true)
    }

    fn take_the_way_out(&mut self, random: &mut Rng) -> Checked {
        self.log += "== The way out\n";
        self.leave_standby();
        for table in 0..TABLES {
            self.write_map(table);
            self.start_journaling(table);
            // If the entry that restarts journaling or ends a standby was lost, only row entries can show that.
            if self.tables[table].journaling_restarted || self.had_standby && table == STOCK {
                self.source.add_rows(table, 1, random);
            }
        }
        self.source.commit_all();
        self.source.journal.entry(NO_CYCLE, "C BC");
        let overlap = usize::from(!self.follows_on(self.position));
        let rest = [self.extract(self.position - overlap..self.written(), random)];
        let flags = ["--allow-gap", "--on-table-error=stale"];
        self.catch_up(&rest, &flags)?;
        let rehearsal = self.judge()?;
        if self.position < self.written() {
            return Err("the way out does not reach the end of the journal".to_owned());
        }
        // No cycle is open at the source, so the end of each of these was lost.
        let cycles = rehearsal["cycles"].as_array().unwrap().iter();
        let abandon: Vec<_> = cycles.map(|cycle| format!("--abandon={}", cycle["id"].as_str().unwrap())).collect();
        if !abandon.is_empty() {
            self.catch_up(&rest, &flags.into_iter().chain(abandon.iter().map(String::as_str)).collect::<Vec<_>>())?;
        }

        self.load_all()?;
        self.tables = Default::default();
        if random.bool() {
            self.judge()?;
            self.log += "== Old extracts, again\n";
            let mut old = self.extracts.clone();
            random.shuffle(&mut old);
            old.truncate(random.usize(1..=old.len()));
            self.catch_up(&old, &[])?;
        }
        self.judge()?;
        let mut members = self.source.members.iter().filter(|_| self.has_views);
        members.try_for_each(|member| views::judge(self.bench, member))
    }

    pub fn written(&self) -> usize {
        self.source.journal.entries().len()
    }

    /// What harms a parent can harm its child.
    pub fn harm(&mut self, table: usize) {
        self.tables[table].harmed = true;
        self.tables[table].harmed_while_marked |= self.tables[table].may_be_marked;
        self.tables[STOCK].harmed |= self.cascades && table == HEADS;
    }

    pub fn write_map(&mut self, table: usize) {
        let Member { name, table: source, .. } = &self.source.members[table];
        let map = if self.has_views { views::dress(name, source, self.written()) } else { source.map() };
        self.folder.write(&format!("maps/SIM.{name}.toml"), map);
        (self.tables[table].map_is_old, self.tables[table].map_is_ahead) = (false, false);
    }

    fn retire_table(&mut self, table: usize) -> Checked {
        self.jrnsync(&["retire", &self.source.members[table].table.source()])?;
        self.harm(table);
        self.tables[table].marked = false;
        self.write_map(table);
        self.folder.write("empty.bin", "");
        self.catch_up(&[], &["empty.bin"])
    }

    pub fn can_start_again(&self) -> bool {
        !self.altered.contains(&true) && !self.had_standby && self.tables.iter().all(|table| !table.journaling_ended)
    }

    fn retire_subscription(&mut self, random: &mut Rng) -> Checked {
        if self.jrnsync(&["retire", "--yes"])?.code != Some(0) {
            return Err("the subscription was not retired".to_owned());
        }
        // A first extract with no commit entry is refused.
        let last_commit = self.source.journal.entries().iter().rposition(|entry| entry.kind == "C CM").unwrap_or(0);
        let first = if random.bool() { 0 } else { random.usize(..=last_commit) };
        for table in 0..TABLES {
            self.harm(table);
            self.tables[table].marked = false;
            self.tables[table].map_was_away |= first > 0;
            self.write_map(table);
        }
        let rest = self.extract(first..self.written(), random);
        self.catch_up(&[rest], &["--allow-gap", "--on-table-error=stale"])
    }

    /// The last map stays, since a folder with none is a wrong set-up.
    fn remove_map(&mut self, table: usize) {
        if fs::read_dir(self.folder.join("maps")).unwrap().count() > 1 {
            _ = fs::remove_file(self.folder.join(&format!("maps/SIM.{}.toml", self.source.members[table].name)));
            self.tables[table].map_was_away = true;
            self.harm(table);
        }
    }

    pub fn command(&mut self, words: &[&str]) -> Jrnsync {
        writeln!(self.log, "$ jrnsync {}", words.join(" ")).unwrap();
        let url = if words[0] == "sync" { &self.bench.sync_url } else { &self.bench.pooled_url };
        let command = jrnsync(words).in_folder(&self.folder).env("JRNSYNC_TARGET", url).env("JRNSYNC_MAPS", "maps");
        command.env("JRNSYNC_CHECK_BEFORE_IMAGES", self.checks_before_images.to_string())
    }

    /// Runs a command, which may refuse, but must not crash or lose the replica.
    pub fn jrnsync(&mut self, words: &[&str]) -> Checked<Outcome> {
        let outcome = self.command(words).run();
        self.bench.pool.wait_until_idle();
        self.note_end(&outcome);
        match outcome.code {
            Some(0..=3 | 5) => Ok(outcome),
            _ => Err(format!("the last command broke down{outcome}")),
        }
    }

    pub fn note_end(&mut self, outcome: &Outcome) {
        outcome.stderr.lines().filter(|line| !line.contains(" INFO ")).for_each(|line| self.note(line));
        self.note(&format!("exit code {:?}", outcome.code));
    }

    pub fn note(&mut self, text: &str) {
        writeln!(self.log, "    {text}").unwrap();
    }
}
