use super::*;

fn parts(index: &str) -> Table {
    let columns = [
        Column::integer("ID").with("identity = true"),
        Column::char("FIRM", 4),
        Column::varchar("CODE", 8).nullable(),
        Column::packed("SIZE", 5, 2).nullable(),
        Column::char("STATUS", 1),
    ];
    Table::new("SHOP/PARTS", columns)
        .key(&["ID"])
        .with(&format!("indexes = [{{ name = 'ONE', unique = true, {index} }}]"))
}

fn promoted(index: &str) -> Shop {
    let (table, mut shop) = (parts(index), Shop::of(&[&parts(index)]));
    shop.add(&table, row![1, "ACME", "OLD ", 1, "A"]);
    shop.add(&table, row![2, "ACME", Value::Null, 2, "A"]);
    shop.apply_new().exits(0);
    shop.run("promote --yes").exits(0).never_says("Not in force");
    shop
}

fn insert(code: &str) -> String {
    format!("INSERT INTO shop.parts (firm, code, size, status) VALUES ('ACME', '{code}', 1, 'A')")
}

/// Each statement goes to the table, and to a twin that has a real index for the same rule.
#[test]
fn random_statements_fare_as_with_a_real_unique_index() {
    let equal = "rtrim(firm), coalesce(rtrim(code), '?'), coalesce(size, -1)";
    for (seed, (index, real)) in [
        ("columns = ['FIRM', 'CODE', 'SIZE']", format!("({equal})")),
        ("columns = ['SIZE DESC', 'FIRM', 'CODE'], where = \"STATUS < '1'\"", format!("({equal}) WHERE status = 'A'")),
        ("columns = ['FIRM', 'CODE'], nulls_distinct = true", "(rtrim(firm), rtrim(code))".to_owned()),
    ]
    .into_iter()
    .enumerate()
    {
        let (shop, mut random) = (promoted(index), fastrand::Rng::with_seed(seed as u64));
        let (session, mut refused) = (shop.session(), 0);
        session.query(&format!("CREATE TABLE shop.twin AS TABLE shop.parts; CREATE UNIQUE INDEX ON shop.twin {real}"));
        for id in 3..400 {
            let mut pick = |values: &[&'static str]| random.choice(values).copied().unwrap();
            let (firm, code) =
                (pick(&["'ACME'", "'AC'", "'AC  '", "E'AC\\t'"]), pick(&["'OLD'", "'OLD  '", "''", "' '", "NULL"]));
            let row = format!(
                "({id}, {firm}, {code}, {}, {})",
                pick(&["1", "1.0", "2", "NULL"]),
                pick(&["'A'", "'A'", "'9'"])
            );
            let (level, some) =
                (pick(&["READ COMMITTED", "REPEATABLE READ"]), format!("id % 11 = {}", random.u8(..11)));
            let statement = match random.u8(..8) {
                0 => format!("DELETE FROM TABLE_ WHERE {some}"),
                1 | 2 => format!(
                    "UPDATE TABLE_ SET (id, firm, code, size, status) = {row} WHERE id = (SELECT max(id) FROM TABLE_ WHERE {some})"
                ),
                _ => format!("INSERT INTO TABLE_ VALUES {row}"),
            };
            session.query(&format!("SET default_transaction_isolation = '{level}'"));
            let [own, real] =
                ["shop.parts", "shop.twin"].map(|table| outcome(&session, &statement.replace("TABLE_", table)));
            assert_eq!(own, real, "{index}: {statement}");
            refused += usize::from(own == DUPLICATE);
        }
        assert!((20..380).contains(&refused), "{index}: {refused} were refused");
    }
}

#[test]
fn of_two_writers_of_one_key_the_second_waits_and_fails_at_every_isolation_level() {
    let shop = promoted("columns = ['FIRM', 'CODE']");
    let first = shop.session();
    let race = |ahead: &str, end: &str, level: &str, behind: &str| {
        first.query(&format!("BEGIN ISOLATION LEVEL {level}; {ahead}"));
        let (url, behind) = (shop.replica.url(), format!("BEGIN ISOLATION LEVEL {level}; {behind}; COMMIT"));
        let second = std::thread::spawn(move || outcome(&Connection::open(&url), &behind));
        let waiting = "count(*) FROM pg_stat_activity WHERE usename = user AND wait_event_type = 'Lock'";
        wait_until("the second waits", || shop.select(waiting) == ["1"]);
        first.query(end);
        second.join().unwrap()
    };
    for (number, level) in ["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"].into_iter().enumerate() {
        let [taken, freed] = ["TAKEN", "FREED"].map(|code| format!("{code}{number}"));
        assert_eq!(race(&insert(&taken), "COMMIT", level, &insert(&format!("{taken} "))), DUPLICATE, "{level}");
        assert_eq!(race(&insert(&freed), "ROLLBACK", level, &insert(&freed)), OK, "{level}");
    }
    let delete = "DELETE FROM shop.parts WHERE id = 1";
    assert_eq!(race(delete, "ROLLBACK", "READ COMMITTED", &insert("OLD")), DUPLICATE);
    assert_eq!(race(delete, "COMMIT", "READ COMMITTED", &insert("OLD")), OK);

    // What came and went since a snapshot is no twin, and what stayed is.
    first.query("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT");
    shop.replica.sql(&format!("{}; {}; DELETE FROM shop.parts WHERE code = 'WENT'", insert("WENT"), insert("STAYED")));
    assert_eq!([outcome(&first, &insert("WENT")), outcome(&first, &insert("STAYED"))], [OK, DUPLICATE]);
}

#[test]
fn a_bulk_insert_looks_at_few_rows_for_each_and_a_statement_may_swap_keys() {
    let shop = promoted("columns = ['FIRM', 'CODE', 'SIZE']");
    let read = shop.rows_read();
    // More rows than the server has locks, all with the same padded first column.
    shop.replica.sql("INSERT INTO shop.parts (firm, code, size) SELECT 'AC ', n, 1 FROM generate_series(1, 15000) n");
    assert!(shop.rows_read() - read < 15_000 * 10, "{}", shop.rows_read() - read);
    let swap = "UPDATE shop.parts SET code = 3 - code::int WHERE code IN ('1', '2')";
    for level in ["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"] {
        assert_eq!(shop.outcome(&format!("BEGIN ISOLATION LEVEL {level}; {swap}; COMMIT")), OK, "{level}");
    }
    assert_eq!(shop.outcome("UPDATE shop.parts SET code = 'SAME' WHERE code IN ('1', '2')"), DUPLICATE);
    assert_eq!(shop.outcome(&format!("TRUNCATE shop.parts; {}", insert("1").replace("ACME", "AC"))), OK);
}

#[test]
fn it_binds_a_role_that_may_only_insert_and_holds_within_each_member() {
    let columns = [Column::integer("CODE"), Column::packed("TICKET", 20, 0).with("identity = true")];
    let table =
        Table::new("SHOP/PARTS", columns).with("members = 'all'\nindexes = [{ columns = ['CODE'], unique = true }]");
    let mut shop = Shop::of(&[&table]);
    shop.add(&table.member("NORTH"), row![1, 1]);
    shop.apply_new().exits(0);
    let clerk = shop.role_with("INSERT ON shop.parts");
    shop.run("promote --yes").exits(0);
    let add = |member| outcome(&clerk, &format!("INSERT INTO shop.parts (_member, code) VALUES ('{member}', 1)"));
    assert_eq!([add("NORTH"), add("SOUTH"), add("SOUTH")], [DUPLICATE, OK, DUPLICATE]);
}

#[test]
fn old_duplicates_are_reported_and_stay_writable_and_a_real_index_takes_over() {
    let table = parts("columns = ['CODE'], nulls_distinct = true");
    let mut shop = Shop::of(&[&table]);
    shop.add(&table, row![1, "ACME", "TWIN", 1, "A"]);
    shop.add(&table, row![2, "ACME", "TWIN ", 1, "A"]);
    shop.apply_new().exits(0);
    shop.run("promote --yes").exits(0).says("2 rows against the unique key shop.parts.one, such as key (1)");
    assert_eq!(shop.outcome("UPDATE shop.parts SET size = 2; UPDATE shop.parts SET code = 'OTHER' WHERE id = 2"), OK);

    let triggers = || shop.select("oid FROM pg_trigger WHERE NOT tgisinternal");
    let first = triggers();
    shop.run("promote --yes").exits(0);
    assert_eq!(triggers(), first);
    shop.replica.sql("CREATE SCHEMA away; ALTER TABLE shop.parts SET SCHEMA away");
    shop.run("promote --yes").exits(0);
    let twin = insert("TWIN  ").replace("shop.", "away.");
    assert_eq!(shop.outcome(&twin), DUPLICATE);

    shop.replica.sql(shop.listed("promote", "unique", &["/old_rows/validation"])[0].strip_prefix("one ").unwrap());
    shop.run("promote --yes").exits(0).says("1 unique key");
    assert!(triggers().is_empty() && shop.select("1 FROM jrnsync.unique_keys").is_empty());
    assert_eq!(shop.outcome(&twin), DUPLICATE);
}

#[test]
fn no_padding_hides_a_twin_and_triggers_that_were_disabled_are_put_back() {
    let shop = promoted("columns = ['CODE']");
    assert!(shop.outcome(&insert(&format!("{:80}", "OLD"))).contains("too many trailing blanks"));
    shop.replica.sql("ALTER TABLE shop.parts DISABLE TRIGGER USER");
    shop.run("promote").exits(5);
    shop.run("promote --yes").exits(0);
    assert_eq!(shop.outcome(&insert("OLD")), DUPLICATE);
}

#[test]
fn a_superuser_s_promotion_lends_the_triggers_no_rights_and_namesakes_count_for_nothing() {
    let settings =
        "indexes = [{ columns = ['CODE'], unique = true }]\nchecks = [{ name = 'POS', condition = 'ID > 0' }]";
    let table = Table::new("SHOP/D", [Column::integer("ID"), Column::char("CODE", 4)]).key(&["ID"]).with(settings);
    let mut shop = Shop::of(&[&table]);
    shop.replica.sql(
        "CREATE SCHEMA shop; CREATE TABLE shop.d (id int PRIMARY KEY CONSTRAINT pos CHECK (id < 9), code text UNIQUE)",
    );
    shop.add(&table, row![1, "A"]);
    shop.apply_new().exits(0);
    let url = shop.replica.server.url(jrnsync::demo::Server::SUPERUSER, &shop.replica.name);
    jrnsync(["promote", "--yes", "--target", &url]).run().exits(0).says("a check of its own");
    assert_eq!(shop.select("pg_get_userbyid(proowner) = user FROM pg_proc WHERE prosecdef"), ["t"]);
    assert_eq!(shop.outcome("INSERT INTO shop.d VALUES (2, 'A ')"), DUPLICATE);
}
