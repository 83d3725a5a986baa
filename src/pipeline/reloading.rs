//! Notices that the maps have changed.

use std::ffi::OsString;
use std::fs::DirEntry;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use hashbrown::HashSet;

use crate::error::{Error, Result};
use crate::schema::Maps;
use crate::source::ReadOptions;

/// An editor saves in steps, and between them a map can be empty or absent.
const QUIET: Duration = Duration::from_millis(200);

type Listing = HashSet<(OsString, u64, Option<SystemTime>)>;

/// How a folder is read.
#[derive(Clone)]
pub enum Load {
    /// The names in outfiles need the right code page.
    ForFiles(ReadOptions),
    ForHost,
    /// Its maps override those of a library, so it may have none.
    AsOverrides,
}

pub struct MapsFolder {
    path: Option<PathBuf>,
    load: Load,
    listing: Listing,
    maps: Maps,
    fault: Option<Error>,
}

impl MapsFolder {
    /// With no path, it stays empty.
    pub fn load(path: Option<&Path>, load: Load) -> Result<Self> {
        let listing = path.map(list).unwrap_or_default();
        let maps = path.map(|path| load.maps(path)).transpose()?.unwrap_or_default();
        Ok(Self { path: path.map(Path::to_owned), listing, maps, load, fault: None })
    }

    /// The last maps that could be loaded.
    pub fn current(&self) -> &Maps {
        &self.maps
    }

    /// Why the maps that are in the folder now cannot be loaded.
    pub fn fault(&self) -> Option<&Error> {
        self.fault.as_ref()
    }

    /// Returns whether the current maps have changed. It blocks while the folder changes.
    pub fn refresh(&mut self) -> bool {
        let (Some(path), mut touched) = (&self.path, false) else { return false };
        // The wait is limited, so that a folder that keeps changing does not hold up the journal.
        for _ in 0..25 {
            let listing = list(path);
            if listing == self.listing {
                break;
            }
            (self.listing, touched) = (listing, true);
            std::thread::sleep(QUIET);
        }
        if !touched {
            return false;
        }
        let loaded = self.load.maps(path);
        self.fault = loaded.as_ref().err().map(|error| error.clone().at("the maps as they were stay in use"));
        let Some(maps) = loaded.ok().filter(|maps| *maps != self.maps) else { return false };
        tracing::info!("the maps have changed: now using {}", maps.len());
        self.maps = maps;
        true
    }
}

impl Load {
    fn maps(&self, folder: &Path) -> Result<Maps> {
        match self {
            Self::ForFiles(reading) => reading.load_maps(folder),
            Self::ForHost => Maps::load(folder),
            Self::AsOverrides => Maps::load_any(folder),
        }
    }
}

/// Comes before every run, and there can be thousands of maps.
fn list(folder: &Path) -> Listing {
    let describe = |item: DirEntry| {
        let name = item.file_name();
        Path::new(&name).extension().filter(|ending| ending.eq_ignore_ascii_case("toml"))?;
        let file = if item.file_type().ok()?.is_symlink() { item.path().metadata() } else { item.metadata() }.ok()?;
        Some((name, file.len(), file.modified().ok()))
    };
    std::fs::read_dir(folder).into_iter().flatten().flatten().filter_map(describe).collect()
}
