//! Random lives of a data area: whenever the replica calls it proven, it must have the value that the source had at the
//! replica's position, and a way out must always lead back to a proof.

use std::sync::atomic::{AtomicU64, Ordering};

use fastrand::Rng;
use jrnsync::demo::writer::{Column, Cycle, DataArea, Journal, NO_CYCLE};
use jrnsync::row;

use super::delivery::Delivery;
use super::history::{History, Setup, Step};
use super::try_histories;
use crate::support::{Outcome, Site, jrnsync, setting};

const QUICK_HISTORIES: u64 = 30;
const NAME: &str = "SIM/AREA";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Action {
    ChangePart,
    ChangeAll,
    /// Begins a cycle, whose id the next changes have, or ends it either way.
    Cycle,
    /// Ends journaling or starts it. Changes go on meanwhile.
    Journaling,
    DeleteOrCreate,
    Restore,
    Deliver,
    LoseEntries,
    DeliverWithoutMap,
    Truncate,
    Load,
    Verify,
}

const WEIGHTS: [(Action, usize); 12] = [
    (Action::ChangePart, 24),
    (Action::ChangeAll, 5),
    (Action::Cycle, 4),
    (Action::Journaling, 2),
    (Action::DeleteOrCreate, 2),
    (Action::Restore, 1),
    (Action::Deliver, 10),
    (Action::LoseEntries, 2),
    (Action::DeliverWithoutMap, 1),
    (Action::Truncate, 1),
    (Action::Load, 4),
    (Action::Verify, 2),
];

type Checked = Result<(), String>;

struct Trial<'a> {
    site: Site,
    setup: Setup,
    journal: Journal,
    area: DataArea,
    exists: bool,
    is_journaled: bool,
    cycle: Option<Cycle>,
    /// The value from each count of entries on. `None` while the journal does not follow the area.
    values: Vec<(usize, Option<Vec<u8>>)>,
    delivered: usize,
    log: String,
    /// How often the area was not proven, and how often it was.
    verdicts: &'a [AtomicU64; 2],
}

#[test]
fn a_proven_area_has_the_value_of_the_source() {
    let verdicts = &[0, 0].map(AtomicU64::new);
    try_histories(QUICK_HISTORIES, history, || move |history: &History<Action>| Trial::run(history, verdicts));
    let counts = verdicts.each_ref().map(|count| count.load(Ordering::Relaxed));
    println!("not proven and proven: {counts:?}");
    assert!(setting("JRNSYNC_DEEP").is_some() || counts.iter().all(|&count| count > 2 * QUICK_HISTORIES));
}

fn history(seed: u64) -> History<Action> {
    let mut random = Rng::with_seed(seed);
    let steps = (0..random.usize(15..50)).map(|_| Step::random(&WEIGHTS, &mut random)).collect();
    History { setup: Setup { seed, first_sequence: 1000, indicators: true, restarts: true }, steps }
}

/// Any mix of two such values, byte by byte, is valid too.
fn random_value(random: &mut Rng) -> Vec<u8> {
    let (text, [packed, zoned]) = (random.uppercase().to_string().repeat(3), [0; 2].map(|_| random.i32(-999..1000)));
    new_area().table.record(1, row![text, packed * 101, zoned]).image
}

fn new_area() -> DataArea {
    let columns = [Column::char("TEXT", 3), Column::packed("PACKED", 7, 0), Column::zoned("ZONED", 3, 0)];
    DataArea::character(NAME, &columns, row!["OLD", 1, 2])
}

/// The row as the replica shows it, worked out apart from jrnsync's decoders.
fn shown(bytes: &[u8]) -> String {
    let digits = hex::encode(bytes);
    let number = |digits: &str, sign: &str| digits.parse::<i32>().unwrap() * if sign == "d" { -1 } else { 1 };
    let zoned: String = digits[14..].chars().skip(1).step_by(2).collect();
    format!("{}|{}|{digits}", number(&digits[6..13], &digits[13..14]), number(&zoned, &digits[18..19]))
}

