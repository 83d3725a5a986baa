use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::Replica;

/// A link to a server on loopback that can fail in the ways that networks do.
pub struct Proxy {
    pub port: u16,
    link: Arc<Link>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Cut {
    /// The server never gets the message.
    Before,
    /// The server gets it, and its answer is lost.
    After,
    /// The server gets it once the link is resumed.
    Pause,
}

struct Trap {
    cut: Cut,
    text: Vec<u8>,
    /// How many messages with the text it still lets pass.
    spared: usize,
}

#[derive(Default)]
struct Link {
    opened: AtomicUsize,
    /// Connections with a lower number pass nothing on, and stay open.
    hung_below: AtomicUsize,
    trap: Mutex<Option<Trap>>,
    resumed: AtomicBool,
    stopping: AtomicBool,
}

impl Proxy {
    pub fn to(server_port: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self { port: listener.local_addr().unwrap().port(), link: Arc::default() };
        let link = proxy.link.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !link.stopping.load(Ordering::SeqCst)) {
                let Ok(server) = TcpStream::connect(("127.0.0.1", server_port)) else { continue };
                let (number, deaf) = (link.opened.fetch_add(1, Ordering::SeqCst), Arc::new(AtomicBool::new(false)));
                for (from, to, outward) in [(&client, &server, true), (&server, &client, false)] {
                    let (from, to, link, deaf) =
                        (from.try_clone().unwrap(), to.try_clone().unwrap(), link.clone(), deaf.clone());
                    to.set_nodelay(true).unwrap();
                    std::thread::spawn(move || link.carry(number, from, to, outward, &deaf));
                }
            }
        });
        proxy
    }

    /// A link that holds back the commit after so many, so that a run cannot end before it is killed.
    pub fn pausing_after(commits: usize, replica: &Replica) -> Self {
        let proxy = Self::to(replica.server.port());
        proxy.cut_later(Cut::Pause, "COMMIT", commits);
        proxy
    }

    /// The replica's URL, by way of this link.
    pub fn url(&self, replica: &Replica) -> String {
        replica.url().replace(&format!(":{}/", replica.server.port()), &format!(":{}/", self.port))
    }

    /// The connections that are open now fall silent for good. New ones work.
    pub fn hang(&self) {
        self.link.hung_below.store(self.link.opened.load(Ordering::SeqCst), Ordering::SeqCst);
    }

    /// Breaks, once, the next connection that sends this text.
    pub fn cut(&self, cut: Cut, text: &str) {
        self.cut_later(cut, text, 0);
    }

    /// Lets so many messages with the text pass first. Every message has the empty text.
    pub fn cut_later(&self, cut: Cut, text: &str, spared: usize) {
        *self.link.trap.lock().unwrap() = Some(Trap { cut, text: text.into(), spared });
    }

    pub fn resume(&self) {
        self.link.resumed.store(true, Ordering::SeqCst);
    }

    pub fn has_cut(&self) -> bool {
        self.link.trap.lock().unwrap().is_none()
    }
}

impl Link {
    fn carry(&self, number: usize, mut from: TcpStream, mut to: TcpStream, outward: bool, deaf: &AtomicBool) {
        let (mut buffer, is_hung) = (vec![0; 1 << 16], || number < self.hung_below.load(Ordering::SeqCst));
        while let Ok(count @ 1..) = from.read(&mut buffer) {
            let bytes = &buffer[..count];
            if is_hung() || (!outward && deaf.load(Ordering::SeqCst)) {
                continue;
            }
            let mut cut = self.trap.lock().unwrap().take_if(|trap| outward && trap.springs(bytes)).map(|trap| trap.cut);
            if cut.take_if(|cut| *cut == Cut::Pause).is_some() {
                while !self.resumed.load(Ordering::SeqCst) {
                    std::thread::sleep(Duration::from_micros(200));
                }
            }
            deaf.fetch_or(cut.is_some(), Ordering::SeqCst);
            if cut == Some(Cut::Before) || to.write_all(bytes).is_err() || cut.is_some() {
                break;
            }
        }
        if !is_hung() {
            _ = to.shutdown(Shutdown::Write);
        }
    }
}

impl Trap {
    fn springs(&mut self, message: &[u8]) -> bool {
        let matches = self.text.is_empty() || message.windows(self.text.len()).any(|part| part == self.text);
        matches && self.spared.checked_sub(1).map(|left| self.spared = left).is_none()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.resume();
        self.link.stopping.store(true, Ordering::SeqCst);
        _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}
