//! The Linux system calls with which local files are opened and inspected.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::Path;

use rustix::fs::{Mode, OFlags};

/// The `statfs` types of NFS, CIFS and SMB2, which deny leases whether or not a file is open.
const NETWORK_FILE_SYSTEM_TYPES: [u32; 3] = [0x6969, 0xff53_4d42, 0xfe53_4d42];
/// The `fcntl` command that sets the signal for a lease break. `libc` does not define it.
const F_SETSIG: i32 = 10;

pub enum LeaseOutcome {
    /// No process has the file open for writing.
    Granted,
    /// A process has the file open for writing.
    BlockedByWriter,
    /// The file system has no leases, or this process is neither the file's owner nor root.
    Unsupported,
}

/// Opens the absolute `path` for reading, one component at a time. It follows no symbolic link, since one could lead
/// out of the allowed roots. `openat2` does the same in one call, but requires Linux 5.6.
pub fn open_without_symlinks(path: &Path, extra_flags: OFlags) -> io::Result<File> {
    let directory_flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let mut components = path.strip_prefix("/").map_err(io::Error::other)?.iter();
    let file_name = components.next_back().unwrap_or(".".as_ref());
    let mut directory = rustix::fs::open("/", directory_flags, Mode::empty())?;
    for component in components {
        directory = rustix::fs::openat(&directory, component, directory_flags, Mode::empty())?;
    }
    let flags = extra_flags | OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::CLOEXEC | OFlags::NONBLOCK;
    Ok(rustix::fs::openat(&directory, file_name, flags, Mode::empty())?.into())
}

/// Requests a read lease on `file`, and releases it by closing the file.
pub fn probe_read_lease(file: File) -> LeaseOutcome {
    let is_local_file_system = rustix::fs::fstatfs(&file)
        .is_ok_and(|statistics| !NETWORK_FILE_SYSTEM_TYPES.contains(&(statistics.f_type as u32)));
    if !is_local_file_system {
        return LeaseOutcome::Unsupported;
    }
    // A writer that opens the file during the lease raises a signal. The default, `SIGIO`, would end the process.
    #[allow(unsafe_code)]
    // SAFETY: the descriptor is open, and both commands take a plain integer.
    let is_granted = unsafe {
        libc::fcntl(file.as_raw_fd(), F_SETSIG, libc::SIGURG) == 0
            && libc::fcntl(file.as_raw_fd(), libc::F_SETLEASE, libc::F_RDLCK) == 0
    };
    if is_granted {
        LeaseOutcome::Granted
    } else if io::Error::last_os_error().kind() == io::ErrorKind::WouldBlock {
        LeaseOutcome::BlockedByWriter
    } else {
        LeaseOutcome::Unsupported
    }
}
