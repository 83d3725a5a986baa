//! Views, partial indexes and dates, which must get in the way of nothing and be right in the end.

use jrnsync::demo::writer::Table;

use super::bench::Bench;
use super::trial::Checked;
use crate::simulation::tables::Member;

/// The table's map with all three. Its date comes, changes and goes with the length of the journal.
pub fn dress(name: &str, table: &Table, entries: usize) -> String {
    let views = format!(
        r#"views = [{{ name = "{name}_V", where = "CODE < '0'" }},
                    {{ name = "{name}_J", joins = [{{ table = "SIM/HEADS", on = "T1.ID = T2.ID" }}], columns = ["T2.CODE"] }}]
           indexes = [{{ columns = ["CODE", "ID DESC"], where = "CODE > 'a'", unique = true }}]"#
    );
    let date = ["", ", date = 'cyyddd'", ", date = 'yymmdd'"][entries % 3];
    table.with(&views).map().replacen(r#"type = "integer""#, &format!(r#"type = "integer"{date}"#), 1)
}

/// In EBCDIC, letters come before digits.
pub fn judge(bench: &Bench, Member { name, .. }: &Member) -> Checked {
    let rows = |from: &str| {
        bench.try_query(&format!(
            "SELECT (to_jsonb(t) - '{{_rrn,id_date,head}}'::text[])::text FROM ({from}) t ORDER BY 1"
        ))
    };
    for (view, query) in [
        (format!("TABLE sim.{name}_v"), format!("SELECT * FROM sim.{name} WHERE code !~ '^[0-9]'")),
        (format!("TABLE sim.{name}_j"), format!("SELECT h.code FROM sim.{name} JOIN sim.heads h USING (id)")),
    ] {
        let (shown, expected) = (rows(&view)?, rows(&query)?);
        if shown != expected {
            return Err(format!("{view} shows {shown:?}, and not {expected:?}"));
        }
    }
    Ok(())
}
