//! The substitute that proves a password without sending it. Its form follows the system value QPWDLVL.

use des::Des;
use des::cipher::{BlockCipherEncrypt, KeyInit};
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha512};

use super::failure::{Failure, damaged};
use crate::schema::CodePage;

const WIDTH: usize = 10;
const BLANK: u8 = 0x40;
const PBKDF2_ROUNDS: u32 = 10_022;
/// A connection proves its password once.
const SEQUENCE: u64 = 1;

pub struct Seeds {
    pub client: [u8; 8],
    pub server: [u8; 8],
}

/// A profile's name or a short password, in upper case and padded. Only the byte of a national character counts.
fn normal(text: &str) -> String {
    let invariant = |letter| match letter {
        '£' | 'Ä' | 'Æ' | 'Ñ' => '#',
        '¥' | 'Å' | 'İ' => '$',
        '§' | 'Ð' | 'Ö' | 'Ø' | 'à' | 'Ş' => '@',
        other => char::to_ascii_uppercase(&other),
    };
    format!("{:WIDTH$}", text.chars().map(invariant).collect::<String>())
}

pub fn ebcdic(text: &str) -> Option<[u8; WIDTH]> {
    CodePage::get(37)?.encode(&normal(text)).filter(|_| normal(text).is_ascii())?.try_into().ok()
}

pub fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_be_bytes).collect()
}

/// The number of its scheme, and the substitute.
pub fn substitute(level: u8, user: &str, password: &str, seeds: &Seeds) -> Result<(u8, Vec<u8>), Failure> {
    let name = utf16(&normal(user));
    let after = |token: &[u8]| [token, &seeds.server, &seeds.client, &name, &SEQUENCE.to_be_bytes()].concat();
    Ok(match level {
        0 | 1 => {
            // A password follows the rules of a name there, so one that starts with a digit is stored with a Q.
            let start = if password.starts_with(|letter: char| letter.is_ascii_digit()) { "Q" } else { "" };
            let unfit =
                format!("at QPWDLVL {level}, a password has at most {WIDTH} plain characters, so it was not sent");
            let (user, password) =
                ebcdic(user).zip(ebcdic(&format!("{start}{password}"))).ok_or(Failure::Refused(unfit))?;
            (1, with_des(user, password, seeds).to_be_bytes().to_vec())
        }
        2 | 3 => {
            let token = Sha1::digest([name.clone(), utf16(password.trim_end_matches([' ', '\u{3000}']))].concat());
            (3, Sha1::digest(after(&token)).to_vec())
        }
        4 => {
            let whole = utf16(password);
            let mut salt = [&name, &whole[whole.len().saturating_sub(8)..], &utf16("    ")].concat();
            salt.truncate(2 * (WIDTH + 4));
            let mut token = [0; 64];
            pbkdf2::pbkdf2_hmac::<Sha512>(password.as_bytes(), &Sha256::digest(salt), PBKDF2_ROUNDS, &mut token);
            (7, Sha512::digest(after(&token)).to_vec())
        }
        _ => return Err(damaged(format!("it asks for password level {level}, and only 0 to 4 are known"))),
    })
}

/// As in RFC 4777, section 5.1.
fn with_des(user: [u8; WIDTH], password: [u8; WIDTH], seeds: &Seeds) -> u64 {
    let encrypt = |key: u64, block: u64| {
        let mut block = block.to_be_bytes().into();
        Des::new(&key.to_be_bytes().into()).encrypt_block(&mut block);
        u64::from_be_bytes(block.into())
    };
    let halves = |text: [u8; WIDTH]| {
        [0, 8].map(|start| u64::from_be_bytes(std::array::from_fn(|place| *text.get(start + place).unwrap_or(&BLANK))))
    };
    let (names, mut folded) = (halves(user), halves(user)[0]);
    if user[8] != BLANK {
        // Two bits of the last two characters go to the top of each byte.
        let tail = u64::from(u16::from_be_bytes([user[8], user[9]]));
        folded ^= (0..8).map(|place| ((tail >> (2 * place)) & 3) << (8 * place + 6)).sum::<u64>();
    }
    let [first, second] = halves(password).map(|half| encrypt((half ^ 0x5555_5555_5555_5555) << 1, folded));
    let token = if password[8] == BLANK { first } else { first ^ second };
    let server = u64::from_be_bytes(seeds.server).wrapping_add(SEQUENCE);
    let blocks = [server, u64::from_be_bytes(seeds.client), names[0] ^ server, names[1] ^ server, SEQUENCE];
    blocks.into_iter().fold(0, |chained, block| encrypt(token, chained ^ block))
}
