//! What only the database host server does.

use super::*;
use crate::host_server::Value;
use crate::journal::Point;

fn server() -> StandIn {
    StandIn::over(Transport::HostServer)
}

#[tokio::test]
async fn every_password_level_signs_on_and_refuses_a_wrong_password() {
    for (level, user, password) in [
        (0, "REPLICA", "s3cret"),
        (0, "REPLICA8", "1digit78"),
        (1, "REPLICA_9", "ninechars"),
        (1, "REPLICA$10", "ten_chars0"),
        (2, "REPLICA_9", "a;b:c"),
        (3, "REPLICA$10", "Größe 東京 pass "),
        (4, "REPLICA", "abc"),
        (4, "REPLICA$10", "s3cret Größe 東京"),
    ] {
        let server = StandIn::without_tls();
        {
            let mut system = server.system();
            (system.password_level, system.user, system.password) = (level, Some(user), Some(password.into()));
        }
        let ask = async |password| {
            let (user, password) = (user.parse().unwrap(), Password::new(password, Server::Database).unwrap());
            Host::new(Login { user, password, ..login(&server) })?.query(CLOCK).await
        };
        assert_eq!(ask(password).await.map(|rows| rows.len()), Ok(1), "level {level}, {user}");
        assert_fails(ask("wrong").await, ErrorKind::Halted, "the password is wrong");
    }
}

#[tokio::test]
async fn a_password_that_cannot_be_right_is_not_sent() {
    let server = server();
    server.system().password_level = 0;
    assert_fails(with_password(&server, "elevenchars").query(CLOCK).await, ErrorKind::Halted, "at most 10");
    assert_eq!(server.system().sign_ons, 0);
}

#[tokio::test]
async fn each_refusal_is_named_and_final_and_an_outage_is_neither() {
    let server = server();
    for (code, words) in [
        (0x0002_0001, "no such profile"),
        (0x0002_0002, "is disabled"),
        (0x0003_000C, "next wrong one disables"),
        (0x0003_000D, "has expired"),
        (0x0003_0010, "*NONE"),
        (0x0005_0004, "exit program"),
        (0x0009_0009, "00090009"),
    ] {
        let (host, before) = (host(&server), server.system().sign_ons);
        server.system().sign_on_code = Some(code);
        assert_fails(host.query(CLOCK).await, ErrorKind::Halted, words);
        server.system().sign_on_code = None;
        assert_fails(host.query(CLOCK).await, ErrorKind::Halted, "not tried again");
        assert_eq!(server.system().sign_ons, before + 1);
    }
    let host = host(&server);
    for (is_down, code) in [(true, None), (false, Some(0x0004_0005))] {
        {
            let mut system = server.system();
            (system.database_is_down, system.sign_on_code) = (is_down, code);
        }
        assert_fails(host.query(CLOCK).await, ErrorKind::Unreachable, "STRHOSTSVR");
    }
    server.system().sign_on_code = None;
    host.query(CLOCK).await.unwrap();
}

#[tokio::test]
async fn a_password_that_gets_no_answer_is_sent_twice_unless_it_is_known_to_be_right() {
    let server = server();
    let (new, known) = (host(&server), host(&server));
    server.system().fault("SYSDUMMY1", Fault::Disconnect);
    assert_fails(known.query(CLOCK).await, ErrorKind::Unreachable, "closed");
    for (host, kind) in [(&known, ErrorKind::Unreachable), (&new, ErrorKind::Halted)] {
        (0..2).for_each(|_| server.system().fault("connect", Fault::Disconnect));
        assert_fails(host.query(CLOCK).await, ErrorKind::Unreachable, "closed");
        assert_fails(host.query(CLOCK).await, kind, "closed");
    }
    assert!(new.password_refused() && known.query(CLOCK).await.is_ok());
}

#[tokio::test]
async fn a_server_without_tls_is_never_fallen_back_to() {
    let server = StandIn::without_tls();
    let trust = Some(Trust::Pin(server.pin.parse().unwrap()));
    let host = Host::new(Login { trust, ..login(&server) }).unwrap();
    let error = assert_fails(host.query(CLOCK).await, ErrorKind::Unreachable, "--no-tls");
    assert!(error.to_string().contains("read and change every row"));
    assert_eq!(server.system().sign_ons, 0);
}

