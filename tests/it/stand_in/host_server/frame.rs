//! Frames: a header, a template, and parameters that each have a length and a code point.

use std::io::Read;

use super::{compression, text};

pub const EXCHANGE_SEEDS: u16 = 0x7001;
pub const START_JOB: u16 = 0x7002;
pub const PREPARE: u16 = 0x1800;
pub const PREPARE_AND_DESCRIBE: u16 = 0x1803;
pub const OPEN: u16 = 0x1804;
pub const EXECUTE: u16 = 0x1805;
pub const EXECUTE_IMMEDIATELY: u16 = 0x1806;
pub const COMMIT: u16 = 0x1807;
pub const ROLL_BACK: u16 = 0x1808;
pub const CLOSE: u16 = 0x180A;
pub const FETCH: u16 = 0x180B;
pub const PREPARE_AND_EXECUTE: u16 = 0x180D;
pub const OPEN_AND_FETCH: u16 = 0x180E;
pub const READ_LOB: u16 = 0x1816;
pub const FREE_LOB: u16 = 0x1819;
pub const CREATE_BLOCK: u16 = 0x1D00;
pub const DELETE_BLOCK: u16 = 0x1D02;
pub const CHANGE_BLOCK: u16 = 0x1D03;
pub const SEND_RESULTS: u16 = 0x1F00;
pub const DELETE_RESULTS: u16 = 0x1F01;
pub const SET_ATTRIBUTES: u16 = 0x1F80;
pub const END_JOB: u16 = 0x1FFF;

/// The parameter that holds all others, compressed.
pub const COMPRESSED: u16 = 0x3832;
pub const HEADER: usize = 20;
/// The length of the template of each request and reply after the sign-on.
pub const TEMPLATE: usize = 20;
pub const SIGN_ON_SERVER: [u8; 2] = [0xE0, 0x09];
const DATABASE_SERVER: [u8; 2] = [0xE0, 0x04];
const IS_COMPRESSED: u32 = 0x0008_0000;
const MAX_REQUEST: usize = 16 << 20;

pub struct Request {
    pub server: [u8; 2],
    pub function: u16,
    pub template: Vec<u8>,
    correlation: [u8; 4],
    parameters: Vec<(u16, Vec<u8>)>,
}

impl Request {
    /// `None` at the end, and for a frame that does not add up.
    pub fn read(link: &mut impl Read) -> Option<Self> {
        let mut header = [0; HEADER];
        link.read_exact(&mut header).ok()?;
        let server = Some([header[6], header[7]]).filter(|id| [DATABASE_SERVER, SIGN_ON_SERVER].contains(id))?;
        let length = Some(number(&header[..4])).filter(|&length| length <= MAX_REQUEST)?;
        let mut body = vec![0; length.checked_sub(HEADER)?];
        link.read_exact(&mut body).ok()?;
        let (template, rest) = body.split_at_checked(number(&header[16..18]))?;
        let mut request = Self {
            server,
            function: number(&header[18..]) as u16,
            template: template.to_vec(),
            correlation: *header[12..].first_chunk()?,
            parameters: parameters(rest)?,
        };
        if server == SIGN_ON_SERVER || matches!(request.function, EXCHANGE_SEEDS | START_JOB | END_JOB) {
            return Some(request);
        }
        if template.len() == TEMPLATE && request.wants(IS_COMPRESSED) {
            request.parameters = parameters(&compression::expand(request.parameter(COMPRESSED)?.get(4..)?)?)?;
        }
        (template.len() == TEMPLATE && number(&template[18..]) == request.parameters.len()).then_some(request)
    }

    pub fn wants(&self, bit: u32) -> bool {
        number(&self.template[..4]) as u32 & bit != 0
    }

    /// The handle of the results to send back.
    pub fn results_to_send(&self) -> usize {
        number(&self.template[8..10])
    }

    /// The handle under which the server keeps this request's results.
    pub fn results_to_fill(&self) -> usize {
        number(&self.template[10..12])
    }

    /// The handle of the request block.
    pub fn block(&self) -> usize {
        number(&self.template[14..16])
    }

    pub fn parameter(&self, code_point: u16) -> Option<&[u8]> {
        self.parameters.iter().find(|(known, _)| *known == code_point).map(|(_, data)| data.as_slice())
    }

    pub fn number(&self, code_point: u16) -> Option<usize> {
        self.parameter(code_point).map(number)
    }

    /// It comes after its CCSID and its length, which has four bytes in the newer parameter and two in the older.
    pub fn sql(&self) -> Option<String> {
        let (data, start) = match self.function {
            PREPARE | PREPARE_AND_DESCRIBE | PREPARE_AND_EXECUTE | EXECUTE_IMMEDIATELY => {
                self.parameter(0x3831).map(|data| (data, 6)).or(self.parameter(0x3807).map(|data| (data, 4)))?
            }
            _ => return None,
        };
        let bytes = data.get(start..).filter(|bytes| bytes.len() == number(&data[2..start]))?;
        text::decode(number(&data[..2]) as u16, bytes)
    }

    /// The start of a reply, which [`finish`] completes.
    pub fn reply(&self, function: u16, attributes: [u8; 2], template: &[u8]) -> Vec<u8> {
        let (length, function) = ((template.len() as u16).to_be_bytes(), function.to_be_bytes());
        [&[0; 4][..], &attributes, &self.server, &[0; 4], &self.correlation, &length, &function, template].concat()
    }
}

fn parameters(mut bytes: &[u8]) -> Option<Vec<(u16, Vec<u8>)>> {
    let mut parameters = Vec::new();
    while !bytes.is_empty() {
        let parameter = bytes.split_off(..number(bytes.get(..4)?))?;
        parameters.push((number(parameter.get(4..6)?) as u16, parameter[6..].to_vec()));
    }
    Some(parameters)
}

fn number(bytes: &[u8]) -> usize {
    bytes.iter().fold(0, |number, &byte| number << 8 | usize::from(byte))
}

pub fn put_u16(out: &mut Vec<u8>, number: usize) {
    out.extend(u16::try_from(number).unwrap().to_be_bytes());
}

pub fn put_u32(out: &mut Vec<u8>, number: usize) {
    out.extend(u32::try_from(number).unwrap().to_be_bytes());
}

pub fn put_parameter(out: &mut Vec<u8>, code_point: u16, data: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len();
    put_u32(out, 0);
    out.extend(code_point.to_be_bytes());
    data(out);
    state_length(&mut out[start..]);
}

pub fn finish(mut frame: Vec<u8>) -> Vec<u8> {
    state_length(&mut frame);
    frame
}

fn state_length(bytes: &mut [u8]) {
    let length = u32::try_from(bytes.len()).unwrap();
    bytes[..4].copy_from_slice(&length.to_be_bytes());
}
