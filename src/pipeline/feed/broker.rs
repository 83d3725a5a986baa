//! Publishes changes to RabbitMQ, and waits for it to confirm them.

use std::fmt;
use std::time::Duration;

use lapin::options::{BasicPublishOptions, ConfirmSelectOptions, QueueDeclareOptions};
use lapin::types::{FieldTable, ShortString};
use lapin::uri::AMQPUri;
use lapin::{BasicProperties, Channel, Confirmation, Connection, ConnectionProperties};
use serde::Deserialize;

use super::Sink;
use crate::error::{Error, Result};
use crate::name::ObjectName;

/// A broker that is short of memory or disk stops answering, and does not hang up.
const PATIENCE: Duration = Duration::from_secs(30);
const PERSISTENT: u8 = 2;

/// A broker's URL. It prints without its credentials.
pub struct Address(AMQPUri);

pub struct Broker {
    address: Address,
    route: Route,
    link: Option<(Connection, Channel)>,
}

enum Route {
    /// A durable queue, which is declared if it is missing.
    Queue(String),
    /// An exchange of the user's.
    Exchange(String),
}

/// What a message's envelope takes from its change.
#[derive(Deserialize)]
struct Heading {
    id: String,
    table: ObjectName,
    operation: String,
}

impl Address {
    pub fn parse(url: &str) -> Result<Self> {
        let wrong = |cause: &str| {
            Error::usage(format!(
                "--amqp: {cause}. Write amqp://USER:PASSWORD@HOST:5672/VHOST, with any of / ? # @ in a part as %2F %3F %23 %40"
            ))
        };
        // Such a password would be read as a port and a virtual host, and shown in messages.
        let rest = url.split_once("://").map_or("", |(_, rest)| rest);
        if rest.split_once(['/', '?', '#']).is_some_and(|(_, path)| path.contains('@')) {
            return Err(wrong("the URL has an @ after its host"));
        }
        url.parse().map(Self).map_err(|cause: String| wrong(&cause))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "broker {}:{}", self.0.authority.host, self.0.authority.port)
    }
}

impl Broker {
    /// The names must fit AMQP's 255 bytes. Connects when there is something to deliver, and again after any failure.
    pub fn new(address: Address, exchange: Option<String>, subscriber: &str) -> Self {
        let route = exchange.map_or_else(|| Route::Queue(format!("jrnsync.{subscriber}")), Route::Exchange);
        Self { address, route, link: None }
    }

    async fn connect(&self) -> lapin::Result<(Connection, Channel)> {
        let properties = ConnectionProperties::default().with_connection_name("jrnsync".into());
        let connection = Connection::connect_uri(self.address.0.clone(), properties).await?;
        let mut channel = connection.create_channel().await?;
        if let Route::Queue(queue) = &self.route {
            // A queue that the user made, perhaps as a quorum queue, would refuse to be declared another way.
            let existing = QueueDeclareOptions { passive: true, ..Default::default() };
            if channel.queue_declare(queue.as_str().into(), existing, FieldTable::default()).await.is_err() {
                channel = connection.create_channel().await?;
                channel
                    .queue_declare(queue.as_str().into(), QueueDeclareOptions::durable(), FieldTable::default())
                    .await?;
            }
        }
        channel.confirm_select(ConfirmSelectOptions::default()).await?;
        Ok((connection, channel))
    }

    async fn publish(&mut self, changes: &[String]) -> Result<()> {
        let failed = |error: lapin::Error| Error::unreachable(error.to_string());
        let link = match self.link.take() {
            Some(link) => link,
            None => self.connect().await.map_err(failed)?,
        };
        let mut confirms = Vec::new();
        for change in changes {
            let Heading { id, table, operation } = serde_json::from_str(change)
                .map_err(|error| Error::halted(format!("a change in jrnsync.changes is damaged: {error}")))?;
            let (exchange, key) = match &self.route {
                Route::Queue(queue) => ("", queue.clone()),
                Route::Exchange(exchange) => {
                    (exchange.as_str(), format!("{}.{}.{operation}", table.library, table.name))
                }
            };
            let id = ShortString::try_new(id)
                .map_err(|_| Error::usage("the subscription's name is too long for a message id of 255 bytes"))?;
            let properties = BasicProperties::default()
                .with_message_id(id)
                .with_content_type("application/json".into())
                .with_delivery_mode(PERSISTENT);
            // Otherwise the broker confirms a message that no queue takes, and drops it.
            let options = BasicPublishOptions { mandatory: true, ..Default::default() };
            let published = link.1.basic_publish(exchange.into(), key.into(), options, change.as_bytes(), properties);
            confirms.push(published.await.map_err(failed)?);
        }
        for confirm in confirms {
            match confirm.await.map_err(failed)? {
                Confirmation::Ack(None) => {}
                Confirmation::Ack(Some(returned)) => {
                    return Err(Error::unreachable(format!(
                        "no queue takes the routing key {}, so the change stays unread. Bind one, or give the exchange \
                         an alternate exchange",
                        returned.routing_key
                    )));
                }
                _ => return Err(Error::unreachable("it refused a change, which stays unread. Is a queue full?")),
            }
        }
        self.link = Some(link);
        Ok(())
    }
}

impl Sink for Broker {
    async fn deliver(&mut self, changes: &[String]) -> Result<bool> {
        let silent = |_| Err(Error::unreachable(format!("no answer in {} s", PATIENCE.as_secs())));
        let published = tokio::time::timeout(PATIENCE, self.publish(changes)).await.unwrap_or_else(silent);
        published.map(|()| true).map_err(|error| error.at(&self.address))
    }
}
