//! The throwaway PostgreSQL.

use std::io::{BufRead, BufReader};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Command, Stdio};

use jrnsync::demo::{Server, ServerOptions};

use crate::support::{Replica, wait_until};

#[test]
fn a_test_database_has_an_ordinary_owner_and_speaks_utf8() {
    let rights = "SELECT rolsuper, rolcreatedb, length('é') FROM pg_roles WHERE rolname = current_user";
    assert_eq!(Replica::new().rows(rights), ["f|f|1"]);
}

#[test]
fn commits_outlast_a_crash_and_reach_a_standby_and_nothing_is_left_behind() {
    let primary = Server::launch(&ServerOptions::default()).unwrap();
    let replica = Replica::on(&primary);
    replica.sql("CREATE TABLE t AS SELECT 1 AS n");
    primary.crash().unwrap();
    primary.start().unwrap();

    let standby = primary.standby().unwrap();
    let copy = Replica { server: &standby, name: replica.name.clone() };
    replica.sql("INSERT INTO t VALUES (2)");
    wait_until("the standby has both rows", || copy.sql("SELECT sum(n) FROM t") == "3");
    primary.stop().unwrap();
    standby.promote().unwrap();
    assert_eq!(copy.sql("INSERT INTO t VALUES (3) RETURNING n"), "3");

    let (folder, port) = (standby.folder().to_owned(), standby.port());
    drop(standby);
    assert!(!folder.exists() && TcpStream::connect(("127.0.0.1", port)).is_err());
}

/// Runs a second copy of itself, which owns the server.
#[test]
fn a_server_ends_when_its_owner_is_killed() {
    if std::env::var_os("OWN_A_SERVER").is_some() {
        let server = Server::shared().unwrap();
        eprintln!("{} {}", server.port(), server.folder().display());
        std::io::stdin().read_line(&mut String::new()).unwrap();
        return;
    }
    let mut owner = Command::new(std::env::current_exe().unwrap());
    owner.args(["--exact", "server::a_server_ends_when_its_owner_is_killed", "--nocapture"]).env("OWN_A_SERVER", "1");
    let mut owner = owner.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let line = BufReader::new(owner.stderr.take().unwrap()).lines().next().unwrap().unwrap();
    let (port, folder) = line.split_once(' ').unwrap();
    let address = format!("127.0.0.1:{port}");
    TcpStream::connect(&address).unwrap();

    owner.kill().unwrap();
    owner.wait().unwrap();
    wait_until("the server is gone", || !Path::new(folder).exists() && TcpStream::connect(&address).is_err());
}
