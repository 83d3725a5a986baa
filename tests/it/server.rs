//! The throwaway PostgreSQL.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

use jrnsync::demo::{Server, ServerOptions};

use crate::support::{Connection, Replica, wait_until};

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

    // Its port would prove nothing, since another test may get that.
    let (folder, session) = (standby.folder().to_owned(), Connection::open(&copy.url()));
    drop(standby);
    assert!(!folder.exists() && session.try_query("SELECT").is_err());
}

/// Runs a second copy of itself, which owns the server.
#[test]
fn a_server_ends_when_its_owner_is_killed() {
    if std::env::var_os("OWN_A_SERVER").is_some() {
        let server = Server::shared().unwrap();
        eprintln!("{} {}", server.url(Server::SUPERUSER, "postgres"), server.folder().display());
        std::io::stdin().read_line(&mut String::new()).unwrap();
        return;
    }
    let mut owner = Command::new(std::env::current_exe().unwrap());
    owner.args(["--exact", "server::a_server_ends_when_its_owner_is_killed", "--nocapture"]).env("OWN_A_SERVER", "1");
    let mut owner = owner.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let line = BufReader::new(owner.stderr.take().unwrap()).lines().next().unwrap().unwrap();
    let (url, folder) = line.split_once(' ').unwrap();
    let session = Connection::open(url);

    owner.kill().unwrap();
    owner.wait().unwrap();
    wait_until("the server is gone", || !Path::new(folder).exists() && session.try_query("SELECT").is_err());
}
