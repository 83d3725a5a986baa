//! `jrnsync load`

use std::process::ExitCode;
use std::time::{Duration, Instant};

use super::copying::{CopyArgs, Failures, progress_bar, say_verdict};
use super::output::{printable, say, thousands};
use crate::error::Result;
use crate::name::ObjectName;
use crate::pipeline::copies::Loaded;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    copy: CopyArgs,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let mut waiting = args.copy.copies()?;
    let (mut copier, mut failures) = (args.copy.connect().await?, Failures::default());
    // Foreign keys can need an order, so a rejected table gets another try for as long as others get in.
    while !waiting.is_empty() {
        let (tried, mut rejections) = (waiting.len(), Vec::new());
        for (map, origin) in std::mem::take(&mut waiting) {
            let (started, bar) = (Instant::now(), progress_bar(map.source));
            let outcome = copier.load(&map, &origin, &move |rows| bar.set_position(rows)).await;
            match outcome {
                Ok(Ok(loaded)) => report(map.source, &loaded, started.elapsed()),
                Ok(Err(rejection)) => {
                    rejections.push(rejection);
                    waiting.push((map, origin));
                }
                Err(error) => failures.add(error)?,
            }
        }
        if waiting.len() == tried {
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
