//! Reads a `ggml.h` and writes the C table through which the worker calls it.

use std::collections::{BTreeMap, BTreeSet};

use ggml_harness_vocabulary::{GRADIENT, GRADIENT_SOURCE};
use regex::regex;

const TENSOR: &str = "struct ggml_tensor*";
const CONTEXT: &str = "struct ggml_context*";

pub(super) struct Header {
    text: String,
    functions: BTreeMap<String, Function>,
    constants: BTreeSet<String>,
}

struct Function {
    returns: String,
    signature: String,
    arguments: Vec<String>,
}

impl Header {
    pub(super) fn parse(source: &str) -> Self {
        let text = regex!(r"(?s)//[^\n]*|/\*.*?\*/").replace_all(source, " ");
        let text = regex!(r"[ \t\r\n]+").replace_all(&text, " ");
        let text = text.replace(" *", "*").replace("* ", "*");

        let mut functions: BTreeMap<String, Function> =
            regex!(r"GGML_API (struct ggml_tensor\*|void |bool )([a-z0-9_]+) ?\(([^()]*)\)")
                .captures_iter(&text)
                .filter_map(|found| Some((found[2].to_owned(), Function::parse(&found[1], &found[3])?)))
                .collect();
        // Before May 2025, a backward pass could not start from a given gradient.
        let gradient = Function::parse(TENSOR, &format!("{CONTEXT}c,{TENSOR}a,{TENSOR}b,{TENSOR}c"));
        let gradient = gradient.filter(|_| text.contains("struct ggml_tensor**grad_accs"));
        functions.extend(gradient.map(|function| (GRADIENT.to_owned(), function)));

        let mut constants = BTreeSet::new();
        let enumerator = regex!(r"^ ?(GGML_[A-Z0-9_]+)");
        for body in regex!(r"enum [a-z0-9_]+ ?\{([^}#]*)\}").captures_iter(&text) {
            let names = body[1].split(',').filter_map(|item| enumerator.captures(item));
            constants.extend(names.map(|found| found[1].to_owned()));
        }
        let rope_modes = regex!(r"#define (GGML_ROPE_TYPE_[A-Z]+) ");
        constants.extend(rope_modes.captures_iter(&text).map(|found| found[1].to_owned()));
        Self { text, functions, constants }
    }

    /// Macros for the parts of the API that older trees lack.
    pub(super) fn features(&self, backend_header: &str) -> String {
        let backend_header = regex!(r"\s+").replace_all(backend_header, " ");
        let features = [
            ("ggml_set_abort_callback", "HAS_ABORT_CALLBACK"),
            ("GGML_GLU_OP_COUNT", "HAS_GLU"),
            ("bool op_offload", "HAS_OP_OFFLOAD"),
            ("ggml_backend_sched_reserve_size", "HAS_SIZE_ESTIMATE"),
            ("ggml_status ggml_backend_tensor_alloc", "HAS_INIT_STATUS"),
        ];
        features
            .iter()
            .filter(|(symbol, _)| self.text.contains(symbol) || backend_header.contains(symbol))
            .map(|(_, feature)| format!("#define {feature}\n"))
            .collect()
    }

    pub(super) fn call_table(&self) -> String {
        let mut constructors = String::new();
        let mut cases = String::new();
        for (index, (name, function)) in self.functions.iter().enumerate() {
            constructors += &format!("    {{\"{name}\", \"{}\"}},\n", function.signature);
            let call = format!("{name}({})", function.arguments.join(", "));
            cases += &match function.returns.as_str() {
                TENSOR => format!("        case {index}: *result = {call}; return true;\n"),
                "bool" => format!("        case {index}: return {call};\n"),
                _ => format!("        case {index}: {call}; return true;\n"),
            };
        }
        let constants: String =
            self.constants.iter().map(|name| format!("    {{\"{name}\", {name}}},\n")).collect();
        let gradient = if self.functions.contains_key(GRADIENT) { GRADIENT_SOURCE } else { "" };
        format!(
            "{gradient}#ifdef __GNUC__\n\
             #pragma GCC diagnostic ignored \"-Wdeprecated-declarations\"\n\
             #endif\n\
             static const struct constructor constructors[] = {{\n{constructors}}};\n\
             static const struct constant constants[] = {{\n{constants}}};\n\
             static bool invoke(int index, struct ggml_context * context, union argument * a, \
             struct ggml_tensor ** result) {{\n    switch (index) {{\n{cases}    }}\n    return false;\n}}\n"
        )
    }
}

