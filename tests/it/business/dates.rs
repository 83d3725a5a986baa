//! Dates that are kept in numbers.

use jiff::civil::Date;
use jrnsync::demo::writer::{Column, Journal, NO_CYCLE, Table};
use jrnsync::row;

use crate::support::{Site, jrnsync};

const FORMS: [&str; 9] =
    ["cyymmdd", "yyyymmdd", "yymmdd", "mmddyy", "ddmmyy", "mmddyyyy", "ddmmyyyy", "cyyddd", "yyyyddd"];

fn dues(due: Column) -> Table {
    Table::new("SHOP/DUES", [Column::integer("ID"), due]).key(&["ID"])
}

fn due(form: &str) -> Column {
    Column::packed("DUE", 7, 0).with(&format!("date = '{form}'"))
}

/// Reads the number digit by digit.
fn model(form: &str, number: i64) -> Option<Date> {
    let digits = Some(format!("{number:00$}", form.len())).filter(|digits| number > 0 && digits.len() == form.len())?;
    let part = |letter| digits.chars().zip(form.chars()).filter(move |&(_, own)| own == letter).map(|(digit, _)| digit);
    let [century, year, month, day] =
        ['c', 'y', 'm', 'd'].map(|letter| String::from_iter(part(letter)).parse::<i16>().ok());
    let year = match (century, year?) {
        (Some(century), year) => 1900 + 100 * century + year,
        (None, year) if form.contains("yyyy") => Some(year).filter(|&year| year > 0)?,
        (None, year) => year + if year < 40 { 2000 } else { 1900 },
    };
    match month {
        Some(month) => Date::new(year, month as i8, day? as i8).ok(),
        None => Date::new(year, 1, 1).ok()?.with().day_of_year(day?).build().ok(),
    }
}

#[test]
fn each_form_gives_its_date_and_any_other_number_null() {
    let columns = FORMS.map(|form| Column::packed(&form.to_uppercase(), 11, 0).with(&format!("date = '{form}'")));
    let table = Table::new("SHOP/DUES", columns);
    let (site, mut journal, mut random) = (Site::new(&[&table]), Journal::new(), fastrand::Rng::with_seed(1));
    let edges = [0, 1, -1260314, 99_999_999_999, 999_999, 9_999_999, 99_999_999, 99_991_231, 9_999_365, 101, 10101];
    let leaps = [229, 1_000_229, 19_000_229, 20_000_229, 290_224, 22_923, 366, 124_366, 2_100_366, 391_231, 400_101];
    let digit = |random: &mut fastrand::Rng| if random.bool() { random.i64(0..4) } else { random.i64(0..10) };
    let drawn = (0..3000).map(|_| (0..random.u8(5..9)).fold(0, |number, _| number * 10 + digit(&mut random)));
    let numbers: Vec<i64> = edges.into_iter().chain(leaps).chain(drawn).collect();
    numbers.iter().for_each(|&n| _ = journal.insert(NO_CYCLE, &table, row![n, n, n, n, n, n, n, n, n]));
    site.apply(&journal.take()).exits(0);
    for form in FORMS {
        let shown = |&n: &i64| format!("{n}|{}", model(form, n).map(|date| date.to_string()).unwrap_or_default());
        let found = site.replica.rows(&format!("SELECT {form}, {form}_date FROM shop.dues ORDER BY _rrn"));
        assert_eq!(found, numbers.iter().map(shown).collect::<Vec<_>>(), "{form}");
        assert!(found.iter().filter(|row| !row.ends_with('|')).count() > 50, "{form}");
    }
    assert_eq!(site.faults(), [""; 0]);
}

