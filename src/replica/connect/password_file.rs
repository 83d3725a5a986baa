//! `~/.pgpass`: lines of `host:port:database:user:password`, of which the first that matches counts.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// The password for a host, port, database and user, or why the file gives none.
pub fn look_up(path: &Path, wanted: [&str; 4]) -> Result<Vec<u8>, String> {
    let shown = path.display();
    let unreadable = |error| format!("cannot read {shown}: {error}");
    if fs::metadata(path).map_err(unreadable)?.permissions().mode() & 0o077 != 0 {
        return Err(format!("{shown} is ignored since others have access to it: run chmod 600 on it"));
    }
    find(&fs::read(path).map_err(unreadable)?, wanted)
        .ok_or_else(|| format!("{shown} has no line for {}", wanted.join(":")))
}

fn find(file: &[u8], wanted: [&str; 4]) -> Option<Vec<u8>> {
    let lines = file.strip_prefix("\u{feff}".as_bytes()).unwrap_or(file).split(|byte| b"\r\n".contains(byte));
    lines.filter(|line| !line.starts_with(b"#")).find_map(|mut line| {
        let matches = |wanted: &str| line.starts_with(b"*:") | (take_field(&mut line) == wanted.as_bytes());
        wanted.into_iter().all(matches).then(|| take_field(&mut line)).filter(|password| !password.is_empty())
    })
}

fn take_field(line: &mut &[u8]) -> Vec<u8> {
    let mut field = Vec::new();
    while let Some(&byte) = line.split_off_first() {
        match byte {
            b':' => break,
            b'\\' => field.push(*line.split_off_first().unwrap_or(&byte)),
            _ => field.push(byte),
        }
    }
    field
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_matching_line_gives_the_password() {
        let file =
            "\u{feff}a:1:db:me:one\r\n#b:*:*:*:no\n\nb:1\n\\:\\:1:*:*:me:t\\:w\\\\o\n\\*:*:*:*:no\n*:*:db:*:three";
        let found = |wanted| find(file.as_bytes(), wanted).map(|password| String::from_utf8(password).unwrap());
        assert_eq!(found(["a", "1", "db", "me"]).unwrap(), "one");
        assert_eq!(found(["::1", "2", "db", "me"]).unwrap(), "t:w\\o");
        assert_eq!(found(["b", "1", "db", "me"]).unwrap(), "three");
        assert_eq!(found(["a", "1", "other", "me"]), None);
    }
}
