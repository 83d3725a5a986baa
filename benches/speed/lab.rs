//! The servers, their databases, and measured runs of the real binary.

use std::cell::Cell;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use jrnsync::demo::{Server, ServerOptions};

use crate::Result;
use crate::extracts::Extracts;
use crate::usage::{self, Usage};
use crate::workloads::{Shape, Workload};

const LONGEST_WAIT: Duration = Duration::from_secs(600);

pub struct Lab {
    /// Durable, and at PostgreSQL's default settings but for what would add noise.
    pub replica: Server,
    /// Where logical replication gets its changes from.
    pub publisher: Server,
    pub runs: usize,
    size: u32,
    databases: Cell<u32>,
}

/// It is dropped from its server with this value.
pub struct Database<'a> {
    pub server: &'a Server,
    pub name: String,
}

impl Lab {
    pub fn start(runs: usize, size: u32) -> Result<Self> {
        let launch = |durable, setting: &str| {
            Server::launch(&ServerOptions { durable, settings: vec!["autovacuum = off".into(), setting.into()] })
        };
        let replica = launch(true, "wal_retrieve_retry_interval = 100ms")?;
        Ok(Self { replica, publisher: launch(false, "wal_level = logical")?, runs, size, databases: Cell::new(0) })
    }

    pub fn describe(&self) -> Result<String> {
        let cpus = fs::read_to_string("/proc/cpuinfo")?;
        let model = cpus.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
        let (model, cores) = (model.map_or("an unnamed CPU", |(_, model)| model), thread::available_parallelism()?);
        let version = self.replica.sql(Server::SUPERUSER, "postgres", "SHOW server_version")?;
        let version = version.split_whitespace().next().unwrap_or_default();
        Ok(format!("Measured on {cores} cores of {model}, with PostgreSQL {version}. Runs a side: {}.", self.runs))
    }

    /// A count as `--size` changes it.
    pub fn sized(&self, count: u32) -> u32 {
        (u64::from(count) * u64::from(self.size)).div_ceil(100) as u32
    }

    pub fn empty<'a>(&self, server: &'a Server) -> Result<Database<'a>> {
        self.create(server, "template0")
    }

    /// A copy starts just after a checkpoint, so every side pays for the same full-page writes.
    pub fn copy<'a>(&self, template: &Database<'a>) -> Result<Database<'a>> {
        self.create(template.server, &template.name)
    }

    fn create<'a>(&self, server: &'a Server, template: &str) -> Result<Database<'a>> {
        let name = format!("bench{}", self.databases.replace(self.databases.get() + 1));
        let create = format!("CREATE DATABASE {name} TEMPLATE {template} STRATEGY file_copy");
        server.sql(Server::SUPERUSER, "postgres", &create)?;
        Ok(Database { server, name })
    }

    /// A workload as an extract, and a replica that is ready for it.
    pub fn stage<'a>(&'a self, workload: &'a Workload) -> Result<Stage<'a>> {
        let mut extracts = Extracts::new(&workload.tables)?;
        let seed = extracts.of("seed", (workload.seed)())?;
        let template = self.empty(&self.replica)?;
        template.seed(&extracts, &seed)?;
        extracts.of("changes", (workload.changes)())?;
        Ok(Stage { workload, extracts, template })
    }
}

pub struct Stage<'a> {
    pub workload: &'a Workload,
    /// It holds `seed` and `changes`.
    pub extracts: Extracts<'a>,
    pub template: Database<'a>,
}

