//! The names of GPU targets, as their vendors write them.

use std::str::FromStr;

use regex::regex;

/// An item of `CMAKE_CUDA_ARCHITECTURES`, such as `86`, `90-virtual` or `120a-real`.
#[derive(Clone, Debug, PartialEq)]
pub struct Cuda {
    /// Ten times the compute capability.
    pub number: u32,
    /// `a` ties the code to this very architecture, and `f` to its family.
    pub suffix: Option<char>,
    /// The build holds machine code.
    pub real: bool,
    /// The build holds PTX.
    pub ptx: bool,
}

impl FromStr for Cuda {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let wrong =
            || format!("`{text}` is not a CUDA architecture: write it like 86, 90-virtual or 120a-real");
        let parts = regex!("^([1-9][0-9]{1,2})([af])?(-real|-virtual)?$").captures(text).ok_or_else(wrong)?;
        let kind = parts.get(3).map(|kind| kind.as_str());
        Ok(Self {
            number: parts[1].parse().expect("it has at most three digits"),
            suffix: parts.get(2).and_then(|suffix| suffix.as_str().chars().next()),
            real: kind != Some("-virtual"),
            ptx: kind != Some("-real"),
        })
    }
}

/// An AMD target ID, such as `gfx1030`, `gfx11-generic` or `gfx90a:sramecc+:xnack-`.
#[derive(Clone, Debug, PartialEq)]
pub struct Amd {
    /// The name without its features.
    pub processor: String,
    /// Each with its sign, in alphabetical order.
    pub features: Vec<String>,
    major: u32,
}

impl Amd {
    /// The lanes of a wave. GCN and CDNA have 64, and RDNA, which starts at gfx10, has 32.
    pub fn wave(&self) -> u32 {
        if self.major >= 10 { 32 } else { 64 }
    }
}

impl FromStr for Amd {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // The last two characters are hexadecimal: gfx90a is 9.0.10, and gfx1030 is 10.3.0.
        let pattern = regex!("^gfx([6-9]|1[0-9])(?:[0-9a-f]{2}|(?:-[0-9])?-generic)$");
        let wrong = || format!("`{text}` is not an AMD target: write it like gfx1030 or gfx90a:xnack-");
        let mut parts = text.split(':');
        let processor = pattern.captures(parts.next().unwrap_or_default()).ok_or_else(wrong)?;
        let mut features: Vec<String> = parts.map(str::to_owned).collect();
        features.sort();
        let names: Option<Vec<_>> = features.iter().map(|one| one.strip_suffix(['+', '-'])).collect();
        if !matches!(names.as_deref(), Some([] | ["sramecc"] | ["xnack"] | ["sramecc", "xnack"])) {
            return Err(wrong());
        }
        let major = processor[1].parse().expect("it has at most two digits");
        Ok(Self { processor: processor[0].to_owned(), features, major })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wave_size_follows_the_generation_and_not_the_size_of_the_number() {
        for (name, wave) in [
            ("gfx803", 64),
            ("gfx90a:xnack-:sramecc+", 64),
            ("gfx950", 64),
            ("gfx9-4-generic", 64),
            ("gfx1010", 32),
            ("gfx10-3-generic", 32),
            ("gfx1201", 32),
        ] {
            assert_eq!(name.parse::<Amd>().unwrap().wave(), wave, "{name}");
        }
        let target: Amd = "gfx90a:xnack-:sramecc+".parse().unwrap();
        assert_eq!(
            (target.processor, target.features.join(":")),
            ("gfx90a".into(), "sramecc+:xnack-".into())
        );
    }

    #[test]
    fn a_malformed_name_is_refused() {
        for name in ["1030", "gfx103", "GFX1030", "gfx90a:xnack", "gfx90a:xnack+:xnack-", "gfx90a,gfx942"] {
            assert!(name.parse::<Amd>().is_err(), "{name}");
        }
        for name in ["sm_90", "8.6", "9", "90real", "native", "86;90"] {
            assert!(name.parse::<Cuda>().is_err(), "{name}");
        }
    }

    #[test]
    fn a_cuda_architecture_says_which_code_it_holds() {
        let parts =
            |name: &str| name.parse().map(|Cuda { number, suffix, real, ptx }| (number, suffix, real, ptx));
        assert_eq!(parts("86"), Ok((86, None, true, true)));
        assert_eq!(parts("120a-real"), Ok((120, Some('a'), true, false)));
        assert_eq!(parts("75-virtual"), Ok((75, None, false, true)));
    }
}
