use super::Jrnsync;
use crate::stand_in::{PASSWORD, StandIn, Transport, USER};

impl StandIn {
    /// The command, with what it takes to sign on here.
    pub fn used_by(&self, command: Jrnsync) -> Jrnsync {
        let option = if self.transport == Transport::HostServer { "--system" } else { "--host" };
        let command = command.args([option, &self.address.to_string(), "--user", USER]);
        let command = if self.has_tls { command.args(["--pin", &self.pin]) } else { command.args(["--no-tls"]) };
        command.env("JRNSYNC_PASSWORD", PASSWORD)
    }
}
