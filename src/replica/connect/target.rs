//! Where the replica is, and how to reach it.

use std::fmt;
use std::net::IpAddr;
use std::num::NonZeroU16;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio_postgres::Config;
use tokio_postgres::config::ChannelBinding;

use super::parameters::Parameters;
use super::tls::Tls;
use crate::error::{Error, Result};

/// Where builds of PostgreSQL put their socket.
const SOCKET_FOLDERS: [&str; 2] = ["/var/run/postgresql", "/tmp"];

#[derive(Clone)]
pub struct Target {
    pub(super) hosts: Vec<Host>,
    /// What all hosts have in common.
    pub(super) config: Config,
    pub(super) password_file: Option<PathBuf>,
    pub(super) tls: Tls,
    pub(super) wanted: Wanted,
}

#[derive(Clone)]
pub(super) struct Host {
    /// A name, an address, or the folder of a Unix socket.
    pub name: String,
    pub address: Option<IpAddr>,
    pub port: u16,
}

/// The values of `target_session_attrs`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Wanted {
    Any,
    ReadWrite,
    ReadOnly,
    Primary,
    Standby,
    PreferStandby,
}

impl Target {
    /// Reads a URL or `key=value` pairs. The PG* variables give what the text leaves out, which can be everything.
    pub fn parse(text: &str) -> Result<Self> {
        Self::parse_with(text, |name| match name {
            "HOME" => std::env::home_dir()?.into_os_string().into_string().ok(),
            _ => std::env::var(name).ok(),
        })
    }

    pub fn parse_with(text: &str, variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let target = Parameters::gather(text, variable).and_then(|parameters| Self::new(&parameters));
        target.map_err(|error| error.at("the replica's connection settings"))
    }

    fn new(parameters: &Parameters) -> Result<Self> {
        let hosts = hosts(parameters)?;
        let choices = [
            ("any", Wanted::Any),
            ("read-write", Wanted::ReadWrite),
            ("read-only", Wanted::ReadOnly),
            ("primary", Wanted::Primary),
            ("standby", Wanted::Standby),
            ("prefer-standby", Wanted::PreferStandby),
        ];
        let usual = if hosts.len() > 1 { Wanted::ReadWrite } else { Wanted::Any };
        Ok(Self {
            config: config(parameters)?,
            password_file: parameters.get("passfile").map(PathBuf::from).or_else(|| parameters.at_home(".pgpass")),
            tls: if hosts.iter().all(Host::is_socket) { Tls::NONE } else { Tls::new(parameters)? },
            wanted: parameters.choice("target_session_attrs", &choices)?.unwrap_or(usual),
            hosts,
        })
    }

    pub(super) fn user(&self) -> &str {
        self.config.get_user().unwrap_or_default()
    }

    pub(super) fn database(&self) -> &str {
        self.config.get_dbname().unwrap_or(self.user())
    }
}

fn hosts(parameters: &Parameters) -> Result<Vec<Host>> {
    let names: Vec<Option<String>> = parameters.list("host", "a name")?;
    let addresses: Vec<Option<IpAddr>> = parameters.list("hostaddr", "an IP address")?;
    let ports: Vec<Option<NonZeroU16>> = parameters.list("port", "a number from 1 to 65535")?;
    let count = names.len().max(addresses.len()).max(1);
    if [names.len(), addresses.len()].iter().any(|length| ![0, count].contains(length)) {
        return Err(Error::usage("host and hostaddr must list the same number of servers"));
    }
    if ![0, 1, count].contains(&ports.len()) {
        return Err(Error::usage(format!("{} ports do not go with {count} hosts: give one, or one each", ports.len())));
    }
    let host = |at: usize| {
        let port = ports.get(at).or(ports.first()).copied().flatten().map_or(5432, NonZeroU16::get);
        let address = addresses.get(at).copied().flatten();
        let name = names.get(at).cloned().flatten().or(address.map(|address| address.to_string()));
        Host { name: name.unwrap_or_else(|| socket_folder(port).to_owned()), address, port }
    };
    Ok((0..count).map(host).collect())
}

fn socket_folder(port: u16) -> &'static str {
    let has_socket = |folder: &&str| Path::new(folder).join(format!(".s.PGSQL.{port}")).exists();
    SOCKET_FOLDERS.into_iter().find(has_socket).unwrap_or(SOCKET_FOLDERS[0])
}

