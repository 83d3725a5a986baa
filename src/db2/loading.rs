//! The CL that replaces a table's rows with those of an exported file, which it expects in `/tmp`.

use super::quote::string;
use crate::name::{Name, ObjectName};
use crate::schema::{Generated, Members, TableMap, ValueType};

const WORK_FILE: &str = "QTEMP/JRNSYNC";
const WORK_MEMBER: &str = "/QSYS.LIB/QTEMP.LIB/JRNSYNC.FILE/JRNSYNC.MBR";
/// What a line of a source member holds, less room for its continuation.
const LINE: usize = 76;

/// A file, and the member that its rows are for.
pub struct Upload {
    pub name: String,
    pub member: Name,
    pub rows: u64,
}

/// CPYFRMSTMF fills only a program-described file, and CPYF takes the bytes from there as they are.
pub fn records(map: &TableMap, upload: &Upload) -> Result<Vec<String>, String> {
    let (table, member, path) = (map.source, upload.member, path(map, upload)?);
    // CPYF leaves the old rows alone if there are no new ones.
    if upload.rows == 0 {
        return Ok(vec![format!("CLRPFM FILE({table}) MBR({member})")]);
    }
    Ok(vec![
        format!("CRTPF FILE({WORK_FILE}) RCDLEN({}) SIZE(*NOMAX)", map.width()),
        format!(
            "CPYFRMSTMF FROMSTMF({path}) TOMBR('{WORK_MEMBER}') MBROPT(*REPLACE) CVTDTA(*NONE) ENDLINFMT(*FIXED) \
             TABEXPN(*NO)"
        ),
        format!("CPYF FROMFILE({WORK_FILE}) TOFILE({table}) TOMBR({member}) MBROPT(*REPLACE) FMTOPT(*NOCHK)"),
        format!("DLTF FILE({WORK_FILE})"),
    ])
}

/// An error is why CPYFRMIMPF would not load the file as it is.
pub fn csv(map: &TableMap, upload: &Upload) -> Result<Vec<String>, String> {
    if map.members == Members::All {
        return Err("CPYFRMIMPF fills one member, and the file has the rows of all".to_owned());
    } else if let Some(column) = map.columns.iter().find(|column| column.skip) {
        return Err(format!("CPYFRMIMPF needs every column, and the map skips {}", column.name));
    }
    for field in map.fields.iter().filter(|field| field.column.is_some()) {
        if field.value_type == ValueType::Bytea {
            return Err(format!("{} is in hex, which CPYFRMIMPF would take for text", map.source_name(field)));
        } else if map.generated(field) == Some(Generated::Expression) {
            return Err(format!("{} is generated, and takes no value", map.source_name(field)));
        }
    }
    let has_identity = map.identities().any(|field| field.column.is_some());
    Ok(vec![format!(
        "CPYFRMIMPF FROMSTMF({}) TOFILE({} {}) MBROPT(*REPLACE) FROMCCSID(1208) RCDDLM(*LF) STRESCCHR(*STRDLM) \
         RMVBLANK(*NONE) DATFMT(*ISO) TIMFMT(*ISO) DECPNT(*PERIOD) RMVCOLNAM(*YES) ERRLVL(0){}",
        path(map, upload)?,
        map.source,
        upload.member,
        if has_identity { " IDCOL(*FROMFLD)" } else { "" }
    )])
}

pub fn run_sql(statement: &str) -> String {
    format!("RUNSQL SQL({}) COMMIT(*NONE) NAMING(*SQL)", string(statement))
}

fn path(map: &TableMap, upload: &Upload) -> Result<String, String> {
    match map.source.is_plain() && ObjectName::new(map.source.library, upload.member).is_plain() {
        true => Ok(string(format!("/tmp/{}", upload.name))),
        false => Err("its name cannot stand in a CL command".to_owned()),
    }
}

/// The commands as the source of a CL program.
pub fn program(commands: &[String]) -> String {
    let mut source = "PGM\n".to_owned();
    for command in commands {
        let mut rest = command.as_str();
        while rest.len() > LINE {
            // The blanks before a plus count, and those that start the next line do not.
            let most = rest.floor_char_boundary(LINE);
            let (line, later) = rest.split_at(rest[..most].rfind(") ").map_or(most, |end| end + 2));
            let (line, later) = rest.split_at(line.len() + later.len() - later.trim_start().len());
            source.extend([line, "+\n  "]);
            rest = later;
        }
        source.extend([rest, "\n"]);
    }
    source + "ENDPGM\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn continued_lines_fit_a_source_member_and_join_up_to_their_command() {
        let commands = [format!("A B({}) C('{}')", "1".repeat(70), "x y".repeat(80)), "D".to_owned()];
        let source = program(&commands);
        assert!(source.lines().all(|line| line.len() <= 80 && !line.starts_with("   ")), "{source}");
        assert_eq!(source.replace("+\n  ", ""), format!("PGM\n{}\nENDPGM\n", commands.join("\n")));
    }
}
