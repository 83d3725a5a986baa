//! Quotes, semicolons and control characters in names and values stay text wherever they are shown.

use jrnsync::demo::writer::{Column, Format, Journal, NO_CYCLE, Table, ebcdic};
use jrnsync::row;
use serde_json::Value;

use crate::support::{Jrnsync, Outcome, Signal, Site, Sync, jrnsync};

/// As long as a system name can be. It holds both ways to start a terminal's escape sequence.
const NAME: &str = "'\";\\\u{1b}\u{9b}\r\n)X";
const TABLE: &str = "SHOP/'\";\\\u{1b}\u{9b}\r\n)X";
const SUBSCRIPTION: &str = "a'\"}; \\\u{1b}[2J\u{9b}\u{7f}\u{202e}\r\n)X";

/// A table, a member, a key, a file and a subscription, all with odd names.
struct OddSite(Site);

impl OddSite {
    fn table() -> Table {
        let columns = [Column::char("ITEM", 10), Column::char("NOTE", 10)];
        Table::new(TABLE, columns).key(&["ITEM"]).with("target = \"shop.odd\"").with("members = \"all\"").member(NAME)
    }

    /// The extract has a clear, a repair, an unmapped table and an open cycle, since each is reported by name.
    fn new() -> Self {
        let (table, mut journal) = (Self::table(), Journal::new());
        journal.clear_member(&table);
        journal.update(NO_CYCLE, &table.record(1, row![NAME, ""]), row![NAME, NAME]);
        journal.insert(NO_CYCLE, &Table::new(&format!("OTHER/{NAME}"), [Column::integer("ID")]), row![1]);
        let open = journal.begin();
        journal.insert(open, &table, row!["OPEN", NAME]);
        let site = Self(Site::new(&[&table]));
        site.0.folder.write("in/.keep", "");
        Format::outfile(5).write(site.extract(), &journal.take()).unwrap();
        site
    }

    fn extract(&self) -> String {
        self.0.folder.join(&format!("in/{NAME}.bin"))
    }

    fn command(&self, words: &[&str]) -> Jrnsync {
        let command = jrnsync(words).env("JRNSYNC_MAPS", self.0.folder.join("maps"));
        command.env("JRNSYNC_TARGET", self.0.replica.url()).env("JRNSYNC_SUBSCRIPTION", SUBSCRIPTION)
    }

    #[track_caller]
    fn run(&self, words: &[&str]) -> Outcome {
        harmless(self.command(words).run())
    }

    /// Runs `sync` until it has applied the extract and refused a file. Gives its metrics and its log.
    fn sync(&self, log_format: &str) -> (String, Outcome) {
        self.0.folder.write(&format!("in/{NAME}.txt"), "This is no journal.\n");
        let watched = self.0.folder.join("in");
        let sync = Sync::start(self.command(&["sync", "--watch", &watched, "--log-format", log_format]));
        sync.wait_for_metric("open_cycles", 1.0);
        sync.wait_for_metric("halted", 1.0);
        let metrics = sync.get("/metrics").1;
        sync.process.signal(Signal::TERM);
        (metrics, harmless(sync.process.wait().exits(0)))
    }
}

/// Nothing that a terminal acts on, and no line that a name has started.
#[track_caller]
fn harmless(outcome: Outcome) -> Outcome {
    let text = format!("{}{}", outcome.stdout, outcome.stderr);
    let acts = |c: char| c != '\n' && c.is_control() || c == '\u{202e}';
    assert!(!text.contains(acts) && !text.contains("\n)X"), "{text:?}");
    outcome
}

