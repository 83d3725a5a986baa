//! The flags with which `sync` keeps whole libraries in step.

use std::num::NonZeroU32;
use std::time::Duration;

use super::applying::duration;
use crate::name::Name;
use crate::pipeline::library::{LibraryOptions, Window};
use crate::schema::Selection;

/// Only `--library` turns the others on.
#[derive(clap::Args)]
#[command(next_help_heading = "Libraries")]
pub struct LibraryArgs {
    /// Map, load and audit every table of this library, and follow its DDL; can be given several times
    // A configuration file may have `library` for `map`, which must not set loads going.
    #[arg(long = "library", alias = "libraries", value_name = "LIB", value_delimiter = ',', value_parser = Name::typed)]
    libraries: Vec<Name>,

    /// Leave out the tables that match FILE or LIB/FILE, with * and ?; can be given several times
    #[arg(long, value_name = "PATTERN", value_delimiter = ',')]
    exclude: Vec<String>,

    /// How many tables to load at once
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u8).range(1..=64))]
    copy_jobs: u8,

    /// The most rows a second that loads and audits together read from the host; 0 for no limit
    #[arg(long, value_name = "ROWS", default_value_t = 50_000)]
    copy_rate: u32,

    /// When loads and audits from the host may begin, by the IBM i's clock, such as 22:00-06:00 [default: always]
    #[arg(long, value_name = "FROM-TO")]
    copy_window: Option<Window>,

    /// How often to compare each table with the host; 0s for never
    #[arg(long, value_name = "TIME", default_value = "7d", value_parser = duration)]
    audit_every: Duration,

    /// Mend the differences that an audit finds; without it, their table stays unproven for a person to look at
    #[arg(long)]
    auto_repair: bool,

    /// How often to read the host's catalog for what the journal does not tell, such as a new table that is not journaled
    #[arg(long, value_name = "TIME", default_value = "1h", value_parser = duration)]
    catalog_interval: Duration,
}

impl LibraryArgs {
    pub fn options(self, ccsid: u32) -> Option<LibraryOptions> {
        (!self.libraries.is_empty()).then(|| LibraryOptions {
            selection: Selection {
                libraries: self.libraries.into_iter().collect(),
                excluded: self.exclude.into_iter().collect(),
            },
            catalog_interval: self.catalog_interval,
            jobs: self.copy_jobs,
            rate: NonZeroU32::new(self.copy_rate),
            window: self.copy_window,
            audit_every: Some(self.audit_every).filter(|period| !period.is_zero()),
            auto_repair: self.auto_repair,
            ccsid,
        })
    }
}
