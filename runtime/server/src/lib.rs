//! The HTTP API of hookyard, as an axum router.
