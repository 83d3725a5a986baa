//! The query that exports a journal with the contents of its LOBs, which no outfile has.

use super::cl::Start;
use super::quote::string;
use crate::name::ObjectName;

/// Its lines.
pub fn query(journal: Option<ObjectName>, start: Start) -> [String; 5] {
    let journal = match journal.filter(ObjectName::is_plain) {
        Some(journal) => format!("{}, {}", string(journal.library), string(journal.name)),
        None => "'LIBRARY', 'JOURNAL'".to_owned(),
    };
    let receiver = match start.receiver() {
        Some(ObjectName { library, name, .. }) => {
            format!("STARTING_RECEIVER_LIBRARY => {}, STARTING_RECEIVER_NAME => {}", string(library), string(name))
        }
        None => "STARTING_RECEIVER_NAME => '*CURCHAIN'".to_owned(),
    };
    let from = start.sequence().map(|sequence| format!(", STARTING_SEQUENCE => {sequence}")).unwrap_or_default();
    [
        "SELECT ENTRY_TIMESTAMP, SEQUENCE_NUMBER, JOURNAL_CODE, JOURNAL_ENTRY_TYPE, COUNT_OR_RRN, COMMIT_CYCLE, OBJECT,"
            .to_owned(),
        "INDICATOR_FLAG, IGNORE_ON_APPLY, MINIMIZED_ENTRY_DATA, MINIMIZED_ON_FIELD_BOUNDARY, RECEIVER_NAME,".to_owned(),
        "RECEIVER_LIBRARY, JOB_NUMBER, JOB_USER, JOB_NAME, PROGRAM_NAME, NULL_VALUE_INDICATORS, ENTRY_DATA".to_owned(),
        format!("FROM TABLE(QSYS2.DISPLAY_JOURNAL({journal}, JOURNAL_CODES => 'R,C,F,D,E,J',"),
        format!("{receiver}{from})) AS J"),
    ]
}