impl Database<'_> {
    pub fn url(&self) -> String {
        self.server.url(Server::SUPERUSER, &self.name)
    }

    pub fn sql(&self, statements: &str) -> Result<String> {
        Ok(self.server.sql(Server::SUPERUSER, &self.name, statements)?.trim().to_owned())
    }

    /// Fails unless a query gives this answer.
    pub fn confirm(&self, query: &str, wanted: impl ToString) -> Result<()> {
        match (self.sql(query)?, wanted.to_string()) {
            (found, wanted) if found == wanted => Ok(()),
            (found, wanted) => Err(format!("{query} gives {found}, not {wanted}").into()),
        }
    }

    pub fn seed(&self, extracts: &Extracts, seed: &Path) -> Result<()> {
        self.catch_up(extracts, seed)?;
        self.sql("VACUUM ANALYZE").map(drop)
    }

    pub fn catch_up(&self, extracts: &Extracts, extract: &Path) -> Result<Usage> {
        self.measure(jrnsync("catch-up", extracts, &self.url()).arg(extract))
    }

    /// Runs a command from its start to its end.
    pub fn measure(&self, command: &mut Command) -> Result<Usage> {
        let (own, server) = (usage::children_cpu(std::process::id())?, self.server_cpu()?);
        let started = Instant::now();
        let child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?;
        let process = child.id();
        let sampler = thread::spawn(move || {
            let samples = std::iter::from_fn(|| usage::peak_mib(process));
            samples.inspect(|_| thread::sleep(Duration::from_millis(10))).fold(0.0, f64::max)
        });
        let output = child.wait_with_output()?;
        let elapsed = started.elapsed().as_secs_f64();
        if !output.status.success() {
            return Err(format!("jrnsync failed: {}", String::from_utf8_lossy(&output.stderr)).into());
        }
        let peak_mib = sampler.join().map_err(|_| "memory could not be sampled")?;
        let own_cpu = usage::children_cpu(std::process::id())? - own;
        Ok(Usage { elapsed, own_cpu, server_cpu: self.server_cpu()? - server, peak_mib })
    }

    /// What the server's sessions have used so far, once those of this database have ended.
    pub fn server_cpu(&self) -> Result<f64> {
        let lock_file = fs::read_to_string(self.server.data_folder().join("postmaster.pid"))?;
        let postmaster: u32 = lock_file.lines().next().unwrap_or_default().parse()?;
        let children = format!("/proc/{postmaster}/task/{postmaster}/children");
        let is_session = |child: &str| {
            let title = fs::read_to_string(format!("/proc/{child}/cmdline")).unwrap_or_default();
            title.is_empty() || title.contains(&format!(" {} ", self.name)) || title.contains("replication worker")
        };
        wait_until(Duration::from_millis(2), || {
            Ok(!fs::read_to_string(&children)?.split_whitespace().any(is_session))
        })?;
        usage::children_cpu(postmaster)
    }

    /// The same for two databases only if their tables have the same rows.
    pub fn digest(&self, tables: &[Shape]) -> Result<String> {
        let query = |shape: &Shape| format!("SELECT count(*), sum(hash_record_extended(t, 0)) FROM {} t;", shape.name);
        self.sql(&tables.iter().map(query).collect::<String>())
    }
}

impl Drop for Database<'_> {
    fn drop(&mut self) {
        _ = self.server.sql(Server::SUPERUSER, "postgres", &format!("DROP DATABASE {} (FORCE)", self.name));
    }
}

/// The real binary, with no flags from the environment.
pub fn binary() -> Command {
    let mut binary = Command::new(env!("CARGO_BIN_EXE_jrnsync"));
    binary.env_clear().envs(std::env::var_os("TMPDIR").map(|folder| ("TMPDIR", folder)));
    binary
}

pub fn jrnsync(command: &str, extracts: &Extracts, target: &str) -> Command {
    let mut jrnsync = binary();
    jrnsync.args([command, "--target", target, "--maps"]).arg(extracts.maps());
    jrnsync
}

pub fn wait_until(pause: Duration, mut is_done: impl FnMut() -> Result<bool>) -> Result<()> {
    let deadline = Instant::now() + LONGEST_WAIT;
    while !is_done()? {
        if Instant::now() > deadline {
            return Err("gave up waiting".into());
        }
        thread::sleep(pause);
    }
    Ok(())
}
