use std::io::{Read, Write};
use std::net::TcpStream;

use super::{Background, Jrnsync, wait_until};

/// A running `sync`, and its metrics.
pub struct Sync {
    pub process: Background,
    pub address: String,
}

impl Sync {
    /// Starts the command on a free port.
    #[track_caller]
    pub fn start(command: Jrnsync) -> Self {
        let process = command.args(["--listen", "127.0.0.1:0"]).spawn();
        process.wait_for("/metrics");
        let log = process.stderr();
        let address = log.split_once("http://").and_then(|(_, rest)| rest.split_once('/')).unwrap().0.to_owned();
        Self { process, address }
    }

    /// The status code and the body.
    pub fn get(&self, path: &str) -> (u16, String) {
        http_get(&self.address, path).unwrap()
    }

    /// The sum of the series that have the name, less `jrnsync_`, and any labels given after it with blanks between.
    #[track_caller]
    pub fn metric(&self, selector: &str) -> f64 {
        let (text, mut words) = (self.get("/metrics").1, selector.split(' '));
        let name = format!("jrnsync_{}{{", words.next().unwrap());
        let series =
            text.lines().filter(|line| line.starts_with(&name) && words.clone().all(|label| line.contains(label)));
        series.map(|line| line.rsplit_once(' ').unwrap().1.parse::<f64>().unwrap()).sum()
    }

    #[track_caller]
    pub fn wait_for_metric(&self, selector: &str, value: f64) {
        self.wait_until(&format!("{selector} is {value}"), || self.metric(selector) == value);
    }

    #[track_caller]
    pub fn wait_until_ready(&self) {
        self.wait_until("sync is ready", || self.get("/readyz").0 == 200);
    }

    /// Shows the log if the condition never holds.
    #[track_caller]
    pub fn wait_until(&self, what: &str, condition: impl FnMut() -> bool) {
        struct Witness<'a>(&'a Background);
        impl Drop for Witness<'_> {
            fn drop(&mut self) {
                if std::thread::panicking() {
                    eprintln!("{}", self.0.stderr());
                }
            }
        }
        let _witness = Witness(&self.process);
        wait_until(what, condition);
    }
}

/// The status code and the body, or `None` if nothing answers.
pub fn http_get(address: &str, path: &str) -> Option<(u16, String)> {
    let (mut stream, mut reply) = (TcpStream::connect(address).ok()?, String::new());
    write!(stream, "GET {path} HTTP/1.0\r\n\r\n").ok()?;
    stream.read_to_string(&mut reply).ok()?;
    Some((reply.get(9..12)?.parse().ok()?, reply.split_once("\r\n\r\n")?.1.to_owned()))
}
