//! The run that creates the `jrnsync` schema and the tables, which the other faults find in place.

use jrnsync::demo::writer::Format;

use super::*;
use crate::simulation::tables::members;
use crate::support::Site;

#[test]
fn a_first_run_that_is_cut_short_leaves_nothing_in_the_way_of_the_next() {
    let history = History::random(1);
    let ((source, _), site) = (play(&history), Site::new(&[]));
    members(history.setup.indicators).iter().filter(|member| member.mapped).for_each(|member| site.map(&member.table));
    let (extract, maps) = (site.file_as(Format::outfile(5), source.journal.entries()), site.folder.join("maps"));
    let (connection, (_, last_state)) = (Connection::open(&site.replica.url()), source.states.last().unwrap());
    assert_ne!(last_state, "");

    let moments = (0..).flat_map(|message| [(Cut::Before, message), (Cut::After, message)]);
    let mut struck = 0;
    for (cut, message) in moments.step_by(if setting("JRNSYNC_DEEP").is_some() { 1 } else { 13 }) {
        connection.query("DROP SCHEMA IF EXISTS jrnsync, sim CASCADE");
        let proxy = Proxy::to(site.replica.server.port());
        proxy.cut_later(cut, "", message);
        let outcome = jrnsync(["catch-up", &extract, "--maps", &maps, "--target", &proxy.url(&site.replica)]).run();
        if outcome.code == Some(0) {
            break;
        }
        outcome.exits(4);
        struck += 1;
        wait_until("the server has seen the run end", || {
            connection.query(&format!("SELECT pid FROM {WRITERS}")).is_empty()
        });
        if let Ok([state]) = connection.try_query(REPLICA_STATE).as_deref() {
            assert!(source.states.iter().any(|(_, committed)| committed == state), "message {message}: {state}");
        }
        site.catch_up(&[&extract]).exits(0);
        assert_eq!(connection.query(REPLICA_STATE), [last_state.as_str()], "message {message}");
        assert_eq!(connection.query("SELECT kind FROM jrnsync.faults"), [""; 0], "message {message}");
    }
    assert!(struck > 0);
    println!("connection cut in a first run: {struck} faults struck");
}
