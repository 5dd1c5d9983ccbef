//! The `davit` command.

fn main() -> std::process::ExitCode {
    davit::launch(std::env::args_os())
}
