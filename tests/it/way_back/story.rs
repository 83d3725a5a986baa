//! The whole story, with H2 in its Db2 mode as the restored source.

use std::process::Command;

use super::*;

const JAR: &str = "/usr/share/java/h2.jar";

/// Last week's tape. It lacks what the replica got from the journal since.
const RESTORE: &str = "
CREATE SCHEMA SHOP;
CREATE TABLE SHOP.HEADS (ID INT GENERATED ALWAYS AS IDENTITY PRIMARY KEY, CODE VARCHAR(4) NOT NULL UNIQUE, NAME VARCHAR(12),
                         PLACED DATE NOT NULL);
CREATE TABLE SHOP.DETAILS (LINE INT PRIMARY KEY, HEAD INT NOT NULL REFERENCES SHOP.HEADS ON DELETE CASCADE,
                           QTY DECIMAL(5, 2) NOT NULL CHECK (QTY > 0));
CREATE TABLE SHOP.MOVES (ITEM VARCHAR(8) NOT NULL, QTY DECIMAL(7) NOT NULL);
CREATE TABLE SHOP.STAFF (ID INT PRIMARY KEY, DEPUTY INT REFERENCES SHOP.STAFF, SEEN TIMESTAMP NOT NULL);
INSERT INTO SHOP.HEADS (CODE, NAME, PLACED) VALUES ('A', NULL, '2026-03-01'), ('B', 'Bo', '2026-03-02'), ('C', 'Cy', '2026-03-03');
INSERT INTO SHOP.DETAILS VALUES (10, 1, 1.5), (11, 1, 2), (12, 2, 3);
INSERT INTO SHOP.MOVES VALUES ('BOLT', 1), ('BOLT', 1), ('NUT', 2);";

const WORK: &str = "
UPDATE shop.heads SET code = CASE code WHEN 'B' THEN 'C' ELSE 'B' END WHERE id IN (2, 3);
INSERT INTO shop.heads (code, name) VALUES ('E', 'Grüße; O''B'), ('F', NULL);
UPDATE shop.details SET head = 5 WHERE line = 10;
DELETE FROM shop.heads WHERE id IN (1, 6);
INSERT INTO shop.heads (code) VALUES ('A');
DELETE FROM shop.moves WHERE _rrn = 1;
UPDATE shop.moves SET qty = -2 WHERE item = 'NUT';
INSERT INTO shop.moves (item, qty) VALUES ('WASHER', 4);
INSERT INTO shop.staff VALUES (1, 2, '2026-03-20 08:00:00.25'), (2, 1, '2026-03-20 09:00:00')";

fn staff() -> Table {
    let columns = [Column::integer("ID"), Column::integer("DEPUTY").nullable(), Column::timestamp("SEEN")];
    let key = "foreign_keys = [{ columns = ['DEPUTY'], references = 'SHOP/STAFF' }]";
    Table::new("SHOP/STAFF", columns).key(&["ID"]).with(key)
}

/// Runs a script that must succeed, and then copies each table into `copies`.
fn run_at_source(shop: &Shop, script: &str) {
    assert!(std::fs::exists(JAR).unwrap(), "{JAR} is missing: install libh2-java");
    let copy = |table| {
        let query = format!("SELECT _ROWID_ AS \"_RRN\", T.* FROM SHOP.{table} T");
        format!("CALL CSVWRITE('{}', '{query}', 'charset=UTF-8');\n", shop.folder.join(&format!("copies/{table}.csv")))
    };
    let script = format!(
        "SET AUTOCOMMIT OFF;\n{script}\nCOMMIT;\n{}",
        ["HEADS", "DETAILS", "MOVES", "STAFF"].map(copy).concat()
    );
    let (url, file) =
        (format!("jdbc:h2:{};MODE=DB2", shop.folder.join("source")), shop.folder.write("run.sql", &script));
    let mut java = Command::new("java");
    java.args(["-XX:TieredStopAtLevel=1", "-cp", JAR, "org.h2.tools.RunScript", "-url", &url, "-script", &file]);
    let output = java.output().unwrap();
    assert!(output.status.success(), "{script}\n{}", String::from_utf8_lossy(&output.stderr));
}

