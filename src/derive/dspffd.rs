//! Tables from the outfile of DSPFFD, as raw records or exported as CSV.

use super::Findings;
use super::declaration::{Declaration, Object};
use super::omission::Kind;
use super::rows::{Row, Rows, sorted};
use super::table::{Field, Storage, Table, label};
use crate::error::{Error, Result};
use crate::name::ObjectName;
use crate::schema::CodePage;

const REQUIRED: [&str; 11] =
    ["WHFILE", "WHRLEN", "WHFLDE", "WHFOBO", "WHFLDB", "WHFLDD", "WHFLDP", "WHCSID", "WHFMT", "WHVARL", "WHNULL"];

/// The fields used of the model file QADSPFFD, as name, offset and bytes. Releases add fields only at its end.
const LAYOUT: [(&str, usize, usize); 22] = [
    ("WHFLDE", 139, 10),
    ("WHFLDT", 321, 1),
    ("WHFILE", 0, 10),
    ("WHLIB", 10, 10),
    ("WHFTYP", 27, 1),
    ("WHTEXT", 69, 50),
    ("WHRLEN", 124, 5),
    ("WHFOBO", 149, 5),
    ("WHFLDB", 159, 5),
    ("WHFLDD", 164, 2),
    ("WHFLDP", 166, 2),
    ("WHFTXT", 168, 50),
    ("WHCHD1", 261, 20),
    ("WHCHD2", 281, 20),
    ("WHCHD3", 301, 20),
    ("WHALIS", 370, 30),
    ("WHCSID", 491, 3),
    ("WHFMT", 494, 4),
    ("WHVARL", 499, 1),
    ("WHNULL", 503, 1),
    ("WHIDC", 774, 1),
    ("WHALI2", 781, 258),
];
/// The record lengths that are tried: from the end of WHNULL to four times the length in IBM i 7.5.
const RECORD_LENGTHS: std::ops::RangeInclusive<usize> = 504..=4264;

/// The columns that are read. The first two tell an export of DSPFFD from other CSV.
pub fn columns() -> [&'static str; LAYOUT.len()] {
    LAYOUT.map(|(name, ..)| name)
}

/// Whether the bytes start with a record: WHRLEN, WHFOBO and WHFLDB are zoned numbers.
pub fn recognize(bytes: &[u8]) -> bool {
    let is_zoned =
        |at: &usize| bytes.get(*at..at + 5).is_some_and(|field| field.iter().all(|b| matches!(b, 0xF0..=0xF9)));
    [124, 149, 159].iter().all(is_zoned)
}

pub fn rows(bytes: &[u8], code_page: CodePage) -> Result<Rows> {
    let second_record = RECORD_LENGTHS.into_iter().find(|&at| bytes.get(at..).is_some_and(recognize));
    let length = second_record.unwrap_or(bytes.len()).max(*RECORD_LENGTHS.start());
    let mut rows = Rows::new(columns());
    for (number, record) in (1..).zip(bytes.chunks(length)) {
        if record.len() < length || !recognize(record) {
            return Err(Error::refused(format!(
                "record {number} is not a whole DSPFFD record of {length} bytes: transfer the outfile again, in binary mode"
            )));
        }
        let cell = |(name, at, bytes): (&str, usize, usize)| match record.get(at..at + bytes) {
            // The hex of a packed number is its digits, followed by the sign.
            Some(packed) if name == "WHCSID" => hex::encode(packed)[..5].to_owned(),
            Some(text) => {
                let mut decoded = vec![];
                // Text cut inside a double-byte run still gives what came before.
                _ = code_page.decode(text, &mut decoded);
                String::from_utf8_lossy(&decoded).trim_end_matches([' ', '\u{2400}']).to_owned()
            }
            None => String::new(),
        };
        rows.push(format!("record {number}"), LAYOUT.map(cell).into());
    }
    Ok(rows)
}

