//! The lists of types that definitions enumerate, and what storing a value in a type may do to it.

use crate::formats::{Codebooks, Type, integer_blocks, integer_range, quantisation_tolerance};
use crate::numbers::{Approx, Shape, Tensor, U};
use crate::op::Expected;

pub const FLOATS: [Type; 3] = [Type::F32, Type::F16, Type::BF16];

/// The floats first, so that the simplest case is f32.
pub fn every_type() -> Vec<Type> {
    FLOATS.into_iter().chain(Type::ALL.iter().copied().filter(|ty| !FLOATS.contains(ty))).collect()
}

/// The types that weights are kept in.
pub fn floats_and_quantised() -> Vec<Type> {
    every_type().into_iter().filter(|ty| ty.is_float() && *ty != Type::F64 || ty.is_quantized()).collect()
}

/// `values` after a conversion: rounded to a float, cut toward zero to an integer, or quantised.
pub fn converted(ty: Type, mut values: Vec<Approx>) -> Vec<Approx> {
    if ty.is_quantized() {
        let exact: Vec<f64> = values.iter().map(|value| value.value).collect();
        for (value, tolerance) in values.iter_mut().zip(quantisation_tolerance(ty, &exact)) {
            *value = value.widened(tolerance);
        }
    } else if !ty.is_float() {
        let limit = libm::ldexp(1.0, 8 * ty.block_bytes() as i32 - 1);
        for value in &mut values {
            *value = if value.most() < limit { value.through(f64::trunc) } else { Approx::ANY };
        }
    }
    values
}

/// Two small integers that the type can place freely among zeros, if it has any.
pub fn small_integers(ty: Type) -> Option<[i8; 2]> {
    match integer_range(ty) {
        Some(range) => Some([*range.start() + i8::from(*range.start() == 0), *range.end()]),
        None => (!ty.is_quantized()).then_some([-1, 1]),
    }
}

/// A tensor of zeros and the type's [`small_integers`].
pub fn of_small_integers(ty: Type, shape: Shape, values: &[i8]) -> Tensor {
    if ty.is_quantized() {
        return Tensor::from_bytes(ty, shape, integer_blocks(ty, values), &Codebooks::default());
    }
    Tensor::of_signs(ty, shape, values)
}

pub fn exactly(values: &[f64]) -> Vec<Approx> {
    values.iter().copied().map(Approx::exact).collect()
}

/// A tensor's values as an f32 kernel reads them. Decoding a block rounds up to three
/// times, at the size of its terms, which an offset can make larger than their sum.
pub fn decoded(tensor: &Tensor) -> Vec<Approx> {
    if !tensor.ty.is_quantized() {
        return exactly(&tensor.values);
    }
    let with_error = |(&value, magnitude): (&f64, f64)| Approx::new(value, 3.0 * U * magnitude);
    tensor.values.iter().zip(tensor.magnitudes()).map(with_error).collect()
}

/// An output that holds `source`, in `ty`. A copy within one type changes no bit.
pub fn copy_of(source: &Tensor, ty: Type, shape: Shape) -> Expected {
    Expected::within(
        ty,
        shape,
        if source.ty == ty { exactly(&source.values) } else { converted(ty, decoded(source)) },
    )
}
