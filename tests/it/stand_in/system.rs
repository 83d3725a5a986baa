//! The scripted IBM i: its journal, its views, what goes wrong, and what it was asked.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use jiff::civil::DateTime;

use super::datum::{Datum, timestamp};
use super::fault::{Change, Fault};
use super::result::ResultSet;
use super::select::{Failure, Fields, Select, cut, slice_starts, split, unquote};
use super::writer::{Entry, Format};
use super::{JOURNAL, PASSWORD, Transport, USER, tables};

#[derive(Default)]
pub struct System {
    /// QPWDLVL, which is 3 at first.
    pub password_level: u8,
    /// In place of [`USER`].
    pub user: Option<&'static str>,
    /// In place of [`PASSWORD`], which is too long for the levels 0 and 1.
    pub password: Option<String>,
    /// What a host server answers to a sign-on, whatever the password.
    pub sign_on_code: Option<u32>,
    /// In place of a random one, so that a sign-on can be replayed.
    pub seed: Option<u64>,
    /// A round trip: no reply leaves sooner than this after its request arrived.
    pub delay: Duration,
    /// A query's text is evaluated once, and later changes do not show in it.
    pub keeps_results: bool,
    pub sign_ons: usize,
    pub commits: usize,
    pub rollbacks: usize,
    pub statements: Vec<String>,
    /// Of the results of queries that read a table, less their extra rows.
    pub table_rows_sent: usize,
    /// Those of them that a host server ran with autocommit off.
    pub under_commitment: Vec<String>,
    /// A statement with this text changes no row, and any other one.
    pub finds_no_row: Option<&'static str>,
    /// What a host server's commit makes of the system.
    pub at_commit: Option<fn(&mut System)>,
    /// Queries that got no `sqlclose`, or a host server's cursors that were left open.
    pub open_queries: usize,
    /// The most JDBC statements that one connection has had open.
    pub most_open_statements: usize,
    /// Mapepire answers, and cannot reach the host servers. A host server closes each connection.
    pub database_is_down: bool,
    /// If it is not `*ACTIVE`.
    pub journal_state: Option<&'static str>,
    pub journal_caches: bool,
    /// Receivers' statuses, by number, other than `ATTACHED` and `ONLINE`.
    pub statuses: HashMap<u32, &'static str>,
    /// While set, the list of receivers stays as it is.
    frozen_list: Option<Vec<Fields>>,
    /// Each entry, with its OBJECT column.
    receivers: BTreeMap<u32, Vec<(Entry, String)>>,
    open_cycles: HashMap<u64, BTreeSet<u32>>,
    pub(super) views: HashMap<String, Vec<Fields>>,
    pub(super) first_members: HashMap<String, String>,
    /// The metadata of `SELECT *`, by file.
    pub(super) headings: HashMap<String, Vec<tables::Column>>,
    /// By SQL and alias.
    pub(super) kept_results: HashMap<(String, Option<String>), Arc<ResultSet>>,
    pub(super) faults: Vec<(String, Fault)>,
    pub(super) changes: Vec<(&'static str, Change)>,
    pub(super) transport: Transport,
}

impl System {
    pub(super) fn new(transport: Transport) -> Self {
        Self { password_level: 3, transport, ..Self::default() }
    }

    pub fn user(&self) -> &str {
        self.user.unwrap_or(USER)
    }

    pub fn password(&self) -> &str {
        self.password.as_deref().unwrap_or(PASSWORD)
    }

    /// Adds entries to the journal, and with them their receivers.
    pub fn append(&mut self, entries: &[Entry]) {
        let export = tempfile::NamedTempFile::new().unwrap();
        Format::Csv.write(&export, entries).unwrap();
        for (entry, line) in entries.iter().zip(csv::Reader::from_reader(export).deserialize()) {
            let mut line: HashMap<String, String> = line.unwrap();
            self.receivers.entry(entry.receiver).or_default().push((entry.clone(), line.remove("OBJECT").unwrap()));
            if matches!(entry.kind, "C CM" | "C RB") {
                self.open_cycles.remove(&entry.cycle.id);
            } else if entry.cycle.id != 0 {
                self.open_cycles.entry(entry.cycle.id).or_default().insert(entry.receiver);
            }
        }
    }

