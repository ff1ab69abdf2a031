//! OpenCode serves whichever directory a request names. Answering for this one instead would mislead, so it is refused.

use std::path::Path;

use axum::extract::Request;
use hookyard::{Error, ErrorKind};
use percent_encoding::percent_decode;

/// Checks the query and the header.
pub(crate) fn check_request(request: &Request, served: &Path) -> Result<(), Error> {
    let query = form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes());
    for (name, value) in query {
        if name == "location[directory]" || name == "directory" {
            check(&value, served)?;
        }
    }
    for value in request.headers().get_all("x-opencode-directory") {
        check(&percent_decode(value.as_bytes()).decode_utf8_lossy(), served)?;
    }
    Ok(())
}

pub(crate) fn check(asked: &str, served: &Path) -> Result<(), Error> {
    let path = Path::new(asked);
    if asked.is_empty()
        || path == served
        || (path.is_absolute() && path.canonicalize().is_ok_and(|path| path == served))
    {
        return Ok(());
    }
    let served = served.display();
    Err(ErrorKind::Invalid.because(format!("this server serves only {served}; start another for \"{asked:.200}\"")))
}
