//! What the stand-in host server does that Debian's JTOpen never asks of it.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use crate::stand_in::{Fault, StandIn};
use crate::writer::{Column, Table, ebcdic};

const SQL: &str = "SELECT A FROM T.FIVE";

struct Client(TcpStream);

impl Client {
    fn new(host: &StandIn) -> Self {
        (0..5).for_each(|_| host.system().add_to_view("T.FIVE", &[("A", "1")]));
        host.system().sign_on_code = Some(0);
        let mut client = Self(TcpStream::connect(host.address).unwrap());
        client.0.set_nodelay(true).unwrap();
        client.send(0x7001, &[0; 8], &[]);
        client.send(0x7002, &[3, 1], &[(0x1105, &[0; 20])]);
        client.ask(0x1F80, &[(0x3821, &[0xF2])]);
        (0..3).for_each(|_| drop(client.receive().unwrap()));
        client
    }

    fn send(&mut self, function: u16, template: &[u8], parameters: &[(u16, &[u8])]) {
        let mut frame =
            [&[0, 0, 0xE0, 4][..], &[0; 9], &[template.len() as u8], &function.to_be_bytes(), template].concat();
        for (code_point, data) in parameters {
            frame.extend([&(data.len() as u32 + 6).to_be_bytes()[..], &code_point.to_be_bytes(), data].concat());
        }
        self.0.write_all(&[&(frame.len() as u32 + 4).to_be_bytes()[..], &frame].concat()).ok();
    }

    fn ask(&mut self, function: u16, parameters: &[(u16, &[u8])]) {
        // A prepare wants the description, and the others their rows.
        let wanted = if function == 0x1803 { 0x88 } else { 0x84 };
        self.send(function, &[&[wanted][..], &[0; 18], &[parameters.len() as u8]].concat(), parameters);
    }

    fn receive(&mut self) -> Option<Vec<u8>> {
        let mut length = [0; 4];
        self.0.read_exact(&mut length).ok()?;
        let mut frame = vec![0; u32::from_be_bytes(length) as usize];
        self.0.read_exact(&mut frame[4..]).ok().map(|()| frame)
    }

    fn prepare(&mut self, sql: &str) {
        let text: Vec<_> = sql.encode_utf16().flat_map(u16::to_be_bytes).collect();
        self.ask(0x1803, &[(0x3831, &[&[0x04, 0xB0][..], &(text.len() as u32).to_be_bytes(), &text].concat())]);
    }

    /// Prepares, opens and fetches three times, two rows each, before it reads the return codes and numbers of rows.
    fn query(&mut self, sql: &str) -> Option<Vec<(i32, u8)>> {
        self.prepare(sql);
        for function in [0x180E, 0x180B, 0x180B, 0x180B] {
            self.ask(function, &[(0x380C, &[0, 0, 0, 2])]);
        }
        let outcome = |frame: Vec<u8>| {
            (
                i32::from_be_bytes(frame[36..40].try_into().unwrap()),
                *frame.get(53).filter(|_| frame[45] == 0x0E).unwrap_or(&0),
            )
        };
        (0..5).map(|_| self.receive().map(outcome)).collect()
    }
}

#[test]
fn requests_that_were_sent_ahead_get_db2s_errors() {
    let host = StandIn::without_tls();
    let mut client = Client::new(&host);
    assert_eq!(client.query(SQL).unwrap(), [(0, 0), (0, 2), (0, 2), (700, 1), (-501, 0)]);
    host.system().fault("T.FIVE", Fault::Fail("42501", "Not authorized."));
    assert_eq!(client.query(SQL).unwrap(), [(-551, 0), (-514, 0), (-501, 0), (-501, 0), (-501, 0)]);
    host.system().fault("sqlmore", Fault::EndEarly);
    assert_eq!(client.query(SQL).unwrap(), [(0, 0), (0, 2), (700, 1), (-501, 0), (-501, 0)]);
    let journal = "SELECT OBJECT FROM TABLE(QSYS2.DISPLAY_JOURNAL('A', 'B')) J";
    assert_eq!(client.query(journal).unwrap()[..3], [(0, 0), (-443, 0), (-501, 0)]);
    assert_eq!(client.query(&format!("{SQL} WHERE A = '2'")).unwrap()[1..3], [(100, 0), (100, 0)]);
    assert_eq!(host.system().open_queries, 1);
    assert_eq!(client.query(SQL).unwrap()[..2], [(-519, 0), (-502, 0)]);
}

