//! Runs each kind of query that jrnsync depends on, and holds the answers against what it assumes. Nothing is written.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Serialize;

use super::chain::Chain;
use super::entries::Span;
use super::host::Host;
use super::login::Server;
use super::range_hashes::hashes_as_assumed;
use super::row;
use super::slices::{self, Length, LongValue};
use super::table::TableCopy;
use super::transport::Binary;
use crate::error::{Error, Result};
use crate::journal::{Entry, Minimized};
use crate::name::ObjectName;
use crate::schema::{Maps, TableMap};

const DUMMY: &str = "SYSIBM.SYSDUMMY1";
/// For a query that every poll makes.
const QUICK: Duration = Duration::from_secs(1);
const RECENT_ENTRIES: u64 = 200;
const MOST_TABLES: usize = 3;
const UNCHECKABLE: [(&str, &str); 6] = [
    ("access-control", "SYSCONTROLS shows every rule, and images are not masked"),
    ("standby", "standby begins and ends with an entry"),
    ("rowid", "a ROWID cast to VARBINARY gives the record's bytes"),
    ("invalid-decimals", "HEX shows the bytes of an invalid decimal"),
    ("grouped-rows", "a grouped query counts each committed row once, or fails"),
    ("lob-entries", "the contents of LOBs follow the record in one of the known forms"),
];

#[derive(Serialize)]
pub struct Probe {
    /// A name for scripts, which stays the same when the words change.
    pub name: &'static str,
    pub assumption: String,
    #[serde(flatten)]
    pub outcome: Outcome,
    pub milliseconds: u128,
    /// Every use of a host needs it, and not just one feature.
    pub is_essential: bool,
}

/// Its words hold no value of a row.
#[derive(Serialize)]
#[serde(tag = "outcome", content = "detail", rename_all = "kebab-case")]
pub enum Outcome {
    Holds(String),
    Fails(String),
    NotChecked(String),
}

struct Prober<'a> {
    host: &'a Host,
    probes: Vec<Probe>,
}

/// `catalog` has the queries of `map`, each with what it reads.
pub async fn probe(host: &Host, journal: ObjectName, maps: &Maps, catalog: &[(&str, String)]) -> Vec<Probe> {
    let mut prober = Prober { host, probes: Vec::new() };
    let one = format!("SELECT 1 FROM {DUMMY}");
    if prober.check("sign-on", true, "the profile signs on and runs SQL", holds(host.query(&one))).await {
        prober.check("release", false, "the system tells its release", release(host)).await;
        Box::pin(prober.check_journal(journal, maps)).await;
        Box::pin(prober.check_catalog(journal, catalog)).await;
        Box::pin(prober.check_expressions()).await;
        let hashes = async { Ok(judged(hashes_as_assumed(host).await?, "a row of constants gets another hash")) };
        let assumption = "rows can be hashed, so that `verify` need not read them all";
        prober.check("range-hashes", false, assumption, Box::pin(hashes)).await;
        let assumption = "a long result comes whole, and can be left early";
        prober.check("long-result", true, assumption, Box::pin(long_result(host))).await;
        for map in maps.iter().filter(|map| !map.source.is_data_area()).take(MOST_TABLES) {
            let assumption = format!("the first row of {} can be read, and fits its map", map.source);
            prober.check("table", true, &assumption, Box::pin(first_row(host, map))).await;
        }
        if host.server() == Server::Database {
            let ended = holds(host.try_commitment_control(&one));
            prober.check("commitment-control", false, "a transaction commits and rolls back", ended).await;
        }
        for (name, assumption) in UNCHECKABLE {
            prober.check(name, false, assumption, async { Ok(Outcome::NotChecked("no query tells".into())) }).await;
        }
    }
    prober.probes
}

