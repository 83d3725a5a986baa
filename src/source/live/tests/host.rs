use super::*;

const CLOCK: &str = "SELECT VARCHAR(CURRENT TIMESTAMP) AS NOW FROM SYSIBM.SYSDUMMY1";

#[tokio::test]
async fn a_certificate_is_trusted_by_its_issuer_or_its_pin_and_nothing_else() {
    let (named, nameless) = (StandIn::start(), StandIn::with_certificate_for(&[]));
    let ask = async |server, trust| Host::new(Login { trust, ..login(server) })?.query(CLOCK).await;
    for (server, trust) in [
        (&named, Trust::Pin(nameless.pin.parse().unwrap())),
        (&named, Trust::CaFile(nameless.ca_file())),
        (&nameless, Trust::CaFile(nameless.ca_file())),
    ] {
        assert_fails(ask(server, trust).await, ErrorKind::Unreachable, &format!("--pin {}", server.pin));
    }
    assert!(ask(&named, Trust::SystemRoots).await.is_err());
    assert_eq!(named.system().sign_ons + nameless.system().sign_ons, 0);
    assert_eq!(ask(&named, Trust::CaFile(named.ca_file())).await.unwrap().len(), 1);
    assert_eq!(ask(&nameless, Trust::Pin(nameless.pin.parse().unwrap())).await.unwrap().len(), 1);
}

#[tokio::test]
async fn a_refused_password_is_sent_once_however_many_ask() {
    let server = StandIn::start();
    let echo = |reply: serde_json::Value| reply.to_string().replace("incorrect", "not hunter2");
    server.system().fault("connect", Fault::Rewrite(Box::new(echo)));
    let host = Host::new(Login { password: Password::new("hunter2").unwrap(), ..login(&server) }).unwrap();
    let clone = host.clone();
    let (first, second) = tokio::join!(host.query(CLOCK), clone.query(CLOCK));
    for outcome in [first, second, host.query(CLOCK).await] {
        assert!(!assert_fails(outcome, ErrorKind::Halted, "not tried again").to_string().contains("hunter2"));
    }
    assert!(clone.password_refused());
    assert_eq!(server.system().sign_ons, 1);
}

#[tokio::test]
async fn a_sign_on_is_tried_again_only_after_the_drivers_words_for_an_outage() {
    let server = StandIn::start();
    server.system().database_is_down = true;
    // Hiding this password changes those words.
    let unlucky = Host::new(Login { password: Password::new("connection").unwrap(), ..login(&server) }).unwrap();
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
    for _ in 0..=connection::MAX_LEAKED_STATEMENTS {
        host.query(sql).await.unwrap();
    }
    assert_eq!(server.system().most_open_statements, 0);
    for _ in 0..=connection::MAX_LEAKED_STATEMENTS {
        host.execute("DELETE FROM OPS.FINISHED").await.unwrap();
        // Rows this wide come one to a page.
        host.cursor(&[], sql, usize::MAX).await.unwrap().close().await.unwrap();
    }
    let system = server.system();
    assert_eq!((system.most_open_statements, system.sign_ons), (connection::MAX_LEAKED_STATEMENTS, 3));
}

#[test]
fn quser_is_given_all_that_the_exit_program_needs_before_it_is_registered() {
    let (steps, _) = include_str!("../../../../docs/receivers.md").split_once("\nADDEXITPGM").unwrap();
    for object in ["OBJ(JRNSYNC) OBJTYPE(*LIB)", "OBJ(JRNSYNC/KEEPRCV) OBJTYPE(*PGM)"] {
        assert!(steps.contains(&format!("\nGRTOBJAUT {object} USER(QUSER")), "{object}");
    }
    assert!(include_str!("../../../../ibmi/finished.sql").contains("GRANT SELECT ON JRNSYNC.FINISHED TO QUSER;"));
}

#[tokio::test]
async fn the_password_is_not_in_the_most_detailed_log() {
    use tracing_subscriber::util::SubscriberInitExt;

    let (server, log) = (StandIn::start(), tempfile::NamedTempFile::new().unwrap());
    let subscriber = tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE).with_writer(log.reopen().unwrap());
    let _logging = subscriber.set_default();
    host(&server).query(CLOCK).await.unwrap();
    let log = std::fs::read_to_string(log).unwrap();
    assert!(log.contains("TRACE") && !log.contains(&login(&server).basic()));
}

