//! Reads the nodes that llama.cpp's `test-export-graph-ops` writes, one on each line. Ops and types are
//! numbered as in the `ggml.h` of the tree that wrote them.

use std::collections::BTreeMap;

use ggml_harness_vocabulary::{TracedNode, TracedTensor};
use regex::regex;

use super::decoder::Decoded;
use crate::case::Case;
use crate::formats::Type;

/// The enumerators of one `ggml.h`, by their enum and their number.
pub struct Numbering(BTreeMap<(String, i64), String>);

impl Numbering {
    pub fn of_header(header: &str) -> Self {
        let (text, mut names) = (regex!(r"(?s)//[^\n]*|/\*.*?\*/").replace_all(header, ""), BTreeMap::new());
        for found in regex!(r"enum ggml_(op|unary_op|glu_op|type)\s*\{([^}]*)\}").captures_iter(&text) {
            let (prefix, mut number) = (format!("GGML_{}_", found[1].to_uppercase()), -1);
            for item in regex!(r"(GGML_\w+)\s*(?:=\s*(\d+))?").captures_iter(&found[2]) {
                number = item.get(2).and_then(|it| it.as_str().parse().ok()).unwrap_or(number + 1);
                names.insert((found[1].to_owned(), number), item[1].trim_start_matches(&prefix).to_owned());
            }
        }
        Self(names)
    }

    fn name(&self, kind: &str, number: i64) -> Result<&str, String> {
        let name = self.0.get(&(kind.to_owned(), number));
        name.map(String::as_str).ok_or_else(|| format!("this ggml has no {kind} {number}"))
    }

    /// Its source's layouts are kept. Nothing for a node with no elements.
    pub fn case(&self, line: &str) -> Result<Option<Case>, String> {
        let node = self.node(line)?;
        if !node.computes() {
            return Ok(None);
        }
        let no_case = || format!("no case is like {}", node.form());
        let case = Decoded::new(&node).ok_or_else(no_case)?.case();
        case.to_string().parse().map(Some).map_err(|error| format!("{}: {error}", no_case()))
    }

    fn node(&self, line: &str) -> Result<TracedNode, String> {
        let mut words = line.split_whitespace();
        let mut number =
            || words.next().and_then(|word| word.parse::<i64>().ok()).ok_or("a number is missing");
        let mut op = self.name("op", number()?)?;
        let output = self.tensor(&mut number, 1)?;
        let mut parameters = [0; 16];
        for position in 0..number()? {
            *parameters.get_mut(position as usize).ok_or("it has too many parameters")? = number()? as i32;
        }
        if matches!(op, "UNARY" | "GLU") {
            op = self.name(&format!("{}_op", op.to_lowercase()), parameters[0].into())?;
        }
        let mut sources = Vec::new();
        for position in 0..number()? {
            let mut tensor = self.tensor(&mut number, 2 + position as u64)?;
            for stride in &mut tensor.strides {
                *stride = usize::try_from(number()?).map_err(|_| "a stride is negative")?;
            }
            sources.push(Some(tensor));
        }
        Ok(TracedNode { op: op.to_owned(), is_left_out: false, parameters, output, sources })
    }

    fn tensor(
        &self,
        number: &mut dyn FnMut() -> Result<i64, &'static str>,
        id: u64,
    ) -> Result<TracedTensor, String> {
        let name = self.name("type", number()?)?;
        let ty = Type::from_name(name).ok_or_else(|| format!("the type {name} has no format here"))?;
        let mut shape = [0; 4];
        for extent in &mut shape {
            *extent = u32::try_from(number()?).map_err(|_| "an extent is out of range")? as usize;
        }
        let (type_name, block_len, block_bytes) = (ty.name().to_owned(), ty.block_len(), ty.block_bytes());
        Ok(TracedTensor {
            id,
            root: id,
            buffer: id,
            type_name,
            block_len,
            block_bytes,
            shape,
            ..TracedTensor::default()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEADER: &str = "enum ggml_type { GGML_TYPE_F32 = 0, // GGML_TYPE_Q4_2 = 1,\n GGML_TYPE_Q8_0 = 8, };
        enum ggml_op { GGML_OP_NONE = 0, GGML_OP_MUL_MAT, /* gone */ GGML_OP_UNARY, };
        enum ggml_unary_op { GGML_UNARY_OP_ABS, GGML_UNARY_OP_SILU, };";

    fn read(line: &str) -> Result<String, String> {
        Numbering::of_header(HEADER).case(line).map(|case| case.unwrap().to_string())
    }

    #[test]
    fn numbers_mean_what_the_header_says() {
        let product =
            read("1 0 6 3 1 1 1 10 2 8 64 6 1 1 34 68 408 408 0 64 3 1 1 4 512 1536 1536 Qcur-0").unwrap();
        let wanted = "MUL_MAT(type_a=q8_0,k=64,m=6,n=3,acc=f32,layout_b=gap64.0.0)".parse::<Case>().unwrap();
        assert_eq!(product, wanted.to_string());
        assert!(
            read("2 0 5 1 1 1 1 1 1 0 5 1 1 1 4 20 20 20 -")
                .unwrap()
                .starts_with("SILU(type=f32,ne=[5,1,1,1]")
        );
    }

    #[test]
    fn a_line_of_another_tree_or_a_cut_one_is_refused() {
        assert_eq!(read("7 0 1 1 1 1 0 0 -").unwrap_err(), "this ggml has no op 7");
        assert!(
            read("1 0 5 1 1 1 1 1 1 0 5 1 1 1 4 20 20 20 -")
                .unwrap_err()
                .starts_with("no case is like MUL_MAT(")
        );
        assert_eq!(read("1 0 6 3").unwrap_err(), "a number is missing");
    }
}
