//! `jrnsync inspect --undo`: the SQL that reverses committed cycles at the source.

mod cycles;
mod statement;

use self::cycles::{Cycle, Cycles};
use self::statement::Reverser;
use super::outcomes::Outcome;
use super::write_piece;
use crate::cli::output::{self, printable, thousands};
use crate::error::{Error, Result};
use crate::journal::Entry;
use crate::schema::Maps;
use crate::source::Extract;

const INTRODUCTION: &str = "\
-- Db2 for i, SQL naming. Run it under commitment control, with autocommit off.
-- Each statement must change one row. If one changes none, that row has changed since: look at it before you commit.
";

pub fn run(extracts: &[Extract], maps: &Maps, ids: &[u64]) -> Result<()> {
    if ids.contains(&0) {
        return Err(Error::usage("cycle 0 stands for all work outside commitment control, and is no cycle to undo"));
    }
    let gathered = Cycles::gather(extracts, ids)?;
    let mut script = Script { out: INTRODUCTION.to_owned(), first_failure: None, failures: 0 };
    let mut reverser = Reverser::new(maps);
    for cycle in &gathered.cycles {
        script.out.push('\n');
        let end = match commit_of(cycle) {
            Ok(end) => end,
            Err(cause) => {
                script.fail(format!("cycle {}: {cause}", cycle.id));
                continue;
            }
        };
        script.comment(&format!("Cycle {}, committed at {} by job {}", cycle.id, end.time, end.job));
        if !cycle.started {
            let id = cycle.id;
            script
                .fail(format!("cycle {id}: its start is not in these files; extract from entry {id} for all changes"));
        }
        for step in gathered.steps(cycle)?.into_iter().rev() {
            let entry = gathered.entry(step.entry)?;
            let first_half = step.first_half.map(|stored| gathered.entry(stored)).transpose()?;
            match reverser.reverse(&entry, first_half.as_ref()) {
                Ok(statement) => script.out.extend([statement.as_str(), "\n"]),
                Err(cause) => {
                    script.fail(format!("entry {} ({} {}): {cause}", entry.sequence, entry.kind, entry.table))
                }
            }
            write_piece(&mut script.out);
        }
    }
    script.finish()
}

fn commit_of(cycle: &Cycle) -> Result<&Entry, &'static str> {
    let (end, _) = cycle.end.as_ref().ok_or("its commit is not in these files; add the extracts that follow")?;
    match Outcome::ending(end) {
        Some(Outcome::Committed) => Ok(end),
        Some(Outcome::RolledBack) => Err("it was rolled back, so it changed nothing"),
        _ => Err("it was partly rolled back; inspect --cycle shows which changes have no undo entry"),
    }
}

struct Script {
    out: String,
    first_failure: Option<String>,
    failures: u64,
}

impl Script {
    fn comment(&mut self, text: &str) {
        self.out.extend(["-- ", &printable(text), "\n"]);
    }

    fn fail(&mut self, what: String) {
        self.comment(&format!("NOT REVERSED: {what}"));
        self.failures += 1;
        self.first_failure.get_or_insert(what);
    }

    fn finish(self) -> Result<()> {
        let ending = if self.failures == 0 { "COMMIT;" } else { "-- No COMMIT, since the script is incomplete." };
        output::write(format_args!("{}\n{ending}\n", self.out));
        let Some(first) = self.first_failure else { return Ok(()) };
        let count = thousands(self.failures);
        Err(Error::halted(format!("the script is incomplete, with {count} marked NOT REVERSED. The first is {first}")))
    }
}
