//! Against real servers.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

use super::Target;
use crate::demo::{Server, ServerOptions, test_database};
use crate::error::ErrorKind;

const ACCESS: &str = "
local     all me       trust
host      all postgres 127.0.0.1/32 trust
hostssl   all secure   127.0.0.1/32 trust
hostnossl all plain    127.0.0.1/32 trust
hostssl   all holder   127.0.0.1/32 cert
host      all me       127.0.0.1/32 scram-sha-256";

const ENCRYPTED: &str = "SELECT ssl::text FROM pg_stat_ssl WHERE pid = pg_backend_pid()";

/// A server with TLS for the name db.test, a Unix socket, and a user for each way in.
static GUARDED: LazyLock<Server> = LazyLock::new(|| {
    let server = Server::launch(&ServerOptions::default()).unwrap();
    let authority = |name: &str| CertifiedIssuer::self_signed(subject(name, &[], true), key()).unwrap();
    let (trusted, other) = (authority("trusted"), authority("other"));
    write(&server, "ca.crt", &trusted.pem());
    write(&server, "other.crt", &other.pem());
    for (file, subject) in
        [("server", subject("ignored.test", &["db.test"], false)), ("holder", subject("holder", &[], false))]
    {
        let key = key();
        write(&server, &format!("{file}.crt"), &subject.signed_by(&key, &trusted).unwrap().pem());
        write(&server, &format!("{file}.key"), &key.serialize_pem());
    }
    write(&server, "pg_hba.conf", ACCESS);
    let set_up = format!(
        "CREATE USER secure; CREATE USER plain; CREATE USER holder;
         SET password_encryption = 'scram-sha-256'; CREATE USER me PASSWORD 's3:cr/et';
         ALTER SYSTEM SET ssl = on; ALTER SYSTEM SET ssl_ca_file = 'ca.crt';
         ALTER SYSTEM SET unix_socket_directories = '{}'",
        server.folder().display()
    );
    restart_after(&server, &set_up);
    server
});

fn key() -> KeyPair {
    KeyPair::generate().unwrap()
}

fn subject(common_name: &str, names: &[&str], authority: bool) -> CertificateParams {
    let mut subject = CertificateParams::new(names.iter().map(ToString::to_string).collect::<Vec<_>>()).unwrap();
    subject.distinguished_name.push(DnType::CommonName, common_name);
    subject.is_ca = if authority { IsCa::Ca(BasicConstraints::Unconstrained) } else { IsCa::ExplicitNoCa };
    subject
}

/// Writes a private file in the data folder, and gives its path.
fn write(server: &Server, name: &str, contents: &str) -> String {
    let path = server.data_folder().join(name);
    write_private(&path, contents);
    chown(&path, Some(server.data_folder().metadata().unwrap().uid()), None).unwrap();
    path.display().to_string()
}

fn write_private(path: &Path, contents: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, contents).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o600)).unwrap();
}

fn restart_after(server: &Server, statements: &str) {
    server.sql(Server::SUPERUSER, "postgres", statements).unwrap();
    server.stop().unwrap();
    server.start().unwrap();
}

fn target(text: &str, home: Option<&Path>) -> Target {
    Target::parse_with(text, |name| home.filter(|_| name == "HOME").map(|home| home.display().to_string())).unwrap()
}

/// The answer to a query, or the words of the failure to connect.
async fn answer(target: &Target, query: &str) -> String {
    match target.connect().await {
        Ok(connection) => connection.query_one(query, &[]).await.unwrap().get(0),
        Err(error) => {
            assert_eq!(error.kind(), ErrorKind::Unreachable);
            assert!(error.to_string().contains(&target.to_string()) && !error.to_string().contains("s3"), "{error}");
            error.to_string()
        }
    }
}

/// Connects with each of the settings, in which `@` is the data folder, and expects TLS (`true`), none, or a failure.
async fn expect(server: &Server, home: Option<&Path>, cases: &[(&str, &str)]) {
    for (settings, expected) in cases {
        let own = settings.replace('@', &server.data_folder().display().to_string());
        let text = format!("hostaddr=127.0.0.1 port={} dbname=postgres user=postgres {own}", server.port());
        let answer = answer(&target(&text, home), ENCRYPTED).await;
        assert!(answer.contains(expected), "{settings}: {answer}");
    }
}

