//! libpq's parameters, gathered from the connection string, then the service file, then the PG* variables.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use super::syntax;
use crate::error::{Error, Result};

/// Each parameter with its variable.
const SUPPORTED: [(&str, Option<&str>); 22] = [
    ("host", Some("PGHOST")),
    ("hostaddr", Some("PGHOSTADDR")),
    ("port", Some("PGPORT")),
    ("dbname", Some("PGDATABASE")),
    ("user", Some("PGUSER")),
    ("password", Some("PGPASSWORD")),
    ("passfile", Some("PGPASSFILE")),
    ("service", Some("PGSERVICE")),
    ("options", Some("PGOPTIONS")),
    ("application_name", Some("PGAPPNAME")),
    ("connect_timeout", Some("PGCONNECT_TIMEOUT")),
    ("target_session_attrs", Some("PGTARGETSESSIONATTRS")),
    ("channel_binding", Some("PGCHANNELBINDING")),
    ("sslmode", Some("PGSSLMODE")),
    ("sslrootcert", Some("PGSSLROOTCERT")),
    ("sslcert", Some("PGSSLCERT")),
    ("sslkey", Some("PGSSLKEY")),
    ("keepalives", None),
    ("keepalives_idle", None),
    ("keepalives_interval", None),
    ("keepalives_count", None),
    ("tcp_user_timeout", None),
];

/// Safeguards that are not implemented, with the values that ask for nothing. To ignore one would be a downgrade.
const UNSUPPORTED: [(&str, &str, &[&str]); 6] = [
    ("gssencmode", "PGGSSENCMODE", &["disable", "prefer"]),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION", &["TLSv1", "TLSv1.1", "TLSv1.2"]),
    ("sslcrl", "PGSSLCRL", &[]),
    ("sslcrldir", "PGSSLCRLDIR", &[]),
    ("requirepeer", "PGREQUIREPEER", &[]),
    ("require_auth", "PGREQUIREAUTH", &[]),
];

fn all() -> impl Iterator<Item = (&'static str, Option<&'static str>)> {
    SUPPORTED.into_iter().chain(UNSUPPORTED.map(|(key, variable, _)| (key, Some(variable))))
}

pub fn is_known(key: &str) -> bool {
    all().any(|(known, _)| known == key)
}

pub struct Parameters {
    values: HashMap<String, String>,
    home: Option<PathBuf>,
}

impl Parameters {
    pub fn gather(text: &str, variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let variable = |name: &str| variable(name).filter(|value| !value.is_empty());
        let mut parameters = Self { values: HashMap::new(), home: variable("HOME").map(PathBuf::from) };
        parameters.fill_in(syntax::parse(text)?)?;
        if let Some(service) = parameters.get("service").map(str::to_owned).or_else(|| variable("PGSERVICE")) {
            let own = variable("PGSERVICEFILE").map(PathBuf::from).or_else(|| parameters.at_home(".pg_service.conf"));
            let shared = variable("PGSYSCONFDIR").map(|folder| Path::new(&folder).join("pg_service.conf"));
            let pairs = own.iter().chain(&shared).find_map(|file| read_service(file, &service));
            let missing = || Error::usage("not found in PGSERVICEFILE, ~/.pg_service.conf or PGSYSCONFDIR");
            let filled = pairs.ok_or_else(missing).and_then(|pairs| parameters.fill_in(pairs));
            filled.map_err(|error| error.at(format!("service {service:?}")))?;
        }
        parameters.fill_in(all().filter_map(|(key, name)| Some((key.to_owned(), variable(name?)?))).collect())?;
        for (key, variable, harmless) in UNSUPPORTED {
            if parameters.get(key).is_some_and(|value| !harmless.contains(&value)) {
                return Err(Error::usage(format!("jrnsync cannot do what {key} ({variable}) asks: leave it out")));
            }
        }
        Ok(parameters)
    }

    /// Adds what no earlier source has given. Within a source, the last value counts.
    fn fill_in(&mut self, pairs: Vec<(String, String)>) -> Result<()> {
        if let Some(at) = pairs.iter().position(|(key, _)| !is_known(key)) {
            return Err(Error::usage(match at.checked_sub(1) {
                // It may be the rest of a password that lacks its quotes.
                Some(before) if pairs[before].0 == "password" => "the parameter after the password is unknown".into(),
                _ => format!("the connection parameter {:?} is unknown", pairs[at].0),
            }));
        }
        for (key, value) in pairs.into_iter().rev() {
            self.values.entry(key).or_insert(value);
        }
        Ok(())
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.values.get(key).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// A parameter that has one value a host. An empty value stands for the default.
    pub fn list<T: FromStr>(&self, key: &str, expected: &str) -> Result<Vec<Option<T>>> {
        let items = self.get(key).into_iter().flat_map(|list| list.split(',')).map(str::trim);
        let items = items.map(|item| (!item.is_empty()).then(|| item.parse()).transpose());
        items.collect::<Result<_, _>>().map_err(|_| Error::usage(format!("{key} must be {expected}")))
    }

    pub fn number(&self, key: &str, default: u32) -> Result<u32> {
        let number = self.get(key).map_or(Ok(default), |text| text.trim().parse());
        number.map_err(|_| Error::usage(format!("{key} must be a whole number, 0 or more")))
    }

    pub fn choice<T: Copy>(&self, key: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
        let Some(value) = self.get(key) else { return Ok(None) };
        choices.iter().find(|(name, _)| *name == value).map(|&(_, choice)| Some(choice)).ok_or_else(|| {
            let names: Vec<&str> = choices.iter().map(|&(name, _)| name).collect();
            Error::usage(format!("{key} must be one of {}", names.join(", ")))
        })
    }

    /// The file that the parameter names, or else the usual one in the home folder if that exists.
    pub fn file(&self, key: &str, usual: &str) -> Option<PathBuf> {
        self.get(key).map(PathBuf::from).or_else(|| self.at_home(usual).filter(|path| path.exists()))
    }

    pub fn at_home(&self, name: &str) -> Option<PathBuf> {
        self.home.as_ref().map(|home| home.join(name))
    }
}

fn read_service(file: &Path, service: &str) -> Option<Vec<(String, String)>> {
    let text = std::fs::read_to_string(file).ok()?;
    let mut lines = text.trim_start_matches('\u{feff}').lines().map(str::trim).filter(|line| !line.starts_with('#'));
    lines.find(|line| *line == format!("[{service}]"))?;
    let pairs = lines.take_while(|line| !line.starts_with('[')).filter_map(|line| line.split_once('='));
    Some(pairs.map(|(key, value)| (key.trim_end().to_owned(), value.trim_start().to_owned())).collect())
}
