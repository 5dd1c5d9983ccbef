//! Calls Java from Rust, and Rust from Java: `cargo run --example embed`.

use davit::{Java, Jvm, Object};

const SOURCE: &str = r#"
public class Greeter {
    static native String shout(String text);

    public static String greet(String name) {
        return shout("Hello, " + name);
    }
}"#;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let classes = tempfile::tempdir()?;
    let jvm = Jvm::start([format!("-Djava.class.path={}", classes.path().display()), "-Xmx256m".into()])?;

    let numbers = jvm.new_object("java.util.ArrayList", &[])?;
    for number in [3, 1, 2] {
        jvm.call::<bool>(&numbers, "add", &[&number])?;
    }
    jvm.call_static::<()>("java.util.Collections", "sort", &[&numbers])?;
    println!("sorted: {}", jvm.call::<String>(&numbers, "toString", &[])?);

    if let Err(error) = jvm.call_static::<i32>("java.lang.Integer", "parseInt", &[&"twelve"]) {
        println!("thrown: {error}");
    }

    // The JDK's compiler is a Java program too.
    let source = classes.path().join("Greeter.java");
    std::fs::write(&source, SOURCE)?;
    let compiler: Object = jvm.call_static("javax.tools.ToolProvider", "getSystemJavaCompiler", &[])?;
    jvm.call::<i32>(&compiler, "run", &[&(), &(), &(), &[source.display().to_string()]])?;

    jvm.register_native("Greeter", "shout", |_: &Java, (text,): (String,)| Ok(text.to_uppercase()))?;
    println!("{}", jvm.call_static::<String>("Greeter", "greet", &[&"Rust"])?);

    jvm.shut_down();
    Ok(())
}