    pub fn delete_receiver(&mut self, number: u32) {
        self.receivers.remove(&number);
    }

    /// Makes the list of receivers stale from now on, or fresh again.
    pub fn freeze_list(&mut self, frozen: bool) {
        self.frozen_list = frozen.then(|| self.receiver_list());
    }

    /// Adds a row to a view such as `QSYS2.SYSCOLUMNS2`. An empty value is NULL.
    pub fn add_to_view(&mut self, view: &str, row: &[(&str, &str)]) {
        self.views.entry(view.to_owned()).or_default().push(fields(row));
    }

    /// Adds a row of any types to a view.
    pub fn add_values(&mut self, view: &str, row: &[(&str, Datum)]) {
        let row = row.iter().map(|(name, datum)| ((*name).to_owned(), datum.clone()));
        self.views.entry(view.to_owned()).or_default().push(row.collect());
    }

    /// With its type, length, decimal positions and value as text.
    pub fn add_data_area(&mut self, area: &str, described: [&str; 4], bytes: &[u8]) {
        let (library, name) = area.split_once('/').unwrap();
        let columns = ["DATA_AREA_TYPE", "LENGTH", "DECIMAL_POSITIONS", "DATA_AREA_VALUE"].into_iter().zip(described);
        let mut row =
            fields(&columns.chain([("DATA_AREA_LIBRARY", library), ("DATA_AREA_NAME", name)]).collect::<Vec<_>>());
        row.extend(fields(&[("TEXT_DESCRIPTION", ""), ("SQL_SEQUENCE", "NO")]));
        row.insert("DATA_AREA_BINARY_VALUE".into(), Datum::Bytes(bytes.to_vec()));
        self.views.entry("QSYS2.DATA_AREA_INFO".to_owned()).or_default().push(row);
    }

    pub(super) fn select(&self, sql: &str, alias: Option<&str>) -> Result<Vec<Vec<Datum>>, Failure> {
        let (starts, sql) = slice_starts(sql);
        let (first, more) = cut(sql, " UNION ALL ");
        let select = Select::parse(first);
        let from = select.from.trim_end_matches(", SLICES");
        let mut rows = if let Some(call) = from.strip_prefix("TABLE(QSYS2.DISPLAY_JOURNAL(") {
            select.run(self.display_journal(call.trim_end_matches(")) J"))?.map(entry_fields), &starts)?
        } else {
            let name = from.trim_end_matches(" T");
            select.run(self.view(alias.filter(|_| name.starts_with("QTEMP.")).unwrap_or(name))?.into_iter(), &starts)?
        };
        if let Some(more) = more {
            rows.extend(self.select(more, alias)?);
        }
        Ok(rows)
    }

    pub(super) fn view(&self, name: &str) -> Result<Vec<Fields>, Failure> {
        match name {
            "QSYS2.JOURNAL_RECEIVER_INFO" => Ok(self.frozen_list.clone().unwrap_or_else(|| self.receiver_list())),
            "QSYS2.JOURNAL_INFO" => Ok(self.journal_info()),
            "QSYS2.DATA_AREA_INFO" | "QSYS2.SYSCOLUMNS2" | "QSYS2.SYSCONTROLS" | "QSYS2.SYSPARTITIONSTAT" => {
                Ok(self.views.get(name).cloned().unwrap_or_default())
            }
            "SYSIBM.SYSDUMMY1" => {
                let last = self.receivers.values().flatten().next_back();
                let now = last.map_or(DateTime::default(), |(entry, _)| entry.time);
                Ok(vec![fields(&[("CURRENT TIMESTAMP", &timestamp(now))]).into_iter().chain(constants()).collect()])
            }
            "SYSIBMADM.ENV_SYS_INFO" => Ok(vec![fields(&[("OS_VERSION", "7"), ("OS_RELEASE", "5")])]),
            _ => self.views.get(name).cloned().ok_or_else(|| Failure::sql("42704", &format!("{name} not found."))),
        }
    }

