//! A cycle too large for memory, and no room for it on disk.

use jrnsync::demo::writer::{Column, Format, Journal, NO_CYCLE, Table, Value};
use jrnsync::row;

use super::*;
use crate::simulation::history::Setup;
use crate::support::shop::{STOCK, moves, stock};
use crate::support::{Site, jrnsync_with_room};

/// 27 MB, where open cycles may hold 24 MiB in memory.
const ROWS: i32 = 900;
const WIDTH: usize = 30_000;

fn scans() -> Table {
    Table::new("SIM/SCANS", [Column::integer("ID"), Column::char("PAGE", WIDTH).with("skip = true")]).key(&["ID"])
}

/// The history as one extract, with the large cycle open through its middle third.
fn play_with_a_large_cycle(history: &History) -> (Source, Vec<Delivery>) {
    // Numbers cannot restart while a cycle is open.
    let mut source = Source::new(Setup { restarts: false, ..history.setup });
    let mut thirds = history.steps.chunks(history.steps.len().div_ceil(3));
    let mut go_on = |source: &mut Source| thirds.next().unwrap().iter().for_each(|&step| source.act(step));
    go_on(&mut source);
    let (cycle, scans) = (source.journal.begin(), scans());
    for id in 0..ROWS {
        source.journal.insert(cycle, &scans, &[id.into(), Value::Raw(vec![0xC1; WIDTH])]);
    }
    go_on(&mut source);
    source.journal.commit(cycle);
    go_on(&mut source);
    let reach = source.journal.entries().len();
    (
        source,
        vec![Delivery { files: vec![(0..reach, Format::outfile(5))], flags: vec!["--batch-size=5".into()], reach }],
    )
}

#[test]
fn with_no_room_to_spill_a_run_stops_and_the_next_has_the_whole_cycle() {
    let bench = Bench::on(Replica::new());
    bench.site.map(&scans());
    let witness = Connection::open(&bench.site.replica.url());
    let play = |history: &History| {
        // What the rerun of the history before has left.
        assert_whole(&witness);
        play_with_a_large_cycle(history)
    };
    let mut fills_up = false;
    Fault { name: "no room to spill", percent: 3 }.inject_into(bench, play, |run| {
        let folder = &run.bench.site.folder;
        let words = ["catch-up", "--maps", &folder.join("maps"), "--target", &run.replica().url(), "--spill-dir"];
        fills_up = !fills_up;
        let command = match fills_up {
            true => jrnsync_with_room(run.random.u32(16..2000), words).args([folder.path()]),
            false => jrnsync(words).args([folder.join("unmounted")]),
        };
        command.args(run.arguments).run().exits(5).says("cannot spill").says("--spill-dir");
        assert!(run.bench.site.has_no_rows_in("sim.scans"));
        true
    });
    assert_whole(&witness);
}

#[test]
fn a_run_that_cannot_spill_applies_all_that_came_before() {
    let (site, mut journal) = (Site::new(&[&stock(), &scans()]), Journal::new());
    journal.insert(NO_CYCLE, &stock(), row!["EARLIER", 1]);
    let earlier = site.file(&journal.take());
    let cycle = journal.begin();
    for id in 0..ROWS {
        journal.insert(cycle, &scans(), &[id.into(), Value::Raw(vec![0xC1; WIDTH])]);
        if id == ROWS / 2 {
            journal.insert(NO_CYCLE, &stock(), row!["BETWEEN", 1]);
        }
    }
    journal.commit(cycle);
    let large = site.file(&journal.take());
    for _ in 0..2 {
        site.catch_up(&[&earlier, &large, "--spill-dir", &site.folder.join("unmounted")]).exits(5).says("cannot spill");
        assert_eq!(site.select(STOCK), ["BETWEEN|1", "EARLIER|1"]);
        assert!(site.has_no_rows_in("sim.scans"));
    }
    site.catch_up(&[&large]).exits(0);
    assert_eq!(site.select("count(*) FROM sim.scans"), [ROWS.to_string()]);
}

/// Their entries up to there may be of two journals.
#[test]
fn extracts_that_contradict_each_other_are_not_applied_up_to_there() {
    let site = Site::new(&[&stock(), &moves()]);
    let (mut journal, mut other) = (Journal::new(), Journal::new());
    for (journal, item) in [(&mut journal, "ONE"), (&mut other, "OTHER")] {
        journal.insert(NO_CYCLE, &stock(), row![item, 1]);
    }
    journal.insert(NO_CYCLE, &stock(), row!["DISPUTED", 1]);
    other.insert(NO_CYCLE, &moves(), row!["DISPUTED", 1]);
    site.catch_up(&[&site.file(&journal.take()), &site.file(&other.take())]).exits(5).says("different entries");
    assert!(site.has_no_rows_in("shop.stock"));
}

/// Unless no run has created the table yet.
fn assert_whole(witness: &Connection) {
    if !witness.query("SELECT to_regclass('sim.scans')").is_empty() {
        assert_eq!(witness.query("SELECT count(*) FROM sim.scans"), [ROWS.to_string()]);
    }
}
