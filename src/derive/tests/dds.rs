use super::*;

pub const ITEMS: &str = include_str!("ITEMS.pf");

/// DDS from lines of `name type|name|reference|length|data type|decimals|keywords`.
pub fn dds(lines: &[&str]) -> String {
    let line = |line: &&str| {
        let cells: Vec<_> = line.split('|').chain([""; 7]).collect();
        let [kind, name, reference, length, data_type, decimals, keywords, ..] = cells[..] else { unreachable!() };
        format!("     A{kind:>11} {name:10}{reference:1}{length:>5}{data_type:1}{decimals:>2}       {keywords}\n")
    };
    lines.iter().map(line).collect()
}

#[test]
fn every_type_and_keyword_reaches_the_map() {
    let findings = derive(&[("items-Item_master.PF", ITEMS)]);
    let expected = [
        "source = LIB/ITEMS",
        "comment = Item master",
        "ccsid = 273",
        "key = [ITEM#, ADDED]",
        "indexes = [{ columns = [ITEM# DESC, ADDED], unique = true }]",
        "ITEM#, char(15), target = item_number, comment = Item number",
        "NOTE, varchar(40), ccsid = 1208, nullable = true, default_null = true, comment = The buyer's remark",
        "PRICE, packed(9,2), default = 1.50",
        "STOCK, zoned(7,0)",
        "SMALL, smallint",
        "MEDIUM, integer, scale = 2",
        "LARGE, bigint",
        "RATIO, real",
        "PRECISE, double",
        "ADDED, date, format = mdy, default_current = true",
        "DAY, date, format = jul, default_current = true",
        "OPENS, time, format = hms, default_current = true",
        "CHANGED, timestamp, default_current = true",
        "HASH, binary(8)",
        "TOKEN, varbinary(4), new_rows_only = true",
        "NAME, vargraphic(10), ccsid = 1200",
        "KANJI, char(12), ccsid = 939",
        "STATE, char(1), default = A",
    ];
    assert_eq!(findings.dds_outline("ITEMS"), expected);
    assert_eq!(findings.drafts[0].map.width(), 192);
}

#[test]
fn source_gives_the_same_map_however_it_was_copied() {
    let each_line = |change: &dyn Fn(&str) -> String| ITEMS.lines().map(change).collect::<String>();
    let copies = [
        each_line(&|line| format!("000100240131{line}\n")),
        each_line(&|line| format!("0001.00 {line:80}240131\n")),
        each_line(&|line| format!("00010{}\r\n\r\n", &line[5..])),
        each_line(&|line| format!("{}\n", &line[5..])),
        each_line(&|line| format!("{}{}\n", line[..line.len().min(44)].to_lowercase(), line.get(44..).unwrap_or(""))),
        ITEMS.replace('\n', "\r"),
        format!("\u{feff}{ITEMS}\x1a"),
    ];
    let expected = derive(&[("ITEMS.pf", ITEMS)]).dds_outline("ITEMS");
    for copy in copies {
        assert_eq!(derive(&[("ITEMS.PF.txt", &copy)]).dds_outline("ITEMS"), expected, "{copy}");
    }
}

#[test]
fn a_file_name_that_no_table_can_have_is_used_and_said() {
    let findings = derive(&[("7.pf", ITEMS)]);
    assert_eq!(findings.dds_outline("7")[0], "source = LIB/7");
    assert!(findings.remarks().contains("no IBM i file can be called 7"));
}