#[test]
fn a_date_can_be_added_changed_and_removed_and_the_table_stays_proven() {
    for own_table in ["", "CREATE SCHEMA shop; CREATE TABLE shop.dues (id int PRIMARY KEY, due int)"] {
        let plain = dues(Column::packed("DUE", 7, 0));
        let (site, mut journal) = (Site::new(&[&plain]), Journal::new());
        site.replica.sql(own_table);
        journal.clear_member(&plain);
        journal.insert(NO_CYCLE, &plain, row![0, 10203]);
        site.apply(&journal.take()).exits(0);
        for (id, table, date) in
            [(1, dues(due("yymmdd")), "2001-02-03"), (2, dues(due("mmddyy")), "2003-01-02"), (3, plain.clone(), "none")]
        {
            site.map(&table);
            journal.insert(NO_CYCLE, &table, row![id, 10203]);
            site.apply(&journal.take()).exits(0);
            assert_eq!(site.select("DISTINCT coalesce(to_jsonb(t)->>'due_date', 'none') FROM shop.dues t"), [date]);
            assert_eq!(site.status()["clean"], true);
        }
    }
}

#[test]
fn a_table_of_ones_own_gets_its_dates_at_the_first_run() {
    let table = dues(due("cyymmdd"));
    let (site, mut journal) = (Site::new(&[&table]), Journal::new());
    site.replica.sql("CREATE SCHEMA shop; CREATE TABLE shop.dues (id int PRIMARY KEY, due numeric(9))");
    let record = journal.insert(NO_CYCLE, &table, row![1, 0]);
    journal.update(NO_CYCLE, &record, row![1, 1260314]);
    site.apply(&journal.take()).exits(0);
    assert_eq!(site.select("due, due_date FROM shop.dues"), ["1260314|2026-03-14"]);
}

#[test]
fn a_date_follows_its_number_through_a_load_that_widens_it() {
    let narrow = dues(due("yymmdd"));
    let (site, mut journal) = (Site::new(&[&narrow]), Journal::new());
    journal.insert(NO_CYCLE, &narrow, row![1, 260314]);
    site.apply(&journal.take()).exits(0);
    site.map(&dues(Column::packed("DUE", 11, 0).with("date = 'yyyymmdd'")));
    let (copy, maps) = (site.folder.write("dues.csv", "ID,DUE\n1,20260315\n"), site.folder.join("maps"));
    for command in ["load", "verify"] {
        jrnsync([command, &copy, "--table", "SHOP/DUES", "--maps", &maps, "--target", &site.replica.url()])
            .run()
            .exits(0);
    }
    assert_eq!(site.select("due_date FROM shop.dues"), ["2026-03-15"]);
}

#[test]
fn a_date_follows_a_map_that_is_new_to_its_table_and_makes_way_for_a_column_of_its_name() {
    let site = Site::new(&[&dues(due("yymmdd"))]);
    let (maps, target) = (site.folder.join("maps"), site.replica.url());
    let load = |rows: &str| {
        let copy = site.folder.write("dues.csv", rows);
        jrnsync(["load", &copy, "--table", "SHOP/DUES", "--maps", &maps, "--target", &target]).run().exits(0);
        site.select("due_date FROM shop.dues")
    };
    assert_eq!(load("ID,DUE\n1,10203\n"), ["2001-02-03"]);
    site.map(&dues(Column::packed("DUE", 7, 0)).adding(Column::integer("DUE_DATE")));
    assert_eq!(load("ID,DUE,DUE_DATE\n1,10203,5\n"), ["5"]);
    site.map(&dues(due("yymmdd")));
    assert_eq!(load("ID,DUE\n1,10203\n"), ["2001-02-03"]);
    jrnsync(["retire", "SHOP/DUES", "--target", &target]).run().exits(0);
    site.map(&dues(due("mmddyy")));
    assert_eq!(load("ID,DUE\n1,10203\n"), ["2003-01-02"]);
}

#[test]
fn a_date_that_the_role_cannot_add_is_named_and_stops_nothing() {
    let table = dues(due("cyymmdd"));
    let (site, mut journal) = (Site::new(&[&table]), Journal::new());
    let own = "CREATE SCHEMA shop; CREATE TABLE shop.dues (id int PRIMARY KEY, due int);
               GRANT ALL ON SCHEMA shop TO PUBLIC; GRANT ALL ON shop.dues TO PUBLIC";
    site.replica.server.sql(jrnsync::demo::Server::SUPERUSER, &site.replica.name, own).unwrap();
    journal.insert(NO_CYCLE, &table, row![1, 1260314]);
    site.apply(&journal.take()).exits(0).says("does not own");
    assert_eq!(site.select("* FROM shop.dues"), ["1|1260314"]);
}
