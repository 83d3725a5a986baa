//! A throwaway RabbitMQ on the loopback address, and a client of it.

use std::net::{Ipv4Addr, TcpStream};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use futures_util::StreamExt;
use jrnsync::demo::ReservedPort;
use lapin::message::Delivery;
use lapin::options::{BasicConsumeOptions, QueueDeclareOptions};
use lapin::types::FieldTable;
use lapin::{Channel, Connection, ConnectionProperties};

use crate::support::{Folder, wait_until};

/// Debian's own script, without the wrapper that runs it as the system's broker.
const SERVER: &str = "/usr/lib/rabbitmq/bin/rabbitmq-server";
pub const PASSWORD: &str = "s3cret";

/// Runs until its input closes, which happens however the tests end.
const KEEPER: &str = r#"
epmd & mapper=$!
until epmd -names; do sleep 0.1; done
"$1" </dev/null & server=$!
read -r _
kill -KILL "$server" "$mapper"
wait
rm -rf "$HOME""#;

pub struct Rabbit {
    port: u16,
    _ports: [ReservedPort; 3],
    _keeper: Child,
    _folder: Folder,
}

impl Rabbit {
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Rabbit> = LazyLock::new(Rabbit::start);
        &SHARED
    }

    fn start() -> Self {
        assert!(std::fs::exists(SERVER).unwrap(), "{SERVER} is missing: apt-get install rabbitmq-server");
        let ports = [(); 3].map(|()| ReservedPort::new().unwrap());
        let [port, mapper, cluster] = ports.each_ref().map(|port| port.number);
        let folder = Folder::new();
        let settings = format!("listeners.tcp.1 = 127.0.0.1:{port}\ndefault_user = feed\ndefault_pass = {PASSWORD}\n");
        let log = std::fs::File::create(folder.join("output")).unwrap();
        let mut keeper = Command::new("/bin/sh");
        keeper.args(["-c", KEEPER, "rabbit-keeper", SERVER]).current_dir(folder.path()).process_group(0).env_clear();
        keeper.envs([
            ("PATH", "/usr/bin:/bin"),
            ("HOME", folder.path()),
            ("ERL_EPMD_ADDRESS", "127.0.0.1"),
            ("ERL_EPMD_PORT", &mapper.to_string()),
            ("ERL_AFLAGS", "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}"),
            ("RABBITMQ_ALLOW_INPUT", "true"),
            ("RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS", "-noinput +S 1"),
            ("RABBITMQ_NODENAME", "throwaway@localhost"),
            ("RABBITMQ_DIST_PORT", &cluster.to_string()),
            ("RABBITMQ_CONF_ENV_FILE", &folder.write("environment", "")),
            ("RABBITMQ_CONFIG_FILE", &folder.write("rabbitmq.conf", settings)),
            ("RABBITMQ_ENABLED_PLUGINS_FILE", &folder.write("plugins", "[].")),
            ("RABBITMQ_MNESIA_BASE", &folder.join("data")),
            ("RABBITMQ_LOG_BASE", &folder.join("logs")),
        ]);
        let keeper = keeper.stdin(Stdio::piped()).stderr(log.try_clone().unwrap()).stdout(log).spawn().unwrap();
        wait_until("RabbitMQ listens", || {
            let output = std::fs::read_to_string(folder.join("output")).unwrap();
            assert!(!output.contains("BOOT FAILED"), "{output}");
            output.contains("completed with") && TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_ok()
        });
        Self { port, _ports: ports, _keeper: keeper, _folder: folder }
    }

    pub fn url(&self) -> String {
        format!("amqp://feed:{PASSWORD}@127.0.0.1:{}/%2f", self.port)
    }

    pub fn with_channel<T>(&self, work: impl AsyncFnOnce(&Channel) -> lapin::Result<T>) -> T {
        let session = async {
            let connection = Connection::connect(&self.url(), ConnectionProperties::default()).await?;
            let outcome = work(&connection.create_channel().await?).await;
            connection.close(200, "".into()).await.and(outcome)
        };
        tokio::runtime::Runtime::new().unwrap().block_on(session).unwrap()
    }

    /// Takes every message of a queue.
    pub fn drain(&self, queue: &str) -> Vec<Delivery> {
        self.with_channel(async |channel| {
            let passive = QueueDeclareOptions { passive: true, ..Default::default() };
            let count = channel.queue_declare(queue.into(), passive, FieldTable::default()).await?.message_count();
            let options = BasicConsumeOptions { no_ack: true, ..Default::default() };
            let consumer = channel.basic_consume(queue.into(), "".into(), options, FieldTable::default()).await?;
            consumer.take(count as usize).collect::<Vec<_>>().await.into_iter().collect()
        })
    }
}
