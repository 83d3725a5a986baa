//! The sign-on server, on the database's port, since JTOpen 9.4 cannot do without one.
//!
//! It lets anyone in, so that it is the database server that judges a password.

use super::super::system::System;
use super::frame::{Request, finish, put_parameter, put_u16, put_u32};
use super::text::EBCDIC;

const EXCHANGE_ATTRIBUTES: u16 = 0x7003;
const SIGN_ON: u16 = 0x7004;
const RELEASE: [u8; 4] = [0, 7, 5, 0];

/// `None` ends the connection.
pub fn reply(request: &Request, system: &System) -> Option<Vec<u8>> {
    let mut reply = request.reply(request.function | 0x8000, [0, 0], &[0; 4]);
    match request.function {
        EXCHANGE_ATTRIBUTES => {
            put_parameter(&mut reply, 0x1101, |out| out.extend(RELEASE));
            // The level of the protocol, a seed, and the level of passwords.
            put_parameter(&mut reply, 0x1102, |out| put_u16(out, 2));
            put_parameter(&mut reply, 0x1103, |out| out.extend([1; 8]));
            put_parameter(&mut reply, 0x1119, |out| out.push(system.password_level));
        }
        SIGN_ON => put_parameter(&mut reply, 0x1114, |out| put_u32(out, EBCDIC.into())),
        _ => return None,
    }
    Some(finish(reply))
}