#[test]
fn the_delays_of_requests_that_were_sent_ahead_overlap() {
    const REQUESTS: u32 = 500;
    let (host, delay) = (StandIn::without_tls(), Duration::from_millis(500));
    let mut client = Client::new(&host);
    host.system().delay = delay;
    let start = Instant::now();
    (0..REQUESTS).for_each(|_| client.prepare(SQL));
    for _ in 0..REQUESTS {
        client.receive().unwrap();
        // One after another, they would take twice as long as this, which is minutes.
        assert!((delay..delay * REQUESTS / 2).contains(&start.elapsed()));
    }
}

#[test]
fn a_kept_result_hides_later_rows_and_a_cut_reply_ends_the_connection() {
    let host = StandIn::without_tls();
    let mut client = Client::new(&host);
    host.system().keeps_results = true;
    let first = client.query(SQL).unwrap();
    host.system().add_to_view("T.FIVE", &[("A", "1")]);
    assert_eq!(client.query(SQL).unwrap(), first);
    host.system().fault("sqlmore", Fault::Damage(Box::new(|frame| frame[..45].to_vec())));
    assert_eq!(client.query(SQL), None);
}

#[test]
fn the_columns_of_a_file_are_described_with_their_lengths() {
    let host = StandIn::without_tls();
    let mut client = Client::new(&host);
    host.system().set_rows(&Table::new("A/B", [Column::char("FLAT", 77), Column::packed("QTY", 7, 2)]), "B", &[]);
    client.prepare(r#"SELECT * FROM "A"."B" WHERE 0 = 1"#);
    let reply = client.receive().unwrap();
    // The type, the length, the scale, the precision and the CCSID.
    let described = [64, 112].map(|start| hex::encode(&reply[start..start + 12]));
    assert_eq!(described, ["01c40000004d004d0000ffff", "01e400000004000200070000"]);
}

/// JTOpen 21.0.7 sent these to the stand-in.
#[test]
fn recorded_sign_ons_at_password_level_4_are_accepted_with_their_password_alone() {
    let short = "bf2866d8859fb280fd4f3dec913cb37a97745b3db042b5a30d1fe2c829c4201e\
                 decc54a7a621225e2d77a3cd93efe393b111d55f0025b7b41cb549262df802fc";
    let long = "3dd44cc1bfd71238b67dad17dcab5ae9121e42c81f9552e2441361310a6a326e\
                d3eb9034dc190ad2d8e0d46f2e5af3808bb35709618e9ca09d3ad7faed0ee73f";
    for (user, password, client_seed, seed, substitute, code) in [
        ("REPLICA", "abc", 0x01A2_C96D_1679_u64, 0xE5FE_F0B1_63B1_7AEA, short, 0),
        ("REPLICA", "ABC", 0x01A2_C96D_1679, 0xE5FE_F0B1_63B1_7AEA, short, 0x0003_000B_u32),
        ("REPLICA$10", "s3cret Größe 東京", 0x01A2_C96D_1AA9, 0x025B_1170_AD44_8451, long, 0),
    ] {
        let host = StandIn::without_tls();
        let mut system = host.system();
        (system.password_level, system.seed) = (4, Some(seed));
        (system.user, system.password) = (Some(user), Some(password.to_owned()));
        drop(system);
        let mut client = Client(TcpStream::connect(host.address).unwrap());
        client.send(0x7001, &client_seed.to_be_bytes(), &[]);
        assert_eq!(client.receive().unwrap()[5], 4);
        let (substitute, profile) = (hex::decode(substitute).unwrap(), ebcdic(&format!("{user:10}")));
        client.send(0x7002, &[7, 1], &[(0x1105, &substitute), (0x1104, &profile)]);
        assert_eq!(client.receive().unwrap()[20..24], code.to_be_bytes(), "{password}");
    }
}
