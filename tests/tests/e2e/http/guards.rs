//! Who is turned away, and in what form.

use serde_json::json;

use crate::project::{Project, Server, answer, assert_contains};

/// The method and a path of each route in the OpenAPI document.
async fn routes(server: &Server) -> Vec<(String, String)> {
    let document = server.get("/openapi.json").await.1;
    let mut routes = Vec::new();
    for (path, methods) in document["paths"].as_object().unwrap() {
        routes.extend(
            methods.as_object().unwrap().keys().map(|method| (method.to_uppercase(), path.replace(['{', '}'], ""))),
        );
    }
    assert!(routes.len() > 60, "{routes:?}");
    routes
}

#[tokio::test]
async fn only_the_health_checks_answer_without_the_password_or_to_a_web_page() {
    let project = Project::new().await;
    let server = project.serve().await;
    let strays = [("GET", "/absent"), ("OPTIONS", "/api/session")].map(|(method, path)| (method.into(), path.into()));
    for (method, path) in routes(&server).await.into_iter().chain(strays) {
        let bare = || server.http.request(method.parse().unwrap(), format!("{}{path}", server.url));
        let is_open = ["/healthz", "/readyz"].contains(&&*path);
        for (request, refusal) in [
            (bare(), 401),
            (bare().basic_auth("opencode", Some("wrong")), 401),
            (server.request(&method, &path).header("origin", "http://page.invalid"), 403),
            (server.request(&method, &path).header("origin", &server.url), 403),
            (server.request(&method, &path).header("sec-fetch-site", "cross-site"), 403),
            (bare().header("sec-fetch-site", "same-origin"), 403),
        ] {
            let response = request.send().await.unwrap();
            assert_eq!(response.status(), if is_open { 200 } else { refusal }, "{method} {path}");
            assert!(!response.headers().contains_key("access-control-allow-origin"));
        }
    }
}

#[tokio::test]
async fn every_route_refuses_another_directory() {
    let project = Project::new().await;
    let server = project.serve().await;
    for (method, path) in routes(&server).await.into_iter().filter(|(_, path)| path.starts_with("/api")) {
        let (status, body) = answer(server.request(&method, &path).header("x-opencode-directory", "%2F")).await;
        assert_eq!(status, 400, "{method} {path}");
        assert_contains(&body["message"], "serves only");
    }
}

#[tokio::test]
async fn every_error_is_json() {
    let project = Project::new().await;
    let server = project.serve().await;
    let too_deep = json!({ "metadata": "deep" }).to_string().replace("\"deep\"", &"[".repeat(50_000));
    for (method, path, body, expected) in [
        ("GET", "/absent", "", 404),
        ("PUT", "/api/session", "", 405),
        ("PUT", "/api/storage", "", 405),
        ("POST", "/healthz", "", 405),
        ("GET", "/api/agent/%ff", "", 400),
        ("POST", "/api/hook/%ff", "{}", 400),
        ("POST", "/api/tool/%ff", "{}", 400),
        ("POST", "/api/bench/%ff", "{}", 400),
        ("POST", "/api/plugin/a/explode", "", 400),
        ("GET", "/api/session?limit=many", "", 400),
        ("POST", "/api/session", "{", 400),
        ("POST", "/api/session", "[]", 400),
        ("POST", "/api/session", &too_deep, 400),
    ] {
        let (status, body) = answer(server.request(method, path).body(body.to_owned())).await;
        assert_eq!((status, body["error"]["message"].is_string()), (expected, true), "{method} {path}: {body}");
    }
}
