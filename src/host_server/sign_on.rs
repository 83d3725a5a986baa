//! Exchanges seeds, and starts the server's job under a profile.

use super::failure::Failure;
use super::frame::{HEADER, array, request};
use super::link::Link;
use super::password::{Seeds, ebcdic, substitute};

/// The client can do SHA-1 and SHA-512.
const KNOWS_ALL_LEVELS: u8 = 3;
const WANTS_JOB_NAME: u8 = 2;
const WANTS_REPLY: u8 = 1;

pub async fn sign_on(link: &mut Link, user: &str, password: &str, is_unanswered: &mut bool) -> Result<(), Failure> {
    let name = ebcdic(user).ok_or_else(|| Failure::Refused("no profile can have this name".to_owned()))?;
    // The server refuses zero, and the highest eighth.
    let client = (getrandom::u64().map_err(std::io::Error::other)? >> 1 | 1).to_be_bytes();
    let reply = link.exchange(request(KNOWS_ALL_LEVELS, 0, 0x7001, &client, &[]), 0xF001).await?;
    if let code @ 1.. = u32::from_be_bytes(array(&reply, HEADER)?) {
        return Err(Failure::Unavailable(format!("it takes no connection, with return code {code:08X}")));
    }
    let (scheme, proof) = substitute(reply[5], user, password, &Seeds { client, server: array(&reply, HEADER + 4)? })?;
    let start = request(WANTS_JOB_NAME, 0, 0x7002, &[scheme, WANTS_REPLY], &[(0x1105, &proof), (0x1104, &name)]);
    *is_unanswered = true;
    let code = array(&link.exchange(start, 0xF002).await?, HEADER)?;
    *is_unanswered = false;
    let cause = match u32::from_be_bytes(code) {
        0 => return Ok(()),
        code @ (0x0004_0002..=0x0004_0006 | 0x0004_000F) => {
            return Err(Failure::Unavailable(format!("it cannot start a job, with return code {code:08X}")));
        }
        0x0002_0001 => "there is no such profile",
        0x0002_0002 => "the profile is disabled",
        0x0003_000B => "the password is wrong",
        0x0003_000C => "the password is wrong, and the next wrong one disables the profile",
        0x0003_000D => "the password has expired",
        0x0003_0010 => "the profile's password is *NONE",
        0x0005_0001..=0x0005_0004 => "an exit program does not allow it",
        code => return Err(Failure::Refused(format!("return code {code:08X}"))),
    };
    Err(Failure::Refused(cause.to_owned()))
}
