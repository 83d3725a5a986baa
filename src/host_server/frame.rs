//! Requests and replies: a header of 20 bytes, a template, and parameters. Numbers are big-endian.
//!
//! The header has the frame's length at 0, attributes at 4, the server at 6, a correlation number at 12, the template's
//! length at 16, and the function at 18. A parameter is its length (4, counting itself), a code point (2) and data.

use super::failure::{Failure, damaged};
use crate::schema::CodePage;

pub const HEADER: usize = 20;
/// Also after it is expanded.
pub const MAX_FRAME: usize = 32 << 20;
const DATABASE: u16 = 0xE004;
const COMPRESSED: u16 = 0x3832;
const ESCAPE: u8 = 0x1B;

#[inline]
pub fn slice(bytes: &[u8], start: usize, length: usize) -> Result<&[u8], Failure> {
    bytes.get(start..).and_then(|rest| rest.get(..length)).ok_or_else(|| damaged("a field lies beyond its end"))
}

#[inline]
pub fn array<const N: usize>(bytes: &[u8], start: usize) -> Result<[u8; N], Failure> {
    slice(bytes, start, N).map(|bytes| bytes.try_into().unwrap_or([0; N]))
}

#[inline]
pub fn short(bytes: &[u8], start: usize) -> Result<u16, Failure> {
    array(bytes, start).map(u16::from_be_bytes)
}

#[inline]
pub fn length(bytes: &[u8], start: usize) -> Result<usize, Failure> {
    array(bytes, start).map(|bytes| u32::from_be_bytes(bytes) as usize)
}

/// Text that is only shown. A CCSID that says nothing stands for the characters that all EBCDIC pages share.
pub fn shown(ccsid: u16, bytes: &[u8]) -> String {
    let mut text = Vec::new();
    _ = CodePage::get(ccsid.into()).or(CodePage::get(37)).map(|page| page.decode(bytes, &mut text));
    String::from_utf8_lossy(&text).trim_end().to_owned()
}

/// The data of the first parameter with this code point.
pub fn parameter(mut parameters: &[u8], code_point: u16) -> Result<Option<&[u8]>, Failure> {
    while !parameters.is_empty() {
        let whole = slice(parameters, 0, length(parameters, 0)?)?;
        if short(whole, 4)? == code_point {
            return Ok(Some(&whole[6..]));
        }
        parameters = &parameters[whole.len()..];
    }
    Ok(None)
}

pub fn request(
    attributes: u8,
    correlation: u32,
    function: u16,
    template: &[u8],
    parameters: &[(u16, &[u8])],
) -> Vec<u8> {
    let mut frame = vec![0, 0, 0, 0, attributes, 0];
    frame.extend(DATABASE.to_be_bytes().into_iter().chain([0; 4]).chain(correlation.to_be_bytes()));
    frame.extend([template.len() as u16, function].into_iter().flat_map(u16::to_be_bytes));
    frame.extend(template);
    for &(code_point, data) in parameters {
        frame.extend((data.len() as u32 + 6).to_be_bytes().iter().chain(&code_point.to_be_bytes()).chain(data));
    }
    let length = frame.len() as u32;
    frame[..4].copy_from_slice(&length.to_be_bytes());
    frame
}

/// The length of the frame that starts so, if it is the reply that is due.
pub fn check_header(header: &[u8; HEADER], correlation: u32, function: u16) -> Result<usize, Failure> {
    if short(header, 6)? != DATABASE {
        return Err(damaged("it does not name the database server, so this may be another server's port"));
    }
    if (u32::from_be_bytes(array(header, 12)?), short(header, 18)?) != (correlation, function) {
        return Err(damaged("it answers another request"));
    }
    match length(header, 0)? {
        length @ HEADER..=MAX_FRAME => Ok(length),
        length => Err(damaged(format!("it has {length} bytes, and the limit is {} MiB", MAX_FRAME >> 20))),
    }
}

/// The answer to any request after the sign-on.
pub struct Reply {
    pub class: u16,
    pub code: i32,
    /// Varying columns take only the bytes that they use.
    pub has_packed_rows: bool,
    frame: Vec<u8>,
}

impl Reply {
    pub const FUNCTION: u16 = 0x2800;
    const PARAMETERS: usize = HEADER + 20;

    pub fn parse(mut frame: Vec<u8>) -> Result<Self, Failure> {
        let (class, code) = (short(&frame, 34)?, i32::from_be_bytes(array(&frame, 36)?));
        if frame[24] & 0x80 != 0 {
            let compressed = parameter(&frame[Self::PARAMETERS..], COMPRESSED)?;
            let compressed = compressed.ok_or_else(|| damaged("its compressed part is missing"))?;
            frame = expand(frame[..Self::PARAMETERS].to_vec(), length(compressed, 0)?, &compressed[4..])?;
        }
        Ok(Self { class, code, has_packed_rows: frame[21] & 1 != 0, frame })
    }

    /// `None` also if it is empty.
    pub fn parameter(&self, code_point: u16) -> Result<Option<&[u8]>, Failure> {
        Ok(parameter(&self.frame[Self::PARAMETERS..], code_point)?.filter(|data| !data.is_empty()))
    }

    /// Positive codes are warnings.
    pub fn is_error(&self) -> bool {
        self.class != 0 && self.code < 0
    }
}

/// After the escape byte comes either a second one, which stands for itself, or two bytes and how often they repeat.
fn expand(mut out: Vec<u8>, length: usize, mut rest: &[u8]) -> Result<Vec<u8>, Failure> {
    let end = out.len() + length;
    if end > MAX_FRAME {
        return Err(damaged(format!("it expands to {length} bytes, and the limit is {} MiB", MAX_FRAME >> 20)));
    }
    out.reserve(length);
    while !rest.is_empty() && out.len() < end {
        let used = match *rest {
            [ESCAPE, ESCAPE, ..] => {
                out.push(ESCAPE);
                2
            }
            [ESCAPE, ..] => {
                let (pair, start) = (array::<2>(rest, 1)?, out.len());
                out.resize(start + 2 * usize::from(short(rest, 3)?), 0);
                out[start..].as_chunks_mut().0.fill(pair);
                5
            }
            _ => {
                let plain = rest.iter().position(|&byte| byte == ESCAPE).unwrap_or(rest.len());
                out.extend_from_slice(&rest[..plain]);
                plain
            }
        };
        rest = &rest[used..];
    }
    if rest.is_empty() && out.len() == end { Ok(out) } else { Err(damaged("it does not expand to its stated length")) }
}
