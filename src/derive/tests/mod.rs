mod catalog_objects;
mod constraints;
mod damage;
mod ddl;
mod dds;
mod defaults;
mod edits;
mod exports;
mod generated;
mod keys;
mod logical;

use super::*;

const DEFAULTS: Defaults = Defaults { library: None, ccsid: 37, lobs: false };

fn in_lib() -> Defaults {
    Defaults { library: "LIB".parse().ok(), ..DEFAULTS }
}

/// Cells split at commas: how CSV is really read is the command's concern.
fn rows(text: &str) -> Rows {
    let mut lines = text.lines().map(|line| line.split(',').map(str::to_owned).collect::<Vec<_>>());
    let mut rows = Rows::new(lines.next().unwrap_or_default());
    (2..).zip(lines).for_each(|(number, cells)| rows.push(format!("line {number}"), cells));
    rows
}

fn read_csv(path: &Path, columns: &[&str]) -> Result<Option<Rows>> {
    let rows = rows(&input::text(&input::bytes(path)?));
    Ok(rows.require(&columns[..2]).is_ok().then_some(rows))
}

fn derive_with(defaults: Defaults, files: &[(&str, impl AsRef<[u8]>)]) -> Findings {
    let folder = tempfile::tempdir().unwrap();
    for (name, contents) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, contents).unwrap();
    }
    Findings::from_files(&[folder.path().to_owned()], defaults, &read_csv, &Folder::read(&folder.path().join("maps")))
        .unwrap()
}

fn from_catalog(export: &str, defaults: Defaults) -> Findings {
    Findings::from_catalog("host", &rows(export), &[], defaults, &Folder::default()).unwrap()
}

fn derive(files: &[(&str, impl AsRef<[u8]>)]) -> Findings {
    derive_with(in_lib(), files)
}

impl Findings {
    #[track_caller]
    fn draft(&self, table: &str) -> &Draft {
        assert_eq!(self.problems, []);
        self.drafts.iter().find(|draft| draft.source.name.to_string() == table).unwrap()
    }

    /// A setting of a table's map without quotes: each item of a list, or the one value. A table has its keys sorted.
    #[track_caller]
    fn setting(&self, table: &str, key: &str) -> Vec<String> {
        fn plain(value: &toml::Value) -> String {
            match value {
                toml::Value::String(text) => text.clone(),
                toml::Value::Array(items) => format!("[{}]", items.iter().map(plain).collect::<Vec<_>>().join(", ")),
                toml::Value::Table(table) => {
                    let mut settings: Vec<_> =
                        table.iter().map(|(key, value)| format!("{key}: {}", plain(value))).collect();
                    settings.sort();
                    settings.join("; ")
                }
                other => other.to_string(),
            }
        }
        let map: toml::Table = self.draft(table).text.parse().unwrap();
        map.get(key).map_or(vec![], |value| {
            value.as_array().map_or(vec![plain(value)], |list| list.iter().map(plain).collect())
        })
    }

    /// Each omission as its kind and name.
    fn omitted(&self) -> Vec<String> {
        self.all_omissions().iter().map(|omission| format!("{:?} {}", omission.kind, omission.name)).collect()
    }

    /// A table's map without its comment lines, quotes and alignment: a line for each setting and each column.
    #[track_caller]
    fn outline(&self, table: &str) -> Vec<String> {
        let is_shown =
            |line: &&str| !line.starts_with(['#', ']']) && *line != "columns = [" && !line.starts_with("promote");
        let lines = self.draft(table).text.lines().filter(is_shown);
        let plain =
            |line: &str| line.replace("{ name = ", "").replace(" },", "").replace("type = ", "").replace('"', "");
        lines.map(|line| plain(line).split_whitespace().collect::<Vec<_>>().join(" ")).collect()
    }

    /// The same without the blanks and zeros that nearly every field of DDS has as its default.
    #[track_caller]
    fn dds_outline(&self, table: &str) -> Vec<String> {
        let is_shown = |part: &&str| !["default =", "default = 0"].contains(&part.trim_end());
        self.outline(table)
            .iter()
            .map(|line| line.split(", ").filter(is_shown).collect::<Vec<_>>().join(", "))
            .collect()
    }

    fn remarks(&self) -> String {
        self.drafts.iter().flat_map(|draft| &draft.remarks).chain(&self.notes).cloned().collect::<Vec<_>>().join("\n")
    }

    #[track_caller]
    fn assert_refuses(&self, words: &str) {
        assert!(
            self.problems.iter().any(|problem| problem.to_string().contains(words)),
            "{words}: {:?}",
            self.problems
        );
    }
}
