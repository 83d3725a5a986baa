//! `jrnsync rejoin`

use std::process::ExitCode;

use super::output::{first_names, printable, say, some_names, thousands};
use super::overview::SCREENFUL;
use super::shared::ReplicaArgs;
use super::status::{position, say_list};
use crate::error::{Error, Result};
use crate::pipeline::rejoin::{Report, rejoin};
use crate::replica::Rule;

#[derive(clap::Args)]
pub struct Args {
    /// Rejoin. First fail back, and keep applications off the replica
    #[arg(long)]
    yes: bool,

    #[command(flatten)]
    replica: ReplicaArgs,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let (settings, _) = args.replica.existing("rejoin").await?;
    let Report { stored, rules, stale, unproven } = rejoin(&settings, args.yes).await?;
    let blocked = |rule: &Rule| Some(format!("{}.{}: {}", rule.table, rule.name, rule.obstacle()?));
    let blocked: Vec<_> = rules.iter().filter_map(blocked).collect();
    say!("Subscription  {}", printable(&settings.subscription));
    if !blocked.is_empty() {
        say_list("In force", blocked.into_iter().take(SCREENFUL));
        let way_out = "Remove the cause, and run again; or put back the other rules with promote --yes";
        return Err(Error::halted(format!(
            "not every rule can be taken out of force, so it stays promoted. {way_out}"
        )));
    }
    say!("Forgets       {}", position(stored.last_entry));
    say!("              {} lost cycles, all marks and all held changes", thousands(stored.open_cycles.len()));
    let names: Vec<_> = rules.iter().map(|rule| format!("{} {}.{}", rule.kind.name(), rule.table, rule.name)).collect();
    say!("Removes       {} generators and rules that promotion added", thousands(rules.len()));
    if !names.is_empty() {
        say!("              {}", printable(&first_names(&names, 3)));
    }
    if stored.last_entry.is_some_and(|last| last.standby.is_some()) {
        say!("Check         the journal was in standby, which hides changes. End that with CHGJRN JRNSTATE(*ACTIVE)");
    }
    for (state, tables, until) in [("Unproven", unproven, "`verify`"), ("Stale", stale, "`load`, for want of a key")] {
        if !tables.is_empty() {
            say!("{state:14}{}, until a {until}", printable(&some_names(&tables)));
        }
    }
    match args.yes {
        true => say!("\nRejoined. Apply the journal from after the failback, and then `mark`, copy and `verify`."),
        false => {
            say!("\nNothing was changed: --yes rejoins. What has not gone back to the source is lost from then on.")
        }
    }
    Ok(ExitCode::SUCCESS)
}
