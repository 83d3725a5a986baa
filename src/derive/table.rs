//! A table as any definition describes it, before it is written as a map.

use std::fmt;

use super::access_path::AccessPath;
use super::declaration::{Declaration, Rules};
use super::omission::Omission;
use crate::name::{Name, ObjectName};
use crate::schema::Generated;

/// The CCSID of bytes that are not text.
pub const NO_CCSID: u32 = 65535;
/// IBM i allows 8,000.
pub const MAX_FIELDS: usize = 10_000;

#[derive(Clone, Debug, Default)]
pub struct Table {
    /// Where the definition is, for messages.
    pub origin: String,
    pub library: Option<Name>,
    /// As its DDL names it, which can be too long for a library.
    pub schema: Option<String>,
    pub name: Name,
    pub long_name: Option<String>,
    pub comment: Option<String>,
    pub fields: Vec<Field>,
    pub paths: Vec<AccessPath>,
    /// It is not known whether NULLs count as equal in the file's own unique key.
    pub null_rule_is_unknown: bool,
    pub checks: Vec<Check>,
    pub foreign_keys: Vec<ForeignKey>,
    pub views: Vec<View>,
    /// What its script declares. It joins the lists above once all tables are known.
    pub declarations: Vec<Declaration>,
    pub omissions: Vec<Omission>,
    pub several_members: bool,
    /// The record length that the system reports.
    pub record_length: Option<u32>,
    /// What the user must know or check. It is said, and written at the top of the map.
    pub remarks: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Check {
    pub name: Option<String>,
    pub condition: String,
}

#[derive(Clone, Debug)]
pub struct ForeignKey {
    pub name: Option<String>,
    pub columns: Vec<Name>,
    pub parent: ObjectName,
    pub parent_key: Vec<Name>,
    pub rules: Rules,
}

#[derive(Clone, Debug, Default)]
pub struct View {
    pub name: String,
    /// None stand for all.
    pub columns: Vec<String>,
    pub condition: Option<String>,
    /// Each table with the condition that joins it.
    pub joins: Vec<(ObjectName, String)>,
    pub join_defaults: bool,
    pub comment: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Field {
    pub name: Name,
    pub long_name: Option<String>,
    pub storage: Storage,
    pub ccsid: Option<u32>,
    pub nullable: bool,
    pub identity: bool,
    pub generated: Option<Generated>,
    pub skip: bool,
    /// What a new row gets.
    pub default: Option<Literal>,
    /// The definition does not tell whether rows older than the column got the default too.
    pub new_rows_only: bool,
    /// Of an identity.
    pub next_value: Option<i64>,
    pub text: Option<String>,
    pub heading: Option<String>,
    pub reported: Option<Extent>,
}

/// Where the system says that a field lies in the record.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    /// Counted from 1.
    pub position: u32,
    pub bytes: u32,
}

impl Field {
    pub fn new(name: Name, storage: Storage) -> Self {
        Self {
            name,
            long_name: None,
            storage,
            ccsid: None,
            nullable: false,
            identity: false,
            generated: None,
            skip: false,
            default: None,
            new_rows_only: false,
            next_value: None,
            text: None,
            heading: None,
            reported: None,
        }
    }

