//! Noticing that files have changed.
//!
//! Only folders are watched, since editors save by renaming and builds delete what they write. The set of folders is
//! worked out again after every change, so it follows folders that come and go and links that are pointed elsewhere.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use notify::event::{EventKind, ModifyKind};
use notify::{ErrorKind, Event, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

/// One save is several events; they count as one change once this long has passed without another.
const QUIET: Duration = Duration::from_millis(15);
/// A file that is written without pause delays the report of a change no longer than this.
const MAX_DELAY: Duration = Duration::from_secs(1);
/// How far below a watched folder a change counts.
const DEPTH: usize = 2;
/// Ends a cycle of links.
const MAX_LINKS: usize = 40;

/// Watches a set of files and folders, whether or not they exist yet.
pub struct Watcher {
    backend: RecommendedWatcher,
    paths: Vec<PathBuf>,
    folders: HashSet<PathBuf>,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    interest: Mutex<Interest>,
    /// The times of the first and the last event that are not reported yet.
    pending: Mutex<Option<(Instant, Instant)>>,
    /// The known files and folders that have had an event, until they are taken.
    changed_paths: Mutex<HashSet<PathBuf>>,
    wake: Notify,
}

/// What matters, as real paths.
#[derive(Default)]
struct Interest {
    /// The files and folders that were asked for, and what is in those folders.
    targets: HashSet<PathBuf>,
    /// Where each target that is reached through a link really is.
    real_paths: HashMap<PathBuf, PathBuf>,
    /// The folders in which any new entry matters.
    listed: HashSet<PathBuf>,
    /// The folders and links on the way to a target, each link with where it leads. They matter when they come or go.
    route: HashMap<PathBuf, Option<PathBuf>>,
}

impl Watcher {
    /// A watcher of nothing yet. It fails if the system has no more watchers to give.
    pub fn new() -> io::Result<Self> {
        let shared = Arc::<Shared>::default();
        let receiver = Arc::clone(&shared);
        // Without the mask, reading a file is an event, and a reload would set off the next.
        let config = notify::Config::default().with_event_kinds(EventKindMask::CORE);
        let backend =
            RecommendedWatcher::new(move |event| receiver.receive(event), config).map_err(io::Error::other)?;
        Ok(Self { backend, paths: Vec::new(), folders: HashSet::new(), shared })
    }

    /// Replaces the set of paths. For a folder, its children and grandchildren count, except for hidden ones and
    /// `node_modules`. A change that has not been reported yet still will be.
    pub fn watch(&mut self, paths: impl IntoIterator<Item = PathBuf>) {
        self.paths = paths.into_iter().filter_map(|path| std::path::absolute(path).ok()).collect();
        self.update_folders();
    }

    /// Waits until something has changed and then been quiet for a moment. Cancelling it loses no change.
    pub async fn changed(&mut self) {
        loop {
            let due = self.shared.pending.lock().map(|(first, last)| (last + QUIET).min(first + MAX_DELAY));
            match due {
                None => self.shared.wake.notified().await,
                Some(due) if due > Instant::now() => tokio::time::sleep_until(due).await,
                Some(_) => break,
            }
        }
        *self.shared.pending.lock() = None;
        self.update_folders();
    }

    /// The watched paths, and the folders and links on the way to them, that have changed since the last call.
    pub(crate) fn take_changed_paths(&self) -> Vec<PathBuf> {
        let changed = std::mem::take(&mut *self.shared.changed_paths.lock());
        let mut paths = Vec::from_iter(changed.iter().cloned());
        // Events carry real paths, while the caller may know a file by a path that goes through links.
        for (asked, real) in &self.shared.interest.lock().real_paths {
            for path in &changed {
                if real.starts_with(path) {
                    paths.push(asked.clone());
                } else if let Ok(inside) = path.strip_prefix(real) {
                    paths.push(asked.join(inside));
                }
            }
        }
        paths
    }

    /// Watches the folders that lead to the paths as the disk now stands.
    fn update_folders(&mut self) {
        let mut registered = HashSet::new();
        // A folder may appear inside one that is not watched yet, so look again until there is nothing new.
        loop {
            let mut interest = Interest::default();
            self.paths.iter().for_each(|path| interest.add(path, DEPTH));
            let wanted = interest.folders();
            *self.shared.interest.lock() = interest;
            for folder in self.folders.difference(&wanted) {
                // The watch of a deleted folder has gone with it.
                self.backend.unwatch(folder).ok();
            }
            self.folders = wanted;
            // Known folders are watched again too: one may have been replaced by another of the same name.
            let fresh: Vec<PathBuf> = self.folders.difference(&registered).cloned().collect();
            if fresh.is_empty() {
                return;
            }
            fresh.iter().for_each(|folder| self.watch_folder(folder));
            registered.extend(fresh);
        }
    }

    fn watch_folder(&mut self, folder: &Path) {
        let Err(error) = self.backend.watch(folder, RecursiveMode::NonRecursive) else { return };
        match &error.kind {
            ErrorKind::PathNotFound => {}
            // Folders above a project are often closed to listing.
            ErrorKind::Io(cause) if cause.kind() == io::ErrorKind::PermissionDenied => {}
            _ => tracing::warn!("changes in {} will not be noticed: {error}", folder.display()),
        }
    }
}

impl Shared {
    fn receive(&self, event: notify::Result<Event>) {
        // After an error or an overflow, anything may have changed.
        if let Ok(event) = event
            && !event.need_rescan()
        {
            let interest = self.interest.lock();
            if !interest.covers(&event) {
                return;
            }
            let known = event.paths.into_iter().filter(|path| interest.route.contains_key(path));
            self.changed_paths.lock().extend(known);
        }
        let now = Instant::now();
        let mut pending = self.pending.lock();
        let first = pending.map_or(now, |(first, _)| first);
        *pending = Some((first, now));
        self.wake.notify_one();
    }
}

impl Interest {
    fn add(&mut self, path: &Path, depth: usize) {
        let real = self.follow(path, &mut 0);
        if depth > 0
            && let Ok(entries) = real.read_dir()
        {
            for child in entries.flatten().map(|entry| entry.path()).filter(|child| is_source(child)) {
                self.add(&child, depth - 1);
            }
            self.listed.insert(real.clone());
        }
        if real != path {
            self.real_paths.insert(path.to_owned(), real.clone());
        }
        self.targets.insert(real);
    }

    /// Resolves the links in `path`, which need not exist, and notes every step.
    fn follow(&mut self, path: &Path, links: &mut usize) -> PathBuf {
        let mut real = PathBuf::new();
        for part in path.components() {
            let next = path_clean::clean(real.join(part));
            real = match self.route.entry(next.clone()).or_insert_with(|| next.read_link().ok()).clone() {
                Some(target) if *links < MAX_LINKS => {
                    *links += 1;
                    self.follow(&real.join(target), links)
                }
                _ => next,
            };
        }
        real
    }

    fn folders(&self) -> HashSet<PathBuf> {
        let parents: HashSet<&Path> = self.route.keys().filter_map(|path| path.parent()).collect();
        parents.into_iter().filter(|path| path.is_dir()).map(Path::to_owned).chain(self.listed.clone()).collect()
    }

    fn covers(&self, event: &Event) -> bool {
        let in_place = matches!(event.kind, EventKind::Modify(ModifyKind::Data(_) | ModifyKind::Metadata(_)));
        event.paths.iter().any(|path| {
            self.targets.contains(path)
                || (!in_place && self.route.contains_key(path))
                || (is_source(path) && path.parent().is_some_and(|parent| self.listed.contains(parent)))
        })
    }
}

/// Leaves out dependencies, and the swap and backup files of editors.
fn is_source(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    !name.starts_with('.') && !name.ends_with('~') && name != "node_modules"
}
