use ggml_harness_matrices::{Isa, Matrix, Seed, Variant, schema};

fn parse(body: &str) -> Result<Matrix, String> {
    Matrix::parse("m.yaml", &format!("format: 1\n{body}")).map_err(|error| error.to_string())
}

fn brought<'a>(matrix: &'a Matrix, profile: &str) -> Vec<&'a str> {
    let variants = matrix.variants_of(matrix.profile(profile).unwrap());
    variants.iter().map(|one| one.name.as_str()).collect()
}

#[test]
fn the_committed_schema_is_current() {
    let committed = include_str!("../matrix.schema.json");
    let value = |text: &str| serde_json::from_str::<serde_json::Value>(text).unwrap();
    let fix = "run `cargo xtask plan --schema > matrices/matrix.schema.json`";
    assert!(value(committed) == value(&schema()), "{fix}");
}

#[test]
fn the_built_in_profiles_bring_what_they_promise() {
    let matrix = Matrix::built_in();
    let quick = ["cpu", "cpu-x64", "cpu-fast-math", "cpu-finite-math"];
    assert_eq!(brought(&matrix, "quick"), quick);
    let all: Vec<_> = matrix.variants().map(|one| one.name.as_str()).collect();
    assert_eq!(brought(&matrix, "full"), all);
    assert_eq!(brought(&matrix, "nightly"), all);
    assert_eq!(matrix.profile("quick").unwrap().seed, Seed::Fixed(1));
    assert_eq!(matrix.profile("nightly").unwrap().seed, Seed::Fresh);
    for isa in Isa::levels("x86_64") {
        assert_eq!(matrix.variant(&format!("cpu-{}", isa.name())).unwrap().isa, isa);
    }
}

#[test]
fn inheritance_overrides_values_merges_maps_and_appends_flags() {
    let matrix = parse(
        "variants:
  child: {inherits: parent, flags: [-g], options: {B: 2.10}, env: {E: true}, isa: x64}
  parent: {inherits: cpu-fast-math, options: {A: ON, B: 1}, gates: false}",
    );
    let child = serde_json::json!(matrix.unwrap().variant("child").unwrap());
    let expected = serde_json::json!({
        "name": "child", "backend": "cpu", "isa": "x64", "precision": "cpu-relaxed",
        "flags": ["-ffast-math", "-fno-finite-math-only", "-g"],
        "options": {"A": "ON", "B": "2.10"}, "env": {"E": "true"},
        "gates": false, "guard": null, "platform": null, "targets": [], "local_targets": false,
        "edits": [], "package_edits": false, "software": false, "needs": [], "slowdown": 1,
    });
    assert_eq!(child, expected);
}

#[test]
fn a_variant_may_replace_the_built_in_one_that_it_inherits() {
    let matrix = parse("variants: {cpu-finite-math: {inherits: cpu-finite-math, guard: ''}}");
    let matrix = matrix.unwrap();
    let variant = matrix.variant("cpu-finite-math").unwrap();
    assert_eq!(variant.flags, ["-ffinite-math-only"]);
    assert_eq!(variant.guard, None);
}

#[test]
fn axes_multiply_and_exclusions_subtract() {
    let matrix = parse(
        "target-sets: {old: [x64, sse42]}
variants:
  v-{level}-{omp}:
    inherits: cpu-{level}
    axes: {level: [old, haswell], omp: [ON, OFF]}
    exclude: [{level: sse42}, {level: x64, omp: OFF}]
    options: {GGML_OPENMP: '{omp}', LIST: '{old}', KEPT: '${HOME} {}'}",
    )
    .unwrap();
    let expected = ["v-x64-on", "v-haswell-on", "v-haswell-off"];
    assert_eq!(brought(&matrix, "quick"), expected);
    let last = matrix.variant("v-haswell-off").unwrap();
    assert_eq!(last.isa, Isa::Haswell);
    let values: Vec<_> = last.options.values().collect();
    assert_eq!(values, ["OFF", "${HOME} {}", "x64;sse42"]);
}

#[test]
fn targets_replace_the_inherited_ones_and_are_then_not_local() {
    let matrix = parse(
        "target-sets: {cdna: [gfx90a, gfx942]}\nvariants: {v: {inherits: hip, targets: [cdna, gfx1030]}}",
    );
    let matrix = matrix.unwrap();
    let (own, built_in) = (matrix.variant("v").unwrap(), matrix.variant("hip").unwrap());
    assert_eq!(own.targets, ["gfx90a", "gfx942", "gfx1030"]);
    assert!(built_in.local_targets && !own.local_targets);
}

#[test]
fn a_files_own_quick_profile_wins() {
    let matrix = parse(
        "variants: {mine: {backend: cpu}}
profiles: {quick: {variants: [cpu-x64, cpu-finite*, cpu-x64], cases: 7}}",
    )
    .unwrap();
    let expected = ["cpu-x64", "cpu-finite-math", "cpu-finite-math-unguarded"];
    assert_eq!(brought(&matrix, "quick"), expected);
    assert_eq!(matrix.profile("quick").unwrap().cases, 7);
    assert_eq!(brought(&matrix, "full").last(), Some(&"mine"));
}

