//! The flags that name a live IBM i.

use std::path::PathBuf;
use std::time::Duration;

use jiff::SignedDuration;

use crate::error::{Error, Result};
use crate::name::{Name, ObjectName};
use crate::source::live::{Address, Fingerprint, Host, Login, Password, Server, Trust};

const PASSWORD_VARIABLE: &str = "JRNSYNC_PASSWORD";

/// Only `--system` or `--host` turns the others on, so that one configuration file can serve commands that read files too.
#[derive(clap::Args)]
#[command(next_help_heading = "Live IBM i")]
pub struct HostArgs {
    /// An IBM i, through its database host server; the port is 9471 unless given, or 8471 with --no-tls
    #[arg(long, value_name = "HOST[:PORT]", conflicts_with = "host")]
    system: Option<Address>,

    /// An IBM i, through a Mapepire server; the port is 8076 unless given
    #[arg(long, value_name = "HOST[:PORT]")]
    host: Option<Address>,

    /// The user profile that signs on
    #[arg(long, value_name = "PROFILE", value_parser = Name::typed)]
    user: Option<Name>,

    /// A file that holds the password; without it, the variable JRNSYNC_PASSWORD is read
    #[arg(long, value_name = "FILE")]
    password_file: Option<PathBuf>,

    /// PEM certificates of the authority that issued the host's, in place of this machine's roots
    #[arg(long, value_name = "FILE", conflicts_with = "pin")]
    ca_file: Option<PathBuf>,

    /// Trust only the certificate with this fingerprint; needed for one that does not name the host
    #[arg(long, value_name = "SHA256")]
    pin: Option<Fingerprint>,

    /// Connect to --system without TLS, so that the network can read and change every row
    #[arg(long, conflicts_with_all = ["pin", "ca_file", "host"])]
    no_tls: bool,

    /// How long to wait for the connection, and for each reply
    #[arg(long, value_name = "DURATION", default_value = "2m", value_parser = timeout)]
    source_timeout: Duration,

    /// Vouch that this table's row permissions and column masks hide nothing from --user; can be given several times
    #[arg(long, value_name = "LIB/FILE", value_parser = ObjectName::typed)]
    rcac_exempt: Vec<ObjectName>,
}

impl HostArgs {
    /// `None` without either flag. Nothing is sent until the host is used.
    pub fn host(&self) -> Result<Option<Host>> {
        let (server, address) = match (&self.system, &self.host) {
            (Some(address), _) => (Server::Database, address.clone()),
            (_, Some(address)) => (Server::Mapepire, address.clone()),
            _ => return Ok(None),
        };
        let user = self.user.ok_or_else(|| self.needs("--user, the profile that signs on"))?;
        let trust = match (self.pin, &self.ca_file) {
            (Some(pin), _) => Trust::Pin(pin),
            (_, Some(path)) => Trust::CaFile(path.clone()),
            _ => Trust::SystemRoots,
        };
        let (timeout, rcac_exempt) = (self.source_timeout, self.rcac_exempt.clone());
        let (password, trust) = (self.password(server)?, (!self.no_tls).then_some(trust));
        Host::new(Login { server, address, user, password, trust, timeout, rcac_exempt }).map(Some)
    }

    pub fn is_named(&self) -> bool {
        self.system.is_some() || self.host.is_some()
    }

    pub fn needs(&self, what: &str) -> Error {
        Error::usage(format!("{} needs {what}", if self.host.is_some() { "--host" } else { "--system" }))
    }

    /// For a command that asks the host about a journal.
    pub fn with_journal(&self, journal: Option<ObjectName>) -> Result<Option<(Host, ObjectName)>> {
        let unnamed = || self.needs("--journal LIB/JOURNAL");
        self.host()?.map(|host| Ok((host, journal.ok_or_else(unnamed)?))).transpose()
    }

    fn password(&self, server: Server) -> Result<Password> {
        let Some(path) = &self.password_file else {
            let text = std::env::var(PASSWORD_VARIABLE)
                .map_err(|_| self.needs(&format!("a password: give --password-file, or set {PASSWORD_VARIABLE}")))?;
            return Password::new(&text, server).map_err(|error| error.at(PASSWORD_VARIABLE));
        };
        std::fs::read_to_string(path)
            .map_err(|error| Error::usage(error.to_string()))
            .and_then(|text| Password::new(text.trim_start_matches('\u{feff}').trim_end(), server))
            .map_err(|error| error.at(format_args!("--password-file {}", path.display())))
    }
}

fn timeout(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse::<SignedDuration>().ok().filter(SignedDuration::is_positive);
    duration.map(SignedDuration::unsigned_abs).ok_or("write a duration such as 90s or 2m")
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[derive(Parser)]
    struct Tool {
        #[command(flatten)]
        args: HostArgs,
    }

    fn host(flags: &str, password: &str) -> Result<Option<Host>, String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, password).unwrap();
        let words = format!("tool --password-file FILE {flags}").replace("FILE", &file.path().to_string_lossy());
        let tool = Tool::try_parse_from(words.split_whitespace()).map_err(|error| error.to_string())?;
        tool.args.host().map_err(|error| error.to_string())
    }

    #[test]
    fn there_is_a_host_only_with_its_flag() {
        assert!(host("--user ann", "").unwrap().is_none());
        let flags = format!("--host ibmi.invalid --user ann --pin {}AB", "ab:".repeat(31));
        assert!(host(&flags, "\u{feff}s3cret\r\n\r\n").unwrap().is_some());
    }

    #[test]
    fn a_system_takes_any_password_and_has_tls_unless_told_otherwise() {
        assert!(host("--system ibmi.invalid --user ann --no-tls", "a;b:c").unwrap().is_some());
        for flags in [
            "--system a.invalid --host b.invalid",
            "--host a.invalid --no-tls",
            "--system a.invalid --no-tls --ca-file FILE",
        ] {
            assert!(host(&format!("{flags} --user ann"), "s3cret").err().unwrap().contains("cannot be used with"));
        }
    }

    #[test]
    fn what_cannot_work_is_named_without_the_password() {
        for (flags, password, words) in [
            ("", "s3cret", "needs --user"),
            ("--user ann", "\n", "is empty"),
            ("--user ann", "s3cret;", "semicolon"),
            ("--user ann", "ann\ns3cret", "one line"),
            ("--user ann --ca-file FILE", "s3cret", "no PEM certificate"),
            ("--user ann --pin 12", "s3cret", "64 hex digits"),
            ("--user ann --source-timeout 0s", "s3cret", "such as 90s"),
        ] {
            let error = host(&format!("--host ibmi.invalid {flags}"), password).err().unwrap();
            assert!(error.contains(words) && !error.contains("s3cret"), "{error}");
        }
    }
}
