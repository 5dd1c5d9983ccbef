use cranelift_codegen::isa::CallConv;
use davit_ir::op::Reason;
use davit_ir::{ClassId, Graph};
use iced_x86::{Decoder, DecoderOptions, Formatter, IntelFormatter};

use super::*;
use crate::code::{Detour, PcKind, Relocation, Symbol};
use crate::lower::{BlockPlace, CallKind};

const FIRST_SPILL: u32 = 0x10;

/// A block's frequency, and its instructions in hexadecimal. A call deoptimizes, and a 64-bit immediate is a class.
type Source<'a> = &'a [(f32, &'a [&'a str])];

fn tighten(source: Source) -> (Assembly, Vec<String>) {
    let (mut assembly, mut locations) = (Assembly { alignment: 16, ..Assembly::default() }, Vec::new());
    for &(frequency, instructions) in source {
        let start = assembly.bytes.len() as u32;
        for &text in instructions {
            assembly.bytes.extend(text.split(' ').map(|byte| u8::from_str_radix(byte, 16).unwrap()));
            let end = assembly.bytes.len() as u32;
            if text == CALL {
                assembly.descriptors.push((end, 0));
            } else if text.starts_with("48 b9") {
                let symbol = Symbol::Class(ClassId::from_u32(0));
                assembly.relocations.push(Relocation { offset: end - 8, width: 8, symbol });
            }
        }
        assembly.locations.push((start..assembly.bytes.len() as u32, locations.len() as u32));
        locations.push(SourceLocation {
            position: Graph::START,
            descriptor: None,
            replacement: None,
            is_raw_load: false,
            masked: None,
            call: Some(CallKind { convention: CallConv::Winch, arguments: 1 }),
            place: BlockPlace { frequency, is_cold: frequency == 0.0, inner_loop: None },
        });
    }
    let (position, kind) = (Graph::START, PcKind::Exit(Reason::Unreached));
    let descriptors = [PcDescriptor { offset: 0, position, kind, references: 0..0, primitives: None, state: None }];
    let context =
        Context { locations: &locations, descriptors: &descriptors, first_spill: FIRST_SPILL, returns_value: true };
    let tightened = run(&assembly, &context).unwrap();
    let mut formatter = IntelFormatter::new();
    formatter.options_mut().set_branch_leading_zeros(false);
    let spell = |instruction| {
        let mut text = String::new();
        formatter.format(&instruction, &mut text);
        text
    };
    let text = Decoder::new(64, &tightened.bytes, DecoderOptions::NONE).into_iter().map(spell).collect();
    (tightened, text)
}

/// `call r10`
const CALL: &str = "41 ff d2";
const RET: &str = "c3";
const UD2: &str = "0f 0b";
/// `mov eax, [rsi + 12]`
const LOAD: &str = "8b 46 0c";
/// `shl rax, 3`
const DECOMPRESS: &str = "48 c1 e0 03";

#[test]
fn the_pinned_register_is_used_in_place() {
    // mov rcx, r15; mov rcx, [rcx + 8]; add rax, rcx
    let (_, text) = tighten(&[(1.0, &["4c 89 f9", "48 8b 49 08", "48 01 c8", RET])]);
    assert_eq!(text, ["add rax,[r15+8]", "ret"]);
}

#[test]
fn a_result_is_still_copied_to_its_register() {
    assert_eq!(tighten(&[(1.0, &["48 89 f0", RET])]).1, ["mov rax,rsi", "ret"]);
}

#[test]
fn a_copy_stays_if_its_source_changes_before_its_use() {
    // mov rcx, rsi; add rsi, 1; mov eax, [rcx + rsi]
    let (_, text) = tighten(&[(1.0, &["48 89 f1", "48 81 c6 01 00 00 00", "8b 04 31", RET])]);
    assert_eq!(text, ["mov rcx,rsi", "add rsi,1", "mov eax,[rcx+rsi]", "ret"]);
}

#[test]
fn a_class_becomes_an_immediate() {
    // mov rcx, CLASS; mov [rax + 8], ecx
    let (assembly, text) = tighten(&[(1.0, &["48 b9 00 00 00 00 00 00 00 00", "89 48 08", RET])]);
    assert_eq!(text, ["mov dword ptr [rax+8],0", "ret"]);
    assert!(matches!(assembly.relocations[..], [Relocation { offset: 3, width: 4, .. }]));
}

#[test]
fn a_null_check_is_left_to_the_access_and_its_exit_decompresses() {
    // test rax, rax; je exit; mov eax, [rax + 16]. The exit passes rax on.
    let hot = [LOAD, DECOMPRESS, "48 85 c0", "0f 84 04 00 00 00", "8b 40 10", RET];
    let (assembly, text) = tighten(&[(1.0, &hot), (0.0, &["48 89 c7", CALL, UD2])]);
    assert_eq!(
        text,
        ["mov eax,[rsi+0Ch]", "mov eax,[rax*8+10h]", "ret", "shl rax,3", "mov rdi,rax", "call r10", "ud2"]
    );
    assert_eq!((assembly.detours, assembly.descriptors), (vec![Detour { from: 3, to: 11 }], vec![(21, 0)]));
}

