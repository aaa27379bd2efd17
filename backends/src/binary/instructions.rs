//! Finds the instructions that only some x86-64 or AArch64 processors have, and the functions that hold them.

use std::collections::{BTreeMap, BTreeSet};

use iced_x86::{Code, CpuidFeature, Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic};
use object::{
    ExportTarget, File, NameOrOrdinal, Object, ObjectSection, ObjectSymbol, ReadRef, SectionKind, SymbolKind,
};

use super::headers::text;
use super::{Binary, Parsed};

const MOST_NAMED: usize = 3;

#[derive(Default)]
pub struct Use {
    pub count: u64,
    /// The first few functions, or addresses where the file names none.
    pub places: BTreeSet<String>,
}

/// The name and size of what starts at each address. A size of 0 is unknown.
type Symbols = BTreeMap<u64, (String, u64)>;

pub(super) fn scan<'data, R: ReadRef<'data>>(file: &File<'data, R>, binary: &mut Binary) -> Parsed<()> {
    let symbols = symbols(file)?;
    let features = &mut binary.features;
    let mut found = |feature: &'static str, address: u64| {
        let used: &mut Use = features.entry(feature).or_default();
        used.count += 1;
        if used.places.len() < MOST_NAMED {
            used.places.insert(match symbols.range(..=address).next_back() {
                Some((start, (name, size))) if *size == 0 || address - start < *size => name.clone(),
                _ => format!("{address:#x}"),
            });
        }
    };
    for section in file.sections().filter(|section| section.kind() == SectionKind::Text) {
        let (code, start) = (section.data()?, section.address());
        match binary.arch {
            "x64" => runs(code, start, |run| {
                binary.instructions += run.len() as u64;
                for instruction in run {
                    binary.asks_processor |= instruction.mnemonic() == Mnemonic::Cpuid;
                    if let Some(feature) = x86_feature(instruction) {
                        found(feature, instruction.ip());
                    }
                }
            }),
            "arm64" => {
                let words: Vec<_> = code.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
                let data = arm_data(&words);
                for (index, word) in words.iter().enumerate().filter(|(index, _)| !data.contains(index)) {
                    binary.instructions += 1;
                    if let Some(feature) = arm_feature(*word) {
                        found(feature, start.wrapping_add(4 * index as u64));
                    }
                }
            }
            _ => {}
        }
    }
    Ok(())
}

fn symbols<'data, R: ReadRef<'data>>(file: &File<'data, R>) -> Parsed<Symbols> {
    let mut symbols = Symbols::new();
    let all = file.dynamic_symbols().chain(file.symbols());
    for symbol in all.filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.is_definition()) {
        symbols.extend(symbol.name_bytes().map(|name| (symbol.address(), (text(name), symbol.size()))));
    }
    if symbols.is_empty() {
        // Functions that are not exported lie between these.
        for export in file.exports()? {
            let export = export?;
            if let (NameOrOrdinal::Name(name), ExportTarget::Address { address }) =
                (export.name(), export.target())
            {
                symbols.insert(address, (format!("{} or a function after it", text(name)), 0));
            }
        }
    }
    Ok(symbols)
}

/// Gives each run of instructions that ends in a jump or a return. Jump tables and padding lie among
/// the code and decode as anything, so a run with something that no compiler writes is dropped.
fn runs(code: &[u8], start: u64, mut visit: impl FnMut(&[Instruction])) {
    use FlowControl::{IndirectBranch, Interrupt, Return, UnconditionalBranch};
    let (mut run, mut is_data) = (Vec::new(), false);
    for instruction in Decoder::with_ip(64, code, start, DecoderOptions::NONE) {
        let is_zeros = instruction.code() == Code::Add_rm8_r8 && instruction.len() == 2;
        is_data |= instruction.is_invalid() || instruction.is_privileged() || is_zeros && !run.is_empty();
        if !is_data && !is_zeros {
            run.push(instruction);
        }
        if matches!(instruction.flow_control(), Return | UnconditionalBranch | IndirectBranch | Interrupt) {
            if !is_data {
                visit(&run);
            }
            (is_data, _) = (false, run.clear());
        }
    }
    if !is_data {
        visit(&run);
    }
}

/// Features that ggml always enables together share its name for them.
fn x86_feature(instruction: &Instruction) -> Option<&'static str> {
    use CpuidFeature::*;
    // Compilers write this for any processor, since an old one runs it as BSF.
    if instruction.mnemonic() == Mnemonic::Tzcnt {
        return None;
    }
    // The last feature is the most particular one.
    instruction.cpuid_features().iter().rev().find_map(|feature| {
        Some(match feature {
            SSSE3 | SSE4_1 | SSE4_2 | POPCNT => "SSE42",
            AVX => "AVX",
            F16C => "F16C",
            FMA => "FMA",
            AVX2 => "AVX2",
            BMI1 | BMI2 | LZCNT | MOVBE => "BMI2",
            AVX_VNNI => "AVX_VNNI",
            AVX512F | AVX512CD | AVX512VL | AVX512DQ | AVX512BW => "AVX512",
            AVX512_VBMI => "AVX512_VBMI",
            AVX512_VNNI => "AVX512_VNNI",
            AVX512_BF16 => "AVX512_BF16",
            AMX_TILE => "AMX_TILE",
            AMX_INT8 => "AMX_INT8",
            AMX_BF16 => "AMX_BF16",
            AVX512_FP16 => "AVX512_FP16",
            AVX512_VBMI2 | AVX512_BITALG | AVX512_VPOPCNTDQ | AVX512_IFMA => "later AVX-512",
            GFNI => "GFNI",
            SSE4A => "SSE4A",
            _ => return None,
        })
    })
}

