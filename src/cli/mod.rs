//! One file a command: arguments in, words out.

pub fn main() -> std::process::ExitCode {
    std::process::ExitCode::from(2)
}