#[tokio::test]
async fn the_host_is_connected_when_needed_and_again_after_each_failure() {
    let server = StandIn::start();
    let host = host(&server);
    assert_eq!(server.system().sign_ons, 0);
    for (request, fault) in [
        ("connect", Fault::Disconnect),
        ("SYSDUMMY1", Fault::Disconnect),
        ("SYSDUMMY1", Fault::Fail("57033", "In use.\u{1b}[2J")),
    ] {
        server.system().fault(request, fault);
        let error = assert_fails(host.query(CLOCK).await, ErrorKind::Unreachable, "IBM i 127.0.0.1:");
        assert!(!error.to_string().contains('\u{1b}'));
        host.query(CLOCK).await.unwrap();
        host.query(CLOCK).await.unwrap();
    }
    assert_eq!(server.system().sign_ons, 3);
}

#[tokio::test]
async fn silence_ends_at_the_deadline() {
    let server = StandIn::start();
    let hasty = |address| Host::new(Login { address, timeout: Duration::from_millis(200), ..login(&server) }).unwrap();
    for request in ["connect", "SYSDUMMY1", "sqlclose"] {
        server.system().fault(request, Fault::Hang);
        assert_fails(hasty(login(&server).address).query(CLOCK).await, ErrorKind::Unreachable, "--source-timeout");
    }
    let mute = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let host = hasty(mute.local_addr().unwrap().to_string().parse().unwrap());
    assert_fails(host.query(CLOCK).await, ErrorKind::Unreachable, "no answer");
}

#[tokio::test]
async fn a_query_gives_all_its_pages_or_an_error_and_every_statement_is_closed() {
    let server = StandIn::start();
    for number in 0..512 {
        server.system().add_to_view("QSYS2.SYSCOLUMNS2", &[("COLUMN_NAME", &format!("C{number}")), ("CCSID", "")]);
    }
    let (host, sql) = (host(&server), "SELECT COLUMN_NAME, CCSID FROM QSYS2.SYSCOLUMNS2");
    let rows = host.query(sql).await.unwrap();
    assert_eq!((rows.len(), rows[511].get("COLUMN_NAME"), rows[511].get("CCSID")), (512, Some("C511"), None));
    host.execute("DELETE FROM OPS.FINISHED").await.unwrap();
    assert_eq!(server.system().statements, [sql, "DELETE FROM OPS.FINISHED"]);
    assert_eq!(server.system().open_queries, 0);

    server.system().fault("sqlmore", Fault::Fail("57014", "Cancelled."));
    assert_fails(host.query(sql).await, ErrorKind::Unreachable, "Cancelled. (SQLSTATE 57014)");
    assert_fails(host.query("SELECT A FROM NO.SUCH").await, ErrorKind::Halted, "authority");
}

#[tokio::test]
async fn the_settings_of_a_journal_and_its_files_are_read() {
    let server = StandIn::start();
    let journal = [("JOURNAL_LIBRARY", "JRNLIB"), ("JOURNAL_NAME", "O'JRN")];
    let options =
        [("MINIMIZE_ESD_FOR_FILES", "*FLDBDY"), ("DELETE_RECEIVER_OPTION", "YES"), ("MANAGE_RECEIVER_OPTION", "*USER")];
    server.system().add_to_view("QSYS2.JOURNAL_INFO", &[&journal[..], &options].concat());
    for (name, kind, images) in [("STOCK", "*FILE", "*BOTH"), ("LOG", "*FILE", "*AFTER"), ("NEXT", "*DTAARA", "")] {
        let file =
            [("OBJECT_LIBRARY", "SHOP"), ("OBJECT_NAME", name), ("OBJECT_TYPE", kind), ("JOURNAL_IMAGES", images)];
        server.system().add_to_view("QSYS2.JOURNALED_OBJECTS", &[&journal[..], &file].concat());
    }
    let (host, journal) = (host(&server), "JRNLIB/O'JRN".parse().unwrap());
    let expected = JournalSettings {
        state: "ACTIVE".into(),
        caches: false,
        minimizes: Minimizing::FieldBoundaries,
        deletes_receivers: true,
        system_managed: false,
    };
    assert_eq!(host.journal_settings(journal).await.unwrap(), expected);
    assert_fails(host.journal_settings("NO/SUCH".parse().unwrap()).await, ErrorKind::Halted, "NO/SUCH");
    let file = |name: &str, both_images| JournaledFile { file: name.parse().unwrap(), journal, both_images };
    let files = host.journaled_files("SHOP".parse().unwrap()).await.unwrap();
    assert_eq!(files, [file("SHOP/STOCK", true), file("SHOP/LOG", false), file("SHOP/NEXT:DTAARA", false)]);
}
