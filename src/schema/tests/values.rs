//! Numbers, dates and times from their bytes.

use super::{INVALID, assert_decodes, bytes, ebcdic, one_column};
use crate::schema::ValueType;

#[test]
fn decimals_take_every_valid_sign_and_have_no_negative_zero() {
    for (sign, expected) in [('A', "12.3"), ('B', "-12.3"), ('C', "12.3"), ('D', "-12.3"), ('E', "12.3"), ('F', "12.3")]
    {
        assert_decodes("packed(3,1)", &bytes(&format!("123{sign}")), expected);
        assert_decodes("zoned(3,1)", &bytes(&format!("F1F2{sign}3")), expected);
    }
    assert_decodes("packed(3,1)", &bytes("000D"), "0.0");
    assert_decodes("zoned(2,0)", &bytes("F0D0"), "0");
}

#[test]
fn numbers_are_exact_to_the_last_digit() {
    for (declaration, hex, expected) in [
        ("packed(6,2)", "0123456D", "-1234.56"),
        ("packed(6,6)", "0000001F", "0.000001"),
        ("packed(9,4)", "100000000F", "10000.0000"),
        ("packed(18,0)", "0999999999999999999D", "-999999999999999999"),
        ("packed(19,0)", "9999999999999999999F", "9999999999999999999"),
        ("zoned(5,2)", "F1F2F3F4D5", "-123.45"),
        ("smallint", "8000", "-32768"),
        ("smallint; scale = 4", "FFFF", "-0.0001"),
        ("integer; scale = 2", "7FFFFFFF", "21474836.47"),
        ("bigint; scale = 19", "8000000000000000", "-0.9223372036854775808"),
        ("real", "3FC00000", "1.5"),
        ("real", "49742400", "1e+06"),
        ("double", "BE90C6F7A0B5ED8D", "-2.5e-07"),
        ("double", "FFF0000000000000", "-Infinity"),
        ("double", "FFF8000000000001", "NaN"),
        ("decfloat(16)", "2238000000000001", "1"),
        ("decfloat(16)", "A2300000000003D0", "-7.50"),
        ("decfloat(16)", "6E38FF3FCFF3FCFF", "9999999999999999"),
        ("decfloat(16)", "7E00000000000000", "NaN"),
        ("decfloat(34)", "22080000000000000000000000000001", "1"),
        ("decfloat(34)", "F8000000000000000000000000000000", "-Infinity"),
        ("boolean", "F1", "t"),
        ("boolean", "F0", "f"),
    ] {
        assert_decodes(declaration, &bytes(hex), expected);
    }
    assert_decodes("packed(63,0)", &bytes(&format!("{}D", "9".repeat(63))), &format!("-{}", "9".repeat(63)));
    assert_decodes("zoned(63,63)", &[0xF9; 63], &format!("0.{}", "9".repeat(63)));
}

#[test]
fn blanks_bad_digits_and_overflow_are_invalid() {
    for (declaration, hex) in [
        ("packed(5,2)", "404040"),
        ("packed(5,2)", "000000"),
        ("packed(3,0)", "1A3F"),
        ("packed(4,0)", "12345F"),
        ("zoned(3,0)", "404040"),
        ("zoned(3,0)", "4040F1"),
        ("zoned(3,0)", "F1C2F3"),
        ("zoned(3,0)", "F1F2FA"),
        ("boolean", "40"),
    ] {
        assert_decodes(declaration, &bytes(hex), INVALID);
    }
}

#[test]
fn whole_decimals_get_the_smallest_integer_type_that_holds_them() {
    for (declaration, expected) in [
        ("packed(4,0)", ValueType::SmallInt),
        ("zoned(5)", ValueType::Integer),
        ("packed(9,0)", ValueType::Integer),
        ("packed(10,0)", ValueType::BigInt),
        ("packed(18,0)", ValueType::BigInt),
        ("packed(19,0)", ValueType::Numeric(Some((19, 0)))),
        ("integer; scale = 2", ValueType::Numeric(Some((10, 2)))),
        ("char(2); ccsid = 65535", ValueType::Bytea),
    ] {
        assert_eq!(one_column(declaration).fields[0].value_type, expected, "{declaration}");
    }
}

#[test]
fn dates_follow_their_format_and_separator() {
    for (format, text, expected) in [
        ("iso", "0001-01-01", "0001-01-01"),
        ("jis", "9999-12-31", "9999-12-31"),
        ("usa", "02/29/2024", "2024-02-29"),
        ("eur", "01.02.2024", "2024-02-01"),
        ("mdy", "12/31/39", "2039-12-31"),
        ("dmy", "01.02.40", "1940-02-01"),
        ("ymd", "00 02 29", "2000-02-29"),
        ("jul", "24/366", "2024-12-31"),
        ("jul", "23-366", INVALID),
        ("iso", "1900-02-29", INVALID),
        ("iso", "0000-01-01", INVALID),
        ("iso", "2024-13-01", INVALID),
        ("iso", "          ", INVALID),
        ("usa", "01.02.2024", INVALID),
    ] {
        assert_decodes(&format!("date; format = '{format}'"), &ebcdic(text), expected);
    }
}

#[test]
fn hour_24_stays_apart_from_hour_0_in_a_time() {
    for (format, text, expected) in [
        ("iso", "24.00.00", "24:00:00"),
        ("eur", "00.00.00", "00:00:00"),
        ("jis", "23:59:59", "23:59:59"),
        ("hms", "01,02,03", "01:02:03"),
        ("usa", "12:00 AM", "24:00:00"),
        ("usa", "00:00 AM", "00:00:00"),
        ("usa", "12:01 AM", "00:01:00"),
        ("usa", "12:00 PM", "12:00:00"),
        ("usa", "11:59 PM", "23:59:00"),
        ("usa", "13:00 PM", INVALID),
        ("iso", "24.00.01", INVALID),
        ("iso", "12.60.00", INVALID),
    ] {
        assert_decodes(&format!("time; format = '{format}'"), &ebcdic(text), expected);
    }
}

#[test]
fn timestamps_are_cut_to_microseconds_and_hour_24_is_the_next_day() {
    for (declaration, text, expected) in [
        ("timestamp(0)", "0001-01-01-00.00.00", "0001-01-01 00:00:00"),
        ("timestamp(3)", "1969-12-31-23.59.59.120", "1969-12-31 23:59:59.12"),
        ("timestamp(12)", "9999-12-31-23.59.59.999999999999", "9999-12-31 23:59:59.999999"),
        ("timestamp", "2024-02-29-24.00.00.000000", "2024-03-01 00:00:00"),
        ("timestamp", "9999-12-31-24.00.00.000000", "10000-01-01 00:00:00"),
        ("timestamp", "2024-02-29-24.00.00.000001", INVALID),
        ("timestamp(9)", "2024-02-29-10.00.00.000000   ", INVALID),
    ] {
        assert_decodes(declaration, &ebcdic(text), expected);
    }
}

#[test]
fn values_that_only_a_replica_can_hold_are_rendered_too() {
    assert_eq!(ValueType::Date.render(&(-730_120_i32).to_be_bytes()), "0001-12-31 BC");
    assert_eq!(ValueType::Date.render(&i32::MAX.to_be_bytes()), "infinity");
    assert_eq!(ValueType::Timestamp.render(&i64::MIN.to_be_bytes()), "-infinity");
    assert_eq!(ValueType::Integer.render(&[1, 2]), "\\x0102");
}
