use ggml_harness_matrices::Backend;

use super::*;

const GGML: &str = r#"
option(GGML_LLAMAFILE "" ${GGML_LLAMAFILE_DEFAULT})
option(GGML_OPENMP "" ON)
option(GGML_LTO "" OFF)
option(GGML_AVX2 "" ON)
option(GGML_CANN "" OFF)
option(GGML_FATAL_WARNINGS "" OFF)
set(GGML_SCHED_MAX_COPIES "4" CACHE STRING "")
ggml_add_backend(CANN)
"#;

fn settings(variant: &Variant, scripts: &[(&str, &str)]) -> String {
    let scripts = scripts.iter().chain(&[("third/ggml/CMakeLists.txt", GGML)]);
    let scripts = scripts.map(|(name, text)| (Path::new("/p").join(name), (*text).to_owned()));
    let host = Host { ggml: "/p/third/ggml".into(), scripts: scripts.collect() };
    host.settings(variant).summary().unwrap_or_default()
}

fn before_ggml(variant: &Variant, text: &str) -> String {
    settings(
        variant,
        &[(LISTS, &format!("{text}\nif(NOT TARGET ggml)\nadd_subdirectory(third/ggml)\nendif()"))],
    )
}

fn cpu() -> Variant {
    Variant::new("cpu", Backend::Cpu)
}

#[test]
fn each_way_to_set_an_option_is_read() {
    for text in [
        "if (NOT DEFINED GGML_LLAMAFILE)\n set(GGML_LLAMAFILE_DEFAULT ON)\nendif()",
        "\u{feff}SET (GGML_LLAMAFILE \"ON\") # set(GGML_LTO ON)\r\n#[[\nset(GGML_LTO ON)\n]]",
        "set(GGML_LLAMAFILE ON CACHE BOOL \"a (fast) kernel\" FORCE)",
        "option(GGML_LLAMAFILE \"\" ON)",
        "option(MY_FAST \"\" ON)\nset(GGML_LLAMAFILE ${MY_FAST})",
        "if(MY_CUDA)\nset(GGML_LTO ON)\nelseif(UNIX OR (WIN32 AND NOT MSVC))\nset(GGML_LLAMAFILE ON)\n\
         else()\nset(GGML_LTO ON)\nendif()",
    ] {
        assert_eq!(before_ggml(&cpu(), text), "GGML_LLAMAFILE=ON", "{text}");
    }
    let text = "set(GGML_SCHED_MAX_COPIES 1)\nset(GGML_OPENMP OFF)";
    assert_eq!(before_ggml(&cpu(), text), "GGML_OPENMP=OFF GGML_SCHED_MAX_COPIES=1");
}

#[test]
fn what_changes_nothing_or_belongs_to_the_variant_is_left() {
    for text in [
        "set(GGML_OPENMP TRUE)\nset(GGML_UNHEARD_OF ON)\nset(GGML_LTO ${UNSET})",
        "set(GGML_CANN ON)\nset(GGML_NATIVE ON)\nset(GGML_FATAL_WARNINGS ON)",
        "function(f)\nset(GGML_LTO ON)\nendfunction()",
        "add_definitions(-DMINE -DGGML_USE_CANN)",
    ] {
        assert_eq!(before_ggml(&cpu(), text), "", "{text}");
    }
    let mut variant = cpu();
    variant.options.insert("GGML_LLAMAFILE".into(), "OFF".into());
    variant.flags.push("-DGGML_MAX_NAME=70".into());
    assert_eq!(before_ggml(&variant, "set(GGML_LLAMAFILE ON)\nadd_definitions(-DGGML_MAX_NAME=128)"), "");
}

#[test]
fn scripts_are_followed_down_to_ggml_and_no_further() {
    let top = "add_definitions(-DGGML_MAX_NAME=128)\ninclude(cmake/deps.cmake)\nset(GGML_OPENMP OFF)\n\
               target_compile_definitions(ggml-base PUBLIC GGML_MAX_SRC=12)";
    let deps = "add_subdirectory(\"${CMAKE_CURRENT_LIST_DIR}/../third\" out)";
    let third = ("third/CMakeLists.txt", "set(GGML_LTO ON)\nadd_subdirectory(./ggml/)");
    let scripts = [(LISTS, top), ("cmake/deps.cmake", deps), third];
    assert_eq!(settings(&cpu(), &scripts), "GGML_LTO=ON -DGGML_MAX_NAME=128 -DGGML_MAX_SRC=12");
    assert_eq!(settings(&cpu(), &[(LISTS, "set(GGML_OPENMP OFF)"), third]), "GGML_LTO=ON");
    assert_eq!(settings(&cpu(), &[(LISTS, "include(CMakeLists.txt)\nset(GGML_LTO ON)")]), "");
}
