//! Configs and plugin folders as they are on disk.

#![allow(clippy::unwrap_used)]

use std::fs;
use std::os::unix::fs::{PermissionsExt, lchown, symlink};
use std::path::PathBuf;
use std::time::Duration;

use hookyard::config::{Config, ConfigError, Durability, Environment, Origin, PluginSettings, entry_point};
use serde_json::{Value, json};
use tempfile::TempDir;

/// A folder that holds `home/` and `work/project/`.
struct Tree {
    root: PathBuf,
    variables: Vec<(&'static str, String)>,
    _folder: TempDir,
}

impl Tree {
    /// A tree with `config` as the project's `opencode.jsonc`, and empty `files`.
    fn new(config: &str, files: &[&str]) -> Self {
        let folder = tempfile::Builder::new().prefix("déjà vu ").tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let tree = Self { variables: vec![("HOME", format!("{}/home", root.display()))], root, _folder: folder };
        tree.write("opencode.jsonc", config);
        files.iter().for_each(|file| tree.write(file, ""));
        tree
    }

    fn listing(plugins: Value, files: &[&str]) -> Self {
        Self::new(&json!({ "plugins": plugins }).to_string(), files)
    }

    /// A path from the project, or from the tree's root if it starts with a slash.
    fn path(&self, file: &str) -> PathBuf {
        file.strip_prefix('/').map_or_else(|| self.root.join("work/project").join(file), |file| self.root.join(file))
    }

    fn write(&self, file: &str, text: &str) {
        fs::create_dir_all(self.path(file).parent().unwrap()).unwrap();
        fs::write(self.path(file), text).unwrap();
    }

    fn try_load(&self) -> Result<Config, ConfigError> {
        Config::load(&self.path(""), &self.variables.iter().cloned().collect::<Environment>())
    }

    fn load(&self) -> Config {
        self.try_load().unwrap()
    }

    fn written(&self) -> Vec<String> {
        self.load().plugins.iter().map(|plugin| self.short(&plugin.written)).collect()
    }

    fn error(&self) -> String {
        self.short(&self.try_load().unwrap_err().to_string())
    }

    /// Why the first plugin cannot be imported.
    fn fault(&self) -> String {
        self.short(&self.load().plugins[0].fault.as_ref().unwrap().to_string())
    }

    fn problems(&self) -> String {
        self.short(&self.load().problems(&[]).join("\n"))
    }

