//! Publishing to a real RabbitMQ.

use lapin::message::Delivery;
use lapin::options::{QueueBindOptions, QueueDeclareOptions};
use lapin::types::{AMQPValue, FieldTable};
use serde_json::Value;

use super::kills::{deduplicated, kill_soon, random, traffic};
use super::rabbit::{PASSWORD, Rabbit};
use super::{Site, brief};

fn bodies(messages: &[Delivery]) -> Vec<Value> {
    messages.iter().map(|message| serde_json::from_slice(&message.data).unwrap()).collect()
}

#[test]
#[ignore = "needs rabbitmq-server"]
fn killing_the_publisher_loses_no_change_and_each_message_has_its_id() {
    let (rabbit, mut site, mut random) = (Rabbit::shared(), Site::feeding(""), random());
    let ids = traffic(&mut site, 2000, &mut random);
    site.catch_up().run().exits(0);
    let publisher = || site.command("changes --subscriber killed --amqp").args([rabbit.url()]);
    let kept = || site.replica.sql("SELECT count(*) FROM jrnsync.changes");
    for _ in 0..3 {
        let before = kept();
        kill_soon(publisher().spawn(), &mut random, |_| kept() != before);
    }
    assert_eq!(publisher().run().exits(0).stdout, "");

    let messages = rabbit.drain("jrnsync.killed");
    assert_eq!(deduplicated(&bodies(&messages)), ids);
    let properties = &messages[0].properties;
    assert_eq!(properties.message_id().as_ref().unwrap().as_str(), ids[0]);
    assert_eq!(*properties.delivery_mode(), Some(2));
}

#[test]
#[ignore = "needs rabbitmq-server"]
fn a_change_that_no_queue_takes_stays_unread_until_one_does() {
    let (rabbit, mut site) = (Rabbit::shared(), Site::feeding(""));
    site.stock_up(&["BOLT"]);
    let publisher = |flags| site.command(&format!("changes --subscriber a {flags}")).env("JRNSYNC_AMQP", rabbit.url());
    publisher("--exchange missing").run().exits(4).says("no exchange 'missing'").never_says(PASSWORD);
    publisher("--exchange amq.topic").run().exits(4).says("routing key SHOP.STOCK.insert");
    let follower = publisher("--exchange amq.topic --follow").spawn();
    follower.wait_for("trying again");
    rabbit.with_channel(async |channel| {
        channel.queue_declare("stock".into(), QueueDeclareOptions::durable(), FieldTable::default()).await?;
        let (options, key) = (QueueBindOptions::default(), "SHOP.STOCK.*".into());
        channel.queue_bind("stock".into(), "amq.topic".into(), key, options, FieldTable::default()).await
    });
    crate::support::wait_until("it is confirmed", || site.overview()["kept"] == 0);
    assert_eq!(bodies(&rabbit.drain("stock")).iter().map(brief).collect::<Vec<_>>(), ["insert BOLT applied"]);
}

#[test]
#[ignore = "needs rabbitmq-server"]
fn a_change_that_a_full_queue_refuses_stays_unread() {
    let (rabbit, mut site) = (Rabbit::shared(), Site::feeding(""));
    let mut limit = FieldTable::default();
    limit.insert("x-max-length".into(), AMQPValue::LongInt(1));
    limit.insert("x-overflow".into(), AMQPValue::LongString("reject-publish".into()));
    rabbit.with_channel(async |channel| {
        channel.queue_declare("jrnsync.full".into(), QueueDeclareOptions::durable(), limit).await
    });
    site.stock_up(&["BOLT", "NUT"]);
    site.command("changes --subscriber full --amqp").args([rabbit.url()]).run().exits(4).says("refused a change");
    assert_eq!(site.story("--subscriber full --peek").len(), 2);
}

#[test]
#[ignore = "needs rabbitmq-server"]
fn no_message_shows_the_brokers_password() {
    let (rabbit, mut site) = (Rabbit::shared(), Site::feeding(""));
    site.stock_up(&["BOLT"]);
    let with_password = |password: &str| rabbit.url().replace(PASSWORD, password);
    for (url, code, words) in [
        (with_password("wr0ng"), 4, "ACCESS"),
        (with_password("12/wr0ng"), 2, "%2F"),
        (with_password("wr0ng#1"), 2, "%23"),
        (with_password("wr0ng").replace("amqp:", "http:"), 2, "scheme"),
        (with_password("wr0ng").replace("amqp://", ""), 2, "--amqp"),
    ] {
        let publisher = site.command("changes --subscriber a --log-level trace --amqp").args([url]);
        publisher.run().exits(code).says(words).never_says("wr0ng");
    }
}
