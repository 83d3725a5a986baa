//! What the tests share: a database, a folder, the real binary, and waiting.

mod connection;
mod folder;
mod host;
mod process;
mod proxy;
mod replica;
pub mod shop;
mod site;
mod sync;

use std::time::{Duration, Instant};

pub use connection::Connection;
pub use folder::Folder;
pub use process::{Background, Jrnsync, Outcome, Signal, jrnsync, jrnsync_with_room};
pub use proxy::{Cut, Proxy};
pub use replica::Replica;
pub use site::Site;
pub use sync::{Sync, http_get};

/// Long enough for a machine under load; only a failing test waits it out.
const DEADLINE: Duration = Duration::from_secs(120);

/// The number in an environment variable that makes a test longer, or repeats one.
pub fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|text| text.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

#[track_caller]
pub fn wait_until(what: &str, condition: impl FnMut() -> bool) {
    assert!(comes_true(condition), "gave up waiting until {what}");
}

pub fn comes_true(mut condition: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !condition() {
        if start.elapsed() > DEADLINE {
            return false;
        }
        std::thread::sleep((start.elapsed() / 10).clamp(Duration::from_millis(2), Duration::from_millis(200)));
    }
    true
}
