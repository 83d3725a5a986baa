//! The DSPJRN command that `status` prints.

use super::*;
use crate::support::{Outcome, jrnsync};

fn wide(width: usize, last: &str) -> Table {
    Table::new("SHOP/WIDE", [Column::char("A", width), Column::char("B", 1000).with(last)])
}

fn status(site: &Site, flags: &[&str]) -> Outcome {
    jrnsync(["status", "--target", &site.replica.url()]).args(flags).run().exits(0)
}

#[test]
fn the_first_command_has_room_for_the_maps() {
    let site = Site::new(&[&stock(), &wide(3000, "skip = false")]);
    status(&site, &["--maps", &site.folder.join("maps")]).says("ENTDTALEN(*VARLEN 4000 200)");
    status(&site, &[]).says("ENTDTALEN(*CALC) NULLINDLEN(*CALC)");
    status(&site, &["--maps", &site.folder.join("gone")]).says("cannot read the folder").says("*CALC");
}

#[test]
fn the_command_fits_a_record_and_names_a_table_that_does_not() {
    let site = Site::new(&[&wide(31_700, "skip = false")]);
    let lengths = "ENTDTALEN(*VARLEN 32157 200) NULLINDLEN(*VARLEN 50 50)";
    status(&site, &["--maps", &site.folder.join("maps")]).says(lengths).says("SHOP/WIDE").says("skip = true");

    let (table, mut journal) = (wide(31_700, "skip = true"), Journal::new());
    site.map(&table);
    let mut record = table.record(1, row!["kept", "lost"]);
    record.image.truncate(32_157);
    journal.row_entry(NO_CYCLE, "R PT", &record);
    site.apply(&journal.take()).exits(0);
    assert_eq!(site.select("a FROM shop.wide"), ["kept"]);
    assert_eq!(status(&site, &[]).says(lengths).stderr, "");
}