    pub fn sql_name(&self) -> String {
        self.long_name.clone().unwrap_or_else(|| self.name.to_string())
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Literal {
    Null,
    /// Of text, or of a field of bytes.
    Blanks,
    Text(String),
    Number(String),
    Boolean(bool),
    Hex(String),
    /// DATE, TIME or TIMESTAMP.
    Current(&'static str),
    /// What a map cannot hold, in words that follow "it is".
    Other(String),
}

impl Literal {
    /// A plain decimal number, in the spelling that PostgreSQL reads.
    pub fn number(text: &str) -> Option<Self> {
        let sign = if text.starts_with('-') { "-" } else { "" };
        let digits = text.strip_prefix(['+', '-']).unwrap_or(text);
        let (whole, fraction) = digits.split_once(['.', ',']).unwrap_or((digits, ""));
        if whole.len() + fraction.len() == 0 || !whole.bytes().chain(fraction.bytes()).all(|b| b.is_ascii_digit()) {
            return None;
        }
        let whole = if whole.is_empty() { "0" } else { whole };
        let point = if fraction.is_empty() { "" } else { "." };
        Some(Self::Number(format!("{sign}{whole}{point}{fraction}")))
    }
}

/// How a field is stored. Lengths count bytes, or double bytes for graphic.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Storage {
    Char {
        length: u32,
        varying: bool,
    },
    /// Single and double bytes mixed, as DDS types J, E and O hold them.
    Mixed {
        length: u32,
        varying: bool,
    },
    Graphic {
        length: u32,
        varying: bool,
    },
    Binary {
        length: u32,
        varying: bool,
    },
    Packed {
        digits: u32,
        scale: u32,
    },
    Zoned {
        digits: u32,
        scale: u32,
    },
    Integer {
        bytes: u32,
        scale: u32,
    },
    DecFloat {
        digits: u32,
    },
    Real,
    Double,
    Boolean,
    Date {
        format: &'static str,
    },
    Time {
        format: &'static str,
    },
    Timestamp {
        digits: u32,
    },
    /// A LOB or XML column, of which the record holds only a pointer.
    Lob(&'static str),
    /// A type whose values are not replicated, and whose width only the system knows.
    Opaque {
        name: &'static str,
        bytes: u32,
    },
}

impl Storage {
    /// A date in a format as DDS or the catalog spells it; ISO where none is given.
    pub fn date(format: Option<&str>) -> Result<Self, String> {
        known_format(format, &["iso", "usa", "eur", "jis", "mdy", "dmy", "ymd", "jul"])
            .map(|format| Self::Date { format })
    }

    pub fn time(format: Option<&str>) -> Result<Self, String> {
        known_format(format, &["iso", "usa", "eur", "jis", "hms"]).map(|format| Self::Time { format })
    }

    pub fn is_text(&self) -> bool {
        matches!(self, Self::Char { .. } | Self::Mixed { .. } | Self::Graphic { .. } | Self::Lob("clob" | "dbclob"))
    }

    pub fn is_number(&self) -> bool {
        use Storage::{DecFloat, Double, Integer, Packed, Real, Zoned};
        matches!(self, Packed { .. } | Zoned { .. } | Integer { .. } | DecFloat { .. } | Real | Double)
    }

    /// What a field that is not nullable gets when its definition has no value for it, if that is a constant.
    pub fn blank(&self) -> Option<Literal> {
        if self.is_text() { Some(Literal::Blanks) } else { Literal::number("0").filter(|_| self.is_number()) }
    }

    pub fn current(&self) -> Option<Literal> {
        match self {
            Self::Date { .. } => Some(Literal::Current("DATE")),
            Self::Time { .. } => Some(Literal::Current("TIME")),
            Self::Timestamp { .. } => Some(Literal::Current("TIMESTAMP")),
            _ => None,
        }
    }

    /// The same, of any type.
    pub fn own_default(&self) -> Option<Literal> {
        match *self {
            Self::Boolean => Some(Literal::Boolean(false)),
            Self::Binary { varying: true, .. } => Some(Literal::Blanks),
            // A longer field than a record holds is refused later.
            Self::Binary { length, .. } => Some(Literal::Hex("00".repeat(length.min(1 << 15) as usize))),
            _ => self.blank().or_else(|| self.current()),
        }
    }

    pub fn is_varying(&self) -> bool {
        use Storage::{Binary, Char, Graphic, Mixed};
        matches!(*self, Char { varying, .. } | Mixed { varying, .. } | Graphic { varying, .. } | Binary { varying, .. } if varying)
    }

    /// Whether the two differ at most in how they store a value.
    pub fn holds_the_same_as(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Packed { digits, scale }, Self::Zoned { digits: others, scale: other_scale })
            | (Self::Zoned { digits, scale }, Self::Packed { digits: others, scale: other_scale }) => {
                (digits, scale) == (others, other_scale)
            }
            (Self::Date { .. }, Self::Date { .. }) | (Self::Time { .. }, Self::Time { .. }) => true,
            _ => self == other,
        }
    }

    pub fn is_datetime(&self) -> bool {
        matches!(self, Self::Date { .. } | Self::Time { .. } | Self::Timestamp { .. })
    }
}

fn known_format(given: Option<&str>, formats: &[&'static str]) -> Result<&'static str, String> {
    let given = given.unwrap_or("iso");
    let found = formats.iter().find(|format| format.eq_ignore_ascii_case(given.trim_start_matches('*')));
    found.copied().ok_or_else(|| format!("the format {given} is not one of {}", formats.join(", ")))
}

/// The type as a map spells it.
impl fmt::Display for Storage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let var = |varying: &bool| if *varying { "var" } else { "" };
        match self {
            Self::Char { length, varying } | Self::Mixed { length, varying } => {
                write!(f, "{}char({length})", var(varying))
            }
            Self::Graphic { length, varying } => write!(f, "{}graphic({length})", var(varying)),
            Self::Binary { length, varying } => write!(f, "{}binary({length})", var(varying)),
            Self::Packed { digits, scale } => write!(f, "packed({digits},{scale})"),
            Self::Zoned { digits, scale } => write!(f, "zoned({digits},{scale})"),
            Self::Integer { bytes: 2, .. } => f.write_str("smallint"),
            Self::Integer { bytes: 4, .. } => f.write_str("integer"),
            Self::Integer { .. } => f.write_str("bigint"),
            Self::DecFloat { digits } => write!(f, "decfloat({digits})"),
            Self::Real => f.write_str("real"),
            Self::Double => f.write_str("double"),
            Self::Boolean => f.write_str("boolean"),
            Self::Date { .. } => f.write_str("date"),
            Self::Time { .. } => f.write_str("time"),
            Self::Timestamp { digits: 6 } => f.write_str("timestamp"),
            Self::Timestamp { digits } => write!(f, "timestamp({digits})"),
            Self::Lob(name) | Self::Opaque { name, .. } => f.write_str(name),
        }
    }
}

/// A text or heading as one line without its padding; `None` if it is blank.
pub fn label(text: &str) -> Option<String> {
    let words: Vec<_> = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|w| !w.is_empty()).collect();
    (!words.is_empty()).then(|| words.join(" "))
}

/// Whether a character can be part of a name. National code pages show `$`, `#` and `@` as other letters and signs.
pub fn is_name_char(c: char) -> bool {
    c.is_alphanumeric() || "_$#@£§¥".contains(c)
}

/// A name that needs no quotes on the IBM i, in upper case.
pub fn plain_name(text: &str) -> Result<Name, String> {
    let starts_well = text.starts_with(|c: char| is_name_char(c) && !c.is_ascii_digit() && c != '_');
    if starts_well && text.chars().all(|c| is_name_char(c) || c == '.') {
        Name::typed(text)
    } else {
        Err(format!("{text:?} is not a system name"))
    }
}
