//! IBM i system names, which both journal entries and maps carry.

use std::fmt::{self, Write};
use std::hash::{Hash, Hasher};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

const WIDTH: usize = 10;
const BLANK: u16 = b' ' as u16;
/// No system name holds a colon, except within quotes.
const DATA_AREA: &str = ":DTAARA";

/// A system name: up to ten characters, kept as blank-padded UTF-16 so that it needs no allocation.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Name([u16; WIDTH]);

impl Name {
    pub const BLANK: Self = Self([BLANK; WIDTH]);

    /// Takes the first ten units. A NUL reads as a blank: fields that a journal does not collect hold either.
    pub fn from_units(units: impl IntoIterator<Item = u16>) -> Self {
        let mut name = Self::BLANK;
        for (slot, unit) in name.0.iter_mut().zip(units) {
            *slot = if unit == 0 { BLANK } else { unit };
        }
        name
    }

    /// All ten characters as Latin-1, which nearly every name is in.
    #[inline]
    pub fn to_latin1(self) -> Option<[u8; WIDTH]> {
        (self.0.iter().fold(0, |bits, unit| bits | unit) <= 0xFF).then(|| self.0.map(|unit| unit as u8))
    }

    /// The reverse of [`Self::to_latin1`].
    #[inline]
    pub fn from_latin1(bytes: [u8; WIDTH]) -> Self {
        Self(bytes.map(u16::from))
    }

    /// The name's UTF-16 units, without the padding.
    pub fn units(&self) -> &[u16] {
        let length = self.0.iter().rposition(|&unit| unit != BLANK).map_or(0, |last| last + 1);
        &self.0[..length]
    }

    #[inline]
    pub fn is_blank(&self) -> bool {
        *self == Self::BLANK
    }

    /// A name as a person types it: upper case unless it is in quotes, as on the IBM i.
    pub fn typed(text: &str) -> Result<Self, String> {
        match text.trim() {
            "" => Err("a system name cannot be empty".to_owned()),
            quoted if quoted.starts_with('"') => quoted.parse(),
            plain => plain.to_ascii_uppercase().parse(),
        }
    }
}

impl Default for Name {
    fn default() -> Self {
        Self::BLANK
    }
}

impl Hash for Name {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        // As numbers, which the hasher takes much faster than a slice.
        let word = |units: &[u16]| units.iter().rev().fold(0, |word, &unit| word << 16 | u64::from(unit));
        self.0.chunks(4).for_each(|units| state.write_u64(word(units)));
    }
}

/// Keeps the letter case; see [`Name::typed`] for what people write.
impl FromStr for Name {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim_end_matches(' ');
        if text.encode_utf16().count() > WIDTH {
            return Err(format!("{text:?} is not a system name, which has at most {WIDTH} characters"));
        }
        Ok(Self::from_units(text.encode_utf16()))
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&String::from_utf16_lossy(self.units()))
    }
}

/// A library and an object in it: a table, a journal or a receiver. Written `LIB/OBJECT`.
///
/// A data area can have the name of a file beside it, so it is written `LIB/OBJECT:DTAARA`.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct ObjectName {
    pub library: Name,
    pub name: Name,
    is_data_area: bool,
}

impl ObjectName {
    pub const fn new(library: Name, name: Name) -> Self {
        Self { library, name, is_data_area: false }
    }

    pub fn is_data_area(&self) -> bool {
        self.is_data_area
    }

    /// The data area of this library and name.
    pub fn data_area(self) -> Self {
        Self { is_data_area: true, ..self }
    }

    /// The library and the name alone, as CL takes them.
    pub fn untyped(self) -> Self {
        Self::new(self.library, self.name)
    }

    /// What a person means by it: the data area of this name, if only that is known.
    pub fn or_data_area(self, is_known: impl Fn(&Self) -> bool) -> Self {
        if !is_known(&self) && is_known(&self.data_area()) { self.data_area() } else { self }
    }

    /// `LIB/OBJECT` as a person types it.
    pub fn typed(text: &str) -> Result<Self, String> {
        let (library, name, is_data_area) = split(text)?;
        Ok(Self { library: Name::typed(library)?, name: Name::typed(name)?, is_data_area })
    }

