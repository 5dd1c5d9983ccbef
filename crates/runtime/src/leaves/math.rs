//! `Math`'s elementary functions, from the C library, which keeps within the error that `Math` allows.

macro_rules! unary {
    ($($name:ident)*) => {$(
        pub fn $name(value: f64) -> Option<f64> {
            Some(value.$name())
        }
    )*};
}

unary!(sqrt sin cos tan exp ln log10);

pub fn pow(base: f64, exponent: f64) -> Option<f64> {
    Some(match exponent {
        2.0 => base * base,
        // C makes these one.
        _ if base.abs() == 1.0 && !exponent.is_finite() => f64::NAN,
        _ => base.powf(exponent),
    })
}

pub fn same_narrow_bits(bits: i32) -> Option<i32> {
    Some(bits)
}

pub fn same_bits(bits: i64) -> Option<i64> {
    Some(bits)
}
