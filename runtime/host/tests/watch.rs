//! The watcher, on real files.

#![allow(clippy::unwrap_used)]

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::time::Duration;

use hookyard::watch::Watcher;
use tempfile::TempDir;
use tokio::time::timeout;

struct Scene {
    folder: TempDir,
    watcher: Watcher,
}

impl Scene {
    fn new(files: &[&str]) -> Self {
        let scene = Self { folder: tempfile::tempdir().unwrap(), watcher: Watcher::new().unwrap() };
        files.iter().for_each(|file| scene.write(file));
        scene
    }

    fn path(&self, file: &str) -> PathBuf {
        self.folder.path().join(file)
    }

    fn watch(&mut self, file: &str) {
        self.watcher.watch([self.path(file)]);
    }

    fn write(&self, file: &str) {
        fs::create_dir_all(self.path(file).parent().unwrap()).unwrap();
        fs::write(self.path(file), "text").unwrap();
    }

    async fn is_quiet(&mut self) -> bool {
        timeout(Duration::from_millis(150), self.watcher.changed()).await.is_err()
    }

    /// Waits for a change, and for any stragglers, so that the next one is known to be new.
    async fn notices(&mut self) -> bool {
        let noticed = timeout(Duration::from_secs(10), self.watcher.changed()).await.is_ok();
        while !self.is_quiet().await {}
        noticed
    }
}

#[tokio::test]
async fn saving_by_rename_is_noticed_every_time() {
    let mut scene = Scene::new(&["a.json"]);
    scene.watch("a.json");
    for _ in 0..3 {
        scene.write("a.json.tmp");
        fs::rename(scene.path("a.json.tmp"), scene.path("a.json")).unwrap();
        assert!(scene.notices().await);
    }
}

#[tokio::test]
async fn a_file_is_noticed_when_it_appears_in_folders_that_did_not_exist() {
    let mut scene = Scene::new(&[]);
    scene.watch("one/two/a.json");
    for _ in 0..2 {
        scene.write("one/two/a.json");
        assert!(scene.notices().await);
    }
}

#[tokio::test]
async fn a_folder_that_is_deleted_and_made_again_stays_watched() {
    let mut scene = Scene::new(&["dist/a.js"]);
    scene.watch("dist/a.js");
    for pause in [false, true, false] {
        fs::remove_dir_all(scene.path("dist")).unwrap();
        assert!(!pause || scene.notices().await);
        scene.write("dist/a.js");
        assert!(scene.notices().await);
        scene.write("dist/a.js");
        assert!(scene.notices().await);
    }
}

#[tokio::test]
async fn a_folder_that_is_swapped_for_another_stays_watched() {
    let mut scene = Scene::new(&["dist/lib/a.js", "next/lib/a.js"]);
    scene.watch("dist/lib/a.js");
    fs::rename(scene.path("dist"), scene.path("old")).unwrap();
    fs::rename(scene.path("next"), scene.path("dist")).unwrap();
    assert!(scene.notices().await);
    scene.write("old/lib/a.js");
    assert!(scene.is_quiet().await);
    scene.write("dist/lib/a.js");
    assert!(scene.notices().await);
}

#[tokio::test]
async fn in_a_folder_children_and_grandchildren_count() {
    let mut scene = Scene::new(&["plugins/old/deep/x.ts"]);
    scene.watch("plugins");
    for file in ["plugins/a.ts", "plugins/old/index.ts", "plugins/new/index.ts", "plugins/new/index.ts"] {
        scene.write(file);
        assert!(scene.notices().await, "{file}");
    }
    ["plugins/old/deep/x.ts", "plugins/.a.ts.swp", "plugins/node_modules/x"].iter().for_each(|file| scene.write(file));
    assert!(scene.is_quiet().await);
}

#[tokio::test]
async fn a_link_is_followed_also_after_it_is_pointed_elsewhere() {
    let mut scene = Scene::new(&["one/a.ts", "two/a.ts", "plugins/b.ts"]);
    symlink("../one/a.ts", scene.path("plugins/a.ts")).unwrap();
    symlink("loop", scene.path("plugins/loop")).unwrap();
    scene.watch("plugins");
    scene.write("one/a.ts");
    assert!(scene.notices().await);

    fs::remove_file(scene.path("plugins/a.ts")).unwrap();
    symlink(scene.path("two/a.ts"), scene.path("plugins/a.ts")).unwrap();
    assert!(scene.notices().await);
    scene.write("one/a.ts");
    assert!(scene.is_quiet().await);
    scene.write("two/a.ts");
    assert!(scene.notices().await);
}

#[tokio::test]
async fn reads_neighbours_and_paths_no_longer_watched_do_not_count() {
    let mut scene = Scene::new(&["a.json", "b.json"]);
    scene.watch("b.json");
    scene.watch("a.json");
    fs::read(scene.path("a.json")).unwrap();
    ["b.json", "c.json", "sub/a.json"].iter().for_each(|file| scene.write(file));
    assert!(scene.is_quiet().await);
}

#[tokio::test]
async fn a_change_outlasts_cancelled_waits_and_a_new_set_of_paths() {
    let mut scene = Scene::new(&["a.json"]);
    scene.watch("a.json");
    scene.write("a.json");
    scene.watch("a.json");
    let impatient = async { while timeout(Duration::from_millis(1), scene.watcher.changed()).await.is_err() {} };
    assert!(timeout(Duration::from_secs(10), impatient).await.is_ok());
}
