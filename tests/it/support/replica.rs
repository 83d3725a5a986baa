use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};

use jrnsync::demo::Server;

/// A new database, owned by a role of the same name that has no special rights.
pub struct Replica<'a> {
    pub server: &'a Server,
    pub name: String,
}

impl<'a> Replica<'a> {
    pub fn new() -> Self {
        Self::on(Server::shared().unwrap())
    }

    /// For a test that stops or reconfigures its server.
    pub fn on(server: &'a Server) -> Self {
        static CREATED: AtomicU32 = AtomicU32::new(0);
        let name = format!("replica{}", CREATED.fetch_add(1, Ordering::Relaxed));
        server.create_database(&name).unwrap();
        Self { server, name }
    }

    pub fn url(&self) -> String {
        self.server.url(&self.name, &self.name)
    }

    /// Before PostgreSQL 15, only a superuser may set `session_replication_role`.
    pub fn allow_replication_role(&self) {
        let run = |sql: String| self.server.sql(Server::SUPERUSER, &self.name, &sql);
        // Two grants at once would both change the parameter's one row.
        static GRANTING: Mutex<()> = Mutex::new(());
        let _alone = GRANTING.lock();
        match self.sql("SELECT current_setting('server_version_num')::int >= 150000").as_str() {
            "t" => run(format!("GRANT SET ON PARAMETER session_replication_role TO {}", self.name)),
            _ => run(format!("ALTER ROLE {} SUPERUSER", self.name)),
        }
        .unwrap();
    }

    /// Rows as `psql -At` prints them: one a line, columns between bars, NULL as nothing.
    #[track_caller]
    pub fn sql(&self, statements: &str) -> String {
        self.try_sql(statements).unwrap()
    }

    pub fn try_sql(&self, statements: &str) -> Result<String, jrnsync::Error> {
        self.server.sql(&self.name, &self.name, statements)
    }

    #[track_caller]
    pub fn rows(&self, query: &str) -> Vec<String> {
        self.sql(query).lines().map(str::to_owned).collect()
    }
}
