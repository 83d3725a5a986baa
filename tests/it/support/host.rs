use super::Jrnsync;
use crate::stand_in::{PASSWORD, StandIn, USER};

impl StandIn {
    /// The command, with what it takes to sign on here.
    pub fn used_by(&self, command: Jrnsync) -> Jrnsync {
        command
            .args(["--host", &self.address.to_string(), "--user", USER, "--pin", &self.pin])
            .env("JRNSYNC_PASSWORD", PASSWORD)
    }
}
