use std::fs;
use std::process::Stdio;

use crate::fixture::{Fixture, Ran};

#[test]
fn an_edit_recompiles_only_its_file_and_is_never_missed() {
    let fixture = Fixture::new();
    let first = fixture.build("cpu").compiled();
    assert_eq!(first.compilations(), 2);
    fixture.build("cpu").cached();

    fixture.edit("src/cpu.c", "original-kernel", "modified-kernel");
    let second = fixture.build("cpu").compiled();
    assert_eq!(second.compilations(), 1);
    assert!(second.plugin_has("modified-kernel"));
    assert!(first.plugin_has("original-kernel"));

    fixture.edit("src/cpu.c", "modified-kernel", "original-kernel");
    assert_eq!(fixture.build("cpu").cached().dir(), first.dir());

    fixture.edit("CMakeLists.txt", "first-default", "other-default");
    let third = fixture.build("cpu").compiled();
    assert!(third.plugin_has("other-default public-header original-kernel"));

    fixture.write("my project/ggml/src/ggml.h", "#define HEADER \"shadow\"\n");
    assert!(fixture.build("cpu").compiled().plugin_has("shadow"));
    let entries = fs::read_dir(fixture.path("my project/ggml")).unwrap();
    assert_eq!(entries.count(), 3, "the build wrote into the tree");
}

#[test]
fn two_trees_take_turns_without_recompiling_each_other() {
    let fixture = Fixture::new();
    fixture.add_tree("other");
    fixture.write("other/src/base.c", "int base(void) { return 2; }\n");
    fixture.pack("old.tgz", "other", &["ggml"]);
    let build = |source| Ran::of(&mut fixture.build_command(source, "cpu")).compiled();
    assert_eq!(build("my project").compilations(), 2);
    assert_eq!(build("old.tgz").compilations(), 1, "a new source starts from the last one's objects");

    for (turn, word) in ["first", "second"].into_iter().enumerate() {
        for (source, root) in [("my project", "my project/ggml"), ("other", "other")] {
            let text = format!("{source} {word}");
            fixture.write(&format!("{root}/src/cpu.c"), format!("const char *words = \"{text}\";\n"));
            let ran = build(source);
            let is_new = (source, turn) == ("other", 0);
            assert_eq!(ran.compilations(), if is_new { 2 } else { 1 }, "{text}");
            assert!(ran.plugin_has(&text));
        }
    }
}

#[test]
fn only_what_changes_the_libraries_changes_the_key() {
    let fixture = Fixture::new();
    let matrix = "format: 1
variants:
  same: {inherits: cpu, env: {A: 1}, gates: false}
  word: {inherits: cpu, options: {GGML_WORD: chosen}}";
    fixture.write("m.yaml", matrix);
    let mut with_flags = fixture.build_command("my project", "cpu");
    Ran::of(with_flags.env("CFLAGS", "-no-such-flag")).compiled();
    fixture.write("my project/ggml/src/.cpu.c.swp", "litter");
    fixture.write("my project/ggml/README.md", "not an input");
    fixture.build("same").cached();
    assert!(fixture.build("word").compiled().plugin_has("chosen"));
}

#[cfg(unix)]
#[test]
fn another_compiler_gets_another_build() {
    let fixture = Fixture::new();
    fixture.edit("src/cpu.c", "WORD", "\n#ifdef MARK\n\"marked\"\n#endif\nWORD");
    assert!(!fixture.build("cpu").compiled().plugin_has("marked"));
    let mut command = fixture.build_command("my project", "cpu");
    let marked = Ran::of(command.env("CC", "cc -DMARK")).compiled();
    assert!(marked.plugin_has("marked"));
    Ran::of(command.env("CC", "no-such-cc")).gave(3, "C compiler `no-such-cc` was not found");
}

#[cfg(unix)]
#[test]
fn flags_arrive_whole_and_after_the_build_types() {
    let fixture = Fixture::new();
    let matrix =
        r#"{format: 1, variants: {v: {inherits: cpu, flags: ['-DTEXT="a b"', -O0, '-DUNUSED(x)=x']}}}"#;
    fixture.write("m.yaml", matrix);
    let kernel = "\n#ifdef __OPTIMIZE__\n#error optimised\n#endif\n\"<\" TEXT \">\"";
    fixture.edit("src/cpu.c", "WORD", kernel);
    assert!(fixture.build("v").compiled().plugin_has("<a b>"));
}

