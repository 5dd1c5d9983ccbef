//! The thread that writes while the VM runs. The test counts threads, so it has its process to itself.
#![cfg(target_os = "linux")]

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use davit_cache::{Config, Digest, Folder, Kind, Name, Scope, Store};

fn writers() -> Vec<PathBuf> {
    let threads = fs::read_dir("/proc/self/task").unwrap().map(|thread| thread.unwrap().path());
    threads.filter(|thread| fs::read(thread.join("comm")).is_ok_and(|name| name == b"Cache Writer\n")).collect()
}

#[test]
fn one_thread_makes_all_the_writes() {
    let parent = tempfile::tempdir().unwrap();
    let folder = Folder::new(&parent.path().join("cache")).unwrap();
    let config = Config { folder, limit: 1 << 20, setting: Digest::of("setting"), program: Digest::of("program") };
    let store = Store::open(config).install();
    let writers_after_writing = |part: u64| {
        let before = store.written_bytes();
        store.put(Scope::Program, Name { subject: Digest::of("subject"), kind: Kind::Code, part }, &part);
        while store.written_bytes() == before {
            assert!(store.failure().is_none(), "{:?}", store.failure());
            std::thread::sleep(Duration::from_millis(20));
        }
        writers()
    };
    let first = writers_after_writing(0);
    assert_eq!(first.len(), 1);
    assert_eq!([1, 2].map(writers_after_writing), [first.clone(), first]);
}
