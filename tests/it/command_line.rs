//! What all commands have in common.

use crate::support::{Folder, jrnsync};

#[test]
fn the_command_reference_is_current() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/commands.md");
    let reference = jrnsync(["manual", "--markdown"]).run().exits(0).stdout;
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, &reference).unwrap();
    }
    let current = std::fs::read_to_string(path).unwrap() == reference;
    assert!(current, "docs/commands.md is out of date: run UPDATE_DOCS=1 cargo test --test it command_reference");
}

#[test]
fn the_man_page_and_completions_know_each_commands_flags() {
    jrnsync(["manual"]).run().exits(0).says(".TH jrnsync 1").says("JRNSYNC MANUAL").says(r"\-\-markdown");
    for shell in ["bash", "zsh", "fish"] {
        jrnsync(["completions", shell]).run().exits(0).says("markdown");
    }
}

#[test]
fn wrong_usage_exits_with_2_and_help_with_0() {
    jrnsync([""; 0]).run().exits(2).says("Usage: jrnsync");
    jrnsync(["manaul"]).run().exits(2).says("'manual'");
    jrnsync(["--help"]).run().exits(0).says("Exit codes");
    jrnsync(["--version"]).run().exits(0).says(env!("CARGO_PKG_VERSION"));
}

#[test]
fn flags_come_from_variables_and_the_configuration_file() {
    let folder = Folder::new();
    let file = folder.write("site.toml", "markdown = true");
    jrnsync(["--config", &file, "manual"]).run().exits(0).says("# Commands");
    jrnsync(["manual"]).env("JRNSYNC_CONFIG", &file).run().exits(0).says("# Commands");
    jrnsync(["manual", "--config", &file]).env("JRNSYNC_MARKDOWN", "false").run().exits(0).says(".TH");
    jrnsync(["--log-level", "warn", "manual"]).env("JRNSYNC_LOG_LEVEL", "loud").run().exits(0);
    jrnsync(["manual", "--config", &folder.join("gone.toml")]).run().exits(2).says("gone.toml: cannot read");
}

#[test]
fn errors_show_neither_passwords_nor_control_characters() {
    for misplaced in ["postgres://me:s3cret@db/x", "host=db password=s3cret", "postgres://db/x?password=s3cret"] {
        jrnsync(["manual", misplaced]).run().exits(2).says("unexpected argument").never_says("s3cret");
    }
    jrnsync(["manual", "--config", "a\x1b[2Jb"]).run().exits(2).says(r"a\u001b[2Jb");
}

#[test]
fn a_closed_pipe_is_no_error() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert_eq!(jrnsync(["manual"]).stdout(writer).run().exits(0).stderr, "");
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_an_error_in_the_format_of_the_logs() {
    let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
    let outcome = jrnsync(["manual", "--log-format", "json"]).stdout(full).run().exits(2);
    let line: serde_json::Value = serde_json::from_str(&outcome.stderr).unwrap();
    assert_eq!(line["exit_code"], 2);
    assert!(line["message"].as_str().unwrap().starts_with("cannot write to standard output"));
}
