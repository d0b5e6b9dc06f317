use std::process::ExitCode;

fn main() -> ExitCode {
    penstock_lab::commands::run().unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}
