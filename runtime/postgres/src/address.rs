//! Reading `storage.url` so that no error and no log shows its password.

use hookyard_kernel::{Error, ErrorKind};
use sqlx::ConnectOptions;
use sqlx::postgres::PgConnectOptions;
use url::Url;

/// The parameters that a URL may have. sqlx would ignore any other and log its value, which might be a password.
const PARAMETERS: [&str; 12] = [
    "application_name",
    "dbname",
    "host",
    "hostaddr",
    "options",
    "password",
    "port",
    "sslcert",
    "sslkey",
    "sslmode",
    "sslrootcert",
    "user",
];

pub(super) fn parse(url: &str) -> Result<PgConnectOptions, Error> {
    let invalid = |why: &str| ErrorKind::Invalid.because(format!("storage.url: {why}"));
    let url = Url::parse(url).map_err(|why| invalid(&why.to_string()))?;
    if !["postgres", "postgresql"].contains(&url.scheme()) {
        return Err(invalid("it must start with postgres://"));
    }
    // Part of the password would be taken for the host or the database, which errors name.
    if url[url::Position::BeforePath..].contains('@') {
        return Err(invalid("write @, /, ? and # in a user name or password as %40, %2F, %3F and %23"));
    }
    if url.query_pairs().any(|(name, _)| !PARAMETERS.contains(&&*name)) {
        return Err(invalid(&format!("it has a parameter other than {}", PARAMETERS.join(", "))));
    }
    let options = PgConnectOptions::from_url(&url).map_err(|why| invalid(&why.to_string()))?;
    let name = options.get_application_name().unwrap_or("hookyard").to_owned();
    // PgBouncer refuses a client that sets `extra_float_digits`, and the store has no column of floats.
    Ok(options.extra_float_digits(None).application_name(&name).disable_statement_logging())
}

/// How errors name the database.
pub(super) fn name(options: &PgConnectOptions) -> String {
    match options.get_socket() {
        Some(socket) => format!("PostgreSQL at {}", socket.display()),
        None => format!("PostgreSQL at {}:{}", options.get_host(), options.get_port()),
    }
}
