//! A replica of the model's library, the `sync` that keeps it, and the judge of what that claims.

use std::collections::BTreeMap;
use std::fs;

use jrnsync::demo::writer::Format;
use serde_json::Value;

use super::file::{LIBRARY, shown};
use super::source::Source;
use crate::stand_in::JOURNAL;
use crate::support::{Folder, Jrnsync, Replica, Sync, comes_true, jrnsync};

pub struct Site {
    pub source: Source,
    pub replica: Replica<'static>,
    /// With files alone, the watched folder.
    pub folder: Option<Folder>,
    pub flags: Vec<String>,
    pub sync: Option<Sync>,
    /// Of the processes that have ended.
    log: String,
    delivered: usize,
}

impl Site {
    pub fn new(source: Source, folder: Option<Folder>, flags: &[&str]) -> Self {
        let flags = flags.iter().map(|&flag| flag.to_owned()).collect();
        Self { source, replica: Replica::new(), folder, flags, sync: None, log: String::new(), delivered: 0 }
    }

    pub fn command(&self, words: &[&str]) -> Jrnsync {
        jrnsync(words).args(["--target", &self.replica.url()])
    }

    pub fn sync_command(&self) -> Jrnsync {
        let command = self.command(&["sync", "--library", LIBRARY, "--interval", "40ms"]).args(&self.flags);
        match &self.folder {
            Some(folder) => command.args(["--watch", folder.path(), "--journal", JOURNAL]),
            None => self.source.host.used_by(command),
        }
    }

    pub fn kill(&mut self) {
        self.log = self.log();
        self.sync = None;
    }

    pub fn restart(&mut self) {
        self.kill();
        self.sync = Some(Sync::start(self.sync_command()));
    }

    pub fn log(&self) -> String {
        self.log.clone() + &self.sync.as_ref().map(|sync| sync.process.stderr()).unwrap_or_default()
    }

    #[track_caller]
    pub fn status(&self) -> Value {
        self.command(&["status", "--json"]).run().exits(0).json()
    }

    /// Its state and reason, or nothing if the replica does not know it.
    #[track_caller]
    pub fn state(&self, name: &str) -> String {
        let (status, name) = (self.status(), format!("{LIBRARY}/{name}"));
        let table = status["tables"].as_array().unwrap().iter().find(|table| table["table"] == name);
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        table
            .map(|table| format!("{} {}", text(&table["state"]), text(&table["reason"])))
            .unwrap_or_default()
            .trim()
            .into()
    }

    /// Makes what has happened known: to the host and, with files alone, in an extract.
    pub fn publish(&mut self) {
        self.source.publish();
        let entries = &self.source.entries;
        if self.folder.is_some() && self.delivered < entries.len() {
            let bytes = tempfile::NamedTempFile::new().unwrap();
            Format::outfile(5).write(&bytes, &entries[self.delivered.saturating_sub(1)..]).unwrap();
            self.upload(&format!("{}.bin", entries.len()), fs::read(bytes).unwrap());
            self.delivered = self.source.entries.len();
        }
    }

    pub fn upload(&self, name: &str, bytes: impl AsRef<[u8]>) {
        let folder = self.folder.as_ref().unwrap();
        fs::rename(folder.write("upload.part", bytes), folder.join(name)).unwrap();
    }

    /// The files that the script of `status` would make now. Its catalog queries are run as they are written.
    pub fn run_script(&self) -> Vec<(String, Vec<u8>)> {
        let script = self.command(&["status", "--script"]).run().exits(0).stdout;
        let numbering = script.split_once("-' CONCAT STARTED").unwrap().0.rsplit_once('.').unwrap().1;
        let at = self.source.entries.last().unwrap().sequence;
        let named = |stem: &str, (bytes, rows)| (format!("{stem}.{numbering}-{at}-{at}-{rows}.csv"), bytes);
        let queries = script.split_once("(VALUES\n('").unwrap().1.split_once("')) AS V").unwrap().0;
        let queries = queries.split("'),\n('").filter_map(|query| query.split_once("',\n'"));
        let catalog = queries.map(|(stem, sql)| named(stem, self.source.host.system().export(&sql.replace("''", "'"))));
        let wanted = script.split_once("PROGRAM_DESCRIBED").unwrap().1.split_once(" DO\n").unwrap().0;
        let is_wanted =
            |name: &str| [format!("'{LIBRARY}'"), format!("'{LIBRARY}/{name}'")].iter().any(|one| wanted.contains(one));
        let files = self.source.files.values().filter(|file| is_wanted(&file.name));
        let copies =
            files.map(|file| named(&format!("{LIBRARY}.{}", file.name), (file.csv().into(), file.rows().len())));
        catalog.chain(copies).collect()
    }