#[tokio::test]
async fn each_sslmode_encrypts_and_falls_back_as_in_libpq() {
    let cases = [
        ("", "true"),
        ("sslmode=disable", "false"),
        ("sslmode=allow", "false"),
        ("sslmode=require", "true"),
        ("user=secure sslmode=allow", "true"),
        ("user=secure sslmode=disable", "no pg_hba.conf entry"),
        ("user=plain sslmode=prefer", "false"),
        ("user=plain sslmode=require", "no pg_hba.conf entry"),
        ("sslmode=prefer sslrootcert=@/other.crt", "false"),
    ];
    expect(&GUARDED, None, &cases).await;
    expect(Server::shared().unwrap(), None, &[("", "false"), ("sslmode=require", "does not support TLS")]).await;
}

#[tokio::test]
async fn verifying_needs_the_right_authority_and_in_full_the_right_name() {
    let cases = [
        ("host=db.test sslmode=verify-full sslrootcert=@/ca.crt", "true"),
        ("host=db.test sslmode=verify-full sslrootcert=@/other.crt", "UnknownIssuer"),
        ("host=ignored.test sslmode=verify-full sslrootcert=@/ca.crt", "not valid for name"),
        ("sslmode=verify-full sslrootcert=@/ca.crt", "not valid for name"),
        ("sslmode=verify-ca sslrootcert=@/ca.crt", "true"),
        ("sslmode=verify-ca sslrootcert=@/other.crt", "UnknownIssuer"),
        ("sslmode=require sslrootcert=@/other.crt", "UnknownIssuer"),
        ("host=db.test sslrootcert=system", "UnknownIssuer"),
    ];
    expect(&GUARDED, None, &cases).await;
}

#[tokio::test]
async fn a_self_signed_certificate_with_only_a_common_name_verifies_against_itself_until_it_expires() {
    let server = Server::launch(&ServerOptions::default()).unwrap();
    let key = key();
    write(&server, "server.key", &key.serialize_pem());
    let mut subject = subject("*.dr.test", &[], true);
    write(&server, "server.crt", &subject.self_signed(&key).unwrap().pem());
    restart_after(&server, "ALTER SYSTEM SET ssl = on");
    let right_name = "host=db.dr.test sslmode=verify-full sslrootcert=@/server.crt";
    let wrong_name = "host=a.db.dr.test sslmode=verify-full sslrootcert=@/server.crt";
    expect(&server, None, &[(right_name, "true"), (wrong_name, "not valid for name")]).await;

    subject.not_after = rcgen::date_time_ymd(2001, 1, 1);
    write(&server, "server.crt", &subject.self_signed(&key).unwrap().pem());
    restart_after(&server, "ALTER SYSTEM SET ssl_max_protocol_version = 'TLSv1.2'");
    expect(&server, None, &[(right_name, "Expired"), ("sslmode=require", "true")]).await;
}

#[tokio::test]
async fn a_client_certificate_logs_in_from_its_parameters_or_the_home_folder() {
    let named = "user=holder sslcert=@/holder.crt sslkey=@/holder.key";
    expect(&GUARDED, None, &[(named, "true"), ("user=holder", "requires a valid client certificate")]).await;

    let home = tempfile::tempdir().unwrap();
    for (from, to) in [("ca.crt", "root.crt"), ("holder.crt", "postgresql.crt"), ("holder.key", "postgresql.key")] {
        let contents = fs::read_to_string(GUARDED.data_folder().join(from)).unwrap();
        write_private(&home.path().join(".postgresql").join(to), &contents);
    }
    expect(&GUARDED, Some(home.path()), &[("user=holder host=db.test sslmode=verify-full", "true")]).await;
}

