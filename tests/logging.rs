//! `-Xlog` and `-verbose`.

use std::fs;

use crate::support::{compile, davit, run, succeed};

#[test]
fn each_topic_goes_where_it_is_sent() {
    let folder = compile("logging");
    let options = ["-verbose:gc", "-Xlog:class*:classes.log:tags", "Main"];
    let output = succeed(davit().current_dir(&folder).args(options));
    assert!(output.contains("s][info][gc] GC(0) Pause Full (System.gc()) ") && !output.contains("class"), "{output}");

    let log = fs::read_to_string(folder.join("classes.log")).unwrap();
    let expected = [
        "[class,load] java.lang.Object source: jrt:/java.base",
        "[class,load] Main source: file:/",
        "[class,init] Initializing 'Main'",
        "[class,unload] unloading class Main",
    ];
    for start in expected {
        assert!(log.lines().any(|line| line.starts_with(start)), "no line starts with {start}");
    }

    let outcome = run(davit().args(["-Xlog:gc:/no/such/folder/gc.log", "-version"]));
    assert!(outcome.status == Some(1) && outcome.errors.contains("cannot open the log file"), "{outcome:?}");
}
