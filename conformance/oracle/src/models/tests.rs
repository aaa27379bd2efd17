use std::collections::BTreeSet;

use super::*;

fn added(models: &str) -> Result<Models, String> {
    let mut all = Models::built_in();
    all.add("mine.yaml", &format!("format: 1\nmodels:\n  {models}\n")).map_err(|error| error.to_string())?;
    Ok(all)
}

#[test]
fn every_shipped_type_meets_one_token_a_small_batch_and_a_prompt_on_every_device() {
    let models = Models::built_in();
    for (slowness, needs_retests) in [(1, false), (20, false), (20, true), (160, false)] {
        let cases = models.cases(Pace { slowness, needs_retests }, false);
        let products =
            cases.iter().map(|it| &it.case).filter(|it| matches!(it.op.name, "MUL_MAT" | "MUL_MAT_ID"));
        let seen: BTreeSet<_> =
            products.map(|it| (it.main_type().name(), it.size("n").min(17).ilog2().div_ceil(4))).collect();
        let prompts: BTreeSet<_> = cases
            .iter()
            .filter(|it| it.case.get("n") == Some(&512_i64.into()))
            .map(|it| it.case.main_type().name())
            .collect();
        for ty in [
            "f32", "f16", "bf16", "q4_0", "q5_0", "q8_0", "q2_K", "q3_K", "q4_K", "q5_K", "q6_K", "iq4_xs",
            "mxfp4",
        ] {
            assert!(
                seen.contains(&(ty, 0)) && seen.contains(&(ty, 1)) && prompts.contains(ty),
                "{ty} at {slowness}"
            );
        }
        let longest = cases.iter().filter_map(|it| it.case.get("keys")).map(|it| it.ints()[0]).max();
        assert!(longest >= Some(if slowness == 1 { 32768 } else { 4096 }), "{longest:?}");
    }
}

#[test]
fn a_slow_gpus_longest_cases_leave_time_for_their_retests() {
    let longest = |needs_retests| {
        let cases = Models::built_in().cases(Pace { slowness: 20, needs_retests }, false);
        let products = cases.iter().filter(|it| it.case.op.name == "MUL_MAT" && it.case.size("n") >= 512);
        // A width is never halved below 32, whatever the case then takes.
        let products = products.filter(|it| it.case.size("m") > 32);
        products.map(|it| 20.0 * it.case.seconds_with_retests(true)).fold(0.0, f64::max)
    };
    assert!(
        longest(true) <= WHOLE_SECONDS && longest(false) > WHOLE_SECONDS,
        "{:?}",
        [true, false].map(longest)
    );
}

#[test]
fn every_case_has_a_name_that_reads_back() {
    let models = Models::built_in();
    let nearby: Vec<Case> = (0..200).filter_map(|number| models.nearby(1, number, &|_| true)).collect();
    assert!(nearby.len() > 190, "{}", nearby.len());
    let cases: Vec<Case> =
        models.cases(Pace::FULL, true).into_iter().map(|it| it.case).chain(nearby).collect();
    for case in cases {
        assert_eq!(case.to_string().parse::<Case>().unwrap(), case);
    }
}

#[test]
fn only_the_large_cases_pass_2_gib_and_31_bits() {
    let models = Models::built_in();
    let largest = |with_large| {
        let loads = models.cases(Pace::FULL, with_large).into_iter().map(|it| it.case.load());
        loads.fold([0.0_f64; 2], |[input, output], it| {
            [input.max(it.input_bytes), output.max(it.output_bytes)]
        })
    };
    assert!(largest(false).iter().all(|bytes| *bytes < 5e8), "{:?}", largest(false));
    assert!(largest(true).iter().all(|bytes| *bytes > 2_f64.powi(31)), "{:?}", largest(true));
}

#[test]
fn a_user_adds_a_model_by_its_dimensions() {
    let models =
        added("Mine: {layers: [feed_forward], values: {width: 96, inner: 256, weights: [q4_K, q8_0]}}")
            .unwrap();
    let mine: Vec<Case> = models
        .cases(Pace::FULL, false)
        .into_iter()
        .filter(|it| models.name(it.model) == "Mine")
        .map(|it| it.case)
        .collect();
    // Blocks of 256 do not divide its width.
    assert!(mine.iter().all(|case| case.main_type().name() == "q8_0" || case.size("k") == 256), "{mine:?}");
    let shapes: BTreeSet<_> = mine.iter().map(|case| [case.size("k"), case.size("m")]).collect();
    assert_eq!((mine.len(), shapes), (12, [[96, 256], [256, 96]].into()));
}

#[test]
fn each_of_a_models_types_runs_however_few_its_cases_are() {
    let values = "{weights: [f16, q4_0, q8_0, q5_0, q5_1, q4_1]}";
    let models = added(&format!(
        "Mine: {{cases: ['DUP(type={{weights}},ne=[32,{{tokens}},1,1])'], values: {values}}}"
    ))
    .unwrap();
    let mine = models.cases(Pace::FULL, false).into_iter().filter(|it| models.name(it.model) == "Mine");
    assert_eq!(mine.map(|it| it.case.main_type()).collect::<BTreeSet<_>>().len(), 6);
}

#[test]
fn a_mistake_in_a_model_is_named() {
    for (model, cause) in [
        ("{layers: [feed_froward]}", "there is no layer `feed_froward`; did you mean `feed_forward`?"),
        (
            "{layers: [feed_forward], values: {widht: 64, weights: f16}}",
            "no value for `width`; did you mean `widht`?",
        ),
        ("{layers: [feed_forward], values: {width: 96, inner: 96, weights: q4_K}}", "a multiple of 256"),
        ("{cases: ['SQR(n=[{tokens},1,1,1])']}", "SQR has no key `n`"),
        ("{layers: [feed_forward], values: {width: 256, inner: 256, weights: [q4_k_m, q6_K]}}", "`q4_k_m`"),
        ("{values: {width: 64}}", "it has no `layers` and no `cases`"),
    ] {
        let error = added(&format!("Mine: {model}")).err().unwrap();
        assert!(error.contains(cause) && error.contains("mine.yaml:3"), "{error}");
    }
}

#[test]
fn a_threshold_that_no_case_can_take_is_named() {
    let added =
        |line: &str| Models::built_in().add("mine.yaml", &format!("format: 1\nthresholds:\n  {line}"));
    assert!(added("tokens: [6, 40]").is_ok());
    for (line, cause) in [
        ("tokns: [6]", "no model's case has `{tokns}`"),
        ("cache: [f16, q9_0]", "take `q9_0`"),
        ("tokens: []", "no values"),
    ] {
        let error = added(line).unwrap_err().to_string();
        assert!(error.contains(cause) && error.contains("mine.yaml:3"), "{error}");
    }
}

#[test]
fn a_case_is_a_corner_by_its_types_layouts_or_hints_and_never_by_its_sizes() {
    let models = Models::built_in();
    let builders = models.builders();
    let of = |name: &str| builders.of(&name.parse().unwrap());
    assert_eq!(of("MUL_MAT(type_a=mxfp4,k=32,m=8,n=7,buffer=CPU_REPACK)"), Some("gpt-oss 120B"));
    for corner in
        ["MUL_MAT(type_a=i8)", "MUL_MAT(type_a=q4_K,layout_b=off1)", "MUL_MAT(type_a=q4_K,src=f32)", "DIAG()"]
    {
        assert_eq!(of(corner), None, "{corner}");
    }
}
