//! What no stage edited comes back as it was sent.

use hookyard::Runtime;
use hookyard::domains::tool::ToolCall;

use crate::project::{Project, assert_contains};

/// Runs the event's field `code` as the body of each hook, with the event as `e`.
const EVALUATOR: &str = r#"
const run = (e) => void new Function("e", e.code)(e)
for (const name of ["execute.before", "execute.after"]) await ctx.tool.hook(name, run)
for (const name of ["context", "http.request"]) await ctx.session.hook(name, run)
"#;

async fn evaluator() -> (Project, Runtime) {
    let project = Project::new().await;
    let runtime = project.plugin("evaluator", EVALUATOR).runtime().start().await.unwrap();
    (project, runtime)
}

/// Sends an event with these fields, and gives the text that comes back.
async fn fire(runtime: &Runtime, hook: &str, fields: &str, code: &str) -> Result<String, hookyard::Error> {
    let event = format!(r#"{{{fields},"code":{}}}"#, serde_json::json!(code));
    let mut event = hookyard::hook::built_in().find(hook)?.parse(event.into_bytes())?;
    event.run(runtime).await?;
    Ok(event.to_whole_json().await?.text()?.to_owned())
}

#[tokio::test]
async fn numbers_and_key_order_survive_every_kind_of_edit_beside_them() {
    let (_project, runtime) = evaluator().await;
    let odd = r#""id":1234567890123456789,"one":1.0,"by":{"9":1.10,"1":1e3},"huge":123456789012345678901234567890"#;
    let (first, second) = (r#"{"id":1234567890123456789,"n":"a"}"#, r#"{"id":1234567890123456790,"n":"b"}"#);
    let twins = "[1234567890123456789,1234567890123456790]";
    let cases = [
        ("{ODD}", "", "{ODD}"),
        ("{ODD}", "e.input.seen = true", r#"{ODD,"seen":true}"#),
        ("{ODD}", "e.input[0] = 0", r#"{ODD,"0":0}"#),
        ("{ODD}", "e.input = { ...e.input, seen: true }", r#"{ODD,"seen":true}"#),
        ("{ODD}", "e.input = { seen: true, ...e.input }", r#"{"seen":true,ODD}"#),
        ("{ODD}", "e.input = JSON.parse(JSON.stringify(e.input))", "{ODD}"),
        (r#"{"a/b~":1,ODD}"#, "delete e.input['a/b~']", "{ODD}"),
        (r#"{"a":1,ODD}"#, "e.input.a = undefined", "{ODD}"),
        (r#"{"a":1234567890123456789}"#, "e.input = { b: [e.input.a] }", r#"{"b":[1234567890123456789]}"#),
        (r#"{"a":{"9":1.0,"1":1.10}}"#, "e.input = [e.input]", r#"[{"a":{"9":1.0,"1":1.10}}]"#),
        ("{ODD}", "e.input = { inner: { ...e.input } }", r#"{"inner":{ODD}}"#),
        ("[{ODD},1.0]", "e.input.push(2)", "[{ODD},1.0,2]"),
        ("[0,{ODD},1.0,1e3]", "e.input.splice(0, 1, 'a', 'b')", r#"["a","b",{ODD},1.0,1e3]"#),
        ("[{ODD},1.0,1e3]", "e.input.reverse()", "[1e3,1.0,{ODD}]"),
        ("[FIRST,SECOND]", "e.input.shift()", "[SECOND]"),
        ("[FIRST,SECOND]", "e.input = e.input.slice(1).map((it) => ({ ...it }))", "[SECOND]"),
        (twins, "e.input.splice(0, 1)", "[1234567890123456790]"),
        (twins, "e.input = e.input.slice(1)", "[1234567890123456790]"),
        (twins, "e.input.pop()", "[1234567890123456789]"),
        (twins, "e.input.push(1); e.input.reverse()", "[1,1234567890123456790,1234567890123456789]"),
        ("{}", "e.input.at = new Date(0); e.input.f = () => {}", r#"{"at":"1970-01-01T00:00:00.000Z"}"#),
    ];
    let fill = |text: &str| text.replace("ODD", odd).replace("FIRST", first).replace("SECOND", second);
    for (input, code, wanted) in cases {
        let fields = |input| format!(r#""input":{},"tool":"t","status":"completed","result":{{}}"#, fill(input));
        for hook in ["tool.execute.before", "tool.execute.after"] {
            let after = fire(&runtime, hook, &fields(input), code).await.unwrap();
            assert!(after.starts_with(&format!("{{{},", fields(wanted))), "{hook}: {code}: {after}");
        }
    }
}

#[tokio::test]
async fn results_conversations_and_requests_keep_their_order_and_unknown_fields() {
    let (_project, runtime) = evaluator().await;
    for (hook, code, fields) in [
        (
            "tool.execute.after",
            "e.result.content[0].text = 'new'",
            r#""status":"completed","result":{"content":[{"text":"old","type":"text","note":1.50}],"output":[9007199254740993]},"tool":"t","input":{}"#,
        ),
        (
            "tool.execute.after",
            "e.error.message = 'new'",
            r#""status":"error","error":{"code":7,"message":"old","metadata":{"2":1.0,"1":2}},"tool":"t","input":{}"#,
        ),
        (
            "session.context",
            "e.messages[0].content[0].text = 'new'",
            r#""messages":[{"content":[{"text":"old","type":"text"},{"type":"tool-call","id":"c","name":"n","input":{"2":9007199254740993,"1":1.0}}],"role":"assistant"}]"#,
        ),
        (
            "session.context",
            "e.tools = { ...e.tools, a: { ...e.tools.a, description: 'new' } }",
            r#""messages":[],"tools":{"a":{"description":"old","input":{"maximum":9223372036854775807}}}"#,
        ),
        (
            "session.http.request",
            "e.request.headers.set('a', 'new')",
            r#""request":{"method":"POST","url":"http://localhost","headers":{"Z":"1","a":"old"},"body":"x","more":1}"#,
        ),
    ] {
        assert_contains(fire(&runtime, hook, fields, code).await.unwrap(), &fields.replace("old", "new"));
    }
}

/// Changes the input at random, and notes in the event what `JSON.stringify` makes of the outcome.
const SHUFFLE: &str = r#"
let seed = e.seed
const below = (n) => (seed = (seed * 48271) % 2147483647) % n
const all = (v) => (typeof v === "object" && v ? [v, ...Object.values(v).flatMap(all)] : [])
const pick = () => all(e.input)[below(all(e.input).length)]
for (let n = 0; n < 4; n++) {
  const target = pick(), other = pick(), keys = Object.keys(target), key = keys[below(keys.length || 1)] ?? "0"
  const moved = all(other).includes(target) ? structuredClone(other) : other
  const value = [n, "s", null, moved, [moved], { w: moved }, Array.isArray(moved) ? [...moved] : { ...moved }][below(7)]
  const edits = Array.isArray(target)
    ? [() => target.splice(below(3), below(3), value), () => target.reverse(), () => target.shift(), () => target.push(value)]
    : [() => delete target[key], () => (target["k" + below(9)] = value), () => { const v = target[key]; delete target[key]; target[key + "x"] = v }]
  if (below(4) === 0 && key in target) target[key] = value
  else edits[below(edits.length)]()
}
e.wanted = JSON.stringify(e.input)
"#;

#[tokio::test]
async fn random_edits_give_what_the_plugin_made() {
    let (_project, runtime) = evaluator().await;
    let input = r#"{"a":[1,2,{"b":[3,3,[4]],"c":"d"},{"b":5,"c":"d"}],"e":{"f":{"g":null},"h":[],"i":{}},"j":"k"}"#;
    for seed in 1..=1000 {
        let fields = format!(r#""tool":"t","input":{input},"seed":{}"#, seed * 7919);
        let after = fire(&runtime, "tool.execute.before", &fields, SHUFFLE).await.unwrap();
        let after: serde_json::Value = serde_json::from_str(&after).unwrap();
        assert_eq!(after["input"].to_string(), after["wanted"].as_str().unwrap(), "seed {seed}");
    }
}

#[tokio::test]
async fn a_v1_hook_and_fire_keep_the_digits_too() {
    let project = Project::new().await;
    project.write(
        ".opencode/plugins/old.ts",
        r#"export default async () => ({ "tool.execute.before": async (_, { args }) => void (args.filePath = "b") })"#,
    );
    let event = r#"{ "tool": "read", "input": { "path": "a", "9": 1.10, "1": [18446744073709551616], "none": {} } }"#;
    let ran = project.run(&["fire", "tool.execute.before"], event).await;
    let input = "\"input\": {\n      \"path\": \"b\",\n      \"9\": 1.10,\n      \"1\": [\n        18446744073709551616\n      ],\n      \"none\": {}\n    },";
    assert_contains(&ran.stdout, input);
}

#[tokio::test]
async fn a_tool_that_wraps_or_calls_another_keeps_its_input_and_its_result() {
    let project = Project::new().await;
    project.plugin(
        "a",
        r#"const tool = (name, execute) => ({ name, description: "", input: { type: "object" }, execute })
        await ctx.tool.transform((tools) => {
          tools.add(tool("echo", async (input) => ({ output: input })))
          tools.add(tool("relay", (input, context) => context.tool.call("echo", input)))
        })"#,
    );
    project.plugin(
        "b",
        r#"await ctx.tool.transform((tools) => tools.update("echo", (echo) => {
          const inner = echo.execute
          echo.execute = async (input, context) => ({ ...(await inner({ ...input, seen: true }, context)), metadata: {} })
        }))"#,
    );
    let runtime = project.runtime().start().await.unwrap();
    let fields = r#""id":1234567890123456789,"next":1234567890123456790,"9":1.0,"1":[18446744073709551615]"#;
    for tool in ["echo", "relay"] {
        let input = serde_json::from_str(&format!("{{{fields}}}")).unwrap();
        let result = runtime.tool().call(ToolCall::new(tool, input)).await.unwrap();
        assert_eq!(result.output.unwrap().to_string(), format!(r#"{{{fields},"seen":true}}"#), "{tool}");
    }
}
