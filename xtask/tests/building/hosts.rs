//! ggml is built as the project around it builds it.

use crate::fixture::{Fixture, Ran};

const LISTS: &str = "if (NOT DEFINED GGML_WORD)\n    set(GGML_WORD of-the-host)\nendif()\n\
                     add_definitions(-DGGML_MAX_NAME=128)\nadd_subdirectory(ggml)\n";
const SETTINGS: &str = "the project's own GGML_WORD=of-the-host -DGGML_MAX_NAME=128";

fn hosted() -> Fixture {
    let fixture = Fixture::new();
    fixture.write("my project/CMakeLists.txt", LISTS);
    fixture.edit("src/base.c", "int base", "#if GGML_MAX_NAME != 128\n#error\n#endif\nint base");
    fixture
}

#[test]
fn the_projects_settings_reach_the_build_in_any_wrapping() {
    let fixture = hosted();
    assert!(fixture.build("cpu").compiled().plugin_has("of-the-host"));
    fixture.pack("p.tgz", "my project", &["p-1/vendor/llama.cpp"]);
    fixture.commit("my project");
    for source in ["my project/ggml", "p.tgz", "p.tgz", "my project@main"] {
        Ran::of(&mut fixture.build_command(source, "cpu")).cached();
    }
    fixture.write("my project/CMakeLists.txt", LISTS.replace("of-the-host", "a-later-word"));
    assert!(fixture.build("cpu").compiled().plugin_has("a-later-word"));
}

#[test]
fn they_are_named_and_a_variants_own_options_win() {
    let fixture = hosted();
    fixture.run_in("my project", "plan --variant cpu").gave(0, &format!("{SETTINGS}: cpu"));
    fixture.run_in("my project", "build --no-worker --variant cpu --out out").compiled();
    assert!(std::fs::read_to_string(fixture.path("my project/out/run.json")).unwrap().contains(SETTINGS));
    fixture
        .write("m.yaml", "format: 1\nvariants: {mine: {inherits: cpu, options: {GGML_WORD: my-own-word}}}");
    assert!(fixture.build("mine").plugin_has("my-own-word"));
}
