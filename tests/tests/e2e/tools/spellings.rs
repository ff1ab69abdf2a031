//! The shell check reads the ordinary ways of spelling a command or a path.

use hookyard::permission::Effect;
use serde_json::json;

use super::Project;

impl Project {
    /// Those of the lines that are refused for lack of permission, and the others.
    async fn refused_and_run<'a>(&self, lines: &[&'a str]) -> (Vec<&'a str>, Vec<&'a str>) {
        let (mut refused, mut run) = (Vec::new(), Vec::new());
        for line in lines {
            let outcome = self.call("shell", json!({ "command": line })).await;
            assert!(outcome.starts_with("error: permission") || !outcome.starts_with("error: "), "{line}: {outcome}");
            if outcome.starts_with("error: ") { refused.push(*line) } else { run.push(*line) }
        }
        (refused, run)
    }

    async fn assert_refuses(&self, lines: &[&str]) {
        assert_eq!(self.refused_and_run(lines).await.1, [""; 0], "these ran");
    }

    async fn assert_runs(&self, lines: &[&str]) {
        assert_eq!(self.refused_and_run(lines).await.0, [""; 0], "these were refused");
    }
}

#[tokio::test]
async fn a_rule_on_a_command_applies_through_wrappers_and_program_paths() {
    let project = Project::new(&[("x", "kept")]).await;
    project.rule("shell", "rm *", Effect::Deny).await;
    let wrapped = [
        "/bin/rm x",
        "env A=1 rm x",
        "/usr/bin/env -i -u A -- /bin/rm x",
        "env -S 'rm x'",
        "nohup nice -n 5 stdbuf -oL rm x",
        "timeout -s KILL 5 rm x",
        "timeout --signal=KILL -k1 5s rm x",
        "sudo -u root rm x",
        "time -p rm x",
        "command -p rm x",
        "exec -a name rm x",
        "flock lock -c 'rm x'",
        "echo x | xargs rm",
        "echo x | xargs -n1 -I {} rm {}",
        "find . -name x -exec rm {} \\;",
        "find . -name x -exec true \\; -execdir rm {} +",
        "eval 'true; rm x'",
        "trap 'rm x' EXIT",
        "sh -c 'rm x'",
        "bash -o pipefail -ec \"ls && sh -c 'env rm x'\"",
        "bash <<'E'\nrm x\nE",
        "bash <<< 'rm x'",
    ];
    project.assert_refuses(&wrapped).await;
    assert_eq!(project.text("x"), "kept");
    project.assert_runs(&["echo rm x", "command -v rm", "env A=1 true", "sh -c 'echo rm x'", "xargs echo rm"]).await;
}

#[tokio::test]
async fn allowing_a_program_by_its_path_is_enough_and_allowing_a_name_does_not_cover_a_path() {
    let project = Project::new(&[]).await;
    project.rule("shell", "*", Effect::Ask).await;
    project.rule("shell", "/bin/echo *", Effect::Allow).await;
    project.rule("shell", "ls *", Effect::Allow).await;
    project.assert_runs(&["/bin/echo a"]).await;
    project.assert_refuses(&["./ls"]).await;
}

#[tokio::test]
async fn paths_are_found_after_cd_in_values_and_before_they_exist() {
    let project = Project::new(&[(".env", "A=1"), ("api/.env.local", "A=2"), ("x", "")]).await;
    let asking = [
        "cd api && cat .env.local",
        "cd api; cat <.env.local",
        "cd api && cat ../../outside/secret",
        "pushd api && popd && cat .env",
        "cd api && cd - && cat .env",
        "(cd api); cat .env",
        "cd api & cat .env",
        "cd missing; cat .env",
        "false && cd api; cat .env",
        "if false; then cd api; else cat .env; fi",
        "cd api && ls 2>&1 | cat .env.local",
        "eval cd api; cat .env.local",
        "env -C api cat .env.local",
        "sh -c 'cd api && cat .env.local'",
        "cat api/.en*",
        "cat {x,.env}",
        "dd if=.env",
        "dd if=x of=../outside/new",
        "unknown config=@.env",
        "cp x api/.env",
        "tee api/.env",
        "unknown --out api/.env",
        "mkdir -p ../outside/a/b/c",
        "cp x $HOME/x",
    ];
    project.assert_refuses(&asking).await;
    let harmless = [
        "cd api && ls",
        "cd api && cat ../x",
        "mkdir -p build && cd build && ls ..",
        "(cd api && ls ..); ls",
        "find . -name '.env*'",
        "echo prefix=/usr",
        "env HOME=/tmp true",
        "sed -i '/a/d' x",
        "unknown /api/users process.env",
    ];
    project.assert_runs(&harmless).await;
}

#[tokio::test]
async fn a_command_needs_permission_to_change_what_is_protected_and_none_to_read_it() {
    let project = Project::new(&[("rules/all/guard.ts", "kept"), ("policy.json", "{}"), ("other/new.json", "")]).await;
    project.ctx.config().protect(vec!["rules/all".into(), "policy.json".into(), "new.json".into()]);
    let changing = [
        "rm rules/all/guard.ts",
        "rm -rf rules",
        "rm -rf *",
        "rm *.json",
        "cd rules/all && rm guard.ts",
        "mv rules elsewhere",
        "echo >policy.json",
        "echo | tee -a other/../policy.json",
        "cp other/new.json .",
        "cp -t . other/*",
        "cp -r other/. .",
        "ln -s rules/all short",
        "sed -i.bak s/a/b/ policy.json",
        "dd of=policy.json",
        "sort -o policy.json other/new.json",
        "chmod -R 0 .",
        "find . -type f -delete",
        "find . -name '*.ts' -exec rm {} +",
        "find rules | xargs rm",
        "git -C rules rm -r all",
        "git clean -fd",
        "unknown --write policy.json",
    ];
    project.assert_refuses(&changing).await;
    assert_eq!(project.text("rules/all/guard.ts"), "kept");
    let harmless = [
        "ls . rules",
        "cat policy.json rules/all/* >copy.txt",
        "cd rules/all && ls >&2",
        "grep -r x .",
        "sed -n 1p policy.json",
        "git status . && git diff policy.json && git add .",
        "cp policy.json backup",
        "cp rules/all/guard.ts .",
        "mv backup other",
        "find . -name '*.tmp' -delete",
        "find . -type f -exec grep x {} +",
        "find . -type f | xargs wc -l",
        "rm *.txt",
        "unknown .",
    ];
    project.assert_runs(&harmless).await;
}
