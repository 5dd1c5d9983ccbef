//! What `-XX:+PrintFlagsFinal` and its like print.

use davit_flags::{Options, Origin, Setting};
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
        let chosen = options.settings(release).into_iter().filter(|setting| setting.origin != Origin::Default);
        out.write_line(chosen.map(|setting| as_option(&setting) + " ").collect::<String>());
    }
    if flags.print_flags_final {
        out.write(table(options, release));
    }
}

fn as_option(Setting { name, type_name, value, .. }: &Setting) -> String {
    match (*type_name, value.as_str()) {
        ("bool", "true") => format!("-XX:+{name}"),
        ("bool", _) => format!("-XX:-{name}"),
        _ => format!("-XX:{name}={value}"),
    }
}

pub fn table(options: &Options, release: u16) -> String {
    let rows =
        options.settings(release).into_iter().map(|Setting { name, type_name, value, origin, is_manageable }| {
            let kind = if is_manageable { "manageable" } else { "product" };
            let origin = match origin {
                Origin::Default => "default",
                Origin::Ergonomic => "ergonomic",
                Origin::CommandLine => "command line",
                Origin::Management => "management",
            };
            format!("{type_name:>9} {name:<40} = {value:<40} {{{kind}}} {{{origin}}}\n")
        });
    std::iter::once("[Global flags]\n".to_owned()).chain(rows).collect()
}
