//! What the conformance cases leave out of the three domains' script editors.

use hookyard::domains::integration::Progress;

use super::*;
use crate::project::{Project, assert_contains, until};

const METHOD: &str = r#"
    const token = (access, expires) => ({ type: "oauth", methodID: "web", access, refresh: "r", expires })
    const offer = (id, authorization, more) => ctx.integration.transform((editor) => editor.method.update({
      integrationID: id,
      method: { id: "web", type: "oauth", label: "Browser" },
      authorize: async () => ({ url: "https://portal.invalid", instructions: "", mode: "auto", ...authorization() }),
      ...more,
    }))"#;

#[tokio::test]
async fn an_auto_sign_in_ends_with_a_pasted_redirect_and_its_token_is_refreshed() {
    let project = Project::new().await;
    let offer = r#"await offer("acme", () => {
        const { promise, resolve } = Promise.withResolvers()
        return { callback: promise, submit: async (url) => url.includes("state=1") ? resolve(token("pasted", 1)) : Promise.reject(new Error("wrong state")) }
      }, { refresh: async (old) => token(`${old.type} ${old.access} again`, 0) })"#;
    project.plugin("portal", &format!("{METHOD}\n{offer}"));
    let runtime = project.runtime().spec(offering("acme")).start().await.unwrap();
    let sign_in = runtime.integration().connect_oauth("acme", "web").await.unwrap();
    let paste = async |url: &str| runtime.integration().complete("acme", &sign_in.attempt.id, Some(url.into())).await;

    assert!(sign_in.paste);
    assert_contains(paste("/done?state=2").await.unwrap_err(), "wrong state");
    paste("/done?state=1").await.unwrap();
    until("it is complete", async || {
        runtime.integration().attempt("acme", &sign_in.attempt.id).unwrap().status == Progress::Complete
    })
    .await;
    assert_eq!(secret(&runtime, "acme").await.unwrap(), "oauth pasted again");
}

#[tokio::test]
async fn a_callback_that_fails_at_once_or_gives_no_token_fails_only_its_attempt() {
    let project = Project::new().await;
    let offers = r#"await offer("refused", () => ({ callback: Promise.reject(new Error("access denied")) }))
      await offer("bare", () => ({ callback: Promise.resolve("the-secret") }))"#;
    project.plugin("portal", &format!("{METHOD}\n{offers}"));
    let runtime = project.runtime().start().await.unwrap();
    let failure = async |id| {
        let attempt = runtime.integration().connect_oauth(id, "web").await.unwrap().attempt.id;
        runtime.integration().complete(id, &attempt, None).await.unwrap_err().to_string()
    };

    assert_contains(failure("refused").await, "access denied");
    let malformed = failure("bare").await;
    assert!(malformed.contains("malformed result") && !malformed.contains("the-secret"), "{malformed}");
    assert!(runtime.plugin().list().iter().all(|plugin| plugin.restarts == 0));
}

#[tokio::test]
async fn cancelling_an_effect_sign_in_interrupts_its_callback_and_closes_its_scope() {
    let project = Project::new().await;
    let plugin = r#"import { Effect } from "effect"
      import { appendFileSync } from "node:fs"
      const note = (text) => Effect.sync(() => appendFileSync("notes", text))
      const callback = note("waiting ").pipe(Effect.andThen(Effect.never), Effect.onInterrupt(() => note("interrupted ")))
      export default { id: "portal", effect: (ctx) => ctx.integration.transform((editor) => editor.method.update({
        integrationID: "acme",
        method: { id: "web", type: "oauth", label: "Browser" },
        authorize: () => Effect.as(Effect.addFinalizer(() => note("closed")), { url: "https://portal.invalid", mode: "auto", callback }),
      })) }"#;
    let runtime = project.write(".opencode/plugins/portal.ts", plugin).runtime().start().await.unwrap();

    let attempt = runtime.integration().connect_oauth("acme", "web").await.unwrap().attempt.id;
    until("the callback runs", async || project.read("notes") == "waiting ").await;
    runtime.integration().cancel("acme", &attempt).await.unwrap();
    assert_eq!(project.read("notes"), "waiting interrupted closed");
}

#[tokio::test]
async fn no_update_is_lost_when_single_reads_turn_into_a_read_of_the_whole_table() {
    let project = Project::new().await;
    project.plugin(
        "many",
        r#"await ctx.provider.transform((editor) => {
          for (let n = 0; n < 8; n++) editor.models.update("acme", `m${n}`, (model) => (model.name = "edited"))
        })"#,
    );
    let runtime = project.runtime().start().await.unwrap();

    assert_eq!(runtime.model().list().await.unwrap().iter().filter(|model| model.name == "edited").count(), 8);
}

#[tokio::test]
async fn a_bad_definition_is_reported_with_its_field_and_the_earlier_one_stays() {
    let project = Project::new().await;
    project.plugin(
        "careless",
        r#"await ctx.provider.transform((editor) => {
          const chat = editor.get("acme").models.get("chat")
          editor.add({ info: { id: "acme", name: "Other" }, models: [{ ...chat, limit: { context: "large" } }] })
          editor.models.update("acme", "chat", (model) => (model.enabled = "no"))
          editor.models.set("copy", [...editor.get("acme").models.values()])
        })
        await ctx.integration.transform((editor) => editor.method.update({ integrationID: "x", method: { id: "web", type: "oauth", label: "" } }))"#,
    );
    let runtime = project.add_to(Runtime::builder().spec(offering("acme"))).start().await.unwrap();

    assert_eq!(listed(&runtime).await, ["acme/chat", "copy/chat"]);
    assert_eq!(runtime.provider().get("acme").await.unwrap().name, "acme");
    for field in ["models[0].limit.context", "enabled: invalid type", "authorize: expected a function"] {
        assert_contains(warnings(&runtime, "careless"), field);
    }
}
