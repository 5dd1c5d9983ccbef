//! Copying memory that other threads may be using.
//!
//! `memmove` may move any byte on its own, so that a racing thread finds half of one value and half of another. Here
//! every access is one instruction that covers whole elements, which the processors keep whole if they are aligned.

use std::arch::asm;

/// The C library's routine, which compiled code calls where elements are single bytes.
pub use libc::memmove;

/// What one instruction loads or stores, at any address.
trait Chunk: Copy {
    unsafe fn load(source: *const u8) -> Self;
    unsafe fn store(self, target: *mut u8);
}

macro_rules! chunks {
    ($($(#[$attribute:meta])? $type:ty, $class:ident, $load:literal, $store:literal;)*) => {$(
        impl Chunk for $type {
            #[inline]
            $(#[$attribute])?
            unsafe fn load(source: *const u8) -> Self {
                let value;
                // SAFETY: the caller provides the bytes.
                unsafe { asm!($load, out($class) value, in(reg) source, options(nostack, preserves_flags, readonly)) };
                value
            }

            #[inline]
            $(#[$attribute])?
            unsafe fn store(self, target: *mut u8) {
                // SAFETY: the caller provides the bytes.
                unsafe { asm!($store, in($class) self, in(reg) target, options(nostack, preserves_flags)) };
            }
        }
    )*};
}

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::{__m128i as Vector, __m256i, __m512i};

#[cfg(target_arch = "x86_64")]
chunks! {
    u16, reg, "movzx {:e}, word ptr [{}]", "mov [{1}], {0:x}";
    u32, reg, "mov {:e}, [{}]", "mov [{1}], {0:e}";
    u64, reg, "mov {}, [{}]", "mov [{1}], {0}";
    Vector, xmm_reg, "movups {}, [{}]", "movups [{1}], {0}";
    #[target_feature(enable = "avx2")] __m256i, ymm_reg, "vmovups {}, [{}]", "vmovups [{1}], {0}";
    #[target_feature(enable = "avx512f")] __m512i, zmm_reg, "vmovups {}, [{}]", "vmovups [{1}], {0}";
}

#[cfg(target_arch = "aarch64")]
use std::arch::aarch64::uint64x2_t as Vector;

#[cfg(target_arch = "aarch64")]
chunks! {
    u16, reg, "ldrh {:w}, [{}]", "strh {:w}, [{}]";
    u32, reg, "ldr {:w}, [{}]", "str {:w}, [{}]";
    u64, reg, "ldr {}, [{}]", "str {}, [{}]";
    Vector, vreg, "ldr {:q}, [{}]", "str {:q}, [{}]";
}

#[derive(Clone, Copy)]
struct Twice<C>(C, C);

impl<C: Chunk> Chunk for Twice<C> {
    #[inline(always)]
    unsafe fn load(source: *const u8) -> Self {
        // SAFETY: the caller provides the bytes.
        unsafe { Self(C::load(source), C::load(source.add(size_of::<C>()))) }
    }

    #[inline(always)]
    unsafe fn store(self, target: *mut u8) {
        // SAFETY: the caller provides the bytes.
        unsafe {
            self.0.store(target);
            self.1.store(target.add(size_of::<C>()));
        }
    }
}

/// Copies `size` bytes between ranges that may overlap. It tears no element of 2, 4 or 8 bytes, if both addresses and
/// `size` are multiples of that.
///
/// # Safety
/// The source can be read, and the target written.
#[inline]
pub unsafe extern "C" fn copy_atomically(target: *mut u8, source: *const u8, size: usize) {
    // SAFETY: the ranges are the caller's, and each size suits its routine.
    unsafe {
        if !(target as usize | source as usize | size).is_multiple_of(2) {
            return target.copy_from(source, size);
        }
        if size > 32 {
            copy_long(target, source, size);
        } else if size >= 16 {
            copy_ends::<Vector>(target, source, size);
        } else if size >= 8 {
            copy_ends::<u64>(target, source, size);
        } else if size >= 4 {
            copy_ends::<u32>(target, source, size);
        } else if size != 0 {
            u16::load(source).store(target);
        }
    }
}

/// Copies between one and two chunks' worth of bytes.
#[inline(always)]
unsafe fn copy_ends<C: Chunk>(target: *mut u8, source: *const u8, size: usize) {
    let last = size - size_of::<C>();
    // SAFETY: both chunks lie within the caller's ranges.
    unsafe {
        let (head, tail) = (C::load(source), C::load(source.add(last)));
        head.store(target);
        tail.store(target.add(last));
    }
}

/// Copies more than 32 bytes.
#[inline(always)]
unsafe fn copy_long(target: *mut u8, source: *const u8, size: usize) {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx2")]
        unsafe fn with_avx2(target: *mut u8, source: *const u8, size: usize) {
            // SAFETY: by the caller's promise.
            unsafe { copy_chunks::<__m256i>(target, source, size) }
        }
        #[target_feature(enable = "avx512f")]
        unsafe fn with_avx512(target: *mut u8, source: *const u8, size: usize) {
            // SAFETY: by the caller's promise.
            unsafe { copy_chunks::<__m512i>(target, source, size) }
        }
        // SAFETY: the processor has the extension, and there is a whole chunk.
        unsafe {
            // Processors from before VBMI2 lower their clock for the widest vectors.
            if size >= 64 && is_x86_feature_detected!("avx512vbmi2") {
                return with_avx512(target, source, size);
            } else if is_x86_feature_detected!("avx2") {
                return with_avx2(target, source, size);
            }
        }
    }
    #[inline(never)]
    unsafe fn with_any_processor(target: *mut u8, source: *const u8, size: usize) {
        // SAFETY: by the caller's promise.
        unsafe { copy_chunks::<Vector>(target, source, size) }
    }
    // SAFETY: there is a whole chunk.
    unsafe { with_any_processor(target, source, size) }
}

/// Copies at least one chunk's worth of bytes.
#[inline(always)]
unsafe fn copy_chunks<C: Chunk>(target: *mut u8, source: *const u8, size: usize) {
    type Block<C> = Twice<Twice<C>>;
    let (chunk, block) = (size_of::<C>(), size_of::<Block<C>>());
    // SAFETY: every offset leaves room for what is accessed there. The loops run away from any overlap, and the ends
    // that they leave out are loaded before them.
    unsafe {
        if size <= 2 * chunk {
            copy_ends::<C>(target, source, size);
        } else if size <= block {
            copy_ends::<Twice<C>>(target, source, size);
        } else if size <= 2 * block {
            copy_ends::<Block<C>>(target, source, size);
        } else if (target as usize).wrapping_sub(source as usize) >= size {
            let (head, tail) = (C::load(source), Block::<C>::load(source.add(size - block)));
            let mut start = chunk - target as usize % chunk;
            while start < size - block {
                Block::<C>::load(source.add(start)).store(target.add(start));
                start += block;
            }
            tail.store(target.add(size - block));
            head.store(target);
        } else {
            let (head, tail) = (Block::<C>::load(source), C::load(source.add(size - chunk)));
            let mut end = size - (target as usize + size) % chunk;
            while end > block {
                end -= block;
                Block::<C>::load(source.add(end)).store(target.add(end));
            }
            head.store(target);
            tail.store(target.add(size - chunk));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SIZES: std::ops::Range<usize> = 0..1100;

    fn check(sizes: impl Iterator<Item = usize>, copy: unsafe fn(*mut u8, *const u8, usize)) {
        let original: Vec<_> = (0..2400_u32).map(|index| (index.wrapping_mul(0x9e37_79b9) >> 24) as u8).collect();
        for size in sizes {
            for (from, to) in [(0, 0), (0, 2), (2, 0), (1, 8), (6, 70), (300, 4), (4, 300), (0, 1200), (1234, 8)] {
                let (mut bytes, mut expected) = (original.clone(), original.clone());
                expected.copy_within(from..from + size, to);
                let start = bytes.as_mut_ptr();
                // SAFETY: `copy_within` has accepted the ranges.
                unsafe { copy(start.add(to), start.add(from), size) };
                assert!(bytes == expected, "{size} bytes from {from} to {to}");
            }
        }
    }

    #[test]
    fn copies_of_every_size_and_overlap_move_just_their_bytes() {
        // SAFETY: `check` passes good ranges.
        check(SIZES, |target, source, size| unsafe { copy_atomically(target, source, size) });
        check(SIZES.skip(size_of::<Vector>()), copy_chunks::<Vector>);
    }
}
