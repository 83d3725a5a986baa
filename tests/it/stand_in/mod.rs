//! A stand-in for an IBM i with a Mapepire server or a database host server: on loopback, over a system that the test scripts.
//!
//! The library's unit tests compile it too, so it knows the journal writer only as `super::writer`.
#![allow(dead_code, unused_imports, unused_macros, reason = "each crate that compiles it uses a part")]

mod datum;
mod expression;
mod fault;
mod host_server;
mod job;
mod library;
mod link;
mod mapepire;
mod ranges;
mod result;
mod select;
mod system;
mod tables;

use std::cell::Cell;
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, JoinHandle};

use rustls::ServerConfig;
use rustls::pki_types::PrivatePkcs8KeyDer;
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use super::writer;
pub use datum::Datum;
pub use fault::Fault;
pub use system::System;

pub const JOURNAL: &str = "JRNLIB/JRN";
/// The view that holds the result of the catalog query, whose joins the stand-in cannot do.
pub const CATALOG: &str = "CATALOG";
pub const USER: &str = "REPLICA";
pub const PASSWORD: &str = "s3cret pass";

/// The view that holds the result of the query of `map` that starts from this view of QSYS2.
pub fn result_of(view: &str) -> String {
    format!("{CATALOG}.{view}")
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Transport {
    #[default]
    Mapepire,
    HostServer,
}

thread_local! {
    static CHOSEN: Cell<Transport> = Cell::default();
}

/// Makes two tests of each function: one in which [`StandIn::start`] gives Mapepire, and one with a host server.
macro_rules! over_both {
    ($($name:ident),+ $(,)?) => {
        mod mapepire {
            $(#[test] fn $name() { super::StandIn::choose_host_server(false); super::$name() })+
        }
        mod host_server {
            $(#[test] fn $name() { super::StandIn::choose_host_server(true); super::$name() })+
        }
    };
    (async: $($name:ident),+ $(,)?) => {
        mod mapepire {
            $(#[tokio::test] async fn $name() { super::StandIn::choose_host_server(false); super::$name().await })+
        }
        mod host_server {
            $(#[tokio::test] async fn $name() { super::StandIn::choose_host_server(true); super::$name().await })+
        }
    };
}
pub(crate) use over_both;

/// Stops when dropped.
pub struct StandIn {
    pub transport: Transport,
    pub has_tls: bool,
    pub address: SocketAddr,
    /// The certificate's SHA-256, in hex.
    pub pin: String,
    folder: TempDir,
    system: Arc<Mutex<System>>,
    stopping: Arc<AtomicBool>,
    listener: Option<JoinHandle<()>>,
}

impl StandIn {
    /// For this thread.
    pub fn choose_host_server(is_chosen: bool) {
        CHOSEN.set(if is_chosen { Transport::HostServer } else { Transport::Mapepire });
    }

    /// Mapepire, unless [`over_both`] has chosen.
    pub fn start() -> Self {
        Self::over(CHOSEN.get())
    }

    pub fn over(transport: Transport) -> Self {
        Self::new(transport, true, &["127.0.0.1"])
    }

    /// A host server that has no certificate.
    pub fn without_tls() -> Self {
        Self::new(Transport::HostServer, false, &[])
    }

    /// Over the transport of [`Self::start`]. Mapepire's own certificate has no names at all.
    pub fn with_certificate_for(names: &[&str]) -> Self {
        Self::new(CHOSEN.get(), true, names)
    }

    fn new(transport: Transport, has_tls: bool, names: &[&str]) -> Self {
        let names: Vec<_> = names.iter().map(|&name| name.to_owned()).collect();
        let rcgen::CertifiedKey { cert, signing_key } = rcgen::generate_simple_self_signed(names).unwrap();
        let key = PrivatePkcs8KeyDer::from(signing_key.serialize_der());
        #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but is the one provider built in")]
        let provider = rustls::crypto::ring::default_provider();
        let tls = ServerConfig::builder_with_provider(provider.into()).with_safe_default_protocol_versions().unwrap();
        let tls = tls.with_no_client_auth().with_single_cert(vec![cert.der().clone()], key.into());
        let tls = has_tls.then(|| Arc::new(tls.unwrap()));
        let socket = TcpListener::bind("127.0.0.1:0").unwrap();
        let mut stand_in = Self {
            transport,
            has_tls,
            address: socket.local_addr().unwrap(),
            pin: hex::encode(Sha256::digest(cert.der())),
            folder: tempfile::tempdir().unwrap(),
            system: Arc::new(Mutex::new(System::new(transport))),
            stopping: Arc::default(),
            listener: None,
        };
        std::fs::write(stand_in.ca_file(), cert.pem()).unwrap();
        let (system, stopping) = (stand_in.system.clone(), stand_in.stopping.clone());
        stand_in.listener = Some(thread::spawn(move || listen(&socket, transport, tls.as_ref(), &system, &stopping)));
        stand_in
    }

    pub fn ca_file(&self) -> PathBuf {
        self.folder.path().join("ca.pem")
    }

    /// No request is answered while the guard is held.
    pub fn system(&self) -> MutexGuard<'_, System> {
        self.system.lock().unwrap()
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        self.stopping.store(true, Ordering::SeqCst);
        if TcpStream::connect(self.address).is_ok() {
            self.listener.take().map(JoinHandle::join);
        }
    }
}

fn listen(
    socket: &TcpListener,
    transport: Transport,
    tls: Option<&Arc<ServerConfig>>,
    system: &Mutex<System>,
    stopping: &AtomicBool,
) {
    thread::scope(|scope| {
        let mut clients = Vec::new();
        for client in socket.incoming().flatten().take_while(|_| !stopping.load(Ordering::SeqCst)) {
            let client = Arc::new(client);
            clients.push(Arc::downgrade(&client));
            let serve = match transport {
                Transport::Mapepire => mapepire::serve,
                Transport::HostServer => host_server::serve,
            };
            scope.spawn(move || serve(link::Link::new(client, tls.cloned())?, system));
        }
        for client in clients.iter().filter_map(|client| client.upgrade()) {
            client.shutdown(Shutdown::Both).ok();
        }
    });
}
