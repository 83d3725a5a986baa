//! A row as bytes: for each field a big-endian length and the value, as in a tuple of binary COPY.

const NULL: i32 = -1;
const ABSENT: i32 = -2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cell<'a> {
    Null,
    /// A minimized entry did not record the field.
    Absent,
    /// In PostgreSQL's binary form of the field's type.
    Value(&'a [u8]),
}

impl Cell<'_> {
    #[inline]
    pub fn write(self, out: &mut Vec<u8>) {
        match self {
            Self::Null => out.extend_from_slice(&NULL.to_be_bytes()),
            Self::Absent => out.extend_from_slice(&ABSENT.to_be_bytes()),
            Self::Value(value) => {
                out.extend_from_slice(&(value.len() as i32).to_be_bytes());
                out.extend_from_slice(value);
            }
        }
    }
}

/// The cells of a row or a key. Ends early if the bytes are cut short.
#[inline]
pub fn cells(mut row: &[u8]) -> impl Iterator<Item = Cell<'_>> {
    std::iter::from_fn(move || {
        let (length, rest) = row.split_first_chunk()?;
        let (cell, rest) = match i32::from_be_bytes(*length) {
            NULL => (Cell::Null, rest),
            ABSENT => (Cell::Absent, rest),
            length => {
                let (value, rest) = rest.split_at_checked(usize::try_from(length).ok()?)?;
                (Cell::Value(value), rest)
            }
        };
        row = rest;
        Some(cell)
    })
}

/// Whether no cell is absent.
pub fn is_whole(row: &[u8]) -> bool {
    cells(row).all(|cell| !matches!(cell, Cell::Absent))
}

/// Appends the cell of the value that `write` appends, or nothing if it fails.
#[inline]
pub fn write_value<E>(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>) -> Result<(), E>) -> Result<(), E> {
    let start = out.len();
    out.extend_from_slice(&[0; 4]);
    write(out).inspect_err(|_| out.truncate(start))?;
    let length = (out.len() - start - 4) as i32;
    out[start..start + 4].copy_from_slice(&length.to_be_bytes());
    Ok(())
}
