use std::io::Cursor;

use super::rows::BUFFER_LENGTH;
use super::*;

/// Each row's line, and its first `width` fields.
fn read(text: &[u8], spaced: bool, width: usize) -> Result<Vec<(u64, Vec<String>)>> {
    let mut rows = CsvRows::new(Box::new(Cursor::new(text.to_vec())), 1, Separator { byte: b',', spaced }, width);
    let mut all = Vec::new();
    while let Some(row) = rows.read()? {
        all.push((row.line, (0..width).map(|column| String::from_utf8_lossy(row.get(column)).into()).collect()));
    }
    Ok(all)
}

#[test]
fn what_the_csv_crate_writes_is_read_back() {
    let mut random = fastrand::Rng::with_seed(1);
    for style in [csv::QuoteStyle::Necessary, csv::QuoteStyle::Always] {
        for end in [csv::Terminator::CRLF, csv::Terminator::Any(b'\n'), csv::Terminator::Any(b'\r')] {
            let mut field = || {
                (0..random.usize(..6))
                    .filter_map(|_| random.choice("aé \\,\"\r\n".chars().collect::<Vec<_>>()))
                    .collect()
            };
            let rows: Vec<Vec<String>> = (0..8000).map(|_| vec![field(), field(), field()]).collect();
            let mut writer = csv::WriterBuilder::new().quote_style(style).terminator(end).from_writer(Vec::new());
            rows.iter().for_each(|row| writer.write_record(row).unwrap());
            let found = read(&writer.into_inner().unwrap(), false, 3).unwrap();
            assert!(found.into_iter().map(|(_, fields)| fields).eq(rows));
        }
    }
}

#[test]
fn a_row_is_the_same_wherever_the_buffer_ends() {
    let text = "\"a\"\"\nb\"  , \"\"\r\r\n\r\n3/4\" PIPE,  =\"7\"\r\"C:\\\",";
    let expected = [(2, ["a\"\nb", ""]), (5, ["3/4\" PIPE", " =\"7\""]), (6, ["C:\\", ""])];
    for before in (BUFFER_LENGTH - text.len() - 2..BUFFER_LENGTH).chain([MAX_ROW - 1]) {
        let rows = read(format!("{}\n{text}", "x".repeat(before)).as_bytes(), true, 2).unwrap();
        assert_eq!(rows[1..], expected.map(|(line, fields)| (line, fields.map(String::from).to_vec())));
    }
}

#[test]
fn half_a_character_of_utf_16_is_refused() {
    let bytes: Vec<u8> = "\u{FEFF}1,BRASS".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [&bytes[..bytes.len() - 1], &[&bytes[..], b"\x1A"].concat()] {
        assert!(read(&crate::text::decode(saved), false, 2).unwrap_err().to_string().contains("within a character"));
    }
}

#[test]
fn quotes_that_could_mean_another_text_are_refused() {
    for (row, words) in [
        (r#""PIPE 3/4" BRASS",1"#, "STRESCCHR"),
        (r#""PIPE 3/4"   ",1"#, "STRESCCHR"),
        (r#""PIPE 3/4\" BRASS",1"#, "backslash"),
        (r#"PIPE 3/4\" BRASS,1"#, "backslash"),
        (r#"""BIG" BOX",1"#, "bare"),
        ("\"PIPE 3/4\"\",1\n\"NUT\",2", "bare"),
        ("\"PIPE 3/4\\\"\",1\nNUT,2", "ends within quotes"),
        (r#"1, "NUT""#, "a blank comes before"),
    ] {
        let error = read(format!("A,B\n{row}\n").as_bytes(), false, 2).unwrap_err().to_string();
        assert!(error.starts_with("line 2: ") && error.contains(words), "{row}: {error}");
    }
}
