//! Which cases are benchmarks.

use std::str::FromStr;

use ggml_harness_matrices::Variant;
use ggml_harness_oracle::case::{Case, split_outside_brackets};
use ggml_harness_vocabulary::suggest;
use regex::Regex;

use crate::runner::Wanted;

#[derive(Clone, Debug, PartialEq)]
pub struct Benchmark {
    /// A short name, or the case's own if a user gave it.
    pub name: String,
    pub case: Case,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Set {
    /// The shapes of Qwen3-0.6B, with a quarter of a matrix for a batch. Most computations take under
    /// a millisecond on one core, and so are over before another program gets a turn.
    Small,
    /// The shapes of Llama 3 8B, which keep a GPU busy.
    Large,
}

impl FromStr for Set {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name {
            "small" => Ok(Self::Small),
            "large" => Ok(Self::Large),
            _ => Err("the sets are `small` and `large`"),
        }
    }
}

impl Set {
    /// The set that suits a variant's device.
    pub fn of(variant: &Variant) -> Self {
        let is_on_cpu = variant.software || variant.backend.is_on_cpu();
        if is_on_cpu { Self::Small } else { Self::Large }
    }

    fn pick<T>(self, small: T, large: T) -> T {
        if self == Self::Small { small } else { large }
    }

    fn products(self) -> Vec<(String, String)> {
        let token = self.pick("k=1024,m=1024,n=1", "k=4096,m=14336,n=1");
        let batch = self.pick("k=1024,m=256,n=32", "k=4096,m=4096,n=256");
        let plain = ["f16", "q8_0", "q4_0", "q4_K", "q6_K"].map(|ty| (ty, "", "none"));
        let repacked = ["q4_0", "q4_K"].map(|ty| (ty, "-repacked", "CPU_REPACK"));
        let mut products = Vec::new();
        for (ty, suffix, buffer) in plain.into_iter().chain(repacked) {
            products.extend([("token", token), ("batch", batch)].map(|(form, sizes)| {
                let case = format!("MUL_MAT(type_a={ty},{sizes},buffer={buffer})");
                (format!("matmul-{ty}{suffix}-{form}"), case)
            }));
        }
        // Real experts, but fewer of them: those of Granite 3.0 1B-A400M and of Qwen3-30B-A3B.
        let experts = self.pick("k=1024,m=512,experts=8,used=2", "k=2048,m=768,experts=32,used=8");
        products.extend([("token", 1), ("batch", self.pick(8, 64))].map(|(form, tokens)| {
            (format!("experts-q4_K-{form}"), format!("MUL_MAT_ID(type_a=q4_K,{experts},n={tokens})"))
        }));
        products
    }

    fn others(self) -> Vec<(&'static str, String)> {
        let (width, inner, group) = self.pick((1024, 3072, 2), (4096, 14336, 4));
        let (heads, tokens, keys) = (8 * group, self.pick(32, 256), self.pick(256, 4096));
        let attention = |ty: &str, keys: usize, queries: usize| {
            let head = "dk=128,dv=128,kv_heads=8,prec=default,scale=0.088,mask=shared,masking=causal";
            format!(
                "FLASH_ATTN_EXT(type_k={ty},type_v={ty},keys={keys},queries={queries},group={group},{head})"
            )
        };
        let rotation = format!("mode=neox,n_dims=128,heads_tokens_batches=[{heads},{tokens},1],max_pos=4096");
        vec![
            ("attention-f16-token", attention("f16", keys, 1)),
            ("attention-q8_0-token", attention("q8_0", keys, 1)),
            ("attention-f16-batch", attention("f16", keys / 8, 64)),
            ("rms-norm", format!("RMS_NORM(ne=[{width},{tokens},1,1])")),
            ("norm", format!("NORM(ne=[{width},{tokens},1,1])")),
            ("rope", format!("ROPE({rotation})")),
            ("softmax", format!("SOFT_MAX(mask=f32,ne=[256,{tokens},1,1],nr=[{heads},1],masking=causal)")),
            ("swiglu", format!("SWIGLU(ne=[{inner},{tokens},1,1],b=1)")),
        ]
    }

