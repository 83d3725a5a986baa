//! Order entry into tables with more than a primary key. Logical replication writes to the same tables.

use jrnsync::demo::Server;

use crate::baselines::Publisher;
use crate::comparisons::{Goal, orders, race, row};
use crate::lab::{Database, Lab, jrnsync};
use crate::report::Report;
use crate::{Case, Result};

pub const CASES: &[Case] = &[
    ("schema-unique", |lab, report| {
        compare(lab, report, "with a second unique index on each table", SECOND_UNIQUE, (Some(1.5), Some(2.0)))
    }),
    ("schema-key", |lab, report| {
        compare(lab, report, "under a foreign key, with no special right", FOREIGN_KEY, (Some(1.0), Some(1.3)))
    }),
    ("schema-granted", |lab, report| {
        let schema = format!("{FOREIGN_KEY}; GRANT SET ON PARAMETER session_replication_role TO applier");
        compare(lab, report, "under a foreign key, with `session_replication_role`", &schema, (Some(2.0), Some(3.0)))
    }),
    ("schema-indexes", |lab, report| {
        compare(lab, report, "with five plain indexes a table", FIVE_INDEXES, (Some(1.75), Some(2.5)))
    }),
];

const SECOND_UNIQUE: &str = "CREATE UNIQUE INDEX ON shop.lines (item, ordno, lineno);
                             CREATE UNIQUE INDEX ON shop.stock (descr, item)";
const FOREIGN_KEY: &str = "ALTER TABLE shop.lines ADD FOREIGN KEY (item) REFERENCES shop.stock";
const FIVE_INDEXES: &str = "
    CREATE INDEX ON shop.lines (item); CREATE INDEX ON shop.lines (qty); CREATE INDEX ON shop.lines (price);
    CREATE INDEX ON shop.lines (due); CREATE INDEX ON shop.lines (note);
    CREATE INDEX ON shop.stock (descr); CREATE INDEX ON shop.stock (onhand); CREATE INDEX ON shop.stock (cost);
    CREATE INDEX ON shop.stock (moved); CREATE INDEX ON shop.stock (moved, item)";

fn compare(lab: &Lab, report: &mut Report, title: &str, schema: &str, goal: Goal) -> Result<()> {
    let workload = orders(lab);
    let stage = lab.stage(&workload)?;
    stage.template.sql("CREATE ROLE applier LOGIN IN ROLE pg_read_all_data, pg_write_all_data")?;
    stage.template.sql(&format!("{schema}; ANALYZE"))?;
    let ours = |replica: &Database| {
        let target = lab.replica.url("applier", &replica.name);
        replica.measure(jrnsync("catch-up", &stage.extracts, &target).arg(stage.extracts.path("changes")))
    };
    let publisher = Publisher::new(lab, &stage)?;
    let usages = race(lab, &stage, &ours, &|replica| publisher.drain_into(replica), lab.runs);
    lab.replica.sql(Server::SUPERUSER, "postgres", "DROP OWNED BY applier; DROP ROLE applier")?;
    row(report, &format!("Order entry, {title}"), "logical replication", usages?, goal);
    Ok(())
}
