//! The flags of every command that reads extracts.

use clap::builder::BoolishValueParser;

use crate::error::Result;
use crate::source::{JobDateFormat, OutfileType, ReadOptions};

#[derive(clap::Args)]
#[command(next_help_heading = "Reading extracts")]
pub struct ReadArgs {
    /// The CCSID of file, library and job names, which matters for #, $ and @
    #[arg(long, value_name = "CCSID", default_value_t = ReadOptions::default().system_ccsid)]
    system_ccsid: u32,

    /// The OUTFILFMT of the outfiles, 1 to 5 [default: from the bytes]
    #[arg(long, value_name = "TYPE")]
    outfile_type: Option<OutfileType>,

    /// The record length of the outfiles [default: from the bytes]
    #[arg(long, value_name = "BYTES")]
    record_length: Option<usize>,

    /// The NULLINDLEN of the outfiles, without its length prefix [default: from the bytes]
    #[arg(long, value_name = "BYTES", value_parser = clap::value_parser!(u16).range(1..=8000))]
    indicator_length: Option<u16>,

    /// Whether the null indicators start with a 2-byte length [default: from the bytes]
    #[arg(long, value_name = "yes|no", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    indicator_prefix: Option<bool>,

    /// Whether the entry data starts with a 2-byte length [default: from the bytes]
    #[arg(long, value_name = "yes|no", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    data_prefix: Option<bool>,

    /// The order of dates in *TYPE1 and *TYPE2 outfiles and in CSV exports: mdy, dmy, ymd or jul [default: what fits]
    #[arg(long, value_name = "FORMAT")]
    date_format: Option<JobDateFormat>,
}

impl ReadArgs {
    pub fn options(&self) -> Result<ReadOptions> {
        let options = ReadOptions {
            system_ccsid: self.system_ccsid,
            outfile_type: self.outfile_type,
            record_length: self.record_length,
            indicator_length: self.indicator_length.map(usize::from),
            indicator_prefix: self.indicator_prefix,
            data_prefix: self.data_prefix,
            date_format: self.date_format,
        };
        options.code_page()?;
        Ok(options)
    }
}
