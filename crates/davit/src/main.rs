//! The `davit` command.

fn main() -> std::process::ExitCode {
    davit_platform::faults::forget_runtime_handlers();
    davit::launch(std::env::args_os())
}
