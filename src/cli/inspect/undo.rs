//! `jrnsync inspect --undo`

use super::write_piece;
use crate::cli::output::{self, printable, thousands};
use crate::error::{Error, Result};
use crate::pipeline::inspect::{ScriptLine, undo};
use crate::schema::Maps;
use crate::source::Extract;

const INTRODUCTION: &str = "\
-- Db2 for i, SQL naming. Run it under commitment control, with autocommit off.
-- Each statement must change one row. If one changes none, that row has changed since: look at it before you commit.
";

pub fn run(extracts: Vec<Extract>, maps: &Maps, ids: &[u64]) -> Result<()> {
    let (mut out, mut first_failure, mut failures) = (INTRODUCTION.to_owned(), None, 0_u64);
    undo(extracts, maps, ids, |line| {
        match line {
            ScriptLine::Cycle(None) => {}
            ScriptLine::Cycle(Some(commit)) => {
                let title = format!("Cycle {}, committed at {} by job {}", commit.cycle, commit.time, commit.job);
                out.extend(["\n-- ", &printable(&title)]);
            }
            ScriptLine::Statement(statement) => out.push_str(&statement),
            ScriptLine::NotReversed(what) => {
                out.extend(["-- NOT REVERSED: ", &printable(&what)]);
                failures += 1;
                first_failure.get_or_insert(what);
            }
        }
        out.push('\n');
        write_piece(&mut out);
    })?;
    let ending = if failures == 0 { "COMMIT;" } else { "-- No COMMIT, since the script is incomplete." };
    output::write(format_args!("{out}\n{ending}\n"));
    let Some(first) = first_failure else { return Ok(()) };
    let count = thousands(failures);
    Err(Error::halted(format!("the script is incomplete, with {count} marked NOT REVERSED. The first is {first}")))
}
