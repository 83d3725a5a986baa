use super::*;

async fn a_certificate_is_trusted_by_its_issuer_or_its_pin_and_nothing_else() {
    let (named, nameless) = (StandIn::start(), StandIn::with_certificate_for(&[]));
    let ask = async |server, trust| Host::new(Login { trust: Some(trust), ..login(server) })?.query(CLOCK).await;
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

async fn a_refused_password_is_sent_once_however_many_ask() {
    let server = StandIn::start();
    let echo = |reply: serde_json::Value| reply.to_string().replace("incorrect", "not hunter2");
    if server.transport == Transport::Mapepire {
        server.system().fault("connect", Fault::Rewrite(Box::new(echo)));
    }
    let host = with_password(&server, "hunter2");
    let clone = host.clone();
    let (first, second) = tokio::join!(host.query(CLOCK), clone.query(CLOCK));
    for outcome in [first, second, host.query(CLOCK).await] {
        assert!(!assert_fails(outcome, ErrorKind::Halted, "not tried again").to_string().contains("hunter2"));
    }
    assert!(clone.password_refused());
    assert_eq!(server.system().sign_ons, 1);
}

#[test]
fn quser_is_given_all_that_the_exit_program_needs_before_it_is_registered() {
    let (steps, _) = include_str!("../../../../docs/receivers.md").split_once("\nADDEXITPGM").unwrap();
    for object in ["OBJ(JRNSYNC) OBJTYPE(*LIB)", "OBJ(JRNSYNC/KEEPRCV) OBJTYPE(*PGM)"] {
        assert!(steps.contains(&format!("\nGRTOBJAUT {object} USER(QUSER")), "{object}");
    }
    assert!(include_str!("../../../../ibmi/finished.sql").contains("GRANT SELECT ON JRNSYNC.FINISHED TO QUSER;"));
}

async fn the_password_is_not_in_the_most_detailed_log() {
    use tracing_subscriber::util::SubscriberInitExt;

    let (server, log) = (StandIn::start(), tempfile::NamedTempFile::new().unwrap());
    let subscriber = tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE).with_writer(log.reopen().unwrap());
    let _logging = subscriber.set_default();
    host(&server).query(CLOCK).await.unwrap();
    let log = std::fs::read_to_string(log).unwrap();
    let header = crate::source::live::mapepire::authorization(&login(&server));
    assert!(log.contains("TRACE") && !log.contains(&header) && !log.contains(stand_in::PASSWORD));
}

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

async fn silence_ends_at_the_deadline() {
    let server = StandIn::start();
    let hasty = |address| Host::new(Login { address, timeout: Duration::from_millis(200), ..login(&server) }).unwrap();
    let last = if server.transport == Transport::Mapepire { "sqlclose" } else { "sqlopen" };
    for request in ["connect", "SYSDUMMY1", last] {
        server.system().fault(request, Fault::Hang);
        assert_fails(hasty(login(&server).address).query(CLOCK).await, ErrorKind::Unreachable, "--source-timeout");
    }
    let mute = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let host = hasty(mute.local_addr().unwrap().to_string().parse().unwrap());
    assert_fails(host.query(CLOCK).await, ErrorKind::Unreachable, "no answer");
}

async fn a_query_gives_all_its_pages_or_an_error_and_every_statement_is_closed() {
    let server = StandIn::start();
    for number in 0..512 {
        server
            .system()
            .add_to_view("QSYS2.SYSCOLUMNS2", &[("COLUMN_NAME", &format!("C{number:<4000}")), ("CCSID", "")]);
    }
    let (host, sql) = (host(&server), "SELECT COLUMN_NAME, CCSID FROM QSYS2.SYSCOLUMNS2");
    let rows = host.query(sql).await.unwrap();
    assert_eq!((rows.len(), rows[511].get("COLUMN_NAME"), rows[511].get("CCSID")), (512, Some("C511"), None));
    host.execute("DELETE FROM OPS.FINISHED").await.unwrap();
    assert_eq!(server.system().statements, [sql, "DELETE FROM OPS.FINISHED"]);
    host.query(CLOCK).await.unwrap();
    assert_eq!(server.system().open_queries, 0);

    server.system().fault("sqlmore", Fault::Fail("57014", "Cancelled."));
    assert_fails(host.query(sql).await, ErrorKind::Unreachable, "(SQLSTATE 57014)");
    assert_fails(host.query("SELECT A FROM NO.SUCH").await, ErrorKind::Halted, "authority");
}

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

stand_in::over_both! {
    async:
    a_certificate_is_trusted_by_its_issuer_or_its_pin_and_nothing_else,
    a_refused_password_is_sent_once_however_many_ask,
    the_password_is_not_in_the_most_detailed_log,
    the_host_is_connected_when_needed_and_again_after_each_failure,
    silence_ends_at_the_deadline,
    a_query_gives_all_its_pages_or_an_error_and_every_statement_is_closed,
    the_settings_of_a_journal_and_its_files_are_read,
}
