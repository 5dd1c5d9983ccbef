//! Running code with instructions that not every processor has.

/// Runs `action`. Whatever is inlined into it is compiled for the widest vectors that this processor has.
#[inline(always)]
pub fn widest<R>(action: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("bmi2") {
        #[target_feature(enable = "avx2,bmi2")]
        fn with_avx2<R>(action: impl FnOnce() -> R) -> R {
            action()
        }
        // SAFETY: the processor has both extensions.
        return unsafe { with_avx2(action) };
    }
    action()
}

/// Runs `action` if the processor has fused multiply-add. A `mul_add` that is inlined into it is one instruction.
#[inline(always)]
pub fn with_fma<R>(action: impl FnOnce() -> R) -> Option<R> {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "fma")]
        fn run<R>(action: impl FnOnce() -> R) -> R {
            action()
        }
        if !is_x86_feature_detected!("fma") {
            return None;
        }
        // SAFETY: the processor has the extension.
        Some(unsafe { run(action) })
    }
    #[cfg(target_arch = "aarch64")]
    Some(action())
}

macro_rules! with_bmi2 {
    ($($(#[$doc:meta])* $name:ident $instruction:ident;)*) => {$(
        $(#[$doc])*
        #[inline]
        pub fn $name(_value: u64, _mask: u64) -> Option<u64> {
            #[cfg(target_arch = "x86_64")]
            if is_x86_feature_detected!("bmi2") {
                // SAFETY: the processor has the extension.
                return Some(unsafe { std::arch::x86_64::$instruction(_value, _mask) });
            }
            None
        }
    )*};
}

with_bmi2! {
    /// The bits that the mask selects, moved together to the low end, if the processor has an instruction for that.
    extract_bits _pext_u64;
    /// The low bits, spread out to the places of the mask's, if the processor has an instruction for that.
    deposit_bits _pdep_u64;
}

/// The size of the vectors that programs are told to prefer: that of this processor's registers, up to 256 bits.
pub fn preferred_bytes() -> u32 {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        return 32;
    }
    16
}
