//! What `catch-up` makes of journal code E.

use jrnsync::demo::writer::{Table, Value};

use super::*;
use crate::support::shop::{STOCK, item_and_quantity, stock};

#[test]
fn every_type_of_area_is_read_from_every_format() {
    let fixed = Outfile::new(5).nulls(Slot::Fixed(50)).data(Slot::Fixed(300));
    let half_fixed = Outfile::new(4).nulls(Slot::Varying(50)).data(Slot::Fixed(300));
    let formats = (1..=5).map(Format::outfile).chain([fixed.into(), half_fixed.into(), Format::Csv]);
    for (format, is_odd) in formats.zip([false, true].into_iter().cycle()) {
        let (mut shop, mut open) = (Shop::new(), DataArea::logical("SHOP/OPEN", false));
        let mut rate = DataArea::decimal("SHOP/RATE", 24, 9, 1);
        (rate.counts_bytes, shop.next_order.counts_bytes) = (is_odd, !is_odd);
        shop.control.value_offset = if is_odd { 26 } else { 32 };
        [&open, &rate].iter().for_each(|area| shop.map(&area.table));
        shop.journal.create_area(&shop.control);
        shop.patch(3, &ebcdic("S "));
        shop.journal.set_area(&mut shop.next_order, row![1001]);
        shop.journal.set_area(&mut rate, row!["-123456789012345.000000789"]);
        shop.journal.set_area(&mut open, &[Value::hex("F1")]);
        let file = shop.site.file_as(format, &shop.journal.take());
        shop.catch_up(&[&file, "--date-format", "mdy"]).exits(0);

        assert_eq!(shop.select(CONTROL), ["LYS|1234567|12.50"], "{format:?}");
        let values = "n.value, r.value, o.value FROM shop.nextord n, shop.rate r, shop.open o";
        assert_eq!(shop.select(values), ["1001|-123456789012345.000000789|t"], "{format:?}");
        assert_eq!((shop.status()["clean"].as_bool(), shop.faults()), (Some(true), vec![]));
    }
}

#[test]
fn a_change_that_cuts_through_columns_is_laid_over_the_bytes_of_earlier_runs() {
    let mut shop = Shop::proven();
    shop.patch(8, &[0x9D, 0xF9]);
    shop.apply_new().exits(0);
    assert_eq!(shop.select(CONTROL), ["LYON|-1234569|92.50"]);

    // In between, the number is not valid and reads as NULL. Its other bytes are still known.
    shop.patch(4, &ebcdic("  "));
    shop.patch(6, &[0xFF]);
    shop.site.apply_with(&shop.journal.take(), &["--batch-size", "1"]).exits(0);
    assert_eq!(shop.select(CONTROL), ["LYO||92.50"]);
    shop.patch(6, &[0x00]);
    shop.apply_new().exits(0);
    assert_eq!((shop.select(CONTROL), shop.state("CONTROL")), (vec!["LYO|-4000569|92.50".into()], "proven".into()));
}

#[test]
fn a_part_of_an_unknown_value_is_not_applied_and_a_whole_value_proves_the_area() {
    let mut shop = Shop::new();
    shop.patch(1, &ebcdic("NICE"));
    shop.apply_new().exits(0);
    assert_eq!((shop.select(CONTROL), shop.state("CONTROL")), (vec![], "unproven: no load yet".into()));
    shop.journal.set_area(&mut shop.control, row!["METZ", 1, 2]);
    shop.apply_new().exits(0);
    assert_eq!((shop.select(CONTROL), shop.state("CONTROL")), (vec!["METZ|1|2.00".into()], "proven".into()));

    shop.replica.sql("UPDATE shop.control SET _bytes = NULL");
    shop.patch(1, &ebcdic("N"));
    shop.apply_new().exits(0);
    shop.assert_control_is("unproven", "the rest is not known");
    assert_eq!(shop.select(CONTROL), ["METZ|1|2.00"]);
}