#[test]
fn no_command_hands_a_terminal_anything_to_act_on() {
    let site = OddSite::new();
    let copy = format!("_MEMBER,ITEM,NOTE\n{0},{0},OTHER\n", format_args!("\"{}\"", NAME.replace('"', "\"\"")));
    let (extract, copy) = (site.extract(), site.0.folder.write(&format!("{NAME}.csv"), copy));
    site.run(&["feed", "on"]).exits(0);
    site.run(&["feed", "add", NAME]).exits(0);
    site.run(&["catch-up", &extract]).exits(0).says(r"\u001b\u009b\r\n)X");
    site.run(&["catch-up", &format!("{extract}.gone")]).says("gone");
    site.run(&["changes", "--subscriber", NAME]).exits(0).says(r"\u009b");
    site.run(&["mark", "--table", TABLE]).exits(0);
    let reports: [&[&str]; 7] = [
        &["status"],
        &["inspect", &extract],
        &["verify", &copy, "--table", TABLE],
        &["feed"],
        &["receivers"],
        &["doctor"],
        &["promote"],
    ];
    for words in reports {
        assert_ne!(site.run(words).stdout, "", "{words:?}");
        assert!(site.run(&[words, &["--json"]].concat()).json().is_object());
    }
    let status = site.run(&["status", "--json"]).json();
    assert_eq!([&status["subscription"], &status["tables"][0]["table"]], [SUBSCRIPTION, TABLE]);
    site.run(&["load", &copy, "--table", TABLE]).exits(0);
    site.run(&["promote", "--yes"]).exits(0);
    site.run(&["catch-up", &extract]).exits(5).says("promoted");
    assert_eq!(site.0.select("count(*), min(note) FROM shop.odd WHERE item = _member"), ["1|OTHER"]);
}

#[test]
fn metric_labels_hold_the_names_and_no_name_starts_a_series_or_a_log_record() {
    let (metrics, log) = OddSite::new().sync("text");
    log.says("member-cleared").says(".txt");
    let label = |name, text: &str| {
        format!("{name}=\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
    };
    let series: Vec<_> = metrics.split_terminator('\n').filter(|line| !line.starts_with("# ")).collect();
    let is_sound = |line: &&str| line.starts_with("jrnsync_") && line.contains(&label("subscription", SUBSCRIPTION));
    assert!(series.iter().all(is_sound), "{metrics:?}");
    let is_the_update = |line: &&str| line.contains(&label("table", TABLE)) && line.contains("op=\"update\"");
    assert!(series.into_iter().find(is_the_update).unwrap().ends_with("} 1"), "{metrics:?}");
}

#[test]
fn json_logs_give_the_names_back_exactly() {
    let (_, log) = OddSite::new().sync("json");
    let records: Vec<Value> = log.stderr.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let cleared = records.iter().find(|record| record["event"] == "member-cleared").unwrap();
    assert_eq!([&cleared["subscription"], &cleared["table"], &cleared["member"]], [SUBSCRIPTION, TABLE, NAME]);
}

#[test]
fn a_name_that_is_not_safe_in_cl_reaches_no_command() {
    let (site, mut journal) = (Site::new(&[&OddSite::table()]), Journal::new());
    journal.switch_receiver();
    journal.switch_receiver();
    let extract = site.file_as(Format::Csv, &journal.take());
    let (usual, odd, as_data) = ("RCV000", "R) X';", |name| hex::encode_upper(ebcdic(name)));
    let export = std::fs::read_to_string(&extract).unwrap();
    std::fs::write(&extract, export.replace(usual, odd).replace(&as_data(usual), &as_data(odd))).unwrap();
    site.catch_up(&[&extract]).exits(0);

    let on_replica = |words: &[&str]| harmless(jrnsync(words).args(["--target", &site.replica.url()]).run().exits(0));
    let status = on_replica(&["status", "--json", "--journal", TABLE]).json();
    assert_eq!(status["position"]["receiver"], "JRNLIB/R) X';3");
    assert!(status["next_extract"].as_str().unwrap().starts_with("DSPJRN JRN(LIBRARY/JOURNAL) RCVRNG(*CURCHAIN) "));
    assert_eq!(on_replica(&["receivers", "--commands", "--margin", "0s"]).says("not safe in CL").stdout, "");
}
