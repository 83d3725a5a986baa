//! Strings and code pages.

use super::{INVALID, assert_decodes, bytes, decode, image, map};
use crate::schema::CodePage;

#[track_caller]
fn assert_all_decode(cases: &[(&str, u32, &str, &str)]) {
    for (kind, ccsid, hex, expected) in cases {
        assert_decodes(&format!("{kind}; ccsid = {ccsid}"), &bytes(hex), expected);
    }
}

#[test]
fn each_column_is_read_in_its_own_code_page() {
    assert_all_decode(&[
        ("char(3)", 37, "7C 5B 7B", "@$#"),
        ("char(3)", 273, "7C B5 A1", "§@ß"),
        ("char(3)", 277, "7C 5B 7B", "ØÅÆ"),
        ("char(1)", 37, "9F", "¤"),
        ("char(1)", 1140, "9F", "€"),
        ("char(2)", 424, "41 42", "אב"),
        ("char(2)", 1025, "B9 BA", "АБ"),
        ("char(7)", 930, "C1 0E 4562 4566 0F", "A日本"),
        ("char(1)", 5026, "81", "ｱ"),
        ("char(1)", 5035, "81", "a"),
        ("char(4)", 933, "0E 8861 0F", "가"),
        ("char(4)", 935, "0E 59BA 0F", "一"),
        ("char(4)", 937, "0E 4C41 0F", "一"),
        ("char(4)", 939, "0E 42E1 0F", "€"),
        ("char(4)", 1399, "0E ECB5 0F", "\u{304B}\u{309A}"),
        ("char(5)", 1208, "F09F9880 20", "😀"),
        ("graphic(2)", 300, "4562 4566", "日本"),
        ("graphic(2)", 5035, "4562 4566", "日本"),
        ("graphic(1)", 834, "8861", "가"),
        ("graphic(2)", 1200, "D83D DE00", "😀"),
        ("char(2)", 65535, "C1 40", "\\xc140"),
    ]);
}

#[test]
fn only_fixed_text_loses_its_trailing_blanks() {
    assert_all_decode(&[
        ("char(12)", 37, "40 C1 40404040404040404040", " A"),
        ("char(2)", 37, "C1 41", "A\u{A0}"),
        ("varchar(4)", 37, "0002 C1 40 FFFF", "A "),
        ("graphic(2)", 13488, "0041 0020", "A"),
        ("graphic(2)", 1200, "0041 3000", "A\u{3000}"),
        ("graphic(2)", 16684, "4562 4040", "日"),
        ("char(7)", 939, "0E 4562 4040 0F 40", "日"),
        ("vargraphic(3)", 300, "0002 4562 4040 FFFF", "日\u{3000}"),
    ]);
    assert_decodes("binary(2)", &bytes("4040"), "\\x4040");
    assert_decodes("varbinary(2)", &bytes("0001 00FF"), "\\x00");
}

#[test]
fn nul_becomes_its_picture_and_other_controls_stay() {
    assert_all_decode(&[
        ("char(4)", 37, "C1 00 05 25", "A\u{2400}\t\n"),
        ("char(2)", 1208, "00 41", "\u{2400}A"),
        ("graphic(1)", 1200, "0000", "\u{2400}"),
        ("char(2)", 1027, "0E 0F", "\u{E}\u{F}"),
    ]);
}

#[test]
fn unmapped_bytes_unbalanced_shifts_and_overlong_prefixes_are_invalid() {
    assert_all_decode(&[
        ("char(1)", 290, "57", INVALID),
        ("char(3)", 939, "0E 4562", INVALID),
        ("char(2)", 939, "C1 0E", INVALID),
        ("char(2)", 939, "C1 0F", INVALID),
        ("char(3)", 939, "0E 45 0F", INVALID),
        ("char(3)", 939, "0E 0E 0F", INVALID),
        ("graphic(1)", 300, "FFFF", INVALID),
        ("graphic(1)", 300, "0000", INVALID),
        ("graphic(1)", 1200, "D83D", INVALID),
        ("char(2)", 1208, "E69D", INVALID),
        ("varchar(2)", 37, "0003 C1C1", INVALID),
        ("vargraphic(1)", 1200, "0002 0041", INVALID),
    ]);
}

#[test]
fn a_missing_shift_in_does_not_reach_the_next_column() {
    let map = map("", &["name = 'A', type = 'char(4)', ccsid = 939", "name = 'B', type = 'char(2)', ccsid = 939"]);
    let (values, invalid_values) = decode(&map, image(&bytes("C1 0E 4562 C2C3"), "")).unwrap();
    assert_eq!(values, ["Null", "BC", "7"]);
    assert_eq!(
        invalid_values,
        ["column A: the shift bytes (0E, 0F) do not balance (hex C10E4562); NULL stands in for it"]
    );
}

#[test]
fn every_code_page_has_the_digits_or_the_double_blank() {
    let pages: Vec<_> = (0..=65_535).filter_map(CodePage::get).collect();
    assert_eq!(pages.len(), 94);
    for page in pages {
        let (data, expected) = match page {
            _ if page.is_ebcdic() => ("F0F940", "09 "),
            _ if page == CodePage::get(1208).unwrap() => ("3039", "09"),
            _ if [1200, 13488].map(CodePage::get).contains(&Some(page)) => ("0030", "0"),
            _ => ("4040", "\u{3000}"),
        };
        let mut text = Vec::new();
        page.decode(&bytes(data), &mut text).unwrap();
        assert_eq!(text, expected.as_bytes(), "{page:?}");
    }
}

#[test]
fn names_are_read_and_written_in_the_given_code_page() {
    let (us, german) = (CodePage::get(37).unwrap(), CodePage::get(273).unwrap());
    assert_eq!(us.name(&bytes("C17C4040")).to_string(), "A@");
    assert_eq!(german.name(&bytes("C1B50000")).to_string(), "A@");
    assert_eq!(german.encode("A@"), Some(bytes("C1B5")));
    assert_eq!(german.encode("€"), None);
    assert_eq!(CodePage::get(290).unwrap().unit(0x57), 0xFFFD);
}