#[test]
fn a_busy_counter_is_written_a_few_times_a_batch() {
    let mut shop = Shop::proven();
    shop.replica.sql(
        "CREATE TABLE public.writes ();
         CREATE FUNCTION public.note() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO public.writes SELECT; RETURN NULL; END';
         CREATE TRIGGER note AFTER UPDATE ON shop.control FOR EACH ROW EXECUTE FUNCTION public.note()",
    );
    let first_command = |shop: &Shop| shop.replica.sql("SELECT cmin FROM shop.nextord").trim().parse::<u32>().unwrap();
    (1..=2000).for_each(|number| shop.journal.set_area(&mut shop.next_order, row![number]));
    (1..=3).for_each(|number| shop.journal.set_area(&mut shop.control, row!["LYON", number, 0]));
    shop.apply_new().exits(0);
    assert_eq!(shop.select(NEXT_ORDER), ["2000"]);
    assert!(first_command(&shop) < 50);
    // A table with a trigger sees each change.
    assert_eq!(shop.select("count(*) FROM public.writes"), ["3"]);
}

#[test]
fn a_before_image_shows_that_a_change_was_missed() {
    let mut shop = Shop::proven();
    shop.journal.insert(NO_CYCLE, &stock(), row!["BOLT", 1]);
    shop.patch(1, &ebcdic("NICE"));
    shop.journal.insert(NO_CYCLE, &stock(), row!["NUT", 1]);
    let whole = shop.journal.take();
    let filtered: Vec<_> = whole.iter().filter(|entry| !entry.kind.starts_with('E')).cloned().collect();
    shop.apply(&filtered).exits(0);
    shop.patch(1, &ebcdic("M"));
    shop.apply_new().exits(0);
    shop.assert_control_is("unproven", "a change was missed");
}

#[test]
fn extracts_without_code_e_are_suspected_and_a_later_one_with_it_is_refused() {
    let mut shop = Shop::new();
    shop.given(&["load"], "control.bin", &shop.control.bytes).exits(0);
    shop.journal.insert(NO_CYCLE, &stock(), row!["BOLT", 1]);
    shop.patch(1, &ebcdic("NICE"));
    shop.journal.insert(NO_CYCLE, &stock(), row!["NUT", 1]);
    let whole = shop.journal.take();
    let filtered = shop.file(&whole.iter().filter(|entry| !entry.kind.starts_with('E')).cloned().collect::<Vec<_>>());
    shop.with_maps(&["doctor", &filtered]).run().says("Unless JRNCDE or JOURNAL_CODES has E").says("(J) (E))");
    shop.catch_up(&[&filtered]).exits(0).says("Unless JRNCDE or JOURNAL_CODES has E");
    shop.apply(&whole).exits(3).says("SHOP/CONTROL:DTAARA was never applied");
    shop.assert_control_is("unproven", "never applied");
}

#[test]
fn an_area_that_is_deleted_has_no_row_until_it_is_created_again() {
    let mut shop = Shop::proven();
    shop.journal.area_entry("E ED", &shop.control);
    shop.apply_new().exits(0);
    assert_eq!(shop.select(CONTROL), NONE);
    shop.assert_control_is("unproven", "was deleted");

    // Without a start of journaling in the same breath, it may have changed unseen.
    shop.journal.area_entry("E EG", &shop.control);
    shop.patch(1, &ebcdic("N"));
    shop.apply_new().exits(0);
    assert_eq!(shop.select(CONTROL), NONE);

    ["E EH", "E ED"].into_iter().for_each(|kind| _ = shop.journal.area_entry(kind, &shop.control));
    shop.journal.create_area(&control());
    shop.journal.area_entry("E EG", &shop.control);
    shop.apply_new().exits(0);
    assert_eq!((shop.select(CONTROL), shop.state("CONTROL")), (vec!["LYON|1234567|12.50".into()], "proven".into()));
}

