//! `sync`, through outages and with the files that uploads really leave.

mod folder;
mod growth;
mod lag;
mod live;
mod maps;
mod outages;

use std::fs;
use std::time::{Duration, SystemTime};

use jrnsync::demo::writer::{Column, Entry, Format, Journal, Table};
use jrnsync::row;

use crate::support::shop::stock;
use crate::support::{Folder, Jrnsync, Replica, Sync, jrnsync};

/// A source that exports as the CL program does, from its own last entry, to a watched folder.
struct Shop {
    folder: Folder,
    journal: Journal,
    last: Option<Entry>,
}

impl Shop {
    fn new() -> Self {
        let shop = Self { folder: Folder::new(), journal: Journal::starting_at(1000), last: None };
        stock().write_map(shop.folder.join("maps")).unwrap();
        fs::create_dir(shop.folder.join("in")).unwrap();
        shop
    }

    fn command(&self, url: &str) -> Jrnsync {
        jrnsync(["sync", "--maps", &self.folder.join("maps"), "--target", url, "--interval", "50ms"])
    }

    fn watch(&self, url: &str, flags: &[&str]) -> Sync {
        Sync::start(self.command(url).args(["--watch", &self.folder.join("in")]).args(flags))
    }

    fn add(&mut self, item: &str) {
        let cycle = self.journal.begin();
        self.journal.insert(cycle, &stock(), row![item, 1]);
        self.journal.commit(cycle);
    }

    fn extract(&mut self) -> Vec<Entry> {
        let entries: Vec<_> = self.last.take().into_iter().chain(self.journal.take()).collect();
        self.last = entries.last().cloned();
        entries
    }

    fn extract_adding(&mut self, item: &str) -> Vec<Entry> {
        self.add(item);
        self.extract()
    }

    fn path(&self, name: &str) -> String {
        self.folder.join(&format!("in/{name}"))
    }

    fn bytes(&self, format: Format, entries: &[Entry]) -> Vec<u8> {
        format.write(self.folder.join("scratch"), entries).unwrap();
        fs::read(self.folder.join("scratch")).unwrap()
    }

    fn upload(&self, name: &str, entries: &[Entry]) {
        let part = self.path(&format!("{name}.part"));
        Format::outfile(5).write(&part, entries).unwrap();
        fs::rename(part, self.path(name)).unwrap();
    }

    /// At a start, a file that has just changed is waited for, and an older one is read at once.
    fn backdate(&self, name: &str) {
        fs::File::open(self.path(name)).unwrap().set_modified(SystemTime::now() - Duration::from_secs(60)).unwrap();
    }

    fn upload_adding(&mut self, item: &str) {
        let entries = self.extract_adding(item);
        self.upload(&format!("{item}.bin"), &entries);
    }
}

fn items(replica: &Replica) -> String {
    replica.try_sql("SELECT string_agg(item, ' ' ORDER BY item) FROM shop.stock").unwrap_or_default()
}

#[track_caller]
fn wait_for_items(sync: &Sync, replica: &Replica, wanted: &str) {
    sync.wait_until(&format!("the replica holds {wanted}"), || items(replica) == wanted);
}

#[track_caller]
fn assert_no_repairs(replica: &Replica) {
    assert_eq!(replica.sql("SELECT count(*) FROM jrnsync.faults"), "0");
}