#[test]
fn references_are_followed_through_files_and_overridden() {
    let base = dds(&["R|BASER", "|MONEY||9|P|2|TEXT('Money')", "|CODE||3|||VARLEN"]);
    let reference = dds(&["||||||REF(*LIBL/BASE)", "R|REFR", "|MONEY|R", "|DAY|||L||DATFMT(*EUR)"]);
    let table = dds(&[
        "||||||REF(FLDREF)",
        "R|TR",
        "|DAY|R",
        "|TOTAL|R|+2||-1|REFFLD(MONEY)",
        "|ZONED|R||S||REFFLD(REFR/MONEY)",
        "|WORDS|R||A||REFFLD(TOTAL *SRC) TEXT('Words')",
        "|KIND|R||||REFFLD(CODE OTHER/BASE)",
    ]);
    let shared = dds(&["||||||UNIQUE", "R|TR|||||FORMAT(T)", "K|DAY"]);
    let files = [("common/base.txt", &base), ("FldRef.dds", &reference), ("T.pf", &table), ("U.pf", &shared)];
    let findings = derive(&files);
    let columns = [
        "DAY, date, format = eur, default_current = true",
        "TOTAL, packed(11,1), comment = Money",
        "ZONED, zoned(9,2), comment = Money",
        "WORDS, char(11), comment = Words",
        "KIND, varchar(3)",
    ];
    assert_eq!(findings.dds_outline("T")[2..], columns);
    assert_eq!(findings.dds_outline("U")[2], "key = [DAY]");
    assert_eq!(findings.dds_outline("U")[3..], columns);
}

#[test]
fn a_field_reference_file_gets_no_map_but_a_data_file_that_is_referred_to_does() {
    let (keyless, keyed) = (dds(&["R|REC", "|F||1"]), dds(&["R|REC", "|F||1", "K|F"]));
    let (logical, by_ref) = (dds(&["R|REC|||||PFILE(LIB/B)", "K|F"]), dds(&["||||||REF(B)", "R|REC", "|F|R"]));
    let (by_reffld, by_format) = (dds(&["R|REC", "|G|R||||REFFLD(F *LIBL/B)"]), dds(&["R|REC|||||FORMAT(B)"]));
    for (a, b, c, is_mapped) in [
        (&by_ref, &keyless, "", false),
        (&by_reffld, &keyless, "", false),
        (&by_ref, &keyed, "", true),
        (&by_ref, &keyless, logical.as_str(), true),
        (&by_format, &keyless, "", true),
    ] {
        let findings = derive(&[("A.pf", a.as_str()), ("B.pf", b.as_str()), ("C.lf", c)]);
        assert_eq!(findings.drafts.len(), 1 + usize::from(is_mapped), "{a}{b}{c}");
        assert_eq!(findings.remarks().contains("B seems to be a field reference file"), !is_mapped);
    }
}

#[test]
fn references_that_are_circular_missing_or_ambiguous_are_named() {
    let refers_to = |file: &str| dds(&[&format!("||||||REF({file})"), "R|REC", "|F|R"]);
    derive(&[("A.pf", refers_to("B")), ("B.pf", refers_to("A"))]).assert_refuses("circle: B to A to B");
    derive(&[("A.pf", refers_to("GONE"))]).assert_refuses("line 3: the reference file GONE");
    let (one, other) = (dds(&["R|REC", "|F||1"]), dds(&["R|REC", "|G||2"]));
    derive(&[("A.pf", &refers_to("B")), ("B.pf", &other)]).assert_refuses("F refers to F, which is not in B");
    derive(&[("A.pf", &refers_to("B")), ("B.pf", &one), ("b.old", &other)]).assert_refuses("could be");
    let chain: Vec<_> = (0..40).map(|link| (format!("F{link}.pf"), refers_to(&format!("F{}", link + 1)))).collect();
    derive(&chain.iter().map(|(name, text)| (name.as_str(), text)).collect::<Vec<_>>()).assert_refuses("32 files deep");
}

#[test]
fn a_key_that_cannot_tell_rows_apart_becomes_an_index() {
    let plain = derive(&[("T.pf", dds(&["R|REC", "|A||1", "|B||1", "K|B", "K|A"]))]);
    assert_eq!(plain.dds_outline("T")[2], "indexes = [[B, A]]");
    assert!(plain.remarks().contains("not declared unique"));
    let nullable = derive(&[("T.pf", dds(&["||||||UNIQUE", "R|REC", "|A||1|||ALWNULL", "K|A"]))]);
    assert_eq!(nullable.dds_outline("T")[2], "indexes = [{ columns = [A], unique = true }]");
    assert!(nullable.remarks().contains("nullable field A"));
}

