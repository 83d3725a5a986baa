//! The dashboard and the alert rules, against a real Prometheus that scrapes a running `sync`.

use std::fs::{self, File};
use std::process::{Child, Command};

use jrnsync::demo::ReservedPort;
use serde_json::Value;

use crate::support::{Folder, Replica, Sync, http_get, jrnsync, wait_until};

const DASHBOARD: &str = include_str!("../../dashboards/jrnsync.json");
const ALERTS: &str = include_str!("../../dashboards/alerts.yml");
const MANUAL: &str = include_str!("../../docs/monitoring.md");

#[test]
fn each_alert_links_to_its_own_section_of_the_runbook() {
    let rules: Vec<_> = ALERTS.split("- alert: ").skip(1).collect();
    assert_eq!(rules.len(), MANUAL.matches("\n### Jrnsync").count());
    for rule in rules {
        let name = rule.lines().next().unwrap();
        assert!(rule.contains(&format!("docs/monitoring.md#{}\n", name.to_lowercase())), "{name} has no link");
        assert!(MANUAL.contains(&format!("\n### {name}\n")), "{name} has no section");
    }
}

#[test]
#[ignore = "needs prometheus and promtool on the PATH"]
fn every_query_of_the_dashboard_returns_data_from_a_running_sync() {
    let (extracts, replica) = (Folder::new(), Replica::new());
    let feeder = jrnsync(["demo", "--feed", extracts.path()]).spawn();
    feeder.wait_for("Writing");
    for words in [&["feed", "on"][..], &["feed", "add", "billing"]] {
        jrnsync(words).args(["--target", &replica.url(), "--subscription", "shop"]).run().exits(0);
    }
    let sync = jrnsync(["sync", "--watch", extracts.path(), "--maps", &extracts.join("maps")]);
    let sync = Sync::start(sync.args(["--target", &replica.url(), "--subscription", "shop"]));
    let prometheus = Prometheus::scraping(&sync.address);
    prometheus.wait_for("increase(jrnsync_transactions_total{outcome='rolled_back'}[1m]) > 0");

    let dashboard: Value = serde_json::from_str(DASHBOARD).unwrap();
    let panels = dashboard["panels"].as_array().unwrap().iter().filter(|panel| panel["type"] != "row");
    for target in panels.flat_map(|panel| panel["targets"].as_array().unwrap()) {
        let query = target["expr"].as_str().unwrap();
        prometheus.wait_for(&query.replace("$subscription", "shop").replace("$__rate_interval", "1m"));
    }
    prometheus.wait_for("count(jrnsync_table_state{state='proven'} == 1) == 3");
    prometheus.wait_for("absent(ALERTS)");

    let metrics = sync.get("/metrics").1;
    let file = File::open(prometheus.folder.write("metrics", &metrics)).unwrap();
    let lint = Command::new("promtool").args(["check", "metrics"]).stdin(file).output().unwrap();
    assert!(lint.status.success(), "{}", String::from_utf8_lossy(&lint.stderr));

    // The rules' unit tests make up their series, so they would not notice a metric that is gone.
    let words = [ALERTS, DASHBOARD, MANUAL].map(|text| text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_'));
    for name in words.into_iter().flatten().filter(|word| word.starts_with("jrnsync_")) {
        assert!(metrics.contains(&format!("{name}{{")) || metrics.contains(&format!("{name} ")), "no {name}");
    }
    for name in metrics.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next()) {
        assert!(MANUAL.contains(&format!("| `{name}")), "docs/monitoring.md does not list {name}");
    }
}

struct Prometheus {
    process: Child,
    address: String,
    folder: Folder,
    _port: ReservedPort,
}

impl Prometheus {
    fn scraping(target: &str) -> Self {
        let (folder, port) = (Folder::new(), ReservedPort::new().unwrap());
        let address = format!("127.0.0.1:{}", port.number);
        folder.write("alerts.yml", ALERTS);
        let settings = format!(
            "global: {{scrape_interval: 1s, evaluation_interval: 1s}}\nrule_files: [alerts.yml]\n\
             scrape_configs: [{{job_name: jrnsync, static_configs: [{{targets: ['{target}']}}]}}]"
        );
        let process = Command::new("prometheus")
            .args(["--config.file", &folder.write("prometheus.yml", settings), "--web.listen-address", &address])
            .args(["--storage.tsdb.path", &folder.join("data")])
            .stderr(File::create(folder.join("log")).unwrap())
            .spawn()
            .expect("prometheus is not on the PATH");
        Self { process, address, folder, _port: port }
    }

    /// Waits until the query gives a number.
    fn wait_for(&self, query: &str) {
        let escaped: String = query.bytes().map(|byte| format!("%{byte:02X}")).collect();
        wait_until(&format!("{query} returns data"), || {
            let (_, body) = http_get(&self.address, &format!("/api/v1/query?query={escaped}")).unwrap_or_default();
            let answer: Value = serde_json::from_str(&body).unwrap_or_default();
            assert_ne!(answer["status"], "error", "{query}: {body}");
            answer["data"]["result"][0]["value"][1].as_str().is_some_and(|value| value != "NaN")
        });
    }
}

impl Drop for Prometheus {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
        if std::thread::panicking() {
            eprintln!("{}", fs::read_to_string(self.folder.join("log")).unwrap_or_default());
        }
    }
}
