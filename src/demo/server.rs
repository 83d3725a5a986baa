//! A throwaway PostgreSQL server. It listens on the loopback address and asks for no password.

use std::fs;
use std::io::{self, Seek, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use super::port::ReservedPort;
use super::programs::{Programs, run};
use crate::error::{Error, Result};

/// Waits for its input to close, which happens however the owner ends, and then cleans up.
const WATCHDOG: &str = r#"
trap '' HUP INT TERM
read -r word
[ "$word" = keep ] && exit
"$1/pg_ctl" stop -D "$2/data" -m immediate
cd / && rm -rf "$2""#;

#[derive(Clone, Default)]
pub struct ServerOptions {
    /// Lines for postgresql.conf, such as `wal_level = logical`.
    pub settings: Vec<String>,
    /// Whether commits wait for the disk. They outlast [`Server::crash`] either way.
    pub durable: bool,
}

pub struct Server {
    programs: Programs,
    folder: PathBuf,
    port: ReservedPort,
    watchdog: Child,
}

impl Server {
    pub const SUPERUSER: &str = "postgres";

    pub fn launch(options: &ServerOptions) -> Result<Self> {
        let server = Self::prepare(Programs::find()?)?;
        let flags = ["--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync"];
        run(server.command("initdb").args(["-D", "data", "-U", Self::SUPERUSER]).args(flags))?;
        let fsync = format!("fsync = {}", options.durable);
        let own = ["listen_addresses = '127.0.0.1'", "unix_socket_directories = ''", "max_connections = 200", &fsync];
        let lines: Vec<&str> = own.into_iter().chain(options.settings.iter().map(String::as_str)).collect();
        fs::File::options()
            .append(true)
            .open(server.data_folder().join("postgresql.conf"))
            .and_then(|mut file| writeln!(file, "{}", lines.join("\n")))
            .map_err(cannot("write postgresql.conf"))?;
        server.start().map(|()| server)
    }

    /// The server that the tests of one process share, each in its own database.
    pub fn shared() -> Result<&'static Self> {
        static SHARED: std::sync::LazyLock<Result<Server>> =
            std::sync::LazyLock::new(|| Server::launch(&ServerOptions::default()));
        SHARED.as_ref().map_err(Error::clone)
    }

    /// A copy that follows this server by streaming replication.
    pub fn standby(&self) -> Result<Self> {
        let standby = Self::prepare(self.programs.clone())?;
        let flags = ["--write-recovery-conf", "--checkpoint=fast", "--no-sync"];
        run(standby.command("pg_basebackup").args(["-D", "data", "-d", &self.url(Self::SUPERUSER, "")]).args(flags))?;
        standby.start().map(|()| standby)
    }

    fn prepare(programs: Programs) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("jrnsync-pg-").tempdir().map_err(cannot("make a folder"))?;
        if let Some((user, group)) = programs.account {
            std::os::unix::fs::chown(&folder, Some(user), Some(group)).map_err(cannot("hand over its folder"))?;
        }
        let port = ReservedPort::new().map_err(cannot("find a free port"))?;
        // In its own process group, so that a signal for the owner's group passes it by.
        let watchdog = programs
            .command("/bin/sh", folder.path())
            .args(["-c", WATCHDOG, "jrnsync-watchdog"])
            .args([&programs.folder, folder.path()])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .map_err(cannot(&format!("work in {} (TMPDIR chooses the place)", folder.path().display())))?;
        Ok(Self { programs, folder: folder.keep(), port, watchdog })
    }

    /// Starts it again after [`Self::stop`] or [`Self::crash`], on the same port.
    pub fn start(&self) -> Result<()> {
        let earlier = self.log().len();
        self.control(&["start", "-l", "log", "-o", &format!("-p {}", self.port())])
            .map_err(|error| Error::unreachable(format!("{error}\n{}", self.log().get(earlier..).unwrap_or_default())))
    }

    pub fn stop(&self) -> Result<()> {
        self.control(&["stop", "-m", "fast"])
    }

    /// Ends it with no checkpoint, so that the next start is a crash recovery.
    pub fn crash(&self) -> Result<()> {
        self.control(&["stop", "-m", "immediate"])
    }

    /// Makes a standby take writes.
    pub fn promote(&self) -> Result<()> {
        self.control(&["promote"])
    }

    /// Leaves it running, with its folder, after this process has ended.
    pub fn keep(mut self) -> Result<()> {
        let Some(watchdog) = &mut self.watchdog.stdin else { return Ok(()) };
        watchdog.write_all(b"keep\n").map_err(cannot("stay running"))
    }

    /// Runs statements, each its own transaction, and gives their rows as `psql -At` prints them.
    pub fn sql(&self, user: &str, database: &str, statements: &str) -> Result<String> {
        let mut script = tempfile::tempfile().map_err(cannot("make a file"))?;
        script.write_all(statements.as_bytes()).and_then(|()| script.rewind()).map_err(cannot("write a file"))?;
        let mut psql = self.command("psql");
        psql.args(["-XAtqw", "-v", "ON_ERROR_STOP=1", "-d", &self.url(user, database)]);
        run(psql.env("PGCLIENTENCODING", "UTF8").stdin(script))
    }

    /// Creates a database and its owner of the same name, who has no special rights. Gives its URL.
    pub fn create_database(&self, name: &str) -> Result<String> {
        let quoted = format!("\"{}\"", name.replace('"', "\"\""));
        let statements = format!("CREATE ROLE {quoted} LOGIN; CREATE DATABASE {quoted} OWNER {quoted};");
        self.sql(Self::SUPERUSER, "postgres", &statements)?;
        Ok(self.url(name, name))
    }

    pub fn url(&self, user: &str, database: &str) -> String {
        format!("postgres://{user}@127.0.0.1:{}/{database}", self.port())
    }

    pub fn port(&self) -> u16 {
        self.port.number
    }

    /// The folder of psql, pg_ctl and the others.
    pub fn programs(&self) -> &Path {
        &self.programs.folder
    }

    /// The folder that is removed with the server. It holds `data` and `log`.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn data_folder(&self) -> PathBuf {
        self.folder.join("data")
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.folder.join("log")).unwrap_or_default()).into_owned()
    }

    fn control(&self, words: &[&str]) -> Result<()> {
        run(self.command("pg_ctl").args(words).args(["-D", "data", "--wait", "--timeout=120"])).map(drop)
    }

    fn command(&self, program: &str) -> Command {
        self.programs.command(program, &self.folder)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Waiting closes the watchdog's input first.
        _ = self.watchdog.wait();
    }
}

fn cannot(action: &str) -> impl Fn(io::Error) -> Error {
    move |error| Error::unreachable(format!("the throwaway PostgreSQL cannot {action}: {error}"))
}

/// The URL of a new database on the server that unit tests share.
#[cfg(test)]
pub fn test_database() -> String {
    static CREATED: std::sync::atomic::AtomicU32 = std::sync::atomic::AtomicU32::new(0);
    let name = format!("test{}", CREATED.fetch_add(1, std::sync::atomic::Ordering::Relaxed));
    Server::shared().unwrap().create_database(&name).unwrap()
}
