use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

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
}

#[derive(Default)]
struct Link {
    opened: AtomicUsize,
    /// Connections with a lower number pass nothing on, and stay open.
    hung_below: AtomicUsize,
    trap: Mutex<Option<(Cut, Vec<u8>)>>,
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

    /// The connections that are open now fall silent for good. New ones work.
    pub fn hang(&self) {
        self.link.hung_below.store(self.link.opened.load(Ordering::SeqCst), Ordering::SeqCst);
    }

    /// Breaks, once, the next connection that sends this text.
    pub fn cut(&self, cut: Cut, text: &str) {
        *self.link.trap.lock().unwrap() = Some((cut, text.into()));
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
            let springs =
                |(_, text): &mut (Cut, Vec<u8>)| outward && bytes.windows(text.len()).any(|part| part == text);
            let cut = self.trap.lock().unwrap().take_if(springs).map(|(cut, _)| cut);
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

impl Drop for Proxy {
    fn drop(&mut self) {
        self.link.stopping.store(true, Ordering::SeqCst);
        _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}
