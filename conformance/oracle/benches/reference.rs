//! The judge's own speed: drawing cases, making their data, and computing the reference.

use std::hint::black_box;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use ggml_harness_oracle::Prepared;
use ggml_harness_oracle::case::Case;
use ggml_harness_oracle::formats::{self, Codebooks, Style, Type};
use ggml_harness_oracle::generate::{Stream, probes};
use ggml_harness_oracle::numbers::Precision;
use ggml_harness_oracle::op::Draw;
use ggml_harness_oracle::ops;

/// One case for each way in which a run spends its time.
const CASES: [(&str, &str); 8] = [
    ("matmul-bounded", "MUL_MAT(type_a=q4_K,k=512,m=64,n=16,data=uniform)"),
    ("matmul-exact", "MUL_MAT(type_a=q4_0,k=512,m=128,n=128,data=lattice)"),
    ("attention", "FLASH_ATTN_EXT(type_k=f16,type_v=f16,keys=128,queries=8,dk=64,dv=64,kv_heads=2)"),
    ("softmax", "SOFT_MAX(mask=f16,ne=[256,16,2,1])"),
    ("rope", "ROPE(mode=neox,n_dims=64,heads_tokens_batches=[8,16,1])"),
    ("rms-norm", "RMS_NORM(ne=[512,16,1,1])"),
    ("gelu", "GELU(ne=[512,16,1,1])"),
    ("add-permuted", "ADD(ne=[64,16,8,1],layout_a=perm0213)"),
];

fn cases(criterion: &mut Criterion) {
    let (codebooks, precision) = (Codebooks::default(), Precision::named("cpu").expect("it is built in"));
    for (name, case) in CASES {
        let case: Case = case.parse().expect("the name is a constant");
        let prepare = || Prepared::new(black_box(&case), &codebooks).expect("no block is split");
        criterion.bench_function(&format!("data/{name}"), |bencher| bencher.iter(prepare));
        let Prepared::Lone(lone) = prepare() else { unreachable!("no graph is listed") };
        criterion.bench_function(&format!("reference/{name}"), |bencher| {
            bencher.iter(|| lone.reference(precision));
        });
    }
}

fn drawing(criterion: &mut Criterion) {
    for name in ["ADD", "MUL_MAT", "FLASH_ATTN_EXT", "ROPE"] {
        let op = ops::named(name).expect("the name is a constant");
        let (stream, cells) = (Stream::new(op, 1), probes(op));
        let mut numbered = (0..).zip(cells.iter().cycle());
        criterion.bench_function(&format!("draw/{name}"), |bencher| {
            bencher.iter(|| numbered.next().map(|(number, probe)| stream.draw(number, probe)));
        });
    }
}

fn decoding(criterion: &mut Criterion) {
    const ELEMENTS: usize = 1 << 16;
    let codebooks = Codebooks::default();
    let mut group = criterion.benchmark_group("decode");
    group.throughput(Throughput::Elements(ELEMENTS as u64));
    for ty in [Type::Q4_0, Type::Q8_0, Type::Q4K, Type::Q6K] {
        let bytes = formats::random_blocks(ty, ELEMENTS, Style::Realistic, &mut Draw::new(1, &codebooks).rng);
        group.bench_function(ty.name(), |bencher| {
            bencher.iter(|| formats::decode(ty, black_box(&bytes), &codebooks))
        });
    }
}

criterion_group!(benches, cases, drawing, decoding);
criterion_main!(benches);
