//! Flags that come from `JRNSYNC_*` variables and a TOML file.
//!
//! Each is added to the command line as if it had been typed, so it is checked like any other flag.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::error::ErrorKind as ClapKind;
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Command};

use crate::error::{Error, Result};

/// Flags that override a refusal or destroy data: a person decides on them each time.
const TYPED_ONLY: [&str; 9] =
    ["allow-gap", "abandon", "no-commit-entries", "accept", "yes", "force", "repair", "drop", "ignore-subscription"];

/// Why no command runs.
pub enum Stop {
    Help(clap::Error),
    Wrong(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Wrong(error)
    }
}

impl From<clap::Error> for Stop {
    fn from(error: clap::Error) -> Self {
        match error.kind() {
            ClapKind::DisplayHelp | ClapKind::DisplayVersion | ClapKind::DisplayHelpOnMissingArgumentOrSubcommand => {
                Self::Help(error)
            }
            _ => Self::Wrong(Error::usage(complaint(&error))),
        }
    }
}

fn complaint(error: &clap::Error) -> String {
    error.to_string().trim_start_matches("error: ").trim_end().to_owned()
}

struct Setting {
    origin: String,
    values: Vec<OsString>,
}

/// Parses the command line, after adding to `words` what the variables and then the file say of other flags.
pub fn parse(
    root: &Command,
    words: &mut Vec<OsString>,
    variable: impl Fn(&str) -> Option<OsString>,
) -> Result<ArgMatches, Stop> {
    if let Err(error) = root.clone().try_get_matches_from(&*words)
        && error.kind() != ClapKind::MissingRequiredArgument
    {
        return Err(error.into());
    }
    let from_variable = |flag: &str| {
        let origin = variable_name(flag);
        variable(&origin).filter(|value| !value.is_empty()).map(|value| Setting { origin, values: vec![value] })
    };
    add(root, words, from_variable)?;
    if let Some(path) = so_far(root, words)?.get_one::<PathBuf>("config") {
        let mut file = read(path, root).map_err(|error| error.at(path.display()))?;
        // A variable that turns a switch off leaves no word behind.
        add(root, words, |flag| file.remove(flag).filter(|_| from_variable(flag).is_none()))?;
    }
    Ok(root.clone().try_get_matches_from(&*words)?)
}

fn so_far(root: &Command, words: &[OsString]) -> Result<ArgMatches, clap::Error> {
    root.clone().ignore_errors(true).try_get_matches_from(words)
}

/// Adds the settings of one source, except where `words` has the flag already, or one that conflicts with it.
fn add(root: &Command, words: &mut Vec<OsString>, mut source: impl FnMut(&str) -> Option<Setting>) -> Result<(), Stop> {
    let matches = so_far(root, words)?;
    let Some((name, given)) = matches.subcommand() else { return Ok(()) };
    let stronger = words.clone();
    let end = words.iter().position(|word| word == "--").unwrap_or(words.len());
    for arg in root.get_arguments().chain(root.find_subcommand(name).into_iter().flat_map(Command::get_arguments)) {
        let Some(flag) = settable(arg) else { continue };
        if given.value_source(arg.get_id().as_str()) == Some(ValueSource::CommandLine) {
            continue;
        }
        let Some(setting) = source(flag) else { continue };
        let spelled = spell(arg, flag, &setting.values).map_err(|error| error.at(&setting.origin))?;
        let mut trial = stronger.clone();
        trial.splice(end..end, spelled.clone());
        let error = root.clone().try_get_matches_from(trial).err();
        if error.as_ref().is_some_and(|error| error.kind() == ClapKind::ArgumentConflict) {
            continue;
        }
        words.splice(end..end, spelled);
        if let Some(error) = error.filter(|error| error.kind() != ClapKind::MissingRequiredArgument) {
            return Err(Error::usage(complaint(&error)).at(setting.origin).into());
        }
    }
    Ok(())
}

fn spell(arg: &Arg, flag: &str, values: &[OsString]) -> Result<Vec<OsString>> {
    if values.len() > 1 && !matches!(arg.get_action(), clap::ArgAction::Append) {
        return Err(Error::usage(format!("--{flag} takes one value, not a list")));
    }
    if arg.get_action().takes_values() {
        let prefix = OsString::from(format!("--{flag}="));
        return Ok(values.iter().map(|value| [prefix.as_os_str(), value].into_iter().collect()).collect());
    }
    match values.first().map(|value| value.to_string_lossy().to_lowercase()).as_deref() {
        Some("true" | "yes" | "on" | "1") => Ok(vec![format!("--{flag}").into()]),
        Some("false" | "no" | "off" | "0") => Ok(Vec::new()),
        _ => Err(Error::usage(format!("--{flag} is a switch: write true or false"))),
    }
}

