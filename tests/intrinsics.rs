//! Compares every intrinsic and every leaf with the method that it stands in for.
//!
//! The tables say which methods those are. `intrinsics/Main.java` fails for a method that has no case.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use davit_classfile::ClassFile;
use davit_ir::build::Intrinsic;
use davit_loader::Image;

use crate::support::{JAVA_HOME, compile, davit, jdk_tool, run};

const OPENED_PACKAGES: [&str; 9] = [
    "java.lang",
    "java.lang.invoke",
    "jdk.internal.misc",
    "jdk.internal.vm",
    "sun.security.provider",
    "com.sun.crypto.provider",
    "sun.security.util.math",
    "sun.security.util.math.intpoly",
    "java.nio",
];

/// Makes HotSpot run each method's own bytecode, or its native code.
const WITHOUT_INTRINSICS: &str = "-Xint -XX:+UnlockDiagnosticVMOptions -XX:-UseFMA \
    -XX:-UseCRC32Intrinsics -XX:-UseCRC32CIntrinsics";

/// Compiles each caller within its first few calls, and next to nothing else.
const COMPILING: &str = "-Xbatch -XX:+PrintCompilation -XX:Tier3InvocationThreshold=1 -XX:Tier4InvocationThreshold=3 \
    -XX:CompileCommand=compileonly,*$$Caller*::apply -XX:CompileCommand=compileonly,java.lang.invoke.LambdaForm$*::* \
    -XX:CompileCommand=compileonly,HandleCases$*::*";

/// The methods of this JDK that are in either table, as `java/lang/Math.abs(I)I`.
fn replaced_methods() -> Vec<String> {
    let image = Image::open(&JAVA_HOME.join("lib/modules")).unwrap();
    let leaves: BTreeSet<_> = davit_intrinsics::methods().collect();
    let mut methods = Vec::new();
    for (module, name) in image.classes().filter(|(module, _)| module == "java.base") {
        let bytes = image.class_file(&module, &name).unwrap().unwrap();
        let class = ClassFile::parse(&bytes).unwrap();
        for method in &class.methods {
            let [class, name, descriptor] = [class.name, method.name, method.descriptor].map(|part| part.to_text());
            if Intrinsic::find(&class, &name, &descriptor).is_some() || leaves.contains(&[&*class, &name, &descriptor])
            {
                methods.push(format!("{class}.{name}{descriptor}"));
            }
        }
    }
    methods.sort();
    methods
}

static CLASSES: LazyLock<PathBuf> = LazyLock::new(|| {
    let (classes, methods) = (compile("intrinsics"), replaced_methods());
    assert!(methods.len() > 250, "only {} methods were found", methods.len());
    fs::write(classes.join("methods.txt"), methods.join("\n")).unwrap();
    classes
});
static EXPECTED: LazyLock<String> = LazyLock::new(|| run_cases(jdk_tool("java"), WITHOUT_INTRINSICS, "hotspot.txt").0);

/// Returns the results, each line of which starts with its method, and the VM's output.
fn run_cases(mut vm: Command, options: &str, results: &str) -> (String, String) {
    vm.args(OPENED_PACKAGES.map(|package| format!("--add-opens=java.base/{package}=ALL-UNNAMED")));
    let outcome =
        run(vm.args(options.split_whitespace()).current_dir(&*CLASSES).args(["Main", "methods.txt", results]));
    assert_eq!(outcome.status, Some(0), "{vm:?}\n{}", outcome.errors);
    (fs::read_to_string(CLASSES.join(results)).unwrap(), outcome.output)
}

/// Runs Davit, fails with the first difference of each method, and returns the output.
fn compare(options: &str, results: &str) -> String {
    let (results, output) = run_cases(davit(), options, results);
    let mut differences = BTreeMap::new();
    for (ours, theirs) in results.lines().zip(EXPECTED.lines()).filter(|(ours, theirs)| ours != theirs) {
        differences.entry(theirs.split(' ').next()).or_insert_with(|| format!("HotSpot: {theirs}\nDavit:   {ours}\n"));
    }
    assert!(differences.is_empty(), "{}", differences.into_values().collect::<String>());
    assert_eq!(results.lines().count(), EXPECTED.lines().count());
    output
}

#[test]
fn each_agrees_with_its_method_in_the_interpreter() {
    compare("-Xint", "interpreted.txt");
}

#[test]
fn each_agrees_with_its_method_in_both_compiled_tiers() {
    fn caller(line: &str) -> Option<&str> {
        line.split_once("$$Caller")?.1.split(|letter: char| !letter.is_ascii_digit()).next()
    }
    let output = compare(COMPILING, "compiled.txt");
    let optimized = output.lines().filter(|line| line.contains(" 4       ") && line.contains("bytes of code"));
    let optimized: BTreeSet<_> = optimized.filter_map(caller).collect();
    let count = output.lines().find_map(|line| line.strip_prefix("callers: ")).unwrap();
    assert_eq!(optimized.len().to_string(), count, "some callers were never optimized");
}
