//! What an operator can say about extracts, where their bytes do not.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use super::{Extract, JobDateFormat};
use crate::error::{Error, Result};
use crate::name::Name;
use crate::schema::{CodePage, Maps, Members};

/// How to read extracts. Whatever is `None` is worked out from the bytes.
#[derive(Clone, Debug)]
pub struct ReadOptions {
    /// The CCSID of object names.
    pub system_ccsid: u32,
    pub outfile_type: Option<OutfileType>,
    pub record_length: Option<usize>,
    /// The size of JONVI, without its length prefix.
    pub indicator_length: Option<usize>,
    pub indicator_prefix: Option<bool>,
    pub data_prefix: Option<bool>,
    pub date_format: Option<JobDateFormat>,
}

impl Default for ReadOptions {
    fn default() -> Self {
        Self {
            system_ccsid: 37,
            outfile_type: None,
            record_length: None,
            indicator_length: None,
            indicator_prefix: None,
            data_prefix: None,
            date_format: None,
        }
    }
}

impl ReadOptions {
    /// The code page of object names.
    pub fn code_page(&self) -> Result<CodePage> {
        let ccsid = self.system_ccsid;
        CodePage::get(ccsid).filter(|page| page.is_ebcdic()).ok_or_else(|| {
            Error::usage(format!("--system-ccsid {ccsid} is not an EBCDIC CCSID; DSPSYSVAL QCHRID shows the code page"))
        })
    }

    /// As [`Self::load_maps`], for these files alone. The names in a CSV export need no code page.
    pub fn load_maps_for(&self, folder: &Path, files: &[PathBuf]) -> Result<Maps> {
        let is_export = |file: &PathBuf| Extract::open(file, self).is_ok_and(|extract| extract.is_export());
        self.load_maps(folder)
            .or_else(|error| if files.iter().all(is_export) { Maps::load(folder) } else { Err(error) })
    }

    /// Loads the maps that outfiles will be matched to. One whose name no entry can have would miss all its changes.
    pub fn load_maps(&self, folder: &Path) -> Result<Maps> {
        let (maps, code_page) = (Maps::load(folder)?, self.code_page()?);
        for map in maps.iter() {
            let member = if let Members::One(member) = map.members { member } else { Name::BLANK };
            for name in [map.source.library, map.source.name, member] {
                let Some(character) = foreign_character(name, code_page) else { continue };
                let signs = code_page.name(&NATIONAL_SIGNS);
                return Err(Error::usage(format!(
                    "no entry can match {name}: a name in CCSID {} has the signs {signs}, and no {character:?}. Give \
                     --system-ccsid with the code page that DSPSYSVAL QCHRID shows, or correct the name",
                    self.system_ccsid
                ))
                .at(&map.file));
            }
        }
        Ok(maps)
    }
}

/// The bytes that are `$`, `#` and `@` in CCSID 37. No others can put a national character into a name without quotes.
const NATIONAL_SIGNS: [u8; 3] = [0x5B, 0x7B, 0x7C];

fn foreign_character(name: Name, code_page: CodePage) -> Option<char> {
    let name = name.to_string();
    name.chars().find(|character| match code_page.encode(character.encode_utf8(&mut [0; 4])).as_deref() {
        Some([byte]) => {
            !(character.is_ascii() || character.is_control() || name.starts_with('"') || NATIONAL_SIGNS.contains(byte))
        }
        _ => true,
    })
}

/// DSPJRN's OUTFILFMT.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OutfileType {
    Type1 = 1,
    Type2,
    Type3,
    Type4,
    Type5,
}

impl FromStr for OutfileType {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim_start_matches('*').to_ascii_lowercase().trim_start_matches("type") {
            "1" => Ok(Self::Type1),
            "2" => Ok(Self::Type2),
            "3" => Ok(Self::Type3),
            "4" => Ok(Self::Type4),
            "5" => Ok(Self::Type5),
            _ => Err("the outfile types are 1 to 5, for *TYPE1 to *TYPE5".to_owned()),
        }
    }
}

impl fmt::Display for OutfileType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "*TYPE{}", *self as u8)
    }
}
