//! The forms that an extract can take, and the damage that is refused before anything is written.

use super::*;

/// Work of every kind, which leaves `SCREW|2`.
fn a_days_work(journal: &mut Journal) -> Vec<Entry> {
    add_item(journal, "CLEARED");
    let cycle = journal.begin();
    journal.truncate(cycle, &stock());
    let bolts = journal.insert(cycle, &stock(), row!["BOLT", 1]);
    let nuts = journal.insert(cycle, &stock(), row!["NUT", 1]);
    journal.commit(cycle);
    journal.switch_receiver();
    journal.update(NO_CYCLE, &bolts, row!["SCREW", 2]);
    journal.delete(NO_CYCLE, &nuts);
    journal.take()
}

#[test]
fn every_outfile_type_and_framing_gives_the_same_rows() {
    let (varying, fixed) = (Slot::Varying(200), Slot::Fixed(200));
    let mut formats: Vec<Format> = (1..=5).map(Format::outfile).chain([Format::Csv]).collect();
    for number in 3..=5 {
        for (nulls, data) in [(varying, fixed), (fixed, varying), (fixed, fixed)] {
            formats.push(Outfile::new(number).nulls(nulls).data(data).into());
        }
    }
    let (site, mut journal) = shop();
    for format in formats {
        site.catch_up(&[&site.file_as(format, &a_days_work(&mut journal))]).exits(0);
        assert_eq!(site.select(STOCK), ["SCREW|2"], "{format:?}");
        site.replica.sql("DELETE FROM shop.stock");
    }
    assert_eq!(site.faults(), NONE);
}

#[test]
fn gzipped_files_give_the_same_rows() {
    for format in [Format::outfile(5), Format::Csv] {
        let (site, mut journal) = shop();
        let path = site.folder.join("extract.gz");
        format.write(&path, &a_days_work(&mut journal)).unwrap();
        site.catch_up(&[&path]).exits(0);
        assert_eq!(site.select(STOCK), ["SCREW|2"]);
    }
}

#[test]
fn the_contents_of_lobs_may_follow_the_record_and_nothing_else_may() {
    let lob = |name, kind, width| Column::raw(name, kind, width).with("skip = true");
    let columns = [Column::integer("ID"), lob("BODY", "clob", 44), lob("WIDE", "dbclob", 32), Column::char("TITLE", 2)];
    let letters = Table::new("SHOP/LETTERS", columns).key(&["ID"]);
    let field = |pad: usize, length: u32| Value::hex(&format!("{}{length:010X}{}", "00".repeat(pad), "00".repeat(24)));
    let (site, mut journal) = (Site::new(&[&letters]), Journal::new());
    let mut export = |id: i32, body: u32, wide: u32, rest: &[&[u8]]| {
        journal.insert(NO_CYCLE, &letters, row![id, field(15, body), field(3, wide), "HI"]);
        let mut entries = journal.take();
        entries[0].data.extend(rest.concat());
        site.file_as(Format::Csv, &entries)
    };
    let run = &[0xD8; 16];
    let whole = export(1, 3, 2, &[run, b"abc", run, b"\0d\0e"]);
    site.catch_up(&[&whole, &export(2, 0, 0, &[run, run]), &export(3, 0, 0, &[])]).exits(0);
    site.catch_up(&[&export(4, 1 << 20, 0, &[run, &[0x81; 8000 - 98]])]).exits(0);
    let inspected = crate::support::jrnsync(["inspect", &whole, "--maps", &site.folder.join("maps")]).run();
    inspected.exits(0).says("HI").never_says("check the map");

    site.catch_up(&[&export(5, 3, 0, &[b"more", run, b"abc"])]).exits(5).says("describes 82");
    assert_eq!(site.select("id, title FROM shop.letters"), ["1|HI", "2|HI", "3|HI", "4|HI"]);
}

