//! What an operator can say about extracts, where their bytes do not.

use std::fmt;
use std::str::FromStr;

use super::JobDateFormat;
use crate::error::{Error, Result};
use crate::schema::CodePage;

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
