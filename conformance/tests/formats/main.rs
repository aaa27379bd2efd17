//! The tensor formats: worked blocks, the generators, and an independent implementation.

#[path = "../common/mod.rs"]
mod common;

use common::pinned_header;
use ggml_harness_oracle::formats::*;
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::SeedableRng;
use sha2::{Digest, Sha256};

const ONE: [u8; 2] = [0x00, 0x3c];
const HALF: [u8; 2] = [0x00, 0x38];

fn values(ty: Type, bytes: &[u8]) -> Vec<f64> {
    decode(ty, bytes, &Codebooks::default())
}

/// A block that starts with `parts` and ends in zeros.
fn block(ty: Type, parts: &[&[u8]]) -> Vec<u8> {
    let mut bytes = parts.concat();
    bytes.resize(ty.block_bytes(), 0);
    bytes
}

fn scalar_quants() -> impl Iterator<Item = Type> {
    Type::ALL.iter().copied().filter(|ty| ty.is_quantized() && !ty.needs_codebooks())
}

fn agrees_with_gguf(chosen: impl Fn(Type) -> bool, codebooks: &Codebooks) -> usize {
    let mut checked = 0;
    for line in include_str!("gguf_hashes.txt").lines().skip(1) {
        let [name, seed, blocks, hash] = line.split(' ').collect::<Vec<_>>()[..] else {
            panic!("a malformed line: {line}");
        };
        let ty = Type::from_name(name).unwrap();
        if !chosen(ty) {
            continue;
        }
        let size = blocks.parse::<usize>().unwrap() * ty.block_bytes();
        let noise = (0..size / 32).flat_map(|n| Sha256::digest(format!("{seed} {n}")));
        let top = if ty == Type::NVFP4 { 0xfe } else { 0xff };
        let raw: Vec<u8> = noise.map(|byte| byte.min(top)).collect();
        let narrow = decode(ty, &raw, codebooks).into_iter().map(|v| v as f32);
        let canonical = narrow.map(|v| if v.is_finite() { v + 0.0 } else { f32::INFINITY });
        let bytes: Vec<u8> = canonical.flat_map(f32::to_le_bytes).collect();
        assert_eq!(format!("{:x}", Sha256::digest(bytes)), hash, "{ty}");
        checked += 1;
    }
    checked
}

#[test]
fn decoders_agree_with_gguf() {
    assert_eq!(agrees_with_gguf(|ty| !ty.needs_codebooks(), &Codebooks::default()), 19);
}

#[test]
fn names_and_sizes() {
    assert_eq!(Type::from_name("Q4_k"), Some(Type::Q4K));
    assert_eq!(Type::from_name("q4k"), None);
    assert_eq!(Type::Q4K.enum_name(), "GGML_TYPE_Q4_K");
    assert_eq!(Type::Q4K.row_bytes(512), 288);
}

#[test]
fn worked_blocks() {
    let q4_0 = values(Type::Q4_0, &block(Type::Q4_0, &[&HALF, &[0xf3]]));
    assert_eq!([q4_0[0], q4_0[1], q4_0[16]], [-2.5, -4.0, 3.5]);
    let q1_0 = values(Type::Q1_0, &block(Type::Q1_0, &[&HALF, &[0b10, 0b1]]));
    assert_eq!([q1_0[0], q1_0[1], q1_0[8], q1_0[127]], [-0.5, 0.5, 0.5, -0.5]);
    let q2_0 = values(Type::Q2_0, &block(Type::Q2_0, &[&HALF, &[0b11_10_01_00]]));
    assert_eq!(q2_0[..4], [-0.5, 0.0, 0.5, 1.0]);
    let q8_1 = values(Type::Q8_1, &block(Type::Q8_1, &[&HALF, &ONE, &[0x80, 3]]));
    assert_eq!(q8_1[..3], [-64.0, 1.5, 0.0]);
    let q8_k = block(Type::Q8K, &[&0.25f32.to_le_bytes(), &[0xfe, 12]]);
    assert_eq!(values(Type::Q8K, &q8_k)[..3], [-0.5, 3.0, 0.0]);
}

#[test]
fn an_offset_adds_to_the_magnitude_even_when_it_cancels() {
    let bytes = block(Type::Q4_1, &[&HALF, &[0x00, 0xbc], &[2]]);
    let none = Codebooks::default();
    assert_eq!(decode(Type::Q4_1, &bytes, &none)[0], 0.0);
    assert_eq!(magnitudes(Type::Q4_1, &bytes, &none)[0], 2.0);
}