    /// A row that the test has added overrides these columns.
    fn journal_info(&self) -> Vec<Fields> {
        let (library, journal) = JOURNAL.split_once('/').unwrap();
        let mut row = fields(&[
            ("JOURNAL_LIBRARY", library),
            ("JOURNAL_NAME", journal),
            ("JOURNAL_STATE", self.journal_state.unwrap_or("*ACTIVE")),
            ("JOURNAL_CACHE", if self.journal_caches { "YES" } else { "NO" }),
            ("MINIMIZE_ESD_FOR_FILES", "NO"),
            ("DELETE_RECEIVER_OPTION", "NO"),
            ("MANAGE_RECEIVER_OPTION", "SYSTEM"),
        ]);
        row.extend(
            self.views.get("QSYS2.JOURNAL_INFO").into_iter().flatten().flatten().map(|(a, b)| (a.clone(), b.clone())),
        );
        vec![row]
    }

    /// Newest first, since the real view promises no order.
    fn receiver_list(&self) -> Vec<Fields> {
        let (library, journal) = JOURNAL.split_once('/').unwrap();
        let row = |(&number, entries): (&u32, &Vec<(Entry, String)>)| {
            let (first, last) = (&entries[0].0, &entries[entries.len() - 1].0);
            let attached = self.receivers.keys().next_back() == Some(&number);
            let unless = |absent: bool, text: String| if absent { String::new() } else { text };
            let pending = self.open_cycles.values().any(|receivers| receivers.contains(&number));
            fields(&[
                ("JOURNAL_LIBRARY", library),
                ("JOURNAL_NAME", journal),
                ("JOURNAL_RECEIVER_LIBRARY", library),
                ("JOURNAL_RECEIVER_NAME", &receiver_name(number)),
                ("STATUS", self.statuses.get(&number).unwrap_or(if attached { &"ATTACHED" } else { &"ONLINE" })),
                ("FIRST_SEQUENCE_NUMBER", &first.sequence.to_string()),
                ("LAST_SEQUENCE_NUMBER", &last.sequence.to_string()),
                ("ATTACH_TIMESTAMP", &timestamp(first.time)),
                ("DETACH_TIMESTAMP", &unless(attached, timestamp(last.time))),
                ("PREVIOUS_JOURNAL_RECEIVER_LIBRARY", &unless(number == 1, library.to_owned())),
                ("PREVIOUS_JOURNAL_RECEIVER", &unless(number == 1, receiver_name(number - 1))),
                ("NEXT_JOURNAL_RECEIVER_LIBRARY", &unless(attached, library.to_owned())),
                ("NEXT_JOURNAL_RECEIVER", &unless(attached, receiver_name(number + 1))),
                ("PENDING_TRANSACTIONS", if pending { "YES" } else { "NO" }),
            ])
        };
        self.receivers.iter().rev().map(row).collect()
    }