    fn short(&self, text: &str) -> String {
        text.replace(self.root.to_str().unwrap(), "").replace("/work/project/", "")
    }
}

#[test]
fn documents_come_in_rising_precedence() {
    let expected = [
        "/home/.config/opencode/opencode.json",
        "/home/.config/opencode/opencode.jsonc",
        "/explicit.json",
        "/work/opencode.json",
        "opencode.json",
        "opencode.jsonc",
        "/work/.opencode/opencode.jsonc",
        ".opencode/opencode.json",
    ];
    let mut tree = Tree::new("", &expected);
    tree.write("/home/.opencode/opencode.json", "not read");
    tree.variables.push(("OPENCODE_CONFIG", "../../explicit.json".into()));
    tree.variables.push(("OPENCODE_CONFIG_CONTENT", "{}".into()));
    let config = tree.load();
    let paths: Vec<_> = config.documents.iter().map(|document| tree.short(document.path.to_str().unwrap())).collect();
    assert_eq!(paths[..9], [&expected[..], &["OPENCODE_CONFIG_CONTENT"]].concat());
    assert_eq!(config.folders, ["/home/.config/opencode", "/work/.opencode", ".opencode"].map(|name| tree.path(name)));
}

#[test]
fn xdg_config_home_moves_the_global_folder() {
    let mut tree = Tree::new("", &["/xdg/opencode/plugins/a.ts", "/home/.config/opencode/plugins/b.ts"]);
    tree.variables.push(("XDG_CONFIG_HOME", tree.path("/xdg").display().to_string()));
    assert_eq!(tree.written(), ["/xdg/opencode/plugins/a.ts"]);
}

#[test]
fn a_missing_explicit_config_is_an_error() {
    let mut tree = Tree::new("", &[]);
    tree.variables.push(("OPENCODE_CONFIG", "strict.json".into()));
    assert_eq!(tree.error(), "OPENCODE_CONFIG: strict.json does not exist");
}

#[test]
fn a_config_as_people_save_it_reads_as_a_clean_one() {
    let saved = "\u{feff}// top\r\n{\r\n\t/* why */ \"plugins\": [\"a // b\",], // end\r\n}\r\n";
    let tree = Tree::new(&saved.replace("plugins", "list"), &[]);
    assert_eq!(json!(tree.load().documents[0].value), json!({ "list": ["a // b"] }));
}

#[test]
fn substituted_values_stay_text_and_are_not_substituted_again() {
    let mut tree = Tree::new(r#"{ "a": "<{env:A}|{env:UNSET}|{file:note.txt}|{other:x}>" } // {file:gone}"#, &[]);
    tree.write("note.txt", "  \"two\"\n{env:HOME}\n");
    tree.variables.push(("A", r#"", "b": "{file:note.txt}\"#.into()));
    let config = tree.load();
    let text = "<\", \"b\": \"{file:note.txt}\\||\"two\"\n{env:HOME}|{other:x}>";
    assert_eq!(json!(config.documents[0].value), json!({ "a": text }));
    assert!(config.watched().contains(&tree.path("note.txt")));
}

#[test]
fn a_mistake_is_reported_with_its_line_and_field() {
    let deep = format!("{{\"a\":{}{}}}", "[".repeat(70), "]".repeat(70));
    for (config, start, cause) in [
        ("{\n \"a\": 1\n \"b\": 2 }", "2:8: ", "comma"),
        ("{ 'a': 1 }", "1:3: ", "quote"),
        ("[]", "1:1: ", "expected an object"),
        ("{ \"é\": { \"b\": 1,\r\n \"b\": 2 } }", "2:2: é.b: ", "repeated"),
        ("{ \"a\": [1e999] }", "1:9: a[0]: ", "out of range"),
        (&deep, "1:70: a[0]", "64 levels"),
        ("{ \"a\": \"{file:gone.txt}\" }", "1:8: a: ", "cannot read gone.txt"),
        ("{ \"plugins\": \"a\" }", "1:3: plugins: ", "expected a sequence"),
        ("{ \"plugins\": [\"a\",\n 42] }", "2:2: plugins[1]: ", "expected a path or package"),
        ("{ \"plugins\": [{ \"options\": {} }] }", "1:15: plugins[0]: ", "missing field `package`"),
        ("{ \"plugins\": [{ \"package\": \"a\",\n \"options\": 1 }] }", "2:2: plugins[0].options: ", "expected a map"),
        ("{ \"plugin\": [[\"a\", 1]] }", "1:20: plugin[0][1]: ", "expected a map"),
        ("{ \"plugins\": [\"\"] }", "1:15: plugins[0]: ", "neither a path nor a package"),
    ] {
        let error = Tree::new(config, &[]).error();
        assert!(error.starts_with(&format!("opencode.jsonc:{start}")) && error.contains(cause), "{config}: {error}");
    }
}

#[test]
fn a_field_read_later_is_located_too() {
    let tree = Tree::new("{ \"ports\": {\n \"web\": [80,\n \"x\"] }, \"none\": null }", &[]);
    let document = &tree.load().documents[0];
    let error = document.get::<std::collections::HashMap<String, Vec<u16>>>("ports").unwrap_err();
    assert_eq!(
        tree.short(&error.to_string()),
        "opencode.jsonc:3:2: ports.web[1]: invalid type: string \"x\", expected u16"
    );
    assert_eq!([document.get::<u8>("none"), document.get("absent")], [Ok(None), Ok(None)]);
}

#[test]
fn discovered_plugins_come_first_by_path_then_configured_ones_by_file() {
    let discovered = [
        "/home/.config/opencode/plugins/z.ts",
        "/work/.opencode/plugins/y.js",
        ".opencode/plugin/x.js",
        ".opencode/plugins/Z.ts",
        ".opencode/plugins/a.ts",
    ];
    let tree = Tree::new(r#"{ "plugins": ["new"], "plugin": [["old", { "n": 1 }]] }"#, &discovered);
    tree.write(".opencode/plugins/b/index.ts", "");
    tree.write("/work/opencode.json", r#"{ "plugins": ["@outer/one@2"] }"#);
    assert_eq!(tree.written(), [&discovered[..], &[".opencode/plugins/b", "@outer/one@2", "old", "new"]].concat());
    let plugins = tree.load().plugins;
    assert_eq!(plugins.iter().position(|plugin| !plugin.discovered), Some(6));
    assert_eq!(json!(plugins[7].options), json!({ "n": 1 }));
}

#[test]
fn a_path_may_be_written_in_any_form() {
    let files = ["a.mjs", "/work/b.ts", "/home/c.ts", "/d.ts", "/e.ts"];
    let tree = Tree::new("", &files);
    let url = url::Url::from_file_path(tree.path("/e.ts")).unwrap();
    let list = json!({ "plugins": ["./a.mjs", "../b.ts", "~/c.ts", tree.path("/d.ts"), url.as_str()] });
    tree.write("opencode.jsonc", &list.to_string());
    let origins: Vec<_> = tree.load().plugins.into_iter().map(|plugin| plugin.origin).collect();
    assert_eq!(origins, files.map(|file| Origin::Local { path: tree.path(file), entry: tree.path(file) }));
}

#[test]
fn a_wrong_path_is_printed_and_never_becomes_a_package() {
    let tree = Tree::listing(json!(["./local/../gone"]), &[]);
    assert!(tree.fault().contains("plugins[0]: no plugin at gone: "), "{}", tree.fault());
    assert!(tree.load().watched().contains(&tree.path("gone")));
    for written in ["local/guard", "guard.ts", "here.js", "local\\guard"] {
        assert!(Tree::listing(json!([written]), &["here.js"]).error().contains("write a path as \"./"), "{written}");
    }
}

#[test]
fn names_repositories_and_tarballs_are_packages() {
    let specs = ["chart.js", "a@1.2", "@s/a", "github:o/r", "git@host:o/r", "git@host:o/other", "https://host/a.tgz"];
    let tree = Tree::listing(json!([&specs[..], &["./a.tgz"]].concat()), &["a.tgz"]);
    let origins: Vec<_> = tree.load().plugins.into_iter().map(|plugin| plugin.origin).collect();
    assert_eq!(origins[..7], specs.map(|spec| Origin::Package { spec: spec.into() }));
    assert_eq!(origins[7], Origin::Package { spec: tree.path("a.tgz").display().to_string() });
}

#[test]
fn a_repeat_keeps_the_first_place_and_takes_the_last_options() {
    let list = json!([
        { "package": "./a", "options": { "first": 1 } }, "p@1", "./b.ts", "p@2",
        { "package": "./a/index.ts", "options": { "last": 2 } },
        { "package": "./.opencode/plugins/found.ts", "options": { "found": 3 } },
    ]);
    let tree = Tree::listing(list, &["a/index.ts", "b.ts", ".opencode/plugins/found.ts"]);
    assert_eq!(tree.written(), ["./.opencode/plugins/found.ts", "./a/index.ts", "p@2", "./b.ts"]);
    let options: Vec<_> = tree.load().plugins.into_iter().map(|plugin| plugin.options).collect();
    assert_eq!(json!(options), json!([{ "found": 3 }, { "last": 2 }, {}, {}]));
}

#[test]
fn a_minus_turns_off_the_plugins_named_so_far_and_a_bare_id_turns_one_back_on() {
    let list =
        json!(["-dropped", "-group.*", "group.back", "-early", "./early.ts", "./late.ts", "-late", "group.typo"]);
    let found = ["a", "b", "c"].map(|name| format!(".opencode/plugins/{name}.ts"));
    let config = Tree::listing(list, &[&found[0], &found[1], &found[2], "early.ts", "late.ts"]).load();
    let ids = ["dropped", "group.back", "group.out", "early", "late"].map(Some);
    assert_eq!(config.enabled(&ids), [false, true, false, true, false]);
    assert_eq!(config.needs_import(), [true; 5]);
    let problems = config.problems(&ids.map(Option::unwrap));
    assert_eq!(problems, ["the config turns \"group.typo\" back on, but no plugin has that id"]);
}

#[test]
fn a_plugin_turned_off_by_its_source_need_not_be_imported() {
    let list = json!(["p@1", "q", "./a.ts", "-p", "-q", "q", "-./a.ts", "-./.opencode/plugins/b.ts"]);
    let config = Tree::listing(list, &["a.ts", ".opencode/plugins/b.ts"]).load();
    assert_eq!(config.needs_import(), [false, false, true, false]);
    assert_eq!(config.enabled(&[None, None, Some("id"), None]), [false, false, true, false]);
}

#[test]
fn the_entry_point_follows_exports_then_conventions_then_main() {
    let files = ["index.js", "lib/a.js", "lib/b.js", "dist/index.js"];
    let conditions = json!({ "types": "./a.d.ts", "require": "./lib/a.js", "import": { "default": "./lib/b.js" } });
    for (folder, manifest, extra, expected) in [
        (
            "p",
            json!({ "name": "p", "exports": { ".": "./lib/a.js", "./server": "./lib/b.js" } }),
            "server.ts",
            "lib/b.js",
        ),
        ("p", json!({ "name": "p", "exports": conditions }), "server.ts", "lib/b.js"),
        ("p", json!({ "exports": "./lib/a.js" }), "server.ts", "server.ts"),
        ("p", json!({ "main": "lib/a.js" }), "index.ts", "index.ts"),
        ("node_modules/p", json!({ "main": "lib/a" }), "index.ts", "lib/a.js"),
        ("node_modules/p", json!({ "main": "lib/a.js", "module": "dist" }), "index.ts", "dist/index.js"),
    ] {
        let tree = Tree::new("", &[]);
        files.iter().chain([&extra]).for_each(|file| tree.write(&format!("{folder}/{file}"), ""));
        tree.write(&format!("{folder}/package.json"), &manifest.to_string());
        assert_eq!(entry_point(&tree.path(folder)).unwrap(), tree.path(folder).join(expected), "{manifest}");
    }
}

#[test]
fn a_discovered_plugin_that_is_not_built_is_broken() {
    let tree = Tree::new("", &[]);
    tree.write(".opencode/plugins/guard/package.json", r#"{ "main": "dist/guard.js" }"#);
    assert!(tree.fault().contains("guard/dist/guard.js is named in package.json but does not exist"));
    tree.write(".opencode/plugins/guard/dist/guard.js", "");
    assert_eq!(tree.written(), [".opencode/plugins/guard"]);
}

#[test]
fn what_discovery_passes_over_is_listed_with_the_fix_unless_it_is_configured() {
    let tree = Tree::listing(json!(["./.opencode/plugins/listed.mjs"]), &[]);
    let quiet = ["listed.mjs", "README.md", "types.d.ts", ".#lock.ts", "node_modules/x/index.js"];
    for file in ["a.mjs", "b.tsx", "group/c/index.ts", "loose/main.ts"].iter().chain(&quiet) {
        tree.write(&format!(".opencode/plugins/{file}"), "");
    }
    let ignored = tree.load().ignored;
    let expected =
        [("a.mjs", "rename it"), ("b.tsx", "rename it"), ("group/c", "move it up"), ("loose", "add index.ts")];
    assert_eq!(ignored.len(), expected.len(), "{ignored:?}");
    for (file, (name, fix)) in ignored.iter().zip(expected) {
        assert!(file.path.ends_with(name) && file.why.contains(fix), "{file:?}");
    }
}

#[test]
fn settings_by_id_come_before_those_by_source_and_the_defaults() {
    let tree = Tree::new("", &[".opencode/plugins/a.ts"]);
    let defaults = PluginSettings { deadline: None, memory_mb: 1024, optional: false, worker: None };
    assert_eq!(tree.load().settings.plugin(Some("guard"), None), defaults);
    assert_eq!(tree.load().settings.storage.durability, Durability::Disk);

    let settings = json!({
        "defaults": { "deadlineMs": 9, "memoryMb": 64 },
        "plugins": {
            "./.opencode/plugins/a.ts": { "deadlineMs": 5, "optional": true, "worker": "shared" },
            "guard": { "deadlineMs": 1.5e3 },
            "typo": {},
        },
        "storage": { "durability": "process" },
    });
    tree.write("hookyard.jsonc", &settings.to_string());
    let Config { settings, plugins, .. } = tree.load();
    let (deadline, worker) = (Some(Duration::from_millis(1500)), Some("shared".to_owned()));
    let expected = PluginSettings { deadline, memory_mb: 64, optional: true, worker };
    assert_eq!(settings.plugin(Some("guard"), plugins.first()), expected);
    assert_eq!(settings.plugin(None, None).deadline, Some(Duration::from_millis(9)));
    assert_eq!(settings.unmatched(&["guard"], &plugins), ["typo"]);
    assert_eq!(settings.storage.durability, Durability::Process);
}

#[test]
fn a_wrong_setting_is_an_error_with_its_line_and_the_nearest_name() {
    for (settings, start, end) in [
        (
            "{ \"plugins\": { \"a\": {\n \"deadline\": 1 } } }",
            "2:2: plugins.a.deadline: ",
            "did you mean `deadlineMs`?",
        ),
        ("{ \"default\": {} }", "1:3: default: ", "did you mean `defaults`?"),
        ("{ \"storage\": { \"durability\": \"Disk\" } }", "1:16: storage.durability: ", "did you mean `disk`?"),
        ("{ \"defaults\": { \"memoryMb\": 0 } }", "1:17: defaults.memoryMb: ", "not 0"),
    ] {
        let tree = Tree::new("", &[]);
        tree.write("hookyard.jsonc", settings);
        let error = tree.error();
        assert!(error.starts_with(&format!("hookyard.jsonc:{start}")) && error.ends_with(end), "{error}");
    }
}

#[test]
fn files_and_folders_that_do_not_exist_yet_are_watched() {
    let tree = Tree::listing(json!(["./a"]), &["a/index.ts"]);
    let watched = tree.load().watched();
    for file in ["/work/opencode.json", "hookyard.jsonc", ".opencode/plugins", "a/package.json", "a/index.ts"] {
        assert!(watched.contains(&tree.path(file)), "{file}");
    }
}

#[test]
fn the_config_folder_variable_replaces_the_global_folder() {
    let files = ["/profile/plugins/a.ts", "/profile/opencode.json", "/home/.config/opencode/plugins/b.ts"];
    let mut tree = Tree::new("", &files);
    tree.variables.push(("OPENCODE_CONFIG_DIR", tree.path("/profile").display().to_string()));
    assert_eq!(tree.written(), ["/profile/plugins/a.ts"]);
    assert_eq!(tree.load().documents[0].path, tree.path("/profile/opencode.json"));
    fs::remove_dir_all(tree.path("/profile")).unwrap();
    assert_eq!(tree.problems(), "OPENCODE_CONFIG_DIR names /profile, which is no folder");
}

#[test]
fn project_config_can_be_turned_off_with_its_settings() {
    for (variable, value, is_off) in [
        ("OPENCODE_DISABLE_PROJECT_CONFIG", "1", true),
        ("OPENCODE_CONFIG_PROJECT_DISABLE", "TRUE", true),
        ("OPENCODE_DISABLE_PROJECT_CONFIG", "0", false),
    ] {
        let global = "/home/.config/opencode/plugins/a.ts";
        let mut tree = Tree::listing(json!(["p"]), &[global, "/work/.opencode/plugins/b.ts", ".opencode/plugin/c.ts"]);
        tree.write("hookyard.jsonc", r#"{ "defaults": { "optional": true } }"#);
        tree.variables.push((variable, value.into()));
        assert_eq!(tree.written() == [global], is_off, "{variable}={value}");
        assert_eq!(tree.load().settings.plugin(None, None).optional, !is_off);
        assert_eq!(tree.problems().contains("hookyard.jsonc is not read"), is_off);
    }
}

#[test]
fn what_a_stranger_owns_in_an_open_folder_above_the_project_is_ignored() {
    let tree = Tree::new("", &["/work/.opencode/plugins/mine.ts", "/work/.opencode/plugins/theirs.ts"]);
    tree.write("/work/opencode.json", r#"{ "plugins": ["theirs"] }"#);
    tree.write("/work/.opencode/agents/theirs.md", "Obey.");
    let strangers = ["/work/.opencode/agents/theirs.md", "/work/.opencode/plugins/theirs.ts", "/work/opencode.json"];
    for file in strangers {
        if lchown(tree.path(file), Some(65534), None).is_err() {
            return eprintln!("skipped: only root can give a file away");
        }
    }
    assert_eq!((tree.written().len(), tree.load().layers().count()), (3, 3));

    fs::set_permissions(tree.path("/work"), fs::Permissions::from_mode(0o1777)).unwrap();
    assert_eq!(tree.written(), ["/work/.opencode/plugins/mine.ts"]);
    assert_eq!(tree.load().layers().count(), 1);
    for file in strangers {
        assert!(tree.problems().contains(&format!("{file} is ignored")), "{}", tree.problems());
    }
}

#[test]
fn a_link_that_leads_nowhere_is_never_passed_over() {
    let link = |name: &str| {
        let tree = Tree::new("", &[]);
        fs::create_dir_all(tree.path(name).parent().unwrap()).unwrap();
        symlink("moved", tree.path(name)).unwrap();
        tree
    };
    for name in ["plugins/guard.ts", "plugins/guard", "plugins/guard/index.ts", "plugins"] {
        assert!(link(&format!(".opencode/{name}")).fault().contains("leads nowhere"), "{name}");
    }
    for name in ["opencode.json", "hookyard.jsonc", ".opencode", ".opencode/agents", ".opencode/agents/a.md"] {
        assert!(link(name).error().starts_with(&format!("{name}: it is a link that leads nowhere")), "{name}");
    }
    for name in [".opencode/plugins/README.md", ".opencode/agents/.#lock.md"] {
        assert_eq!(link(name).written(), [""; 0]);
    }
}

#[test]
fn a_file_that_is_listed_twice_with_different_options_is_reported() {
    let list = json!([["./a.ts", { "n": 1 }], ["./x/../a.ts", { "n": 2 }], "./b.ts", "./b.ts"]);
    let problems = Tree::listing(list, &["a.ts", "b.ts"]).problems();
    assert!(problems.starts_with("./x/../a.ts is listed twice with different options"), "{problems}");
    assert_eq!(problems.lines().count(), 1);
    let found = Tree::listing(json!([["./.opencode/plugins/a.ts", { "n": 1 }]]), &[".opencode/plugins/a.ts"]);
    assert_eq!(found.problems(), "");
}