/// The name by which a variable or the file may give the flag. That is its alias, if it has one: a flag of one name can
/// mean different things to two commands.
pub fn settable(arg: &Arg) -> Option<&str> {
    arg.get_all_aliases()
        .and_then(|aliases| aliases.first().copied())
        .or(arg.get_long())
        .filter(|flag| !TYPED_ONLY.contains(flag))
}

pub fn variable_name(flag: &str) -> String {
    format!("JRNSYNC_{}", flag.to_uppercase().replace('-', "_"))
}

fn read(path: &Path, root: &Command) -> Result<BTreeMap<String, Setting>> {
    let text = std::fs::read_to_string(path)
        .map_err(|error| Error::usage(format!("cannot read the configuration file: {error}")))?;
    // The parser's own report quotes the line, which may hold a password.
    let table: toml::Table = text.parse().map_err(|error: toml::de::Error| {
        let before = text.bytes().take(error.span().map_or(0, |span| span.start));
        Error::usage(error.message()).at(format!("line {}", before.filter(|&byte| byte == b'\n').count() + 1))
    })?;
    let mut settings = BTreeMap::new();
    for (key, value) in table {
        let flag = key.replace('_', "-");
        let values = check_key(&flag, root).and_then(|()| values(value));
        let values = values.map_err(|error| error.at(format!("key {key:?}")))?;
        let origin = format!("{}: key {key:?}", path.display());
        if settings.insert(flag, Setting { origin, values }).is_some() {
            return Err(Error::usage(format!("key {key:?} is there twice, with - and with _: remove one")));
        }
    }
    Ok(settings)
}

fn check_key(flag: &str, root: &Command) -> Result<()> {
    let mut known = root.get_subcommands().chain([root]).flat_map(Command::get_arguments).filter_map(settable);
    if TYPED_ONLY.contains(&flag) || flag == "config" {
        Err(Error::usage(format!("--{flag} cannot come from a file: remove the key, and type the flag when needed")))
    } else if known.any(|known| known == flag) {
        Ok(())
    } else {
        Err(Error::usage("no command has such a flag. Keys are flags without their two dashes, outside any [section]"))
    }
}

fn values(value: toml::Value) -> Result<Vec<OsString>> {
    let one = |value| match value {
        toml::Value::String(text) => Ok(text.into()),
        toml::Value::Array(_) | toml::Value::Table(_) => Err(Error::usage("write a value, or a list of values")),
        toml::Value::Datetime(time) => Ok(time.to_string().into()),
        other => Ok(other.to_string().into()),
    };
    match value {
        toml::Value::Array(list) => list.into_iter().map(one).collect(),
        single => Ok(vec![one(single)?]),
    }
}

/// Hides each word that may hold a password: a misplaced URL comes back as an unexpected argument or a missing file.
pub fn without_passwords(message: &str, words: &[OsString]) -> String {
    words.iter().map(|word| word.to_string_lossy()).fold(message.to_owned(), |message, word| {
        // A flag and its value are quoted apart.
        let (flag, value) = word.split_once('=').filter(|_| word.starts_with("--")).unwrap_or((&word, ""));
        let secrets = [flag, value].into_iter().filter(|part| holds_password(part));
        secrets.fold(message, |message, secret| message.replace(secret, "(hidden: holds a password)"))
    })
}

fn holds_password(text: &str) -> bool {
    let credentials = text.split_once("://").and_then(|(_, rest)| rest.rsplit_once('@'));
    credentials.is_some_and(|(user, _)| user.contains(':'))
        || text.to_lowercase().split("password").skip(1).any(|rest| rest.trim_start().starts_with('='))
}

#[cfg(test)]
mod tests {
    use clap::{CommandFactory, FromArgMatches, Parser};

    use super::*;

    #[derive(Debug, Parser)]
    struct Tool {
        #[arg(long, global = true)]
        config: Option<PathBuf>,
        #[command(subcommand)]
        verb: Verb,
    }

    #[derive(Debug, clap::Subcommand)]
    enum Verb {
        Apply(Apply),
        Serve {
            #[arg(long)]
            listen: String,
        },
    }

    #[derive(Debug, clap::Args)]
    struct Apply {
        files: Vec<String>,
        #[arg(long)]
        maps: String,
        #[arg(long, default_value_t = 1)]
        batch_size: u32,
        #[arg(long)]
        table: Vec<String>,
        #[arg(long, conflicts_with = "host")]
        watch: Option<String>,
        #[arg(long)]
        host: Option<String>,
        #[arg(long)]
        json: bool,
        #[arg(long)]
        allow_gap: bool,
    }

