//! A client's connection, with or without TLS, which knows when each request arrived.

use std::io::{self, Cursor, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use rustls::{ServerConfig, ServerConnection, Stream};

pub struct Link {
    tls: Option<ServerConnection>,
    wire: Wire,
}

/// A thread of its own reads ahead, so a request's time runs while earlier ones are answered.
struct Wire {
    socket: Arc<TcpStream>,
    chunks: mpsc::Receiver<(Instant, Vec<u8>)>,
    chunk: Cursor<Vec<u8>>,
    arrived: Instant,
}

impl Link {
    pub fn new(socket: Arc<TcpStream>, tls: Option<Arc<ServerConfig>>) -> Option<Self> {
        socket.set_nodelay(true).ok()?;
        let tls = tls.map(ServerConnection::new).transpose().ok()?;
        let ((sender, chunks), reader) = (mpsc::channel(), socket.clone());
        thread::spawn(move || {
            let mut buffer = vec![0; 1 << 16];
            while let Ok(count @ 1..) = (&*reader).read(&mut buffer)
                && sender.send((Instant::now(), buffer[..count].to_vec())).is_ok()
            {}
        });
        Some(Self { tls, wire: Wire { socket, chunks, chunk: Cursor::default(), arrived: Instant::now() } })
    }

    /// Waits until the request that was read last is this old.
    pub fn hold_back(&self, delay: Duration) {
        thread::sleep(delay.saturating_sub(self.wire.arrived.elapsed()));
    }
}

impl Read for Link {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match &mut self.tls {
            Some(tls) => Stream::new(tls, &mut self.wire).read(buffer),
            None => self.wire.read(buffer),
        }
    }
}

impl Write for Link {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.tls {
            Some(tls) => Stream::new(tls, &mut self.wire).write(bytes),
            None => self.wire.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.tls.as_mut().map_or(Ok(()), |tls| Stream::new(tls, &mut self.wire).flush())
    }
}

impl Read for Wire {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.chunk.position() == self.chunk.get_ref().len() as u64 {
            let Ok((arrived, chunk)) = self.chunks.recv() else { return Ok(0) };
            (self.arrived, self.chunk) = (arrived, Cursor::new(chunk));
        }
        self.chunk.read(buffer)
    }
}

impl Write for Wire {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        (&*self.socket).write(bytes)
    }

    fn write_vectored(&mut self, slices: &[io::IoSlice]) -> io::Result<usize> {
        (&*self.socket).write_vectored(slices)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Wire {
    fn drop(&mut self) {
        self.socket.shutdown(Shutdown::Both).ok();
    }
}