impl Function {
    /// Takes the functions that make a tensor in a context, and those that set an option of one.
    fn parse(returns: &str, parameters: &str) -> Option<Self> {
        let types: Vec<&str> = parameters.split(',').map(parameter_type).collect::<Option<_>>()?;
        let (mut arguments, rest) = match types.as_slice() {
            [CONTEXT, rest @ ..] if returns == TENSOR => (vec!["context".to_owned()], rest),
            [TENSOR, ..] => (Vec::new(), types.as_slice()),
            _ => return None,
        };
        let mut signature = String::new();
        for (index, &c_type) in rest.iter().enumerate() {
            let (letter, argument) = match c_type {
                TENSOR => ('t', format!("a[{index}].tensor")),
                "float" => ('r', format!("a[{index}].real")),
                "int[]" => ('a', format!("a[{index}].ints")),
                "int64_t*" => ('l', format!("a[{index}].longs")),
                _ if is_integer(c_type) => ('i', format!("({c_type}) a[{index}].integer")),
                _ => return None,
            };
            signature.push(letter);
            arguments.push(argument);
        }
        Some(Self { returns: returns.trim().to_owned(), signature, arguments })
    }
}

fn parameter_type(parameter: &str) -> Option<&str> {
    let parameter = parameter.trim();
    if parameter.starts_with("int ") && parameter.ends_with(']') {
        return Some("int[]");
    }
    let name_start = parameter.rfind([' ', '*'])? + 1;
    Some(parameter[..name_start].trim())
}

fn is_integer(c_type: &str) -> bool {
    matches!(c_type, "int" | "int32_t" | "uint32_t" | "int64_t" | "size_t" | "bool")
        || (c_type.starts_with("enum ") && !c_type.ends_with('*'))
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEADER: &str = "#define GGML_ROPE_TYPE_ODD 3\r
        enum ggml_shade { GGML_SHADE_A = (1 << 8), // GGML_SHADE_GONE,\r
            GGML_SHADE_B, };
        GGML_DEPRECATED(GGML_API struct ggml_tensor* ggml_blend(
            struct ggml_context * ctx,
            struct ggml_tensor  * a, // first (of two), as rows
            int parts[4], enum ggml_shade shade, float by), \"old\");
        GGML_API bool ggml_tune (struct ggml_tensor * a, size_t n);
        GGML_API struct ggml_tensor * ggml_hook(struct ggml_context * ctx, ggml_hook_t hook);
        GGML_API void ggml_end(struct ggml_context * ctx);";

    #[test]
    fn reads_constructors_and_setters_and_leaves_the_rest() {
        let header = Header::parse(HEADER);
        let signatures: Vec<_> =
            header.functions.iter().map(|(name, f)| (name.as_str(), f.signature.as_str())).collect();
        assert_eq!(signatures, [("ggml_blend", "tair"), ("ggml_tune", "ti")]);
        assert!(header.call_table().contains(
            "*result = ggml_blend(context, a[0].tensor, a[1].ints, (enum ggml_shade) a[2].integer, a[3].real);"
        ));
    }

    #[test]
    fn reads_constants_but_not_commented_ones() {
        let constants: Vec<_> = Header::parse(HEADER).constants.into_iter().collect();
        assert_eq!(constants, ["GGML_ROPE_TYPE_ODD", "GGML_SHADE_A", "GGML_SHADE_B"]);
    }
}
