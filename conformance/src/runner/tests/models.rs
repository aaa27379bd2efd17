use ggml_harness_vocabulary::Reach;

use super::*;

fn with_model(script: impl Fn(&Turn) -> Reply + Send + Sync + 'static) -> Seen {
    let mut runner = runner();
    let table = "{format: 1, models: {Mine: {cases: ['NEG(ne=[70000,1,1,1])', 'NEG(ne=[3,{tokens},1,1],period=999)']}}}";
    runner.rules.models.add("models.yaml", table).unwrap();
    Seen::of(&runner, &[scripted("fake", script)], &suite("NEG"), None)
}

#[test]
fn a_fault_that_only_a_model_meets_names_it_and_is_shrunk() {
    let seen = with_model(|turn| if turn.case.shape("ne")[0] >= 69_000 { WRONG } else { RIGHT });
    let finding = seen.only_finding();
    assert_eq!(finding.reach, Some(Reach::Fails("Mine".into())));
    assert!(finding.case.contains("ne=[69000,1,1,1]"), "{}", finding.case);
}

#[test]
fn a_fault_at_other_sizes_is_told_from_one_in_a_corner() {
    let seen = with_model(|turn| if turn.case.shape("ne")[3] > 1 { WRONG } else { RIGHT });
    let reach = |ty: &str| seen.findings.iter().find(|it| it.case.contains(ty)).unwrap().reach.clone();
    assert_eq!(
        [reach("type=f32"), reach("type=f16")],
        [Some(Reach::Builds("Mine".into())), Some(Reach::Corner)]
    );
}

#[test]
fn a_cpu_that_declines_a_models_size_has_dropped_it() {
    let mut runner = runner();
    runner
        .rules
        .models
        .add("models.yaml", "{format: 1, models: {Mine: {cases: ['NEG(ne=[70000,1,1,1])']}}}")
        .unwrap();
    let cpu =
        scripted_as(
            Backend::Cpu,
            "cpu",
            |turn| if turn.case.shape("ne")[0] == 70_000 { declined() } else { RIGHT },
        );
    assert_eq!(Seen::of(&runner, &[cpu], &suite("NEG"), None).only_finding().verdict, Verdict::Dropped);
}
