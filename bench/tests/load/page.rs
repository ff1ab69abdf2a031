use std::process::Command;

use super::*;

const NAME: &str = "<img src=x onerror=alert(1)>\"'&\u{1b}[2J";

/// Runs in the page once it is laid out, and replaces it with what it found.
const INSPECT: &str = r#"<script>
  const all = (selector) => [...document.querySelectorAll(selector)]
  const drawn = (selector) => all(selector).filter((shape) => shape.getTotalLength() > 100).length
  document.body.textContent = "found:" + encodeURIComponent(JSON.stringify({
    names: [all(".name")[0], all("tr:last-child td")[0], all("line.restart title")[0]].map((node) => node.textContent),
    lines: drawn("polyline"),
    restarts: drawn("line.restart"),
    barIsDrawn: all(".bar i")[0].offsetWidth > 50,
    fetching: all("[src], link, [href]:not([href^='#'])").length,
    overflows: document.documentElement.scrollWidth > innerWidth,
  })) + ":end"
</script>"#;

async fn report() -> Report {
    run(vec![slow(NAME, ms(1))], Plan { kill: Some(NAME.into()), ..at(200.0, 600) }).await
}

#[tokio::test]
async fn a_name_cannot_become_markup_or_steer_a_terminal() {
    let report = report().await;
    assert!(report.to_html().contains("&lt;img src=x") && !report.to_html().contains("<img"));
    assert!(report.to_string().contains("<img src=x") && !report.to_string().contains('\u{1b}'));
}

#[tokio::test]
async fn a_browser_draws_the_charts_and_shows_names_as_text() {
    let folder = tempfile::tempdir().unwrap();
    // The page's own policy would not let the inspection run.
    let page =
        report().await.to_html().replace("default-src 'none';", "default-src 'none'; script-src 'unsafe-inline';");
    std::fs::write(folder.path().join("page.html"), page + INSPECT).unwrap();
    let mut command = Command::new("chromium");
    command.args(["--headless", "--no-sandbox", "--disable-gpu", "--user-data-dir=profile", "--dump-dom", "page.html"]);
    let output =
        command.arg("--host-resolver-rules=MAP * ~NOTFOUND").current_dir(&folder).output().expect("Chromium is needed");
    let dom = String::from_utf8(output.stdout).unwrap();
    let found =
        dom.split_once("found:").and_then(|(_, rest)| rest.split_once(":end")).expect("the page did not load").0;
    let found = reqwest::Url::parse(&format!("x:?{found}")).unwrap().query_pairs().next().unwrap().0.into_owned();
    assert_eq!(
        serde_json::from_str::<serde_json::Value>(&found).unwrap(),
        serde_json::json!({
            "names": [NAME, NAME, NAME], "lines": 4, "restarts": 2, "barIsDrawn": true, "fetching": 0, "overflows": false,
        }),
    );
}
