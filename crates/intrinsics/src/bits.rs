//! Numbers by their bits: gathering and scattering them, and floats of half precision.

use davit_platform::vectors::{deposit_bits, extract_bits};
use half::f16;

pub fn compress_int(value: i32, mask: i32) -> Option<i32> {
    extract_bits((value as u32).into(), (mask as u32).into()).map(|bits| bits as i32)
}

pub fn compress_long(value: i64, mask: i64) -> Option<i64> {
    extract_bits(value as u64, mask as u64).map(|bits| bits as i64)
}

pub fn expand_int(value: i32, mask: i32) -> Option<i32> {
    deposit_bits((value as u32).into(), (mask as u32).into()).map(|bits| bits as i32)
}

pub fn expand_long(value: i64, mask: i64) -> Option<i64> {
    deposit_bits(value as u64, mask as u64).map(|bits| bits as i64)
}

/// Declines a NaN, whose payload the JDK has its own way to shorten.
pub fn to_half(bits: i32) -> Option<i32> {
    let value = Some(f32::from_bits(bits as u32)).filter(|value| !value.is_nan())?;
    Some((f16::from_f32(value).to_bits() as i16).into())
}

/// Declines a NaN, which the processor would make quiet.
pub fn from_half(bits: i32) -> Option<i32> {
    let value = Some(f16::from_bits(bits as u16)).filter(|value| !value.is_nan())?;
    Some(value.to_f32().to_bits() as i32)
}
