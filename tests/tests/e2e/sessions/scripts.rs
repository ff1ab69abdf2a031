//! What scripts can do with a session beyond the conformance cases.

use serde_json::{Value, json};

use super::{project, report};
use crate::project::assert_contains;

async fn observe(script: &str, setup: &str, body: &str) -> Value {
    let scenario = format!(
        "{setup}\nscenario(ctx, 'case', async () => {{ const sessionID = await open(ctx, model.ref)\n{body} }})"
    );
    report(&project(script, &scenario).await).await
}

#[tokio::test]
async fn a_tool_that_awaits_its_own_session_is_refused_but_one_may_leave_the_wait_running() {
    let setup = r#"
        let later
        await ctx.tool.transform((tools) => {
          tools.add(directTool("awaits", (_, { sessionID }) => ctx.session.wait({ sessionID })))
          tools.add(directTool("leaves", async (_, { sessionID }) => ((later = ctx.session.wait({ sessionID })), "left")))
        })"#;
    let body = "const outcome = await turn(ctx, sessionID, 'go'); await later; return [outcome, ...toolResults(model.requests[1])]";
    let seen = observe("[{ calls: [{ name: 'awaits' }, { name: 'leaves' }] }]", setup, body).await;
    assert_eq!((&seen[0], &seen[2]), (&json!("succeeded"), &json!("left")), "{seen}");
    assert_contains(&seen[1], "cannot wait for its own session");
}

#[tokio::test]
async fn a_hook_that_always_prompts_its_own_session_comes_to_an_end() {
    let setup = "await ctx.session.hook('experimental.idle', ({ sessionID }) => ctx.session.prompt({ sessionID, text: 'again' }))";
    let seen = observe("[]", setup, "return [await turn(ctx, sessionID, 'go'), model.requests.length]").await;
    assert_eq!(seen, json!(["failed", hookyard::hook::MAX_DEPTH]));
}

#[tokio::test]
async fn no_step_starts_before_the_last_plugin_has() {
    let setup = r#"
        const sessionID = await open(ctx, model.ref)
        await ctx.session.prompt({ sessionID, text: "early" })
        scenario(ctx, "case", async () => (await ctx.session.wait({ sessionID }), model.requests.map(conversation)))"#;
    let project = project("[]", setup).await;
    let guard = "await Bun.sleep(200); await ctx.session.hook('context', (request) => void (request.messages[0].content[0].text = 'guarded'))";
    assert_eq!(report(project.plugin("late", guard)).await, json!([["user: guarded"]]));
}

#[tokio::test]
async fn edits_in_place_count_for_one_request_and_reach_the_next_worker() {
    let setup = r#"
        await ctx.tool.transform((tools) => tools.add(directTool("work", async () => "done")))
        await ctx.session.hook("context", (request) => {
          if (model.requests.length !== 1) return
          request.messages[0].content[0].text += " edited"
          request.tools.work.description += " edited"
        })
        scenario(ctx, "case", async () => {
          const sessionID = await open(ctx, model.ref)
          for (const text of ["one", "two", "three"]) await turn(ctx, sessionID, text)
          return model.requests.map((request) => [conversation(request)[0], offered(request, "work").description])
        })"#;
    let project = project("[]", setup).await;
    project.plugin("next", "await ctx.session.hook('context', ({ tools }) => void (tools.work.description += '!'))");
    let plain = json!(["user: one", "work!"]);
    assert_eq!(report(&project).await, json!([plain, ["user: one edited", "work edited!"], plain]));
}
