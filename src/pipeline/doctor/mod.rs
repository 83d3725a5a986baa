//! The source's side of `doctor`: extracts, and a live host.

mod extracts;
mod host;

pub use extracts::ExtractCheck;
pub use host::check_host;

use crate::finding::shell_word;
use crate::name::ObjectName;

fn write_map(table: ObjectName) -> String {
    format!("jrnsync map DEFINITION --library {} --out NEW_FOLDER", shell_word(table.library))
}