fn config(parameters: &Parameters) -> Result<Config> {
    let mut config = Config::new();
    config.user(match parameters.get("user") {
        Some(user) => user.to_owned(),
        None => whoami::username().map_err(|_| Error::usage("this account has no name: give a user, or PGUSER"))?,
    });
    config.application_name(parameters.get("application_name").unwrap_or("jrnsync"));
    if let Some(database) = parameters.get("dbname") {
        config.dbname(database);
    }
    if let Some(password) = parameters.get("password") {
        config.password(password);
    }
    if let Some(options) = parameters.get("options") {
        config.options(options);
    }
    let bindings = [
        ("disable", ChannelBinding::Disable),
        ("prefer", ChannelBinding::Prefer),
        ("require", ChannelBinding::Require),
    ];
    config.channel_binding(parameters.choice("channel_binding", &bindings)?.unwrap_or(ChannelBinding::Prefer));

    // As in libpq, 0 means no limit, or the system's own setting.
    let limit = |key, default| parameters.number(key, default).map(|number| (number > 0).then_some(number));
    config.keepalives(limit("keepalives", 1)?.is_some());
    if let Some(seconds) = limit("connect_timeout", 10)? {
        config.connect_timeout(Duration::from_secs(seconds.into()));
    }
    if let Some(seconds) = limit("keepalives_idle", 15)? {
        config.keepalives_idle(Duration::from_secs(seconds.into()));
    }
    if let Some(seconds) = limit("keepalives_interval", 5)? {
        config.keepalives_interval(Duration::from_secs(seconds.into()));
    }
    if let Some(count) = limit("keepalives_count", 9)? {
        config.keepalives_retries(count);
    }
    if let Some(milliseconds) = limit("tcp_user_timeout", 60_000)? {
        config.tcp_user_timeout(Duration::from_millis(milliseconds.into()));
    }
    Ok(config)
}

impl Host {
    pub fn is_socket(&self) -> bool {
        self.address.is_none() && self.name.starts_with('/')
    }

    pub fn name_in_password_file(&self) -> &str {
        if SOCKET_FOLDERS.contains(&self.name.as_str()) { "localhost" } else { &self.name }
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, port, .. } = self;
        if name.contains(':') { write!(f, "[{name}]:{port}") } else { write!(f, "{name}:{port}") }
    }
}

/// `user@host:port/database`, and never the password.
impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hosts: Vec<String> = self.hosts.iter().map(Host::to_string).collect();
        write!(f, "{}@{}/{}", self.user(), hosts.join(","), self.database())
    }
}

impl fmt::Debug for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str, variables: &[(&str, &str)]) -> Result<Target> {
        Target::parse_with(text, |name| variables.iter().find(|pair| pair.0 == name).map(|pair| pair.1.to_owned()))
    }

    #[test]
    fn the_text_beats_the_service_which_beats_the_variables() {
        let home = tempfile::tempdir().unwrap();
        let services = "[other]\nport=1\n[dr]\r\n# user=nobody\r\nhost = service\r\ndbname=service\r\n[last]\nport=2";
        std::fs::write(home.path().join(".pg_service.conf"), services).unwrap();
        let home = home.path().to_str().unwrap();
        let variables = [("HOME", home), ("PGHOST", "variable"), ("PGUSER", "me"), ("PGPORT", "7")];
        assert_eq!(parse("", &variables).unwrap().to_string(), "me@variable:7/me");
        assert_eq!(parse("service=dr dbname=text", &variables).unwrap().to_string(), "me@service:7/text");
        assert!(parse("service=gone", &variables).unwrap_err().to_string().contains("service \"gone\": not found"));
    }

    #[test]
    fn several_hosts_are_named_without_the_password_and_must_take_writes() {
        let target = parse("postgres://me:s3cret@a,[::1]:7/db", &[]).unwrap();
        assert_eq!((format!("{target:?}").as_str(), target.wanted), ("me@a:5432,[::1]:7/db", Wanted::ReadWrite));
    }

    #[test]
    fn wrong_settings_are_named_without_any_part_of_the_password() {
        for (text, words) in [
            ("postgres://me:s3cret/x@db/x", "write / as %2F"),
            ("postgres://me:12/s3cret@db/x", "write / as %2F"),
            ("postgres://me:s3cret", "port must be a number"),
            ("postgres://me:s3cret@[::1/x", "not of the form"),
            ("mysql://me:s3cret@db/x", "write a URL"),
            ("password='s3cret", "single quotes"),
            ("password=my s3cret", "single quotes"),
            ("password=my s3cret=1", "after the password"),
            ("hots=db password=s3cret", "\"hots\" is unknown"),
            ("host=db sslmode=yes", "sslmode must be one of disable, allow"),
            ("host=db sslmode=verify-full", "sslrootcert"),
            ("host=db sslmode=require sslrootcert=system", "verify-full"),
            ("host=db sslrootcert=/nonexistent/ca.pem", "/nonexistent/ca.pem"),
            ("host=db gssencmode=require", "cannot do what gssencmode"),
            ("host=a,b,c port=1,2", "2 ports do not go with 3 hosts"),
            ("host=db connect_timeout=soon", "whole number"),
        ] {
            let error = parse(text, &[]).unwrap_err();
            assert_eq!(error.kind(), crate::ErrorKind::Usage);
            assert!(error.to_string().contains(words) && !error.to_string().contains("s3cret"), "{text}: {error}");
        }
    }
}
