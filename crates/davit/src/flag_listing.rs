//! What `-XX:+PrintFlagsFinal` and its like print.

use davit_flags::Options;
use davit_runtime::console;

pub fn print_if_asked(options: &Options, release: u16) {
    let (flags, out) = (&options.flags, console::output());
    if flags.print_vm_options {
        let given = options.arguments.iter().filter_map(|option| option.to_str()?.strip_prefix("-XX:"));
        for option in given {
            out.write_line(format_args!("VM option '{option}'"));
        }
    }
    if flags.print_command_line_flags {
        out.write_line(options.chosen_flags(release));
    }
    if flags.print_flags_final {
        out.write(options.flag_table(release));
    }
}
