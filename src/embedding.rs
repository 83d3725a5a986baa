//! What a program that embeds jrnsync can call.

use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::pipeline::{self, Settings};
use crate::replica::Target;
use crate::source::ReadOptions;

/// Applies journal extracts to a replica, as `jrnsync catch-up` does with its default flags.
///
/// ```no_run
/// let summary = jrnsync::CatchUp::new("maps", "postgres://replica@db/dr").run(["monday.bin"])?;
/// println!("{} transactions", summary.transactions);
/// # Ok::<(), jrnsync::Error>(())
/// ```
#[derive(Clone)]
pub struct CatchUp {
    maps: PathBuf,
    target: String,
    subscription: String,
    reading: ReadOptions,
}

/// What a run did.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    /// Source transactions that were applied.
    pub transactions: u64,
    /// Commit cycles that wait for a later extract.
    pub open_cycles: usize,
    /// Rows added to `jrnsync.faults`.
    pub faults: u64,
    /// The sequence number of the last entry that the replica has taken.
    pub position: Option<u64>,
}

impl CatchUp {
    /// `maps` is the folder of schema maps, and `target` the replica, as a URL or as key=value pairs.
    pub fn new(maps: impl Into<PathBuf>, target: impl Into<String>) -> Self {
        Self {
            maps: maps.into(),
            target: target.into(),
            subscription: "default".to_owned(),
            reading: ReadOptions::default(),
        }
    }

    /// Names one journal's stream, in a database that holds several.
    pub fn subscription(self, name: impl Into<String>) -> Self {
        Self { subscription: name.into(), ..self }
    }

    /// The CCSID of file and library names, as `--system-ccsid` gives it. The default is 37.
    pub fn system_ccsid(mut self, ccsid: u32) -> Self {
        self.reading.system_ccsid = ccsid;
        self
    }

    /// Blocks until the files are applied. After an error of the kind [`Halted`](crate::ErrorKind::Halted), all that
    /// comes before its cause is applied.
    pub fn run(&self, files: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Summary> {
        let files: Vec<_> = files.into_iter().map(|file| file.as_ref().to_owned()).collect();
        let settings = Settings::new(Target::parse(&self.target)?, &self.subscription);
        let maps = self.reading.load_maps_for(&self.maps, &files)?;
        let catch_up =
            pipeline::CatchUp { reading: self.reading.clone(), ..pipeline::CatchUp::new(files, maps, settings) };
        let run = || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            runtime.map_err(|cause| Error::usage(format!("cannot start: {cause}")))?.block_on(catch_up.run(|_| {}))
        };
        // On a thread of its own, since the caller's may belong to another runtime.
        let report = std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().stack_size(pipeline::STACK_BYTES).spawn_scoped(scope, run);
            let thread = thread.map_err(|cause| Error::usage(format!("cannot start: {cause}")))?;
            thread.join().map_err(|_| Error::halted("the run broke off"))?
        })?;
        let summary = Summary {
            transactions: report.counters.committed,
            open_cycles: report.open_cycles.len(),
            faults: report.counters.faults.values().sum(),
            position: report.last_entry.map(|last_entry| last_entry.position.sequence),
        };
        report.halt.map_or(Ok(summary), Err)
    }
}
