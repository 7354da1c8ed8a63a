//! Fetches files from the servers in `DEBUGINFOD_URLS`, within limits of time and size.

use std::collections::HashSet;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use indicatif::HumanBytes;
use unwind_process::Module;
use ureq::Agent;
use ureq::tls::{Certificate, TlsConfig};

use super::cache::Wanted;
use crate::message::{print_message, progress_bar};
use crate::text::file_name;

const DEFAULT_SILENT_SECONDS: u64 = 20;
const DEFAULT_SECONDS_FOR_A_FILE: u64 = 300;
const DEFAULT_MAX_BYTES: u64 = 2 << 30;
/// An empty file in the cache says that no server had the file. elfutils believes it this long.
const MISS_IS_BELIEVED: Duration = Duration::from_secs(600);

#[derive(Debug)]
pub(super) struct Servers {
    /// Those that have not failed. One that has is not asked again, and so costs one warning.
    urls: Vec<String>,
    /// Made on first use, since reading the system's certificates takes a while.
    agent: Option<Agent>,
    asked_for: HashSet<PathBuf>,
    /// A server that has failed may have the files that the others lack.
    has_any_failed: bool,
}

/// What a server that works makes of a request.
enum Reply {
    Fetched,
    NotFound,
    TooLarge { limit: u64 },
}

impl Servers {
    pub(super) fn from_environment() -> Self {
        let urls = env::var("DEBUGINFOD_URLS").unwrap_or_default();
        // elfutils also takes words such as `ima:ignore` there.
        let urls = urls.split_whitespace().filter(|word| !word.starts_with("ima:"));
        let urls = urls.map(|url| url.trim_end_matches('/').to_owned()).collect();
        Self { urls, agent: None, asked_for: HashSet::new(), has_any_failed: false }
    }

    /// Puts the file at `path`, if a server has it.
    pub(super) fn fetch(&mut self, wanted: &Wanted<'_>, module: &Path, path: &Path) {
        if self.urls.is_empty() || is_recent_miss(path) || !self.asked_for.insert(path.into()) {
            return;
        }
        let description = format!("the {} of {}", wanted.kind, file_name(module));
        let agent = self.agent.get_or_insert_with(agent);
        for url in self.urls.clone() {
            match download(agent, &url, wanted, &description, path) {
                Ok(Reply::Fetched) => return,
                Ok(Reply::NotFound) => continue,
                Ok(Reply::TooLarge { limit }) => {
                    let advice = "raise DEBUGINFOD_MAXSIZE to fetch it";
                    let message = format!("{description} is over {limit} bytes; {advice}");
                    return print_message("warning", message);
                }
                Err(error) => {
                    let (server, outcome) = (shown(&url), "this server is not asked again");
                    let message = format!("cannot fetch {description} from {server}: {error:#}");
                    print_message("warning", format_args!("{message}; {outcome}"));
                    self.urls.retain(|other| *other != url);
                    self.has_any_failed = true;
                }
            }
        }
        if !self.has_any_failed {
            // Without the note, the next run only asks again.
            let _ = create_parent(path).and_then(|_| fs::write(path, ""));
        }
    }
}

fn download(
    agent: &Agent,
    server: &str,
    wanted: &Wanted<'_>,
    description: &str,
    path: &Path,
) -> Result<Reply> {
    let body = match agent.get(format!("{server}/buildid/{}", wanted.relative_path())).call() {
        Ok(response) => response.into_body(),
        Err(ureq::Error::StatusCode(404)) => return Ok(Reply::NotFound),
        Err(error) => bail!(error),
    };
    let (size, limit) = (body.content_length(), setting("DEBUGINFOD_MAXSIZE", DEFAULT_MAX_BYTES));
    let limit = limit.unwrap_or(u64::MAX);
    if size.is_some_and(|size| size > limit) {
        return Ok(Reply::TooLarge { limit });
    }
    let amount = size.map(|size| format!(" ({})", HumanBytes(size))).unwrap_or_default();
    print_message("fetching", format_args!("{description}{amount} from {}", shown(server)));

    // Other clients read the cache too, and Ctrl-C must leave nothing in it. So the download goes
    // to a file without a name, and is copied once it has been checked.
    let unwritable = || format!("cannot write {}", path.display());
    let directory = create_parent(path).with_context(unwritable)?;
    let mut file = tempfile::tempfile_in(directory).with_context(unwritable)?;
    let mut body = progress_bar(size).wrap_read(body.into_reader().take(limit.saturating_add(1)));
    if io::copy(&mut body, &mut file)? > limit {
        return Ok(Reply::TooLarge { limit });
    }
    let is_wanted = Module::from_file(path, &file).is_ok_and(|file| wanted.is(&file));
    ensure!(is_wanted, "it sent another build, or a damaged file");
    let mut copy = tempfile::NamedTempFile::new_in(directory).with_context(unwritable)?;
    file.rewind()
        .and_then(|()| io::copy(&mut file, copy.as_file_mut()))
        .with_context(unwritable)?;
    copy.persist(path).with_context(unwritable)?;
    Ok(Reply::Fetched)
}

fn agent() -> Agent {
    let seconds = |name, default| setting(name, default).map(Duration::from_secs);
    let silence = seconds("DEBUGINFOD_TIMEOUT", DEFAULT_SILENT_SECONDS);
    let roots = rustls_native_certs::load_native_certs().certs;
    let roots = roots.iter().map(|root| Certificate::from_der(root).to_owned());
    // rustls prefers aws-lc for its post-quantum ciphers, but that is far larger to build.
    #[allow(deprecated)]
    let ciphers = Arc::new(rustls::crypto::ring::default_provider());
    let tls =
        TlsConfig::builder().unversioned_rustls_crypto_provider(ciphers).root_certs(roots.into());
    let config = Agent::config_builder()
        .tls_config(tls.build())
        .user_agent(concat!("unwind/", env!("CARGO_PKG_VERSION")))
        .timeout_resolve(silence)
        .timeout_connect(silence)
        .timeout_per_read(silence)
        .timeout_global(seconds("DEBUGINFOD_MAXTIME", DEFAULT_SECONDS_FOR_A_FILE));
    config.build().into()
}

/// A limit from the environment. As for elfutils, 0 or less means none.
fn setting(name: &str, default: u64) -> Option<u64> {
    // A time that is too long to be added to the clock is no limit either.
    const LARGEST: u64 = 1 << 48;
    match env::var(name).ok().and_then(|text| text.trim().parse::<i64>().ok()) {
        Some(given) => u64::try_from(given).ok().filter(|limit| (1..LARGEST).contains(limit)),
        None => Some(default),
    }
}

fn is_recent_miss(path: &Path) -> bool {
    let miss = fs::metadata(path).ok().filter(|file| file.len() == 0);
    let age = miss.and_then(|file| file.modified().ok()?.elapsed().ok());
    age.is_some_and(|age| age < MISS_IS_BELIEVED)
}

fn create_parent(path: &Path) -> io::Result<&Path> {
    let parent = path.parent().unwrap_or(path);
    fs::create_dir_all(parent).map(|()| parent)
}

/// A server's URL without any password in it.
fn shown(url: &str) -> &str {
    url.rsplit('@').next().unwrap_or(url)
}