#[test]
fn each_other_entry_leaves_the_state_that_it_should() {
    let (mut shop, mut areas) = (Shop::new(), Vec::new());
    let states = [
        ("proven", &["E EI", "E EK", "E ES", "E EW", "E ZA", "E ZB"][..]),
        ("unproven", &["E EG", "E EH"]),
        ("stale", &["E EL", "E EM", "E EN", "E EQ", "E EX", "E EU", "E EY", "E E9"]),
    ];
    for (state, kind) in states.iter().flat_map(|(state, kinds)| kinds.iter().map(move |kind| (state, kind))) {
        let mut area = DataArea::decimal(&format!("SHOP/{}", &kind[2..]), 5, 0, 1);
        shop.map(&area.table);
        shop.journal.set_area(&mut area, row![2]);
        shop.journal.area_entry(kind, &area);
        areas.push((&kind[2..], state));
    }
    shop.journal.create_area(&shop.control);
    shop.journal.create_area(&shop.next_order);
    shop.journal.rename_area(&DataArea::decimal("SHOP/OTHER", 9, 0, 5), "CONTROL");
    shop.apply_new();
    for (name, state) in areas {
        assert!(shop.state(name).starts_with(state), "{name} is {}", shop.state(name));
    }
    shop.assert_control_is("stale", "renamed or moved");
    assert_eq!(shop.state("NEXTORD"), "proven");
}

#[test]
fn a_change_in_a_commit_cycle_counts_at_once_and_a_rollback_casts_doubt() {
    let mut shop = Shop::proven();
    let cycle = shop.journal.begin();
    shop.journal.change_area(cycle, &mut shop.control, 1, &ebcdic("NICE"));
    shop.patch(1, &ebcdic("V"));
    shop.apply_new().exits(0);
    assert_eq!(shop.select(CONTROL), ["VICE|1234567|12.50"]);
    shop.journal.commit(cycle);
    let cycle = shop.journal.begin();
    shop.journal.change_area(cycle, &mut shop.control, 4, &ebcdic("Y"));
    shop.apply_new().exits(0);
    assert_eq!((shop.select(CONTROL), shop.state("CONTROL")), (vec!["VICY|1234567|12.50".into()], "proven".into()));

    shop.journal.rollback(cycle);
    shop.apply_new().exits(0);
    shop.assert_control_is("unproven", "rolled back");
    assert_eq!(shop.state("NEXTORD"), "proven");
}

#[test]
fn slots_too_short_for_a_mapped_area_are_refused_and_the_next_extract_has_room() {
    let mut shop = Shop::proven();
    let mut notes = DataArea::character("SHOP/NOTES", &[Column::char("TEXT", 2000)], row![""]);
    shop.map(&notes.table);
    shop.journal.set_area(&mut shop.next_order, row![1]);
    shop.journal.set_area(&mut notes, row!["SHORT"]);
    let entries = shop.journal.take();
    for slot in [Slot::Varying(200), Slot::Fixed(200)] {
        let file = shop.file_as(Outfile::new(5).nulls(Slot::Varying(50)).data(slot), &entries);
        shop.catch_up(&[&file]).exits(3).says("SHOP/NOTES:DTAARA is cut short").says("at least 2026");
    }
    assert_eq!(shop.select(NEXT_ORDER), ["1000"]);
    shop.with_maps(&["status"]).run().says("(J) (E))").says("ENTDTALEN(*VARLEN 2100 ");
    shop.apply(&entries).exits(0);
    assert_eq!(shop.select("text FROM shop.notes"), ["SHORT"]);
}

#[test]
fn a_map_that_does_not_fit_stops_the_area_until_it_is_corrected() {
    let mut shop = Shop::new();
    shop.map(&DataArea::decimal("SHOP/NEXTORD", 9, 2, 0).table);
    shop.map(&DataArea::character("SHOP/CONTROL", &control_columns()[..2], row!["", 0]).table);
    shop.journal.set_area(&mut shop.next_order, row![7]);
    shop.journal.create_area(&shop.control);
    shop.patch(2, &ebcdic("I"));
    let file = shop.site.file(&shop.journal.take());
    shop.catch_up(&[&file]).exits(5).says("packed(9,0)");
    shop.map(&shop.next_order.table);
    shop.catch_up(&[&file, "--on-table-error", "stale"]).says("has 12 bytes");
    shop.assert_control_is("stale", "describes 8");
    shop.map(&shop.control.table);
    shop.catch_up(&[&file]).exits(0);
    assert_eq!((shop.select(CONTROL), shop.select(NEXT_ORDER)), (vec!["LION|1234567|12.50".into()], vec!["7".into()]));
    assert_eq!(shop.status()["clean"], true);
}

