//! The library without its `postgres` feature, which a build of the whole workspace turns on.
#![cfg(not(feature = "postgres"))]

#[tokio::test]
async fn a_database_url_is_an_error_and_not_a_store_on_disk() -> hookyard::Result<()> {
    let project = tempfile::tempdir()?;
    std::fs::write(project.path().join("hookyard.jsonc"), r#"{ "storage": { "url": "postgres://a:secret@db/b" } }"#)?;
    let nothing = hookyard::config::Environment::from_iter([("HOME", &*project.path().to_string_lossy())]);

    let built = hookyard::Runtime::builder().project(project.path()).environment(nothing).build().await;

    let error = built.err().map(|error| error.to_string()).unwrap_or_default();
    assert!(error.contains("without the `postgres` feature") && !error.contains("secret"), "{error}");
    Ok(())
}
