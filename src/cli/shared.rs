//! Flags that several commands have.

use std::path::PathBuf;

use clap::builder::NonEmptyStringValueParser;
use jiff::tz::TimeZone;

use crate::error::{Error, Result};
use crate::pipeline::{Settings, wanted_maps};
use crate::replica::{Library, Status, Target};
use crate::schema::Maps;

#[derive(clap::Args)]
pub struct ReplicaArgs {
    /// The replica, as postgres://USER@HOST/DATABASE or key=value pairs; the PG* variables fill in what it leaves out
    #[arg(long, value_name = "URL")]
    pub target: Option<String>,

    /// The name of one journal's stream; a database can hold several
    #[arg(long, value_name = "NAME", default_value = "default", value_parser = NonEmptyStringValueParser::new())]
    pub subscription: String,
}

impl ReplicaArgs {
    pub fn is_named(&self) -> bool {
        let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
        self.target.as_ref().is_some_and(|text| !text.trim().is_empty())
            || ["PGHOST", "PGHOSTADDR", "PGPORT", "PGDATABASE", "PGUSER", "PGSERVICE"].into_iter().any(is_set)
    }

    pub fn target(&self) -> Result<Target> {
        if !self.is_named() {
            return Err(Error::usage(
                "no replica is named: give --target postgres://USER@HOST/DATABASE, \
                 or set JRNSYNC_TARGET, or PGHOST and PGDATABASE",
            ));
        }
        Target::parse(self.target.as_deref().unwrap_or_default())
    }

    /// For a command that needs the subscription's tables. A mistyped name must not bring a subscription into being.
    pub async fn existing(&self, purpose: &str) -> Result<(Settings, Status)> {
        let target = self.target()?;
        let status = super::status::read(&target, &self.subscription).await?;
        if status.stored.tables.is_empty() {
            let cause = format!("it has no table to {purpose}. Check --target and --subscription");
            return Err(Error::usage(cause).at(format_args!("replica {target}")));
        }
        Ok((Settings::new(target, &self.subscription), status))
    }
}

#[derive(clap::Args)]
pub struct MapsArgs {
    /// The folder of schema maps, one TOML file a table. A replica that follows a library has its own, which these override
    #[arg(long, value_name = "DIR")]
    pub maps: Option<PathBuf>,
}

impl MapsArgs {
    /// The folder's maps, over those of a replica that follows a library.
    pub async fn load(&self, replica: &ReplicaArgs) -> Result<Maps> {
        let Some(path) = &self.maps else {
            return library_maps(replica, &Maps::default()).await?.ok_or_else(Self::missing);
        };
        let folder = Maps::load_any(path)?;
        // The command meets a replica that is down for itself, once it has looked at its other input.
        match library_maps(replica, &folder).await.ok().flatten() {
            None if folder.len() == 0 => Maps::load(path),
            all => Ok(all.unwrap_or(folder)),
        }
    }

    pub fn missing() -> Error {
        Error::usage("give --maps DIR, the folder of schema maps. Only a replica that follows a --library needs none")
    }
}

/// `None` unless the replica follows a library.
pub async fn library_maps(replica: &ReplicaArgs, folder: &Maps) -> Result<Option<Maps>> {
    if !replica.is_named() {
        return Ok(None);
    }
    let (target, subscription) = (replica.target()?, &replica.subscription);
    let reading = async {
        let client = target.connect().await?;
        let Some(_) = Library::read(&client, subscription).await? else { return Ok(None) };
        Ok(Some(wanted_maps(&Status::read(&client, subscription).await?.stored, folder)?))
    };
    target.within(Settings::PATIENCE, reading).await
}

#[derive(clap::Args)]
pub struct ZoneArgs {
    /// The time zone of the IBM i's clock, such as Europe/Berlin [default: this machine's]
    #[arg(long, value_name = "ZONE", value_parser = TimeZone::get)]
    source_timezone: Option<TimeZone>,
}

impl ZoneArgs {
    pub fn zone(&self) -> TimeZone {
        self.source_timezone.clone().unwrap_or_else(TimeZone::system)
    }
}
