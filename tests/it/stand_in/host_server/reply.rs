//! The results of a request, of which a reply has those that were asked for.

use std::sync::Arc;

use super::super::select::Failure;
use super::compression::compress;
use super::cursor::{Block, Described};
use super::field::put_description;
use super::frame::{self, COMPRESSED, HEADER, Request, TEMPLATE, finish, put_parameter, put_u16, put_u32};
use super::text::{BLANK, EBCDIC, padded, put_ebcdic};

const REPLY: u32 = 0x8000_0000;
const MESSAGE_ID: u32 = 0x4000_0000;
const FIRST_LEVEL_TEXT: u32 = 0x2000_0000;
const SECOND_LEVEL_TEXT: u32 = 0x1000_0000;
const DESCRIPTION: u32 = 0x0800_0000;
const DATA: u32 = 0x0400_0000;
const SQLCA: u32 = 0x0200_0000;
const ATTRIBUTES: u32 = 0x0100_0000;
const MARKERS: u32 = 0x0080_0000;
const MAY_COMPRESS: u32 = 0x0004_0000;
const CURSOR_ATTRIBUTES: u32 = 0x0000_8000;

#[derive(Default)]
pub struct Results {
    /// The request that gave them.
    pub function: u16,
    pub status: Status,
    pub description: Option<Arc<Described>>,
    pub data: Option<Data>,
    pub changed_rows: usize,
}

#[derive(Default)]
pub enum Status {
    #[default]
    Done,
    NoRows,
    LastRowsAndClosed,
    LastRows,
    Failed(Failure),
}

pub enum Data {
    Rows(Block),
    /// Both lengths count characters.
    Lob {
        ccsid: u16,
        whole_length: usize,
        length: usize,
        bytes: Vec<u8>,
    },
}

impl Results {
    pub fn reply_to(&self, request: &Request) -> Option<Vec<u8>> {
        if !request.wants(REPLY) {
            return None;
        }
        let (class, code) = self.status.class_and_code();
        let mut template = request.template[..4].to_vec();
        // The reply says here whether its varying fields are compressed.
        let is_compressed = matches!(&self.data, Some(Data::Rows(block)) if block.is_compressed());
        template[1] = template[1] & !1 | u8::from(is_compressed && request.wants(DATA));
        put_u32(&mut template, 0);
        put_u16(&mut template, request.results_to_send());
        template.extend([request.function, self.function, class].into_iter().flat_map(u16::to_be_bytes));
        template.extend(code.to_be_bytes());
        let mut reply = request.reply(0x2800, [0, 0], &template);
        self.put_messages(&mut reply, request);
        self.put_results(&mut reply, request);
        Some(finish(if request.wants(MAY_COMPRESS) { compressed(reply) } else { reply }))
    }

    fn put_messages(&self, out: &mut Vec<u8>, request: &Request) {
        let message = self.status.message();
        for (bit, code_point) in [(MESSAGE_ID, 0x3801), (FIRST_LEVEL_TEXT, 0x3802), (SECOND_LEVEL_TEXT, 0x3803)] {
            if !request.wants(bit) {
                continue;
            }
            put_parameter(out, code_point, |out| {
                let Some((code, _, text)) = message else { return };
                out.extend(EBCDIC.to_be_bytes());
                if bit == MESSAGE_ID {
                    put_ebcdic(out, &format!("SQL{:04}", code.abs()));
                } else {
                    put_u16(out, text.chars().count());
                    put_ebcdic(out, text);
                }
            });
        }
        if request.wants(SQLCA) {
            put_parameter(out, 0x3807, |out| self.put_sqlca(out));
        }
    }

