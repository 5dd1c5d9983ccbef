//! The pages of `--explain`, as a browser shows them.

use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;

use crate::support::{command, compile, davit, has, run, succeed};

static PAGE: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = compile("explain");
    let outcome =
        run(davit().current_dir(&folder).args(["-Xbatch", "--explain=Main::total", "--dump-dir=pages", "Main"]));
    assert_eq!([outcome.output, outcome.errors], ["overflow\n", "--explain: wrote 1 page in pages\n"]);
    folder.join("pages/00001-Main.total.html")
});

#[test]
fn a_page_has_the_history_and_every_stage() {
    let page = fs::read_to_string(&*PAGE).unwrap();
    let parts = [
        "compiled by the baseline tier",
        "Main$Square::area  inlined: ",
        "invokeinterface Main$Shape.area ()I",
        "SSA after build",
        "range-checks",
        "Cranelift IR",
        "Machine code",
        "compiled by the optimizing tier (level 4)",
        "deoptimized: ",
    ];
    let mut rest = page.as_str();
    for part in parts {
        rest = rest.split_once(part).unwrap_or_else(|| panic!("{part} is missing or out of order")).1;
    }
    assert_eq!(page.matches("<script>").count(), 1, "the program's string has become markup");
}

/// Clicks the multiplication in the bytecode, and lists what that highlights.
const CLICK: &str = "<script>addEventListener('load', () => {
    all('main:not([hidden]) code div').find(line => line.textContent.includes(': imul')).click();
    const found = all('section:not(.folded) .exact').map(line => line.closest('section').firstChild.firstChild.data + line.textContent);
    document.body.textContent = [document.title, ...found].join('\\n');
})</script>";

#[test]
fn a_click_highlights_the_matching_lines() {
    if !has("chromium", command("chromium").arg("--version").output().is_ok()) {
        return;
    }
    let (scripted, profile) = (PAGE.with_file_name("clicked.html"), tempfile::tempdir().unwrap());
    fs::write(&scripted, fs::read_to_string(&*PAGE).unwrap() + CLICK).unwrap();
    let mut browser = command("chromium");
    browser.args(["--headless", "--disable-gpu", "--disable-background-networking", "--disable-component-update"]);
    browser.args(["--disable-quic", "--disable-sync", "--no-first-run", "--dump-dom"]);
    // SAFETY: the call has no preconditions.
    browser.args((unsafe { libc::geteuid() } == 0).then_some("--no-sandbox"));
    let shown = succeed(browser.arg(format!("--user-data-dir={}", profile.path().display())).arg(scripted));
    let body = shown.split_once("<body>").unwrap().1;
    assert!(body.starts_with("int Main.total(Main$Shape[])\n"), "{body}");
    for column in ["Bytecode", "SSA after", "Cranelift IR", "Machine code"] {
        let is_match = |line: &str| line.starts_with(column) && line.to_lowercase().contains("mul");
        assert!(body.lines().any(is_match), "no multiplication is highlighted in {column}:\n{body}");
    }
}
