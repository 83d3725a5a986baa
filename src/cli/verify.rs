//! `jrnsync verify`

use std::process::ExitCode;

use indicatif::MultiProgress;
use serde_json::{Map, Value, json};

use super::copying::{CopyArgs, Failures, assumptions, progress, say_assumptions, say_verdict};
use super::output::{Table, printable, say, say_json, thousands};
use super::overview::SCREENFUL;
use crate::error::Result;
use crate::name::ObjectName;
use crate::pipeline::copies::{Copier, MappedCopy, Verified, VerifyOptions};
use crate::replica::{Difference, DifferenceKind};
use crate::verdict::TableVerdict;

/// A longer value would push its neighbours off the screen. JSON has all of it.
const LONGEST_SHOWN: usize = 60;

#[derive(clap::Args)]
pub struct Args {
    /// Make the rows that differ as the copy has them, in one transaction
    #[arg(long)]
    repair: bool,

    /// How many missing, extra and differing rows to name, of each; all are counted
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u32).range(..=10_000))]
    show: u32,

    /// Read every row from a live host, and not only the ranges of keys whose hashes differ
    #[arg(long)]
    no_hashes: bool,

    /// Print one JSON object
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    copy: CopyArgs,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let copies = args.copy.copies().await?;
    let options = VerifyOptions { repair: args.repair, show: args.show, hashes: !args.no_hashes };
    // A repair compares behind the fence, and a child's may need its parent's.
    let (mut jobs, mut failures) = (args.copy.connect(&copies, args.repair).await?, Failures::default());
    let (mut differs, mut tables, bars) = (false, Vec::new(), MultiProgress::new());
    let verify = async |copier: &mut Copier, (map, origin): &MappedCopy| {
        copier.verify(map, origin, options, &progress(&bars, map.source)).await
    };
    let mut equal = Vec::new();
    let take = |(map, _): &MappedCopy, outcome: Result<Verified>| {
        differs |= outcome.as_ref().is_ok_and(|verified| verified.differences.total() > 0);
        match outcome {
            Ok(verified) if args.json => tables.push(as_json(map.source, &verified, args.repair)),
            Ok(Verified { differences, state, replay, .. })
                if copies.len() > SCREENFUL && differences.total() == 0 && state.verdict() == TableVerdict::Proven =>
            {
                equal.push((map.source, replay))
            }
            Ok(verified) => bars.suspend(|| report(map.source, &verified, args.repair)),
            Err(error) => {
                tables.push(json!({ "table": map.source, "error": error.to_string() }));
                failures.add(error)?;
            }
        }
        Ok(())
    };
    let ended = jobs.run(&copies.iter().collect::<Vec<_>>(), verify, take).await;
    if !equal.is_empty() {
        say!("{} tables have no differences, and are proven", thousands(equal.len()));
        say_assumptions(equal.iter().map(|(table, replay)| (*table, replay)));
    }
    ended?;
    if args.json {
        say_json(&json!({ "tables": tables }));
    }
    failures.finish().map(|()| ExitCode::from(u8::from(differs)))
}

fn report(table: ObjectName, verified: &Verified, repair: bool) {
    let Verified { rows, transferred, replay, differences, state } = verified;
    let counts = DifferenceKind::ALL.iter().zip(differences.counts);
    let counts: Vec<_> = counts.map(|(kind, count)| format!("{} {}", thousands(count), kind.name())).collect();
    let result = match (differences.total(), repair) {
        (0, _) => "no differences".to_owned(),
        (_, false) => counts.join(", "),
        (_, true) => format!("{}; all repaired", counts.join(", ")),
    };
    say!("{}: compared with a copy of {} rows: {result}", printable(&table.to_string()), thousands(rows));
    if transferred < rows {
        say!(
            "  Note   {} rows were transferred; the others have the same hashes on both sides",
            thousands(transferred)
        );
    }
    if replay.changes > 0 {
        say!("  Note   {} changes since the mark were replayed over the copy first", thousands(replay.changes));
    }
    if differences.total() > 0 && state.mark().is_some() {
        say!("  Note   the mark stays, for `verify --repair` or `load` with this copy; `mark --drop` ends it");
    }
    say_verdict(replay, state);
    if differences.first.is_empty() {
        return;
    }
    let mut listing = Table::new(["Row is", "Key", "Column", "In the copy", "In the replica"]);
    for difference @ Difference { kind, columns, .. } in &differences.first {
        let (kind, key) = (kind.name(), difference.describe_key());
        if columns.is_empty() {
            listing.row([kind, &key]);
        }
        for (name, copy, replica) in columns {
            listing.row([kind, &key, name, &shown(copy.as_deref()), &shown(replica.as_deref())]);
        }
    }
    say!("\n{listing}");
    match differences.total() - differences.first.len() as u64 {
        0 => say!(),
        more => say!("and {} more rows (--show)\n", thousands(more)),
    }
}

/// In quotes, which show blanks and tell NULL from the word.
fn shown(value: Option<&str>) -> String {
    let Some(value) = value else { return "NULL".to_owned() };
    match value.char_indices().nth(LONGEST_SHOWN) {
        Some((cut, _)) => format!("'{}'…", &value[..cut]),
        None => format!("'{value}'"),
    }
}

fn as_json(table: ObjectName, verified: &Verified, repair: bool) -> Value {
    let Verified { rows, transferred, replay, differences, state } = verified;
    let row = |Difference { kind, key, columns }: &Difference| {
        let key: Map<_, _> = key.iter().map(|(name, value)| (name.clone(), json!(value))).collect();
        let values =
            |(name, copy, replica): &(String, _, _)| (name.clone(), json!({ "copy": copy, "replica": replica }));
        json!({ "kind": kind.name(), "key": key, "columns": columns.iter().map(values).collect::<Map<_, _>>() })
    };
    let ([missing, extra, differing], verdict) = (differences.counts, state.verdict());
    json!({
        "table": table,
        "rows": rows,
        "rows_transferred": transferred,
        "missing": missing,
        "extra": extra,
        "differing": differing,
        "repaired": repair && differences.total() > 0,
        "changes_left_out": replay.changes,
        "assumptions": assumptions(replay),
        "state": verdict.name(),
        "reason": verdict.reason(),
        "marked": state.mark().is_some(),
        "differences": differences.first.iter().map(row).collect::<Vec<_>>(),
    })
}
