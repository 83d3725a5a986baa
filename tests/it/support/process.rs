use std::ffi::OsStr;
use std::fmt;
use std::fs::{self, File};
use std::process::{Child, Command, Stdio};

pub use rustix::process::Signal;
use rustix::process::{Pid, kill_process};

use super::{Folder, comes_true};

const BINARY: &str = env!("CARGO_BIN_EXE_jrnsync");

/// The real binary, with an empty home and none of the caller's settings.
pub fn jrnsync(args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Jrnsync {
    isolated(Command::new(BINARY), args)
}

/// The same, unable to write a file past so many blocks of 512 bytes, as on a disk that fills up.
pub fn jrnsync_with_room(blocks: u32, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Jrnsync {
    let mut command = Command::new("sh");
    command.args(["-c", &format!(r#"trap '' XFSZ; ulimit -f {blocks} && exec "$0" "$@""#), BINARY]);
    isolated(command, args)
}

fn isolated(mut command: Command, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Jrnsync {
    let home = Folder::new();
    let kept = ["PATH", "TMPDIR", "JRNSYNC_PG_BIN", "LLVM_PROFILE_FILE"];
    command.env_clear().envs(kept.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
    command.args(args).env("HOME", home.path()).env("TZ", "UTC").stdin(Stdio::null());
    command.stdout(File::create(home.join("stdout")).unwrap()).stderr(File::create(home.join("stderr")).unwrap());
    Jrnsync { command, home }
}

#[must_use]
pub struct Jrnsync {
    command: Command,
    home: Folder,
}

impl Jrnsync {
    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn in_folder(mut self, folder: &Folder) -> Self {
        self.command.current_dir(folder.path());
        self
    }

    pub fn stdout(mut self, stdout: impl Into<Stdio>) -> Self {
        self.command.stdout(stdout);
        self
    }

    #[track_caller]
    pub fn run(self) -> Outcome {
        self.spawn().wait()
    }

    pub fn spawn(mut self) -> Background {
        Background { child: self.command.spawn().unwrap(), home: self.home }
    }
}

/// A running jrnsync, killed when dropped.
pub struct Background {
    child: Child,
    home: Folder,
}

impl Background {
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    pub fn stdout(&self) -> String {
        self.written("stdout")
    }

    pub fn stderr(&self) -> String {
        self.written("stderr")
    }

    /// Waits until stdout or stderr holds the words.
    #[track_caller]
    pub fn wait_for(&self, words: &str) {
        let said = comes_true(|| self.stderr().contains(words) || self.stdout().contains(words));
        assert!(said, "jrnsync never said {words:?}:\n{}{}", self.stdout(), self.stderr());
    }

    #[track_caller]
    pub fn wait(mut self) -> Outcome {
        assert!(comes_true(|| !self.is_running()), "jrnsync did not end:\n{}", self.stderr());
        Outcome { code: self.child.wait().unwrap().code(), stdout: self.stdout(), stderr: self.stderr() }
    }

    fn written(&self, stream: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.home.join(stream)).unwrap()).into_owned()
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

pub struct Outcome {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self}");
        self
    }

    /// On stdout or stderr.
    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(self.stdout.contains(words) || self.stderr.contains(words), "{words:?} is missing{self}");
        self
    }

    #[track_caller]
    pub fn never_says(self, words: &str) -> Self {
        assert!(!self.stdout.contains(words) && !self.stderr.contains(words), "{words:?} is there{self}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}{self}"))
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\n--- stdout\n{}--- stderr\n{}", self.stdout, self.stderr)
    }
}
