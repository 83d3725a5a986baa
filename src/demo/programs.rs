//! PostgreSQL's server programs: where they are, and who runs them.

use std::env;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::error::{Error, Result};

const HOW_TO_INSTALL: &str = "Install them with `apt install postgresql`, `dnf install postgresql-server` or \
    `brew install postgresql@17`, or set JRNSYNC_PG_BIN to the folder that holds initdb";

/// Where packages put a version: the parent folder, and how the version's folder starts.
const PACKAGED: [(&str, &str); 4] = [
    ("/usr/lib/postgresql", ""),
    ("/usr", "pgsql-"),
    ("/opt/homebrew/opt", "postgresql"),
    ("/usr/local/opt", "postgresql"),
];

#[derive(Clone)]
pub struct Programs {
    pub folder: PathBuf,
    /// The user and group to run as in place of root, which PostgreSQL refuses.
    pub account: Option<(u32, u32)>,
}

impl Programs {
    pub fn find() -> Result<Self> {
        let folder = match env::var_os("JRNSYNC_PG_BIN").filter(|folder| !folder.is_empty()) {
            Some(folder) => with_server(folder.clone().into()).ok_or_else(|| {
                let cause = format!("{} does not hold PostgreSQL's server programs", folder.display());
                Error::usage(format!("JRNSYNC_PG_BIN: {cause}. {HOW_TO_INSTALL}"))
            }),
            None => env::split_paths(&env::var_os("PATH").unwrap_or_default())
                .find_map(with_server)
                .or_else(|| with_server(run(Command::new("pg_config").arg("--bindir")).ok()?.into()))
                .or_else(newest_packaged)
                .ok_or_else(|| Error::usage(format!("PostgreSQL's server programs are missing. {HOW_TO_INSTALL}"))),
        }?;
        let account = if rustix::process::geteuid().is_root() { Some((nobody("-u")?, nobody("-g")?)) } else { None };
        Ok(Self { folder, account })
    }

    /// A program that runs in `folder` as the server's user, untouched by the caller's PG* variables and locale.
    pub fn command(&self, program: impl AsRef<Path>, folder: &Path) -> Command {
        let mut command = Command::new(self.folder.join(program));
        command.current_dir(folder).stdin(Stdio::null()).env("LC_ALL", "C");
        for (name, _) in env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"PG")) {
            command.env_remove(name);
        }
        if let Some((user, group)) = self.account {
            command.uid(user).gid(group).env("HOME", folder);
        }
        command
    }
}

/// Runs a program to its end, and gives its output without the last line break.
pub fn run(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.output().map_err(|error| Error::unreachable(format!("cannot run {program}: {error}")))?;
    if !output.status.success() {
        let cause = String::from_utf8_lossy(&output.stderr);
        return Err(Error::unreachable(format!("{program} failed: {}", cause.trim_end())));
    }
    let text = String::from_utf8_lossy(&output.stdout);
    Ok(text.strip_suffix('\n').unwrap_or(&text).to_owned())
}

fn nobody(flag: &str) -> Result<u32> {
    let id = run(Command::new("id").args([flag, "nobody"])).ok().and_then(|id| id.parse().ok());
    id.ok_or_else(|| Error::usage("PostgreSQL does not run as root, and there is no user nobody: run as another user"))
}

/// Follows a link to initdb, since the other programs lie beside the real one.
fn with_server(folder: PathBuf) -> Option<PathBuf> {
    let folder = folder.join("initdb").canonicalize().ok()?.parent()?.to_owned();
    ["postgres", "pg_ctl", "psql"].iter().all(|program| folder.join(program).is_file()).then_some(folder)
}

fn newest_packaged() -> Option<PathBuf> {
    let versions = PACKAGED.iter().flat_map(|&(parent, prefix)| {
        std::fs::read_dir(parent).into_iter().flatten().flatten().filter_map(move |entry| {
            let name = entry.file_name().into_string().ok()?;
            let version: u32 = name.strip_prefix(prefix)?.trim_start_matches('@').parse().unwrap_or(0);
            Some((version, with_server(entry.path().join("bin"))?))
        })
    });
    versions.max().map(|(_, folder)| folder)
}
