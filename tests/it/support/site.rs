use std::cell::Cell;

use jrnsync::demo::writer::{Entry, Format, Table};

use super::{Folder, Jrnsync, Outcome, Replica, jrnsync};

/// What a user has: a replica, a folder of maps, and extracts to apply.
pub struct Site {
    pub replica: Replica<'static>,
    pub folder: Folder,
    files: Cell<u32>,
}

impl Site {
    pub fn new(tables: &[&Table]) -> Self {
        Self::with(Replica::new(), tables)
    }

    pub fn with(replica: Replica<'static>, tables: &[&Table]) -> Self {
        let site = Self { replica, folder: Folder::new(), files: Cell::new(0) };
        tables.iter().for_each(|table| site.map(table));
        site
    }

    /// Adds the table's map, or replaces it.
    pub fn map(&self, table: &Table) {
        table.write_map(self.folder.join("maps")).unwrap();
    }

    /// Writes the entries as a `*TYPE5` outfile, and gives its path.
    pub fn file(&self, entries: &[Entry]) -> String {
        self.file_as(Format::outfile(5), entries)
    }

    pub fn file_as(&self, format: impl Into<Format>, entries: &[Entry]) -> String {
        let format = format.into();
        let extension = if format == Format::Csv { "csv" } else { "bin" };
        self.files.set(self.files.get() + 1);
        let path = self.folder.join(&format!("extract{}.{extension}", self.files.get()));
        format.write(&path, entries).unwrap();
        path
    }

    /// `catch-up` with the site's maps and replica, ready for files and flags.
    pub fn command(&self) -> Jrnsync {
        jrnsync(["catch-up", "--maps", &self.folder.join("maps"), "--target", &self.replica.url()])
    }

    #[track_caller]
    pub fn catch_up(&self, files_and_flags: &[&str]) -> Outcome {
        self.command().args(files_and_flags).run()
    }

    #[track_caller]
    pub fn apply(&self, entries: &[Entry]) -> Outcome {
        self.apply_with(entries, &[])
    }

    #[track_caller]
    pub fn apply_with(&self, entries: &[Entry], flags: &[&str]) -> Outcome {
        self.command().args([self.file(entries)]).args(flags).run()
    }

    #[track_caller]
    pub fn status(&self) -> serde_json::Value {
        jrnsync(["status", "--json", "--target", &self.replica.url()]).run().json()
    }

    /// The rows of `SELECT <selection>`, sorted as text.
    #[track_caller]
    pub fn select(&self, selection: &str) -> Vec<String> {
        let mut rows = self.replica.rows(&format!("SELECT {selection}"));
        rows.sort();
        rows
    }

    /// Whether the table is missing or empty, either of which a refused first run can leave.
    #[track_caller]
    pub fn has_no_rows_in(&self, table: &str) -> bool {
        self.select(&format!("to_regclass('{table}') IS NULL")) == ["t"]
            || self.select(&format!("1 FROM {table}")).is_empty()
    }

    /// The kind of each fault on record, sorted.
    #[track_caller]
    pub fn faults(&self) -> Vec<String> {
        self.select("kind FROM jrnsync.faults")
    }

    /// From now on, notes the query's one value as each batch commits, which polling could miss. Needs an earlier run.
    #[track_caller]
    pub fn watch_commits(&self, query: &str) {
        self.replica.sql(&format!(
            "CREATE TABLE public.commits (number bigserial, seen text);
             CREATE FUNCTION public.note_commit() RETURNS trigger LANGUAGE plpgsql AS $$
             BEGIN INSERT INTO public.commits (seen) VALUES (coalesce(({query})::text, '')); RETURN NULL; END $$;
             CREATE CONSTRAINT TRIGGER note_commit AFTER INSERT OR UPDATE ON jrnsync.subscriptions
             DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION public.note_commit()"
        ));
    }

    /// The values noted since [`Site::watch_commits`], less repeats.
    #[track_caller]
    pub fn seen_at_commits(&self) -> Vec<String> {
        let mut seen = self.replica.rows("SELECT seen FROM public.commits ORDER BY number");
        seen.dedup();
        seen
    }
}
