//! The part of GitHub's expression language that our workflows use.

use std::iter::Peekable;
use std::vec::IntoIter;

use itertools::Itertools;
use regex::regex;
use serde_json::{Value, json};

pub fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

fn is_true(value: &Value) -> bool {
    ![Value::Null, json!(false), json!(0), json!("")].contains(value)
}

/// `value` with each `${{ }}` in it replaced. Text that is one expression keeps that expression's type.
pub fn expand(value: &Value, context: &Value) -> Value {
    let placeholder = regex!(r"(?s)\$\{\{(.*?)\}\}");
    match value {
        Value::String(whole) => match placeholder.captures(whole) {
            Some(only) if only[0] == *whole => evaluate(&only[1], context),
            _ => {
                json!(placeholder.replace_all(whole, |it: &regex::Captures| text(&evaluate(&it[1], context))))
            }
        },
        Value::Object(fields) => {
            fields.iter().map(|(key, value)| (key.clone(), expand(value, context))).collect()
        }
        other => other.clone(),
    }
}

/// Whether a job or a step runs. Unless its condition asks about the status, all before it must have passed.
pub fn holds(condition: &Value, context: &Value, has_passed: bool) -> bool {
    let Some(condition) = condition.as_str() else { return has_passed };
    let condition = condition.trim_start_matches("${{").trim_end_matches("}}");
    (has_passed || condition.contains("cancelled()")) && is_true(&evaluate(condition, context))
}

fn evaluate(expression: &str, context: &Value) -> Value {
    let tokens = regex!(r"'[^']*'|[\w.*-]+|&&|\|\||[=!]=|\S").find_iter(expression).map(|it| it.as_str());
    let mut parser = Parser { tokens: tokens.collect_vec().into_iter().peekable(), context };
    let value = parser.binary(0);
    assert_eq!(parser.tokens.next(), None, "in {expression}");
    value
}

struct Parser<'a> {
    tokens: Peekable<IntoIter<&'a str>>,
    context: &'a Value,
}

impl Parser<'_> {
    fn binary(&mut self, level: usize) -> Value {
        let Some(operators) = [&["||"][..], &["&&"], &["==", "!="]].get(level).copied() else {
            return self.single();
        };
        let mut left = self.binary(level + 1);
        while let Some(operator) = self.tokens.next_if(|token| operators.contains(token)) {
            let right = self.binary(level + 1);
            left = match operator {
                "||" | "&&" if is_true(&left) == (operator == "||") => left,
                "||" | "&&" => right,
                _ => json!(text(&left).eq_ignore_ascii_case(&text(&right)) == (operator == "==")),
            };
        }
        left
    }

    /// What follows an opening bracket.
    fn arguments(&mut self) -> Vec<Value> {
        let mut values = Vec::new();
        while self.tokens.next_if_eq(&")").is_none() {
            values.push(self.binary(0));
            self.tokens.next_if_eq(&",");
        }
        values
    }

    fn single(&mut self) -> Value {
        match self.tokens.next().unwrap() {
            "!" => json!(!is_true(&self.single())),
            "(" => self.arguments().remove(0),
            quoted if quoted.starts_with('\'') => json!(quoted.trim_matches('\'')),
            function if self.tokens.next_if_eq(&"(").is_some() => match (function, &self.arguments()[..]) {
                ("cancelled", []) => json!(false),
                ("fromJSON", [json]) => serde_json::from_str(&text(json)).unwrap(),
                ("join", [Value::Array(items), between]) => {
                    json!(items.iter().map(text).join(&text(between)))
                }
                ("contains", [Value::Array(items), item]) => json!(items.contains(item)),
                // Only whether it is empty matters.
                ("hashFiles", [pattern, ..]) => {
                    let workspace = text(&self.context["github"]["workspace"]);
                    json!(super::shell(workspace.as_ref(), r#"compgen -G "$1" || true"#, &[&text(pattern)]))
                }
                unknown => panic!("the rehearsal has no {unknown:?}"),
            },
            word => serde_json::from_str(word).unwrap_or_else(|_| look_up(self.context, word)),
        }
    }
}

fn look_up(value: &Value, path: &str) -> Value {
    match path.split_once('.') {
        Some(("*", rest)) => value.as_object().unwrap().values().map(|item| look_up(item, rest)).collect(),
        Some((key, rest)) => look_up(&value[key], rest),
        None => value[path].clone(),
    }
}
