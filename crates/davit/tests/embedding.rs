//! The public API. A process can start one VM, so this is one test in an executable of its own. Like any other
//! embedder's, that executable is linked in no special way.

use std::fs;
use std::process::Command;

use davit::{Error, Java, Jvm, Object, Value};

const SOURCE: &str = r#"
public class Host {
    static native long sum(int[] numbers, byte first);
    static native int fail(int how);
    native String describe(String prefix);

    public static long total() { return sum(new int[] {1, 2, 3}, (byte) -1); }
    public static int provoke(int how) { return fail(how); }
    public String description() { return describe("I am "); }
    public String toString() { return "the host"; }

    public static String pick(long value) { return "long"; }
    public static String pick(double value) { return "double"; }
    public static String pick(Object value) { return "Object"; }
    public static String pick(CharSequence value) { return "CharSequence"; }
    public static String pick(int[] value) { return "int[]"; }

    public static void main(String[] args) throws Exception {
        java.nio.file.Files.writeString(java.nio.file.Path.of(args[0]), args[1].toUpperCase());
    }
}"#;

#[track_caller]
fn assert_fails<T>(result: Result<T, Error>, text: &str) {
    let message = result.err().map(|error| error.to_string());
    assert!(message.as_ref().is_some_and(|message| message.contains(text)), "{message:?}");
}

#[test]
fn a_rust_program_runs_java_code() -> Result<(), Error> {
    let folder = tempfile::tempdir().unwrap();
    let [source, output] = ["Host.java", "output.txt"].map(|name| folder.path().join(name));
    fs::write(&source, SOURCE).unwrap();
    assert!(Command::new(davit::find_java_home()?.join("bin/javac")).arg(source).status().unwrap().success());

    assert_fails(Java::attach(|_| ()), "has not started");
    assert_fails(Jvm::start(["-Xmxlots"]), "MaxHeapSize");
    let jvm = Jvm::start([format!("-Djava.class.path={}", folder.path().display()), "--stress=gc".into()])?;
    assert_fails(Jvm::start(["-Xmx64m"]), "only one VM");
    values_are_converted(&jvm)?;
    overloads_are_chosen(&jvm)?;
    closures_are_native_methods(&jvm)?;
    other_threads_attach(&jvm)?;
    assert_fails(jvm.run_main("no.Such", [""; 0]), "java.lang.NoClassDefFoundError: no/Such");
    jvm.run_main("Host", [output.as_os_str(), "text".as_ref()])?;
    jvm.shut_down();
    assert_eq!(fs::read_to_string(output).unwrap(), "TEXT");
    Ok(())
}

fn values_are_converted(java: &Java) -> Result<(), Error> {
    let text = java.new_object("java.lang.String", &[&"é€😀,\0"])?;
    assert_eq!(java.call::<i64>(&text, "length", &[])?, 6);
    assert_eq!(java.call::<Vec<String>>(&text, "split", &[&","])?, ["é€😀", "\0"]);
    assert_eq!(java.call::<Vec<u8>>(&text, "getBytes", &[&"UTF-8"])?, "é€😀,\0".as_bytes());
    assert_eq!(java.call_static::<Vec<f64>>("java.util.Arrays", "copyOf", &[&[1.5], &2])?, [1.5, 0.0]);
    assert_eq!(java.call_static::<Option<String>>("java.lang.System", "getProperty", &[&"unset"])?, None);
    let list: Object = java.call_static("java.util.List", "of", &[&7, &true])?;
    assert_eq!(java.call::<i32>(&list, "get", &[&0])?, 7);
    assert_fails(java.call::<String>(&list, "get", &[&1]), "java.lang.Boolean cannot be converted to String");
    assert_fails(java.call::<Vec<i32>>(&text, "getBytes", &[]), "cannot be converted to Vec<i32>");
    let error = java.call::<()>(&list, "clear", &[]).unwrap_err();
    let exception = error.exception().unwrap();
    assert_eq!(java.call::<String>(exception, "toString", &[])?, "java.lang.UnsupportedOperationException");
    Ok(())
}

fn overloads_are_chosen(java: &Java) -> Result<(), Error> {
    let pick = |argument: &dyn davit::ToJava| java.call_static::<String>("Host", "pick", &[argument]);
    let picked = [pick(&1)?, pick(&1.0_f32)?, pick(&true)?, pick(&"text")?, pick(&vec![1])?];
    assert_eq!(picked, ["long", "double", "Object", "CharSequence", "int[]"]);
    assert_fails(pick(&Value::Null), "several methods");
    assert_fails(java.call_static::<i32>("java.lang.Math", "abs", &[&"text"]), "Math.abs: no public method");
    assert_fails(java.call::<()>(&java.new_object("Host", &[])?, "<init>", &[]), "no public method");
    Ok(())
}

fn closures_are_native_methods(java: &Java) -> Result<(), Error> {
    java.register_native("Host", "sum", |_, (all, first): (Vec<i32>, i32)| Ok(first + all.iter().sum::<i32>()))?;
    assert_eq!(java.call_static::<i64>("Host", "total", &[])?, 5);
    java.register_native("Host", "describe", |java, (this, prefix): (Object, String)| {
        Ok(prefix + &java.call::<String>(&this, "toString", &[])?)
    })?;
    assert_eq!(java.call::<String>(&java.new_object("Host", &[])?, "description", &[])?, "I am the host");

    java.register_native("Host", "fail", |java, (how,): (i32,)| match how {
        0 => Err(Error::new("refused")),
        1 => java.call_static("java.lang.Math", "floorDiv", &[&1, &0]),
        2 => panic!("on purpose"),
        _ => Ok(Value::Double(0.5)),
    })?;
    let outcomes = ["RuntimeException: refused", "ArithmeticException", "panicked", "a value of another type"];
    (0..).zip(outcomes).for_each(|(how, text)| assert_fails(java.call_static::<i32>("Host", "provoke", &[&how]), text));
    assert_fails(java.register_native("Host", "fail", |_, (): ()| Ok(())), "another number of arguments");
    assert_fails(java.register_native("Host", "total", |_, (): ()| Ok(())), "not a native method");
    Ok(())
}

fn other_threads_attach(java: &Java) -> Result<(), Error> {
    let buffer = java.new_object("java.lang.StringBuffer", &[])?;
    let append = || Java::attach(|java| (0..500).try_for_each(|_| java.call::<()>(&buffer, "append", &[&"ab"])))?;
    std::thread::scope(|scope| {
        [scope.spawn(append), scope.spawn(append)].map(|thread| thread.join().unwrap().unwrap())
    });
    assert_eq!(java.call::<String>(&buffer, "toString", &[])?, "ab".repeat(1000));
    Ok(())
}
