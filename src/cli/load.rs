//! `jrnsync load`

use std::process::ExitCode;
use std::time::{Duration, Instant};

use indicatif::MultiProgress;

use super::copying::{CopyArgs, Failures, progress, say_assumptions, say_verdict};
use super::output::{printable, say, thousands};
use super::overview::{self, SCREENFUL};
use crate::error::Result;
use crate::name::ObjectName;
use crate::pipeline::copies::{Copier, Loaded, MappedCopy};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    copy: CopyArgs,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let (copies, bars) = (args.copy.copies().await?, MultiProgress::new());
    let (mut jobs, mut failures) = (args.copy.connect(&copies, false).await?, Failures::default());
    let load = async |copier: &mut Copier, (map, origin): &MappedCopy| {
        let started = Instant::now();
        let outcome = copier.load(map, origin, &progress(&bars, map.source)).await?;
        Ok(outcome.map(|loaded| (loaded, started.elapsed())))
    };
    // Foreign keys can need an order, so a rejected table gets another try for as long as others get in.
    let (mut waiting, mut many, started) = (Vec::from_iter(&copies), Vec::new(), Instant::now());
    let mut ended = Ok(());
    while ended.is_ok() && !waiting.is_empty() {
        let (tried, mut rejections) = (std::mem::take(&mut waiting), Vec::new());
        let running = jobs.run(&tried, &load, |copy, outcome| {
            match outcome {
                Ok(Ok((loaded, _))) if copies.len() > SCREENFUL => many.push((copy.0.source, loaded)),
                Ok(Ok((loaded, took))) => bars.suspend(|| report(copy.0.source, &loaded, took)),
                Ok(Err(rejection)) => {
                    rejections.push(rejection);
                    waiting.push(copy);
                }
                Err(error) => failures.add(error)?,
            }
            Ok(())
        });
        ended = running.await;
        if waiting.len() == tried.len() {
            ended = ended.and_then(|()| rejections.into_iter().try_for_each(|rejection| failures.add(rejection)));
            break;
        }
    }
    if !many.is_empty() {
        report_many(&many, started.elapsed());
    }
    ended.and_then(|()| failures.finish()).map(|()| ExitCode::SUCCESS)
}

fn report_many(tables: &[(ObjectName, Loaded)], took: Duration) {
    let sum = |count: fn(&Loaded) -> u64| tables.iter().map(|(_, loaded)| count(loaded)).sum::<u64>();
    let (count, rows, seconds) = (thousands(tables.len()), thousands(sum(|loaded| loaded.rows)), took.as_secs_f64());
    say!("{count} tables: loaded {rows} rows in {seconds:.2} s");
    if let invalid @ 1.. = sum(|loaded| loaded.invalid_values) {
        say!("  Note   {} invalid values were replaced (see jrnsync.faults)", thousands(invalid));
    }
    say_assumptions(tables.iter().map(|(table, loaded)| (*table, &loaded.replay)));
    let verdicts: Vec<_> = tables.iter().map(|(table, loaded)| (table, loaded.state.verdict())).collect();
    say!("  State  {}", overview::totals(verdicts.iter().map(|(_, verdict)| verdict)));
    overview::say_reasons(verdicts.iter().map(|(table, verdict)| (*table, verdict)));
}

fn report(table: ObjectName, loaded: &Loaded, took: Duration) {
    let replayed = match loaded.replay.changes {
        0 => String::new(),
        changes => format!(", and replayed {} held changes over them", thousands(changes)),
    };
    let table = table.to_string();
    say!("{}: loaded {} rows in {:.2} s{replayed}", printable(&table), thousands(loaded.rows), took.as_secs_f64());
    if loaded.invalid_values > 0 {
        say!("  Note   {} invalid values were replaced (see jrnsync.faults)", thousands(loaded.invalid_values));
    }
    say_verdict(&loaded.replay, &loaded.state);
}