    /// The widths and heads of SmolLM2-135M and Whisper tiny, or of Llama 3.2 1B and Whisper large.
    fn blocks(self) -> Vec<(&'static str, String)> {
        let llama = self.pick("width=576,heads=3,group=3", "width=2048,heads=8,group=4");
        let (whisper, width) = self.pick(("width=384,heads=6", 384), ("width=1280,heads=20", 1280));
        let tokens = self.pick(8, 32);
        let block = |keys: String| format!("GRAPH({keys},route=allocator)");
        vec![
            (
                "block-llama-token",
                block(format!("model=llama_flash,type=q4_0,drive=decode,tokens=2,{llama}")),
            ),
            ("block-llama-batch", block(format!("model=llama,type=q4_0,tokens={tokens},{llama}"))),
            ("block-moe", block(format!("model=moe,type=q4_0,tokens={tokens},width={width}"))),
            ("block-whisper", block(format!("model=whisper_flash,type=f16,tokens={tokens},{whisper}"))),
            ("block-rwkv", block(format!("model=rwkv,type=q4_0,tokens={tokens},width={width}"))),
        ]
    }

    pub fn benchmarks(self, threads: usize) -> Vec<Benchmark> {
        let named =
            self.others().into_iter().chain(self.blocks()).map(|(name, case)| (name.to_owned(), case));
        let benchmark = |(name, case): (String, String)| {
            let mut case: Case = case.parse().unwrap_or_else(|error| panic!("{error}"));
            case.set("threads", threads);
            Benchmark { name, case }
        };
        self.products().into_iter().chain(named).map(benchmark).collect()
    }

    /// `list` is the text of `-o`: names of ops and of benchmarks, patterns for them, and whole cases. `pattern` is `-p`.
    pub fn select(
        self,
        threads: usize,
        list: Option<&str>,
        pattern: Option<&Regex>,
    ) -> Result<Vec<Benchmark>, String> {
        let all = self.benchmarks(threads);
        let mut chosen = if list.is_some() { Vec::new() } else { all.clone() };
        for item in list.into_iter().flat_map(split_outside_brackets) {
            let found = find(&all, item)?.into_iter().filter(|benchmark| !chosen.contains(benchmark));
            chosen.extend(found.collect::<Vec<_>>());
        }
        chosen
            .retain(|benchmark| pattern.is_none_or(|pattern| pattern.is_match(&benchmark.case.parameters())));
        Ok(chosen)
    }
}

fn find(all: &[Benchmark], item: &str) -> Result<Vec<Benchmark>, String> {
    let wanted = Wanted::parse(item)?;
    if let Wanted::Case(case) = wanted {
        let listed = all.iter().find(|benchmark| benchmark.case == case).cloned();
        return Ok(vec![listed.unwrap_or(Benchmark { name: case.to_string(), case })]);
    }
    let answers = |it: &&Benchmark| wanted.has_name(&it.name) || wanted.has_op(it.case.op);
    let found: Vec<Benchmark> = all.iter().filter(answers).cloned().collect();
    if found.is_empty() {
        let hint = suggest::hint(item, all.iter().flat_map(|it| [it.name.as_str(), it.case.op.name]));
        return Err(format!(
            "there is no benchmark of `{item}`{hint}\n`bench --dry-run` lists them, and any whole case is one too"
        ));
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(list: &str, pattern: &str) -> Result<Vec<String>, String> {
        let chosen = Set::Small.select(1, Some(list), Some(&Regex::new(pattern).unwrap()))?;
        Ok(chosen.into_iter().map(|benchmark| benchmark.name).collect())
    }

    #[test]
    fn both_sets_are_valid_cases_under_the_same_names() {
        let [small, large] = [Set::Small, Set::Large].map(|set| set.benchmarks(4));
        assert!(small.iter().map(|it| &it.name).eq(large.iter().map(|it| &it.name)));
        assert!(small.iter().chain(&large).all(|it| it.case.size("threads") == 4));
    }

    #[test]
    fn selects_by_op_by_name_and_by_case() {
        assert_eq!(names("mul_mat", "q6_K").unwrap(), ["matmul-q6_K-token", "matmul-q6_K-batch"]);
        assert_eq!(names("rope,ROPE,NORM(ne=[1024,32,1,1])", "").unwrap(), ["rope", "norm"]);
        assert!(names("NORM(ne=[8,1,1,1])", "").unwrap()[0].starts_with("NORM(type=f32,ne=[8,1,1,1]"));
        assert_eq!(names("q6.*token", "").unwrap(), ["matmul-q6_K-token"]);
        assert!(names("rms-nrom", "").unwrap_err().contains("did you mean `rms-norm`?"));
    }
}
