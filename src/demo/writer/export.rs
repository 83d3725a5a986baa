//! Entries as the lines of a CSV export of `DISPLAY_JOURNAL`.

use std::io::{self, Write};

use super::entry::{Entry, RECEIVER_LIBRARY, receiver_name};

pub const HEADER: &str = "ENTRY_TIMESTAMP,SEQUENCE_NUMBER,JOURNAL_CODE,JOURNAL_ENTRY_TYPE,COUNT_OR_RRN,COMMIT_CYCLE,\
    OBJECT,INDICATOR_FLAG,IGNORE_ON_APPLY,MINIMIZED_ENTRY_DATA,MINIMIZED_ON_FIELD_BOUNDARY,RECEIVER_NAME,\
    RECEIVER_LIBRARY,JOB_NUMBER,NULL_VALUE_INDICATORS,ENTRY_DATA\n";

pub fn put(out: &mut Vec<u8>, entry: &Entry) -> io::Result<()> {
    let Entry { sequence, time, rrn, cycle, flag, nulls, .. } = entry;
    let (code, kind) = entry.code_and_type();
    let [file, library, member] = entry.object();
    let object = format!("{file:10}{library:10}{member}").trim_end().replace('"', "\"\"");
    let [ignored, minimized, by_field] =
        [entry.ignore_on_apply, entry.minimized > 0, entry.minimized == 2].map(u8::from);
    let (time, receiver) = (time.strftime("%Y-%m-%d %H:%M:%S%.6f"), receiver_name(entry.receiver));
    writeln!(
        out,
        "{time},{sequence},{code},{kind},{rrn},{},\"{object}\",{flag},{ignored},{minimized},{by_field},{receiver},\
         {RECEIVER_LIBRARY},{:06},{nulls},{}{}",
        cycle.id,
        cycle.job.number,
        hex::encode_upper(&entry.data),
        hex::encode_upper(&entry.contents),
    )
}