impl<'a> Trial<'a> {
    fn run(history: &History<Action>, verdicts: &'a [AtomicU64; 2]) -> Checked {
        let (mut area, setup) = (new_area(), history.setup);
        if setup.seed % 2 == 0 {
            area.table = area.table.after_images_only();
        }
        let (site, values) = (Site::new(&[&area.table]), vec![(0, Some(area.bytes.clone()))]);
        // With one map away, the folder needs another.
        site.map(&DataArea::logical("SIM/IDLE", true).table);
        let (journal, log) = (Journal::starting_at(setup.first_sequence), String::new());
        let (exists, is_journaled, cycle) = (true, true, None);
        let mut trial =
            Self { site, setup, journal, area, exists, is_journaled, cycle, values, delivered: 0, log, verdicts };
        let outcome = trial.live(history);
        outcome.map_err(|failure| format!("{}{failure}", trial.log))
    }

    fn live(&mut self, history: &History<Action>) -> Checked {
        let random = &mut Rng::with_seed(self.setup.seed);
        self.deliver(random)?;
        for step in &history.steps {
            self.log += &format!("{:?} after entry {}\n", step.action, self.journal.sequence());
            self.take(step.action, &mut Rng::with_seed(step.seed))?;
        }
        self.log += "the way out\n";
        self.cycle.take().into_iter().for_each(|cycle| self.journal.commit(cycle));
        self.journal.area_entry("E ED", &self.area);
        self.exists = false;
        self.note_value();
        self.take(Action::DeleteOrCreate, random)?;
        self.take(Action::Journaling, random).and_then(|()| match self.is_journaled {
            true => Ok(()),
            false => self.take(Action::Journaling, random),
        })?;
        self.deliver(random)?;
        self.copy("load", random)?;
        self.deliver(random)?;
        self.judge()?.then_some(()).ok_or_else(|| format!("a new copy does not prove it: {}", self.site.status()))
    }

    fn take(&mut self, action: Action, random: &mut Rng) -> Checked {
        match action {
            Action::ChangePart | Action::ChangeAll => self.change(action == Action::ChangeAll, random),
            Action::Cycle => match self.cycle.take() {
                None => self.cycle = Some(self.journal.begin()),
                Some(cycle) if random.bool() => self.journal.commit(cycle),
                Some(cycle) => self.journal.rollback(cycle),
            },
            Action::Journaling if self.exists => {
                self.is_journaled = !self.is_journaled;
                self.journal.area_entry(if self.is_journaled { "E EG" } else { "E EH" }, &self.area);
            }
            Action::DeleteOrCreate if self.exists => {
                if self.is_journaled {
                    self.journal.area_entry("E ED", &self.area);
                }
                (self.exists, self.is_journaled) = (false, false);
            }
            Action::DeleteOrCreate => {
                (self.area.bytes, self.exists, self.is_journaled) = (random_value(random), true, random.u8(..4) > 0);
                if self.is_journaled {
                    self.journal.create_area(&self.area);
                }
            }
            Action::Restore if self.is_journaled => {
                self.area.bytes = random_value(random);
                self.journal.area_entry("E EL", &self.area);
            }
            Action::Deliver => return self.deliver(random),
            Action::LoseEntries => return self.lose_entries(random),
            Action::DeliverWithoutMap => {
                std::fs::remove_file(self.site.folder.join("maps/SIM.AREA.DTAARA.toml")).unwrap();
                let delivered = self.deliver(random);
                self.site.map(&self.area.table);
                return delivered;
            }
            Action::Truncate => {
                self.site.replica.sql("TRUNCATE sim.area");
                return self.judge().map(drop);
            }
            Action::Load => return self.copy("load", random),
            Action::Verify => return self.copy("verify", random),
            Action::Journaling | Action::Restore => {}
        }
        self.note_value();
        Ok(())
    }

    fn change(&mut self, is_whole: bool, random: &mut Rng) {
        let value = random_value(random);
        let start = if is_whole { 0 } else { random.usize(..value.len()) };
        let end = if is_whole { value.len() } else { random.usize(start..value.len()) + 1 };
        if self.is_journaled {
            self.journal.change_area(self.cycle.unwrap_or(NO_CYCLE), &mut self.area, start + 1, &value[start..end]);
        } else {
            self.area.bytes[start..end].copy_from_slice(&value[start..end]);
        }
        self.note_value();
    }

