//! A ledger's URL. It means what it means to libpq, or it is refused.
//!
//! sqlx skips what it does not know, and a misspelt `sslmode` would then mean no TLS. No message
//! here quotes a value, since a slip of punctuation can put the password in any part.

use std::{collections::BTreeMap, env, path::PathBuf, time::Duration};

use percent_encoding::percent_decode_str;
use sqlx::{
    ConnectOptions,
    postgres::{PgConnectOptions, PgSslMode},
};
use url::Url;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

/// The parameters that sqlx reads as libpq does.
const PLAIN: [&str; 10] = [
    "host",
    "hostaddr",
    "port",
    "dbname",
    "user",
    "password",
    "options",
    "application_name",
    "sslcert",
    "sslkey",
];

/// The parameters that are read here, each with its variable.
const OWN: [(&str, &str); 3] =
    [("sslmode", "PGSSLMODE"), ("sslrootcert", "PGSSLROOTCERT"), ("connect_timeout", "PGCONNECT_TIMEOUT")];

/// What sqlx cannot do: the parameter, its variable, and the values that do not insist on it.
const UNSUPPORTED: [(&str, &str, &[&str]); 9] = [
    ("channel_binding", "PGCHANNELBINDING", &["disable", "prefer"]),
    ("gssencmode", "PGGSSENCMODE", &["disable", "prefer"]),
    ("target_session_attrs", "PGTARGETSESSIONATTRS", &["any"]),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION", &["TLSv1", "TLSv1.1", "TLSv1.2"]),
    ("requiressl", "PGREQUIRESSL", &["0"]),
    ("require_auth", "PGREQUIREAUTH", &[]),
    ("sslcrl", "PGSSLCRL", &[]),
    ("sslcrldir", "PGSSLCRLDIR", &[]),
    ("service", "PGSERVICE", &[]),
];

const UNREADABLE: &str = "write it as postgres://user:password@host:5432/database?name=value&name=value, \
    with one host, and percent-encode any other punctuation";

type Parameters = BTreeMap<String, String>;

/// Where a ledger is, and how to connect to it.
pub(crate) struct Server {
    pub options: PgConnectOptions,
    pub connect_timeout: Duration,
}

impl Server {
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut url = Url::parse(text).ok().filter(|url| is_unambiguous(text, url)).ok_or(UNREADABLE)?;
        let mut given = parameters(&url)?;
        let variables = UNSUPPORTED.iter().map(|(name, variable, _)| (*name, *variable)).chain(OWN);
        for (name, variable) in variables {
            if let Some(value) = env::var(variable).ok().filter(|value| !value.is_empty()) {
                given.entry(name.into()).or_insert(value);
            }
        }
        for (name, variable, harmless) in UNSUPPORTED {
            if given.get(name).is_some_and(|value| !harmless.contains(&value.as_str())) {
                return Err(format!("Remit cannot do what {name} (or {variable}) asks; leave it out"));
            }
        }
        url.query_pairs_mut()
            .clear()
            .extend_pairs(given.iter().filter(|(name, _)| PLAIN.contains(&name.as_str())));
        let mut options = PgConnectOptions::from_url(&url).map_err(|_| UNREADABLE)?;
        if options.get_application_name().is_none() {
            options = options.application_name("remit");
        }
        let connect_timeout = match given.get("connect_timeout").map(|seconds| seconds.parse()) {
            None => CONNECT_TIMEOUT,
            Some(Ok(seconds @ 1..=600)) => Duration::from_secs(seconds),
            Some(_) => return Err("give connect_timeout (or PGCONNECT_TIMEOUT) as 1 to 600 seconds".into()),
        };
        // PgBouncer refuses a client that sets extra_float_digits.
        let options = with_tls(options, &given)?.extra_float_digits(None).disable_statement_logging();
        Ok(Self { options, connect_timeout })
    }
}

/// Whether libpq would cut it into the same parts, and no parameter has strayed into a name that the
/// server would quote back.
fn is_unambiguous(text: &str, url: &Url) -> bool {
    let before_path = text.split('/').nth(2).unwrap_or_default();
    let names = [url.username(), url.host_str().unwrap_or_default(), url.path()];
    (text.starts_with("postgres://") || text.starts_with("postgresql://"))
        && url.fragment().is_none()
        && before_path.matches('@').count() == usize::from(url.authority().contains('@'))
        && !names.iter().any(|name| name.contains(['&', '=', '@', ',']))
}

fn parameters(url: &Url) -> Result<Parameters, String> {
    let query = url.query().unwrap_or_default();
    // Unlike a form's, this `+` is not a space.
    let decode = |text| percent_decode_str(text).decode_utf8().map(String::from).map_err(|_| UNREADABLE);
    let mut given = Parameters::new();
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let (name, value) =
            pair.split_once('=').filter(|(_, value)| !value.contains('=')).ok_or(UNREADABLE)?;
        let (name, value) = (decode(name)?, decode(value)?);
        let own = OWN.iter().map(|(name, _)| *name).chain(PLAIN);
        if !own.clone().chain(UNSUPPORTED.iter().map(|(name, ..)| *name)).any(|known| known == name) {
            let may_be_password = query.contains("password=") || query.contains('@');
            let which = if may_be_password { "one of its parameters".into() } else { format!("{name:?}") };
            return Err(format!("{which} is not among {}", own.collect::<Vec<_>>().join(", ")));
        }
        if name == "host" && value.contains(',') {
            return Err(UNREADABLE.into());
        }
        given.insert(name, value);
    }
    Ok(given)
}

fn with_tls(mut options: PgConnectOptions, given: &Parameters) -> Result<PgConnectOptions, String> {
    let named = given.get("sslrootcert").map(String::as_str);
    let usual = env::home_dir().map(|home| home.join(".postgresql/root.crt")).filter(|file| file.exists());
    let authority = named.map(PathBuf::from).or(usual);
    let default = if named == Some("system") { "verify-full" } else { "prefer" };
    let mode = match given.get("sslmode").map_or(default, String::as_str) {
        "disable" => PgSslMode::Disable,
        "prefer" if named.is_some() => {
            return Err("sslrootcert protects nothing with sslmode=prefer; add sslmode=verify-full".into());
        }
        "prefer" => PgSslMode::Prefer,
        "require" if authority.is_none() => PgSslMode::Require,
        // sqlx trusts the public authorities beside the given one, so without the check of the name
        // anybody's certificate would pass.
        "require" | "verify-ca" | "verify-full" => PgSslMode::VerifyFull,
        _ => {
            return Err(
                "give sslmode (or PGSSLMODE) as disable, prefer, require, verify-ca or verify-full".into()
            );
        }
    };
    if options.get_socket().is_some() || options.get_host().starts_with('/') {
        return Ok(options.ssl_mode(PgSslMode::Disable));
    }
    match authority {
        _ if named == Some("system") => options = options.ssl_root_cert_from_pem(Vec::new()),
        Some(file) if file.is_file() => options = options.ssl_root_cert(file),
        Some(_) if matches!(mode, PgSslMode::VerifyFull) => {
            return Err("sslrootcert (or PGSSLROOTCERT) names no file; correct its path".into());
        }
        _ => {}
    }
    Ok(options.ssl_mode(mode))
}
