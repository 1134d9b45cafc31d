//! The permissions that `core.sharedRepository` asks of what is made in a git directory.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::{Config, RefError};

/// Who may use new files and folders.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Sharing {
    /// The umask decides.
    #[default]
    Umask,
    /// These permissions are added to what the umask allows.
    AtLeast(u32),
    /// These permissions hold, whatever the umask.
    Exactly(u32),
}

impl Sharing {
    pub(super) fn configured(config: &Config) -> Result<Self, RefError> {
        const KEY: &str = "core.sharedrepository";
        let value = config.text(KEY).unwrap_or("umask");
        Ok(match (value, u32::from_str_radix(value, 8)) {
            ("umask", _) | (_, Ok(0)) => Self::Umask,
            ("group", _) | (_, Ok(1)) => Self::AtLeast(0o660),
            ("all" | "world" | "everybody", _) | (_, Ok(2)) => Self::AtLeast(0o664),
            (_, Ok(mode)) if mode & 0o600 == 0o600 => Self::Exactly(mode & 0o666),
            (_, Ok(_)) => {
                let why = format!("{KEY} is `{value}`, but a file's owner must read and write it");
                return Err(RefError::Config(why));
            }
            (_, Err(_)) if config.flag(KEY)? == Some(true) => Self::AtLeast(0o660),
            (_, Err(_)) => Self::Umask,
        })
    }

    /// Makes a folder and any missing folders above it, and shares those that it made.
    pub fn create_dir_all(self, folder: impl AsRef<Path>) -> io::Result<()> {
        let folder = folder.as_ref();
        let made = match (fs::create_dir(folder), folder.parent()) {
            (Err(error), Some(parent)) if error.kind() == ErrorKind::NotFound => {
                self.create_dir_all(parent).and_then(|()| fs::create_dir(folder))
            }
            (made, _) => made,
        };
        match made {
            Ok(()) => self.apply(folder),
            Err(_) if folder.is_dir() => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// Shares a file or folder as git would. One that another user owns is left as it is.
    pub fn apply(self, path: impl AsRef<Path>) -> io::Result<()> {
        let (keep, mut add) = match self {
            Self::Umask => return Ok(()),
            Self::AtLeast(bits) => (0o7777, bits),
            Self::Exactly(bits) => (0o7000, bits),
        };
        let metadata = fs::metadata(&path)?;
        let before = metadata.permissions().mode() & 0o7777;
        if before & 0o200 == 0 {
            add &= !0o222;
        }
        if before & 0o100 != 0 {
            add |= (add & 0o444) >> 2;
        }
        let mut mode = before & keep | add;
        if metadata.is_dir() && mode & 0o060 != 0 {
            // What is made in the folder then belongs to the folder's group.
            mode |= 0o2000;
        }
        if mode == before {
            return Ok(());
        }
        match fs::set_permissions(path, fs::Permissions::from_mode(mode)) {
            Err(error) if error.raw_os_error() == Some(libc::EPERM) => Ok(()),
            changed => changed,
        }
    }
}
