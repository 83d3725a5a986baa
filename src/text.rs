//! The bytes of a text file as UTF-8. Every file that a person may have saved is read through this.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

/// What to tell of a file in which no known word can be found.
pub const ENCODING_ADVICE: &str = "Text must be UTF-8 (CCSID 1208), or UTF-16 with a byte order mark; the usual cause \
                                   of unreadable text is that it is still in EBCDIC";

/// Older transfer programs end a file with it.
pub const END_OF_FILE_MARK: u8 = 0x1A;

/// Decodes UTF-16 that has a byte order mark. Other bytes pass unchecked, so that the caller can name a bad one's place.
pub fn reader(bytes: impl Read) -> impl Read {
    WithoutEndMark(BufReader::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)))
}

/// As [`reader`], of a file that is in memory.
pub fn decode(bytes: &[u8]) -> Vec<u8> {
    let mut text = Vec::with_capacity(bytes.len());
    // Reading from memory cannot fail.
    _ = reader(bytes).read_to_end(&mut text);
    text
}

struct WithoutEndMark<R>(R);

impl<R: BufRead> Read for WithoutEndMark<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        let is_mark = buffer[..count].ends_with(&[END_OF_FILE_MARK]) && self.0.fill_buf()?.is_empty();
        Ok(count - usize::from(is_mark))
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;

    /// The text with each byte order mark, and with an end-of-file mark.
    pub fn as_saved(text: &str) -> [Vec<u8>; 5] {
        let utf16 = |end, bytes: fn(u16) -> _| format!("\u{FEFF}{text}{end}").encode_utf16().flat_map(bytes).collect();
        [
            format!("\u{FEFF}{text}").into(),
            format!("{text}\u{1A}").into(),
            utf16("", u16::to_le_bytes),
            utf16("", u16::to_be_bytes),
            utf16("\u{1A}", u16::to_le_bytes),
        ]
    }

    #[test]
    fn only_the_marks_at_the_ends_are_dropped() {
        for text in ["", "é\u{1A}𝄞\u{FEFF}\r\n", &"\u{1A}".repeat(50_000).replace("\u{1A}\u{1A}", "\u{1A}é")] {
            as_saved(text).iter().for_each(|saved| assert!(decode(saved) == text.as_bytes()));
        }
        assert_eq!(decode(b"\xEF\xBB\xBFM\xFCller"), b"M\xFCller");
    }
}
