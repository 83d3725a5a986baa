//! Cursors, pruning and following.

use jrnsync::demo::{Server, ServerOptions};
use jrnsync::row;

use super::{Site, brief, parse};
use crate::support::{Folder, Proxy, Replica, Sync, wait_until};
use crate::writer::NO_CYCLE;

const NOTHING: [&str; 0] = [];

#[test]
fn each_subscriber_has_its_own_cursor_and_what_all_have_read_is_pruned() {
    let mut site = Site::feeding("");
    site.stock_up(&["BOLT"]);
    site.command("feed add slow").run().exits(0);
    assert_eq!(site.story("--subscriber quick"), ["insert BOLT applied"]);
    site.stock_up(&["NUT"]);
    assert_eq!(site.story("--subscriber quick --peek"), ["insert NUT applied"]);
    assert_eq!(site.story("--subscriber quick"), ["insert NUT applied"]);
    assert_eq!(site.story("--subscriber quick"), NOTHING);
    assert_eq!(site.story("--all").len(), 2);
    site.command("feed").run().exits(0).says("slow             2  never");

    assert_eq!(site.story("--subscriber slow"), ["insert BOLT applied", "insert NUT applied"]);
    assert_eq!(site.story("--all"), NOTHING);
    site.command("changes --subscriber late").run().exits(0).says("already pruned");
    site.command("changes --subscriber typo --peek").run().exits(2).says("no subscriber");
}

#[test]
fn dropping_a_subscriber_frees_what_was_kept_for_it() {
    let mut site = Site::feeding("");
    site.command("feed add gone").run().exits(0);
    site.stock_up(&["BOLT"]);
    site.changes("--subscriber live");
    site.stock_up(&["NUT"]);
    site.command("feed drop gone").run().exits(2).says("unread changes: 2");
    site.command("feed drop gone --yes").run().exits(0).never_says("gone");
    site.command("feed drop gone").run().exits(2).says("no subscriber");
    assert_eq!(site.story("--all"), ["insert NUT applied"]);
}

#[test]
fn lines_that_could_not_be_written_stay_unread() {
    let mut site = Site::feeding("");
    site.stock_up(&["BOLT"]);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    site.command("changes --subscriber a --follow").stdout(writer).run().exits(0);
    let read_only = std::fs::File::open(site.folder.write("lines", "")).unwrap();
    site.command("changes --subscriber a").stdout(read_only).run().exits(2).says("cannot write");
    assert_eq!(site.story("--subscriber a"), ["insert BOLT applied"]);
}

#[test]
fn a_name_has_one_reader_and_a_second_follower_waits_its_turn() {
    let mut site = Site::feeding("");
    let first = site.command("changes --subscriber a --follow").spawn();
    site.stock_up(&["BOLT"]);
    first.wait_for("BOLT");
    let second = site.command("changes --subscriber a --follow").spawn();
    site.command("changes --subscriber a").run().exits(4).says("in use");
    second.wait_for("in use");
    wait_until("the change is read", || site.overview()["kept"] == 0);
    drop(first);
    site.stock_up(&["NUT"]);
    second.wait_for("NUT");
    assert_eq!(parse(&second.stdout()).iter().map(brief).collect::<Vec<_>>(), ["insert NUT applied"]);
}

#[test]
fn after_a_failover_that_lost_changes_a_follower_gets_them_again_with_the_same_ids() {
    let primary = Server::launch(&ServerOptions::default()).unwrap();
    let mut site = Site::on(Replica::on(&primary));
    site.command("feed on").run().exits(0);
    site.command("feed add a").run().exits(0);
    let standby = primary.standby().unwrap();
    standby.promote().unwrap();
    let name = &site.replica.name;
    let both = format!("postgres://{name}@127.0.0.1:{},127.0.0.1:{}/{name}", primary.port(), standby.port());
    let follower = site.command("changes --subscriber a --follow --target").args([&both]).spawn();

    site.journal.insert(NO_CYCLE, &site.stock, row!["BOLT", 1]);
    let extract = site.extract();
    site.applying(&extract).run().exits(0);
    follower.wait_for("BOLT");
    primary.crash().unwrap();
    site.journal.insert(NO_CYCLE, &site.stock, row!["NUT", 1]);
    site.catch_up().args([&extract, "--target", &both]).run().exits(0);
    follower.wait_for("NUT");
    let ids: Vec<_> = parse(&follower.stdout()).iter().map(|change| change["id"].clone()).collect();
    assert_eq!(ids, ["default:0:1001", "default:0:1001", "default:0:1002"]);
}

#[test]
fn a_follower_whose_connection_hangs_takes_its_name_back_and_goes_on() {
    let mut site = Site::feeding("");
    let proxy = Proxy::to(site.replica.server.port());
    let command = site.command("changes --subscriber a --follow --target-timeout 300ms --target");
    let follower = command.args([proxy.url(&site.replica)]).spawn();
    site.stock_up(&["BOLT"]);
    follower.wait_for("BOLT");
    wait_until("the change is read", || site.overview()["kept"] == 0);
    proxy.hang();
    site.stock_up(&["NUT"]);
    follower.wait_for("NUT");
    assert!(follower.stderr().contains("the connection hangs"), "{}", follower.stderr());
}

#[test]
fn the_metrics_show_how_far_each_subscriber_is_behind() {
    let mut site = Site::feeding("");
    ["slow", "qu\"ick"].iter().for_each(|name| _ = site.command("feed add").args([name]).run().exits(0));
    let an_hour_ago = jiff::Timestamp::now() - jiff::SignedDuration::from_hours(1);
    site.journal.set_clock(jiff::tz::TimeZone::UTC.to_datetime(an_hour_ago));
    site.stock_up(&["BOLT", "NUT"]);
    site.changes("--subscriber qu\"ick");
    let inbox = Folder::new();
    let sync = Sync::start(site.command("sync --watch").args([inbox.path(), "--maps", &site.folder.join("maps")]));
    sync.wait_for_metric("feed_unread_changes slow", 2.0);
    assert_eq!([sync.metric("feed_kept_changes"), sync.metric("feed_only")], [2.0, 0.0]);
    assert!((3590.0..4000.0).contains(&sync.metric("feed_lag_seconds slow")));
    let quick = r#"jrnsync_feed_unread_changes{subscriber="qu\"ick",subscription="default"} 0"#;
    assert!(sync.get("/metrics").1.contains(quick));

    site.changes("--subscriber slow");
    sync.wait_for_metric("feed_kept_changes", 0.0);
    assert_eq!([sync.metric("feed_unread_changes"), sync.metric("feed_lag_seconds")], [0.0, 0.0]);
}

#[test]
fn many_changes_keep_their_order_and_count_in_pages_and_in_queries() {
    let mut site = Site::feeding("");
    site.command("feed add slow").run().exits(0);
    let items: Vec<_> = (0..2345).map(|number| format!("I{number}")).collect();
    site.stock_up(&items.iter().map(String::as_str).collect::<Vec<_>>());
    let queried = site.replica.rows("SELECT position, change::json #>> '{after,item}' FROM jrnsync.changes ORDER BY 1");
    assert_eq!(queried, Vec::from_iter(items.iter().zip(1..).map(|(item, position)| format!("{position}|{item}"))));
    assert_eq!([&site.overview()["kept"], &site.overview()["subscribers"][0]["unread"]], [2345, 2345]);
    let story = Vec::from_iter(items.iter().map(|item| format!("insert {item} applied")));
    for subscriber in ["new", "slow"] {
        assert_eq!(site.story(&format!("--subscriber {subscriber}")), story);
    }
    assert_eq!(site.overview()["kept"], 0);
}
