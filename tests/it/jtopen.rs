//! IBM's own JDBC driver against the stand-in host server. That checks the stand-in, and through it jrnsync's client.
//!
//! Debian's JTOpen 9.4 predates password level 4. `JTOPEN_JAR` names a newer one, which is then tried at that level too.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use jrnsync::host_server::{Connection, Failure, Value};

use crate::stand_in::{Datum, Fault, StandIn};

const DEBIANS_JAR: &str = "/usr/share/java/jt400.jar";

pub type Rows = Vec<Vec<Option<String>>>;

/// The rows of all the statements, with bytes in hex, or the first error, which starts with its SQLSTATE.
///
/// The host must be one [`StandIn::without_tls`]. `properties` are the driver's, such as `lob threshold=100`.
pub fn jdbc(host: &StandIn, properties: &[&str], statements: &[&str]) -> Result<Rows, String> {
    let jar = std::env::var_os("JTOPEN_JAR").unwrap_or(DEBIANS_JAR.into());
    assert!(Path::new(&jar).exists(), "{jar:?} is missing: install libjt400-java, or set JTOPEN_JAR");
    let system = host.system();
    let login = format!("user={}\npassword={}", system.user(), system.password());
    drop(system);
    let mut java = Command::new("java");
    java.args(["-Djava.awt.headless=true", "-Duser.language=en", "-XX:TieredStopAtLevel=1", "-cp"]).arg(jar);
    java.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/Jdbc.java")).arg(host.address.port().to_string());
    let mut java = java.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let lines = [&[login.as_str()], properties, &[""], statements].concat();
    writeln!(java.stdin.take().unwrap(), "{}", lines.join("\n")).unwrap();
    let output = java.wait_with_output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let row = |line| serde_json::from_str(line).map_err(|_| serde_json::from_str(line).unwrap());
    str::from_utf8(&output.stdout).unwrap().lines().map(row).collect()
}

/// What jrnsync's client reads, in the same form.
fn ours(host: &StandIn, sql: &str) -> Result<Rows, Failure> {
    let (user, password) = {
        let system = host.system();
        (system.user().to_owned(), system.password().to_owned())
    };
    let text = |value: Value| match value {
        Value::Null => None,
        Value::Text(text) => Some(text.to_owned()),
        Value::Bytes(bytes) => Some(hex::encode_upper(bytes)),
    };
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let stream = Box::new(tokio::net::TcpStream::connect(host.address).await?);
        let (mut connection, mut rows) =
            (Connection::sign_on(stream, &user, &password, &mut false).await?, Rows::new());
        connection.open(sql).await?;
        while let Some(block) = connection.fetch().await? {
            rows.extend((0..block.rows()).map(|row| block.row(row).map(text).collect()));
        }
        connection.close().await.map(|()| rows)
    })
}

fn row<const N: usize>(values: [&str; N]) -> Vec<Option<String>> {
    values.map(|value| (value != "NULL").then(|| value.to_owned())).into()
}

#[test]
#[ignore = "needs Java and JTOpen"]
fn jtopen_signs_on_at_each_password_level_and_is_refused_with_a_wrong_password() {
    for (level, user, password) in [
        (0, "REPLICA", "s3cret"),
        (0, "REPLICA8", "1digit78"),
        (0, "REPLICA_9", "ninechars"),
        (1, "REPLICA$10", "ten_chars0"),
        (2, "REPLICA_9", "short"),
        (3, "REPLICA$10", "Größe 東京 pass "),
        (4, "REPLICA", "abc"),
        (4, "REPLICA$10", "s3cret Größe 東京"),
    ] {
        if level == 4 && std::env::var_os("JTOPEN_JAR").is_none() {
            eprintln!("level 4 is left out, since JTOPEN_JAR is not set");
            continue;
        }
        let host = StandIn::without_tls();
        let mut system = host.system();
        (system.password_level, system.user, system.password) = (level, Some(user), Some(password.to_owned()));
        drop(system);
        let rows = jdbc(&host, &[], &["SELECT 'IN' FROM SYSIBM.SYSDUMMY1"]);
        assert_eq!(rows, Ok(vec![row(["IN"])]), "level {level}, {user}");
        assert_eq!(rows.ok(), ours(&host, "SELECT 'IN' FROM SYSIBM.SYSDUMMY1").ok(), "level {level}, {user}");
        if user == "REPLICA$10" {
            let error = jdbc(&host, &["password=wrong"], &[]).unwrap_err();
            assert!(error.contains("Password is incorrect"), "level {level}: {error}");
        }
    }
    let error = jdbc(&StandIn::without_tls(), &["user=NOBODY"], &[]).unwrap_err();
    assert!(error.contains("User ID is not known"), "{error}");
}

