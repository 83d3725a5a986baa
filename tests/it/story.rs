//! A replica's life, from its first rows to the day that it takes over, with one `sync` running throughout.

use jrnsync::demo::writer::{Column, Entry, Journal, NO_CYCLE, Table};
use jrnsync::row;

use crate::support::{Jrnsync, Outcome, Site, Sync, jrnsync};

const STOCK: &str = "item, qty FROM shop.stock";
const SALES: &str = "_rrn, item, qty FROM shop.sales";

#[test]
fn a_replica_is_loaded_kept_right_and_promoted_beside_a_running_sync() {
    let columns = || [Column::char("ITEM", 8), Column::packed("QTY", 7, 0)];
    let (stock, sales) = (Table::new("SHOP/STOCK", columns()).key(&["ITEM"]), Table::new("SHOP/SALES", columns()));

    // The shop has been open for years. That part of its journal is long gone.
    let mut source = Journal::new();
    let bolts = source.insert(NO_CYCLE, &stock, row!["BOLT", 100]);
    let nuts = source.insert(NO_CYCLE, &stock, row!["NUT", 200]);
    source.insert(NO_CYCLE, &stock, row!["WASHER", 300]);
    let old_sale = source.insert(NO_CYCLE, &sales, row!["WASHER", 1]);
    source.take();

    // Replication starts. The journal alone proves nothing about the rows from before it.
    let mut operator = Operator::starts_sync(Site::new(&[&stock, &sales]));
    let gears = source.insert(NO_CYCLE, &stock, row!["GEAR", 5]);
    operator.ships(&mut source);
    assert_eq!(operator.tables("unproven"), ["SHOP/SALES", "SHOP/STOCK"]);

    // The tables are copied while the shop sells. Each copy has one of these two sales, and not the other.
    operator.runs("mark --all").exits(0);
    let sale = source.begin();
    let bolts = source.update(sale, &bolts, row!["BOLT", 90]);
    source.insert(sale, &sales, row!["BOLT", 10]);
    source.commit(sale);
    operator.ships(&mut source);
    let sale = source.begin();
    let nuts = source.update(sale, &nuts, row!["NUT", 180]);
    source.insert(sale, &sales, row!["NUT", 20]);
    source.commit(sale);
    operator.saves("copies/STOCK.csv", "ITEM,QTY\nBOLT,100\nNUT,180\nWASHER,300\nGEAR,5\n");
    operator.saves("copies/SALES.csv", "_RRN,ITEM,QTY\n1,WASHER,1\n2,BOLT,10\n");
    operator.runs(&format!("load copies --as-of {}", source.sequence())).exits(0);
    assert_eq!(operator.tables("unproven"), ["SHOP/SALES", "SHOP/STOCK"]);

    // Once sync has passed the end of the copies, both tables are proven.
    operator.ships(&mut source);
    assert_eq!(operator.tables("proven"), ["SHOP/SALES", "SHOP/STOCK"]);
    assert_eq!(operator.site.select(STOCK), ["BOLT|90", "GEAR|5", "NUT|180", "WASHER|300"]);
    assert_eq!(operator.site.select(SALES), ["1|WASHER|1", "2|BOLT|10", "3|NUT|20"]);

    // A reorganize renumbers the sales, which have no key. They go stale, and the stock goes on.
    source.delete(NO_CYCLE, &old_sale);
    source.table_entry(NO_CYCLE, "F RG", &sales);
    let reorganized = source.sequence();
    let sale = source.begin();
    source.update(sale, &gears, row!["GEAR", 4]);
    source.insert_at(sale, &sales, 3, row!["GEAR", 1]);
    source.commit(sale);
    operator.ships(&mut source);
    assert_eq!(operator.tables("stale"), ["SHOP/SALES"]);
    operator.sync.wait_for_metric("stale_tables", 1.0);
    assert_eq!(operator.site.select(STOCK), ["BOLT|90", "GEAR|4", "NUT|180", "WASHER|300"]);
    assert_eq!(operator.site.select(SALES), ["2|BOLT|10", "3|NUT|20"]);
    operator.runs("promote").exits(5).says("SHOP/SALES");

    // A copy from just after the reorganize brings them back, with the sale that was kept aside on top.
    operator.saves("sales.csv", "_RRN,ITEM,QTY\n1,BOLT,10\n2,NUT,20\n");
    operator.runs(&format!("load sales.csv --table SHOP/SALES --as-of {reorganized}")).exits(0);
    assert_eq!(operator.site.select(SALES), ["1|BOLT|10", "2|NUT|20", "3|GEAR|1"]);
    operator.sync.wait_for_metric("stale_tables", 0.0);

    // Somebody writes to the replica. A verify finds that, and the repair spares a row that is newer than the copy.
    operator.site.replica.sql("UPDATE shop.stock SET qty = 0 WHERE item = 'WASHER'");
    operator.runs("mark --table SHOP/STOCK").exits(0);
    operator.saves("stock.csv", "ITEM,QTY\nBOLT,90\nNUT,180\nWASHER,300\nGEAR,4\n");
    source.update(NO_CYCLE, &nuts, row!["NUT", 500]);
    operator.ships(&mut source);
    let verify = format!("verify stock.csv --table SHOP/STOCK --as-of {}", source.sequence());
    operator.runs(&verify).exits(1).says("1 differing").says("WASHER").never_says("NUT");
    assert_eq!(operator.tables("unproven"), ["SHOP/STOCK"]);
    operator.runs(&format!("{verify} --repair")).exits(1);
    assert_eq!(operator.site.select(STOCK), ["BOLT|90", "GEAR|4", "NUT|500", "WASHER|300"]);

    // The rehearsal is clean, and changes nothing: sync goes on.
    operator.waits_until_caught_up();
    operator.runs("promote").exits(0).says("A failover now would be clean");
    source.insert(NO_CYCLE, &stock, row!["SPRING", 7]);

    // The source is lost in the middle of a sale.
    let last_sale = source.begin();
    source.update(last_sale, &bolts, row!["BOLT", 60]);
    source.insert(last_sale, &sales, row!["BOLT", 30]);
    operator.ships(&mut source);

    // Promotion names that sale, and the replica shows none of it.
    operator.waits_until_caught_up();
    operator.runs("promote --yes").exits(0).says(&format!("Lost cycles   {}", last_sale.id)).says("2 of 2 proven");
    assert_eq!(operator.site.select(STOCK), ["BOLT|90", "GEAR|4", "NUT|500", "SPRING|7", "WASHER|300"]);

    // The shop sells from PostgreSQL, which numbers the sale as the source would have: past the one that was lost.
    operator.site.replica.sql(
        "BEGIN;
         UPDATE shop.stock SET qty = qty - 2 WHERE item = 'BOLT';
         INSERT INTO shop.sales (item, qty) VALUES ('BOLT', 2);
         COMMIT",
    );

    // Should the old source come back to life, sync refuses what it sends.
    source.commit(last_sale);
    operator.uploads(&mut source);
    let Operator { site, sync, .. } = operator;
    sync.wait_for_metric("halted", 1.0);
    sync.wait_for_metric("lag_entries", 1.0);
    sync.process.wait_for("was promoted");
    assert_eq!(site.select(STOCK), ["BOLT|88", "GEAR|4", "NUT|500", "SPRING|7", "WASHER|300"]);
    assert_eq!(site.select(SALES), ["1|BOLT|10", "2|NUT|20", "3|GEAR|1", "5|BOLT|2"]);
}

