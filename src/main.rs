//! The `dlock` binary.

fn main() -> std::process::ExitCode {
    dlock::cli::main()
}