pub fn read(origin: &str, rows: &Rows, findings: &mut Findings) -> Result<()> {
    rows.require(&REQUIRED)?;
    findings.notes.push(format!(
        "{origin}: DSPFFD lists no keys, and its defaults are not read, so these maps have neither and identify rows by \
         record number. Add a `key` where a file has a unique one, or use the catalog query"
    ));
    for (name, rows) in rows.by_table("WHLIB", "WHFILE")? {
        match rows[0].text("WHFTYP").map(str::to_ascii_uppercase).as_deref() {
            Some("L") => {
                let object =
                    Object::Omitted(Kind::LogicalFile, "DSPFFD lists only its fields: give its DDS too".into());
                findings.declarations.push((None, Declaration { name: Some(name.name.to_string()), object }));
            }
            Some("D") => findings.passed_over.push(format!("{origin}: {name} is a display or printer file")),
            _ => findings.add(table(origin, name, rows).map_err(|error| error.at(origin))),
        }
    }
    Ok(())
}

fn table(origin: &str, name: ObjectName, rows: Vec<Row>) -> Result<Table> {
    let first = rows[0];
    Ok(Table {
        origin: format!("{origin}: {}", first.place),
        library: Some(name.library).filter(|library| !library.is_blank()),
        name: name.name,
        comment: first.text("WHTEXT").and_then(label),
        fields: sorted(rows, "WHFOBO")?.iter().map(|(_, row)| field(row)).collect::<Result<_>>()?,
        record_length: Some(first.required("WHRLEN")?),
        ..Table::default()
    })
}

fn field(row: &Row) -> Result<Field> {
    let name = row.name("WHFLDE")?;
    let extent = row.extent("WHFOBO", "WHFLDB")?;
    let storage = storage(row, extent.bytes)?;
    let heading = ["WHCHD1", "WHCHD2", "WHCHD3"].map(|line| row.text(line).unwrap_or_default()).join(" ");
    Ok(Field {
        long_name: row.text("WHALI2").or(row.text("WHALIS")).map(|alias| alias.trim_matches('"').to_owned()),
        ccsid: if storage.is_text() { row.number("WHCSID")?.filter(|&ccsid| ccsid != 0) } else { None },
        nullable: row.flag("WHNULL")?,
        identity: row.is("WHIDC", "Y"),
        text: row.text("WHFTXT").and_then(label),
        heading: label(&heading).filter(|heading| !row.is("WHFLDE", heading)),
        reported: Some(extent),
        ..Field::new(name, storage)
    })
}

fn storage(row: &Row, bytes: u32) -> Result<Storage> {
    let varying = row.flag("WHVARL")?;
    let length = bytes.saturating_sub(if varying { 2 } else { 0 });
    let digits = || Ok::<_, Error>((row.required("WHFLDD")?, row.required("WHFLDP")?));
    Ok(match row.text("WHFLDT").unwrap_or_default().to_ascii_uppercase().as_str() {
        "A" => Storage::Char { length, varying },
        "J" | "E" | "O" => Storage::Mixed { length, varying },
        "G" => Storage::Graphic { length: length / 2, varying },
        "H" | "5" => Storage::Binary { length, varying },
        "P" => digits().map(|(digits, scale)| Storage::Packed { digits, scale })?,
        "S" => digits().map(|(digits, scale)| Storage::Zoned { digits, scale })?,
        "B" => digits().map(|(_, scale)| Storage::Integer { bytes, scale })?,
        "F" if bytes == 4 => Storage::Real,
        "F" => Storage::Double,
        "L" => Storage::date(row.text("WHFMT")).map_err(|cause| row.fault(cause))?,
        "T" => Storage::time(row.text("WHFMT")).map_err(|cause| row.fault(cause))?,
        "Z" => Storage::Timestamp { digits: bytes.saturating_sub(20) },
        "1" => Storage::Lob("blob"),
        "2" => Storage::Lob("clob"),
        "3" => Storage::Lob("dbclob"),
        "4" => Storage::Opaque { name: "datalink", bytes },
        "6" => Storage::DecFloat { digits: if bytes == 8 { 16 } else { 34 } },
        other => {
            return Err(
                row.fault(format!("the data type {other:?} in WHFLDT is not understood: use the catalog query"))
            );
        }
    })
}