struct Operator {
    site: Site,
    sync: Sync,
    /// The last entry shipped, with which the next extract starts.
    overlap: Option<Entry>,
}

impl Operator {
    fn starts_sync(site: Site) -> Self {
        site.folder.write("in/.keep", "");
        let sync = Sync::start(Self::command(&site, "sync --watch in --interval 50ms"));
        sync.wait_until_ready();
        Self { site, sync, overlap: None }
    }

    fn command(site: &Site, line: &str) -> Jrnsync {
        let command = jrnsync(line.split(' ')).in_folder(&site.folder);
        command.env("JRNSYNC_TARGET", site.replica.url()).env("JRNSYNC_MAPS", "maps")
    }

    #[track_caller]
    fn runs(&self, line: &str) -> Outcome {
        Self::command(&self.site, line).run()
    }

    fn saves(&self, name: &str, contents: &str) {
        self.site.folder.write(name, contents);
    }

    fn uploads(&mut self, source: &mut Journal) {
        let entries: Vec<_> = self.overlap.take().into_iter().chain(source.take()).collect();
        std::fs::rename(self.site.file(&entries), self.site.folder.join(&format!("in/{}", source.sequence()))).unwrap();
        self.overlap = entries.last().cloned();
    }

    /// Uploads the new entries, and waits until sync has applied them.
    #[track_caller]
    fn ships(&mut self, source: &mut Journal) {
        self.uploads(source);
        let last = source.sequence().to_string();
        self.sync.wait_until("the extract is applied", || self.site.status()["position"]["sequence"] == last);
    }

    /// `promote` waits for this too, but only for a few seconds.
    #[track_caller]
    fn waits_until_caught_up(&self) {
        self.sync.wait_until("sync is caught up", || self.site.status()["writer"] == "caught-up");
    }

    fn tables(&self, state: &str) -> Vec<String> {
        let status = self.site.status();
        let tables = status["tables"].as_array().unwrap().iter().filter(|table| table["state"] == state);
        tables.map(|table| table["table"].as_str().unwrap().to_owned()).collect()
    }
}
