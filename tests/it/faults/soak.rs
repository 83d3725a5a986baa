//! `sync` under steady load and faults: what it holds must not grow with time.
//!
//! `JRNSYNC_SOAK=1200 cargo test --test it soak -- --ignored --nocapture` runs for so many seconds.

use std::collections::BTreeMap;
use std::fs;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Instant;

use jrnsync::demo::writer::Format;

use super::*;
use crate::simulation::history::{Action, Setup};
use crate::support::{Folder, Sync};

const QUICK_SECONDS: u64 = 20;
const SETUP: Setup = Setup { seed: 4, first_sequence: 1000, indicators: true, restarts: false };
const EXTRACT_EVERY: Duration = Duration::from_millis(200);
const STEPS_AN_EXTRACT: usize = 12;
const FAULT_EVERY: Duration = Duration::from_secs(2);
const FAULTS_A_CRASH: usize = 30;
/// The source waits while the folder has so many. If `sync` removed none, it would have nothing more to apply.
const MOST_FILES: u64 = 30;
const LOOKS_A_SAMPLE: u32 = 40;

/// What is sampled, by how much its median may rise from the second quarter of the run to the last, and the size up to
/// which it may grow in any case: the schema remembers 1,000 receivers and 500 stretches, which take minutes to gather.
const MEASURES: [(&str, u64, u64); 5] = [
    ("resident KiB", 2048, 0),
    ("file handles", 2, 0),
    ("threads", 2, 0),
    ("schema rows", 0, 1600),
    ("schema KiB", 0, 2048),
];
type Sample = [u64; MEASURES.len()];

struct Soak<'a> {
    replica: &'a Replica<'a>,
    inbox: &'a Folder,
    proxy: Proxy,
    sync: Sync,
}

#[test]
#[ignore = "takes time, and needs Linux"]
fn memory_handles_and_the_schema_stay_flat_under_load_and_faults() {
    let length = Duration::from_secs(setting("JRNSYNC_SOAK").unwrap_or(QUICK_SECONDS));
    let (mut bench, inbox) = (Bench::on(Replica::on(durable_server())), Folder::new());
    bench.start_afresh(SETUP);
    let (replica, maps) = (&bench.site.replica, bench.site.folder.join("maps"));
    let proxy = Proxy::to(replica.server.port());
    let command = jrnsync(["sync", "--maps", &maps, "--target", &proxy.url(replica), "--watch", inbox.path()]);
    let sync = Sync::start(command.args(["--remove-after", "2s"]));
    sync.wait_until_ready();
    let mut soak = Soak { replica, inbox: &inbox, proxy, sync };

    let (samples, source) = std::thread::scope(|scope| {
        let (inbox, (running, stopped)) = (&inbox, std::sync::mpsc::channel());
        let load = scope.spawn(move || export(inbox, &stopped));
        let samples = soak.endure(length);
        drop(running);
        (samples, load.join().unwrap())
    });
    soak.sync.wait_until("every extract is applied and removed", || files_in(inbox.path()) == 0);
    soak.sync.wait_for_metric("halted", 0.0);
    assert!(soak.sync.process.is_running());
    bench.connection = Connection::open(&replica.url());
    bench.judge(&source.states, 0).unwrap_or_else(|cause| panic!("{cause}"));
    println!("{} entries, {} transactions", source.journal.entries().len(), source.states.len() - 1);
    assert_flat(&samples);
}

/// Uploads extracts that overlap by one entry, until the channel closes.
fn export(inbox: &Folder, stopped: &Receiver<()>) -> Source {
    let steps = (0..).flat_map(|seed| History::random(seed).steps);
    let mut steps = steps.filter(|step| step.action != Action::Upset);
    let (mut source, mut from, mut number) = (Source::new(SETUP), 0, 0);
    while stopped.recv_timeout(EXTRACT_EVERY) == Err(RecvTimeoutError::Timeout) {
        if files_in(inbox.path()) >= MOST_FILES {
            continue;
        }
        source.journal.switch_receiver();
        steps.by_ref().take(STEPS_AN_EXTRACT).for_each(|step| source.act(step));
        let (entries, part) = (source.journal.entries(), inbox.join("upload.part"));
        let format = if number % 5 == 4 { Format::Csv } else { Format::outfile(5) };
        format.write(&part, &entries[from..]).unwrap();
        fs::rename(part, inbox.join(&format!("extract{number}"))).unwrap();
        (from, number) = (entries.len() - 1, number + 1);
    }
    println!("{number} extracts");
    source
}

