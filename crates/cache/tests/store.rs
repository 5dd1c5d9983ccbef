//! What a store gives back after damage, among other writers, and when its folder is full or is not private.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use davit_cache::{Config, Digest, Folder, Kind, Name, Scope, Store};
use fastrand::Rng;
use tempfile::TempDir;

const MEGABYTE: u64 = 1 << 20;
const DAY: Duration = Duration::from_secs(24 * 60 * 60);

struct Cache {
    parent: TempDir,
    limit: u64,
}

fn name(number: u64) -> Name {
    Name { subject: Digest::of(number / 4), kind: Kind::Code, part: number % 4 }
}

fn value(number: u64) -> Vec<u8> {
    let mut random = Rng::with_seed(number);
    (0..random.usize(1..2000)).map(|_| random.u8(..)).collect()
}

impl Cache {
    fn new() -> Self {
        Self { parent: tempfile::tempdir().unwrap(), limit: 64 * MEGABYTE }
    }

    fn path(&self) -> PathBuf {
        self.parent.path().join("my cache")
    }

    fn open_in(&self, setting: &str, program: &str) -> Store {
        let (folder, setting, program) = (Folder::new(&self.path()).unwrap(), Digest::of(setting), Digest::of(program));
        Store::open(Config { folder, limit: self.limit, setting, program })
    }

    fn open(&self, program: &str) -> Store {
        self.open_in("setting", program)
    }

    fn write(&self, program: &str, scope: Scope, numbers: impl IntoIterator<Item = u64>) {
        let store: &Store = Box::leak(Box::new(self.open(program)));
        numbers.into_iter().for_each(|number| store.put(scope, name(number), &value(number)));
        store.close();
        assert!(store.failure().is_none(), "{:?}", store.failure());
    }

    /// Fails if any record is not what was stored.
    fn found(&self, program: &str, numbers: impl IntoIterator<Item = u64>) -> usize {
        let store = self.open(program);
        let is_right = |&number: &u64| {
            store.get::<Vec<u8>>(name(number)).inspect(|found| assert!(*found == value(number))).is_some()
        };
        numbers.into_iter().filter(is_right).count()
    }

    fn files(&self) -> Vec<PathBuf> {
        fs::read_dir(self.path()).unwrap().map(|file| file.unwrap().path()).collect()
    }

    fn only_file(&self) -> PathBuf {
        <[_; 1]>::try_from(self.files()).unwrap().into_iter().next().unwrap()
    }

    fn bytes(&self) -> u64 {
        self.files().iter().map(|file| file.metadata().unwrap().len()).sum()
    }
}

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

fn set_age(file: &Path, age: Duration) {
    File::open(file).unwrap().set_modified(SystemTime::now() - age).unwrap();
}

#[test]
fn records_are_found_by_the_same_program_in_the_same_setting() {
    let cache = Cache::new();
    cache.write("one", Scope::Program, 0..10);
    assert_eq!(cache.found("one", 0..20), 10);
    assert_eq!(cache.found("other", 0..20), 0);
    assert!(cache.open_in("another build", "one").get_bytes(name(0)).is_none());
    let store = cache.open("one");
    assert_eq!(store.parts(name(8).subject, Kind::Code, 0..=9).map(|part| part.0).collect::<Vec<_>>(), [0, 1]);
    assert!(store.get_bytes(Name { kind: Kind::Profile, ..name(0) }).is_none());
}

#[test]
fn a_new_program_finds_what_others_stored_about_the_jdk() {
    let cache = Cache::new();
    cache.write("one", Scope::Jdk, 0..10);
    assert_eq!((cache.found("one", 0..10), cache.found("new", 0..10)), (10, 10));
    let store: &Store = Box::leak(Box::new(cache.open("new")));
    store.adopt(name(3));
    store.close();
    assert_eq!(cache.found("new", 0..10), 1);
}

#[test]
fn a_later_record_replaces_an_earlier_one_however_many_runs_add_to_a_file() {
    let cache = Cache::new();
    for run in 0..40_u64 {
        let store: &Store = Box::leak(Box::new(cache.open("one")));
        assert_eq!(store.get(name(1000)), run.checked_sub(1));
        store.put(Scope::Program, name(1000), &run);
        store.put(Scope::Program, name(run), &value(run));
        store.close();
    }
    assert_eq!(cache.found("one", 0..40), 40);
}

#[test]
fn a_file_under_the_name_of_another_is_a_miss() {
    let cache = Cache::new();
    cache.write("one", Scope::Program, 0..10);
    let first = cache.only_file();
    cache.write("other", Scope::Program, 10..20);
    fs::copy(&first, cache.files().iter().find(|file| **file != first).unwrap()).unwrap();
    assert_eq!(cache.found("other", 0..20), 0);
}

