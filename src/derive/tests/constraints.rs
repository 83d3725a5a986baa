//! Indexes and constraints of SQL.

use super::dds::dds;
use super::*;

pub const ORDERS: &str = "
create table lib.lines (
  order_number for column ordno dec(9) not null references order_headers on delete cascade on update restrict,
  line int not null,
  item char(9) constraint known check (item in ('A', x'C2') or lib.lines.item is null),
  \"Unit price\" for column price dec(7, 2) check (\"Unit price\">=-.5 and price*2.0 != 1.),
  parent int,
  primary key (order_number, line),
  constraint once unique (ordno, item)
);
create table lib.order_headers for system name ordhdr (order_number for column ordno dec(9) primary key);
alter table lib.lines add constraint lib.below foreign key (ordno, parent) references lib/lines (order_number, line)
  on delete set null;
create unique index lib.dear on lib.lines (price desc, item asc) where order_number > 0 rcdfmt dearr pagesize 64;
create unique where not null index lib.by_parent on lib.lines (parent);
create encoded vector index lib.by_item on lib.lines (item) with 9 distinct values;
";

fn with_table(rest: &str) -> Findings {
    derive(&[("t.sql", format!("create table t (a int not null, b int not null, c int); {rest}"))])
}

#[test]
fn constraints_and_indexes_reach_the_map_under_system_names() {
    let findings = derive(&[("orders.sql", ORDERS)]);
    let indexes = [
        "columns: [ORDNO, ITEM]; name: ONCE; nulls_distinct: true; unique: true",
        "columns: [PRICE DESC, ITEM]; name: DEAR; unique: true; where: ORDNO > 0",
        "columns: [PARENT]; name: BY_PARENT; nulls_distinct: true; unique: true",
        "columns: [ITEM]; name: BY_ITEM",
    ];
    assert_eq!(findings.setting("LINES", "indexes"), indexes);
    let checks = [
        "condition: ITEM IN ('A', X'C2') OR ITEM IS NULL; name: KNOWN",
        "condition: PRICE >= - 0.5 AND PRICE * 2.0 <> 1",
    ];
    assert_eq!(findings.setting("LINES", "checks"), checks);
    let foreign_keys = [
        "columns: [ORDNO]; on_delete: cascade; on_update: restrict; parent_key: [ORDNO]; references: LIB/ORDHDR",
        "columns: [ORDNO, PARENT]; name: BELOW; on_delete: set-null; parent_key: [ORDNO, LINE]; references: LIB/LINES",
    ];
    assert_eq!(findings.setting("LINES", "foreign_keys"), foreign_keys);
    assert_eq!(findings.setting("LINES", "promote_with"), ["defaults", "not-null"]);
    assert!(findings.omitted().is_empty());
}

#[test]
fn an_index_that_another_covers_is_left_out_unless_only_it_is_unique() {
    for (indexes, kept) in [
        ("index i on t (a); index j on t (a, b)", "J"),
        ("index i on t (a, b); index j on t (a, b)", "I"),
        ("index i on t (a desc, b); index j on t (a, b desc, c)", "J"),
        ("index i on t (a, b desc); index j on t (a, b)", "I J"),
        ("index i on t (b); index j on t (a, b)", "I J"),
        ("index i on t (a) where c > 0; index j on t (a, b)", "J"),
        ("index i on t (a); index j on t (a, b) where c > 0", "I J"),
        ("index i on t (a) where c > 0; index j on t (a, b) where c > 0", "J"),
        ("index i on t (a); index j on t (a, b) where abs(c) > 0", "I"),
        ("index i on t (a desc); unique index the_key on t (a, b)", ""),
        ("unique index i on t (c); index j on t (c, a)", "I J"),
        ("index i on t (c); unique index j on t (c)", "J"),
        ("unique where not null index i on t (c); unique index j on t (c)", "J"),
        ("unique index i on t (c, a); index j on t (c, a, b); unique index the_key on t (a)", "J"),
        ("unique index i on t (a) where c > 0; index j on t (a)", "I J"),
    ] {
        let findings = with_table(&indexes.split("; ").map(|index| format!("create {index};")).collect::<String>());
        let names: Vec<_> = findings.draft("T").map.indexes.iter().filter_map(|index| index.name.clone()).collect();
        assert_eq!(names.join(" "), kept, "{indexes}");
    }
}