impl Soak<'_> {
    /// Injects one fault after another, each of which must strike, and takes a sample after each.
    fn endure(&self, length: Duration) -> Vec<Sample> {
        let (start, mut random) = (Instant::now(), Rng::with_seed(SETUP.seed));
        let (mut samples, mut counts) = (Vec::new(), BTreeMap::<_, u32>::new());
        while start.elapsed() < length || samples.len() < 8 {
            let kind = match samples.len() {
                number if number % FAULTS_A_CRASH == 1 => self.crash(),
                number if number % 3 == 0 => self.refuse(&format!("damaged{number}")),
                _ => self.cut(&mut random),
            };
            *counts.entry(kind).or_default() += 1;
            let applied = self.sync.metric("transactions_total");
            self.sync.wait_until("sync applies again", || self.sync.metric("transactions_total") > applied);
            samples.push(self.sample());
        }
        println!("in {} s: {counts:?}", start.elapsed().as_secs());
        samples
    }

    fn crash(&self) -> &'static str {
        self.replica.server.crash().unwrap();
        self.sync.wait_for_metric("target_up", 0.0);
        self.replica.server.start().unwrap();
        "crashes of PostgreSQL"
    }

    fn cut(&self, random: &mut Rng) -> &'static str {
        let cut = if random.bool() { Cut::Before } else { Cut::After };
        self.proxy.cut_later(cut, if random.bool() { "COMMIT" } else { "" }, random.usize(..5));
        self.sync.wait_until("the connection is cut", || self.proxy.has_cut());
        "cut connections"
    }

    fn refuse(&self, name: &str) -> &'static str {
        let path = self.inbox.join(name);
        fs::rename(self.inbox.write("damaged.part", "This is no journal.\n"), &path).unwrap();
        self.sync.process.wait_for(&path);
        self.sync.wait_for_metric("halted", 1.0);
        fs::remove_file(path).unwrap();
        self.sync.wait_for_metric("halted", 0.0);
        "refused files"
    }

    /// Takes the time between two faults. Handles and threads come and go with each run, and a leak raises their least.
    fn sample(&self) -> Sample {
        let process = format!("/proc/{}", self.sync.process.id());
        let (mut handles, mut threads) = (u64::MAX, u64::MAX);
        for _ in 0..LOOKS_A_SAMPLE {
            std::thread::sleep(FAULT_EVERY / LOOKS_A_SAMPLE);
            handles = handles.min(files_in(&format!("{process}/fd")));
            threads = threads.min(files_in(&format!("{process}/task")));
        }
        let status = fs::read_to_string(format!("{process}/status")).unwrap();
        let resident = status.split_once("VmRSS:").and_then(|(_, rest)| rest.split_whitespace().next()).unwrap();
        let connection = Connection::open(&self.replica.url());
        let number = |query: &str| connection.query(query)[0].parse().unwrap();
        let tables = "FROM pg_class WHERE relnamespace = 'jrnsync'::regnamespace AND relkind = 'r'";
        let names = connection.query(&format!("SELECT oid::regclass {tables}"));
        [
            resident.parse().unwrap(),
            handles,
            threads,
            names.iter().map(|table| number(&format!("SELECT count(*) FROM {table}"))).sum(),
            number(&format!("SELECT sum(pg_total_relation_size(oid) / 1024) {tables}")),
        ]
    }
}

fn files_in(folder: &str) -> u64 {
    fs::read_dir(folder).unwrap().count() as u64
}

fn assert_flat(samples: &[Sample]) {
    let median = |quarter: usize, measure: usize| {
        let part = &samples[samples.len() * quarter / 4..samples.len() * (quarter + 1) / 4];
        let mut values: Vec<u64> = part.iter().map(|sample| sample[measure]).collect();
        values.sort();
        values[values.len() / 2]
    };
    let mut grown = Vec::new();
    for (measure, (name, rise, size)) in MEASURES.into_iter().enumerate() {
        let [first, middle, last] = [0, samples.len() / 2, samples.len() - 1].map(|at| samples[at][measure]);
        let medians = [0, 1, 2, 3].map(|quarter| median(quarter, measure));
        let peak = samples.iter().map(|sample| sample[measure]).max().unwrap();
        println!("{name}: start {first}, middle {middle}, end {last}; peak {peak}; medians by quarter {medians:?}");
        grown.extend((medians[3] > size.max(medians[1] + rise)).then_some(name));
    }
    assert!(grown.is_empty(), "these grew: {grown:?}");
}
