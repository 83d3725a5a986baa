//! `jrnsync load`

use std::process::ExitCode;
use std::time::{Duration, Instant};

use indicatif::MultiProgress;

use super::copying::{CopyArgs, Failures, progress, say_verdict};
use super::output::{printable, say, thousands};
use crate::error::Result;
use crate::name::ObjectName;
use crate::pipeline::copies::{Copier, Loaded, MappedCopy};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    copy: CopyArgs,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let (copies, bars) = (args.copy.copies()?, MultiProgress::new());
    let (mut jobs, mut failures) = (args.copy.connect(&copies, false).await?, Failures::default());
    let load = async |copier: &mut Copier, (map, origin): &MappedCopy| {
        let started = Instant::now();
        let outcome = copier.load(map, origin, &progress(&bars, map.source)).await?;
        Ok(outcome.map(|loaded| (loaded, started.elapsed())))
    };
    // Foreign keys can need an order, so a rejected table gets another try for as long as others get in.
    let mut waiting: Vec<_> = copies.iter().collect();
    while !waiting.is_empty() {
        let (tried, mut rejections) = (std::mem::take(&mut waiting), Vec::new());
        let running = jobs.run(&tried, &load, |copy, outcome| {
            match outcome {
                Ok(Ok((loaded, took))) => bars.suspend(|| report(copy.0.source, &loaded, took)),
                Ok(Err(rejection)) => {
                    rejections.push(rejection);
                    waiting.push(copy);
                }
                Err(error) => failures.add(error)?,
            }
            Ok(())
        });
        running.await?;
        if waiting.len() == tried.len() {
            rejections.into_iter().try_for_each(|rejection| failures.add(rejection))?;
            break;
        }
    }
    failures.finish().map(|()| ExitCode::SUCCESS)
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
