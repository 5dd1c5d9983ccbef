//! Running a loop with the widest instructions that this processor has.

/// Runs `action`, compiled for those instructions as far as it is inlined.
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