/// The positions of the constants and jump tables that lie among the code, as Microsoft's compiler leaves
/// them. They are known by the instructions that read them.
fn arm_data(words: &[u32]) -> BTreeSet<usize> {
    let mut data = BTreeSet::new();
    for (index, &word) in words.iter().enumerate() {
        let next = words.get(index + 1).copied().unwrap_or(0);
        let is_literal_load = word & 0x3b00_0000 == 0x1800_0000;
        let is_adr = word & 0x9f00_0000 == 0x1000_0000;
        let next_indexes_it = next & 0x3f20_0c00 == 0x3820_0800 && (next >> 5) & 31 == word & 31;
        let count = if data.contains(&index) {
            continue;
        } else if is_literal_load {
            let is_vector = word & (1 << 26) != 0;
            [1, 2, if is_vector { 4 } else { 1 }, 0][word as usize >> 30]
        } else if is_adr && next_indexes_it {
            // A `cmp` with the last case comes shortly before.
            let compare = words[..index].iter().rev().take(4).find(|word| *word & 0x7fc0_001f == 0x7100_001f);
            let cases = compare.map_or(1, |word| (*word as usize >> 10 & 0xfff) + 1);
            (cases << (next >> 30)).div_ceil(4)
        } else {
            continue;
        };
        let first = index.wrapping_add_signed(((word << 8).cast_signed() >> 13) as isize);
        data.extend(first..first.saturating_add(count));
    }
    data
}

/// The masks are from the A64 encoding index.
fn arm_feature(word: u32) -> Option<&'static str> {
    const ENCODINGS: [(u32, u32, &str); 7] = [
        (0x1e00_0000, 0x0400_0000, "SVE"),
        (0x9e00_0000, 0x8000_0000, "SME"),
        // SDOT and UDOT, by vector and by element.
        (0x9fe0_fc00, 0x0e80_9400, "DOTPROD"),
        (0x9fc0_f400, 0x0f80_e000, "DOTPROD"),
        // SMMLA, UMMLA and USMMLA, then USDOT.
        (0xdfe0_f400, 0x4e80_a400, "I8MM"),
        (0xbfe0_fc00, 0x0e80_9c00, "I8MM"),
        // Arithmetic on two vectors of halves.
        (0x9f60_c400, 0x0e40_0400, "FP16"),
    ];
    ENCODINGS.iter().find(|(mask, bits, _)| word & mask == *bits).map(|(_, _, feature)| *feature)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn features(code: &[u8]) -> Vec<&'static str> {
        let mut found = Vec::new();
        runs(code, 0, |run| found.extend(run.iter().filter_map(x86_feature)));
        found
    }

    #[test]
    fn x86_code_is_told_from_data_and_from_what_any_processor_runs() {
        let (vaddps_zmm, ret) = ([0x62, 0xf1, 0x7c, 0x48, 0x58, 0xc0], [0xc3]);
        assert_eq!(features(&[&[0, 0][..], &vaddps_zmm, &ret].concat()), ["AVX512"]);
        assert_eq!(features(&[&vaddps_zmm[..], &[0, 0, 0x06], &ret].concat()), [""; 0]);
        // TZCNT and ENDBR64, then VPDPBUSD on 256 bits in its EVEX form.
        assert_eq!(features(&[0xf3, 0x0f, 0xbc, 0xc0, 0xf3, 0x0f, 0x1e, 0xfa]), [""; 0]);
        assert_eq!(features(&[0x62, 0xf2, 0x7d, 0x28, 0x50, 0xc0]), ["AVX512_VNNI"]);
    }

    #[test]
    fn arm_constants_and_jump_tables_are_not_code() {
        // ldr w0, .+8; ret; an exception's number, which reads as SME; ret
        assert_eq!(arm_data(&[0x1800_0040, 0xd65f_03c0, 0xc000_0005, 0xd65f_03c0]), [2].into());
        // cmp w8, #4; adr x9, .+12; ldrsb x8, [x9, w8, uxtw]; br x8; five bytes
        assert_eq!(arm_data(&[0x7100_111f, 0x1000_0069, 0x38a8_4928, 0xd61f_0100, 0, 0, 0]), [4, 5].into());
    }

    #[test]
    fn arm_words_have_the_features_that_the_assembler_demands() {
        for (word, feature) in [
            (0x4e82_9420, Some("DOTPROD")), // sdot v0.4s, v1.16b, v2.16b
            (0x4fa2_e020, Some("DOTPROD")), // sdot v0.4s, v1.16b, v2.4b[1]
            (0x4e82_a420, Some("I8MM")),    // smmla v0.4s, v1.16b, v2.16b
            (0x4e42_0c20, Some("FP16")),    // fmla v0.8h, v1.8h, v2.8h
            (0x2598_e3e0, Some("SVE")),     // ptrue p0.s
            (0x8081_0000, Some("SME")),     // fmopa za0.s, p0/m, p0/m, z0.s, z1.s
            (0x4ea2_9420, None),            // mla v0.4s, v1.4s, v2.4s
            (0x4e22_cc20, None),            // fmla v0.4s, v1.4s, v2.4s
            (0x0e21_7820, None),            // fcvtl v0.4s, v1.4h
        ] {
            assert_eq!(arm_feature(word), feature, "{word:#x}");
        }
    }
}
