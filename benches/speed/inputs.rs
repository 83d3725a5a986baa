//! Reading and decoding each format with no database, and the order entry as real sites have it.

use std::fs;
use std::time::Instant;

use jrnsync::demo::writer::{Format, Outfile, Slot, Value};

use crate::comparisons::orders;
use crate::extracts::Extracts;
use crate::lab::Lab;
use crate::limits::memory_row;
use crate::report::{Report, Section, median, seconds, thousands};
use crate::workloads::{self, Workload};
use crate::{Case, Result};

pub const CASES: &[Case] = &[
    ("decoding", decoding),
    ("site-own-types", |lab, report| {
        Site { before: OWN_TYPES, ..Site::new("into tables with their own types") }.run(lab, report, &orders(lab), 0)
    }),
    ("site-no-statistics", |lab, report| {
        Site { after: "", ..Site::new("into tables with no statistics") }.run(lab, report, &orders(lab), 0)
    }),
    ("site-ordered", |lab, report| {
        Site { after: TRIGGER, ..Site::new("in order, under a trigger") }.run(lab, report, &orders(lab), 0)
    }),
    ("site-repairs", |lab, report| repairs(lab, report, "with every insert a repair", "ANALYZE")),
    ("site-ordered-repairs", |lab, report| repairs(lab, report, "in order, with every insert a repair", TRIGGER)),
    ("site-invalid-values", invalid_values),
    ("site-csv", |lab, report| {
        Site { format: Some(Format::Csv), ..Site::new("from CSV") }.run(lab, report, &orders(lab), 0)
    }),
    ("site-wide-slots", |lab, report| {
        let site = Site { format: Some(wide_slots()), ..Site::new("from 5,059-byte records: a file of gigabytes") };
        site.run(lab, report, &orders(lab), 0)
    }),
    ("site-columns", |lab, report| Site::new("").run(lab, report, &workloads::wide(1500, lab.sized(5_000)), 0)),
];

const DECODING: Section = Section {
    title: "Reading and decoding, with no database",
    columns: &["Order entry as", "Size", "Time", "MB a second", "Entries a second"],
};

const OWN_TYPES: &str = "
    CREATE SCHEMA shop;
    CREATE TABLE shop.lines (ordno bigint, lineno integer, item varchar(15), qty numeric(7), price numeric, due date,
                             note varchar(30), PRIMARY KEY (ordno, lineno));
    CREATE TABLE shop.stock (item char(15) PRIMARY KEY, descr varchar(30), onhand bigint, cost numeric, moved date)";
/// The trigger puts its table in journal order, and the foreign key the other one.
const TRIGGER: &str = "
    ALTER TABLE shop.lines ADD FOREIGN KEY (item) REFERENCES shop.stock;
    CREATE TRIGGER quiet BEFORE UPDATE ON shop.stock FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();
    ANALYZE";

/// `*TYPE5` with `NULLINDLEN(500)` and `ENTDTALEN(4000)`, both with a length.
fn wide_slots() -> Format {
    Outfile::new(5).nulls(Slot::Varying(500)).data(Slot::Varying(4000)).into()
}

/// Both passes, the grouping by cycle and the folding.
fn decoding(lab: &Lab, report: &mut Report) -> Result<()> {
    let workload = workloads::order_entry(lab.sized(20_000));
    let formats = [
        ("`*TYPE5`, 699-byte records", "changes", None),
        ("`*TYPE5`, 5,059-byte records", "changes", Some(wide_slots())),
        ("`*TYPE5`, 699-byte records, gzipped", "changes.gz", None),
        ("`*TYPE1`", "changes", Some(Outfile::new(1).data(Slot::Fixed(130)).into())),
        ("CSV", "changes.csv", Some(Format::Csv)),
    ];
    for (title, name, format) in formats {
        let mut extracts = Extracts::new(&workload.tables)?;
        extracts.format = format.unwrap_or(extracts.format);
        let path = extracts.of(name, (workload.changes)())?;
        let (mut times, mut entries) = (Vec::new(), 0);
        for _ in 0..lab.runs {
            let started = Instant::now();
            entries = jrnsync::decode_and_discard(&path, &extracts.maps())?;
            times.push(started.elapsed().as_secs_f64());
        }
        let (time, megabytes) = (median(times), fs::metadata(&path)?.len() as f64 / 1e6);
        let [size, speed, rate] = [megabytes, megabytes / time, entries as f64 / time].map(|n| thousands(n as u32));
        report.row(DECODING, &[title, &format!("{size} MB"), &seconds(time), &speed, &rate]);
    }
    Ok(())
}

fn repairs(lab: &Lab, report: &mut Report, title: &str, setup: &str) -> Result<()> {
    let count = lab.sized(10_000);
    let after =
        format!("INSERT INTO shop.lines SELECT n / 5, n % 5 FROM generate_series(0, {count} * 5 - 1) n; {setup}");
    Site { after: &after, ..Site::new(title) }.run(lab, report, &workloads::order_entry(count), count * 5)
}

fn invalid_values(lab: &Lab, report: &mut Report) -> Result<()> {
    let count = lab.sized(200_000);
    let blanked = |number| {
        let mut row = workloads::line(number, 0);
        row[3..6].fill(Value::Raw(Vec::new()));
        workloads::Change::insert(0, number + 1, row)
    };
    let workload = Workload { changes: workloads::grouped(0..count, 10, blanked), ..workloads::inserts(count) };
    Site::new("with three invalid values each").run(lab, report, &workload, count * 3)
}

struct Site<'a> {
    title: &'a str,
    /// SQL for the replica, before and after it gets its first rows.
    before: &'a str,
    after: &'a str,
    format: Option<Format>,
}

impl<'a> Site<'a> {
    fn new(title: &'a str) -> Self {
        Self { title, before: "", after: "VACUUM ANALYZE", format: None }
    }

    fn run(&self, lab: &Lab, report: &mut Report, workload: &Workload, faults: u32) -> Result<()> {
        let (mut extracts, replica) = (Extracts::new(&workload.tables)?, lab.empty(&lab.replica)?);
        replica.sql(self.before)?;
        let seed = extracts.of("seed", (workload.seed)())?;
        replica.catch_up(&extracts, &seed)?;
        replica.sql(&format!("{}; CHECKPOINT", self.after))?;
        extracts.format = self.format.unwrap_or(extracts.format);
        let changes = extracts.of("changes", (workload.changes)())?;
        let usage = replica.catch_up(&extracts, &changes)?;

        replica.confirm("SELECT count(*) FROM jrnsync.faults", faults)?;
        let all = (workload.seed)().chain((workload.changes)()).flatten();
        let rows = all.filter(|change| change.table == 0 && change.before.is_none()).count();
        replica.confirm(&format!("SELECT count(*) FROM {}", workload.tables[0].name), rows)?;
        memory_row(report, [&workload.title, self.title].join(", ").trim_end_matches(", "), usage);
        Ok(())
    }
}
