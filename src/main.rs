fn main() -> std::process::ExitCode {
    jrnsync::cli::main()
}
