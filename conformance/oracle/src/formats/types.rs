//! The list of tensor types, with their names and sizes.

macro_rules! types {
    ($($variant:ident = ($name:literal, $block_len:literal, $block_bytes:literal),)*) => {
        /// A tensor type of any supported ggml. The order is simplest first, not ggml's numbering.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display)]
        pub enum Type {
            $(#[strum(to_string = $name)] $variant,)*
        }

        impl Type {
            pub const ALL: &[Type] = &[$(Type::$variant,)*];

            /// The name that `ggml_type_name` gives.
            pub const fn name(self) -> &'static str {
                match self { $(Type::$variant => $name,)* }
            }

            /// Elements in one block; 1 for a plain type.
            pub const fn block_len(self) -> usize {
                match self { $(Type::$variant => $block_len,)* }
            }

            pub const fn block_bytes(self) -> usize {
                match self { $(Type::$variant => $block_bytes,)* }
            }
        }
    };
}

types! {
    F32 = ("f32", 1, 4),
    F16 = ("f16", 1, 2),
    BF16 = ("bf16", 1, 2),
    F64 = ("f64", 1, 8),
    F8E4M3 = ("f8_e4m3", 1, 1),
    I8 = ("i8", 1, 1),
    I16 = ("i16", 1, 2),
    I32 = ("i32", 1, 4),
    I64 = ("i64", 1, 8),
    Q4_0 = ("q4_0", 32, 18),
    Q4_1 = ("q4_1", 32, 20),
    Q5_0 = ("q5_0", 32, 22),
    Q5_1 = ("q5_1", 32, 24),
    Q8_0 = ("q8_0", 32, 34),
    Q8_1 = ("q8_1", 32, 36),
    Q1_0 = ("q1_0", 128, 18),
    Q2_0 = ("q2_0", 64, 18),
    Q2K = ("q2_K", 256, 84),
    Q3K = ("q3_K", 256, 110),
    Q4K = ("q4_K", 256, 144),
    Q5K = ("q5_K", 256, 176),
    Q6K = ("q6_K", 256, 210),
    Q8K = ("q8_K", 256, 292),
    IQ1S = ("iq1_s", 256, 50),
    IQ1M = ("iq1_m", 256, 56),
    IQ2XXS = ("iq2_xxs", 256, 66),
    IQ2XS = ("iq2_xs", 256, 74),
    IQ2S = ("iq2_s", 256, 82),
    IQ3XXS = ("iq3_xxs", 256, 98),
    IQ3S = ("iq3_s", 256, 110),
    IQ4NL = ("iq4_nl", 32, 18),
    IQ4XS = ("iq4_xs", 256, 136),
    TQ1_0 = ("tq1_0", 256, 54),
    TQ2_0 = ("tq2_0", 256, 66),
    MXFP4 = ("mxfp4", 32, 17),
    NVFP4 = ("nvfp4", 64, 36),
}

impl Type {
    /// The type of that name, in any letter case.
    pub fn from_name(name: &str) -> Option<Type> {
        let mut all = Type::ALL.iter().copied();
        all.find(|ty| ty.name().eq_ignore_ascii_case(name))
    }

    /// The enumerator in `ggml.h`.
    pub fn enum_name(self) -> String {
        format!("GGML_TYPE_{}", self.name().to_ascii_uppercase())
    }

    /// The size of `n` elements, which must be whole blocks.
    pub fn row_bytes(self, n: usize) -> usize {
        assert!(n.is_multiple_of(self.block_len()), "{n} elements are not whole {self} blocks");
        n / self.block_len() * self.block_bytes()
    }

    pub(super) fn elements_in(self, bytes: &[u8]) -> usize {
        let len = bytes.len();
        assert!(len.is_multiple_of(self.block_bytes()), "{len} bytes are not whole {self} blocks");
        len / self.block_bytes() * self.block_len()
    }

    pub const fn is_quantized(self) -> bool {
        self.block_len() > 1
    }

    pub const fn is_float(self) -> bool {
        matches!(self, Type::F32 | Type::F16 | Type::BF16 | Type::F64 | Type::F8E4M3)
    }

    /// Whether decoding needs [`Codebooks`](super::Codebooks) that are not empty.
    pub const fn needs_codebooks(self) -> bool {
        use Type::*;
        matches!(self, IQ1S | IQ1M | IQ2XXS | IQ2XS | IQ2S | IQ3XXS | IQ3S)
    }

    /// Whether an element is `scale x code + offset`, and not only `scale x code`.
    pub const fn has_offset(self) -> bool {
        use Type::*;
        matches!(self, Q4_1 | Q5_1 | Q2K | Q4K | Q5K | IQ1S | IQ1M)
    }

    /// The largest relative error of rounding to nearest. Panics unless this is a float.
    pub fn unit_roundoff(self) -> f64 {
        self.float_limits().0
    }

    /// Panics unless this is a float.
    pub fn min_normal(self) -> f64 {
        self.float_limits().1
    }

    /// Panics unless this is a float.
    pub fn max_finite(self) -> f64 {
        self.float_limits().2
    }

    fn float_limits(self) -> (f64, f64, f64) {
        let f32_min = f64::from(f32::MIN_POSITIVE);
        match self {
            Type::F64 => (f64::EPSILON / 2.0, f64::MIN_POSITIVE, f64::MAX),
            Type::F32 => (f64::from(f32::EPSILON) / 2.0, f32_min, f32::MAX.into()),
            Type::BF16 => (1.0 / 256.0, f32_min, half::bf16::MAX.to_f64_const()),
            Type::F16 => (1.0 / 2048.0, 1.0 / 16384.0, 65504.0),
            Type::F8E4M3 => (1.0 / 16.0, 1.0 / 64.0, 448.0),
            _ => panic!("{self} is not a float type"),
        }
    }
}