#[test]
fn damage_is_a_miss_and_the_next_run_repairs_it() {
    let cache = Cache::new();
    (0..4).for_each(|run| cache.write("one", Scope::Program, run * 10..run * 10 + 10));
    let file = cache.only_file();
    let whole = fs::read(&file).unwrap();
    for seed in 0..200 {
        let (mut random, mut bytes) = (Rng::with_seed(seed), whole.clone());
        // Half of the damage hits the first header and index, which are small.
        let at = random.usize(..if seed % 2 == 0 { 330 } else { bytes.len() - 1 });
        let end = bytes.len().min(at + random.usize(1..4096));
        match random.u8(..5) {
            0 => bytes[at] ^= 1 << random.u8(..8),
            1 => bytes[at..end].iter_mut().for_each(|byte| *byte = !*byte),
            2 => bytes.truncate(at),
            3 => _ = bytes.drain(at..end),
            _ => _ = bytes.splice(at..at, vec![0xFF; end - at]),
        }
        fs::write(&file, bytes).unwrap();
        assert!(cache.found("one", 0..40) < 40, "seed {seed}");
        Folder::new(&cache.path()).unwrap().contents().unwrap();
        let store: &Store = Box::leak(Box::new(cache.open("one")));
        for number in (0..40).filter(|&number| store.get_bytes(name(number)).is_none()) {
            store.put(Scope::Program, name(number), &value(number));
        }
        store.close();
        assert_eq!(cache.found("one", 0..40), 40, "seed {seed}");
    }
}

#[test]
fn writers_at_the_same_time_leave_only_right_records() {
    let cache = &Cache::new();
    std::thread::scope(|scope| {
        for writer in 0..4 {
            scope.spawn(move || {
                for run in 0..25 {
                    cache.write("one", Scope::Program, (0..4).map(|record| (writer * 25 + run) * 4 + record));
                    cache.found("one", 0..400);
                }
            });
        }
    });
    assert!(cache.found("one", 0..400) >= 4);
}

#[test]
fn the_least_recently_used_files_go_first() {
    let cache = Cache { limit: MEGABYTE, ..Cache::new() };
    for program in ["oldest", "old", "recent", "newest"] {
        cache.write(program, Scope::Program, 0..220);
        for file in cache.files() {
            set_age(&file, file.metadata().unwrap().modified().unwrap().elapsed().unwrap_or_default() + DAY);
        }
    }
    assert_eq!(cache.found("oldest", 0..220), 220);
    cache.write("one more", Scope::Program, 0..220);
    assert!(cache.bytes() <= MEGABYTE);
    assert_eq!(["oldest", "old", "recent", "one more"].map(|program| cache.found(program, 0..220)), [220, 0, 220, 220]);
}

#[test]
fn one_program_cannot_outgrow_the_limit() {
    let cache = Cache { limit: MEGABYTE, ..Cache::new() };
    (0..20).for_each(|run| cache.write("one", Scope::Program, run * 100..run * 100 + 100));
    assert!(cache.bytes() <= MEGABYTE / 3);
    assert_eq!((cache.found("one", 0..100), cache.found("one", 1900..2000)), (0, 100));
}

#[test]
fn records_that_are_never_used_again_make_way() {
    let cache = Cache::new();
    cache.write("one", Scope::Program, 0..10);
    for run in 1..=5 {
        let store: &Store = Box::leak(Box::new(cache.open("one")));
        assert!(store.own_records() <= 200_000 && (0..10).all(|number| store.get_bytes(name(number)).is_some()));
        (0..60_000).for_each(|number| store.put(Scope::Program, name(run * 60_000 + number), &()));
        store.close();
    }
    assert!(cache.open("one").own_records() <= 200_000 && cache.found("one", 0..10) == 10);
}

#[test]
fn disused_files_go_and_those_of_others_stay() {
    let cache = Cache::new();
    cache.write("of an old version", Scope::Program, 0..10);
    let others = ["notes.txt", "mine.davit", "0123456789abcdef.bak"].map(|name| cache.path().join(name));
    others.iter().for_each(|file| fs::write(file, "text").unwrap());
    cache.files().iter().for_each(|file| set_age(file, 40 * DAY));
    cache.write("one", Scope::Program, 0..10);
    assert_eq!((cache.found("of an old version", 0..10), cache.files().len()), (0, 4));
    assert!(Folder::new(&cache.path()).unwrap().clear().unwrap() > 0);
    assert!(cache.files().len() == 3 && others.iter().all(|file| file.exists()));
}

#[test]
fn nothing_is_used_that_another_user_could_have_written() {
    let cache = Cache::new();
    cache.write("one", Scope::Program, 0..10);
    let file = cache.only_file();
    assert_eq!([cache.path(), file.clone()].map(|path| path.metadata().unwrap().mode() & 0o777), [0o700, 0o600]);
    for (mode, found) in [(0o620, 0), (0o602, 0), (0o444, 10)] {
        set_mode(&file, mode);
        assert_eq!(cache.found("one", 0..10), found, "{mode:o}");
    }
    for mode in [0o770, 0o1777] {
        set_mode(&cache.path(), mode);
        assert_eq!(Folder::new(&cache.path()).err().unwrap().to_string(), "other users can write to it");
    }
    set_mode(&cache.path(), 0o755);
    // Only root can give a file away.
    if chown(&file, Some(1), None).is_ok() {
        assert_eq!(cache.found("one", 0..10), 0);
        chown(cache.path(), Some(1), None).unwrap();
        assert_eq!(Folder::new(&cache.path()).err().unwrap().to_string(), "it belongs to another user");
    }
}

#[test]
fn a_link_is_neither_read_nor_written_through() {
    let cache = Cache::new();
    cache.write("one", Scope::Program, 0..10);
    let (file, elsewhere) = (cache.only_file(), cache.parent.path().join("elsewhere"));
    fs::rename(&file, &elsewhere).unwrap();
    symlink(&elsewhere, &file).unwrap();
    let before = fs::read(&elsewhere).unwrap();
    assert_eq!(cache.found("one", 0..10), 0);
    cache.write("one", Scope::Program, 10..20);
    assert!(cache.found("one", 0..20) == 10 && fs::read(&elsewhere).unwrap() == before);
}
