//! Data areas, as tables of one row.

mod applying;
mod copies;
mod mapping;
mod showing;

use std::ops::Deref;

use jrnsync::demo::writer::{Column, DataArea, Format, Journal, NO_CYCLE, Outfile, Slot, ebcdic};
use jrnsync::row;

use crate::support::{Jrnsync, Outcome, Site, jrnsync};

const CONTROL: &str = "branch, nextno, rate FROM shop.control";
const NEXT_ORDER: &str = "value FROM shop.nextord";
const NONE: [&str; 0] = [];

fn control_columns() -> [Column; 3] {
    [Column::char("BRANCH", 4), Column::packed("NEXTNO", 7, 0), Column::zoned("RATE", 4, 2)]
}

/// `*CHAR 12`: a text at 1, a packed number at 5 and a zoned one at 9.
fn control() -> DataArea {
    DataArea::character("SHOP/CONTROL", &control_columns(), row!["LYON", 1_234_567, "12.50"])
}

fn next_order() -> DataArea {
    DataArea::decimal("SHOP/NEXTORD", 9, 0, 1000)
}

struct Shop {
    site: Site,
    journal: Journal,
    control: DataArea,
    next_order: DataArea,
}

impl Deref for Shop {
    type Target = Site;

    fn deref(&self) -> &Site {
        &self.site
    }
}

impl Shop {
    /// Both areas exist at the source, and are older than the journal.
    fn new() -> Self {
        let (control, next_order) = (control(), next_order());
        Self { site: Site::new(&[&control.table, &next_order.table]), journal: Journal::new(), control, next_order }
    }

    /// The replica has applied the creation of both.
    fn proven() -> Self {
        let mut shop = Self::new();
        shop.journal.create_area(&shop.control);
        shop.journal.create_area(&shop.next_order);
        shop.apply_new().exits(0);
        shop
    }

    /// Changes CONTROL from a position on.
    fn patch(&mut self, position: usize, bytes: &[u8]) {
        self.journal.change_area(NO_CYCLE, &mut self.control, position, bytes);
    }

    #[track_caller]
    fn apply_new(&mut self) -> Outcome {
        self.site.apply(&self.journal.take())
    }

    fn on_replica(&self, words: &[&str]) -> Jrnsync {
        jrnsync(words).args(["--target", &self.replica.url()])
    }

    fn with_maps(&self, words: &[&str]) -> Jrnsync {
        self.on_replica(words).args(["--maps", &self.folder.join("maps")])
    }

    /// `load` or `verify` of CONTROL.
    #[track_caller]
    fn given(&self, words: &[&str], file: &str, contents: impl AsRef<[u8]>) -> Outcome {
        self.with_maps(words).args([&self.folder.write(file, contents), "--table", "SHOP/CONTROL"]).run()
    }

    /// `proven`, or the state and its reason.
    #[track_caller]
    fn state(&self, name: &str) -> String {
        let (status, name) = (self.status(), format!("SHOP/{name}:DTAARA"));
        let area = status["tables"].as_array().unwrap().iter().find(|one| one["table"] == name).unwrap();
        [&area["state"], &area["reason"]].iter().filter_map(|word| word.as_str()).collect::<Vec<_>>().join(": ")
    }

    #[track_caller]
    fn assert_control_is(&self, state: &str, because: &str) {
        let found = self.state("CONTROL");
        assert!(found.starts_with(state) && found.contains(because), "{found}");
    }
}
