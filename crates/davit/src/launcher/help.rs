//! The text of `--help`.

use davit_flags::{FLAGS, Flags, Spelling};

const USAGE: &str = "\
Usage: davit [options] <main class> [arguments]
       davit [options] -jar <file> [arguments]
       davit [options] -m <module>[/<main class>] [arguments]
       davit [options] <source file> [arguments]

Davit takes the options of the java command:

  -cp, --class-path <path>   Folders, jars and lib/* wildcards, separated by colons
  -p, --module-path <path>   Folders of modules; also --upgrade-module-path
  --add-modules, --limit-modules, --add-reads, --add-exports, --add-opens,
  --patch-module, --enable-native-access <value>
                             Adjust the module graph
  --list-modules, -d <module>, --validate-modules, --show-module-resolution
                             Inspect it
  -D<name>=<value>           Set a system property
  -ea, -da[:<class>|:<package>...], -esa, -dsa
                             Enable or disable assertions
  -Xmx, -Xms, -Xmn<size>     Largest heap, initial heap, young generation
  -Xss<size>                 Stack size of a thread
  -Xint, -Xcomp, -Xbatch     Only interpret; compile everything; wait for compilations
  -Xshare:off                Neither read nor write the cache
  -Xbootclasspath/a:<path>   Add to the bootstrap class path
  -javaagent:<jar>[=<text>]  Run an agent before the program
  -verbose:class, -verbose:gc
                             Print each loaded class, or each collection
  -Xlog:<topics>[:<file>[:<decorators>[:filecount=<count>,filesize=<size>]]]
                             Log gc, class+load, class+init, class+unload or cache
  --enable-preview           Allow the JDK's preview features
  --source <version>         Run a source file, whatever its name, as that version of Java
  -splash:<image>            Show an image until the program opens a window
  -XstartOnFirstThread       On macOS, run main on the first thread of the process
  --dry-run                  Load the main class, but do not run it
  -XshowSettings[:<section>] Print settings first
  -version, --version, -showversion, --show-version
                             Print the version, then exit or go on
  @<file>                    Read more arguments from a file
  -XX:VMOptionsFile=<file>, -XX:Flags=<file>
                             Read VM options, or flags without their -XX:, from a file
";

const COMMANDS: &str = "  --make-home=<folder>
      Make a folder for JAVA_HOME whose java, javac and other tools are Davit.
  --show-cache
      Say where the cache is, and what it holds.
  --clear-cache
      Remove all that the cache holds.
";

pub fn help() -> String {
    let defaults = Flags::default();
    let section = |spelling| -> String {
        let rows = FLAGS.iter().filter(|flag| flag.spelling == spelling).map(|flag| {
            let default = Some((flag.get)(&defaults)).filter(|value| !value.is_empty());
            let default = default.map(|value| format!(" (default {value})")).unwrap_or_default();
            format!("  {}{default}\n      {}\n", flag.usage(), flag.help)
        });
        rows.collect()
    };
    let [own, shared] = [Spelling::Davit, Spelling::HotSpot].map(section);
    format!(
        "{USAGE}\nDavit's own options:\n\n{COMMANDS}{own}\nFlags under HotSpot's names (-XX:+PrintFlagsFinal lists the others that are accepted):\n\n{shared}"
    )
}