    fn apply(typed: &str, variables: &[(&str, &str)], file: &str) -> Result<Apply, String> {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("site.toml");
        std::fs::write(&path, file).unwrap();
        let mut words = format!("tool apply {typed}").split_whitespace().map(OsString::from).collect();
        let variable = |name: &str| match name {
            "JRNSYNC_CONFIG" => Some(path.clone().into()),
            _ => variables.iter().find(|pair| pair.0 == name).map(|pair| pair.1.into()),
        };
        match parse(&Tool::command(), &mut words, variable).map(|matches| Tool::from_arg_matches(&matches).unwrap()) {
            Ok(Tool { verb: Verb::Apply(apply), .. }) => Ok(apply),
            Ok(other) => panic!("{other:?}"),
            Err(Stop::Help(help)) => Err(help.to_string()),
            Err(Stop::Wrong(error)) => Err(without_passwords(&error.to_string(), &words)),
        }
    }

    #[test]
    fn a_flag_beats_a_variable_which_beats_the_file() {
        let (variables, file) = ([("JRNSYNC_MAPS", "variable")], "maps = 'file'");
        assert_eq!(apply("--maps flag", &variables, file).unwrap().maps, "flag");
        assert_eq!(apply("", &variables, file).unwrap().maps, "variable");
        assert_eq!(apply("", &[("JRNSYNC_MAPS", "")], file).unwrap().maps, "file");
        assert!(!apply("", &[("JRNSYNC_JSON", "0")], "maps = 'm'\njson = true").unwrap().json);
        assert!(apply("", &[], "").unwrap_err().contains("--maps"));
    }

    #[test]
    fn the_file_gives_numbers_lists_and_switches_and_may_serve_other_commands() {
        let file = "\u{feff}maps = '-m'\r\nbatch_size = 7\r\ntable = ['A', 'B']\r\njson = true\r\nlisten = ':1'\r\n";
        let args = apply("one -- --two", &[], file).unwrap();
        assert_eq!((args.maps.as_str(), args.batch_size, args.json), ("-m", 7, true));
        assert_eq!([args.table, args.files], [["A", "B"], ["one", "--two"]]);
    }

    #[test]
    fn a_setting_yields_to_a_stronger_flag_that_conflicts_with_it() {
        let args = apply("--maps m --host h", &[], "watch = 'w'").unwrap();
        assert_eq!((args.host.as_deref(), args.watch), (Some("h"), None));
        assert!(apply("--maps m", &[], "watch = 'w'\nhost = 'h'").unwrap_err().contains("cannot be used with"));
    }

    #[test]
    fn a_wrong_setting_is_named_with_its_origin() {
        for (file, words) in [
            ("mapz = 'm'", "site.toml: key \"mapz\": no command has such a flag"),
            ("batch-size = 'x'", "site.toml: key \"batch-size\": invalid value 'x'"),
            ("host = ['a', 'b']", "takes one value"),
            ("json = 'perhaps'", "write true or false"),
            ("batch-size = 1\nbatch_size = 2", "twice"),
            ("\nhost = nothing", "site.toml: line 2: "),
        ] {
            let error = apply("--maps m", &[], file).unwrap_err();
            assert!(error.contains(words), "{error}");
        }
        assert!(apply("", &[("JRNSYNC_BATCH_SIZE", "x")], "").unwrap_err().starts_with("JRNSYNC_BATCH_SIZE: invalid"));
    }

    #[test]
    fn overrides_must_be_typed() {
        assert!(!apply("--maps m", &[("JRNSYNC_ALLOW_GAP", "true")], "").unwrap().allow_gap);
        assert!(apply("--maps m", &[], "allow-gap = true").unwrap_err().contains("cannot come from a file"));
    }

    #[test]
    fn neither_help_nor_errors_show_a_password() {
        let url = "postgres://me:s3cret@db/x";
        for text in [
            apply("--help", &[("JRNSYNC_HOST", url)], &format!("maps = '{url}'")),
            apply(&format!("--batch-size {url}"), &[], ""),
            apply(&format!("--json={url}"), &[], ""),
            apply(&format!("--host{url}"), &[], ""),
            apply("", &[("JRNSYNC_BATCH_SIZE", "host=db password = s3cret")], ""),
            apply("", &[], &format!("host = '{url}")),
        ] {
            assert!(!text.as_ref().unwrap_err().contains("s3cret"), "{text:?}");
        }
    }
}
