//! Where the host is, and who signs on.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use tokio_tungstenite::tungstenite::http::uri::{Authority, Uri};

use super::tls::Trust;
use crate::error::{Error, Result};
use crate::name::{Name, ObjectName};

const MAPEPIRE_PORT: u16 = 8076;

pub struct Login {
    pub address: Address,
    pub user: Name,
    pub password: Password,
    pub trust: Trust,
    /// The deadline for connecting, and for each reply.
    pub timeout: Duration,
    /// Tables whose row permissions and column masks hide nothing from the user.
    pub rcac_exempt: Vec<ObjectName>,
}

impl Login {
    pub(super) fn basic(&self) -> String {
        format!("Basic {}", BASE64_STANDARD.encode(format!("{}:{}", self.user, self.password.0)))
    }
}

/// `HOST` or `HOST:PORT`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    host: String,
    port: u16,
}

impl Address {
    pub(super) fn uri(&self) -> Result<Uri> {
        format!("wss://{self}/db/").parse().map_err(|error| Error::usage(format!("--host: {error}")))
    }
}

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let authority = text.trim().parse::<Authority>().ok().filter(|_| !text.contains('@'));
        let address = authority.filter(|authority| !authority.host().is_empty()).and_then(|authority| {
            let port = if authority.as_str() == authority.host() { MAPEPIRE_PORT } else { authority.port_u16()? };
            Some(Self { host: authority.host().to_owned(), port })
        });
        address.ok_or_else(|| "write the host as NAME or NAME:PORT, with no scheme, user or path".to_owned())
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

/// Has neither `Debug` nor `Display`, so that it cannot reach a message.
pub struct Password(String);

impl Password {
    /// Refuses what Mapepire cannot pass on, before it costs a sign-on attempt.
    pub fn new(text: &str) -> Result<Self> {
        if text.is_empty() {
            Err(Error::usage("the password is empty"))
        } else if text.contains(char::is_control) {
            Err(Error::usage("the password must be one line of text"))
        } else if text.contains([':', ';']) {
            Err(Error::usage("Mapepire cannot take a password with a colon or a semicolon; change the password"))
        } else {
            Ok(Self(text.to_owned()))
        }
    }

    pub(super) fn hide_in(&self, text: &str) -> String {
        text.replace(&self.0, "***")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_a_host_and_an_optional_port() {
        for (text, read) in [("ibmi.test", "ibmi.test:8076"), ("ibmi:9", "ibmi:9"), ("[::1]", "[::1]:8076")] {
            assert_eq!(text.parse::<Address>().unwrap().to_string(), read);
        }
        for text in ["", ":9", "wss://ibmi", "ibmi/db", "ann@ibmi", "ibmi:port", "ibmi:70000"] {
            assert!(text.parse::<Address>().is_err(), "{text}");
        }
    }
}
