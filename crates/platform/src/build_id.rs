//! The identifier that the linker has given this build of Davit.

use std::ffi::c_void;

/// The start of the executable or shared library that holds this code, where its header is mapped.
fn own_header() -> Option<*const u8> {
    let mut info = std::mem::MaybeUninit::<libc::Dl_info>::zeroed();
    // SAFETY: `dladdr` only fills in the record, for which zeros are valid too.
    let info = unsafe {
        libc::dladdr(own_header as *const c_void, info.as_mut_ptr());
        info.assume_init()
    };
    Some(info.dli_fbase.cast_const().cast::<u8>()).filter(|header| !header.is_null())
}

fn word(bytes: &[u8], index: usize) -> Option<usize> {
    Some(u32::from_ne_bytes(*bytes.as_chunks().0.get(index)?) as usize)
}

/// The contents of the note `NT_GNU_BUILD_ID`, if the linker has made one.
#[cfg(target_os = "linux")]
pub fn build_id() -> Option<&'static [u8]> {
    const BUILD_ID: usize = 3;
    const NOTE_HEADER_BYTES: usize = 12;
    let start = own_header()?;
    // SAFETY: the ELF header and the program headers lie in the first segment, which stays mapped while this code is.
    let segments = unsafe {
        let header = &*start.cast::<libc::Elf64_Ehdr>();
        std::slice::from_raw_parts(start.add(header.e_phoff as usize).cast::<libc::Elf64_Phdr>(), header.e_phnum.into())
    };
    let first = segments.iter().find(|segment| segment.p_type == libc::PT_LOAD)?;
    segments.iter().filter(|segment| segment.p_type == libc::PT_NOTE).find_map(|segment| {
        let offset = (segment.p_vaddr - (first.p_vaddr - first.p_offset)) as usize;
        // SAFETY: a segment of notes lies within one that is mapped for reading.
        let mut notes = unsafe { std::slice::from_raw_parts(start.add(offset), segment.p_memsz as usize) };
        let padded = |size: usize| size.next_multiple_of(segment.p_align.max(4) as usize);
        loop {
            let (contents, size) = (padded(NOTE_HEADER_BYTES + word(notes, 0)?), word(notes, 1)?);
            if word(notes, 2)? == BUILD_ID && notes.get(NOTE_HEADER_BYTES..contents)?.starts_with(b"GNU\0") {
                return notes.get(contents..contents + size);
            }
            notes = notes.get(padded(contents + size)..)?;
        }
    })
}

/// The contents of the load command `LC_UUID`, if the linker has made one.
#[cfg(target_os = "macos")]
pub fn build_id() -> Option<&'static [u8]> {
    const UUID: usize = 0x1b;
    const HEADER_BYTES: usize = 32;
    const SIZE_OF_COMMANDS: usize = 5;
    let start = own_header()?;
    // SAFETY: the Mach-O header and the load commands after it stay mapped while this code is.
    let mut commands = unsafe {
        let size = word(std::slice::from_raw_parts(start, HEADER_BYTES), SIZE_OF_COMMANDS)?;
        std::slice::from_raw_parts(start.add(HEADER_BYTES), size)
    };
    while word(commands, 0)? != UUID {
        commands = commands.get(word(commands, 1).filter(|&size| size > 0)?..)?;
    }
    commands.get(8..word(commands, 1)?)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_identifier_is_in_the_executable_once() {
        let (id, executable) = (super::build_id().unwrap(), std::fs::read(std::env::current_exe().unwrap()).unwrap());
        assert!(id.len() >= 8);
        assert_eq!(executable.windows(id.len()).filter(|bytes| *bytes == id).count(), 1);
    }
}
