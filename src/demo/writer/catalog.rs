//! What the catalog says of a table, for the types that are text or numbers.

use super::table::Table;

/// Each column's name and value. An empty one is NULL.
pub type CatalogRow = Vec<(&'static str, String)>;

impl Table {
    /// The rows of the query of fields. A column's `default` becomes its DFT.
    pub fn catalog_fields(&self, members: usize) -> Vec<CatalogRow> {
        let map: toml::Table = self.map().parse().unwrap_or_default();
        let list = |name| map.get(name).and_then(toml::Value::as_array).cloned().unwrap_or_default();
        let (key, mut position, mut rows) = (list("key"), 1, Vec::new());
        for (ordinal, (column, line)) in (1..).zip(self.0.columns.iter().zip(list("columns"))) {
            let mut parts = line["type"].as_str().unwrap_or_default().split(['(', ',', ')']);
            let (kind, length, scale) = (parts.next(), parts.next(), parts.next().unwrap_or_default());
            let data_type = match kind.unwrap_or_default() {
                "packed" => "DECIMAL".to_owned(),
                "zoned" => "NUMERIC".to_owned(),
                other => other.to_uppercase(),
            };
            let in_key = key.iter().position(|field| field.as_str() == Some(&column.name));
            let mut row = self.catalog_names("SYSTEM_TABLE_SCHEMA", "SYSTEM_TABLE_NAME");
            row.extend([
                ("TABLE_NAME", self.0.file.clone()),
                ("NUMBER_MEMBERS", members.to_string()),
                ("ACCESS_PATH_TYPE", if key.is_empty() { "ARRIVAL SEQUENCE" } else { "KEYED UNIQUE" }.into()),
                ("COLUMN_COUNT", self.0.columns.len().to_string()),
                ("ORDINAL_POSITION", ordinal.to_string()),
                ("SYSTEM_COLUMN_NAME", column.name.clone()),
                ("COLUMN_NAME", column.name.clone()),
                ("CCSID", if data_type.ends_with("CHAR") { "37" } else { "" }.into()),
                ("DATA_TYPE", data_type),
                ("LENGTH", length.map_or(column.width.to_string(), str::to_owned)),
                ("NUMERIC_SCALE", scale.into()),
                ("IS_NULLABLE", if column.nullable { "Y" } else { "N" }.into()),
                ("BUFFER_POSITION", position.to_string()),
                ("BUFFER_LENGTH", column.width.to_string()),
                ("HAS_DEFAULT", "Y".into()),
                (
                    "COLUMN_DEFAULT",
                    line.get("default").map(|value| value.to_string().replace('"', "'")).unwrap_or_default(),
                ),
                ("KEY_POSITION", in_key.map(|at| (at + 1).to_string()).unwrap_or_default()),
            ]);
            let unused =
                ["TEXT_DESCRIPTION", "DATE_FORMAT", "TIME_FORMAT", "IS_IDENTITY", "HAS_FLDPROC", "COLUMN_TEXT"];
            row.extend(
                unused.into_iter().chain(["COLUMN_HEADING", "CONSTRAINT_POSITION"]).map(|name| (name, String::new())),
            );
            position += column.width;
            rows.push(row);
        }
        rows
    }

    /// Its member's row in `SYSPARTITIONSTAT`.
    pub fn catalog_member(&self, rows: usize) -> CatalogRow {
        let mut row = self.catalog_names("SYSTEM_TABLE_SCHEMA", "SYSTEM_TABLE_NAME");
        row.extend([("SYSTEM_TABLE_MEMBER", self.0.member.clone()), ("NUMBER_ROWS", rows.to_string())]);
        row.push(("SOURCE_TYPE", String::new()));
        row
    }

    /// Its row in `JOURNALED_OBJECTS`.
    pub fn catalog_journal(&self, journal: &str) -> CatalogRow {
        let (library, name) = journal.split_once('/').unwrap_or_default();
        let mut row = self.catalog_names("OBJECT_LIBRARY", "OBJECT_NAME");
        row.extend([
            ("OBJECT_TYPE", "*FILE".into()),
            ("JOURNAL_LIBRARY", library.into()),
            ("JOURNAL_NAME", name.into()),
        ]);
        row.push(("JOURNAL_IMAGES", if self.0.before_images { "*BOTH" } else { "*AFTER" }.into()));
        row
    }

    fn catalog_names(&self, library: &'static str, file: &'static str) -> CatalogRow {
        vec![(library, self.0.library.clone()), (file, self.0.file.clone())]
    }
}
