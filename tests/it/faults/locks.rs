//! Another session stands in the writer's way.

use super::*;
use crate::support::Signal;

const TABLES: [&str; 5] = ["sim.stock", "sim.seats", "sim.log", "sim.sales", "sim.notes"];

/// A session with the right to choose when it looks for deadlocks.
fn reader(bench: &Bench) -> Connection {
    let Replica { server, name } = &bench.site.replica;
    Connection::open(&server.url(Server::SUPERUSER, name))
}

impl Run<'_> {
    /// Starts it while the reader locks some tables, or their rows. Says whether it came to wait for them.
    fn start_against(&mut self, reader: &Connection) -> (Background, bool) {
        reader.query("BEGIN");
        for table in self.random.choose_multiple(TABLES, 3) {
            reader.query(&match self.random.bool() {
                true => format!("LOCK {table} IN SHARE MODE"),
                false => format!("SELECT FROM {table} FOR SHARE"),
            });
        }
        let (mut process, mut waits) = (self.start(&self.replica().url()), false);
        wait_until("the writer waits or ends", || {
            waits = self.has_writer("wait_event_type = 'Lock'");
            waits || !process.is_running()
        });
        (process, waits)
    }
}

#[test]
fn a_writer_that_waits_for_a_reader_shows_nothing_by_halves_however_the_wait_ends() {
    let bench = Bench::on(Replica::new());
    let reader = reader(&bench);
    Fault { name: "lock held by a reader", percent: 10 }.inject(bench, |run| {
        let (process, waits) = run.start_against(&reader);
        run.note_state();
        let tell_writer = |function| run.bench.connection.query(&format!("SELECT {function}(pid) FROM {WRITERS}"));
        let code = match run.random.u8(..5) {
            0 if waits => {
                process.signal(Signal::KILL);
                None
            }
            ending @ (1 | 2) if waits => {
                tell_writer(if ending == 1 { "pg_cancel_backend" } else { "pg_terminate_backend" });
                wait_until("the wait is over", || !run.has_writer("wait_event_type = 'Lock'"));
                Some(4)
            }
            _ => Some(0),
        };
        reader.query("ROLLBACK");
        let outcome = process.wait();
        assert_eq!(outcome.code, code, "{outcome}");
        waits
    });
}

#[test]
fn a_writer_that_loses_a_deadlock_tries_again_by_itself() {
    let bench = Bench::on(Replica::new());
    let reader = reader(&bench);
    // Whoever looks first is the victim.
    let role = &bench.site.replica.name;
    reader.query(&format!("ALTER ROLE {role} SET deadlock_timeout = '100ms'; SET deadlock_timeout = '300ms'"));
    Fault { name: "deadlock", percent: 10 }.inject(bench, |run| {
        let (process, _) = run.start_against(&reader);
        // The writer holds this row throughout its transaction.
        _ = reader.try_query("SELECT FROM jrnsync.subscriptions FOR SHARE");
        reader.query("ROLLBACK");
        process.wait().exits(0).stderr.contains("deadlock detected")
    });
}
