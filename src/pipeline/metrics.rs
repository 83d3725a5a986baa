//! Every metric, by name. Monitoring relies on these names and labels, so they only ever grow.

use std::collections::{BTreeMap, HashMap};
use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use prometheus::core::Collector;
use prometheus::{GaugeVec, Histogram, HistogramOpts, IntCounter, IntCounterVec, Opts, Registry, TextEncoder};

use crate::error::{Error, Result};
use crate::journal::JournalTime;
use crate::name::ObjectName;
use crate::replica::{CopyProgress, FeedBacklog, Status};
use crate::transformer::{Counters, FaultKind};
use crate::verdict::HaltReason;

const OPERATIONS: [&str; 4] = ["insert", "update", "delete", "clear"];
const APPLY_BUCKETS: [f64; 12] = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 60.0, 600.0];

/// What has been counted since the process started.
#[derive(Clone)]
pub struct Metrics {
    subscription: String,
    changes: IntCounterVec,
    transactions: IntCounterVec,
    faults: IntCounterVec,
    entries: IntCounter,
    apply: Histogram,
}

/// How things stand at one moment.
#[derive(Default)]
pub struct Gauges {
    /// When the oldest work that is known and not applied was committed.
    pub oldest_pending: Option<Timestamp>,
    pub pending_entries: u64,
    pub source_alive: Option<Timestamp>,
    pub delay: Duration,
    pub replica: ReplicaFacts,
    pub halts: Vec<HaltReason>,
    pub source_up: bool,
    pub target_up: bool,
    pub standby: bool,
}

/// What the replica held when it was last seen.
#[derive(Clone, Default)]
pub struct ReplicaFacts {
    pub position_time: Option<JournalTime>,
    pub open_cycles: usize,
    pub oldest_open_cycle: Option<JournalTime>,
    /// `proven`, `unproven` or `stale`.
    pub tables: Arc<BTreeMap<ObjectName, &'static str>>,
    /// When each table was last proven, if ever.
    pub proofs: Arc<BTreeMap<ObjectName, Timestamp>>,
    pub copies: CopyProgress,
    pub is_clean: bool,
    pub feed: FeedBacklog,
    pub feeds_only: bool,
}

impl ReplicaFacts {
    pub fn of(Status { stored, verdict, feed, copies, .. }: &Status) -> Self {
        Self {
            position_time: stored.last_entry.map(|last_entry| last_entry.time),
            open_cycles: stored.open_cycles.len(),
            oldest_open_cycle: stored.open_cycles.first().map(|cycle| cycle.time),
            tables: Arc::new(verdict.tables.iter().map(|(&table, verdict)| (table, verdict.name())).collect()),
            proofs: Arc::new(
                stored.tables.iter().filter_map(|(&name, table)| Some((name, table.proven_at?))).collect(),
            ),
            copies: copies.clone(),
            is_clean: verdict.is_clean(),
            feed: feed.clone(),
            feeds_only: stored.feeds_only(),
        }
    }
}

impl Metrics {
    pub fn new(subscription: &str) -> Result<Self> {
        let counters =
            |name: &str, help: &str, labels: &[&str]| IntCounterVec::new(Opts::new(name, help), labels).map_err(failed);
        let apply = HistogramOpts::new("apply_seconds", "Time from a replica transaction's start to its commit");
        let metrics = Self {
            subscription: subscription.to_owned(),
            changes: counters("changes_applied_total", "Changes committed to the replica", &["table", "op"])?,
            transactions: counters("transactions_total", "Source transactions that ended", &["outcome"])?,
            faults: counters("faults_total", "Rows added to jrnsync.faults", &["kind"])?,
            entries: IntCounter::new("entries_total", "Journal entries that the position has passed")
                .map_err(failed)?,
            apply: Histogram::with_opts(apply.buckets(APPLY_BUCKETS.into())).map_err(failed)?,
        };
        metrics.count(&Counters { faults: FaultKind::ALL.map(|kind| (kind, 0)).into(), ..Counters::default() });
        Ok(metrics)
    }

    pub fn committed(&self, counters: &Counters, took: Duration) {
        self.count(counters);
        self.apply.observe(took.as_secs_f64());
    }

    fn count(&self, counters: &Counters) {
        self.entries.inc_by(counters.entries);
        self.transactions.with_label_values(&["committed"]).inc_by(counters.committed);
        self.transactions.with_label_values(&["rolled_back"]).inc_by(counters.rolled_back);
        counters.faults.iter().for_each(|(kind, &count)| self.faults.with_label_values(&[kind.name()]).inc_by(count));
        for (table, counts) in &counters.tables {
            self.count_changes(table, [counts.inserts, counts.updates, counts.deletes, counts.clears]);
        }
    }

    fn count_changes(&self, table: &ObjectName, counts: [u64; 4]) {
        let table = table.to_string();
        for (operation, count) in OPERATIONS.into_iter().zip(counts) {
            self.changes.with_label_values(&[table.as_str(), operation]).inc_by(count);
        }
    }