#[test]
fn double_byte_fields_take_the_default_ccsid_only_if_it_has_double_bytes() {
    let source = [("T.pf", dds(&["R|REC", "|OPEN||8|O", "|WIDE||4|G"]))];
    let japanese = derive_with(Defaults { ccsid: 1399, ..in_lib() }, &source);
    assert_eq!(japanese.dds_outline("T")[1..], ["ccsid = 1399", "OPEN, char(8)", "WIDE, graphic(4), ccsid = 16684"]);
    let unknown = derive(&source);
    assert_eq!(unknown.dds_outline("T")[2..], ["OPEN, char(8), ccsid = 65535", "WIDE, graphic(4), ccsid = 65535"]);
    assert!(unknown.remarks().contains("WIDE has no known CCSID"));
}

#[test]
fn other_kinds_of_file_are_passed_over_by_name() {
    let logical = dds(&["R|REC|||||PFILE(T)", "K|A"]);
    let display = dds(&["R|SCREEN"]) + "     A            NAME          10A  B  3  5\n";
    let findings =
        derive(&[("L1.txt", logical.as_str()), ("D1.dds", &display), ("P1.prtf", &dds(&["R|LINE"])), ("x.rpgle", "")]);
    assert!(findings.drafts.is_empty() && findings.problems.is_empty());
    assert_eq!(findings.omitted(), ["NoTable L1"]);
    let passed_over = findings.passed_over.join("\n");
    for reason in ["D1.dds is a display", "P1.prtf is a printer", "x.rpgle is no table"] {
        assert!(passed_over.contains(reason), "{passed_over}");
    }
}

#[test]
fn what_is_not_understood_is_named_with_its_line() {
    for (line, words) in [
        ("|B||1|||VARLNE", "line 3: the keyword VARLNE"),
        ("|B||1|X", "line 3: field B: \"X\" in column 35"),
        ("|B|||A", "line 3: field B: it has no length"),
        ("|B||1x", "line 3: \"1X\" in columns 30 to 34"),
        ("|B||19|B|0", "line 3: field B: type B has at most 18"),
        ("|B|||L||DATFMT(*CYMD)", "line 3: field B: the format *CYMD"),
        ("|B||6|S|0|DATFMT(*YMD)", "line 3: the keyword DATFMT"),
        ("|B||1|||TEXT('open", "line 3: TEXT has a quote"),
        ("|B||1|||REFFLD(A)", "line 3: REFFLD needs an R"),
        ("|A||1", "line 3: field A is defined twice"),
        ("K|B", "line 3: key field B is not a field"),
        ("R|SECOND", "line 3: SECOND is a second record format"),
        ("|B\t1", "line 3: a tab"),
        ("|B||1|||CCSID(99)", "99"),
        ("|B||64|P|0", "packed(64,0)"),
        ("|B||1|||ALIAS(A)", "A and B would both be the column \"a\""),
    ] {
        let findings = derive(&[("T.pf", dds(&["R|REC", "|A||1", line]))]);
        findings.assert_refuses(words);
        assert!(findings.drafts.is_empty());
    }
}

#[test]
fn limits_admit_what_ibm_i_allows_and_refuse_more() {
    let file = |fields| dds(&["R|REC"]) + &(0..fields).map(|n| dds(&[&format!("|F{n}||1")])).collect::<String>();
    derive(&[("T.pf", file(10_001))]).assert_refuses("more than 10000 fields");
    let keys: String = (7_880..8_000).map(|n| dds(&[&format!("K|F{n}")])).collect();
    let widest = derive(&[("T.pf", dds(&["||||||UNIQUE"]) + &file(8_000) + &keys)]);
    let map = &widest.drafts[0].map;
    assert_eq!((map.width(), map.fields.len(), map.by_rrn(), map.indexes[0].fields.len()), (8_000, 1_599, true, 31));
    assert!(widest.remarks().contains("6402 fields from F1478 on are skipped"));
    let endless = dds(&["R|REC", "|A||1|||TEXT('"]) + &dds(&["||||||more"]).repeat(300);
    derive(&[("T.pf", endless)]).assert_refuses("line 2: this keyword does not end");
}