#[tokio::test]
async fn the_password_comes_from_the_text_or_a_private_password_file() {
    let home = tempfile::tempdir().unwrap();
    let file = home.path().join(".pgpass");
    write_private(&file, &format!("a.test:*:*:me:s3wrong\nb.test:{}:postgres:me:s3\\:cr/et\n", GUARDED.port()));
    let cases = [
        ("user=me password=s3:cr/et channel_binding=require", "true"),
        ("user=me password=s3wrong host=b.test", "password authentication failed"),
        ("user=me host=a.test,b.test hostaddr=127.0.0.1,127.0.0.1", "true"),
        ("user=me host=c.test", "has no line for c.test"),
    ];
    expect(&GUARDED, Some(home.path()), &cases).await;
    fs::set_permissions(&file, fs::Permissions::from_mode(0o644)).unwrap();
    expect(&GUARDED, Some(home.path()), &[("user=me host=b.test", "chmod 600")]).await;
}

#[tokio::test]
async fn a_unix_socket_needs_no_tls() {
    let url = format!("postgres://me@:{}/postgres?host={}", GUARDED.port(), GUARDED.folder().display());
    assert_eq!(answer(&target(&format!("{url}&sslmode=verify-full"), None), ENCRYPTED).await, "false");
}

#[tokio::test]
async fn the_server_knows_our_name_and_probes_a_silent_client() {
    let target = target(&format!("{}?options=-c%20work_mem%3D7MB", test_database()), None);
    let query = "SELECT string_agg(current_setting(name), ' ')
        FROM unnest('{application_name,work_mem,tcp_keepalives_idle}'::text[]) name";
    assert_eq!(answer(&target, query).await, "jrnsync 7MB 15");
}

#[tokio::test]
async fn several_hosts_lead_to_the_wanted_kind_and_follow_a_failover() {
    let primary = Server::launch(&ServerOptions::default()).unwrap();
    let standby = primary.standby().unwrap();
    let (first, second) = (primary.port().to_string(), standby.port().to_string());
    let both = |ports: [&str; 2], wanted: &str| {
        let hosts = format!("127.0.0.1:{},127.0.0.1:{}", ports[0], ports[1]);
        target(&format!("postgres://postgres@{hosts}/postgres?target_session_attrs={wanted}"), None)
    };
    let port = "SELECT current_setting('port')";
    for wanted in ["", "read-write", "primary"] {
        assert_eq!(answer(&both([&second, &first], wanted), port).await, first);
    }
    for wanted in ["read-only", "standby", "prefer-standby"] {
        assert_eq!(answer(&both([&first, &second], wanted), port).await, second);
    }
    assert_eq!(answer(&both([&second, &first], "any"), port).await, second);

    let target = both([&first, &second], "");
    assert_eq!(answer(&target, port).await, first);
    primary.crash().unwrap();
    let failure = answer(&target, port).await;
    assert!(
        failure.contains("refused") && failure.contains(&format!("{second}: the server is a standby")),
        "{failure}"
    );

    standby.promote().unwrap();
    assert_eq!(answer(&target, port).await, second);
    assert_eq!(answer(&both([&first, &second], "prefer-standby"), port).await, second);
}

#[tokio::test]
async fn a_server_that_never_answers_is_given_up() {
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("postgres://me@{}/db?connect_timeout=1", silent.local_addr().unwrap());
    assert!(answer(&target(&url, None), "").await.contains("no answer within 1 s"));
}

#[tokio::test]
async fn dropping_a_connection_closes_its_socket_while_a_request_hangs() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let target = target(&format!("postgres://me@{}/db?sslmode=disable", listener.local_addr().unwrap()), None);
    let let_in_then_say_nothing = async {
        let (mut socket, _) = listener.accept().await.unwrap();
        socket.write_all(b"R\0\0\0\x08\0\0\0\0Z\0\0\0\x05I").await.unwrap();
        socket.read_to_end(&mut Vec::new()).await.unwrap()
    };
    let ask_then_leave = async {
        let connection = target.connect().await.unwrap();
        tokio::time::timeout(Duration::from_millis(10), connection.batch_execute("SELECT 1")).await.unwrap_err();
    };
    let both = async { tokio::join!(let_in_then_say_nothing, ask_then_leave) };
    tokio::time::timeout(Duration::from_secs(120), both).await.expect("the socket stayed open");
}