    fn note_value(&mut self) {
        let value = (self.exists && self.is_journaled).then(|| self.area.bytes.clone());
        self.values.push((self.journal.entries().len(), value));
    }

    fn deliver(&mut self, random: &mut Rng) -> Checked {
        self.journal.entry(NO_CYCLE, "J RS");
        let entries = self.journal.entries();
        let delivery = Delivery::random(self.setup, entries, self.delivered..entries.len(), random);
        // A repeat of what was lost, or skipped for want of a map, would rightly be refused.
        let new = delivery.files.iter().map(|(range, format)| (range.start.max(self.delivered)..range.end, *format));
        let files = new
            .filter(|(range, _)| !range.is_empty())
            .map(|(range, format)| self.site.file_as(format, &entries[range]));
        let outcome = self.site.command().args(files).args(&delivery.flags).args(["--allow-gap"]).run();
        self.delivered = delivery.reach;
        self.check(&outcome, &[0, 5])
    }

    /// If the end of journaling were lost, nothing could tell jrnsync that a later copy goes out of date.
    fn lose_entries(&mut self, random: &mut Rng) -> Checked {
        if self.is_journaled && self.cycle.is_none() && self.site.status()["cycles"] == serde_json::json!([]) {
            self.delivered = self.journal.entries().len();
        }
        self.deliver(random)
    }

    /// An honest operator's copy: taken after its mark, amid changes, and used before or after they are applied.
    fn copy(&mut self, command: &str, random: &mut Rng) -> Checked {
        if !self.exists {
            return Ok(());
        }
        let (url, maps) = (self.site.replica.url(), self.site.folder.join("maps"));
        let run = |words: &[&str]| jrnsync(words).args(["--table", NAME, "--target", &url, "--maps", &maps]).run();
        run(&["mark"]).exits(0);
        (0..random.u8(..3)).for_each(|_| self.change(false, random));
        let file = self.site.folder.write("copy.bin", &self.area.bytes);
        (0..random.u8(..2)).for_each(|_| self.change(false, random));
        let as_of = format!("--as-of={}", self.journal.sequence());
        (0..random.u8(..3)).for_each(|_| self.change(random.u8(..8) == 0, random));
        if random.u8(..4) > 0 {
            self.deliver(random)?;
        }
        let repair = if command == "verify" && random.bool() { &["--repair"][..] } else { &[] };
        self.check(&run(&[&[command, &file, &as_of], repair].concat()), &[0, 1, 3, 5])
    }

    fn check(&mut self, outcome: &Outcome, codes: &[i32]) -> Checked {
        self.log += &format!("{outcome}\n");
        match outcome.code.is_some_and(|code| codes.contains(&code)) {
            true => self.judge().map(drop),
            false => Err("that command failed".to_owned()),
        }
    }

    /// Says whether the area is proven.
    fn judge(&self) -> Result<bool, String> {
        let status = self.site.status();
        let last = self.journal.entries()[self.delivered - 1].sequence.to_string();
        if status["position"]["sequence"] != last {
            return Err(format!("the replica has not applied all that it was given: {status}"));
        }
        let mut tables = status["tables"].as_array().unwrap().iter();
        let is_proven = tables.any(|table| table["table"] == "SIM/AREA:DTAARA" && table["state"] == "proven");
        self.verdicts[usize::from(is_proven)].fetch_add(1, Ordering::Relaxed);
        let (_, value) = self.values.iter().rfind(|&&(written, _)| written <= self.delivered).unwrap();
        let rows = || self.site.select("packed, zoned, encode(_bytes, 'hex') FROM sim.area");
        match value.as_deref().map(shown) {
            _ if !is_proven => Ok(false),
            Some(row) if rows() == [row.as_str()] => Ok(true),
            row => Err(format!("it is proven, but holds {:?} where the journal leads to {row:?}", rows())),
        }
    }
}
