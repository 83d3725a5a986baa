//! `jrnsync promote`

use std::process::ExitCode;
use std::time::Duration;

use jiff::tz::TimeZone;
use serde_json::{Value, json};

use super::applying::duration;
use super::output::{Table, printable, say, say_json, shortened, thousands};
use super::overview::{self, SCREENFUL};
use super::rules;
use super::shared::{ReplicaArgs, ZoneArgs};
use super::status::{self, ago, position, say_list};
use crate::error::{Error, Result};
use crate::pipeline::promote::{Intent, Report, promote};
use crate::replica::Status;

#[derive(clap::Args)]
pub struct Args {
    /// Promote. The way back is failback, and then rejoin
    #[arg(long)]
    yes: bool,

    /// Promote although committed work is known and not applied; that work is lost
    #[arg(long, requires = "yes")]
    force: bool,

    /// How long to look for old rows that break a rule [default: 30s; with --yes 5s, in tables of up to 1 MiB]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    check_for: Option<Duration>,

    #[command(flatten)]
    replica: ReplicaArgs,

    #[command(flatten)]
    zone: ZoneArgs,

    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let ((settings, _), subscription) = (args.replica.existing("promote").await?, &args.replica.subscription);
    let intent = match (args.yes, args.force) {
        (false, _) => Intent::Rehearse,
        (true, false) => Intent::Promote,
        (true, true) => Intent::Force,
    };
    let report = promote(&settings, intent, args.check_for).await?;
    match args.json {
        true => say_json(&as_json(subscription, &report)),
        false => print(subscription, &report, &args.zone.zone()),
    }
    let outcome = conclusion(&report, intent)?;
    if !args.json {
        say!("\n{outcome}");
    }
    Ok(ExitCode::SUCCESS)
}

pub(super) fn conclusion(report: &Report, intent: Intent) -> Result<&'static str> {
    let trouble = match (report.status.stored.promoted_at, intent) {
        (Some(_), _) if report.has_blocked_rule() => {
            "the replica is promoted, but not every generator and rule is in place. Remove the cause, and run promote --yes again"
        }
        (Some(_), _) if report.was_promoted => return Ok("It was promoted already."),
        (Some(_), _) if report.status.stored.feeds_only() => {
            return Ok("Promoted: nothing more goes to the feed. It stood in for the tables, which lack its changes.");
        }
        (Some(_), _) => return Ok("Promoted: nothing more is applied, and applications may write."),
        (None, Intent::Rehearse) if report.is_clean() => {
            return Ok("A failover now would be clean. Nothing was changed: --yes promotes.");
        }
        (None, Intent::Rehearse) if !report.has_unapplied_work() => {
            "a failover now would not be clean, as the report shows. Nothing was changed: --yes promotes all the same"
        }
        (None, _) => {
            "committed work is known and not applied, so a failover now would not be clean. Nothing was changed: apply \
             that work first, or give it up with --yes --force"
        }
    };
    Err(Error::halted(trouble))
}

pub(super) fn print(subscription: &str, report: &Report, zone: &TimeZone) {
    let Status { stored, verdict, .. } = &report.status;
    let promoted = stored.promoted_at.map_or_else(|| "not promoted".to_owned(), |at| format!("promoted at {at:.0}"));
    say!("Subscription  {} ({promoted})", printable(subscription));
    say!("Position      {}", position(stored.last_entry));
    if let Some(last_entry) = stored.last_entry {
        say!("Age           {}: whatever the source did since is not here", ago(last_entry.time, zone));
    }
    let held = report.held.iter().map(|(table, changes)| format!("{} changes held for {table}", thousands(changes)));
    say_list("Not applied", status::unapplied(verdict).chain(shortened(held)));
    let cycles =
        stored.open_cycles.iter().map(|cycle| format!("{} of job {}, begun at {}", cycle.id, cycle.job, cycle.time));
    say_list(if stored.promoted_at.is_some() { "Lost cycles" } else { "Open cycles" }, shortened(cycles).into_iter());
    rules::print(&report.rules, stored.promoted_at.is_some());
    if !report.status.feed.unread.is_empty() {
        let behind = report.status.feed.unread.iter().filter(|(_, (changes, _))| *changes > 0);
        say_list("Feed unread", behind.map(|(name, (changes, _))| format!("{} changes by {name}", thousands(changes))));
    }
    let (mut doubtful, mut proven) = (Table::new(["Not proven", "State", "Because"]), 0);
    for (name, table) in &verdict.tables {
        match table.reason() {
            Some(reason) => doubtful.row([&name.to_string(), table.name(), &reason]),
            None => proven += 1,
        }
    }
    say!("Tables        {} of {} proven", thousands(proven), thousands(stored.tables.len()));
    if stored.tables.len() > proven + SCREENFUL {
        overview::say_reasons(verdict.tables.iter());
    } else if proven < stored.tables.len() {
        say!("\n{doubtful}");
    }
}

fn as_json(subscription: &str, report: &Report) -> Value {
    let Status { stored, verdict, .. } = &report.status;
    let doubtful = verdict.tables.iter();
    let doubtful = doubtful
        .filter_map(|(name, table)| Some(json!({ "table": name, "state": table.name(), "reason": table.reason()? })));
    json!({
        "subscription": subscription,
        "promoted_at": stored.promoted_at,
        "clean": report.is_clean(),
        "position": stored.last_entry.map(status::position_json),
        "backlog": verdict.backlog.summary(),
        "writer": verdict.writer,
        "halts": verdict.halts,
        "kept_changes": report.held.iter().copied().collect::<std::collections::BTreeMap<_, _>>(),
        "cycles": stored.open_cycles.iter().map(status::cycle_json).collect::<Vec<_>>(),
        "tables_not_proven": doubtful.collect::<Vec<_>>(),
        "generators": rules::generators_json(&report.rules),
        "rules": rules::rules_json(&report.rules),
    })
}
