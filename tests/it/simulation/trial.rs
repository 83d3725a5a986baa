//! Plays a history against the real binary and a real replica, and judges what the replica showed.

use std::collections::BTreeMap;
use std::fmt::Write;

use fastrand::Rng;
use jrnsync::demo::writer::{Entry, Journal, NO_CYCLE};

use super::delivery::Delivery;
use super::history::{Action, History, Setup};
use super::source::Source;
use super::tables::{OWN_TABLES, REPLICA_STATE, members};
use crate::support::{Connection, Replica, Site};

/// One statement, so that foreign keys among these tables do not mind the order.
pub const EMPTY_ALL_TABLES: &str = "
    SELECT 'WITH ' || string_agg(format('%I AS (DELETE FROM %I.%I)', schemaname || tablename, schemaname, tablename), ', ')
        || ' SELECT' FROM pg_tables WHERE schemaname IN ('sim', 'jrnsync') AND tablename <> 'format'";

/// A replica that serves one history after another, since a new database costs more than a history does.
pub struct Bench {
    pub site: Site,
    pub connection: Connection,
}

impl Bench {
    pub fn on(replica: Replica<'static>) -> Self {
        let bench = Self { connection: Connection::open(&replica.url()), site: Site::with(replica, &[]) };

        bench.connection.query(OWN_TABLES);
        bench.site.replica.allow_replication_role();
        bench.write_maps(true);
        let mut journal = Journal::new();
        journal.entry(NO_CYCLE, "C BC");
        bench.site.apply(&journal.take()).exits(0);
        bench.site.watch_commits(REPLICA_STATE);
        bench
    }

    pub fn start_afresh(&self, setup: Setup) {
        self.connection.query(&self.connection.query(EMPTY_ALL_TABLES)[0]);
        self.connection.query("DELETE FROM public.commits");
        self.write_maps(setup.indicators);
    }

    /// On failure, gives the cause, the runs and the journal.
    pub fn try_out(&self, history: &History) -> Result<(), String> {
        self.start_afresh(history.setup);
        let (source, deliveries) = play(history);
        let mut shown = 0;
        for (run, delivery) in deliveries.iter().enumerate() {
            shown = self.deliver(&source, delivery, &self.arguments(&source, delivery), shown).map_err(|cause| {
                let runs: String = deliveries[..=run].iter().map(|run| format!("{run:?}\n")).collect();
                format!("{:?}\n{}{runs}{cause}", history.setup, listing(source.journal.entries()))
            })?;
        }
        self.judge_marks(&source).map_err(|cause| format!("{}{cause}", listing(source.journal.entries())))
    }

    /// Each generator must start just past the highest number that any entry has shown.
    fn judge_marks(&self, source: &Source) -> Result<(), String> {
        let mut highest = BTreeMap::<_, i64>::new();
        for entry in source.journal.entries().iter().filter(|entry| entry.kind.starts_with("R ")) {
            let table = entry.table.as_ref().unwrap().source();
            let member = source.members.iter().find(|member| member.table.source() == table).unwrap();
            let id = entry.data.first_chunk().map(|&bytes| i32::from_be_bytes(bytes).into());
            for (column, number) in [("ID", id), ("_rrn", (!member.unique_id).then_some(entry.rrn as i64))] {
                if let Some(number) = number.filter(|&number| member.mapped && number > 0) {
                    let known = highest.entry(format!("{table} {column}")).or_default();
                    *known = number.max(*known);
                }
            }
        }
        let expected: Vec<_> = highest.iter().map(|(column, number)| format!("{column} {number}")).collect();
        let marks =
            "SELECT concat_ws(' ', source_table, source_column, value) FROM jrnsync.high_water_marks WHERE value > 0";
        let mut marks = self.connection.query(marks);
        marks.sort();
        if marks == expected { Ok(()) } else { Err(format!("the marks are {marks:?}, and not {expected:?}")) }
    }

    /// Writes the run's files, and gives their paths and its flags.
    pub fn arguments(&self, source: &Source, delivery: &Delivery) -> Vec<String> {
        let files = delivery.files.iter().enumerate().map(|(number, (range, format))| {
            let path = self.site.folder.join(&format!("file{number}"));
            format.write(&path, &source.journal.entries()[range.clone()]).unwrap();
            path
        });
        files.chain(delivery.flags.clone()).collect()
    }

    /// Takes the index of the source's state that the replica shows, and gives the one that it shows afterwards.
    pub fn deliver(
        &self,
        source: &Source,
        delivery: &Delivery,
        arguments: &[String],
        shown: usize,
    ) -> Result<usize, String> {
        let outcome = self.site.command().args(arguments).run();
        if outcome.code != Some(0) {
            return Err(format!("the last run ended with {:?}{outcome}", outcome.code));
        }
        self.judge(&source.states[..source.states.partition_point(|&(entries, _)| entries <= delivery.reach)], shown)
    }

    /// From `shown` on, the replica must have gone through some of the states, in order, and ended with the last.
    pub fn judge(&self, states: &[(usize, String)], mut shown: usize) -> Result<usize, String> {
        for seen in self
            .connection
            .query("WITH seen AS (DELETE FROM public.commits RETURNING *) SELECT seen FROM seen ORDER BY number")
        {
            let later = states[shown..].iter().position(|(_, state)| *state == seen);
            shown += later
                .ok_or_else(|| format!("the replica showed [{seen}], which is none of {:#?}", &states[shown..]))?;
        }
        let (now, (_, expected)) = (self.connection.query(REPLICA_STATE).remove(0), states.last().unwrap());
        if now != *expected {
            return Err(format!("the replica ended with [{now}], and the source with [{expected}]"));
        }
        match self.connection.query("SELECT faults::text FROM jrnsync.faults").as_slice() {
            [] => Ok(states.len() - 1),
            faults => Err(format!("the replica has faults on record: {faults:#?}")),
        }
    }

    fn write_maps(&self, nullable: bool) {
        members(nullable).iter().filter(|member| member.mapped).for_each(|member| self.site.map(&member.table));
    }
}

/// The source after the whole history, and the runs that bring its journal to the replica.
pub fn play(history: &History) -> (Source, Vec<Delivery>) {
    let mut source = Source::new(history.setup);
    let mut ends = Vec::new();
    for &step in &history.steps {
        source.act(step);
        if step.action == Action::Deliver {
            // Up to a few entries short, so that an extract can end within an update or a clear.
            let mut random = Rng::with_seed(step.seed);
            ends.push((source.journal.entries().len().saturating_sub(random.usize(..8)), random));
        }
    }
    let journal = source.journal.entries();
    ends.push((journal.len(), Rng::with_seed(history.setup.seed)));

    let mut deliveries: Vec<Delivery> = Vec::new();
    for (end, mut random) in ends {
        let start = deliveries.last().map_or(0, |last| last.reach);
        deliveries.push(Delivery::random(history.setup, journal, start..end.max(start), &mut random));
    }
    (source, deliveries)
}

pub fn listing(journal: &[Entry]) -> String {
    let mut text = String::new();
    for (index, Entry { sequence, time, kind, cycle, table, rrn, flag, nulls, data, .. }) in journal.iter().enumerate()
    {
        let table = table.as_ref().map(|table| table.source()).unwrap_or_default();
        let (time, cycle, data) = (time.time(), cycle.id, hex::encode(&data[..data.len().min(20)]));
        writeln!(text, "{index:3}: {sequence} {time} {kind} flag {flag} cycle {cycle} {table} #{rrn} {nulls} {data}")
            .unwrap();
    }
    text
}
