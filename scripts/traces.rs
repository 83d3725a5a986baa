//! Plays a real system's replies to jrnsync's client, and compares what it reads with what JDBC read.
//!
//!     cargo run --example traces -- FOLDER
//!
//! The folder has JTOpen's data stream traces, each `NAME.trace` with JDBC's values in `NAME.golden.json`. The go-db2i
//! project publishes such pairs. They hold profile names and password substitutes, so none belongs in this project.

use std::collections::{HashMap, VecDeque};
use std::path::Path;
use std::process::ExitCode;

use jrnsync::host_server::{Connection, Failure, Value};
use serde_json::Value as Json;
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;
type Frame = Vec<u8>;
type Rows = Vec<Vec<Option<String>>>;

const DATABASE: [u8; 2] = [0xE0, 0x04];

/// The replies that belong to one statement, by the function of jrnsync's request.
type Replies = HashMap<u16, VecDeque<Frame>>;

fn function(frame: &[u8]) -> u16 {
    u16::from_be_bytes([frame[18], frame[19]])
}

/// Each request to the database server that was answered, with its reply.
fn exchanges(trace: &str) -> Result<Vec<(Frame, Frame)>> {
    let (mut streams, mut asked) = (HashMap::<_, Vec<u8>>::new(), HashMap::new());
    let (mut stream, mut pairs) = (("", false), Vec::new());
    for line in trace.lines() {
        if let Some((start, connection)) = line.split_once("(connID=") {
            stream = (connection.split(')').next().unwrap_or_default(), start.contains(" sent "));
        } else if let Ok(bytes) = hex::decode(line.replace(' ', "")) {
            let unread = streams.entry(stream).or_default();
            unread.extend(bytes);
            let length = |bytes: &[u8]| Some(u32::from_be_bytes(*bytes.first_chunk()?) as usize);
            while let Some(length) = length(unread).filter(|&length| (20..=unread.len()).contains(&length)) {
                let frame: Frame = unread.drain(..length).collect();
                match stream {
                    _ if frame[6..8] != DATABASE => {}
                    (connection, true) => drop(asked.insert(connection, frame)),
                    (connection, false) => {
                        pairs.push((asked.remove(connection).ok_or("a reply has no request")?, frame))
                    }
                }
            }
        }
    }
    Ok(pairs)
}

/// The replies of the sign-on, and of each statement.
fn statements(exchanges: Vec<(Frame, Frame)>) -> (Replies, Vec<Replies>) {
    let (mut sign_on, mut statements) = (Replies::new(), Vec::<Replies>::new());
    for (request, reply) in exchanges {
        let asked_as = match function(&request) {
            function @ (0x7001 | 0x7002 | 0x1F80) => {
                sign_on.entry(function).or_insert([reply].into());
                continue;
            }
            // A procedure's result is described as it is opened.
            0x1803 | 0x1804 | 0x1806 => {
                statements.push(Replies::new());
                0x1803
            }
            0x180E => 0x180B,
            // JDBC asks for a LOB's length alone first, with a size of 0.
            0x1816 if request.get(56..60) == Some(&[0; 4]) => continue,
            function => function,
        };
        statements.last_mut().into_iter().for_each(|last| last.entry(asked_as).or_default().push_back(reply.clone()));
    }
    (sign_on, statements)
}

async fn play(mut client: DuplexStream, mut replies: Replies) -> Option<()> {
    loop {
        let mut request = vec![0; client.read_u32().await.ok()? as usize];
        client.read_exact(&mut request[4..]).await.ok()?;
        let asked = function(&request);
        if asked >> 8 != 0x70 && request[20] & 0x80 == 0 {
            continue;
        }
        // What JDBC never asked is a fetch from a cursor that is closed, which Db2 answers with -501.
        let closed = || {
            [&[0, 0, 0, 40, 0, 0][..], &DATABASE, &[0; 10], &[0x28, 0], &[0; 14], &[0, 1], &(-501i32).to_be_bytes()]
                .concat()
        };
        let queue = replies.get_mut(if asked == 0x180E { &0x180B } else { &asked });
        let mut reply = queue.and_then(VecDeque::pop_front).unwrap_or_else(closed);
        reply[12..16].copy_from_slice(&request[12..16]);
        client.write_all(&reply).await.ok()?;
    }
}

async fn read(replies: Replies) -> std::result::Result<Rows, Failure> {
    let (ours, theirs) = tokio::io::duplex(1 << 20);
    tokio::spawn(play(theirs, replies));
    let (mut connection, mut rows) =
        (Connection::sign_on(Box::new(ours), "ANN", "SECRET", &mut false).await?, Rows::new());
    connection.open("").await?;
    while let Some(block) = connection.fetch().await? {
        let text = |value| match value {
            Value::Null => None,
            Value::Text(text) => Some(text.to_owned()),
            Value::Bytes(bytes) => Some(hex::encode(bytes)),
        };
        rows.extend((0..block.rows()).map(|row| block.row(row).map(text).collect()));
    }
    connection.close().await.map(|()| rows)
}

