//! The database host server's side of one connection. It shares no code with the client, so that each checks the other.

mod compression;
mod cursor;
mod field;
mod frame;
mod greeter;
mod reply;
mod session;
mod sign_on;
mod text;

use std::io::{self, Write};
use std::sync::Mutex;

use super::fault::Fault;
use super::link::Link;
use super::select::Failure;
use super::system::System;
use frame::Request;
use session::Session;
use sign_on::SignOn;

/// Serves until the client leaves, is refused, or breaks the protocol.
pub fn serve(mut link: Link, system: &Mutex<System>) -> Option<()> {
    let system_if_up = || Some(system.lock().unwrap()).filter(|system| !system.database_is_down);
    drop(system_if_up()?);
    let (mut sign_on, mut session) = (SignOn::default(), Session::default());
    loop {
        let request = Request::read(&mut link)?;
        let mut system = system_if_up()?;
        let (mut failure, mut ends_early, mut damage) = (None, false, None);
        match description(&request).and_then(|text| system.fault_for(&text)) {
            None | Some(Fault::Rewrite(_) | Fault::Rows(_)) => {}
            Some(Fault::Hang) => {
                drop(system);
                return io::copy(&mut link, &mut io::sink()).ok().map(drop);
            }
            Some(Fault::Disconnect) => return None,
            Some(Fault::Fail(state, text)) => failure = Some(Failure::sql(state, text)),
            Some(Fault::EndEarly) => ends_early = true,
            Some(Fault::Damage(rewrite)) => damage = Some(rewrite),
        }
        let reply = match request.function {
            _ if request.server == frame::SIGN_ON_SERVER => Some(greeter::reply(&request, &system)?),
            frame::EXCHANGE_SEEDS => Some(sign_on.exchange_seeds(&request, &system)?),
            frame::START_JOB => Some(sign_on.start_job(&request, &mut system, failure.is_some())?),
            frame::END_JOB => return None,
            _ if !sign_on.is_accepted => return None,
            _ => session.reply(&request, &mut system, failure, ends_early),
        };
        let delay = system.delay;
        drop(system);
        let Some(mut reply) = reply else { continue };
        if let Some(damage) = damage {
            reply = damage(reply);
        }
        link.hold_back(delay);
        link.write_all(&reply).and_then(|()| link.flush()).ok()?;
        let is_cut = reply.first_chunk().is_none_or(|length| reply.len() < u32::from_be_bytes(*length) as usize);
        if is_cut || (request.function == frame::START_JOB && !sign_on.is_accepted) {
            return None;
        }
    }
}

/// What a fault is matched against. The words are Mapepire's, where it has such a request.
fn description(request: &Request) -> Option<String> {
    let word = match request.function {
        frame::START_JOB => "connect",
        frame::OPEN | frame::OPEN_AND_FETCH => "sqlopen",
        frame::FETCH => "sqlmore",
        frame::CLOSE => "sqlclose",
        frame::EXECUTE => "sqlexecute",
        frame::READ_LOB => "sqllob",
        frame::COMMIT => "commit",
        frame::ROLL_BACK => "rollback",
        _ => return request.sql(),
    };
    Some(word.to_owned())
}
