//! Ways to pass by not being tested.

use ggml_harness_matrices::Isa;

use super::*;
use crate::known::Baseline;

const LONG_ROWS: &str = "id: long, versions: '*', verdicts: [wrong], reason: r, \
    when: ['type = f32'], witness: 'NEG(type=f32,ne=[50,1,1,1])'";

fn refused() -> Reply {
    Reply::Outcome(Outcome::Refused { message: "ggml.c:1: GGML_ASSERT(a->ne[0] <= 64) failed".into() })
}

#[test]
fn a_constructor_that_asserts_on_a_valid_size_is_a_finding() {
    let seen = run("NEG", |turn| if row_length(turn.case) > 200 { refused() } else { RIGHT });
    assert!(!seen.findings.is_empty());
    for finding in &seen.findings {
        assert_eq!((finding.verdict, finding.known), (Verdict::Abort, false));
        assert!(finding.case.contains("ne=[201,1,1,1]"), "{}", finding.case);
    }
}

#[test]
fn a_constructor_may_refuse_a_whole_type_unless_a_baseline_has_it_working() {
    let mut loaded = scripted("fake", |turn| if is_f32(turn.case) { RIGHT } else { refused() });
    assert!(!Seen::of(&runner(), &[loaded.clone()], &suite("NEG"), None).new_findings().is_empty());
    loaded.subject.source.version = "0.9.0".parse().ok();
    assert!(Seen::of(&runner(), &[loaded], &suite("NEG"), None).findings.is_empty());
}

#[test]
fn an_expectation_whose_witness_passes_excuses_nothing() {
    let script = |turn: &Turn| if is_f32(turn.case) && row_length(turn.case) > 60 { WRONG } else { RIGHT };
    let seen = Seen::of(&runner_expecting(&[LONG_ROWS]), &[scripted("fake", script)], &suite("NEG"), None);
    assert!(seen.findings.iter().any(|it| it.verdict == Verdict::Fixed && it.known));
    assert!(seen.new_findings().iter().any(|it| it.verdict == Verdict::Wrong));
}

#[test]
fn a_cell_whose_probe_fails_keeps_its_random_cases() {
    let probes = ggml_harness_oracle::generate::probes(ggml_harness_oracle::ops::named("NEG").unwrap());
    let seen = run("NEG", move |turn| if probes.contains(turn.case) { WRONG } else { RIGHT });
    assert!(seen.count(Verdict::Pass) > run("NEG", |_| RIGHT).count(Verdict::Pass) / 3);
    assert!(seen.remarks.is_empty());
}

#[test]
fn a_cell_that_always_fails_is_said_to_be_left_out() {
    let seen = run("NEG", |turn| if is_f32(turn.case) { RIGHT } else { WRONG });
    assert!(seen.remarks[0].contains("got no random cases") && seen.remarks[0].ends_with("NEG"));
}

#[test]
fn an_op_that_cannot_be_constructed_is_a_finding_unless_the_base_has_that_too() {
    let absent = |_: &Turn| Reply::Outcome(Outcome::Absent { message: "its parameters differ".into() });
    let mut loaded = scripted("fake", absent);
    (loaded.subject.ops, loaded.subject.source.version) = (vec!["SSM_SCAN".into()], "0.9.0".parse().ok());
    let is_known = |loaded: &Loaded| {
        let seen = Seen::of(&runner(), std::slice::from_ref(loaded), &suite("SSM_SCAN"), None);
        assert_eq!(seen.only_finding().verdict, Verdict::Uncovered);
        seen.findings[0].known
    };
    assert!(!is_known(&loaded));
    loaded.base = Some(Box::new(loaded.clone()));
    assert!(is_known(&loaded));
}

#[test]
fn zeros_are_not_taken_for_a_built_in_defect() {
    let mut runner = runner();
    runner.rules.expectations = Expectations::built_in();
    for case in [
        "FLASH_ATTN_EXT(type_k=f16,type_v=f16,keys=1200,queries=2,dk=32,dv=32,prec=f32,data=uniform)",
        "UPSCALE(mode=bilinear,ne=[5,3,2,1],align_corners=1,antialias=1,to=[11,7,2,1])",
        "PAD(border=laps,ne=[3,2,1,1],left=[7,0,0,0])",
    ] {
        let loaded = scripted_as(Backend::Cpu, "cpu", |_| Reply::Scaled(0.0));
        let seen = Seen::of(&runner, &[loaded], &suite(case), None);
        assert_eq!((seen.only_finding().verdict, seen.findings[0].known), (Verdict::Wrong, false), "{case}");
    }
}

#[test]
fn repacking_is_owed_at_levels_that_the_baseline_lacks() {
    let case: Case = "MUL_MAT(type_a=q4_0,k=256,n=1,m=64,buffer=CPU_REPACK)".parse().unwrap();
    let mut subject = scripted_as(Backend::Cpu, "cpu", |_| RIGHT).subject;
    let x86 = [(Isa::X64, false), (Isa::Haswell, true), (Isa::Icelake, true)];
    for (level, is_owed) in
        x86.into_iter().chain([(Isa::Neon, false), (Isa::Dotprod, true), (Isa::Sve, true)])
    {
        subject.kernels = CpuKernels::new(level, level, false);
        let baseline = Baseline::for_subject(&subject, None).unwrap();
        assert_eq!(baseline.has_working(&subject, &case), is_owed, "{level:?}");
    }
}

#[test]
fn rpc_owes_no_repacking_and_an_old_bundle_no_quantising() {
    let owes = |backend, name: &str, ops: &[&str]| {
        let mut subject = scripted_as(backend, "any", |_| RIGHT).subject;
        subject.kernels = CpuKernels::new(Isa::Haswell, Isa::Haswell, false);
        subject.ops = ops.iter().map(|&op| op.to_owned()).collect();
        Baseline::for_subject(&subject, None).unwrap().has_working(&subject, &name.parse().unwrap())
    };
    assert!(owes(Backend::Rpc, "MUL_MAT(type_a=q4_0)", &[]));
    assert!(!owes(Backend::Rpc, "MUL_MAT(type_a=q4_0,m=8,buffer=CPU_REPACK)", &[]));
    assert!(owes(Backend::Cpu, "ggml_quantize_chunk(type=q4_0)", &["ggml_quantize_chunk"]));
    assert!(!owes(Backend::Cpu, "ggml_quantize_chunk(type=q4_0)", &[]));
}
