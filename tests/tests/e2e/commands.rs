//! `fire`, `check`, `status`, `plugin` and `serve`, as a user runs them.

use serde_json::json;

use crate::project::{Project, answer, assert_contains, is_alive, until};

const FIRE: [&str; 2] = ["fire", "tool.execute.before"];

async fn example() -> Project {
    let project = Project::new().await;
    project.copy("plugins/examples/project", ".");
    project
}

#[tokio::test]
async fn fire_prints_the_edited_event_or_the_refusal() {
    let project = example().await;
    let edited = project.run(&["fire", "shell.create.before", "--event", "events/install.json", "--trace"], "").await;
    assert_eq!(edited.code, 0, "{edited:#?}");
    assert_eq!(
        (&edited.json()["data"]["command"], &edited.json()["data"]["timeout"]),
        (&json!("bun install"), &json!(60_000))
    );
    assert_contains(edited.stderr, r#"command: "npm install" -> "bun install""#);

    let refused = project.run(&FIRE, project.read("events/read-env.json")).await;
    assert_eq!(
        (refused.code, &refused.json()["error"]["type"], &refused.json()["error"]["plugin"]),
        (1, &json!("rejected"), &json!("no-secrets"))
    );
    let as_windows_saves_it =
        project.run(&FIRE, "\u{feff}{\r\n\"tool\": \"read\", \"input\": { \"path\": \"a\\ud83d\" } }\r\n").await;
    assert_eq!(as_windows_saves_it.json()["data"]["input"]["path"], "a\u{fffd}");
}

#[tokio::test]
async fn wrong_input_exits_2_and_a_failed_plugin_3_with_the_cause() {
    let project = Project::new().await;
    let event = r#"{ "tool": "read", "input": {} }"#;
    let expect = async |arguments: &[&str], input: &str, code: i32, cause: &str| {
        let ran = project.run(arguments, input).await;
        assert_eq!(ran.code, code, "{ran:#?}");
        assert_contains(ran.stderr + &ran.stdout, cause);
    };
    expect(&["fire", "tool.execute.befor"], event, 2, "the nearest is \"tool.execute.before\"").await;
    expect(
        &FIRE,
        "{\n \"tool\": 5, \"input\": {} }",
        2,
        "tool: invalid type: integer `5`, expected a string at line 2",
    )
    .await;
    expect(&FIRE, "", 2, "standard input: it is empty").await;
    expect(&["fire", "tool.execute.before", "--event", "absent.json"], "", 2, "absent.json: No such file").await;
    expect(&["status"], "", 2, "no server is running").await;
    expect(&["check", "--dir", "absent"], "", 2, "absent: No such file").await;

    project.plugin("dies", r#"await ctx.tool.hook("execute.before", () => process.exit(9))"#);
    expect(&FIRE, event, 3, "exit status: 9").await;
    project.plugin("dies", "\nconst = 1");
    expect(&FIRE, event, 3, "dies.ts:3:").await;
    expect(&["serve", "--port", "0"], "", 3, "dies.ts:3:").await;
    project.write("opencode.jsonc", "{\n  \"plugins\": [\"./absent\"],\n}");
    expect(&FIRE, event, 2, "opencode.jsonc:2:").await;
}

#[tokio::test]
async fn a_project_in_a_folder_with_spaces_and_accents_runs_from_anywhere() {
    let project = Project::new().await;
    let guard = r#"import { Plugin } from "@opencode/plugin"
        export default Plugin.define({ id: "g", setup: (ctx) => ctx.tool.hook("execute.before", (call) => void (call.input = [process.cwd(), process.env.SECRET ?? null])) })"#;
    project.write("mon café (1)/.opencode/plugins/g.ts", format!("\u{feff}{}", guard.replace('\n', "\r\n")));
    project.write("mon café (1)/.env", "SECRET=1").write("mon café (1)/bunfig.toml", "preload = ['./absent.ts']");
    let ran = project
        .run(&["fire", "tool.execute.before", "--dir", "mon café (1)"], r#"{ "tool": "read", "input": {} }"#)
        .await;
    assert_eq!(ran.json()["data"]["input"], json!([project.dir.join("mon café (1)"), null]));
}

#[tokio::test]
async fn the_server_answers_each_outcome_with_its_status() {
    let project = example().await;
    project.write("hookyard.jsonc", r#"{ "plugins": { "faulty": { "deadlineMs": 2000 } } }"#).plugin("faulty", r#"
        await ctx.shell.hook("create.before", ({ command }) => ({ errored() { throw 1 }, late: () => new Promise(() => {}), crashed: () => process.exit(1) })[command]?.())"#);
    let server = project.serve().await;
    let shell = async |command: &str| server.post("/api/hook/shell.create.before", json!({ "command": command })).await;
    assert_eq!(shell("npm test").await.1["data"]["command"], "bun test");
    for (outcome, status) in [("errored", 502), ("late", 504), ("crashed", 502)] {
        let (seen, body) = shell(outcome).await;
        assert_eq!(
            (seen, &body["error"]["type"], &body["error"]["plugin"]),
            (status, &json!(outcome), &json!("faulty"))
        );
    }
    let (status, body) =
        server.post("/api/hook/tool.execute.before", json!({ "tool": "read", "input": { "path": ".env" } })).await;
    assert_eq!((status, &body["error"]["plugin"]), (403, &json!("no-secrets")));
    assert_eq!(server.post("/api/hook/shell.create.before", json!({ "command": 1 })).await.0, 400);
    assert_eq!(server.post("/api/hook/absent", json!({})).await.0, 404);

    assert!(server.get("/api/tool").await.1["data"].as_array().unwrap().iter().any(|tool| tool["id"] == "calls_seen"));
    assert_eq!(
        server.post("/api/tool/calls_seen", json!({ "input": { "tool": "absent" } })).await.1["data"]["output"],
        0
    );
    assert_eq!(server.post("/api/tool/calls_seen", json!({ "input": {} })).await.0, 400);
    assert_eq!(server.post("/api/tool/absent", json!({ "input": {} })).await.0, 404);
}

#[tokio::test]
async fn an_event_of_32_mb_crosses_a_worker_and_one_past_the_limits_is_refused() {
    let project = Project::new().await;
    let server = project
        .plugin(
            "measure",
            r#"await ctx.tool.hook("execute.before", (call) => void (call.tool = String(call.input.length)))"#,
        )
        .serve()
        .await;
    let send = async |input: String| {
        answer(
            server.request("POST", "/api/hook/tool.execute.before").body(format!(r#"{{"tool":"t","input":{input}}}"#)),
        )
        .await
    };
    assert_eq!(send(format!("\"{}\"", "é".repeat(16 << 20))).await.1["data"]["tool"], (16 << 20).to_string());
    assert_eq!(send("[".repeat(120) + &"]".repeat(120)).await.0, 200);
    assert_eq!(send("[".repeat(50_000)).await.0, 400);
    assert_eq!(send("[".repeat(100_000)).await.0, 413);

    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    let mut socket = tokio::net::TcpStream::connect(server.url.trim_start_matches("http://")).await.unwrap();
    let head = "POST /api/hook/tool.execute.before HTTP/1.1\r\nHost: h\r\nAuthorization: Basic b3BlbmNvZGU6dGVzdA==\r\nContent-Length: 99999999\r\n\r\n";
    socket.write_all(head.as_bytes()).await.unwrap();
    let mut status = [0; 12];
    socket.read_exact(&mut status).await.unwrap();
    assert_eq!(&status, b"HTTP/1.1 413");
}

#[tokio::test]
async fn without_a_password_in_the_environment_one_is_kept_for_the_user_alone() {
    let project = Project::new().await;
    let without = |arguments: &[&str]| {
        let mut command = project.command(arguments);
        command.env_remove("OPENCODE_SERVER_PASSWORD");
        command
    };
    let server = project.serve_with(without(&["serve", "--port", "0"])).await;
    let file = server.log().split(" is in ").nth(1).unwrap().lines().next().unwrap().to_owned();
    assert_eq!(std::os::unix::fs::PermissionsExt::mode(&std::fs::metadata(&file).unwrap().permissions()) & 0o077, 0);
    let password = std::fs::read_to_string(file).unwrap();
    assert!(!server.log().contains(password.trim()));

    let get = |path: &str| server.http.get(format!("{}{path}", server.url));
    assert_eq!(answer(get("/api/plugin").basic_auth("opencode", Some(password.trim()))).await.0, 200);
    for (path, status) in [("/healthz", 200), ("/readyz", 200), ("/api/plugin", 401), ("/api/absent", 401)] {
        assert_eq!(answer(get(path)).await.0, status, "{path}");
    }
    assert_eq!(server.get("/api/plugin").await.0, 401);
    assert!(without(&["status"]).output().await.unwrap().status.success());
}

#[tokio::test]
async fn status_explains_a_crash_and_plugin_stops_and_starts() {
    let project = Project::new().await;
    project.plugin(
        "guard",
        r#"await ctx.tool.hook("execute.before", (call) => {
        if (call.tool === "write") throw new Error("no writes")
        console.log("about to fall"); setTimeout(() => { throw new Error("fell over") }, 50) })"#,
    );
    let server = project.serve().await;
    let send =
        async |tool: &str| server.post("/api/hook/tool.execute.before", json!({ "tool": tool, "input": {} })).await.0;
    assert_eq!(send("read").await, 200);
    until("it is restarted", async || server.status("guard").await["restarts"] == 1).await;
    assert_eq!(send("write").await, 403);

    let guard = project.run(&["status", "--json"], "").await.json()["plugins"][0].take();
    assert_eq!((&guard["flavour"], &guard["hooks"]["tool.execute.before"]["calls"]), (&json!("promise"), &json!(2)));
    assert!(guard["memoryBytes"].as_u64().unwrap() > 1 << 20 && is_alive(guard["pid"].as_u64().unwrap() as u32));
    let shown = project.run(&["status"], "").await.stdout;
    ["fell over", "guard.ts:4:", "about to fall", "1 rejected"].iter().for_each(|part| assert_contains(&shown, part));
    assert_contains(server.log(), "about to fall plugin=\"guard\"");

    for (action, state, status) in [("stop", "stopped", 200), ("start", "active", 403), ("restart", "active", 403)] {
        assert_eq!(project.run(&["plugin", action, "guard"], "").await.stdout, format!("guard is {state}\n"));
        assert_eq!(send("write").await, status);
    }
    assert_contains(project.run(&["plugin", "stop", "gaurd"], "").await.stderr, "the nearest is \"guard\"");
}

#[tokio::test]
async fn sigterm_drains_runs_finalizers_and_reports_what_it_abandoned() {
    let project = Project::new().await;
    project.plugin("stuck", r#"await ctx.shell.hook("create.before", () => {}); return () => new Promise(() => {})"#);
    project.plugin(
        "tidy",
        r#"
        await ctx.tool.hook("execute.before", async () => { await Bun.write("entered", ""); await Bun.sleep(700) })
        return async () => { await ctx.storage.set("bye", 1); await Bun.write("finalized", "") }"#,
    );
    let mut server = project.serve().await;
    let in_flight = tokio::spawn(answer(
        server.request("POST", "/api/hook/tool.execute.before").json(&json!({ "tool": "t", "input": {} })),
    ));
    until("the call is under way", async || project.dir.join("entered").exists()).await;
    assert_eq!(server.stop().await, Some(0));
    assert_eq!((in_flight.await.unwrap().0, project.dir.join("finalized").exists()), (200, true));
    assert_contains(server.log(), "abandoned: plugin \"stuck\": a finalizer was abandoned");
}

#[tokio::test]
async fn a_spinning_worker_and_its_children_end_when_the_host_is_killed() {
    let project = Project::new().await;
    project.plugin("spinner", r#"setTimeout(async () => {
        require("node:fs").writeFileSync("pids", `${process.pid} ${Bun.spawn(["sleep", "600"]).pid} `); for (;;); }, 300)"#);
    let mut server = project.serve().await;
    until("it spins", async || project.read("pids").ends_with(' ')).await;
    server.child.kill().await.unwrap();
    until("they end", async || !project.read("pids").split_whitespace().any(|pid| is_alive(pid.parse().unwrap())))
        .await;
    assert_contains(project.run(&["status"], "").await.stderr, "no server is running");
}

#[tokio::test]
async fn a_package_plugin_shows_its_version_and_starts_from_the_cache() {
    let project = Project::new().await;
    project.write(
        "package/package.json",
        r#"{ "name": "packed-guard", "version": "1.2.3", "type": "module", "main": "lib.js" }"#,
    );
    project.write("package/lib.js", r#"import { Plugin } from "@opencode/plugin"
        export default Plugin.define({ id: "packed", setup: (ctx) => ctx.tool.hook("execute.before", () => { throw new Error("packed") }) })"#);
    assert!(project.program("tar").args(["czf", "guard.tgz", "package"]).status().await.unwrap().success());
    project.write("opencode.json", r#"{ "plugins": ["./guard.tgz"] }"#);
    assert_contains(project.run(&["install"], "").await.stdout, "packed-guard 1.2.3");

    let mut offline = project.command(&["serve", "--port", "0"]);
    offline.env("PATH", "").env("HOOKYARD_BUN", &project.toolchain.bun);
    let server = project.serve_with(offline).await;
    assert_eq!(server.status("packed").await["source"]["version"], "1.2.3");
    assert_eq!(server.post("/api/hook/tool.execute.before", json!({ "tool": "t", "input": {} })).await.0, 403);
}
