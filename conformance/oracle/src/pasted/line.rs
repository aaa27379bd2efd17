//! The keys of one line, and which of them a translation has read.
//!
//! A key is asked for as `name`, as `name|older_name`, or as `name?value` if some versions do not print it.
//! No accessor fails: it keeps the first reason to refuse the line, and gives a harmless value.

use std::cell::{Cell, OnceCell, RefCell};
use std::str::FromStr;

use regex::{Captures, regex};

use super::THREADS;
use super::view::{Extents, IN_ORDER, Order};
use crate::case::Case;
use crate::formats::Type;

struct Item {
    name: String,
    /// A word such as `split` stands alone.
    value: Option<String>,
    is_read: Cell<bool>,
    is_left_out: Cell<bool>,
}

pub(super) struct Line<'a> {
    pub op: &'a str,
    keys: Vec<Item>,
    refusal: OnceCell<String>,
    /// Parts of the test that no key names, and that the case lacks.
    missing_parts: RefCell<Vec<&'static str>>,
}

impl<'a> Line<'a> {
    /// Spaces may stand in for commas, and a decimal comma for a point.
    pub fn new(op: &'a str, text: &str) -> Self {
        let mut line =
            Self { op, keys: Vec::new(), refusal: OnceCell::new(), missing_parts: RefCell::default() };
        for item in regex!(r"(?:\[[^\]]*\]|[^,\s])+").find_iter(text).map(|item| item.as_str()) {
            let previous = line.keys.last_mut().and_then(|key| key.value.as_mut());
            if let Some(whole) = previous.filter(|_| item.bytes().all(|byte| byte.is_ascii_digit())) {
                *whole = format!("{whole}.{item}");
                continue;
            }
            let (name, value) =
                item.split_once('=').map_or((item, None), |(name, value)| (name, Some(value)));
            if line.has(name) {
                line.refuse(format!("`{name}` is given twice"));
            }
            let value = value.map(|value| regex!(r"\b[,\s]+(-?\w)").replace_all(value, ",$1").into_owned());
            line.keys.push(Item {
                name: name.to_owned(),
                value,
                is_read: false.into(),
                is_left_out: false.into(),
            });
        }
        line
    }

    /// Each key's name, and whether it has been read.
    pub fn keys(&self) -> impl Iterator<Item = (&str, bool)> {
        self.keys.iter().map(|key| (key.name.as_str(), key.is_read.get()))
    }

    fn find(&self, names: &str) -> Option<&Item> {
        names.split('|').find_map(|name| self.keys.iter().find(|key| key.name == name))
    }

    /// This does not count as reading it.
    pub fn has(&self, key: &str) -> bool {
        self.find(key).is_some()
    }

    pub fn text<'s>(&'s self, key: &'s str) -> &'s str {
        let (names, default) = key.split_once('?').map_or((key, None), |(names, value)| (names, Some(value)));
        let found = self.find(names).inspect(|key| key.is_read.set(true));
        found.map(|key| key.value.as_deref().unwrap_or("1")).or(default).unwrap_or_else(|| {
            self.refuse(format!("it has no `{}`", first_name(key)));
            "1"
        })
    }

    /// Refuses the line for the value of a key.
    pub fn unknown<T>(&self, key: &str, harmless: T) -> T {
        self.refuse(format!("`{}` cannot be `{}`", first_name(key), self.text(key)));
        harmless
    }

    fn parse<T: FromStr>(&self, key: &str, harmless: T) -> T {
        self.text(key).parse().unwrap_or_else(|_| self.unknown(key, harmless))
    }

    /// Wider than what it holds, so that sums and products of two cannot overflow.
    pub fn number(&self, key: &str) -> i64 {
        self.parse(key, 1_i32).into()
    }

    pub fn real(&self, key: &str) -> f32 {
        self.parse(key, 1.0)
    }

    /// It is off in a version that does not print it.
    pub fn flag(&self, key: &str) -> bool {
        self.has(key) && self.choice(key, &[false, true])
    }

