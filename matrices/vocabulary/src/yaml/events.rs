//! Streams a text through serde_yaml's own parser, so that the limits are checked on what serde_yaml will read.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::marker::PhantomData;
use std::mem::MaybeUninit;

pub(super) enum Event {
    /// `bytes` are those of its text and its tag.
    Scalar {
        anchor: Option<Vec<u8>>,
        bytes: usize,
    },
    /// A sequence or a mapping. `bytes` are those of its tag.
    Start {
        anchor: Option<Vec<u8>>,
        bytes: usize,
    },
    End,
    Alias(Vec<u8>),
    Other,
}

/// Each event with its line. They end at a mistake of syntax.
pub(super) struct Events<'a> {
    /// Boxed, since the parser points to itself.
    parser: Box<MaybeUninit<unsafe_libyaml::yaml_parser_t>>,
    text: PhantomData<&'a str>,
}

impl<'a> Events<'a> {
    pub fn of(text: &'a str) -> Self {
        let mut parser = Box::new_uninit();
        // SAFETY: the parser is initialised first, never moves, and does not outlive the text.
        unsafe {
            assert!(unsafe_libyaml::yaml_parser_initialize(parser.as_mut_ptr()).ok);
            unsafe_libyaml::yaml_parser_set_encoding(parser.as_mut_ptr(), unsafe_libyaml::YAML_UTF8_ENCODING);
            unsafe_libyaml::yaml_parser_set_input_string(
                parser.as_mut_ptr(),
                text.as_ptr(),
                text.len() as u64,
            );
        }
        Self { parser, text: PhantomData }
    }
}

impl Iterator for Events<'_> {
    type Item = (Event, u64);

    fn next(&mut self) -> Option<Self::Item> {
        let mut event = MaybeUninit::uninit();
        // SAFETY: a parsed event is initialised, its type says which part of its data is, and its strings
        // are null or end in a zero. They are copied before it is deleted.
        unsafe {
            unsafe_libyaml::yaml_parser_parse(self.parser.as_mut_ptr(), event.as_mut_ptr())
                .ok
                .then_some(())?;
            let event = event.assume_init_mut();
            let copy =
                |text: *mut u8| (!text.is_null()).then(|| CStr::from_ptr(text.cast()).to_bytes().to_vec());
            let size = |tag: *mut u8| copy(tag).map_or(0, |tag| tag.len());
            let start = |anchor, tag| Event::Start { anchor: copy(anchor), bytes: size(tag) };
            let data = &event.data;
            let next = match event.type_ {
                unsafe_libyaml::YAML_STREAM_END_EVENT | unsafe_libyaml::YAML_NO_EVENT => None,
                unsafe_libyaml::YAML_SCALAR_EVENT => Some(Event::Scalar {
                    anchor: copy(data.scalar.anchor),
                    bytes: data.scalar.length as usize + size(data.scalar.tag),
                }),
                unsafe_libyaml::YAML_SEQUENCE_START_EVENT => {
                    Some(start(data.sequence_start.anchor, data.sequence_start.tag))
                }
                unsafe_libyaml::YAML_MAPPING_START_EVENT => {
                    Some(start(data.mapping_start.anchor, data.mapping_start.tag))
                }
                unsafe_libyaml::YAML_SEQUENCE_END_EVENT | unsafe_libyaml::YAML_MAPPING_END_EVENT => {
                    Some(Event::End)
                }
                unsafe_libyaml::YAML_ALIAS_EVENT => copy(data.alias.anchor).map(Event::Alias),
                _ => Some(Event::Other),
            };
            let line = event.start_mark.line + 1;
            unsafe_libyaml::yaml_event_delete(event);
            Some((next?, line))
        }
    }
}

impl Drop for Events<'_> {
    fn drop(&mut self) {
        // SAFETY: `of` initialised it.
        unsafe { unsafe_libyaml::yaml_parser_delete(self.parser.as_mut_ptr()) }
    }
}
