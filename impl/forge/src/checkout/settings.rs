//! git's settings, to be read from one repository and written to another.

use std::fmt;
use std::fs;
use std::path::PathBuf;

use super::Result;
use super::source::Git;

/// Keys and values, in the order in which git reads them.
#[derive(Clone, Default)]
pub(super) struct Settings(Vec<(String, String)>);

impl Settings {
    /// Read for each checkout, because a service outlives changes to them.
    pub(super) fn read(git: &Git<'_>) -> Result<Self> {
        Ok(Self::parse(&git.output(&["config", "--null", "--list"])?))
    }

    pub(super) fn parse(listing: &[u8]) -> Self {
        let mut settings = Self::default();
        for item in String::from_utf8_lossy(listing).split_terminator('\0') {
            let (key, value) = item.split_once('\n').unwrap_or((item, "true"));
            settings.add(key, value);
        }
        settings
    }

    pub(super) fn add(&mut self, key: impl Into<String>, value: impl Into<String>) {
        self.0.push((key.into(), value.into()));
    }

    pub(super) fn extend(&mut self, more: Self) {
        self.0.extend(more.0);
    }

    pub(super) fn iter(&self) -> impl DoubleEndedIterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (&**key, &**value))
    }

    pub(super) fn get(&self, key: &str) -> Option<&str> {
        self.iter().rfind(|(name, _)| *name == key).map(|(_, value)| value)
    }

    pub(super) fn under(&self, prefixes: &[&str]) -> Self {
        let is_wanted = |key: &str| prefixes.iter().any(|prefix| key.starts_with(prefix));
        Self(self.0.iter().filter(|(key, _)| is_wanted(key)).cloned().collect())
    }

    /// What turns blobs into files. LFS files get their content, whatever the user leaves out.
    pub(super) fn conversion(&self) -> Self {
        let mut conversion =
            self.under(&["filter.", "core.autocrlf", "core.eol", "core.attributesfile"]);
        for (key, command) in &mut conversion.0 {
            if key.starts_with("filter.lfs.") {
                *command = command.replace(" --skip", "");
            }
        }
        let is_set = |key| self.get(key).is_some_and(|value| !value.is_empty());
        if !is_set("filter.lfs.process") && !is_set("filter.lfs.smudge") {
            conversion.add("filter.lfs.process", "git-lfs filter-process");
        }
        conversion.add("filter.lfs.required", "true");
        conversion.add("lfs.skipdownloaderrors", "false");
        // Only the user's own: what a commit's `.lfsconfig` leaves out, a fresh clone does too.
        for key in ["lfs.fetchinclude", "lfs.fetchexclude"].into_iter().filter(|key| is_set(key)) {
            conversion.add(key, "");
        }
        conversion
    }

    /// The attributes that the user gives to every repository. git goes on without them too.
    pub(super) fn user_attributes(&self) -> Vec<u8> {
        let home = dirs::home_dir().unwrap_or_default();
        let path = match self.get("core.attributesfile") {
            Some(path) => home.join(path.strip_prefix("~/").unwrap_or(path)),
            None => std::env::var_os("XDG_CONFIG_HOME")
                .filter(|folder| !folder.is_empty())
                .map_or_else(|| home.join(".config"), PathBuf::from)
                .join("git/attributes"),
        };
        fs::read(path).unwrap_or_default()
    }

    /// How the user reaches remotes. A credential that names no host would go to any, so it is
    /// included only for a host that the user chose.
    pub(super) fn transport(&self, is_users_host: bool) -> Self {
        let mut transport =
            self.under(&["url.", "protocol.", "ssh.", "core.sshcommand", "core.askpass"]);
        for (key, value) in self.under(&["credential.", "http."]).0 {
            if is_users_host || key.matches('.').count() > 1 {
                // An empty value clears the list, so a global header is not sent twice.
                if key.ends_with(".extraheader") && transport.get(&key).is_none() {
                    transport.add(&key, "");
                }
                transport.add(key, value);
            }
        }
        transport
    }

    pub(super) fn is_partial_clone(&self) -> bool {
        self.iter().any(|(key, value)| {
            key == "extensions.partialclone"
                || key.starts_with("remote.") && key.ends_with(".promisor") && value != "false"
        })
    }
}

/// The text of a configuration file, as git-config(1) describes it.
impl fmt::Display for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let escaped = |text: &str| text.replace('\\', r"\\").replace('"', "\\\"");
        for (key, value) in self.iter() {
            let Some((section, name)) = key.rsplit_once('.') else { continue };
            match section.split_once('.') {
                Some((section, part)) => write!(f, "[{section} \"{}\"]", escaped(part))?,
                None => write!(f, "[{section}]")?,
            }
            writeln!(f, "\n\t{name} = \"{}\"", escaped(value).replace('\n', r"\n"))?;
        }
        Ok(())
    }
}
