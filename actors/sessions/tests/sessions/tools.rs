//! Tool calls in a session, and the rules around them.

use hookyard_api::hook::events::PromptFile;
use hookyard_api::permission::{Effect, Rule};
use hookyard_kernel::Object;
use hookyard_sessions::prelude::*;
use hookyard_sessions::session::{NewPrompt, NewSession, Outcome, SessionUpdate};

use crate::rig::{Rig, calls, says};

#[tokio::test]
async fn calls_run_side_by_side_and_their_results_are_sent_in_call_order() {
    let rig = Rig::new([calls(&[("hold", "{}"), ("release", "{}")])]).await;
    let gate = rig.gate().await;
    rig.tool("release", move |_, _| {
        gate.open.notify_one();
        async { Ok("released".into()) }
    })
    .await;
    rig.turn(&rig.open().await, "go").await;
    assert_eq!(rig.sent(1), ["go", "hold()", "release()", "\"held\"", "\"released\""]);
}

#[tokio::test]
async fn a_tool_may_call_its_own_session_but_not_wait_for_it() {
    let rig = Rig::new([calls(&[("reflect", "{}")]), says("an aside")]).await;
    rig.tool("reflect", async |ctx, id| {
        let sessions = ctx.session();
        sessions.update(&id, SessionUpdate { title: Some("renamed".into()), ..SessionUpdate::default() }).await?;
        let (messages, aside) = (sessions.context(&id).await?.len(), sessions.generate(&id, "well?").await?.text);
        Ok(format!("{messages} messages, {aside}, {:?}", sessions.wait(&id).await.unwrap_err().kind()))
    })
    .await;
    assert_eq!(rig.turn(&rig.open().await, "go").await, Outcome::Succeeded);
    assert_eq!(rig.sent(2)[2], "\"2 messages, an aside, Invalid\"");
}

#[tokio::test]
async fn a_tool_may_interrupt_or_remove_its_own_session() {
    let rig = Rig::new([calls(&[("stop", "{}")]), calls(&[("remove", "{}")])]).await;
    rig.tool("stop", async |ctx, id| Ok(ctx.session().interrupt(&id, false).await?.to_string())).await;
    rig.tool("remove", async |ctx, id| Ok(ctx.session().remove(&id).await.map(|()| String::new())?)).await;
    let id = rig.open().await;
    assert_eq!(rig.turn(&id, "go").await, Outcome::Interrupted);
    rig.sessions().prompt(&id, "again").await.unwrap();
    assert_eq!(rig.sessions().wait(&id).await.unwrap_err().kind(), ErrorKind::NotFound);
}

#[tokio::test]
async fn a_tool_that_is_denied_outright_is_neither_offered_nor_run() {
    let rig = Rig::new([calls(&[("banned", "{}")])]).await;
    for name in ["banned", "limited"] {
        rig.tool(name, async |_, _| Ok("ran".into())).await;
    }
    let rules = [("banned", "*", Effect::Deny), ("limited", "*", Effect::Deny), ("limited", "docs/*", Effect::Allow)];
    let permissions = Some(rules.map(|(action, resource, effect)| Rule::new(action, resource, effect)).to_vec());
    let id = &rig.sessions().create(NewSession { permissions, ..NewSession::titled("test") }).await.unwrap().id;
    rig.turn(id, "go").await;
    assert_eq!(Vec::from_iter(rig.requests.lock()[0].tools.keys()), ["limited"]);
    assert_eq!(rig.stored(id).await[1], "[banned error]");
}

#[tokio::test]
async fn moving_an_offered_tool_to_another_name_renames_it() {
    let rig = Rig::new([calls(&[("alias", "{}"), ("real", "{}")])]).await;
    rig.tool("real", async |_, _| Ok("ran".into())).await;
    let rename = rig.ctx.hooks().hook(SessionContext, |request| {
        let tool = request.tools.shift_remove("real").unwrap();
        request.tools.insert("alias".into(), tool);
        Ok(())
    });
    rename.await.unwrap();
    let id = rig.open().await;
    rig.turn(&id, "go").await;
    assert_eq!(rig.stored(&id).await[1], "[alias completed][real error]");
}

#[tokio::test]
async fn an_agents_last_step_is_offered_no_tools() {
    let rig = Rig::new(vec![calls(&[("ping", "{}")]); 5]).await;
    rig.tool("ping", async |_, _| Ok("pong".into())).await;
    let agents = rig.ctx.agent();
    let limit = agents.transform(|agents| {
        agents.update("build", |agent| agent.steps = 2.try_into().ok());
        Ok(())
    });
    limit.await.unwrap();
    rig.turn(&rig.open().await, "go").await;
    assert_eq!(Vec::from_iter(rig.requests.lock().iter().map(|request| request.tools.len())), [1, 0]);
}

#[tokio::test]
async fn attached_files_are_read_with_the_permission_that_read_needs() {
    let (rig, outside) = (Rig::new([]).await, tempfile::NamedTempFile::new().unwrap());
    let (id, folder) = (rig.open().await, rig.folder.path());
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
        rig.sessions().prompt(&id, prompt).await.map(drop).map_err(|error| error.kind())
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
    rig.outcome(&id).await;
    let image = r#"{"type":"media","mediaType":"image/gif","media":"R0lGODlh"}"#;
    assert_eq!(rig.sent(0), ["see", "Attached file my notes:\nmilk", image]);
}