#[test]
fn what_cannot_be_carried_over_is_named_and_costs_nothing_else() {
    for (statement, omitted, note) in [
        ("alter table t add constraint x check (abs(a) > 0)", "Check X", "ABS(A) > 0"),
        ("alter table t add constraint x check (a / b > 0)", "Check X", "A / B > 0"),
        ("alter table t add constraint x check (a > 0) on insert violation set a = default", "Check X", "violation"),
        ("alter table t add check (a > 0); alter table t drop check q_t_1", "Check T", "may be Q_T_1"),
        ("alter table t add constraint x foreign key (a) references gone", "ForeignKey X", "GONE is not among"),
        ("alter table t add constraint x foreign key (a) references t", "ForeignKey X", "no primary key"),
        ("alter table t add constraint x foreign key (a) references t (a, b)", "ForeignKey X", "as many"),
        ("create index x on t (a + b)", "DerivedKey X", "not a list of columns"),
        ("create index x on t (gone)", "Index X", "no field GONE"),
        ("create unique index x on t (a) where mod(b, 2) = 0", "Index X", "MOD"),
        ("create view x as select a from t", "SqlView X", "view X"),
        ("create trigger x after insert on t begin set a = 1; end", "Trigger X", "trigger X"),
        ("alter table t add d int as identity (increment by 5)", "Default T", "counts by 5"),
        ("alter table t add d int as identity (no minvalue maxvalue 99 cycle)", "Default T", "up to 99 in a cycle"),
        ("create mask x on t for column a return 0 enable", "Mask X", "shows every value"),
        ("create permission x on t for rows where a = 1 enforced for all access", "Mask X", "permission"),
        ("create alias x for t", "Alias X", "alias X"),
        (
            "alter table t add constraint u unique (a) add constraint x foreign key (b) references t (a);
             alter table t drop constraint u cascade",
            "ForeignKey X",
            "no unique key",
        ),
        ("create index x on gone (a)", "NoTable X", ""),
        ("create index if not exists x on t (a)", "Index t.sql", ""),
        ("create sequence x", "Routine X", ""),
    ] {
        let findings = with_table(&format!("alter table t add constraint good check (b > 0); {statement}"));
        assert_eq!(findings.omitted(), [omitted], "{statement}");
        assert_eq!(findings.setting("T", "checks"), ["condition: B > 0; name: GOOD"]);
        let text = findings.draft("T").text.replace("\n#  ", "");
        assert!(text.contains(note), "{text}");
    }
}

#[test]
fn a_foreign_key_to_a_table_that_gets_no_map_is_named() {
    let findings = with_table("create table p (a dec(99) primary key); alter table t add foreign key (a) references p");
    assert_eq!((findings.omitted(), findings.drafts[0].map.foreign_keys.len()), (vec!["ForeignKey T".to_owned()], 0));
}

#[test]
fn an_index_that_could_reject_a_long_value_is_left_out() {
    let findings =
        with_table("alter table t add v varchar(900); create index wide on t (v); create index slim on t (b)");
    assert_eq!((findings.omitted(), findings.drafts[0].map.indexes.len()), (vec!["Index WIDE".to_owned()], 1));
}

#[test]
fn what_is_dropped_is_gone_without_a_word() {
    for statements in [
        "alter table t add constraint x check (a > 0); alter table t drop check x",
        "alter table t add constraint x foreign key (a) references t (b); alter table t drop constraint x",
        "create index x on t (abs(a)); drop index x",
        "alter table t add d int as identity (maxvalue 2147483647 no cycle)",
        "create index x on later (a); drop index x; create table later (a int)",
        "create index x on t (a) where c > 0; alter table t add check (c > a); alter table t drop column c cascade",
    ] {
        let findings = with_table(statements);
        let is_bare = |Draft { map, .. }: &Draft| map.indexes.len() + map.checks.len() + map.foreign_keys.len() == 0;
        assert!(findings.problems.is_empty() && findings.drafts.iter().all(is_bare), "{statements}");
        assert!(findings.omitted().is_empty(), "{statements}");
    }
}

#[test]
fn sql_can_build_on_a_file_of_dds() {
    let file = dds(&["R|REC", "|NO||5|P|0|ALIAS(NUMBER)", "|KIND||1"]);
    let script = "create table c (no dec(5) references t);
                  alter table t add primary key (number) add check (kind <> 'X'); create index i on lib.t (kind)";
    let findings = derive(&[("T.pf", file.as_str()), ("more.sql", script)]);
    assert_eq!(findings.setting("T", "key"), ["NO"]);
    assert_eq!(findings.setting("T", "indexes"), ["columns: [KIND]; name: I"]);
    assert_eq!(findings.setting("T", "checks"), ["condition: KIND <> 'X'"]);
    assert_eq!(findings.setting("C", "foreign_keys"), ["columns: [NO]; parent_key: [NO]; references: LIB/T"]);
}

#[test]
fn an_identity_starts_where_its_definition_says() {
    let text = |rest: &str| with_table(&format!("alter table t add d int as identity {rest}")).drafts.remove(0).text;
    assert!(text("(start with 1000, increment by 1)").contains("next_value = 1000"));
    assert!(text("; alter table t alter d restart with 77").contains("next_value = 77"));
}
