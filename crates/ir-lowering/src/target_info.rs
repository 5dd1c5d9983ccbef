//! What lowering needs to know about a machine. It is plain data, and needs no code generator for that machine.

use cranelift_codegen::ir::{Type, types};
use cranelift_codegen::isa::{CallConv, TargetIsa};
use davit_ir::op::Fence;
use target_lexicon::Architecture;

/// `dmb ish`, as Cranelift emits for every fence on aarch64.
pub(crate) const FULL_FENCE: [u8; 4] = 0xd503_3bbf_u32.to_le_bytes();

/// A fence of aarch64 that orders less than the full one. Cranelift cannot emit it, so it is patched in.
#[derive(Clone, Copy)]
pub(crate) enum WeakFence {
    /// Orders earlier loads before later loads and stores.
    Loads,
    /// Orders earlier stores before later stores.
    Stores,
}

impl WeakFence {
    pub fn encoding(self) -> [u8; 4] {
        match self {
            Self::Loads => 0xd503_39bf_u32.to_le_bytes(),
            Self::Stores => 0xd503_3abf_u32.to_le_bytes(),
        }
    }

    pub fn mnemonic(self) -> &'static str {
        match self {
            Self::Loads => "dmb ishld",
            Self::Stores => "dmb ishst",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Cpu {
    X86_64,
    Aarch64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TargetInfo {
    cpu: Cpu,
    native_convention: CallConv,
    has_avx2: bool,
    has_avx512: bool,
}

impl TargetInfo {
    pub const X86_64_LINUX: Self =
        Self { cpu: Cpu::X86_64, native_convention: CallConv::SystemV, has_avx2: false, has_avx512: false };
    pub const AARCH64_LINUX: Self =
        Self { cpu: Cpu::Aarch64, native_convention: CallConv::SystemV, has_avx2: false, has_avx512: false };

    pub(crate) fn of(isa: &dyn TargetIsa) -> Self {
        let cpu = if isa.triple().architecture == Architecture::X86_64 { Cpu::X86_64 } else { Cpu::Aarch64 };
        let has = |name| isa.isa_flags().iter().any(|flag| flag.name == name && flag.as_bool() == Some(true));
        // Processors from before BITALG lower their clock for the widest vectors.
        let (has_avx2, has_avx512) = (has("has_avx2") && has("has_fma"), has("has_avx512f") && has("has_avx512bitalg"));
        Self { cpu, native_convention: isa.default_call_conv(), has_avx2, has_avx512 }
    }

    pub(crate) fn is_x86_64(self) -> bool {
        self.cpu == Cpu::X86_64
    }

    pub(crate) fn has_wide_vectors(self) -> bool {
        self.has_avx2
    }

    pub(crate) fn has_avx512(self) -> bool {
        self.has_avx512
    }

    /// The convention of calls between methods. Every argument is a word, so platforms do not differ in it.
    ///
    /// No caller keeps anything in a register. On x86-64, Winch's convention is System V's with none saved by the callee.
    pub(crate) fn java_convention(self) -> CallConv {
        if self.cpu == Cpu::X86_64 { CallConv::Winch } else { CallConv::SystemV }
    }

    /// The convention of calls to leaves and other native routines.
    pub(crate) fn native_convention(self) -> CallConv {
        self.native_convention
    }

    /// Whether plain loads and stores may be seen out of order, other than a load passing an earlier store.
    pub(crate) fn is_weakly_ordered(self) -> bool {
        self.cpu == Cpu::Aarch64
    }

    /// The instruction for a fence that needs one, but less than the full one.
    pub(crate) fn weaker_fence(self, fence: Fence) -> Option<WeakFence> {
        match (self.cpu, fence) {
            (Cpu::Aarch64, Fence::Acquire) => Some(WeakFence::Loads),
            (Cpu::Aarch64, Fence::StoreStore) => Some(WeakFence::Stores),
            (Cpu::Aarch64, Fence::Release | Fence::Full) | (Cpu::X86_64, _) => None,
        }
    }

    /// The type whose load is encoded most like a prefetch.
    pub(crate) fn prefetched_type(self) -> Type {
        match self.cpu {
            Cpu::X86_64 => types::I8,
            Cpu::Aarch64 => types::I64,
        }
    }

    /// Makes the load at the start of `code` a prefetch, into the second-level cache, of the same address.
    pub(crate) fn turn_into_prefetch(self, code: &mut [u8]) {
        match (self.cpu, code) {
            // `movzx` becomes `prefetcht1`, which has its hint where the register was.
            (Cpu::X86_64, [prefix @ 0x48..=0x4f, 0x0f, opcode @ 0xb6, operands, ..]) => {
                (*prefix, *opcode, *operands) = (*prefix & !0b1100, 0x18, *operands & 0b1100_0111 | 2 << 3);
            }
            // `ldr` becomes `prfm pldl2keep`, which has its hint where the register was, in every addressing mode.
            (Cpu::Aarch64, [register, _, opcode @ 0x40..=0x7f, 0xf8 | 0xf9, ..]) => {
                (*register, *opcode) = (*register & !0x1f | 2, *opcode ^ 0xc0);
            }
            (_, code) => panic!("{:02x?} is not the expected load", &code[..4]),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_load_becomes_a_prefetch_in_each_addressing_mode() {
        let prefetch = |load: u32| {
            let mut code = load.to_le_bytes();
            TargetInfo::AARCH64_LINUX.turn_into_prefetch(&mut code);
            u32::from_le_bytes(code)
        };
        // `[x1, #32760]`, `[x1, x0]` and `[x1, #1]`.
        assert_eq!([0xf97f_fc20, 0xf860_6820, 0xf840_1020].map(prefetch), [0xf9bf_fc22, 0xf8a0_6822, 0xf880_1022]);
    }
}
