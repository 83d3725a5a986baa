//! `jrnsync manual`

use std::io;
use std::process::ExitCode;

use clap::{Arg, Command, CommandFactory};
use clap_mangen::Man;

use super::output::say;
use super::{Cli, EXIT_CODES, settings};
use crate::error::{Error, Result};

#[derive(clap::Args)]
pub struct Args {
    /// Write Markdown in place of a man page
    #[arg(long)]
    markdown: bool,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let mut root = Cli::command().disable_help_subcommand(true);
    root.build();
    if args.markdown {
        markdown(&root);
    } else {
        let page = man_page(&root).map_err(|error| Error::usage(format!("cannot write the man page: {error}")))?;
        say!("{}", page.trim_end());
    }
    Ok(ExitCode::SUCCESS)
}

/// One page for all commands, so that there is one file to install.
fn man_page(root: &Command) -> io::Result<String> {
    let mut page = Vec::new();
    let man = Man::new(root.clone());
    for section in [Man::render_title, Man::render_name_section, Man::render_synopsis_section] {
        section(&man, &mut page)?;
    }
    man.render_description_section(&mut page)?;
    man.render_options_section(&mut page)?;
    let mut page = String::from_utf8_lossy(&page).into_owned();
    for command in root.get_subcommands() {
        let man = Man::new(command.clone().mut_args(|arg| if is_own(&arg) { arg } else { arg.hide(true) }));
        let mut part = Vec::new();
        for section in [Man::render_synopsis_section, Man::render_description_section, Man::render_options_section] {
            section(&man, &mut part)?;
        }
        page += &format!(".SH \"JRNSYNC {}\"\n", command.get_name().to_uppercase());
        page += &String::from_utf8_lossy(&part).replace("\n.SH ", "\n.SS ");
    }
    Ok(format!("{page}.SH \"EXIT STATUS\"\n.nf\n{EXIT_CODES}\n.fi"))
}

fn is_own(arg: &Arg) -> bool {
    !arg.is_global_set() && !arg.is_hide_set() && arg.get_id() != "help"
}

fn markdown(root: &Command) {
    say!("# Commands\n\n`jrnsync manual --markdown` writes this page.");
    say!("[Connecting](connecting.md) explains variables, the configuration file and exit codes.\n");
    say!("| Command | Does |\n|---|---|");
    for command in root.get_subcommands() {
        let name = command.get_name();
        say!("| [`{name}`](#{name}) | {} |", cell(&command.get_about().unwrap_or_default().to_string()));
    }
    say!("\nEvery command takes these flags:");
    flags(root.get_arguments().filter(|arg| arg.is_global_set()));
    for command in root.get_subcommands() {
        let about = command.get_long_about().or(command.get_about()).unwrap_or_default();
        say!("\n## {}\n\n{about}\n\n```text\n{}\n```", command.get_name(), command.clone().render_usage());
        flags(command.get_arguments().filter(|arg| is_own(arg)));
        if let Some(examples) = command.get_after_long_help().or(command.get_after_help()) {
            say!("\n```text\n{}\n```", examples.to_string().trim_end());
        }
    }
}

fn flags<'a>(args: impl Iterator<Item = &'a Arg>) {
    for (number, arg) in args.enumerate() {
        if number == 0 {
            say!("\n| Argument | Meaning | Variable |\n|---|---|---|");
        }
        let variable = settings::settable(arg).map(|flag| format!("`{}`", settings::variable_name(flag)));
        say!("| `{}` | {} | {} |", arg.to_string().replace('|', "\\|"), meaning(arg), variable.unwrap_or_default());
    }
}

fn meaning(arg: &Arg) -> String {
    let help = arg.get_long_help().or(arg.get_help()).unwrap_or_default().to_string();
    let mut sentences: Vec<String> = help.split("\n\n").map(|part| part.trim_end_matches('.').to_owned()).collect();
    if arg.get_action().takes_values() {
        let choices: Vec<_> = arg.get_possible_values().iter().map(|value| value.get_name().to_owned()).collect();
        let defaults = arg.get_default_values().iter().map(|value| value.to_string_lossy().into_owned()).collect();
        for (label, values) in [("One of", choices), ("Default:", defaults)] {
            if !values.is_empty() {
                sentences.push(format!("{label} `{}`", values.join("`, `")));
            }
        }
    }
    cell(&sentences.join(". "))
}

/// Special values such as *TYPE5 would read as emphasis, unless they are in a code span.
fn cell(text: &str) -> String {
    let spans = text.split('`').enumerate();
    let spans = spans.map(|(at, span)| if at % 2 == 0 { span.replace('*', "\\*") } else { span.to_owned() });
    spans.collect::<Vec<_>>().join("`").replace('|', "\\|").replace('\n', " ")
}
