//! Applies extracts from a program of your own: `cargo run --example catch_up -- MAPS URL FILE…`

use std::process::ExitCode;

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [maps, target, files @ ..] = &arguments[..] else {
        eprintln!("usage: catch_up MAPS URL FILE…");
        return ExitCode::from(2);
    };
    match jrnsync::CatchUp::new(maps, target).run(files) {
        Ok(summary) => {
            println!("{} transactions applied, {} cycles still open", summary.transactions, summary.open_cycles);
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("{error}");
            ExitCode::from(error.kind().exit_code())
        }
    }
}