    /// What a person does when `status` asks for it, once the last files have been taken.
    pub fn fetch_what_is_missing(&self, status: &Value) {
        let Some(folder) = &self.folder else { return };
        let names = fs::read_dir(folder.path()).unwrap().map(|file| file.unwrap().file_name().into_string().unwrap());
        let waiting: Vec<_> = names.filter(|name| name.ends_with(".csv")).collect();
        let lacks = |what: &str| status["library"]["missing"][what].as_array().is_some_and(|list| !list.is_empty());
        let lacks_catalog = lacks("catalogs") && !waiting.iter().any(|name| name.contains("catalog"));
        if lacks_catalog || (lacks("copies") && waiting.is_empty()) {
            self.run_script().iter().for_each(|(name, bytes)| self.upload(name, bytes));
        }
    }

    #[track_caller]
    pub fn wait_until(&self, what: &str, condition: impl FnMut() -> bool) {
        let status = || self.command(&["status", "--all"]).run().stdout;
        assert!(comes_true(condition), "gave up waiting until {what}\n{}\n{}", self.log(), status());
    }

    /// Waits until the replica has every entry and calls a failover clean, and holds that against the model.
    #[track_caller]
    pub fn settle(&mut self) {
        self.source.end_cycle();
        self.publish();
        // Each further table that is proven renews the deadline, since hundreds of loads take long on a busy machine.
        let (mut is_clean, mut most_proven) = (false, 0);
        while !is_clean {
            self.wait_until("a failover is clean", || {
                let status = self.status();
                self.fetch_what_is_missing(&status);
                is_clean = self.judge_failover(&status) == Some(self.source.journal.sequence());
                let proven =
                    status["tables"].as_array().unwrap().iter().filter(|table| table["state"] == "proven").count();
                let has_progressed = proven > most_proven;
                most_proven = most_proven.max(proven);
                is_clean || has_progressed
            });
        }
        self.source.files.keys().for_each(|name| _ = self.judge_table(name));
    }

    /// The position, if a failover is called clean. The replica must then know every table that the source had there.
    #[track_caller]
    pub fn judge_failover(&self, status: &Value) -> Option<u64> {
        let position = status["position"]["sequence"].as_str().filter(|_| status["clean"] == true)?.parse().unwrap();
        let name = |table: &Value| table["table"].as_str().unwrap().split_once('/').unwrap().1.to_owned();
        let mut known: Vec<_> = status["tables"].as_array().unwrap().iter().map(name).collect();
        known.sort();
        assert_eq!(known, self.source.names_at(position), "clean at entry {position}\n{}", self.log());
        Some(position)
    }

    /// Whether it is proven. Its rows must then be the source's at the position, which one statement reads with them.
    #[track_caller]
    pub fn judge_table(&self, name: &str) -> bool {
        let query = format!(
            "SELECT head #>> '{{position,sequence}}', (SELECT coalesce(jsonb_agg(t), '[]') FROM prodlib.{name} t)
             FROM jrnsync.subscriptions, jrnsync.tables WHERE source_table = '{LIBRARY}/{name}' AND head IS NOT NULL
               AND state @> '{{\"doubt\": null, \"stale\": null, \"loading\": false, \"copy_end\": null}}'"
        );
        // The table may not exist yet.
        let answer = self.replica.try_sql(&query).unwrap_or_default();
        let Some((position, rows)) = answer.split_once('|') else { return false };
        let text = |value: Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let rows: Vec<BTreeMap<String, Value>> = serde_json::from_str(rows).unwrap();
        let own = |row: BTreeMap<String, Value>| {
            row.into_iter()
                .filter(|(name, _)| !name.starts_with('_'))
                .map(|(name, value)| (name, text(value)))
                .collect()
        };
        let expected = self.source.rows_at(name, position.parse().unwrap());
        assert_eq!(Some(&shown(rows.into_iter().map(own))), expected, "{name} is proven at {position}\n{}", self.log());
        true
    }
}