/// H2 spells three things otherwise: a record number, a date or timestamp, and UTF-16 in hex.
fn in_h2s_dialect(script: &str) -> String {
    let mut script =
        script.replace("RRN(T)", "_ROWID_").replace("DATE('", "(DATE '").replace("TIMESTAMP('", "(TIMESTAMP '");
    while let Some((before, rest)) = script.split_once("UX'") {
        let (digits, after) = rest.split_once('\'').unwrap();
        let units: String = (0..digits.len()).step_by(4).map(|at| format!("\\{}", &digits[at..at + 4])).collect();
        script = format!("{before}U&'{units}'{after}");
    }
    script
}

#[test]
#[ignore = "needs Java and H2 (libh2-java)"]
fn replicate_fail_over_work_restore_fail_back_rejoin_and_replicate() {
    let mut shop = Shop::of(&[&heads(), &details(), &moves(), &staff()]);
    for row in
        [row![1, "A", Value::Null, "2026-03-01"], row![2, "B", "Bo", "2026-03-02"], row![3, "C", "Cy", "2026-03-03"]]
    {
        shop.add(&heads(), row);
    }
    let [_, _, line] = [row![10, 1, "1.5"], row![11, 1, 2], row![12, 2, 3]].map(|row| shop.add(&details(), row));
    [row!["BOLT", 1], row!["BOLT", 1], row!["NUT", 2]].iter().for_each(|row| _ = shop.add(&moves(), *row));
    shop.add(&heads(), row![4, "D", "Di", "2026-03-10"]);
    let line = shop.journal.update(NO_CYCLE, &line, row![12, 4, 3]);
    shop.fail_over(WORK);

    run_at_source(&shop, RESTORE);
    let script = in_h2s_dialect(&shop.run("failback copies").exits(0).stdout);
    // Someone touches a row after the copy. The script passes over it, and the next one finds it.
    run_at_source(&shop, &format!("UPDATE SHOP.MOVES SET QTY = 99 WHERE ITEM = 'NUT';\n{script}"));
    let again = shop.run("failback copies").exits(0).says("SHOP/DETAILS, SHOP/HEADS and 1 more: no differences");
    let again = again.says("SHOP/MOVES: 0 rows to remove, 1 to change, 0 to add").says("\"QTY\" = 99;");
    run_at_source(&shop, &in_h2s_dialect(&again.stdout));
    shop.run("failback copies").exits(0).says("and 2 more: no differences");

    shop.run("rejoin --yes").exits(0);
    run_at_source(
        &shop,
        "INSERT INTO SHOP.HEADS (CODE, PLACED) VALUES ('G', '2026-03-21'); DELETE FROM SHOP.HEADS WHERE ID = 4;",
    );
    shop.journal = Journal::starting_at(1);
    shop.journal.step_clock(7 * 86_400);
    shop.add(&heads(), row![8, "G", Value::Null, "2026-03-21"]);
    shop.journal.delete(NO_CYCLE, &heads().record(4, row![4, "D", "Di", "2026-03-10"]));
    shop.journal.delete(NO_CYCLE, &line);
    shop.apply_new().exits(5).says("SHOP/MOVES");
    shop.run("mark --all").exits(0);
    shop.run("load copies --table SHOP/MOVES").exits(0);
    shop.run("verify copies").exits(0);
    shop.run("promote").exits(0).says("4 of 4 proven");
    assert_eq!(shop.faults(), [""; 0]);
    assert_eq!(shop.select("id, code, name FROM shop.heads"), ["2|C|Bo", "3|B|Cy", "5|E|Grüße; O'B", "7|A|", "8|G|"]);
}