    fn display_journal(&self, arguments: &str) -> Result<impl Iterator<Item = &(Entry, String)>, Failure> {
        let named = split(arguments, ",").into_iter().filter_map(|argument| argument.split_once(" => "));
        let named: HashMap<_, _> = named.collect();
        let argument = |name: &str| named.get(name).map(|value| unquote(value));
        let wanted = argument("STARTING_RECEIVER_NAME");
        let is_wanted = |number| wanted.as_ref().is_none_or(|name| *name == receiver_name(number));
        let receiver = self.receivers.iter().rfind(|(number, _)| is_wanted(**number));
        let (_, entries) = receiver.ok_or(Failure::sql("38501", "Object in library JRNLIB not found."))?;
        let index = |name, default| match argument(name) {
            None => Ok(default),
            Some(number) => entries
                .binary_search_by_key(&number.parse().unwrap(), |(entry, _)| entry.sequence)
                .map_err(|_| Failure::sql("38501", "STARTING_SEQUENCE OR ENDING_SEQUENCE NOT FOUND")),
        };
        let range = entries.get(index("STARTING_SEQUENCE", 0)?..=index("ENDING_SEQUENCE", entries.len() - 1)?);
        let since = argument("STARTING_TIMESTAMP").map(|call| call.split('\'').nth(1).unwrap().parse().unwrap());
        let codes = argument("JOURNAL_CODES");
        let range = range.ok_or(Failure::sql("38501", "FROM and TO values not valid."))?.iter();
        Ok(range
            .skip_while(move |(entry, _)| Some(entry.time) < since)
            .filter(move |(entry, _)| codes.as_ref().is_none_or(|codes| codes.contains(&entry.kind[..1]))))
    }
}

fn entry_fields((entry, object): &(Entry, String)) -> Fields {
    let switch = |on: bool| if on { "1" } else { "0" };
    let job = entry.cycle.job;
    let mut row = fields(&[
        ("SEQUENCE_NUMBER", &entry.sequence.to_string()),
        ("JOURNAL_CODE", &entry.kind[..1]),
        ("JOURNAL_ENTRY_TYPE", &entry.kind[2..]),
        ("ENTRY_TIMESTAMP", &timestamp(entry.time)),
        ("COUNT_OR_RRN", &entry.rrn.to_string()),
        ("COMMIT_CYCLE", &entry.cycle.id.to_string()),
        ("OBJECT", object),
        ("INDICATOR_FLAG", &entry.flag.to_string()),
        ("IGNORE_ON_APPLY", switch(entry.ignore_on_apply)),
        ("MINIMIZED_ENTRY_DATA", switch(entry.minimized > 0)),
        ("MINIMIZED_ON_FIELD_BOUNDARY", switch(entry.minimized == 2)),
        ("JOB_NUMBER", &format!("{:06}", job.number)),
        ("JOB_USER", job.user),
        ("JOB_NAME", job.name),
        ("PROGRAM_NAME", job.program),
        ("NULL_VALUE_INDICATORS", &entry.nulls),
    ]);
    let data = [&entry.data[..], &entry.contents].concat();
    row.insert("ENTRY_DATA".into(), if data.is_empty() { Datum::Null } else { Datum::Blob(data.into()) });
    row
}

fn fields(row: &[(&str, &str)]) -> Fields {
    let datum = |value: &str| if value.is_empty() { Datum::Null } else { Datum::text(value) };
    row.iter().map(|&(name, value)| (name.to_owned(), datum(value))).collect()
}

/// The evaluator knows no CCSID and no decimals, so it is told the constants of `doctor`.
fn constants() -> Fields {
    let constants = [
        ("BLOB(BX'C1C2')", Datum::Blob([0xC1, 0xC2].into())),
        ("CAST('A1' AS CHAR(3) CCSID 37)", Datum::Bytes(vec![0xC1, 0xF1, 0x40])),
        ("CAST('A1' AS CHAR(3) CCSID 1208)", Datum::Bytes(b"A1 ".into())),
        ("CAST(-125 AS DECIMAL(3))", Datum::Bytes(vec![0x12, 0x5D])),
        ("CAST('A1' AS CLOB(9) CCSID 1208)", Datum::Clob((*b"A1").into())),
        ("CAST('A' AS DBCLOB(9) CCSID 1200)", Datum::Clob((*b"\0A").into())),
        ("CAST(NULL AS DATE)", Datum::Null),
        ("TIMESTAMP('2024-12-31-23.59.00.123456')", Datum::text("2024-12-31-23.59.00.123456")),
        ("XMLPARSE(DOCUMENT '<a/>')", Datum::Xml((*b"<a/>").into())),
    ];
    constants.into_iter().map(|(expression, value)| (expression.to_owned(), value)).collect()
}

fn receiver_name(number: u32) -> String {
    format!("RCV{number:04}")
}
