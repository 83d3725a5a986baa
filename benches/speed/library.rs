//! A library of DDS, from its source members to a failover.

use std::fs;
use std::path::Path;

use crate::lab::{Lab, binary};
use crate::report::{Report, Section, seconds, thousands};
use crate::{Case, Result};

pub const CASES: &[Case] = &[("library-map", map), ("library-failover", failover)];

const LIBRARY: Section = Section { title: "A library", columns: &["Work", "Time", "At most", "Peak memory"] };
const FIELDS: u32 = 30;

fn map(lab: &Lab, report: &mut Report) -> Result<()> {
    let (folder, files) = (tempfile::tempdir()?, lab.sized(3000));
    let logical_files = write_sources(folder.path(), files)?;
    let usage = lab.empty(&lab.replica)?.measure(&mut mapping(folder.path()))?;
    if fs::read_dir(folder.path().join("maps"))?.count() < files as usize {
        return Err("not every file got a map".into());
    }
    let work = format!("`map` of {} physical and {} logical files", thousands(files), thousands(logical_files));
    let time = report.judged(seconds(usage.elapsed), usage.elapsed < 10.0);
    report.row(LIBRARY, &[&work, &time, "10 s", &format!("{:.0} MiB", usage.peak_mib)]);
    Ok(())
}

fn failover(lab: &Lab, report: &mut Report) -> Result<()> {
    let (folder, files, replica) = (tempfile::tempdir()?, lab.sized(1000), lab.empty(&lab.replica)?);
    let (logical_files, target) = (write_sources(folder.path(), files)?, replica.url());
    replica.measure(&mut mapping(folder.path()))?;
    fs::write(folder.path().join("empty.bin"), "")?;
    let first_run = ["catch-up", "empty.bin", "--maps", "maps", "--target", &target];
    let usage = replica.measure(binary().current_dir(folder.path()).args(first_run))?;
    replica.confirm("SELECT count(*) FROM pg_views WHERE schemaname = 'erp'", logical_files)?;
    let work = format!("Creating {} tables and {} views", thousands(files), thousands(logical_files));
    report.row(LIBRARY, &[&work, &seconds(usage.elapsed), "", &format!("{:.0} MiB", usage.peak_mib)]);

    let usage = replica.measure(binary().args(["promote", "--yes", "--target", &target]))?;
    replica.confirm("WITH new AS (INSERT INTO erp.p0 (id) VALUES ('1') RETURNING status) TABLE new", "A")?;
    let time = report.judged(seconds(usage.elapsed), usage.elapsed < 60.0);
    report.row(LIBRARY, &["`promote --yes` of those", &time, "60 s", &format!("{:.0} MiB", usage.peak_mib)]);
    Ok(())
}

fn mapping(folder: &Path) -> std::process::Command {
    let mut command = binary();
    command.current_dir(folder).args(["map", "qddssrc", "--library", "ERP", "--ccsid", "37", "--out", "maps"]);
    command
}

/// Five of six physical files get a logical one: a key, a unique key among selected rows, or a join. Gives their count.
fn write_sources(folder: &Path, files: u32) -> Result<u32> {
    let (folder, logical_files) = (folder.join("qddssrc"), files * 5 / 6);
    fs::create_dir(&folder)?;
    let line = |kind: &str, name: &str, size: &str, keywords: &str| {
        format!("     A          {kind:1} {name:10} {size:>6}         {keywords}\n")
    };
    let more: String = (3..FIELDS).map(|number| line("", &format!("F{number}"), "12A", "")).collect();
    let fields =
        line("", "ID", "9A", "") + &line("", "NAME", "20A", "") + &line("", "STATUS", "1A", "DFT('A')") + &more;
    for number in 0..files {
        fs::write(folder.join(format!("P{number}.pf")), line("R", "REC", "", "") + &fields)?;
    }
    for number in 0..logical_files {
        let unique = line("", "", "", "UNIQUE") + &line("R", "REC", "", &format!("PFILE(P{number})"));
        let lines = match number % 3 {
            0 => unique + &line("K", "ID", "", ""),
            1 => unique + &line("K", "NAME", "", "DESCEND") + &line("S", "STATUS", "", "RANGE('A' 'M')"),
            _ => [
                line("R", "JOINED", "", &format!("JFILE(P{number} P{})", number - 2)),
                line("J", "", "", "JOIN(1 2) JFLD(F3 ID)"),
                line("", "ID", "", "JREF(1)"),
                line("", "NAME", "", "JREF(2)"),
            ]
            .concat(),
        };
        fs::write(folder.join(format!("L{number}.lf")), lines)?;
    }
    Ok(logical_files)
}
