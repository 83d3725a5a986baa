//! Either end of the connection dies, or the link between them.

use super::*;
use crate::support::Signal;

/// About how many messages a run sends before its first batch, and for each batch.
const OPENING_MESSAGES: usize = 16;
const BATCH_MESSAGES: usize = 5;

impl Run<'_> {
    fn any_message(&mut self) -> usize {
        self.random.usize(..OPENING_MESSAGES + BATCH_MESSAGES * self.batches)
    }

    /// Starts it over a link with a trap, and waits until that has sprung or the run has ended.
    fn start_trapped(&self, cut: Cut, text: &str, spared: usize) -> (Proxy, Background) {
        let proxy = Proxy::to(self.replica().server.port());
        proxy.cut_later(cut, text, spared);
        let mut process = self.start(&proxy.url(self.replica()));
        wait_until("the trap springs", || proxy.has_cut() || !process.is_running());
        (proxy, process)
    }

    fn cut(&self, cut: Cut, text: &str, spared: usize) -> bool {
        let (proxy, process) = self.start_trapped(cut, text, spared);
        lost_its_replica(process, proxy.has_cut())
    }

    fn cut_at_a_commit(&mut self, cut: Cut) -> bool {
        let spared = self.random.usize(..=self.batches);
        self.cut(cut, "COMMIT", spared)
    }

    /// Puts the fault within a statement as often as between two.
    fn linger(&mut self, longest: Duration) {
        std::thread::sleep(longest.mul_f64(self.random.f64()));
    }
}

fn lost_its_replica(process: Background, may_have: bool) -> bool {
    let outcome = process.wait();
    let failed = may_have && outcome.code != Some(0);
    outcome.exits(if failed { 4 } else { 0 });
    failed
}

#[test]
fn a_killed_process_loses_and_repeats_nothing() {
    Fault { name: "process killed", percent: 25 }.inject(Bench::on(Replica::new()), |run| {
        let message = run.any_message();
        let (proxy, mut process) = run.start_trapped(Cut::Pause, "", message);
        proxy.resume();
        run.linger(Duration::from_millis(2));
        if process.is_running() {
            process.signal(Signal::KILL);
        }
        let outcome = process.wait();
        assert!(matches!(outcome.code, None | Some(0)), "{outcome}");
        outcome.code.is_none()
    });
}

#[test]
fn a_crash_of_postgresql_loses_and_repeats_nothing() {
    const COMMITS: &str = "SELECT seen FROM public.commits ORDER BY number";
    let server = durable_server();
    Fault { name: "PostgreSQL crashed", percent: 4 }.inject(Bench::on(Replica::on(server)), |run| {
        let message = run.any_message();
        let (proxy, process) = run.start_trapped(Cut::Pause, "", message);
        if !proxy.has_cut() {
            return lost_its_replica(process, false);
        }
        let before = run.bench.connection.query(COMMITS);
        std::thread::scope(|scope| {
            scope.spawn(|| server.crash().unwrap());
            run.linger(Duration::from_millis(20));
            proxy.resume();
        });
        let struck = lost_its_replica(process, true);
        server.start().unwrap();
        run.bench.connection = Connection::open(&run.replica().url());
        assert!(run.bench.connection.query(COMMITS).starts_with(&before), "a commit that was seen is lost");
        struck
    });
}

#[test]
fn a_commit_that_never_arrives_is_made_up_for() {
    let fault = Fault { name: "connection cut before COMMIT", percent: 14 };
    fault.inject(Bench::on(Replica::new()), |run| run.cut_at_a_commit(Cut::Before));
}

#[test]
fn a_commit_whose_answer_is_lost_is_not_repeated() {
    let fault = Fault { name: "connection cut after COMMIT", percent: 14 };
    fault.inject(Bench::on(Replica::new()), |run| run.cut_at_a_commit(Cut::After));
}

#[test]
fn a_connection_cut_at_any_message_loses_and_repeats_nothing() {
    Fault { name: "connection cut at any message", percent: 20 }.inject(Bench::on(Replica::new()), |run| {
        let (cut, message) = (if run.random.bool() { Cut::Before } else { Cut::After }, run.any_message());
        run.cut(cut, "", message)
    });
}
