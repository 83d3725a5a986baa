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

pub struct MapsFolder {
    path: PathBuf,
    /// `None` for a live host, whose names need no code page.
    reading: Option<ReadOptions>,
    listing: Listing,
    maps: Maps,
    fault: Option<Error>,
}

impl MapsFolder {
    pub fn load(path: &Path, reading: Option<ReadOptions>) -> Result<Self> {
        let listing = list(path);
        Ok(Self { path: path.to_owned(), listing, maps: load(path, reading.as_ref())?, reading, fault: None })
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
        let mut touched = false;
        // The wait is limited, so that a folder that keeps changing does not hold up the journal.
        for _ in 0..25 {
            let listing = list(&self.path);
            if listing == self.listing {
                break;
            }
            (self.listing, touched) = (listing, true);
            std::thread::sleep(QUIET);
        }
        if !touched {
            return false;
        }
        let loaded = load(&self.path, self.reading.as_ref());
        self.fault = loaded.as_ref().err().map(|error| error.clone().at("the maps as they were stay in use"));
        let Some(maps) = loaded.ok().filter(|maps| *maps != self.maps) else { return false };
        tracing::info!("the maps have changed: now using {}", maps.len());
        self.maps = maps;
        true
    }
}

fn load(folder: &Path, reading: Option<&ReadOptions>) -> Result<Maps> {
    reading.map_or_else(|| Maps::load(folder), |reading| reading.load_maps(folder))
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
