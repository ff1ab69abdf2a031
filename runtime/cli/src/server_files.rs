//! How commands find a project's running server, and its password.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use reqwest::Url;
use secrecy::SecretString;

pub const PASSWORD_VARIABLE: &str = "OPENCODE_SERVER_PASSWORD";

/// The files, in the project's usual data folder, through which commands find its server.
pub struct ServerFiles(PathBuf);

/// The file with the server's URL. It is locked until this is dropped, so a file without a lock is known to be left over
/// from a server that has ended.
pub struct Announcement {
    _locked: fs::File,
}

impl ServerFiles {
    pub fn of_project(dir: &Path) -> Result<Self> {
        Ok(Self(hookyard::data_folder(dir)?))
    }

    pub fn password_file(&self) -> PathBuf {
        self.0.join("password")
    }

    pub fn password_from_environment() -> Option<SecretString> {
        std::env::var(PASSWORD_VARIABLE).ok().filter(|password| !password.is_empty()).map(Into::into)
    }

    /// The one in the environment, or else the one in the file, which is made up on first need.
    pub fn password(&self) -> Result<SecretString> {
        if let Some(password) = Self::password_from_environment() {
            return Ok(password);
        }
        let path = self.password_file();
        if !path.exists() {
            let mut random = [0; 16];
            getrandom::fill(&mut random).map_err(|error| anyhow!("no randomness for a password: {error}"))?;
            // If another process has got there first, its password is the one.
            self.temporary_file(&format!("{:032x}\n", u128::from_ne_bytes(random)))?.persist_noclobber(&path).ok();
        }
        let password = fs::read_to_string(&path).with_context(|| path.display().to_string())?;
        match password.trim() {
            "" => bail!("{} is empty; delete it to have a password made", path.display()),
            password => Ok(password.into()),
        }
    }

    pub fn announce(&self, url: &str) -> Result<Announcement> {
        let file = self.temporary_file(url)?;
        file.as_file().lock()?;
        Ok(Announcement { _locked: file.persist(self.0.join("server"))? })
    }

    pub fn announced(&self) -> Option<Url> {
        let file = fs::File::open(self.0.join("server")).ok().filter(|file| file.try_lock_shared().is_err())?;
        std::io::read_to_string(file).ok()?.parse().ok()
    }

    /// A temporary file can be read only by its owner, and keeps that mode when it is put in place.
    fn temporary_file(&self, text: &str) -> Result<tempfile::NamedTempFile> {
        fs::create_dir_all(&self.0).with_context(|| self.0.display().to_string())?;
        let mut file = tempfile::NamedTempFile::new_in(&self.0)?;
        file.write_all(text.as_bytes())?;
        Ok(file)
    }
}
