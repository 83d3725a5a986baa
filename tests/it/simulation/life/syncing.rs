//! One run of `sync --watch`, over a folder that keeps the files of the runs before it.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use fastrand::Rng;

use super::judge::compare_metrics_with;
use super::trial::{Checked, Trial};
use crate::support::{Signal, Sync, jrnsync};

impl Trial<'_> {
    /// Starts it with the next extract, one beyond a gap, or nothing new, and ends it when it has done what it can.
    pub fn sync(&mut self, signal: Signal, random: &mut Rng) -> Checked {
        let watched = self.folder.join("watched");
        fs::create_dir_all(&watched).unwrap();
        let is_first = fs::read_dir(&watched).unwrap().next().is_none();
        let new = match random.u8(..4) {
            0 => None,
            1 if self.can_lose_entries() => Some(self.extract_after_gap(random)),
            _ => Some(self.next_extract(random)),
        };
        if let Some(extract) = &new {
            self.note(&format!("{} is uploaded", extract.name));
            let uploaded = format!("{watched}/{}", extract.name);
            fs::copy(self.folder.join(&extract.name), &uploaded).unwrap();
            // A file that has just changed is waited for.
            File::open(uploaded).unwrap().set_modified(SystemTime::now() - Duration::from_secs(10)).unwrap();
        }

        let sync = Sync::start(self.command(&["sync", "--watch=watched", "--interval=50ms"]));
        // `promote` waits only a few seconds for that.
        let has_told_replica =
            || jrnsync(["status", "--json", "--target", &self.bench.sync_url]).run().json()["writer"] == "caught-up";
        let mut caught_up = false;
        sync.wait_until("sync has caught up or halted", || {
            caught_up = sync.get("/readyz").0 == 200 && sync.metric("lag_entries") == 0.0 && has_told_replica();
            caught_up || sync.metric("halted") == 1.0
        });
        // A halt can be about an older file, and come before the new one is seen.
        match new {
            Some(extract) if caught_up || is_first => self.expected.note_delivery(&extract),
            Some(extract) => self.expected.note_possible_delivery(&extract),
            None => {}
        }
        self.tables.iter_mut().for_each(|table| table.waits_for_map |= table.map_is_old);
        if caught_up {
            self.expected.note_takeover();
            let rehearsal = self.judge()?;
            // An old file can still be refused, and then the lag is 0 too.
            caught_up = rehearsal["writer"] == "caught-up";
            compare_metrics_with(&sync, &rehearsal)?;
        }

        sync.process.signal(signal);
        let outcome = sync.process.wait();
        self.bench.wait_until_sync_has_left();
        self.note_end(&outcome);
        self.expected.sync_was_killed = signal == Signal::KILL;
        self.expected.sync_was_halted = !caught_up;
        match (signal, outcome.code) {
            (Signal::TERM, Some(0)) | (Signal::KILL, None) => Ok(()),
            _ => Err(format!("sync broke down{outcome}")),
        }
    }
}
