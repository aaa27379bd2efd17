//! What goes to stdout and to stderr, and what happens when stderr cannot be written.

use crate::fixture::Fixture;

#[test]
#[cfg(target_os = "linux")]
fn a_closed_or_full_stderr_changes_no_status() {
    let fixture = Fixture::new();
    for (line, status) in [("plan --variant nothing", 2), ("conform --sead", 2), ("plan --source pinned", 0)]
    {
        let (_, closed) = std::io::pipe().unwrap();
        let full = std::fs::File::create("/dev/full").unwrap();
        for stderr in [std::process::Stdio::from(closed), full.into()] {
            let output =
                fixture.command(&line.split(' ').collect::<Vec<_>>()).stderr(stderr).output().unwrap();
            assert_eq!(output.status.code(), Some(status), "{line}");
        }
    }
}

#[test]
fn ops_are_listed_and_completed() {
    let fixture = Fixture::new();
    let all = fixture.run(&["ops"]).stdout;
    assert!(all.lines().any(|op| op == "MUL_MAT"));
    assert_eq!(fixture.run(&["--list-ops"]).stdout, all);
    assert_eq!(fixture.run(&["ci", "--list-ops"]).stdout, all);
    assert_eq!(fixture.run(&["support", "--list-ops", "-o", "^rwkv"]).stdout, "RWKV_WKV6\nRWKV_WKV7\n");
    for shell in ["bash", "zsh", "fish"] {
        fixture.run(&["completions", shell]).gave(0, "emit-c").gave(0, "SOFT_MAX").gave(0, "cpu-debug");
    }
}
