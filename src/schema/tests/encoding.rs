//! Values as the bytes of a record. `round_trip` tries random ones too.

use super::{bytes, ebcdic, one_column};
use crate::schema::{CodePage, ValueType};

/// `text` is as PostgreSQL prints a value of a column with no limits.
fn encode(declaration: &str, text: &str) -> Result<Vec<u8>, String> {
    let (map, mut value, mut out) = (one_column(declaration), Vec::new(), Vec::new());
    match map.fields[0].value_type {
        ValueType::Numeric(_) => ValueType::Numeric(None),
        other => other,
    }
    .parse(text, &mut value)?;
    map.columns[0].write_bytes(&value, &mut out).map(|()| out)
}

#[test]
fn values_get_the_bytes_that_ibm_documents() {
    for (declaration, text, hex) in [
        ("packed(6,2)", "-1234.5", "0123450D"),
        ("packed(3,0)", "7", "007F"),
        ("zoned(5,2)", "-123.45", "F1F2F3F4D5"),
        ("smallint; scale = 2", "-0.02", "FFFE"),
        ("decfloat(16)", "-7.50", "A2300000000003D0"),
        ("char(4)", "a\u{2400}", "81004040"),
        ("varchar(3)", "a ", "0002814040"),
        ("char(7); ccsid = 939", "A日", "C10E45620F4040"),
        ("graphic(2); ccsid = 300", "日", "45624040"),
        ("vargraphic(3); ccsid = 1200", "𝄞", "0002D834DD1E0020"),
        ("char(3); ccsid = 1208", "é", "C3A920"),
        ("char(1); ccsid = 838", "\u{E48}", "ED"),
    ] {
        assert_eq!(encode(declaration, text), Ok(bytes(hex)), "{declaration}");
    }
    for (declaration, text, stored) in [
        ("date; format = 'eur'", "0001-02-03", "03.02.0001"),
        ("date; format = 'jul'", "2024-12-31", "24/366"),
        ("time", "24:00:00", "24.00.00"),
        ("time; format = 'JIS'", "07:08:09", "07:08:09"),
        ("time; format = 'usa'", "00:00:00", "00:00 AM"),
        ("time; format = 'usa'", "24:00:00", "12:00 AM"),
        ("time; format = 'usa'", "12:30:00", "12:30 PM"),
        ("timestamp", "10000-01-01 00:00:00", "9999-12-31-24.00.00.000000"),
        ("timestamp(8)", "1999-12-31 23:59:59.5", "1999-12-31-23.59.59.50000000"),
    ] {
        assert_eq!(encode(declaration, text), Ok(ebcdic(stored)), "{declaration}");
    }
}

#[test]
fn nothing_is_cut_rounded_or_replaced() {
    for (declaration, text, cause) in [
        ("packed(3,0)", "1000", "3 digits before"),
        ("packed(4,2)", "100", "2 digits before"),
        ("zoned(4,2)", "0.001", "2 digits after"),
        ("zoned(4,2)", "NaN", "not a finite number"),
        ("smallint; scale = 1", "3276.8", "outside the range"),
        ("decfloat(16)", "1.0000000000000001", "16 digits"),
        ("decfloat(16)", "1E385", "outside the range"),
        ("decfloat(16)", "1E-399", "16 digits"),
        ("char(2)", "abc", "takes 3 bytes"),
        ("varchar(2)", "ab ", "takes 3 bytes"),
        ("char(2); ccsid = 1208", "éa", "takes 3 bytes"),
        ("char(3); ccsid = 939", "日", "takes 4 bytes"),
        ("char(3); ccsid = 939", "\u{E}", "CCSID 939 lacks"),
        ("char(2)", "€", "(U+20AC), which CCSID 37 lacks"),
        ("binary(2)", "01", "always has 2"),
        ("varbinary(1)", "0102", "takes 2 bytes"),
        ("date; format = 'mdy'", "2040-01-01", "1940 to 2039"),
        ("date", "10000-01-01", "1 to 9999"),
        ("time", "07:08:09.5", "fraction"),
        ("time; format = 'usa'", "07:08:09", "has seconds"),
        ("timestamp(3)", "2026-03-14 07:08:09.0001", "3 digits after"),
    ] {
        let error = encode(declaration, text).unwrap_err();
        assert!(error.contains(cause), "{declaration}: {error}");
    }
    for (declaration, infinity) in [("date", &i32::MAX.to_be_bytes()[..]), ("timestamp", &i64::MIN.to_be_bytes())] {
        let error = one_column(declaration).columns[0].write_bytes(infinity, &mut Vec::new()).unwrap_err();
        assert!(error.contains("infinity\" is outside"), "{error}");
    }
}

#[test]
fn every_character_of_every_code_page_is_written_as_it_is_read() {
    let decode = |page: CodePage, bytes: &[u8]| {
        let mut text = Vec::new();
        page.decode(bytes, &mut text).ok().map(|()| String::from_utf8(text).unwrap())
    };
    let mut count = 0;
    for page in (0..65_535).filter_map(CodePage::get) {
        // The double bytes of a mixed page are those of a page of their own.
        let codes: Vec<_> = match page.is_double_byte() {
            true => (0..=u16::MAX).map(|code| code.to_be_bytes().to_vec()).collect(),
            false => (0..=u8::MAX).map(|code| vec![code]).collect(),
        };
        for text in codes.iter().filter_map(|code| decode(page, code)) {
            let mut written = Vec::new();
            page.write(&text, &mut written).unwrap();
            assert_eq!(decode(page, &written), Some(text), "{page:?}");
            count += 1;
        }
    }
    assert!(count > 250_000, "{count}");
}