    fn put_results(&self, out: &mut Vec<u8>, request: &Request) {
        if request.wants(ATTRIBUTES) {
            put_parameter(out, 0x3804, put_attributes);
        }
        if request.wants(DESCRIPTION) {
            put_parameter(out, 0x3812, |out| self.description.iter().for_each(|it| put_description(out, &it.fields)));
        }
        if request.wants(MARKERS) {
            put_parameter(out, 0x3813, |_| {});
        }
        let opened = matches!(self.function, frame::OPEN | frame::OPEN_AND_FETCH) && self.description.is_some();
        if request.wants(CURSOR_ATTRIBUTES) && opened {
            // It is held over a commit, and neither scrolls nor updates.
            put_parameter(out, 0x3814, |out| out.extend(padded("10000", 5).into_iter().chain([0; 5])));
        }
        match &self.data {
            _ if !request.wants(DATA) => {}
            Some(Data::Lob { ccsid, whole_length, length, bytes }) => {
                put_parameter(out, 0x3810, |out| {
                    put_u16(out, 4);
                    put_u32(out, *whole_length);
                });
                put_parameter(out, 0x380F, |out| {
                    out.extend(ccsid.to_be_bytes());
                    put_u32(out, *length);
                    out.extend(bytes);
                });
            }
            Some(Data::Rows(block)) => put_parameter(out, 0x380E, |out| block.put(out)),
            None => put_parameter(out, 0x380E, |_| {}),
        }
    }

    fn put_sqlca(&self, out: &mut Vec<u8>) {
        let (code, state, _) = self.status.message().unwrap_or((0, "00000", ""));
        let rows = if let Some(Data::Rows(block)) = &self.data { block.rows.len() } else { self.changed_rows };
        let is_last = matches!(self.status, Status::LastRows | Status::LastRowsAndClosed);
        out.extend(padded("SQLCA", 8));
        put_u32(out, 136);
        out.extend(code.to_be_bytes());
        // The message has no tokens.
        out.extend([0; 72]);
        out.extend(padded("QSQ", 8));
        [0, 0, rows, 0, if is_last { 100 } else { 0 }, 0].into_iter().for_each(|number| put_u32(out, number));
        out.extend([BLANK; 11]);
        out.extend(padded(state, 5));
    }
}

impl Status {
    fn class_and_code(&self) -> (u16, i32) {
        match self {
            Self::LastRowsAndClosed => (2, 700),
            Self::LastRows => (2, 701),
            _ => self.message().map_or((0, 0), |(code, ..)| (1, code)),
        }
    }

    /// The SQLCODE, the SQLSTATE and the text.
    fn message(&self) -> Option<(i32, &str, &str)> {
        let (state, text) = match self {
            Self::NoRows => ("02000", "Row not found."),
            Self::Failed(Failure { state, text }) => (state.unwrap_or("58004"), text.as_str()),
            _ => return None,
        };
        let code = match state {
            "02000" => 100,
            "07003" => -518,
            "07005" => -517,
            "0F001" => -423,
            "24501" => -501,
            "24502" => -502,
            "24506" => -519,
            "26501" => -514,
            "38501" => -443,
            "42501" => -551,
            "42601" => -104,
            "42703" => -206,
            "42704" => -204,
            "42825" => -415,
            "42826" => -421,
            "57014" => -952,
            "57033" => -913,
            _ => -901,
        };
        Some((code, state, text))
    }
}

fn put_attributes(out: &mut Vec<u8>) {
    // After two unused bytes: ISO dates and times with their separators, a decimal point, and SQL naming.
    [0, 5, 1, 2, 1, 0, 0, 0, 0, 1].into_iter().for_each(|number| put_u16(out, number));
    out.push(0xF0);
    out.extend(EBCDIC.to_be_bytes());
    put_u16(out, 0);
    let language = [("ENU", 3), ("*HEX", 10), ("", 10), ("2924", 4)];
    let database = [("V7R5M00016", 10), ("STANDIN", 18), ("QGPL", 10)];
    let job = [("QZDASOINIT", 10), ("QUSER", 10), ("123456", 6)];
    out.extend(language.into_iter().chain(database).chain(job).flat_map(|(text, width)| padded(text, width)));
    put_u16(out, 4);
    put_ebcdic(out, "QGPL");
}

/// The reply with its parameters compressed, if that is shorter.
fn compressed(reply: Vec<u8>) -> Vec<u8> {
    let (head, parameters) = reply.split_at(HEADER + TEMPLATE);
    let mut shorter = Vec::with_capacity(reply.len());
    shorter.extend(head);
    shorter[HEADER + 4] = 0x80;
    put_parameter(&mut shorter, COMPRESSED, |out| {
        put_u32(out, parameters.len());
        compress(parameters, out);
    });
    if shorter.len() < reply.len() { shorter } else { reply }
}
