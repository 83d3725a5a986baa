//! `jrnsync mark`

use std::cell::LazyCell;
use std::path::PathBuf;
use std::process::ExitCode;

use super::output::{printable, say};
use super::shared::ReplicaArgs;
use crate::error::Result;
use crate::name::ObjectName;
use crate::pipeline::Settings;
use crate::pipeline::copies::{Copier, Marking};
use crate::schema::Maps;

#[derive(clap::Args)]
pub struct Args {
    /// The table that is about to be copied; can be given several times
    #[arg(long, value_name = "LIB/FILE", value_parser = ObjectName::typed, required_unless_present = "all")]
    table: Vec<ObjectName>,

    /// Every table that the replica knows
    #[arg(long, conflicts_with = "table")]
    all: bool,

    /// End the mark without a load or verify, and drop the changes that were held for it
    #[arg(long)]
    drop: bool,

    /// The folder of maps, which confirms the name of a table that the replica does not know yet
    #[arg(long, value_name = "DIR")]
    maps: Option<PathBuf>,

    #[command(flatten)]
    replica: ReplicaArgs,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let mut copier = Copier::connect(&Settings::new(args.replica.target()?, &args.replica.subscription)).await?;
    // A mark needs no map, so a folder that does not load must not keep it from being set.
    let maps = LazyCell::new(|| args.maps.as_deref().and_then(|folder| Maps::load(folder).ok()));
    for (table, marking) in copier.mark(&args.table, args.drop).await? {
        let words = match marking {
            Marking::SetOnUnknown if maps.as_ref().is_none_or(|maps| maps.get(&table).is_none()) => {
                "is marked, but the replica has seen no map of it: check its name. --drop undoes this".to_owned()
            }
            Marking::Set | Marking::SetOnUnknown => {
                "is marked. Copy it now, then `load` or `verify` the copy".to_owned()
            }
            Marking::AlreadySet => "is marked already".to_owned(),
            Marking::Renewed(gap) => format!(
                "is marked anew, since its earlier mark could prove nothing: {gap}. Discard any copy of it, and copy it now"
            ),
            Marking::Dropped => "is no longer marked".to_owned(),
            Marking::NoneToDrop => "is not marked".to_owned(),
        };
        say!("{}", printable(&format!("{table} {words}")));
    }
    Ok(ExitCode::SUCCESS)
}
