//! The condition of a CMake `if`.

use std::iter::Peekable;
use std::slice::Iter;

use regex::Regex;

use super::syntax::Argument;

/// Whether CMake takes a variable with this value as false.
pub(super) fn is_false(value: &str) -> bool {
    let value = value.to_uppercase();
    ["", "0", "OFF", "NO", "FALSE", "N", "IGNORE", "NOTFOUND"].contains(&&*value)
        || value.ends_with("-NOTFOUND")
}

pub(super) fn holds<'a>(arguments: &'a [Argument], variable: &'a dyn Fn(&str) -> Option<String>) -> bool {
    Parser { words: arguments.iter().peekable(), variable }.chain()
}

struct Parser<'a> {
    words: Peekable<Iter<'a, Argument>>,
    variable: &'a dyn Fn(&str) -> Option<String>,
}

impl Parser<'_> {
    fn take(&mut self, keyword: &str) -> bool {
        self.words.next_if(|word| !word.is_quoted && word.text == keyword).is_some()
    }

    /// CMake gives AND and OR the same rank.
    fn chain(&mut self) -> bool {
        let mut value = self.term();
        loop {
            if self.take("AND") {
                value &= self.term();
            } else if self.take("OR") {
                value |= self.term();
            } else {
                return value;
            }
        }
    }

    fn term(&mut self) -> bool {
        if self.take("NOT") {
            return !self.term();
        }
        if self.take("(") {
            let value = self.chain();
            self.take(")");
            return value;
        }
        let Some(first) = self.words.next() else { return false };
        let is_operand = |word: &&Argument| word.is_quoted || !["AND", "OR", ")"].contains(&&*word.text);
        let Some(second) = self.words.next_if(is_operand) else {
            let is_true = ["1", "ON", "YES", "TRUE", "Y"].contains(&&*first.text.to_uppercase());
            return is_true
                || !first.is_quoted && (self.variable)(&first.text).is_some_and(|it| !is_false(&it));
        };
        let Some(third) = self.words.next_if(is_operand) else {
            // No target is made here, and a project that looks for a file of its own has it.
            return match &*first.text {
                "DEFINED" => (self.variable)(&second.text).is_some(),
                test => ["EXISTS", "IS_DIRECTORY", "POLICY"].contains(&test),
            };
        };
        let value = |word: &Argument| {
            (self.variable)(&word.text).filter(|_| !word.is_quoted).unwrap_or_else(|| word.text.clone())
        };
        match &*second.text {
            "STREQUAL" | "EQUAL" => value(first) == value(third),
            "MATCHES" => Regex::new(&third.text).is_ok_and(|pattern| pattern.is_match(&value(first))),
            // The tools are taken to be new enough.
            test => test.starts_with("VERSION_GREATER"),
        }
    }
}