impl Prober<'_> {
    /// Returns whether it holds.
    async fn check(
        &mut self,
        name: &'static str,
        is_essential: bool,
        assumption: &str,
        test: impl Future<Output = Result<Outcome>>,
    ) -> bool {
        let started = Instant::now();
        let outcome = test.await.unwrap_or_else(|error| Outcome::Fails(self.host.without_names(&error)));
        let (holds, milliseconds) = (matches!(outcome, Outcome::Holds(_)), started.elapsed().as_millis());
        self.probes.push(Probe { name, assumption: assumption.to_owned(), outcome, milliseconds, is_essential });
        holds
    }

    async fn check_journal(&mut self, journal: ObjectName, maps: &Maps) {
        let (host, mut chain, mut entries) = (self.host, None, Vec::new());
        self.check("journal", true, "JOURNAL_INFO has the journal", holds(host.journal_settings(journal))).await;
        let list = holds(async { Chain::read(host, journal).await.map(|read| chain = Some(read)) });
        self.check("receivers", true, "JOURNAL_RECEIVER_INFO has its receivers", list).await;
        let Some(attached) = chain.as_ref().and_then(|chain| chain.attached().ok()).cloned() else { return };
        let poll = async {
            let started = Instant::now();
            host.journal_settings(journal).await?;
            Chain::refresh(chain, host, journal).await?;
            Ok(judged(started.elapsed() < QUICK, "they take over a second: raise --interval"))
        };
        self.check("quick-poll", false, "the queries of an idle poll are quick", poll).await;
        let from = attached.last.saturating_sub(RECENT_ENTRIES - 1).max(attached.first);
        let span = Span { journal, receiver: attached.name, from: Some(from), to: Some(attached.last) };
        let read = async {
            entries = span.read(host, RECENT_ENTRIES as usize, |_, _| false).await?;
            Ok(Outcome::Holds(format!("{} entries", entries.len())))
        };
        self.check("entries", true, "DISPLAY_JOURNAL gives entries in order", Box::pin(read)).await;
        let Some(first) = entries.first() else { return };
        let search = async {
            span.oldest_cycle(host).await?;
            let found = Span { from: None, to: None, ..span }.first_since(host, first.time).await?;
            Ok(judged(found.is_some_and(|found| found <= first.sequence), "an entry is not found by its own time"))
        };
        self.check("start", true, "DISPLAY_JOURNAL finds an entry by its time, and open cycles", search).await;
        let images = async { Ok(images(&entries, maps)) };
        self.check("images", true, "images, also minimized ones, have the layout of their maps", images).await;
        let whole = Box::pin(whole_entry(host, span, &entries));
        self.check("long-entries", false, "DISPLAY_JOURNAL can be joined to a recursive query", whole).await;
    }

    async fn check_catalog(&mut self, journal: ObjectName, catalog: &[(&str, String)]) {
        let host = self.host;
        let objects = holds(host.journaled_files(journal.library));
        self.check("view", true, "QSYS2.JOURNALED_OBJECTS can be read", objects).await;
        for (view, columns) in [
            ("SYSCOLUMNS2", super::record::Record::CATALOG_COLUMNS),
            ("SYSCONTROLS", super::access_control::COLUMNS),
            ("SYSPARTITIONSTAT", "SYSTEM_TABLE_MEMBER"),
        ] {
            let sql = format!("SELECT {columns} FROM QSYS2.{view} WHERE SYSTEM_TABLE_SCHEMA = 'QTEMP'");
            self.check("view", true, &format!("QSYS2.{view} can be read"), holds(host.query(&sql))).await;
        }
        for (facts, sql) in catalog {
            self.check("catalog", false, &format!("`map` can read the {facts}"), holds(host.query(sql))).await;
        }
    }

    async fn check_expressions(&mut self) {
        let (host, binary) = (self.host, self.host.binary());
        let slice = |value: &str| slices::select(binary, value, 1);
        let (function, lob) = if binary == Binary::AsBytes { ("VARBINARY", "BLOB") } else { ("HEX", "CLOB") };
        let [ebcdic, unicode] = [37, 1208].map(|ccsid| format!("{function}(CAST('A1' AS CHAR(3) CCSID {ccsid}))"));
        for (name, is_essential, assumption, expression, expected) in [
            ("substring", true, "SUBSTRING does not pad", slice("BLOB(BX'C1C2')"), "C1C2"),
            ("text-bytes", true, "EBCDIC text is selected unconverted", ebcdic.clone(), "C1F140"),
            ("text-bytes", true, "UTF-8 text is selected unconverted", unicode, "413120"),
            ("decimal-bytes", true, "HEX shows a decimal's bytes", "HEX(CAST(-125 AS DECIMAL(3)))".into(), "125D"),
            (
                "wide-rows",
                false,
                "a wide row can be selected as LOBs",
                format!("CAST({ebcdic} AS {lob}(16000))"),
                "C1F140",
            ),
            (
                "clob-bytes",
                false,
                "BLOB leaves a CLOB unconverted",
                slice("BLOB(CAST('A1' AS CLOB(9) CCSID 1208))"),
                "4131",
            ),
            (
                "clob-bytes",
                false,
                "BLOB leaves a DBCLOB unconverted",
                slice("BLOB(CAST('A' AS DBCLOB(9) CCSID 1200))"),
                "0041",
            ),
            (
                "xml",
                false,
                "XML comes as UTF-8",
                slice("XMLSERIALIZE(XMLPARSE(DOCUMENT '<a/>') AS BLOB(2G))"),
                "3C612F3E",
            ),
        ] {
            let test = async {
                let rows = host.query(&format!("SELECT {expression} AS PROBE FROM {DUMMY}")).await?;
                let found = rows.first().map(|row| row::bytes(row.value("PROBE")?)).transpose()?.flatten();
                let found =
                    found.map_or_else(|| "NULL".to_owned(), |bytes| hex::encode_upper(&bytes[..bytes.len().min(16)]));
                Ok(judged(found == expected, &format!("{expression} gives {found}, and not {expected}")))
            };
            self.check(name, is_essential, assumption, test).await;
        }
    }
}

