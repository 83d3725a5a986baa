//! `jrnsync demo`, and its feeder.

use std::fs;
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::support::{Folder, Outcome, Replica, Signal, jrnsync, wait_until};

#[test]
fn the_demo_shows_only_the_committed_order_whatever_the_variables_say_and_leaves_nothing() {
    let temporary = Folder::new();
    // Under root, the server runs as another user.
    fs::set_permissions(temporary.path(), fs::Permissions::from_mode(0o1777)).unwrap();
    let demo = jrnsync(["demo"]).env("TMPDIR", temporary.path());
    let demo = demo.env("PGSSLMODE", "verify-full").env("PGSERVICE", "production").env("PGPORT", "none");
    let outcome = demo.env("PGOPTIONS", "-c default_transaction_read_only=on").run().exits(0);
    let words = outcome.stdout.split_whitespace().collect::<Vec<_>>().join(" ");
    for shown in [
        "total 1 Café Müller ENTERED 10.00 shop.order_lines",
        "price 1 1 BOLT 40 0.25 shop.stock",
        "BOLT 460 HINGE 500 LOCK 500",
        "Open cycles 1",
        "Faults none",
        "Generators shop.orders.order_no",
        "ENTERED 10.00 4 Corner Shop ENTERED 0.00",
        "1 Hill Farm NORTH 2 Corner Shop NORTH 3 Café Müller SOUTH prodlib.carrier id name 1 Night Freight",
        "1 Harbour Works Tables: 2 proven",
    ] {
        assert!(words.contains(shown), "{shown:?} is missing{outcome}");
    }
    assert_eq!(outcome.never_says("unproven").stderr, "");
    assert_eq!(fs::read_dir(temporary.path()).unwrap().count(), 0, "files are left behind");
}

#[test]
fn the_commands_that_a_kept_demo_suggests_commit_the_open_order_and_stop_the_server() {
    let folder = Folder::new();
    let kept = folder.join("it's kept");
    let stdout = jrnsync(["demo", "--keep", &kept]).run().exits(0).says("no password").stdout;
    let (_, suggestions) = stdout.split_once("still running").unwrap();
    // All are run before any is judged, so that a failure leaves no server behind.
    let commands = suggestions.lines().filter(|line| line.starts_with("  "));
    let path = std::env::var_os("PATH").unwrap();
    let run = |line| Command::new("sh").args(["-c", line]).env_clear().env("PATH", &path).output().unwrap();
    let outputs: Vec<_> = commands.map(run).collect();
    assert!(outputs.iter().all(|output| output.status.success()), "{outputs:#?}");
    let said: String = outputs.iter().map(|output| String::from_utf8_lossy(&output.stdout)).collect();
    for words in [
        "1 committed",
        "Leave at the gate",
        "(2 rows)",
        "nothing new",
        "Open cycles   0",
        "4 | Corner Shop | ENTERED |  0.00",
    ] {
        assert!(said.contains(words), "{words:?} is missing from {said}");
    }
    let address = suggestions.split(['@', '/']).find(|word| word.starts_with("127.0.0.1:")).unwrap();
    wait_until("the server is gone", || TcpStream::connect(address).is_err());

    jrnsync(["demo", "--keep", &kept]).run().exits(2).says("new or empty");
}

fn extracts(folder: &Folder) -> Vec<String> {
    let paths = fs::read_dir(folder.path()).unwrap().map(|file| file.unwrap().path().display().to_string());
    let mut extracts: Vec<_> = paths.filter(|path| path.ends_with(".bin")).collect();
    extracts.sort();
    extracts
}

/// Runs the feeder until it has written two more extracts.
fn feed(folder: &Folder, rate: &str, end: Signal) -> Outcome {
    let wanted = extracts(folder).len() + 2;
    let feeder = jrnsync(["demo", "--feed", folder.path(), "--rate", rate]).spawn();
    wait_until("there are more extracts", || extracts(folder).len() >= wanted);
    jrnsync(["demo", "--feed", folder.path()]).run().exits(2).says("another feeder");
    feeder.signal(end);
    feeder.wait()
}

#[test]
fn a_feeder_that_is_stopped_or_killed_goes_on_without_a_gap_or_a_repair() {
    let (folder, replica) = (Folder::new(), Replica::new());
    feed(&folder, "600", Signal::TERM).exits(0);
    // As if it had been killed between its bookmark and its extract.
    fs::remove_file(extracts(&folder).last().unwrap()).unwrap();
    feed(&folder, "1", Signal::KILL);
    feed(&folder, "30", Signal::INT).exits(0);

    for extract in extracts(&folder) {
        let flags = ["--require-overlap", "--maps", &folder.join("maps"), "--target", &replica.url()];
        jrnsync(["catch-up", &extract]).args(flags).run().exits(0).says("1 still open").says("no repairs");
    }
    let orders = "SELECT count(*), max(order_no) - min(order_no), count(*) FILTER (WHERE status = 'ENTERED') \
                  FROM shop.orders JOIN shop.order_lines USING (order_no)";
    assert_eq!(replica.sql(orders), "1000|999|10");
}

#[test]
fn a_feeder_names_a_damaged_bookmark_and_a_rate_that_it_cannot_use() {
    let folder = Folder::new();
    folder.write(".feeder", "{");
    jrnsync(["demo", "--feed", folder.path()]).run().exits(2).says(".feeder: the feeder cannot read");
    jrnsync(["demo", "--feed", folder.path(), "--rate", "0"]).run().exits(2).says("--rate");
    jrnsync(["demo", "--rate", "5"]).run().exits(2).says("--feed");
}
