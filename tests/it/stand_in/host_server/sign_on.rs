//! The exchange of seeds, and the substitute that proves a password at each level.

use des::Des;
use des::cipher::{BlockCipherEncrypt, KeyInit};
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha512};

use super::super::job::JOB;
use super::super::system::System;
use super::frame::{Request, finish, put_parameter};
use super::text::{padded, put_ebcdic, utf_16};

const NO_SUCH_PROFILE: u32 = 0x0002_0001;
const WRONG_PASSWORD: u32 = 0x0003_000B;
const SECURITY_ERROR: u32 = 0x0004_0000;
/// Substitutes are numbered, and a connection uses only the first.
const SEQUENCE: u64 = 1;
const PBKDF2_ROUNDS: u32 = 10_022;

#[derive(Default)]
pub struct SignOn {
    seeds: Option<Seeds>,
    pub is_accepted: bool,
}

struct Seeds {
    client: u64,
    server: u64,
}

impl SignOn {
    pub fn exchange_seeds(&mut self, request: &Request, system: &System) -> Option<Vec<u8>> {
        let client = u64::from_be_bytes(request.template.as_slice().try_into().ok()?);
        let seeds = self.seeds.insert(Seeds { client, server: system.seed.unwrap_or_else(|| fastrand::u64(..)) });
        let template = [&[0; 4][..], &seeds.server.to_be_bytes()].concat();
        Some(finish(request.reply(0xF001, [3, system.password_level], &template)))
    }

    pub fn start_job(&mut self, request: &Request, system: &mut System, fails: bool) -> Option<Vec<u8>> {
        let (seeds, user) = (self.seeds.take()?, system.user());
        let offered = (*request.template.first()?, request.parameter(0x1105)?.to_vec());
        let code = match system.sign_on_code {
            _ if fails => SECURITY_ERROR,
            Some(code) => code,
            None if request.parameter(0x1104)? != padded(user, 10) => NO_SUCH_PROFILE,
            None if Some(offered) == seeds.substitute(system.password_level, user, system.password()) => 0,
            None => WRONG_PASSWORD,
        };
        system.sign_ons += usize::from(!fails);
        self.is_accepted = code == 0;
        let mut reply = request.reply(0xF002, [2, 0], &code.to_be_bytes());
        put_parameter(&mut reply, 0x111F, |out| {
            out.extend([0; 4]);
            put_ebcdic(out, JOB);
        });
        Some(finish(reply))
    }
}

impl Seeds {
    /// With the number by which a request names its kind. `None` if the level has no such password.
    fn substitute(&self, level: u8, user: &str, password: &str) -> Option<(u8, Vec<u8>)> {
        let profile: Vec<_> = utf_16(&format!("{user:10}")).collect();
        let challenge =
            [&self.server.to_be_bytes()[..], &self.client.to_be_bytes(), &profile, &SEQUENCE.to_be_bytes()].concat();
        Some(match level {
            0 | 1 => (1, self.des_substitute(user, password)?.to_be_bytes().to_vec()),
            2 | 3 => {
                let password: Vec<_> = utf_16(password.trim_end_matches(['\0', ' ', '\u{3000}'])).collect();
                let token = Sha1::new().chain_update(&profile).chain_update(password).finalize();
                (3, Sha1::new().chain_update(token).chain_update(challenge).finalize().to_vec())
            }
            _ => {
                let units: Vec<_> = utf_16(password).collect();
                let ending = units[units.len().saturating_sub(8)..].iter().copied().chain(utf_16("    ")).take(8);
                let salt = Sha256::digest(profile.into_iter().chain(ending).collect::<Vec<_>>());
                let mut token = [0; 64];
                pbkdf2::pbkdf2_hmac::<Sha512>(password.as_bytes(), &salt, PBKDF2_ROUNDS, &mut token);
                (7, Sha512::new().chain_update(token).chain_update(challenge).finalize().to_vec())
            }
        })
    }

    /// The last block of five, chained as in CBC.
    fn des_substitute(&self, user: &str, password: &str) -> Option<u64> {
        let (token, [head, tail]) = (des_token(user, password)?, halves(user));
        let seed = self.server.wrapping_add(SEQUENCE);
        let blocks = [seed, self.client, head ^ seed, tail ^ seed, SEQUENCE];
        Some(blocks.into_iter().fold(0, |previous, block| encrypt(token, previous ^ block)))
    }
}

fn des_token(user: &str, password: &str) -> Option<u64> {
    let prefix = if password.starts_with(|first: char| first.is_ascii_digit()) { "Q" } else { "" };
    let password = Some(format!("{prefix}{}", password.to_ascii_uppercase())).filter(|text| text.len() <= 10)?;
    let [mut profile, tail] = halves(user);
    if user.len() > 8 {
        // The last two characters are spread over the top bits of the first eight.
        for index in 0..8 {
            profile ^= (tail >> (62 - 2 * index) & 3) << (62 - 8 * index);
        }
    }
    let keys = halves(&password).into_iter().take(if password.len() > 8 { 2 } else { 1 });
    Some(keys.fold(0, |token, key| token ^ encrypt((key ^ 0x5555_5555_5555_5555) << 1, profile)))
}

/// The first eight characters and the rest, each filled with blanks.
fn halves(text: &str) -> [u64; 2] {
    let bytes = padded(text, 16);
    [0, 8].map(|start| u64::from_be_bytes(*bytes[start..].first_chunk().unwrap()))
}

fn encrypt(key: u64, block: u64) -> u64 {
    let mut block = block.to_be_bytes().into();
    Des::new(&key.to_be_bytes().into()).encrypt_block(&mut block);
    u64::from_be_bytes(block.into())
}
