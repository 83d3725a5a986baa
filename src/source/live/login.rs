//! Where the host is, and who signs on.

use std::str::FromStr;
use std::time::Duration;

use tokio_tungstenite::tungstenite::http::uri::Authority;

use super::mapepire;
use super::tls::Trust;
use crate::error::{Error, Result};
use crate::host_server;
use crate::name::{Name, ObjectName};

pub struct Login {
    pub server: Server,
    pub address: Address,
    pub user: Name,
    pub password: Password,
    /// `None` for no TLS.
    pub trust: Option<Trust>,
    /// The deadline for connecting, and for each reply.
    pub timeout: Duration,
    /// Tables whose row permissions and column masks hide nothing from the user.
    pub rcac_exempt: Vec<ObjectName>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Server {
    /// The database host server.
    Database,
    Mapepire,
}

impl Login {
    pub(super) fn port(&self) -> u16 {
        self.address.port.unwrap_or(match (self.server, &self.trust) {
            (Server::Mapepire, _) => mapepire::PORT,
            (Server::Database, Some(_)) => host_server::TLS_PORT,
            (Server::Database, None) => host_server::PORT,
        })
    }

    pub(super) fn place(&self) -> String {
        format!("{}:{}", self.address.host, self.port())
    }
}

/// `HOST` or `HOST:PORT`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    host: String,
    port: Option<u16>,
}

impl Address {
    /// Without the brackets of an IPv6 address.
    pub(super) fn name(&self) -> &str {
        self.host.trim_matches(['[', ']'])
    }
}

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let authority = text.trim().parse::<Authority>().ok().filter(|_| !text.contains('@'));
        let address = authority.filter(|authority| !authority.host().is_empty()).and_then(|authority| {
            let port = if authority.as_str() == authority.host() { None } else { Some(authority.port_u16()?) };
            Some(Self { host: authority.host().to_owned(), port })
        });
        address.ok_or_else(|| "write the host as NAME or NAME:PORT, with no scheme, user or path".to_owned())
    }
}

/// Has neither `Debug` nor `Display`, so that it cannot reach a message.
pub struct Password(String);

impl Password {
    /// Refuses what cannot be passed on, before it costs a sign-on attempt.
    pub fn new(text: &str, server: Server) -> Result<Self> {
        if text.is_empty() {
            Err(Error::usage("the password is empty"))
        } else if text.contains(char::is_control) {
            Err(Error::usage("the password must be one line of text"))
        } else if server == Server::Mapepire && text.contains([':', ';']) {
            Err(Error::usage("Mapepire cannot take a password with a colon or a semicolon; change it, or use --system"))
        } else {
            Ok(Self(text.to_owned()))
        }
    }

    /// Only for a sign-on.
    pub(super) fn reveal(&self) -> &str {
        &self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_a_host_and_an_optional_port() {
        let place = |text: &str, server, trust| {
            let (address, password) = (text.parse().unwrap(), Password::new("x", server).unwrap());
            let (user, timeout, rcac_exempt) = Default::default();
            Login { server, address, user, password, trust, timeout, rcac_exempt }.place()
        };
        for (text, read) in [("ibmi.test", "ibmi.test:8076"), ("ibmi:9", "ibmi:9"), ("[::1]", "[::1]:8076")] {
            assert_eq!(place(text, Server::Mapepire, Some(Trust::SystemRoots)), read);
        }
        assert_eq!(place("ibmi", Server::Database, Some(Trust::SystemRoots)), "ibmi:9471");
        assert_eq!(place("ibmi", Server::Database, None), "ibmi:8471");
        for text in ["", ":9", "wss://ibmi", "ibmi/db", "ann@ibmi", "ibmi:port", "ibmi:70000"] {
            assert!(text.parse::<Address>().is_err(), "{text}");
        }
    }
}