#[test]
fn an_evex_displacement_is_whole_in_an_address_with_no_base() {
    // vpmullq xmm2, xmm2, [rax + 16], whose byte of displacement counts in vectors; mov rax, rsi
    let (_, text) = tighten(&[(1.0, &[LOAD, DECOMPRESS, "62 f2 ed 08 40 50 01", "48 89 f0", RET])]);
    assert_eq!(text, ["mov eax,[rsi+0Ch]", "vpmullq xmm2,xmm2,[rax*8+10h]", "mov rax,rsi", "ret"]);
}

#[test]
fn a_null_check_stays_before_a_store_to_another_object() {
    // test rax, rax; je exit; mov [rsi + 16], edx; mov eax, [rax + 16]
    let hot = ["48 85 c0", "0f 84 07 00 00 00", "89 56 10", "8b 40 10", RET];
    let (assembly, text) = tighten(&[(1.0, &hot), (0.0, &[CALL, UD2])]);
    assert_eq!(text[..2], ["test rax,rax", "je short 0Ch"]);
    assert_eq!(assembly.detours, []);
}

#[test]
fn a_spill_is_not_repeated_but_a_store_to_a_frame_slot_is() {
    let (spill, reload, store) = ("48 89 44 24 10", "48 8b 44 24 10", "48 89 44 24 08");
    let (_, text) = tighten(&[(1.0, &[spill, store, reload, spill, store, RET])]);
    assert_eq!(text, ["mov [rsp+10h],rax", "mov [rsp+8],rax", "mov [rsp+8],rax", "ret"]);
}

#[test]
fn a_loop_has_its_test_at_the_end() {
    // top: cmp eax, esi; jge end; add eax, edx; jmp top
    let (test, body) = (["39 f0", "0f 8d 07 00 00 00"], ["01 d0", "e9 f1 ff ff ff"]);
    let (_, text) = tighten(&[(1.0, &["31 c0"]), (11.0, &test), (10.0, &body), (1.0, &[RET])]);
    assert_eq!(text, ["xor eax,eax", "jmp short 6", "add eax,edx", "cmp eax,esi", "jl short 4", "ret"]);
}

#[test]
fn a_constant_keeps_its_alignment_as_the_code_shrinks() {
    // mov rcx, r15, which nothing uses; addps xmm0, [rip + constant]
    let mut instructions = vec!["4c 89 f9"; 4];
    instructions.extend(["0f 58 05 0d 00 00 00", RET]);
    instructions.extend(["00"; 12].into_iter().chain(["90"; 16]));
    let (assembly, text) = tighten(&[(1.0, &instructions)]);
    assert_eq!(text[..2], ["addps xmm0,[10h]", "ret"]);
    assert_eq!(assembly.bytes[16..], [0x90; 16]);
}

#[test]
fn an_address_in_the_frame_is_folded_and_the_frame_is_left_at_once() {
    // lea rcx, [rsp + 8]; add eax, [rcx]; add rsp, 16; mov rsp, rbp; pop rbp
    let (_, text) = tighten(&[(1.0, &["48 8d 4c 24 08", "03 01", "48 83 c4 10", "48 89 ec", "5d", RET])]);
    assert_eq!(text, ["add eax,[rsp+8]", "leave", "ret"]);
}

#[test]
fn a_long_that_is_masked_to_its_low_half_needs_no_extension() {
    // and rax, 0xfff or -0x1000; mov eax, eax
    assert_eq!(tighten(&[(1.0, &["48 81 e0 ff 0f 00 00", "89 c0", RET])]).1, ["and rax,0FFFh", "ret"]);
    assert_eq!(tighten(&[(1.0, &["48 81 e0 00 f0 ff ff", "89 c0", RET])]).1[1], "mov eax,eax");
}

#[test]
fn a_masked_byte_is_loaded_unsigned() {
    // movsx rax, byte [rsi]; and eax, 255
    assert_eq!(tighten(&[(1.0, &["48 0f be 06", "81 e0 ff 00 00 00", RET])]).1, ["movzx eax,byte ptr [rsi]", "ret"]);
}

#[test]
fn a_jump_table_follows_its_targets_as_they_move() {
    // lea rcx, [rip + table]; movsxd rdx, [rcx + rsi * 4]; add rcx, rdx; jmp rcx
    let jump = ["48 8d 0d 09 00 00 00", "48 63 14 b1", "48 01 d1", "ff e1", "0c 00 00 00", "08 00 00 00"];
    let (assembly, _) = tighten(&[(1.0, &jump), (0.5, &["4c 89 f9", RET]), (0.5, &[RET])]);
    assert_eq!((assembly.bytes[3], &assembly.bytes[16..]), (9, &[9, 0, 0, 0, 8, 0, 0, 0, 0xc3, 0xc3][..]));
}

#[test]
fn a_branch_stays_long_if_a_short_one_does_not_reach() {
    for (additions, expected) in [(63, "je short 83h"), (64, "je 89h")] {
        let branch = format!("0f 84 {:02x} 00 00 00", 2 * additions + 1);
        let hot: Vec<_> = ["39 f0", &branch].into_iter().chain(vec!["01 d0"; additions]).chain([RET]).collect();
        assert_eq!(tighten(&[(1.0, &hot), (0.0, &[UD2])]).1[1], expected);
    }
}
