//! Run-length compression: an escape starts a pair of bytes and its count, or stands doubled for itself.

const ESCAPE: u8 = 0x1B;
/// Fewer pairs are no longer than the record that would repeat them.
const LEAST_PAIRS: usize = 3;

pub fn compress(bytes: &[u8], out: &mut Vec<u8>) {
    let (mut written, mut at) = (0, 0);
    while at < bytes.len() {
        match bytes[at..] {
            [ESCAPE, ..] => {
                at += 1;
                out.extend_from_slice(&bytes[written..at]);
                out.push(ESCAPE);
                written = at;
            }
            [a, b, c, d, e, f, ..] if [a, b, a, b] == [c, d, e, f] => {
                let more = bytes[at..].as_chunks().0.iter().take(u16::MAX.into()).skip(LEAST_PAIRS);
                let pairs = LEAST_PAIRS + more.take_while(|&&pair| pair == [a, b]).count();
                out.extend_from_slice(&bytes[written..at]);
                out.extend([ESCAPE, a, b]);
                out.extend((pairs as u16).to_be_bytes());
                at += 2 * pairs;
                written = at;
            }
            _ => at += 1,
        }
    }
    out.extend_from_slice(&bytes[written..]);
}

pub fn expand(mut bytes: &[u8]) -> Option<Vec<u8>> {
    let mut out = Vec::new();
    loop {
        let used = match *bytes {
            [] => return Some(out),
            [ESCAPE, ESCAPE, ..] => {
                out.push(ESCAPE);
                2
            }
            [ESCAPE, a, b, high, low, ..] => {
                out.extend([a, b].repeat(u16::from_be_bytes([high, low]).into()));
                5
            }
            [ESCAPE, ..] => return None,
            [byte, ..] => {
                out.push(byte);
                1
            }
        };
        bytes = &bytes[used..];
    }
}
