//! The JDK's management agent, on loopback.

use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::sync::LazyLock;

use crate::support::{Outcome, compile, davit, run};

static CLASSES: LazyLock<PathBuf> = LazyLock::new(|| compile("jmx"));

fn run_with_agent(settings: &[&str]) -> Outcome {
    let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap().local_addr().unwrap().port();
    let place = [format!("port={port}"), format!("rmi.port={port}"), "host=127.0.0.1".into(), "ssl=false".into()];
    let settings = place.iter().map(String::as_str).chain(settings.iter().copied());
    let mut command = davit();
    command.args(settings.map(|setting| format!("-Dcom.sun.management.jmxremote.{setting}")));
    run(command.args(["-Djava.rmi.server.hostname=127.0.0.1", "-cp"]).arg(&*CLASSES).arg("Main"))
}

#[test]
fn a_client_reads_and_sets_this_vms_beans() {
    let outcome = run_with_agent(&["authenticate=false"]);
    assert_eq!((outcome.status, &*outcome.output), (Some(0), "this process: true\nset: dumps\n"), "{}", outcome.errors);
}

#[test]
fn authentication_is_the_default_and_needs_its_file() {
    let outcome = run_with_agent(&["password.file=/no/such/file"]);
    assert!(outcome.status == Some(1) && outcome.errors.contains("Password file not found"), "{outcome:?}");
    assert_eq!(outcome.output, "");
}