async fn holds<T>(query: impl Future<Output = Result<T>>) -> Result<Outcome> {
    query.await.map(|_| Outcome::Holds(String::new()))
}

fn judged(holds: bool, otherwise: &str) -> Outcome {
    if holds { Outcome::Holds(String::new()) } else { Outcome::Fails(otherwise.to_owned()) }
}

async fn release(host: &Host) -> Result<Outcome> {
    let rows = host.query("SELECT OS_VERSION, OS_RELEASE FROM SYSIBMADM.ENV_SYS_INFO").await?;
    let part = |column| rows.first().and_then(|row| row.get(column)?.trim().parse::<u16>().ok()).unwrap_or(0);
    Ok(Outcome::Holds(format!("{}.{}", part("OS_VERSION"), part("OS_RELEASE"))))
}

fn images(entries: &[Entry], maps: &Maps) -> Outcome {
    // Images from before an ALTER have another layout.
    let since_alter = entries.rsplit(Entry::is_alter).next().unwrap_or_default();
    let images = since_alter.iter().filter(|entry| entry.has_image() && entry.minimized != Minimized::File);
    let mapped =
        images.filter_map(|entry| Some((entry, maps.get(&entry.table).filter(|map| map.first_lob().is_none())?)));
    match mapped.clone().find(|(entry, map)| !map.fits(entry.data.len(), entry.padded)) {
        Some((Entry { sequence, table, data, .. }, map)) => Outcome::Fails(format!(
            "entry {sequence} of {table} has {} bytes, and its map describes {}",
            data.len(),
            map.width()
        )),
        None => match mapped.count() {
            0 => Outcome::NotChecked(format!("the last {RECENT_ENTRIES} entries have no image of a mapped table")),
            count => Outcome::Holds(format!("{count} images")),
        },
    }
}

/// Several blocks, so that fetches are sent ahead, and some go past the end.
async fn long_result(host: &Host) -> Result<Outcome> {
    const ROWS: usize = 3000;
    let sql = format!(
        "WITH SLICES (SLICE_START) AS (SELECT 1 FROM {DUMMY} UNION ALL SELECT SLICE_START + 1 FROM SLICES WHERE \
         SLICE_START < {ROWS}) SELECT VARCHAR(SLICE_START) AS N, '{}' AS FILLER FROM {DUMMY}, SLICES",
        "AB1".repeat(333)
    );
    let mut cursor = host.cursor(&[], &sql, 1000).await?;
    cursor.next().await?;
    cursor.close().await?;
    let count = host.query(&sql).await?.len();
    host.query(&format!("SELECT 1 FROM {DUMMY}")).await?;
    Ok(judged(count == ROWS, &format!("{count} of {ROWS} rows came")))
}

async fn whole_entry(host: &Host, span: Span, entries: &[Entry]) -> Result<Outcome> {
    let Some(entry) = entries.iter().find(|entry| !entry.data.is_empty() && !entry.padded) else {
        return Ok(Outcome::NotChecked("no recent entry has data".into()));
    };
    let (table, condition) = span.only(entry.sequence);
    let data = LongValue { host, setup: &[], value: "ENTRY_DATA", table: &table, condition: &condition };
    let whole = if let Length::Bytes(length) = data.length().await? { data.read(length).await? } else { None };
    Ok(judged(
        whole.is_some_and(|whole| whole.len() == entry.data.len()),
        "an entry's data has another length when read so",
    ))
}

async fn first_row(host: &Host, map: &Arc<TableMap>) -> Result<Outcome> {
    // The message may show a value, so only its SQLSTATE is kept.
    let hidden = |error: Error| {
        let state = error.to_string().split_once("(SQLSTATE ").and_then(|(_, rest)| rest.get(..5).map(str::to_owned));
        let state = state.map(|state| format!(" (SQLSTATE {state})")).unwrap_or_default();
        Error::halted(format!("the row cannot be read{state}; `jrnsync verify` gives the cause"))
    };
    let mut copy = TableCopy::check_layout(host.clone(), map.clone()).await?;
    Ok(match copy.read(&mut Vec::new(), &mut Vec::new()).await.map_err(hidden)? {
        true => Outcome::Holds(String::new()),
        false => Outcome::NotChecked("it is empty".into()),
    })
}