#[test]
fn an_empty_file_is_a_quiet_day() {
    let (site, mut journal) = shop();
    site.catch_up(&[&site.file(&[]), &site.file_as(Format::Csv, &[])]).exits(0);
    site.catch_up(&[&site.file(&[]), &site.file(&extract_adding(&mut journal, "BOLT"))]).exits(0);
    assert_eq!(site.select(STOCK), ["BOLT|1"]);
}

/// Gives a sound extract and then a damaged one, which `damage` writes, in one call.
#[track_caller]
fn refused(table: &Table, words: &str, damage: impl Fn(&Site, &mut Journal) -> String) {
    let (site, mut journal) = (Site::new(&[&stock(), table]), Journal::new());
    let sound = site.file(&extract_adding(&mut journal, "SOUND"));
    let damaged = damage(&site, &mut journal);
    site.catch_up(&[&sound, &damaged, "--batch-size", "1"])
        .exits(3)
        .says(words)
        .says(damaged.rsplit('/').next().unwrap());
    assert!(site.has_no_rows_in("shop.stock"));
}

#[test]
fn a_file_cut_short_is_refused() {
    for name in ["cut.bin", "cut.bin.gz"] {
        refused(&moves(), "cut short", |site, journal| {
            Format::outfile(5).write(site.folder.join(name), &a_days_work(journal)).unwrap();
            let bytes = std::fs::read(site.folder.join(name)).unwrap();
            site.folder.write(name, &bytes[..bytes.len() - 20])
        });
    }
}

#[test]
fn a_transfer_in_text_mode_is_refused() {
    refused(&moves(), "binary", |site, journal| {
        let bytes = std::fs::read(site.file(&a_days_work(journal))).unwrap();
        let latin_1 = jrnsync::demo::writer::ebcdic(&(0..=255u8).map(char::from).collect::<String>());
        let to_latin_1 = |byte: &u8| latin_1.iter().position(|other| other == byte).unwrap() as u8;
        let lines = bytes.chunks(555 + 12 + 132).map(|record| record.iter().map(to_latin_1).chain(*b"\r\n"));
        site.folder.write("text.bin", lines.flatten().collect::<Vec<_>>())
    });
}

#[test]
fn too_little_room_for_an_image_is_refused() {
    let wide = Table::new("SHOP/WIDE", [Column::char("TEXT", 300)]);
    for outfile in [Outfile::new(5).data(Slot::Varying(100)), Outfile::new(1).data(Slot::Fixed(100))] {
        refused(&wide, "ENTDTALEN", |site, journal| {
            journal.insert(NO_CYCLE, &wide, row!["text"]);
            site.file_as(outfile, &journal.take())
        });
    }
}

#[test]
fn too_little_room_to_tell_a_clear_from_an_alter_is_refused() {
    refused(&moves(), "ENTDTALEN", |site, journal| {
        site.file_as(Outfile::new(5).data(Slot::Varying(100)), &a_days_work(journal))
    });
}

#[test]
fn too_little_room_for_the_null_indicators_is_refused() {
    let columns: Vec<_> = (0..60).map(|number| Column::char(&format!("C{number}"), 1).nullable()).collect();
    let many = Table::new("SHOP/MANY", columns);
    refused(&many, "NULLINDLEN", |site, journal| {
        journal.insert(NO_CYCLE, &many, &vec![Value::Null; 60]);
        site.file_as(Outfile::new(5).nulls(Slot::Varying(50)), &journal.take())
    });
}

#[test]
fn nullable_columns_in_an_outfile_without_indicators_are_refused() {
    let notes = Table::new("SHOP/NOTES", [Column::char("NOTE", 5).nullable()]);
    for number in [1, 2] {
        refused(&notes, &format!("*TYPE{number}"), |site, journal| {
            journal.insert(NO_CYCLE, &notes, row![Value::Null]);
            site.file_as(Format::outfile(number), &journal.take())
        });
    }
}

#[test]
fn numbers_too_large_for_the_outfile_type_are_refused() {
    refused(&moves(), "*TYPE5", |site, journal| {
        journal.skip_numbers(10_000_000_000);
        site.file_as(Format::outfile(4), &extract_adding(journal, "BOLT"))
    });
}