#[test]
fn a_changed_map_reads_the_bytes_anew_unless_it_needs_those_that_were_skipped() {
    let mut shop = Shop::new();
    shop.map(&DataArea::character("SHOP/CONTROL", &[Column::char("VALUE", 12)], row![""]).table);
    shop.journal.create_area(&shop.control);
    shop.apply_new().exits(0);

    let [branch, number, rate] = control_columns();
    shop.map(&DataArea::character("SHOP/CONTROL", &[branch.with("skip = true"), number, rate], row!["", 0, 0]).table);
    shop.patch(4, &[0xC1, 0x00]);
    shop.apply_new().exits(0);
    assert_eq!(shop.select("* FROM shop.control").len(), 1);
    assert_eq!(shop.select("nextno, rate, _bytes FROM shop.control"), [r"34567|12.50|\x000000000034567ff1f2f5f0"]);
    shop.assert_control_is("unproven", "map was changed");

    shop.map(&shop.control.table);
    shop.patch(1, &ebcdic("N"));
    shop.apply_new().exits(0);
    assert_eq!(shop.select(CONTROL), NONE);
}

#[test]
fn a_file_and_an_area_of_one_name_are_two_tables() {
    let mut area = DataArea::decimal("SHOP/STOCK", 5, 0, 1);
    let mut shop = Shop { site: Site::new(&[&stock()]), ..Shop::new() };
    shop.journal.clear_member(&stock());
    shop.journal.insert(NO_CYCLE, &stock(), row!["BOLT", 1]);
    shop.journal.set_area(&mut area, row![2]);
    shop.journal.area_entry("E EL", &area);
    shop.apply_new().exits(0).says("SHOP/STOCK:DTAARA");
    assert_eq!(shop.status()["clean"], true);

    shop.map(&area.table);
    shop.apply_new().exits(2).says("give one another `target`");
    shop.map(&area.table.with("target = \"shop.stock_number\""));
    shop.journal.set_area(&mut area, row![3]);
    shop.journal.table_entry(NO_CYCLE, "D DZ", &Table::new("SHOP/STOCK", item_and_quantity()));
    shop.apply_new();
    assert_eq!((shop.select("value FROM shop.stock_number"), shop.state("STOCK")), (vec!["3".into()], "proven".into()));

    shop.folder.write("copies/stock.csv", "ITEM,QTY\nNUT,2\n");
    shop.folder.write("copies/stock.dtaara.csv", "VALUE\n4\n");
    shop.with_maps(&["load", &shop.folder.join("copies")]).run().exits(0);
    assert_eq!([shop.select(STOCK), shop.select("value FROM shop.stock_number")], [["NUT|2"], ["4"]]);
}

#[test]
fn an_area_whose_map_is_away_loses_its_proof() {
    let mut shop = Shop::proven();
    std::fs::remove_file(shop.folder.join("maps/SHOP.CONTROL.DTAARA.toml")).unwrap();
    shop.patch(1, &ebcdic("NICE"));
    shop.apply_new().exits(0);
    shop.assert_control_is("unproven", "had no map");
    shop.on_replica(&["retire", "SHOP/CONTROL"]).run().exits(0);
    assert_eq!(shop.status()["clean"], true);
}

#[test]
fn a_map_that_no_area_can_have_is_refused() {
    let mut shop = Shop::new();
    let too_long = DataArea::character("SHOP/CONTROL", &[Column::char("TEXT", 2001)], row![""]);
    let (keyed, with_members) = (shop.control.table.key(&["BRANCH"]), shop.control.table.with("members = \"all\""));
    for (table, words) in [(too_long.table, "at most 2000"), (keyed, "no `key`"), (with_members, "no `members`")] {
        shop.map(&table);
        shop.apply_new().exits(2).says(words);
    }
}
