//! Hands PostgreSQL's sessions on from one command to the next, as PgBouncer does in session mode. A new session spends
//! most of a short command's time filling its caches.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex};

const TERMINATE: &[u8] = b"X\0\0\0\x04";
/// The last query is empty, so that its answer shows where the others' end.
const RESET: &[u8] = b"Q\0\0\0\x0dROLLBACK\0Q\0\0\0\x10DISCARD ALL\0Q\0\0\0\x05\0";
const RESET_DONE: &[u8] = b"I\0\0\0\x04Z\0\0\0\x05I";
const READY: &[u8] = b"Z\0\0\0\x05I";

/// For one role and one database, without TLS. It lasts as long as the process.
pub struct Pool {
    pub port: u16,
    server_port: u16,
    sessions: Mutex<Sessions>,
    returned: Condvar,
}

#[derive(Default)]
struct Sessions {
    idle: Vec<Session>,
    busy: usize,
}

struct Session {
    server: TcpStream,
    /// The server's answer to the start-up message.
    greeting: Vec<u8>,
}

impl Pool {
    pub fn to(server_port: u16) -> Arc<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (port, sessions, returned) = (listener.local_addr().unwrap().port(), Mutex::default(), Condvar::new());
        let pool = Arc::new(Self { port, server_port, sessions, returned });
        let shared = pool.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let pool = shared.clone();
                std::thread::spawn(move || pool.serve(&client));
            }
        });
        pool
    }

    /// Until then, a command that has ended may still hold its locks.
    pub fn wait_until_idle(&self) {
        drop(self.returned.wait_while(self.sessions.lock().unwrap(), |sessions| sessions.busy > 0));
    }

    fn serve(&self, client: &TcpStream) {
        let mut sessions = self.sessions.lock().unwrap();
        sessions.busy += 1;
        let idle = sessions.idle.pop();
        drop(sessions);

        let served = self.relay(client, idle);
        let mut sessions = self.sessions.lock().unwrap();
        sessions.busy -= 1;
        sessions.idle.extend(served);
        self.returned.notify_all();
    }

    fn relay(&self, mut client: &TcpStream, idle: Option<Session>) -> io::Result<Session> {
        client.set_nodelay(true)?;
        let mut startup = [0; 1024];
        let length = client.read(&mut startup)?;
        let session = idle.map_or_else(|| self.connect(&startup[..length]), Ok)?;
        _ = client.write_all(&session.greeting);

        let mut server = &session.server;
        std::thread::scope(|scope| {
            scope.spawn(move || {
                _ = read_until(client, TERMINATE, |bytes| _ = server.write_all(bytes));
                _ = server.write_all(RESET);
            });
            let reset = read_until(server, RESET_DONE, |bytes| _ = client.write_all(bytes));
            _ = client.shutdown(Shutdown::Both);
            reset
        })?;
        Ok(session)
    }

    fn connect(&self, startup: &[u8]) -> io::Result<Session> {
        let (mut server, mut greeting) = (TcpStream::connect(("127.0.0.1", self.server_port))?, Vec::new());
        server.set_nodelay(true)?;
        server.write_all(startup)?;
        read_until(&server, READY, |bytes| greeting.extend(bytes))?;
        greeting.extend(READY);
        Ok(Session { server, greeting })
    }
}

/// Hands over all that comes before `end`, which is written at once and is the last thing that is sent.
fn read_until(mut stream: &TcpStream, end: &[u8], mut take: impl FnMut(&[u8])) -> io::Result<()> {
    let mut buffer = [0; 1 << 16];
    while let count @ 1.. = stream.read(&mut buffer)? {
        match buffer[..count].strip_suffix(end) {
            Some(rest) => {
                take(rest);
                return Ok(());
            }
            None => take(&buffer[..count]),
        }
    }
    Err(io::ErrorKind::UnexpectedEof.into())
}