    /// What a key that counts from 0 stands for.
    pub fn choice<T: Copy>(&self, key: &str, meanings: &[T]) -> T {
        meanings.get(self.parse(key, 0_usize)).copied().unwrap_or_else(|| self.unknown(key, meanings[0]))
    }

    fn numbers<const N: usize>(&self, key: &str) -> [i64; N] {
        let items = self.text(key).trim_matches(['[', ']']).split(',');
        let numbers: Option<Vec<i64>> =
            items.map(|item| item.trim().parse::<i32>().ok().map(i64::from)).collect();
        numbers.and_then(|numbers| numbers.try_into().ok()).unwrap_or_else(|| self.unknown(key, [1; N]))
    }

    pub fn sizes<const N: usize>(&self, key: &str) -> [i64; N] {
        self.numbers(key).map(|size| self.filled(key, size))
    }

    pub fn size(&self, key: &str) -> i64 {
        self.sizes::<1>(key)[0]
    }

    pub fn shape(&self, key: &str) -> Extents {
        self.sizes(key)
    }

    /// An extent that follows from `key`, which is at least 1.
    pub fn filled(&self, key: &str, extent: i64) -> i64 {
        if extent < 1 {
            let (name, value) = (first_name(key), self.text(key));
            self.refuse(format!("`{name}={value}` leaves a tensor empty, so there is nothing to judge"));
        }
        extent.max(1)
    }

    /// The arguments of `ggml_permute`. All zeros mean none, as does a version that does not print them.
    pub fn order(&self, key: &str) -> Order {
        match if self.has(key) { self.numbers(key) } else { [0; 4] } {
            [0, 0, 0, 0] => IN_ORDER,
            order if (0..4).all(|axis| order.contains(&axis)) => order.map(|axis| axis as usize),
            _ => self.unknown(key, IN_ORDER),
        }
    }

    pub fn ty(&self, key: &str) -> Type {
        Type::from_name(self.text(key)).unwrap_or_else(|| {
            self.refuse(format!("ggml has no type `{}`, or no longer has", self.text(key)));
            Type::F32
        })
    }

    /// For keys that change nothing in the test's graph.
    pub fn ignore(&self, keys: &[&str]) {
        keys.iter().filter_map(|key| self.find(key)).for_each(|key| key.is_read.set(true));
    }

    /// For a key that a case can express only at the value `usual`.
    pub fn expect(&self, key: &str, usual: &str) {
        if self.has(key) && self.text(key) != usual {
            self.leave_out(key);
        }
    }

    /// For a key that has been read, and that the case does not wholly express.
    pub fn leave_out(&self, key: &str) {
        self.find(key).inspect(|key| key.is_left_out.set(true));
    }

    pub fn leave_out_part(&self, part: &'static str) {
        self.missing_parts.borrow_mut().push(part);
    }

    pub fn refuse(&self, reason: String) {
        self.refusal.get_or_init(|| reason);
    }

    /// A key that no translation knows is among them, since it is never read.
    pub fn left_out(&self) -> Vec<String> {
        let lost = self.keys.iter().filter(|key| key.is_left_out.get() || !key.is_read.get());
        let written =
            |key: &Item| key.value.iter().fold(key.name.clone(), |name, value| format!("{name}={value}"));
        lost.map(written).chain(self.missing_parts.borrow().iter().map(|part| (*part).to_owned())).collect()
    }

    /// The case that a translation describes.
    pub fn case(&self, template: &str) -> Result<Case, String> {
        let (op, keys) =
            template.strip_suffix(')').and_then(|it| it.split_once('(')).unwrap_or((self.op, template));
        let keys = regex!(r"\$([\w|?.]+)").replace_all(keys, |key: &Captures| self.text(&key[1]).to_owned());
        match self.refusal.get() {
            Some(reason) => Err(reason.clone()),
            None => format!("{op}({keys},threads={THREADS})")
                .parse::<Case>()
                // A guess at a typing mistake does not help with a line that a program printed.
                .map_err(|error| {
                    format!("in a case of {op}, {}", regex!("; did you mean .*").replace(&error.cause, ""))
                }),
        }
    }
}

fn first_name(key: &str) -> &str {
    key.split(['|', '?']).next().unwrap_or(key)
}