    /// Prometheus's text format. Ages are worked out now, so they rise while nothing else happens.
    pub fn render(&self, gauges: &Gauges, zone: &TimeZone) -> Result<String> {
        let (now, replica) = (Timestamp::now(), &gauges.replica);
        let since = |instant: Option<Timestamp>| {
            instant.map_or(0.0, |instant| now.duration_since(instant).as_secs_f64().max(0.0))
        };
        let instant = |time: Option<JournalTime>| time.map(|time| time.instant(zone, now));
        let tables = |wanted| replica.tables.values().filter(|&&state| state == wanted).count() as f64;
        let plain = [
            (
                "lag_seconds",
                "Age of the oldest committed work that is known and not yet applied",
                since(gauges.oldest_pending),
            ),
            ("lag_entries", "Journal entries that are known and not yet applied", gauges.pending_entries as f64),
            ("source_silence_seconds", "Time since the source last proved to be alive", since(gauges.source_alive)),
            ("delay_seconds", "How far the replica is kept behind on purpose", gauges.delay.as_secs_f64()),
            (
                "position_timestamp_seconds",
                "Time of the last entry read",
                instant(replica.position_time).map_or(0.0, |at| at.as_second() as f64),
            ),
            ("open_cycles", "Commit cycles that wait for their commit", replica.open_cycles as f64),
            ("oldest_open_cycle_seconds", "Age of the oldest open cycle", since(instant(replica.oldest_open_cycle))),
            ("stale_tables", "Tables whose changes are held and not applied", tables("stale")),
            ("unproven_tables", "Tables whose rows may be missing or wrong", tables("unproven")),
            (
                "oldest_proof_seconds",
                "Age of the oldest of the tables' last proofs",
                since(replica.proofs.values().min().copied()),
            ),
            ("tables_to_load", "Tables of a library that need a load", replica.copies.to_load as f64),
            (
                "load_seconds_left",
                "How long those loads may still take",
                replica.copies.seconds_left.unwrap_or(0) as f64,
            ),
            ("failing_tables", "Tables whose load or audit keeps failing", replica.copies.failing.len() as f64),
            ("failover_clean", "1 while a failover would be clean", replica.is_clean.into()),
            ("feed_only", "1 while the change feed stands in for the tables", replica.feeds_only.into()),
            ("feed_kept_changes", "Changes that the feed keeps in the replica", replica.feed.kept as f64),
            ("halted", "1 while an operator must act", (!gauges.halts.is_empty()).into()),
            ("source_up", "1 while the folder or host can be read", gauges.source_up.into()),
            ("target_up", "1 while the replica answers", gauges.target_up.into()),
            ("standby", "1 while another process is the subscription's writer", gauges.standby.into()),
        ];
        replica.tables.keys().for_each(|table| self.count_changes(table, [0; 4]));
        let Self { changes, transactions, faults, entries, apply, .. } = self.clone();
        let mut collectors: Vec<Box<dyn Collector>> =
            vec![Box::new(changes), Box::new(transactions), Box::new(faults), Box::new(entries), Box::new(apply)];
        for (name, help, value) in plain {
            collectors.push(gauge(name, help, [], [([], value)])?);
        }
        let states = replica.tables.iter().map(|(table, state)| ([table.to_string(), state.to_string()], 1.0));
        collectors.push(gauge("table_state", "1 for the state that a table is in", ["table", "state"], states)?);
        let proofs = replica.proofs.iter().map(|(table, &at)| ([table.to_string()], since(Some(at))));
        collectors.push(gauge("table_proof_age_seconds", "Time since a table was last proven", ["table"], proofs)?);
        let unread = replica.feed.unread.iter().map(|(name, &(changes, _))| ([name.clone()], changes as f64));
        collectors.push(gauge(
            "feed_unread_changes",
            "Changes that a subscriber has not read",
            ["subscriber"],
            unread,
        )?);
        let ages = replica.feed.unread.iter().map(|(name, &(_, time))| ([name.clone()], since(instant(time))));
        collectors.push(gauge("feed_lag_seconds", "Age of a subscriber's next unread change", ["subscriber"], ages)?);
        let reasons = HaltReason::ALL.map(|reason| ([reason.name().to_owned()], gauges.halts.contains(&reason).into()));
        collectors.push(gauge("halt_reason", "1 for each reason why an operator must act", ["reason"], reasons)?);
        collectors.push(gauge(
            "build_info",
            "The running version",
            ["version"],
            [([env!("CARGO_PKG_VERSION").to_owned()], 1.0)],
        )?);

        let labels = HashMap::from([("subscription".to_owned(), self.subscription.clone())]);
        let registry = Registry::new_custom(Some("jrnsync".to_owned()), Some(labels)).map_err(failed)?;
        collectors.into_iter().try_for_each(|collector| registry.register(collector)).map_err(failed)?;
        TextEncoder::new().encode_to_string(&registry.gather()).map_err(failed)
    }
}

/// Replaces the file in one step, since node_exporter may read it at any moment.
pub fn write_file(path: &Path, text: &str) -> Result<()> {
    let write = || {
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let readable = std::os::unix::fs::PermissionsExt::from_mode(0o644);
        let mut file = tempfile::Builder::new().permissions(readable).tempfile_in(folder)?;
        file.write_all(text.as_bytes())?;
        file.persist(path).map(drop).map_err(|failure| failure.error)
    };
    write().map_err(|cause| Error::usage(format!("--metrics-file {}: {cause}", path.display())))
}

fn gauge<const N: usize>(
    name: &str,
    help: &str,
    labels: [&str; N],
    values: impl IntoIterator<Item = ([String; N], f64)>,
) -> Result<Box<dyn Collector>> {
    let gauge = GaugeVec::new(Opts::new(name, help), &labels).map_err(failed)?;
    values.into_iter().for_each(|(labels, value)| gauge.with_label_values(&labels).set(value));
    Ok(Box::new(gauge))
}

fn failed(error: prometheus::Error) -> Error {
    Error::usage(format!("cannot export metrics: {error}"))
}
