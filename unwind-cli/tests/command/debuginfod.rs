//! Debug files from a server on the loopback interface.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::process::Stdio;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;
use std::{fs, thread};

use crate::built_with_binaries::{BUILD_ID, sampled_in_leaf};
use crate::test_dir::{Printed, TestDir, assert_has, succeeded};

struct Server {
    url: String,
    requests: Receiver<String>,
}

impl Server {
    /// Sends `response` to each request, and then waits for the client to hang up.
    fn start(response: Vec<u8>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (sender, requests) = channel();
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                let _ = sender.send(request[0].clone());
                let _ = stream.write_all(&response).and_then(|()| stream.read(&mut [0]));
            }
        });
        Self { url, requests }
    }

    fn sending(status: u32, body: &[u8]) -> Self {
        let head = format!(
            "HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: {}\r\n\r\n",
            body.len()
        );
        Self::start([head.as_bytes(), body].concat())
    }

    fn request_count(&self) -> usize {
        self.requests.try_iter().count()
    }
}

/// A recording of a stripped program, and that program as it was before.
fn stripped() -> (TestDir, Vec<u8>) {
    let dir = sampled_in_leaf();
    let whole = fs::read(dir.path("workload")).unwrap();
    dir.run("strip workload");
    (dir, whole)
}

fn script(dir: &TestDir, urls: &str, settings: &[(&str, &str)]) -> Printed {
    let mut command = dir.command("unwind script");
    succeeded(command.env("DEBUGINFOD_URLS", urls).envs(settings.iter().copied()).output().unwrap())
}

fn cached_file_count(dir: &TestDir) -> usize {
    let files = fs::read_dir(dir.path(&format!(".cache/debuginfod_client/{BUILD_ID}")));
    files.map_or(0, Iterator::count)
}

#[test]
fn a_debug_file_is_fetched_once_and_then_comes_from_the_cache() {
    let (dir, whole) = stripped();
    let (lacking, server) = (Server::sending(404, b""), Server::sending(200, &whole));
    let printed = script(&dir, &format!("{} {}/", lacking.url, server.url), &[]);
    assert_has(&printed.out, " leaf+0x0 ");
    assert!(
        printed.err.starts_with("fetching: the debuginfo of workload (")
            && printed.err.lines().count() == 1
    );
    assert_eq!(
        server.requests.recv().unwrap(),
        format!("GET /buildid/{BUILD_ID}/debuginfo HTTP/1.1")
    );
    for urls in [&*server.url, ""] {
        let again = script(&dir, urls, &[]);
        assert_eq!((&again.out, &*again.err, server.request_count()), (&printed.out, "", 0));
    }
    assert_eq!(cached_file_count(&dir), 1);
}

#[test]
fn a_binary_that_is_gone_is_fetched_and_one_with_dwarf_needs_nothing() {
    let dir = sampled_in_leaf();
    let server = Server::sending(200, &fs::read(dir.path("workload")).unwrap());
    assert_eq!((&*script(&dir, &server.url, &[]).err, server.request_count()), ("", 0));
    fs::remove_file(dir.path("workload")).unwrap();
    assert_has(&script(&dir, &server.url, &[]).out, " leaf+0x0 ");
    assert_has(&server.requests.recv().unwrap(), "/executable ");
}

#[test]
fn a_file_that_no_server_has_is_not_asked_for_again_soon() {
    let (dir, server) = (stripped().0, Server::sending(404, b""));
    for expected_requests in [1, 0] {
        assert_eq!(
            (&*script(&dir, &server.url, &[]).err, server.request_count()),
            ("", expected_requests)
        );
    }
}

#[test]
fn a_bad_server_costs_one_warning_and_leaves_nothing_in_the_cache() {
    let (dir, whole) = stripped();
    let mut other_build = whole.clone();
    let id = whole.windows(4).position(|bytes| bytes == [1, 2, 3, 4]).unwrap();
    other_build[id] = 0xff;
    let of_unknown_size = [b"HTTP/1.1 200 X\r\n\r\n", &whole[..]].concat();
    let stalled = b"HTTP/1.1 200 X\r\nContent-Length: 99\r\n\r\nabc";
    let (quick, small) = (("DEBUGINFOD_TIMEOUT", "1"), ("DEBUGINFOD_MAXSIZE", "1000"));
    let servers = [
        (Server::sending(200, &other_build), None, "another build"),
        (Server::sending(200, &whole[..whole.len() - 1]), None, "damaged"),
        (Server::sending(500, b""), None, "500"),
        (Server::sending(200, &whole), Some(small), "over 1000 bytes"),
        (Server::start(of_unknown_size), Some(small), "over 1000 bytes"),
        (Server::start(Vec::new()), Some(quick), "timeout"),
        (Server::start(stalled.into()), Some(quick), "timeout"),
        (Server::start(stalled.into()), Some(("DEBUGINFOD_MAXTIME", "1")), "timeout"),
    ];
    let is_down =
        format!("http://{}", TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
    let cases = servers.iter().map(|(server, setting, cause)| (&*server.url, *setting, *cause));
    for (url, setting, cause) in [(&*is_down, None, "not asked again")].into_iter().chain(cases) {
        let printed = script(&dir, url, setting.as_slice());
        assert_has(&printed.err, cause);
        assert_has(&printed.out, "workload+0x");
        assert_eq!(
            (printed.err.matches("warning").count(), cached_file_count(&dir)),
            (1, 0),
            "{cause}"
        );
    }
}

#[test]
fn an_interrupted_download_leaves_nothing_in_the_cache() {
    let (dir, server) = (stripped().0, Server::start(b"HTTP/1.1 200 X\r\n\r\nabc".into()));
    let mut command = dir.command("unwind script");
    let mut child =
        command.env("DEBUGINFOD_URLS", &server.url).stderr(Stdio::piped()).spawn().unwrap();
    let mut line = String::new();
    BufReader::new(child.stderr.take().unwrap()).read_line(&mut line).unwrap();
    thread::sleep(Duration::from_millis(100));
    child.kill().unwrap();
    child.wait().unwrap();
    assert_has(&line, "fetching: ");
    assert_eq!(cached_file_count(&dir), 0);
}
