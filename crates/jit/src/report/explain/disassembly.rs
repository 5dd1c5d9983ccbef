//! This CPU's machine code as text.

/// Each instruction with its offset. Tables and constants in the code come out as instructions too, or as bytes.
pub fn listing(code: &[u8]) -> impl Iterator<Item = (u32, String)> {
    let mut offset = 0;
    std::iter::from_fn(move || {
        let rest = code.get(offset..).filter(|rest| !rest.is_empty())?;
        let data = &rest[..ALIGNMENT.min(rest.len())];
        let (length, text) = decode(rest).unwrap_or_else(|| (data.len(), format!("{data:02x?}")));
        let start = offset;
        offset += length;
        Some((start as u32, with_absolute_target(text, if cfg!(target_arch = "x86_64") { offset } else { start })))
    })
}

const ALIGNMENT: usize = if cfg!(target_arch = "x86_64") { 1 } else { 4 };

/// Respells a branch's last operand, such as `$+0x1c`, as an offset into the code.
fn with_absolute_target(text: String, base: usize) -> String {
    let respelt = text.split_once('$').and_then(|(before, distance)| {
        let distance = isize::from_str_radix(&distance.replacen("0x", "", 1), 16).ok()?;
        Some(format!("{before}{:04x}", base.checked_add_signed(distance)?))
    });
    respelt.unwrap_or(text)
}

#[cfg(target_arch = "x86_64")]
fn decode(code: &[u8]) -> Option<(usize, String)> {
    use yaxpeax_arch::LengthedInstruction;
    let instruction = yaxpeax_x86::amd64::InstDecoder::default().decode_slice(code).ok()?;
    Some((instruction.len().to_const() as usize, instruction.to_string()))
}

#[cfg(target_arch = "aarch64")]
fn decode(code: &[u8]) -> Option<(usize, String)> {
    use yaxpeax_arch::{Decoder, U8Reader};
    let instruction = yaxpeax_arm::armv8::a64::InstDecoder::default().decode(&mut U8Reader::new(code)).ok()?;
    Some((ALIGNMENT, instruction.to_string()))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_branch_names_the_offset_that_it_goes_to() {
        let (code, expected): (&[u8], _) = if cfg!(target_arch = "x86_64") {
            (&[0x90, 0xeb, 0xfd], [(0, "nop"), (1, "jmp 0000")])
        } else {
            (&[0x1f, 0x20, 0x03, 0xd5, 0xff, 0xff, 0xff, 0x17], [(0, "nop"), (4, "b 0000")])
        };
        assert_eq!(super::listing(code).collect::<Vec<_>>(), expected.map(|(offset, text)| (offset, text.to_owned())));
    }
}