#[test]
fn a_failed_build_shows_its_first_error_and_is_not_remembered() {
    let fixture = Fixture::new();
    fixture.edit("src/cpu.c", "WORD", "undeclared_word;");
    let ran = fixture.build("cpu").gave(3, "undeclared_word");
    assert!(ran.stderr.contains("my project"), "{ran:#?}");
    let log = ran.stderr.rsplit_once("The full log is ").unwrap().1;
    assert!(fs::read_to_string(log.trim()).unwrap().contains("FAILED"));
    fixture.build("cpu").gave(3, "building cpu\n");
}

#[test]
fn a_damaged_entry_is_made_again() {
    let fixture = Fixture::new();
    fs::write(fixture.build("cpu").compiled().plugin(), "").unwrap();
    assert!(fixture.build("cpu").compiled().plugin_has("kernel"));
}

#[test]
fn two_runs_that_share_a_cache_build_once() {
    let fixture = Fixture::new();
    let start = || {
        let mut command = fixture.build_command("my project", "cpu");
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        command.spawn().unwrap()
    };
    let runs = [start(), start()].map(|run| Ran::from(run.wait_with_output().unwrap()));
    let runs = runs.map(|run| run.gave(0, "cpu: built"));
    let cached = runs.iter().filter(|run| run.stdout.contains("(cached)"));
    assert_eq!(cached.count(), 1, "{runs:#?}");
}

#[test]
fn a_full_cache_loses_what_earlier_runs_used_and_keeps_this_runs() {
    let fixture = Fixture::new();
    let build =
        |size| Ran::of(fixture.build_command("my project", "cpu").env("GGML_HARNESS_CACHE_SIZE", size));
    let first = build("1K").compiled();
    assert!(first.plugin_has("original-kernel") && !first.stderr.contains("removed"));
    fixture.edit("src/cpu.c", "original", "second");
    let second = build("1G").compiled();
    assert!(first.dir().exists());
    fixture.edit("src/cpu.c", "second", "third");
    let third = build("1K").gave(0, "removed 1 MiB to keep the cache under");
    assert_eq!([&first, &second, &third].map(|ran| ran.dir().exists()), [false, false, true]);
    build("lots").gave(2, "must be a size such as 500M");
}

#[test]
fn options_are_read_back() {
    let fixture = Fixture::new();
    let matrix = "{format: 1, variants: {v: {inherits: cpu, options: {GGML_OPNEMP: OFF}}}}";
    fixture.write("m.yaml", matrix);
    fixture.build("v").gave(2, "did you mean `GGML_OPENMP`?");
    let forced = "set(GGML_BACKEND_DL OFF CACHE BOOL \"\" FORCE)\ninclude_directories";
    fixture.edit("CMakeLists.txt", "include_directories", forced);
    fixture.build("cpu").gave(3, "needs GGML_BACKEND_DL=ON");
}

/// MSVC has no `-ffinite-math-only`.
#[cfg(unix)]
mod guard {
    use super::*;

    const VARIANT: &str = "cpu-finite-math";

    #[test]
    fn a_refusal_comes_before_any_other_file_and_is_cached() {
        let fixture = Fixture::new();
        fixture.edit("src/base.c", "return", "never compiled");
        fixture.build(VARIANT).gave(0, "refused by ggml's guard");
        fixture.build(VARIANT).cached().gave(0, "refused");
    }

    #[test]
    fn any_other_outcome_is_a_finding() {
        let fixture = Fixture::new();
        fixture.edit("src/vec.h", "#error", "#warning");
        fixture.build(VARIANT).gave(1, "the build succeeded");
        fixture.edit("src/cpu.c", "WORD", "undeclared_word;");
        fixture.build(VARIANT).gave(1, "failed, but not with");
    }

    #[test]
    fn flags_that_the_tree_drops_fail_the_build() {
        let fixture = Fixture::new();
        let dropped = "set(CMAKE_C_FLAGS_RELEASE -O3)\ninclude_directories";
        fixture.edit("CMakeLists.txt", "include_directories", dropped);
        fixture.build("cpu-fast-math").gave(3, "drop them for");
    }
}
