use super::*;
use crate::stand_in::{JOURNAL, StandIn};
use crate::support::Sync;

const LENGTHS: &str = "id, length(body) FROM shop.letters";

fn from_host(site: &Site, host: &StandIn, words: &[&str]) -> Jrnsync {
    host.used_by(on_replica(site, words)).args(["--journal", JOURNAL])
}

fn follow(site: &Site, host: &StandIn) -> Sync {
    Sync::start(from_host(site, host, &["sync", "--interval", "50ms", "--start-at", "1001"]))
}

#[track_caller]
fn wait_for(sync: &Sync, site: &Site, selection: &str, rows: &[&str]) {
    let query = format!("SELECT {selection} ORDER BY 1");
    sync.wait_until("the rows are there", || {
        site.replica.try_sql(&query).is_ok_and(|found| found.lines().eq(rows.iter().copied()))
    });
}

fn sync_reads_contents_from_when_the_map_wants_them_and_load_reads_the_older_ones() {
    let (site, host, mut journal) = (Site::new(&[&skipping()]), StandIn::start(), Journal::new());
    let old = journal.insert(NO_CYCLE, &letters(), row![1, "o".repeat(50_000)]);
    host.system().append(&journal.take());
    let sync = follow(&site, &host);
    wait_for(&sync, &site, "id FROM shop.letters", &["1"]);
    assert!(!host.system().statements.iter().any(|sql| sql.contains("WITH SLICES")));

    site.map(&letters());
    wait_for(&sync, &site, LENGTHS, &["1|"]);
    let new = journal.insert(NO_CYCLE, &letters(), row![2, "n".repeat(70_000)]);
    host.system().append(&journal.take());
    wait_for(&sync, &site, LENGTHS, &["1|", "2|70000"]);
    assert_eq!(state(&site), "unproven");

    host.system().set_rows(&letters(), "LETTERS", &[old, new]);
    from_host(&site, &host, &["load"]).run().exits(0);
    assert_eq!((site.select(LENGTHS), state(&site)), (vec!["1|50000".into(), "2|70000".into()], "proven".into()));
    from_host(&site, &host, &["verify"]).run().exits(0);
}

fn polls_that_overlap_keep_the_whole_entry_and_a_lob_past_the_limit_makes_its_table_stale() {
    let table = letters_with(Column::lob("BODY", Lob::Blob));
    let (site, host, mut journal) = (Site::new(&[&table]), StandIn::start(), Journal::new());
    // Two of them fill a poll.
    (1..=5).for_each(|id| drop(journal.insert(NO_CYCLE, &table, row![id, vec![7; 4_200_000]])));
    journal.insert(NO_CYCLE, &table, row![6, vec![7; LIMIT + (1 << 20)]]);
    host.system().append(&journal.take());
    let sync = follow(&site, &host);
    // An unoptimized build takes long over each poll, so each has a deadline of its own.
    for id in ["2", "4"] {
        wait_for(&sync, &site, &format!("id FROM shop.letters WHERE id = {id}"), &[id]);
    }
    wait_for(&sync, &site, "count(*), min(length(body)) FROM shop.letters", &["5|4200000"]);
    sync.wait_until("the table is stale", || state(&site) == "stale");
    on_replica(&site, &["status"]).run().says("entry 1006").says("column BODY").says("the limit is 16 MiB");
}

fn doctor_finds_a_journal_that_minimizes_entries() {
    let (site, host) = (Site::new(&[&letters()]), StandIn::start());
    host.system().set_rows(&letters(), "LETTERS", &[]);
    host.system().add_to_view("QSYS2.JOURNAL_INFO", &[("MINIMIZE_ESD_FOR_FILES", "FLDBDY")]);
    from_host(&site, &host, &["doctor"]).run().exits(5).says("stops SHOP/LETTERS at the first minimized entry");
}

crate::stand_in::over_both! {
    sync_reads_contents_from_when_the_map_wants_them_and_load_reads_the_older_ones,
    polls_that_overlap_keep_the_whole_entry_and_a_lob_past_the_limit_makes_its_table_stale,
    doctor_finds_a_journal_that_minimizes_entries,
}