/// JDBC has other punctuation in dates and times, an exponent in large numbers, and another letter case in hex.
fn is_same(kind: &str, ours: Option<&str>, theirs: &Json) -> bool {
    let digits = |text: &str| text.replace(|letter: char| !letter.is_ascii_digit(), "");
    let number = |text: &str| {
        (text.parse::<f64>().ok(), digits(text.split('E').next().unwrap_or_default()).trim_matches('0').to_owned())
    };
    match (ours, theirs) {
        (None, theirs) => theirs.is_null(),
        // The traced jobs kept their own date format, which has no century. jrnsync asks for ISO.
        (Some(ours), Json::String(theirs)) if kind == "DATE" => ours.len() >= 8 && theirs.ends_with(ours),
        (Some(ours), Json::String(theirs)) if kind.starts_with("TIME") => digits(ours) == digits(theirs),
        (Some(ours), Json::String(theirs)) if kind == "DECFLOAT" => number(ours) == number(theirs),
        (Some(ours), Json::String(theirs)) if kind.contains("BIT DATA") => ours.eq_ignore_ascii_case(theirs),
        (Some(ours), Json::String(theirs)) => ours == theirs,
        (Some(ours), theirs) => serde_json::from_str::<Json>(ours).is_ok_and(|ours| ours == *theirs),
    }
}

/// Returns how many rows were compared, and how many errors.
async fn check(trace: &Path) -> Result<(usize, usize)> {
    let golden: Json = serde_json::from_slice(&std::fs::read(trace.with_extension("golden.json"))?)?;
    let (sign_on, statements) = statements(exchanges(&String::from_utf8_lossy(&std::fs::read(trace)?))?);
    let (mut rows, mut errors, mut compared) = (Rows::new(), Vec::new(), 0);
    // Any other statement has neither rows nor an error of its own.
    let tells = |replies: &Replies| replies.contains_key(&0x180B) || !golden["error"].is_null();
    for replies in statements.into_iter().filter(tells) {
        match read(replies.into_iter().chain(sign_on.clone()).collect()).await {
            Ok(read) => rows.extend(read),
            Err(Failure::Sql { state, text }) => errors.push((state, text)),
            Err(failure) => return Err(format!("{failure:?}").into()),
        }
    }
    let list = |value: &Json| value.as_array().cloned().unwrap_or_default();
    for result in list(&golden["resultSets"]) {
        let (columns, expected) = (list(&result["columns"]), list(&result["rows"]));
        let is_row = |(ours, theirs): (&Vec<Option<String>>, &Json)| {
            let kind = |place: usize| columns[place]["typeName"].as_str().unwrap_or_default();
            ours.len() == columns.len()
                && (0..ours.len()).all(|place| is_same(kind(place), ours[place].as_deref(), &theirs[place]))
        };
        if !expected.is_empty() && !rows.windows(expected.len()).any(|ours| ours.iter().zip(&expected).all(is_row)) {
            return Err(format!(
                "JDBC read {} rows from {:.99}, and jrnsync {} from {:.99}",
                expected.len(),
                expected[0].to_string(),
                rows.len(),
                format!("{:?}", rows.first())
            )
            .into());
        }
        compared += expected.len();
    }
    let Some(state) = golden["error"]["sqlState"].as_str() else { return Ok((compared, 0)) };
    match errors.iter().any(|(ours, text)| ours.as_deref() == Some(state) && golden["error"]["message"] == **text) {
        true => Ok((compared, 1)),
        false => Err(format!("JDBC got {}, and jrnsync {errors:?}", golden["error"]).into()),
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<ExitCode> {
    let folder = std::env::args_os().nth(1).ok_or("give the folder of the traces")?;
    let mut traces = std::fs::read_dir(folder)?.map(|item| Ok(item?.path())).collect::<Result<Vec<_>>>()?;
    traces.retain(|path| path.extension().is_some_and(|ending| ending == "trace"));
    traces.sort();
    let (mut rows, mut errors, mut silent, mut different) = (0, 0, 0, 0);
    for trace in &traces {
        match check(trace).await {
            Ok((0, 0)) => silent += 1,
            Ok(compared) => (rows, errors) = (rows + compared.0, errors + compared.1),
            Err(cause) => {
                different += 1;
                println!("{}: {cause}", trace.file_name().unwrap_or_default().display());
            }
        }
    }
    let same = traces.len() - silent - different;
    println!(
        "{same} traces read as with JDBC, in {rows} rows and {errors} errors; {silent} have neither; {different} differ"
    );
    Ok(ExitCode::from(u8::from(different > 0 || same == 0)))
}