    /// Whether both parts can stand in a CL command as they are. `#`, `$` and `@` have national stand-ins.
    pub fn is_plain(&self) -> bool {
        let plain =
            |unit: &u16| char::from_u32((*unit).into()).is_some_and(|c| c.is_alphanumeric() || "#$@_.£§¥".contains(c));
        [self.library, self.name].iter().all(|name| !name.is_blank() && name.units().iter().all(plain))
    }

    /// `None` for the blank name of an entry that names no object.
    #[inline]
    pub fn known(&self) -> Option<Self> {
        if self.name.is_blank() { None } else { Some(*self) }
    }
}

/// Each entry is looked up by its name, so the rare data area shares a hash with its namesake.
impl Hash for ObjectName {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.library, self.name).hash(state);
    }
}

/// Whether a terminal or an editor would act on the character, and not show it.
pub fn is_unprintable(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The library, the name, and whether it is a data area's.
fn split(text: &str) -> Result<(&str, &str, bool), String> {
    let parts = text.split_at_checked(text.len().saturating_sub(DATA_AREA.len()));
    let untyped = parts.filter(|(_, ending)| ending.eq_ignore_ascii_case(DATA_AREA)).map(|(start, _)| start);
    let text = untyped.unwrap_or(text);
    // A quoted library may hold a slash of its own.
    let quoted = text.find("\"/").filter(|_| text.starts_with('"')).map(|quote| quote + 1);
    let slash = quoted.or_else(|| text.find('/'));
    let slash = slash.ok_or_else(|| format!("{text:?} has no library: write it as LIBRARY/NAME"))?;
    Ok((&text[..slash], &text[slash + 1..], untyped.is_some()))
}

/// Keeps the letter case; see [`ObjectName::typed`] for what people write.
impl FromStr for ObjectName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (library, name, is_data_area) = split(text)?;
        Ok(Self { library: library.parse()?, name: name.parse()?, is_data_area })
    }
}

impl fmt::Display for ObjectName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = String::new();
        write!(text, "{}/{}{}", self.library, self.name, if self.is_data_area { DATA_AREA } else { "" })?;
        f.pad(&text)
    }
}

macro_rules! as_text {
    ($($name:ty),*) => {$(
        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.to_string().fmt(f)
            }
        }

        impl From<$name> for String {
            fn from(name: $name) -> Self {
                name.to_string()
            }
        }

        impl TryFrom<String> for $name {
            type Error = String;

            fn try_from(text: String) -> Result<Self, String> {
                text.parse()
            }
        }
    )*};
}
as_text!(Name, ObjectName);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn typed_names_are_upper_case_unless_quoted() {
        assert_eq!(ObjectName::typed("prodlib/ord#1").unwrap().to_string(), "PRODLIB/ORD#1");
        let quoted = ObjectName::typed("\"a/b\"/\"Mixed\"").unwrap();
        assert_eq!((quoted.library.to_string(), quoted.name.to_string()), ("\"a/b\"".into(), "\"Mixed\"".into()));
    }

    #[test]
    fn a_data_area_is_not_the_file_of_its_name() {
        let (file, area) = (ObjectName::typed("lib/ord").unwrap(), ObjectName::typed("lib/ord:dtaara").unwrap());
        assert!(file != area && area.untyped() == file);
        assert_eq!((area.to_string(), "LIB/ORD:DTAARA".parse()), ("LIB/ORD:DTAARA".into(), Ok(area)));
        assert_eq!([file.or_data_area(|name| *name == area), file.or_data_area(|_| true)], [area, file]);
    }

    #[test]
    fn long_empty_and_unqualified_names_are_refused() {
        assert!(Name::typed("ELEVENCHARS").unwrap_err().contains("at most 10"));
        assert!(ObjectName::typed("LIB/").unwrap_err().contains("empty"));
        assert!(ObjectName::typed("ORDERS").unwrap_err().contains("LIBRARY/NAME"));
    }
}
