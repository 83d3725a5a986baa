//! One writer at a time, which can die at any moment.

use std::collections::VecDeque;

use jrnsync::demo::writer::Record;

use super::*;
use crate::support::{Proxy, Signal, jrnsync, wait_until};

const ACCOUNTS: usize = 50;

struct Bank {
    journal: Journal,
    accounts: Vec<(Record, i64)>,
}

impl Bank {
    fn table() -> Table {
        Table::new("BANK/ACCOUNT", [Column::integer("ID"), Column::packed("BALANCE", 15, 0)]).key(&["ID"])
    }

    fn open() -> Self {
        let mut journal = Journal::new();
        let accounts =
            (0..ACCOUNTS as i64).map(|id| (journal.insert(NO_CYCLE, &Self::table(), row![id, 0]), 0)).collect();
        Self { journal, accounts }
    }

    /// Three transfers are under way at any time, so that every batch ends with open cycles.
    fn transfer(&mut self, count: usize, random: &mut fastrand::Rng) {
        let mut idle: Vec<usize> = (0..ACCOUNTS).collect();
        let mut under_way = VecDeque::new();
        for started in 0.. {
            if started < count {
                let [from, to] = [(); 2].map(|()| idle.swap_remove(random.usize(..idle.len())));
                let (cycle, amount) = (self.journal.begin(), random.i64(1..1000));
                self.book(cycle, from, -amount);
                under_way.push_back((cycle, from, to, amount));
            }
            if started >= 3 {
                let Some((cycle, from, to, amount)) = under_way.pop_front() else { return };
                self.book(cycle, to, amount);
                self.journal.insert(cycle, &moves(), row!["RECEIPT", amount]);
                self.journal.commit(cycle);
                idle.extend([from, to]);
            }
        }
    }

    fn book(&mut self, cycle: jrnsync::demo::writer::Cycle, account: usize, amount: i64) {
        let (record, balance) = &mut self.accounts[account];
        *balance += amount;
        *record = self.journal.update(cycle, record, row![account as i64, *balance]);
    }
}

fn other_sessions(site: &Site, condition: &str) -> usize {
    let others = "datname = current_database() AND usename = current_user AND pid <> pg_backend_pid()";
    site.select(&format!("pid FROM pg_stat_activity WHERE {others} AND {condition}")).len()
}

#[test]
fn a_process_killed_at_random_moments_loses_and_repeats_nothing() {
    const TRANSFERS: usize = 4000;
    let (site, mut bank) = (Site::new(&[&Bank::table(), &moves()]), Bank::open());
    site.apply(&bank.journal.take()).exits(0);
    site.watch_commits("SELECT sum(balance) FROM bank.account");
    let mut random = fastrand::Rng::with_seed(1);
    bank.transfer(TRANSFERS, &mut random);
    let file = site.file(&bank.journal.take());
    let commits = || site.select("count(*) FROM public.commits")[0].parse::<u64>().unwrap();

    for _ in 0..12 {
        let (enough, proxy) = (commits() + random.u64(0..6), Proxy::pausing_after(50, &site.replica));
        let flags = ["--batch-size", "12", "--maps", &site.folder.join("maps"), "--target", &proxy.url(&site.replica)];
        let mut run = jrnsync(["catch-up", &file]).args(flags).spawn();
        wait_until("the run has gone far enough", || commits() >= enough || !run.is_running());
        assert!(run.is_running(), "{}", run.stderr());
        run.signal(Signal::KILL);
        run.wait();
        drop(proxy);
        wait_until("the server has seen it die", || other_sessions(&site, "true") == 0);
    }

    site.catch_up(&[&file]).exits(0);
    let balances: Vec<_> = bank.accounts.iter().map(|(_, balance)| balance.to_string()).collect();
    assert_eq!(site.replica.rows("SELECT balance FROM bank.account ORDER BY id"), balances);
    assert_eq!(site.select("count(*) FROM shop.moves"), [TRANSFERS.to_string()]);
    assert_eq!(site.seen_at_commits(), ["0"]);
    assert_eq!(site.faults(), NONE);
}

#[test]
fn a_second_writer_is_turned_away_while_the_first_is_at_work() {
    let (site, mut journal) = shop();
    site.apply(&extract_adding(&mut journal, "FIRST")).exits(0);
    site.replica.sql(
        "CREATE TABLE shop.gate ();
         CREATE FUNCTION shop.wait() RETURNS trigger LANGUAGE plpgsql AS $$
         BEGIN WHILE NOT EXISTS (SELECT FROM shop.gate) LOOP PERFORM pg_sleep(0.01); END LOOP; RETURN NEW; END $$;
         CREATE TRIGGER wait BEFORE INSERT ON shop.stock FOR EACH ROW EXECUTE FUNCTION shop.wait()",
    );
    let file = site.file(&extract_adding(&mut journal, "SECOND"));
    let first = site.command().args([&file]).spawn();
    wait_until("the first writer is at the gate", || other_sessions(&site, "wait_event = 'PgSleep'") == 1);

    site.catch_up(&[&file]).exits(4).says("in use");
    site.replica.sql("INSERT INTO shop.gate DEFAULT VALUES");
    first.wait().exits(0);
    assert_eq!(site.select(STOCK), ["FIRST|1", "SECOND|1"]);
}
