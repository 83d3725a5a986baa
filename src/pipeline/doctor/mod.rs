//! The source's side of `doctor`: extracts, and a live host.

mod extracts;
mod host;

pub use extracts::ExtractCheck;
pub use host::check_host;

use crate::finding::shell_word;
use crate::name::ObjectName;

/// The name for a CL command or, if it is unknown or could not stand in one, the words for the operator to replace.
fn in_cl(name: Option<ObjectName>, stand_in: &str) -> String {
    name.filter(ObjectName::is_plain).map_or(stand_in.to_owned(), String::from)
}

fn change_journal(journal: Option<ObjectName>, options: &str) -> String {
    format!("CHGJRN JRN({}) {options}", in_cl(journal, "LIBRARY/JOURNAL"))
}

fn stop_minimizing(journal: Option<ObjectName>) -> String {
    change_journal(journal, "JRNRCV(*GEN) MINENTDTA(*NONE)")
}

fn journal_both_images(table: ObjectName) -> String {
    format!("CHGJRNOBJ OBJ(({} *FILE)) ATR(*IMAGES) IMAGES(*BOTH)", in_cl(Some(table), "LIBRARY/FILE"))
}

fn write_map(table: ObjectName) -> String {
    format!("jrnsync map DEFINITION --library {} --out NEW_FOLDER", shell_word(table.library))
}
