//! Null indicators that come as text, from an export or a live host.

/// Reads digits or, where a driver takes the column for bytes, those digits' EBCDIC in hex. False if it is neither.
pub fn read_indicators(text: &[u8], indicators: &mut Vec<u8>) -> bool {
    let valid = |indicators: &[u8]| indicators.iter().all(|indicator| b"019".contains(indicator));
    if valid(text) {
        text.clone_into(indicators);
        return true;
    }
    if super::export::hex(text, indicators).is_err() {
        return false;
    }
    indicators.truncate(indicators.iter().rposition(|&byte| byte != 0x40).map_or(0, |last| last + 1));
    indicators.iter_mut().for_each(|byte| *byte ^= 0xC0);
    valid(indicators)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn null_indicators_are_read_as_digits_or_as_hex() {
        let mut found = Vec::new();
        for (text, digits) in [("019", "019"), ("F0F1F9", "019"), ("f1f04040", "10"), ("4040", ""), ("", "")] {
            assert!(read_indicators(text.as_bytes(), &mut found));
            assert_eq!(found, digits.as_bytes());
        }
        assert!(!read_indicators(b"0 1", &mut found) && !read_indicators(b"F2", &mut found));
    }
}