#[test]
#[ignore = "needs Java and JTOpen"]
fn jtopen_reads_many_blocks_however_they_are_compressed() {
    let (host, mut expected) = (StandIn::without_tls(), Vec::new());
    for number in 0..3000 {
        let (latin, wide) = (format!("é{}", "x".repeat(number % 40)), format!("東京😀{}", "y".repeat(number % 9)));
        // With runs, and with the escape of run-length compression.
        let bytes = [vec![0x1B; number % 8], vec![number as u8; number % 30]].concat();
        let (maybe, shown) = if number % 3 == 0 { (Datum::Null, "NULL") } else { (Datum::text(""), "") };
        expected.push(row([&number.to_string(), &latin, &wide, &hex::encode_upper(&bytes), shown]));
        let values = [Datum::Integer(number as i32), Datum::Text(latin), Datum::Text(wide), Datum::Bytes(bytes), maybe];
        host.system().add_values("T.MANY", &["N", "L", "W", "B", "M"].into_iter().zip(values).collect::<Vec<_>>());
    }
    expected.push(row(["NULL", "END", "", "00FF", ""]));
    host.system().add_values("T.END", &[("N", Datum::Null)]);
    let sql = "SELECT N, L, W, VARBINARY(B), M FROM T.MANY UNION ALL SELECT N, 'END', '', BX'00FF', '' FROM T.END";
    assert!(ours(&host, sql).unwrap() == expected);
    for properties in [&[][..], &["variable field compression=false"], &["data compression=false", "prefetch=false"]] {
        let rows = jdbc(&host, properties, &[sql, "SELECT L FROM T.MANY WHERE L = 'none'"]).unwrap();
        assert!(rows == expected, "{properties:?}: {:?}", rows.iter().zip(&expected).find(|(a, b)| a != b));
    }
    assert_eq!(host.system().open_queries, 0);
}

#[test]
#[ignore = "needs Java and JTOpen"]
fn jtopen_reads_typed_values_and_lobs_inline_and_by_locator() {
    let host = StandIn::without_tls();
    let (text, bytes) = ("Größe ".repeat(9000), (0..70_000).map(|index| (index % 251) as u8).collect::<Vec<_>>());
    let values = [
        ("I", Datum::Integer(-7)),
        ("D", Datum::decimal("-1234.50", 8)),
        ("T", Datum::Timestamp("2026-03-04T05:06:07.123456".parse().unwrap())),
        ("C", Datum::clob(&text)),
        ("B", Datum::Blob(bytes.as_slice().into())),
        ("W", Datum::text("東京")),
        ("U", Datum::Unmappable),
    ];
    host.system().add_values("T.TYPES", &values);
    host.system().add_values("T.TYPES", &values.map(|(name, _)| (name, Datum::Null)));
    let sql = "SELECT I, D, T, C, B, CAST(W AS CLOB(50)), U, CAST(SUBSTRING(B, 2, 3) AS VARBINARY(3)), \
               CAST(SUBSTRING(B, 3, 2) AS BLOB(200)), CAST(HEX(BX'AB') AS CLOB(200)) FROM T.TYPES";
    let (time, digits, null) = ("2026-03-04 05:06:07.123456", hex::encode_upper(&bytes), "NULL");
    let expected = [
        row(["-7", "-1234.50", time, &text, &digits, "東京", null, "010203", "0203", "AB"]),
        row([null, null, null, null, null, null, null, null, null, "AB"]),
    ];
    let readable = sql.replace(" U,", "");
    let mut rows = ours(&host, &readable).unwrap();
    // JDBC has its own punctuation for timestamps.
    assert_eq!(rows[0][2].replace(time.to_owned()).unwrap(), "2026-03-04-05.06.07.123456");
    assert!(Ok(rows) == jdbc(&host, &[], &[&readable]));
    for threshold in ["lob threshold=0", "lob threshold=32768", "lob threshold=100000"] {
        let rows = jdbc(&host, &[threshold], &[sql]).unwrap();
        assert!(
            rows == expected,
            "{threshold}: {:?}",
            rows.concat().iter().zip(expected.concat()).position(|(a, b)| *a != b)
        );
    }
    assert_eq!(host.system().open_queries, 0);
}

#[test]
#[ignore = "needs Java and JTOpen"]
fn jtopen_commits_rolls_back_and_gets_errors_with_their_state() {
    let host = StandIn::without_tls();
    let statements = ["DELETE FROM T.A", "COMMIT", "DELETE FROM T.B", "ROLLBACK", "COMMIT"];
    assert_eq!(jdbc(&host, &["auto commit=false"], &statements), Ok(Vec::new()));
    let system = host.system();
    assert_eq!(system.statements, ["DELETE FROM T.A", "DELETE FROM T.B"]);
    assert_eq!((system.commits, system.rollbacks), (2, 1));
    drop(system);

    assert_eq!(jdbc(&host, &[], &["SELECT A FROM NO.SUCH"]).unwrap_err(), "42704 [SQL0204] NO.SUCH not found.");
    host.system().fault("T.A", Fault::Fail("57033", "Row in use."));
    assert_eq!(jdbc(&host, &[], &["DELETE FROM T.A"]).unwrap_err(), "57033 [SQL0913] Row in use.");
}
