//! A stand-in for an IBM i with a Mapepire server: TLS on loopback, over a system that the test scripts.
//!
//! The library's unit tests compile it too, so it knows the journal writer only as `super::writer`.

mod protocol;
mod select;
mod system;
mod tables;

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
pub use system::{Fault, System};

pub const JOURNAL: &str = "JRNLIB/JRN";
/// The view that holds the result of the catalog query, whose joins the stand-in cannot do.
pub const CATALOG: &str = "CATALOG";
pub const USER: &str = "REPLICA";
pub const PASSWORD: &str = "s3cret pass";

/// The view that holds the result of the query of `map` that starts from this view of QSYS2.
pub fn result_of(view: &str) -> String {
    format!("{CATALOG}.{view}")
}

/// Stops when dropped.
pub struct StandIn {
    pub address: SocketAddr,
    /// The certificate's SHA-256, in hex.
    pub pin: String,
    folder: TempDir,
    system: Arc<Mutex<System>>,
    stopping: Arc<AtomicBool>,
    listener: Option<JoinHandle<()>>,
}

impl StandIn {
    pub fn start() -> Self {
        Self::with_certificate_for(&["127.0.0.1"])
    }

    /// Mapepire's own certificate has no names at all.
    pub fn with_certificate_for(names: &[&str]) -> Self {
        let names: Vec<_> = names.iter().map(|&name| name.to_owned()).collect();
        let rcgen::CertifiedKey { cert, signing_key } = rcgen::generate_simple_self_signed(names).unwrap();
        let key = PrivatePkcs8KeyDer::from(signing_key.serialize_der());
        #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but is the one provider built in")]
        let provider = rustls::crypto::ring::default_provider();
        let tls = ServerConfig::builder_with_provider(provider.into()).with_safe_default_protocol_versions().unwrap();
        let tls = tls.with_no_client_auth().with_single_cert(vec![cert.der().clone()], key.into());
        let socket = TcpListener::bind("127.0.0.1:0").unwrap();
        let mut stand_in = Self {
            address: socket.local_addr().unwrap(),
            pin: hex::encode(Sha256::digest(cert.der())),
            folder: tempfile::tempdir().unwrap(),
            system: Arc::default(),
            stopping: Arc::default(),
            listener: None,
        };
        std::fs::write(stand_in.ca_file(), cert.pem()).unwrap();
        let (system, stopping) = (stand_in.system.clone(), stand_in.stopping.clone());
        stand_in.listener = Some(thread::spawn(move || listen(&socket, &tls.unwrap().into(), &system, &stopping)));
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

fn listen(socket: &TcpListener, tls: &Arc<ServerConfig>, system: &Mutex<System>, stopping: &AtomicBool) {
    thread::scope(|scope| {
        let mut clients = Vec::new();
        for client in socket.incoming().flatten().take_while(|_| !stopping.load(Ordering::SeqCst)) {
            let client = Arc::new(client);
            clients.push(Arc::downgrade(&client));
            scope.spawn(move || protocol::serve(&client, tls.clone(), system));
        }
        for client in clients.iter().filter_map(|client| client.upgrade()) {
            client.shutdown(Shutdown::Both).ok();
        }
    });
}
