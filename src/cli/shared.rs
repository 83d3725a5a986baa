//! Flags that several commands have.

use std::path::PathBuf;

use clap::builder::NonEmptyStringValueParser;

#[derive(clap::Args)]
pub struct ReplicaArgs {
    /// The replica, as postgres://USER@HOST/DATABASE or key=value pairs; the PG* variables fill in what it leaves out
    #[arg(long, value_name = "URL")]
    pub target: Option<String>,

    /// The name of one journal's stream; a database can hold several
    #[arg(long, value_name = "NAME", default_value = "default", value_parser = NonEmptyStringValueParser::new())]
    pub subscription: String,
}

#[derive(clap::Args)]
pub struct MapsArgs {
    /// The folder of schema maps, one TOML file a table
    #[arg(long, value_name = "DIR")]
    pub maps: PathBuf,
}