#[test]
fn floats_round_to_nearest_even() {
    for ty in [Type::F32, Type::F16, Type::BF16, Type::F8E4M3] {
        let u = ty.unit_roundoff();
        let tiny = ty.min_normal() * 2.0 * u;
        let given = [1.0 + u, -1.0 - 3.0 * u, 1.5 * tiny, ty.max_finite()];
        let wanted = [1.0, -1.0 - 4.0 * u, 2.0 * tiny, ty.max_finite()];
        assert_eq!(values(ty, &encode(ty, &given)), wanted, "{ty}");
        assert_eq!(given.map(|v| round_to(ty, v)), wanted, "{ty}");
    }
    assert_eq!(encode(Type::I8, &[2.5, -3.5, 300.0]), [2, 0xfc, 127]);
}

#[test]
fn every_eight_bit_float_round_trips() {
    let bytes: Vec<u8> = (0..0xff).collect();
    assert_eq!(encode(Type::F8E4M3, &values(Type::F8E4M3, &bytes)), bytes);
    assert_eq!(values(Type::F8E4M3, &[0x01, 0x38, 0xfe]), [1.0 / 512.0, 1.0, -448.0]);
}

#[test]
fn random_blocks_keep_the_promise_of_their_style() {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    for ty in scalar_quants() {
        let mut draw = |style| values(ty, &random_blocks(ty, 1 << 16, style, &mut rng));
        let realistic = draw(Style::Realistic);
        let rms = (realistic.iter().map(|v| v * v).sum::<f64>() / 65536.0).sqrt();
        assert!((0.25..2.0).contains(&rms), "{ty}: {rms}");
        assert!(realistic.chunks(16).any(|group| group.iter().all(|v| v.abs() < 1e-3)), "{ty}");
        assert!(draw(Style::Lattice).iter().all(|v| (v * 16.0).fract() == 0.0), "{ty}");
    }
}

#[test]
fn stored_sums_match_the_codes() {
    let mut rng = ChaCha8Rng::seed_from_u64(2);
    let q8_1 = random_blocks(Type::Q8_1, 32, Style::Lattice, &mut rng);
    assert_eq!(values(Type::F16, &q8_1[2..4])[0], values(Type::Q8_1, &q8_1).iter().sum::<f64>());
    let q8_k = random_blocks(Type::Q8K, 256, Style::Lattice, &mut rng);
    let sums = values(Type::I8, &q8_k[4..260]);
    let sums: Vec<f64> = sums.chunks(16).map(|codes| codes.iter().sum()).collect();
    assert_eq!(values(Type::I16, &q8_k[260..]), sums);
}

#[test]
fn integer_blocks_decode_to_their_integers() {
    for (ty, range) in scalar_quants().filter_map(|ty| Some((ty, integer_range(ty)?))) {
        let wanted: Vec<i8> = (0..512).map(|i| range.start() + (i * i / 7 % 3) as i8).collect();
        let got = values(ty, &integer_blocks(ty, &wanted));
        assert!(got.iter().zip(&wanted).all(|(&g, &w)| g == f64::from(w)), "{ty}");
    }
}

#[test]
fn a_fixed_scale_allows_the_nearest_level_and_not_its_neighbour() {
    let mut source = vec![0.0; 32];
    source[..4].copy_from_slice(&[-8.0, 2.25, 7.9, 3.0]);
    let limits = quantisation_tolerance(Type::Q4_0, &source);
    for (limit, nearest) in limits.iter().zip([0.0, 0.25, 0.9, 0.0]) {
        assert!((nearest..nearest + 0.01).contains(limit), "{limit}");
    }
}

#[test]
fn peaks_that_tie_only_in_f32_may_set_the_scale_either_way() {
    let mut source = vec![0.0; 32];
    source[..2].copy_from_slice(&[8.0 + 1e-10, -8.0 + 1e-10]);
    assert!(quantisation_tolerance(Type::Q4_0, &source)[..2].iter().all(|limit| *limit >= 1.0));
}

#[test]
fn a_lost_block_of_nearly_constant_data_exceeds_every_limit() {
    let source: Vec<f64> = (0..256).map(|i| 2.0 + libm::sin(f64::from(i)) / 64.0).collect();
    for ty in scalar_quants() {
        let limits = quantisation_tolerance(ty, &source);
        assert!(limits.iter().zip(&source).all(|(limit, x)| (0.0..*x).contains(limit)), "{ty}");
    }
}

#[test]
fn a_header_without_the_tables_is_refused() {
    let error = Codebooks::from_header("int main() {}").unwrap_err();
    assert_eq!(error.to_string(), "ggml-common.h has no table `iq1s_grid` of 2048 points");
}

#[test]
fn codebook_decoders_agree_with_gguf() {
    let codebooks = Codebooks::from_header(&pinned_header().replace('\n', "\r\n")).unwrap();
    assert_eq!(agrees_with_gguf(Type::needs_codebooks, &codebooks), 7);
}

#[test]
fn a_damaged_codebook_is_refused() {
    let header = pinned_header();
    let damage = |text: &str| text.replacen("808082b2b", "808082b19", 1);
    assert!(matches!(Codebooks::from_header(&damage(&header)), Err(CodebookError::Damaged { .. })));
}
