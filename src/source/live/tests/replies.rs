//! No reply of Mapepire makes the client panic or hang.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Value, json};

use super::*;
use crate::journal::Point;
use crate::source::live::failures::garbled;
use crate::source::live::mapepire::reply::Reply;

fn odd_value() -> impl Strategy<Value = Value> {
    let texts = ["", "0", "-1", "1", "1003", "18446744073709551615", "RCV0001", "ATTACHED", "é", "F", "9999-12-31"];
    prop_oneof![
        4 => select(texts.to_vec()).prop_map(Value::from),
        2 => select(vec![json!(null), json!(true), json!(false), json!([]), json!([[]]), json!({}), json!(0.5)]),
        1 => any::<i64>().prop_map(Value::from),
        1 => ".{0,40}".prop_map(Value::from),
    ]
}

/// Replaces the part that `path` leads to. Half of the steps from the top go into the rows.
fn damage(value: &mut Value, path: &[Index], new: Value) {
    let part = match (&mut *value, path.first()) {
        (Value::Object(map), Some(step)) if map.contains_key("data") && step.index(2) == 0 => map.get_mut("data"),
        (Value::Object(map), Some(step)) => Some(step.index(map.len())).and_then(|index| map.values_mut().nth(index)),
        (Value::Array(list), Some(step)) if !list.is_empty() => Some(step.get_mut(list)),
        _ => None,
    };
    match part {
        Some(part) => damage(part, &path[1..], new),
        None => *value = new,
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(64))]

    #[test]
    fn any_text_is_a_reply_or_a_printable_error(text in r#"(\{"id":"1","success":true,)?[\[\]{}",:\\0-9a-z.\x00-\x1f-]{0,80}"#) {
        let error = Reply::parse(&text).map_or_else(|error| error, |reply| reply.failure());
        prop_assert!(![error, garbled(&text)].iter().any(|error| error.to_string().contains(char::is_control)));
    }

    #[test]
    fn a_damaged_reply_gives_an_error_or_an_answer_within_the_limit(
        request in select(vec!["connect", "RECEIVER_INFO", "RECEIVER_INFO", "FETCH FIRST", "8001", "MIN(", "PARTITION", "SYSCOLUMNS2", "SYSCONTROLS", "RRN(T)"]),
        start in 0..5usize,
        damages in prop::collection::vec((prop::collection::vec(any::<Index>(), 1..6), odd_value()), 1..4),
    ) {
        let mut journal = Journal::new();
        insert(&mut journal, 1);
        let known = bookmark(&journal);
        journal.begin();
        journal.switch_receiver();
        journal.table_entry(NO_CYCLE, "R PT", &stock()).data = vec![7; 8002];
        let (server, mut live) = serve(&journal);
        server.system().set_rows(&stock(), "STOCK", &[stock().record(1, row!["BOLT", 1])]);
        server.system().fault(request, Fault::Rewrite(Box::new(|mut reply| {
            damages.into_iter().for_each(|(path, new)| damage(&mut reply, &path, new));
            reply.to_string()
        })));
        let unknown = Bookmark { receiver: None, ..known };
        let points = [Point::Sequence(1001), Point::Time(known.time)].map(Start::At);
        let start = [Start::After(known), Start::After(unknown), points[0], points[1], Start::Head][start];
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let polled = runtime.block_on(live.poll(start, Limit { entries: 5, ..ALL })).map(|polled| polled.entries.len());
        let copied = runtime.block_on(tables::copy(&live.host, &stock())).map(|rows| rows.len());
        for outcome in [polled, copied] {
            match outcome {
                Ok(count) => prop_assert!(count <= 5),
                Err(error) => prop_assert!(!error.to_string().contains("no answer within"), "{error}"),
            }
        }
    }
}

#[tokio::test]
async fn replies_that_are_endless_huge_or_for_another_request_are_refused() {
    let server = StandIn::start();
    let host = host(&server);
    for (change, words) in [
        (json!({"data": [], "is_done": false}), "0 rows"),
        (json!({"data": vec![["1"]; 300]}), "300 rows"),
        (json!({"data": [["1", "2"]]}), "columns"),
        (json!({"data": [[0.1]]}), "a whole number"),
        (json!({"id": "unparseable_1"}), "unparseable_1"),
    ] {
        let rewrite = move |mut reply: Value| {
            reply.as_object_mut().unwrap().extend(change.as_object().unwrap().clone());
            reply.to_string()
        };
        server.system().fault("SYSDUMMY1", Fault::Rewrite(Box::new(rewrite)));
        assert_fails(host.query("SELECT 1 FROM SYSIBM.SYSDUMMY1").await, ErrorKind::Unreachable, words);
    }
    server.system().fault("SYSDUMMY1", Fault::Rewrite(Box::new(|_| " ".repeat(33 << 20))));
    assert_fails(host.query("SELECT 1 FROM SYSIBM.SYSDUMMY1").await, ErrorKind::Unreachable, "too long");
}
