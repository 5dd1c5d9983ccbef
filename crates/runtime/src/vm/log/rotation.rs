//! A log file that is put aside for a new one as it grows: `gc.log` becomes `gc.log.0`, then `gc.log.1`, and so on
//! round. The log of an earlier run is put aside in the same way.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;

use davit_flags::Rotation;

use crate::vm::console;

pub(super) struct RotatingFile {
    path: PathBuf,
    rotation: Rotation,
    file: File,
    written: u64,
    /// The number under which the file is put aside next.
    next_number: u32,
}

fn numbered(path: &std::path::Path, rotation: Rotation, number: u32) -> PathBuf {
    let width = rotation.file_count.saturating_sub(1).to_string().len();
    path.with_added_extension(format!("{number:0width$}"))
}

impl RotatingFile {
    pub fn open(path: PathBuf, mut rotation: Rotation) -> io::Result<Self> {
        let kind = path.symlink_metadata().ok().map(|existing| existing.file_type());
        // A pipe, a device or a link such as `/dev/stdout` must stay where it is.
        let mut must_stay = kind.is_some_and(|kind| !kind.is_file());
        let age = |&number: &u32| numbered(&path, rotation, number).metadata().and_then(|file| file.modified()).ok();
        let mut next_number = (0..rotation.file_count).min_by_key(age).unwrap_or(0);
        if kind.is_some() && !must_stay && rotation.file_count > 0 {
            if let Err(error) = fs::rename(&path, numbered(&path, rotation, next_number)) {
                console::warn(format_args!("{} cannot be rotated, and is appended to: {error}", path.display()));
                must_stay = true;
            }
            next_number = (next_number + 1) % rotation.file_count;
        }
        let file = File::options().create(true).append(true).open(&path)?;
        if must_stay {
            rotation.file_count = 0;
        } else {
            file.set_len(0)?;
        }
        Ok(Self { path, rotation, file, written: 0, next_number })
    }

    pub fn write_line(&mut self, line: &str) -> io::Result<()> {
        self.file.write_all(line.as_bytes())?;
        self.written += line.len() as u64;
        let Rotation { file_count, file_size } = self.rotation;
        if file_count > 0 && file_size > 0 && self.written >= file_size {
            self.written = 0;
            // Somebody may have removed the file meanwhile, and a new one is then due all the more.
            _ = fs::rename(&self.path, numbered(&self.path, self.rotation, self.next_number));
            self.next_number = (self.next_number + 1) % file_count;
            self.file = File::options().create(true).append(true).open(&self.path)?;
        }
        Ok(())
    }
}
