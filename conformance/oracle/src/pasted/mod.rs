//! Reads a line that `test-backend-ops` printed, as a case with the same types, shapes and strides.

mod ops;

use std::collections::BTreeMap;
use std::str::FromStr;

use regex::regex;

use crate::case::{Case, split_outside_brackets};

/// It runs on every core, and a case needs a number.
const THREADS: usize = 4;

#[derive(Debug)]
pub struct Pasted {
    pub case: Case,
    /// The line's keys that no case can express.
    pub left_out: Vec<String>,
}

/// The keys of one line.
struct Line<'a> {
    keys: BTreeMap<&'a str, &'a str>,
}

/// Nothing unless `text` has the keys of one of the ops whose lines can be read.
pub fn read(text: &str) -> Option<Result<Pasted, String>> {
    // On the console, after any error figure; or in a row of its CSV.
    let found = regex!(r#"([A-Z][A-Z_0-9]+)(?:\(|",")([a-z_]+=[^()"]*)[)"]"#).captures_iter(text).last()?;
    let keys = split_outside_brackets(found.get(2)?.as_str()).filter_map(|entry| entry.split_once('='));
    let line = Line { keys: keys.collect() };
    let &(op, _, translate, inexpressible) =
        ops::ALL.iter().find(|(op, own_key, ..)| *op == &found[1] && line.keys.contains_key(own_key))?;

    let left_out = inexpressible.iter().filter_map(|(key, usual)| {
        line.keys.get(key).filter(|value| *value != usual).map(|value| format!("{key}={value}"))
    });
    let case = translate(&line).and_then(|keys| {
        format!("{op}({keys},threads={THREADS})").parse::<Case>().map_err(|error| error.to_string())
    });
    let explain = |cause| format!("cannot read this {op} line of test-backend-ops: {cause}");
    Some(case.map(|case| Pasted { case, left_out: left_out.collect() }).map_err(explain))
}

/// The ops whose lines can be read.
pub fn op_names() -> impl Iterator<Item = &'static str> {
    ops::ALL.iter().map(|(op, ..)| *op)
}

