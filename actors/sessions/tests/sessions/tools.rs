//! Tool calls in a session, and the rules around them.

use hookyard_api::hook::events::PromptFile;
use hookyard_api::permission::{Effect, Rule};
use hookyard_kernel::Object;
use hookyard_sessions::prelude::*;
use hookyard_sessions::session::{NewPrompt, NewSession, Outcome, SessionUpdate};

use crate::fixture::{Fixture, calls, says};

#[tokio::test]
async fn calls_run_side_by_side_and_their_results_are_sent_in_call_order() {
    let fixture = Fixture::new([calls(&[("hold", "{}"), ("release", "{}")])]).await;
    let gate = fixture.gate().await;
    fixture
        .tool("release", move |_, _| {
            gate.open.notify_one();
            async { Ok("released".into()) }
        })
        .await;
    fixture.turn(&fixture.open().await, "go").await;
    assert_eq!(fixture.sent(1), ["go", "hold()", "release()", "\"held\"", "\"released\""]);
}

#[tokio::test]
async fn a_tool_may_call_its_own_session_but_not_wait_for_it() {
    let fixture = Fixture::new([calls(&[("reflect", "{}")]), says("an aside")]).await;
    fixture
        .tool("reflect", async |ctx, id| {
            let sessions = ctx.session();
            sessions.update(&id, SessionUpdate { title: Some("renamed".into()), ..SessionUpdate::default() }).await?;
            let messages = sessions.context(&id).await?.len();
            let aside = sessions.generate(&id, "well?").await?.text;
            Ok(format!("{messages} messages, {aside}, {:?}", sessions.wait(&id).await.unwrap_err().kind()))
        })
        .await;
    assert_eq!(fixture.turn(&fixture.open().await, "go").await, Outcome::Succeeded);
    assert_eq!(fixture.sent(2)[2], "\"2 messages, an aside, Invalid\"");
}

#[tokio::test]
async fn a_tool_may_interrupt_or_remove_its_own_session() {
    let fixture = Fixture::new([calls(&[("stop", "{}")]), calls(&[("remove", "{}")])]).await;
    fixture.tool("stop", async |ctx, id| Ok(ctx.session().interrupt(&id, false).await?.to_string())).await;
    fixture.tool("remove", async |ctx, id| Ok(ctx.session().remove(&id).await.map(|()| String::new())?)).await;
    let id = fixture.open().await;
    assert_eq!(fixture.turn(&id, "go").await, Outcome::Interrupted);
    fixture.sessions().prompt(&id, "again").await.unwrap();
    assert_eq!(fixture.sessions().wait(&id).await.unwrap_err().kind(), ErrorKind::NotFound);
}

#[tokio::test]
async fn a_tool_that_is_denied_outright_is_neither_offered_nor_run() {
    let fixture = Fixture::new([calls(&[("banned", "{}")])]).await;
    for name in ["banned", "limited"] {
        fixture.tool(name, async |_, _| Ok("ran".into())).await;
    }
    let rules = [("banned", "*", Effect::Deny), ("limited", "*", Effect::Deny), ("limited", "docs/*", Effect::Allow)];
    let permissions = Some(rules.map(|(action, resource, effect)| Rule::new(action, resource, effect)).to_vec());
    let id = &fixture.sessions().create(NewSession { permissions, ..NewSession::titled("test") }).await.unwrap().id;
    fixture.turn(id, "go").await;
    assert_eq!(Vec::from_iter(fixture.requests.lock()[0].tools.keys()), ["limited"]);
    assert_eq!(fixture.stored(id).await[1], "[banned error]");
}

#[tokio::test]
async fn moving_an_offered_tool_to_another_name_renames_it() {
    let fixture = Fixture::new([calls(&[("alias", "{}"), ("real", "{}")])]).await;
    fixture.tool("real", async |_, _| Ok("ran".into())).await;
    let rename = fixture.ctx.hooks().hook(SessionContext, |request| {
        let tool = request.tools.shift_remove("real").unwrap();
        request.tools.insert("alias".into(), tool);
        Ok(())
    });
    rename.await.unwrap();
    let id = fixture.open().await;
    fixture.turn(&id, "go").await;
    assert_eq!(fixture.stored(&id).await[1], "[alias completed][real error]");
}

#[tokio::test]
async fn an_agents_last_step_is_offered_no_tools() {
    let fixture = Fixture::new(vec![calls(&[("ping", "{}")]); 5]).await;
    fixture.tool("ping", async |_, _| Ok("pong".into())).await;
    let agents = fixture.ctx.agent();
    let limit = agents.transform(|agents| {
        agents.update("build", |agent| agent.steps = 2.try_into().ok());
        Ok(())
    });
    limit.await.unwrap();
    fixture.turn(&fixture.open().await, "go").await;
    assert_eq!(Vec::from_iter(fixture.requests.lock().iter().map(|request| request.tools.len())), [1, 0]);
}

#[tokio::test]
async fn attached_files_are_read_with_the_permission_that_read_needs() {
    let fixture = Fixture::new([]).await;
    let outside = tempfile::NamedTempFile::new().unwrap();
    let id = fixture.open().await;
    let folder = fixture.folder.path();
    for (name, bytes) in [("my notes", &b"milk"[..]), (".env", b"KEY=1"), ("binary", b"\xff\xfe\x00")] {
        std::fs::write(folder.join(name), bytes).unwrap();
    }
    std::os::unix::fs::symlink(outside.path(), folder.join("link")).unwrap();
    let attach = async |uris: &[String]| {
        let mut prompt = NewPrompt::from("see");
        prompt.prompt.files.extend(uris.iter().map(|uri| PromptFile {
            uri: uri.clone(),
            name: None,
            extra: Object::new(),
        }));
        fixture.sessions().prompt(&id, prompt).await.map(drop).map_err(|error| error.kind())
    };
    let file = |name: &str| format!("file://{}/{name}", folder.display());
    for (uri, kind) in [
        (file(".env"), ErrorKind::Rejected),
        (file("link"), ErrorKind::Rejected),
        (file("binary"), ErrorKind::Invalid),
        (file("absent"), ErrorKind::Invalid),
        ("ftp://example.invalid/a".into(), ErrorKind::Invalid),
    ] {
        assert_eq!(attach(std::slice::from_ref(&uri)).await, Err(kind), "{uri}");
    }
    attach(&[file("my%20notes"), "data:image/gif;base64,R0lGODlh".into()]).await.unwrap();
    fixture.outcome(&id).await;
    let image = r#"{"type":"media","mediaType":"image/gif","media":"R0lGODlh"}"#;
    assert_eq!(fixture.sent(0), ["see", "Attached file my notes:\nmilk", image]);
}
