//! Values from a table's CSV.

use super::one_column;

fn parse(declaration: &str, text: &str) -> Result<String, String> {
    let (map, mut value) = (one_column(declaration), Vec::new());
    map.columns[0].parse(text, &mut value).inspect_err(|_| assert!(value.is_empty()))?;
    Ok(map.fields[0].value_type.render(&value))
}

#[test]
fn the_spellings_of_exports_give_the_same_value() {
    let cases: &[(&str, &[&str], &str)] = &[
        ("packed(9,2)", &["-1234.5", " -001234.500 ", "-1234,50", "1234.5-", "-1,234.50", "-1.234,50"], "-1234.50"),
        ("packed(9,2)", &[".01", "+0.01", "1E-2", ",01"], "0.01"),
        ("packed(9,3)", &["1,234"], "1.234"),
        ("packed(9,0)", &["1234567", "1234567.00", "1,234,567"], "1234567"),
        ("packed(20,10)", &["0E-10", "-0"], "0.0000000000"),
        ("double", &["1.5E+003", "1500", "1,5E3"], "1500"),
        ("decfloat(16)", &["-8.98E+3", "-8980"], "-8980"),
        ("decfloat(16)", &["-Infinity", "-INF"], "-Infinity"),
        ("boolean", &["TRUE", "1", "t"], "t"),
        ("char(3)", &[" A", " A      "], " A"),
        ("varchar(3)", &["A\0 "], "A\u{2400} "),
        ("graphic(2); ccsid = 300", &["日\u{3000}"], "日"),
        ("binary(2)", &["00FF", "\\x00ff", "0x00FF", "X'00FF'", "BX'00FF'"], "\\x00ff"),
        ("date", &["2024-12-31", "2024/12/31", "20241231", "12/31/2024", "31/12/2024", "31.12.2024"], "2024-12-31"),
        ("date; format = 'usa'", &["1/2/2024", "2024-01-02", "02.01.2024"], "2024-01-02"),
        ("date; format = 'dmy'", &["02/01/24", "2/1/2024", "2024-01-02"], "2024-01-02"),
        ("date; format = 'jul'", &["24/002", "2024/002"], "2024-01-02"),
        ("time", &["13:05:00", "13.05.00", "13:05", "01:05 PM", "1:05:00 pm"], "13:05:00"),
        ("time", &["24.00.00", "12:00 AM"], "24:00:00"),
        ("time", &["00:00 AM", "12:00:00 AM"], "00:00:00"),
        (
            "timestamp(12)",
            &["2024-02-29-01.02.03.123456999999", "2024-02-29 01:02:03.123456", "2024-02-29T01:02:03,123456"],
            "2024-02-29 01:02:03.123456",
        ),
        ("timestamp(0)", &["2024-02-28-24.00.00.000000", "2/29/2024 12:00:00 AM"], "2024-02-29 00:00:00"),
    ];
    for (declaration, spellings, expected) in cases {
        for text in *spellings {
            assert_eq!(parse(declaration, text).as_deref(), Ok(*expected), "{declaration}: {text}");
        }
    }
}

#[test]
fn text_that_would_be_rounded_cut_or_guessed_is_refused_with_its_cause() {
    for (declaration, text, cause) in [
        ("packed(5,2)", "1.234", "2 digits after the point"),
        ("packed(5,2)", "1000", "3 digits before the point"),
        ("packed(3,0)", "1000", "3 digits before the point"),
        ("packed(5,2)", "NaN", "not a number"),
        ("integer; scale = 1", "NaN", "not a number"),
        ("packed(5,2)", "", "not a number"),
        ("packed(9,0)", "1,000", "may group digits"),
        ("packed(18,0)", "1.23457E+15", "spreadsheet"),
        ("smallint", "32768", "outside the range"),
        ("integer", "1.5", "0 digits after the point"),
        ("real", "1e39", "outside the range"),
        ("double", "1e-400", "outside the range"),
        ("decfloat(16)", "12345678901234567", "16 digits"),
        ("char(2)", "ABC", "holds 2"),
        ("binary(2)", "FF", "1 bytes"),
        ("varbinary(2)", "F", "not hex"),
        ("date", "01/02/2024", "day or its month first"),
        ("date", "01/02/24", "not a date"),
        ("date", "2023-02-29", "not a date"),
        ("time", "10:00:00.5", "after the seconds"),
        ("timestamp", "2/29/2024 1:02", "with its seconds"),
        ("timestamp", "02:03.1", "not a timestamp"),
        ("timestamp(3)", "2024-02-29 01:02:03.1234", "after the seconds"),
    ] {
        let error = parse(declaration, text).unwrap_err();
        assert!(error.starts_with(&format!("{text:?} ")) && error.contains(cause), "{declaration}: {error}");
    }
}

#[test]
fn the_text_of_a_character_area_is_not_read_as_a_number_with_a_point() {
    let info = crate::schema::AreaInfo {
        area_type: Some("*CHAR"),
        length: None,
        decimals: None,
        value: Some("0012"),
        hex: None,
    };
    let bytes = |kind| {
        let map = format!("source = 'L/A'\ntype = 'data-area'\ncolumns = [{{ name = 'N', type = '{kind}' }}]");
        crate::schema::TableMap::parse(&map, "").unwrap().area_from_info(&info).ok()
    };
    assert_eq!(["zoned(4,0)", "zoned(4,2)", "integer"].map(bytes), [Some(vec![0xF0, 0xF0, 0xF1, 0xF2]), None, None]);
}
