//! Clocks, the calendar, and the processor time of threads.

use std::time::Duration;

/// What a clock shows, in seconds and nanoseconds.
///
/// It asks the C library, where `faketime` and its like replace the clocks. rustix would bypass them.
fn read_clock(clock: libc::clockid_t) -> (i64, i64) {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a `timespec`.
    unsafe { libc::clock_gettime(clock, &mut now) };
    (now.tv_sec, now.tv_nsec)
}

pub fn epoch_milliseconds() -> i64 {
    let (seconds, nanoseconds) = read_clock(libc::CLOCK_REALTIME);
    seconds * 1000 + nanoseconds / 1_000_000
}

pub fn epoch_nanoseconds() -> i128 {
    let (seconds, nanoseconds) = read_clock(libc::CLOCK_REALTIME);
    i128::from(seconds) * 1_000_000_000 + i128::from(nanoseconds)
}

pub fn monotonic_nanoseconds() -> i64 {
    let (seconds, nanoseconds) = read_clock(libc::CLOCK_MONOTONIC);
    seconds * 1_000_000_000 + nanoseconds
}

/// A time since the epoch, to the second, as in `2001-09-09T01:46:40`.
pub fn utc_text(since_epoch: Duration) -> String {
    calendar_text(since_epoch, libc::gmtime_r, c"%Y-%m-%dT%H:%M:%S")
}

/// A time since the epoch in the local zone, for a file's name, as in `2001-09-09_01-46-40`.
pub fn file_name_text(since_epoch: Duration) -> String {
    calendar_text(since_epoch, libc::localtime_r, c"%Y-%m-%d_%H-%M-%S")
}

type Calendar = unsafe extern "C" fn(*const libc::time_t, *mut libc::tm) -> *mut libc::tm;

fn calendar_text(since_epoch: Duration, calendar: Calendar, format: &std::ffi::CStr) -> String {
    let mut text = [0_u8; 32];
    // SAFETY: all zeroes is a valid `tm`, and `strftime` is told the size of the buffer.
    let length = unsafe {
        let mut parts = std::mem::zeroed();
        calendar(&(since_epoch.as_secs() as _), &mut parts);
        libc::strftime(text.as_mut_ptr().cast(), text.len(), format.as_ptr(), &parts)
    };
    String::from_utf8_lossy(&text[..length]).into_owned()
}

#[derive(Clone, Copy, Debug)]
pub struct ProcessorTime {
    pub user: Duration,
    pub total: Duration,
}

/// # Safety
/// `thread` must be the `pthread_t` of a thread that has not ended.
#[cfg(target_os = "linux")]
pub unsafe fn of_thread(thread: u64) -> Option<ProcessorTime> {
    // The low bits of a processor clock's number choose what it counts.
    const KIND_MASK: libc::clockid_t = 3;
    const USER_KIND: libc::clockid_t = 1;
    let read = |clock| {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the pointer is to a `timespec`.
        if unsafe { libc::clock_gettime(clock, &mut time) } != 0 {
            return None;
        }
        Some(Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
    };
    let mut clock = 0;
    // SAFETY: the caller vouches for the thread.
    if unsafe { libc::pthread_getcpuclockid(thread, &mut clock) } != 0 {
        return None;
    }
    let total = read(clock)?;
    Some(ProcessorTime { user: read(clock & !KIND_MASK | USER_KIND)?.min(total), total })
}

/// # Safety
/// `thread` must be the `pthread_t` of a thread that has not ended.
#[cfg(target_os = "macos")]
pub unsafe fn of_thread(thread: u64) -> Option<ProcessorTime> {
    let mut count = libc::THREAD_BASIC_INFO_COUNT;
    // SAFETY: the caller vouches for the thread, all zeroes is a valid record, and `count` gives its size.
    let info = unsafe {
        let mut info: libc::thread_basic_info = std::mem::zeroed();
        let port = libc::pthread_mach_thread_np(thread as _);
        if libc::thread_info(port, libc::THREAD_BASIC_INFO as _, (&raw mut info).cast(), &mut count) != 0 {
            return None;
        }
        info
    };
    let [user, system] = [info.user_time, info.system_time]
        .map(|time| Duration::new(time.seconds as u64, time.microseconds as u32 * 1000));
    Some(ProcessorTime { user, total: user + system })
}

/// The processor time that all threads of the process have used.
pub fn of_process() -> Duration {
    let (seconds, nanoseconds) = read_clock(libc::CLOCK_PROCESS_CPUTIME_ID);
    Duration::new(seconds as u64, nanoseconds as u32)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_billion_seconds_had_passed_in_2001() {
        assert_eq!(super::utc_text(std::time::Duration::from_secs(1_000_000_000)), "2001-09-09T01:46:40");
    }
}