impl Line<'_> {
    fn text(&self, key: &str) -> Result<&str, String> {
        self.keys.get(key).copied().ok_or_else(|| format!("it has no `{key}`"))
    }

    fn parse<T: FromStr>(&self, key: &str, text: &str) -> Result<T, String> {
        text.trim().parse().map_err(|_| format!("`{key}` cannot be `{text}`"))
    }

    /// Wider than what it holds, so that sums and products of two cannot overflow.
    fn number(&self, key: &str) -> Result<i64, String> {
        self.parse::<i32>(key, self.text(key)?).map(i64::from)
    }

    /// For a key that older versions do not print.
    fn number_or_zero(&self, key: &str) -> Result<i64, String> {
        if self.keys.contains_key(key) { self.number(key) } else { Ok(0) }
    }

    fn numbers<const N: usize>(&self, key: &str) -> Result<[i64; N], String> {
        let items = self.text(key)?.trim_matches(['[', ']']).split(',');
        let numbers = items.map(|item| self.parse::<i32>(key, item).map(i64::from));
        numbers
            .collect::<Result<Vec<_>, _>>()?
            .try_into()
            .map_err(|_| format!("`{key}` must have {N} numbers"))
    }

    /// The arguments of `ggml_permute`, which are a layout's order. All zeros mean none.
    fn order(&self, key: &str) -> Result<[usize; 4], String> {
        match self.numbers(key)? {
            [0, 0, 0, 0] => Ok([0, 1, 2, 3]),
            order if (0..4).all(|axis| order.contains(&axis)) => Ok(order.map(|axis| axis as usize)),
            _ => Err(format!("`{key}` is not a permutation")),
        }
    }

    fn block_len(&self, key: &str) -> Result<i64, String> {
        let name = self.text(key)?;
        let ty = crate::formats::Type::from_name(name).ok_or_else(|| format!("there is no type `{name}`"))?;
        Ok(ty.block_len() as i64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn gives(line: &str, name: &str) {
        let wanted: Case = format!("{},threads=4)", name.strip_suffix(')').unwrap()).parse().unwrap();
        assert_eq!(read(line).unwrap().unwrap().case, wanted);
    }

    #[test]
    fn reads_products() {
        gives(
            "[MUL_MAT] ERR = 0.01 > 0.0005   MUL_MAT(type_a=q4_0,type_b=f32,m=16,n=1,k=256,bs=[3,2],nr=[2,1],per=[0,1,2,3],k_v=1280,o=1): \u{1b}[1;31mFAIL\u{1b}[0m\r\n",
            "MUL_MAT(type_a=q4_0,k=256,m=16,bs=[3,2],nr=[2,1],data=uniform,layout_a=gap32.0.0,layout_b=gap1024.0.0)",
        );
        gives(
            r#""CPU","MUL_MAT_ID","type_a=f16,type_b=f32,n_mats=8,n_used=2,b=1,m=512,n=4,k=256,amax=1.000000,m_v=0","test","1","","CPU""#,
            "MUL_MAT_ID(type_a=f16,k=256,m=512,n=4,experts=8,used=2,b_rows=1,data=uniform,layout_ids=gap600)",
        );
    }

    #[test]
    fn reads_views_and_permutations() {
        gives(
            "RMS_NORM(type=f32,ne=[64,5,4,3],v=1,eps=0.000001,inplace=0)",
            "RMS_NORM(ne=[32,2,2,1],eps=1e-6,layout_a=gap32.3.2)",
        );
        gives(
            "CPY(type_src=f32,type_dst=f16,ne_src=[256,2,3,4],permute_src=[0,3,1,2],permute_dst=[0,0,0,0],_src_transpose=0)",
            "CPY(type_dst=f16,ne=[256,3,4,2],ne_dst=[256,3,4,2],layout_a=perm0312)",
        );
        gives(
            "GET_ROWS(type=q8_0,n=256,m=5,r=4,be1=7,be2=1,v=1,vs0=0,offset_cols=0)",
            "GET_ROWS(type=q8_0,ne=[256,5,7,1],rows=2,layout_ids=gap300+off1)",
        );
    }

    #[test]
    fn reads_attention_softmax_and_rope() {
        gives(
            "SOFT_MAX(type=f32,ne=[16,2,3,1],mask=1,sinks=1,m_prec=f16,nr23=[3,1],scale=0.100000,max_bias=8.000000,inplace=0)",
            "SOFT_MAX(mask=f16,ne=[16,2,3,1],nr=[3,1],scale=0.1,max_bias=8,sinks=1)",
        );
        gives(
            "ROPE(type=f32,ne_a=[80,32,2,1],n_dims=20,mode=2,n_ctx=512,fs=1.424500,ef=0.746500,af=1.000000,ff=1,v=0,inplace=0,n_offs=0)",
            "ROPE(mode=neox,n_dims=20,heads_tokens_batches=[32,2,1],n_rest=60,max_pos=512,factors=1,freq_scale=1.4245,ext_factor=0.7465,n_ctx_orig=0,beta_fast=1)",
        );
        let line = "FLASH_ATTN_EXT(hsk=64,hsv=64,nh=4,nr23=[4,1],kv=113,nb=3,mask=1,sinks=0,max_bias=0.000000,logit_softcap=0.000000,prec=def,type_K=f16,type_V=f16,permute=[0,1,2,3],kv_view=1,v_is_view_of_k=1,n_kv_max=0)";
        gives(
            line,
            "FLASH_ATTN_EXT(type_k=f16,type_v=f16,keys=113,queries=3,dk=64,dv=64,kv_heads=4,group=4,prec=default,scale=0.125,mask=per_batch,layout_k=gap0.113.0,layout_v=gap0.113.0)",
        );
        assert_eq!(read(line).unwrap().unwrap().left_out, ["v_is_view_of_k=1"]);
    }

    #[test]
    fn leaves_our_own_names_alone_and_says_what_a_cut_line_lacks() {
        assert!(read("RMS_NORM(type=f32,ne=[1,1,1,1],eps=0.1)").is_none());
        assert!(read("RMS_NORM(type=f32,v=0)").unwrap().unwrap_err().ends_with("it has no `ne`"));
    }
}
