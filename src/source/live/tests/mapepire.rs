//! What only Mapepire does.

use super::*;
use crate::source::live::mapepire::MAX_LEAKED_STATEMENTS;

#[tokio::test]
async fn a_sign_on_is_tried_again_only_after_the_drivers_words_for_an_outage() {
    let server = StandIn::start();
    server.system().database_is_down = true;
    // Hiding this password changes those words.
    let unlucky = with_password(&server, "connection");
    let patient = host(&server);
    for host in [&patient, &patient, &unlucky] {
        assert_fails(host.query(CLOCK).await, ErrorKind::Unreachable, "STRHOSTSVR");
    }
    server.system().database_is_down = false;
    patient.query(CLOCK).await.unwrap();

    for (state, text) in [
        (None, "Der Anwendungsrequester kann die Verbindung nicht herstellen."),
        (None, "The application server rejected the connection. (The exit program cannot establish the connection)"),
        (Some("42505"), "Connection authorization failure occurred."),
    ] {
        let fail = move |reply: serde_json::Value| {
            serde_json::json!({"id": reply["id"], "success": false, "error": text, "sql_state": state}).to_string()
        };
        server.system().fault("connect", Fault::Rewrite(Box::new(fail)));
        let host = host(&server);
        for _ in 0..2 {
            assert_fails(host.query(CLOCK).await, ErrorKind::Halted, "not tried again");
        }
    }
    assert_eq!(server.system().sign_ons, 4);
}

#[tokio::test]
async fn statements_that_the_server_leaks_stay_bounded() {
    let server = StandIn::start();
    (0..2).for_each(|_| server.system().add_to_view("OPS.TWO", &[("A", "1")]));
    let (host, sql) = (host(&server), "SELECT A FROM OPS.TWO");
    for _ in 0..=MAX_LEAKED_STATEMENTS {
        host.query(sql).await.unwrap();
    }
    assert_eq!(server.system().most_open_statements, 0);
    for _ in 0..=MAX_LEAKED_STATEMENTS {
        host.execute("DELETE FROM OPS.FINISHED").await.unwrap();
        // Rows this wide come one to a page.
        host.cursor(&[], sql, usize::MAX).await.unwrap().close().await.unwrap();
    }
    let system = server.system();
    assert_eq!((system.most_open_statements, system.sign_ons), (MAX_LEAKED_STATEMENTS, 3));
}
