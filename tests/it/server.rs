//! The throwaway PostgreSQL.

use std::net::TcpStream;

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