#[test]
fn each_mistake_is_named_with_its_place() {
    let mistakes = [
        "varaints: {}",
        "variants: {a: {inherits: cpu, flgs: []}}",
        "variants: {a: {backend: CPU}}",
        "variants: {a: {backend: {name: cuda, switch: S, registry: R}}}",
        "variants: {a: {backend: {name: npu, swicth: S, registry: R}}}",
        "variants: {a: {inherits: cpu, requires: {cc: 'a; b'}}}",
        "variants: {a: {inherits: cpu-x46}}",
        "variants: {a: {inherits: b}, b: {inherits: a}}",
        "variants: {a: {isa: x64}}",
        "variants: {a: {inherits: cpu, isa: haswel}}",
        "variants: {a: {inherits: cpu}, a: {inherits: cpu}}",
        "variants: {a: {inherits: cpu, options: {-DA: 1}}}",
        "variants: {a: {inherits: cpu, flags: -g}}",
        "variants: {../a: {inherits: cpu}}",
        "variants: {a: {axes: {n: [1]}}}",
        "variants: {'a{n}': {axes: {n: []}}}",
        "variants: {'a{n}': {axes: {n: [1, 1]}}}",
        "variants: {'a{num}': {axes: {num: [1]}, flags: ['{nun}']}}",
        "variants: {'a{n}': {axes: {n: [one]}, exclude: [{n: oen}]}}",
        "variants: {'a{n}': {axes: {n: [1]}, exclude: [{n: 1}]}}",
        "variants: {a: {inherits: cuda, targets: [sm_90]}}",
        "variants: {a: {inherits: hip, targets: ['gfx90a:xnack']}}",
        "variants: {a: {backend: hip}}",
        "variants: {a: {inherits: vulkan, targets: [90]}}",
        "variants: {a: {inherits: cuda, options: {CMAKE_CUDA_ARCHITECTURES: 90}}}",
        "variants: {a: {inherits: cuda, software: true}}",
        "variants: {a: {inherits: cpu-aarch64, isa: haswell}}",
        "variants: {a: {inherits: cpu, slowdown: 0}}",
        "variants: {a: {inherits: cpu, edits: [{file: f, find: '', replace: r, reason: r}]}}",
        "profiles: {p: {variants: [cpu, cpu-fastmath]}}",
        "profiles: {p: {variants: []}}",
        "profiles: {p: {variants: [cpu], seed: -1}}",
        "profiles: {p: {variants: [cpu], cases: 0}}",
    ];
    let summaries = mistakes.map(|body| {
        let error = parse(body).unwrap_err();
        let mut lines = error.lines();
        let (cause, place) = (lines.next().unwrap(), lines.next().unwrap());
        format!("{} {cause}", place.trim_start_matches([' ', '-', '>']))
    });
    insta::assert_snapshot!(summaries.join("\n"));
}

#[test]
fn a_newer_format_is_blamed_before_its_keys() {
    let error = Matrix::parse("m.yaml", "- cpu").unwrap_err();
    assert!(error.to_string().contains("expected a matrix, which starts with `format: 1`"), "{error}");
    let error = Matrix::parse("m.yaml", "novelty: 1\nformat: 2").unwrap_err();
    assert!(error.to_string().contains("format 1, not 2"), "{error}");
}

#[test]
fn too_many_combinations_are_refused() {
    let axes = "a: [x86-levels], b: [x86-levels], c: [x86-levels]";
    let error = parse(&format!("variants: {{'v{{a}}{{b}}{{c}}': {{axes: {{{axes}}}}}}}"));
    assert!(error.unwrap_err().contains("more than 1024 variants"));
}

#[test]
fn the_manuals_example_is_valid() {
    let manual = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/matrix.md");
    let manual = std::fs::read_to_string(manual).unwrap();
    let example = manual.split("```yaml").nth(1).unwrap();
    let matrix = Matrix::parse("matrix.md", example.split("```").next().unwrap()).unwrap();
    assert_eq!(brought(&matrix, "merge").len(), 5);
}

#[test]
fn a_file_that_multiplies_past_a_limit_is_refused() {
    let chain = |length: usize| {
        let link = |n: usize| format!("  v{}: {{inherits: v{n}}}\n", n + 1);
        format!("variants:\n  v0: {{inherits: cpu}}\n{}", (0..length).map(link).collect::<String>())
    };
    parse(&chain(64)).unwrap();
    let long = "x".repeat(500_000);
    let heirs: String = (0..100).map(|n| format!(", w{n}: {{inherits: v}}")).collect();
    let (set, uses) = (format!("target-sets: {{s: [{long}]}}\nvariants"), "{s}".repeat(100));
    for (body, limit) in [
        (chain(20_000), "4096 variants"),
        (chain(65), "64 variants"),
        (format!("variants: {{v: {{inherits: cpu, flags: [{long}]}}{heirs}}}"), "32 MiB"),
        (
            format!(
                "variants: {{'v{{a}}{{b}}': {{axes: {{a: [x86-levels], b: [x86-levels]}}, flags: [{long}]}}}}"
            ),
            "32 MiB",
        ),
        (format!("{set}: {{v: {{inherits: cpu, flags: ['{uses}']}}}}"), "32 MiB"),
        (format!("{set}: {{v: {{inherits: hip, targets: [{}]}}}}", "s,".repeat(100)), "32 MiB"),
    ] {
        let error = parse(&body).unwrap_err();
        assert!(error.lines().next().unwrap().contains(&format!("limit of {limit}")), "{error:.200}");
    }
}

#[test]
fn a_declared_backend_is_inherited_and_stored_whole() {
    let matrix = Matrix::parse("other-backends.yaml", include_str!("../other-backends.yaml")).unwrap();
    let variant = matrix.first_of_backend("webgpu").unwrap();
    let stored = serde_json::json!(variant);
    assert_eq!(stored["backend"]["registry"], "WebGPU");
    assert_eq!(serde_json::from_value::<Variant>(stored).unwrap(), *variant);
    assert_eq!(
        parse("variants: {v: {inherits: blas}}").unwrap().variant("v").unwrap().backend.name(),
        "blas"
    );
}
