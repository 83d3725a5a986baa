//! The live source against the stand-in server.

mod database;
mod host;
mod lobs;
mod mapepire;
mod polling;
mod replies;
#[path = "../../../../tests/it/stand_in/mod.rs"]
mod stand_in;
mod starting;
mod tables;

use std::time::Duration;

use stand_in::{Datum, Fault, StandIn, Transport};
use writer::{Column, Journal, NO_CYCLE, Table};

use super::journal::Polled;
use super::settings::{JournalSettings, JournaledFile};
use super::*;
use crate::demo::writer;
use crate::error::{Error, ErrorKind, Result};
use crate::journal::{Entry, JournalTime};
use crate::row;
use crate::schema::CodePage;

const CLOCK: &str = "SELECT VARCHAR(CURRENT TIMESTAMP) AS NOW FROM SYSIBM.SYSDUMMY1";
const ALL: Limit = Limit { entries: usize::MAX, bytes: usize::MAX, with_lobs: true };

fn login(server: &StandIn) -> Login {
    let kind = if server.transport == Transport::HostServer { Server::Database } else { Server::Mapepire };
    Login {
        server: kind,
        address: server.address.to_string().parse().unwrap(),
        user: stand_in::USER.parse().unwrap(),
        password: Password::new(stand_in::PASSWORD, kind).unwrap(),
        trust: server.has_tls.then(|| Trust::Pin(server.pin.parse().unwrap())),
        timeout: Duration::from_secs(120),
        rcac_exempt: Vec::new(),
    }
}

fn with_password(server: &StandIn, password: &str) -> Host {
    let login = login(server);
    Host::new(Login { password: Password::new(password, login.server).unwrap(), ..login }).unwrap()
}

fn host(server: &StandIn) -> Host {
    Host::new(login(server)).unwrap()
}

fn live(host: Host) -> LiveJournal {
    LiveJournal::new(host, stand_in::JOURNAL.parse().unwrap(), CodePage::get(37).unwrap())
}

fn serve(journal: &Journal) -> (StandIn, LiveJournal) {
    let server = StandIn::start();
    server.system().append(journal.entries());
    let live = live(host(&server));
    (server, live)
}

fn stock() -> Table {
    Table::new("SHOP/STOCK", [Column::char("ITEM", 8), Column::packed("QTY", 7, 0).nullable()])
}

fn insert(journal: &mut Journal, count: i64) {
    for number in 0..count {
        journal.insert(NO_CYCLE, &stock(), row!["BOLT", number]);
    }
}

/// The entry just written.
fn bookmark(journal: &Journal) -> Bookmark {
    let entry = journal.entries().last().unwrap();
    Bookmark {
        receiver: format!("JRNLIB/RCV{:04}", entry.receiver).parse().ok(),
        sequence: entry.sequence,
        time: JournalTime::from_civil(entry.time),
    }
}

fn after(entry: &Entry) -> Start {
    Start::After(Bookmark { receiver: Some(entry.receiver), sequence: entry.sequence, time: entry.time })
}

/// How many of the statements so far have the text.
fn asked(server: &StandIn, text: &str) -> usize {
    server.system().statements.iter().filter(|sql| sql.contains(text)).count()
}

fn numbers(polled: &Polled) -> Vec<u64> {
    polled.entries.iter().map(|entry| entry.sequence).collect()
}

#[track_caller]
fn assert_fails<T>(outcome: Result<T>, kind: ErrorKind, words: &str) -> Error {
    let error = outcome.err().expect("an error");
    assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
    error
}