#[tokio::test]
async fn lobs_beyond_the_row_are_fetched_and_one_past_the_limit_is_named() {
    let (server, text) = (server(), "Größe".repeat(9000));
    for number in 0..70 {
        server
            .system()
            .add_values("T.LOBS", &[("C", Datum::clob(&text)), ("B", Datum::Blob(vec![number; 40_000].into()))]);
    }
    server.system().add_values("T.HUGE", &[("B", Datum::Blob(vec![7; (16 << 20) + 1].into()))]);
    let rows = host(&server).query("SELECT C, B FROM T.LOBS").await.unwrap();
    assert!((0..70).all(|n| rows[usize::from(n)].values().eq([Value::Text(&text), Value::Bytes(&[n; 40_000])])));
    assert_fails(host(&server).query("SELECT B FROM T.HUGE").await, ErrorKind::Halted, "16 MiB");
}

#[tokio::test]
async fn a_value_that_db2_cannot_convert_is_no_null() {
    let server = server();
    server.system().add_values("T.BAD", &[("QTY", Datum::Unmappable)]);
    assert_fails(host(&server).query("SELECT QTY FROM T.BAD").await, ErrorKind::Halted, "column QTY");
}

#[tokio::test]
async fn a_query_that_is_left_with_fetches_on_their_way_spoils_no_later_one() {
    let server = server();
    (0..2000).for_each(|number| server.system().add_to_view("T.WIDE", &[("A", &format!("{number:_<4000}"))]));
    let host = host(&server);
    for wanted in [0, 1, 300, 1999, 2000] {
        let mut cursor = host.cursor(&[], "SELECT A FROM T.WIDE", 0).await.unwrap();
        for number in 0..wanted {
            assert!(cursor.next().await.unwrap().unwrap().get("A").unwrap().starts_with(&format!("{number}_")));
        }
        cursor.close().await.unwrap();
        assert_eq!(host.query(CLOCK).await.unwrap().len(), 1);
    }
    let system = server.system();
    assert_eq!((system.sign_ons, system.open_queries), (1, 0));
}

#[tokio::test]
async fn a_reply_that_is_damaged_or_cut_never_hangs_and_never_shortens_a_copy() {
    let (mut journal, server) = (Journal::new(), StandIn::without_tls());
    insert(&mut journal, 3);
    server.system().append(journal.entries());
    server.system().set_rows(&stock(), "STOCK", &[1, 2, 3].map(|rrn| stock().record(rrn, row!["BOLT", 1])));
    server.system().add_values("T.LOB", &[("B", Datum::Blob(vec![7; 40_000].into()))]);
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(seed);
        let request = ["connect", "DISPLAY_JOURNAL", "RRN(T)", "sqlopen", "sqllob", "NO.SUCH"][random.usize(..6)];
        let skipped = if request == "sqlopen" { random.usize(..7) } else { 0 };
        (0..skipped).for_each(|_| server.system().fault(request, Fault::Damage(Box::new(|frame| frame))));
        let damage = move |mut frame: Vec<u8>| {
            let place = random.usize(..frame.len());
            if random.u8(..4) == 0 {
                frame.truncate(place)
            } else {
                frame[place] ^= 1 << random.u8(..8)
            }
            frame
        };
        server.system().fault(request, Fault::Damage(Box::new(damage)));
        let host = host(&server);
        let polled =
            live(host.clone()).poll(Start::At(Point::Sequence(1001)), ALL).await.map(|polled| polled.entries.len());
        let copied = tables::copy(&host, &stock()).await.map(|rows| rows.len());
        assert!(polled.clone().unwrap_or(0) <= 3 && copied.clone().unwrap_or(3) == 3, "seed {seed}");
        let hangs =
            |outcome: &Result<usize>| outcome.as_ref().is_err_and(|error| error.to_string().contains("no answer"));
        let lob = host.query("SELECT B FROM T.LOB").await.map(|rows| rows.len());
        let missing = host.query("SELECT A FROM NO.SUCH").await.map(|rows| rows.len());
        assert!(missing.is_err() && ![polled, copied, lob, missing].iter().any(hangs), "seed {seed}");
    }
}
