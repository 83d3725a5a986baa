//! A loopback port for a program that must be told its number before it starts.

use std::io;
use std::net::Ipv4Addr;

use tokio::net::TcpSocket;

/// Holds the port with a socket that never listens. Linux then gives it to nobody who asks for any free port, and still
/// lets a server bind it with `SO_REUSEADDR`, as often as that restarts.
pub struct ReservedPort {
    pub number: u16,
    _socket: Option<TcpSocket>,
}

impl ReservedPort {
    pub fn new() -> io::Result<Self> {
        let socket = TcpSocket::new_v4()?;
        socket.set_reuseaddr(true)?;
        socket.bind((Ipv4Addr::LOCALHOST, 0).into())?;
        // Other systems would keep the server out too.
        Ok(Self { number: socket.local_addr()?.port(), _socket: cfg!(target_os = "linux").then_some(socket) })
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_port_stays_taken_while_its_server_comes_and_goes() {
    let port = ReservedPort::new().unwrap();
    let address = std::net::SocketAddr::from((Ipv4Addr::LOCALHOST, port.number));
    drop(std::net::TcpListener::bind(address).unwrap());
    assert_eq!(TcpSocket::new_v4().unwrap().bind(address).unwrap_err().kind(), io::ErrorKind::AddrInUse);
}
