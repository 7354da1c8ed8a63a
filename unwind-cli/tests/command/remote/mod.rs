//! `unwind stack` and `unwind record`, on the program that `unwind-remote` tests with.

mod record;
mod stack;

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use crate::test_dir::TestDir;

fn with_target() -> TestDir {
    let dir = TestDir::new();
    dir.write("target.c", include_str!("../../../../unwind-remote/tests/remote/target.c"));
    dir.run("cc -O2 -g -pthread -Wl,--build-id target.c -o target");
    dir
}

/// A process that is killed when this is dropped.
struct Running(Child);

impl Running {
    /// Returns once the command has printed a line.
    fn start(dir: &TestDir, line: &str) -> Self {
        let mut child =
            dir.command(line).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
        Self(child)
    }

    /// Waits until no thread is traced, and each is in one of these states.
    #[track_caller]
    fn expect_states(&self, letters: &str) {
        let is_as_expected = |thread: std::io::Result<std::fs::DirEntry>| {
            let status = std::fs::read_to_string(thread.unwrap().path().join("status")).unwrap();
            status.contains("TracerPid:\t0")
                && letters.chars().any(|letter| status.contains(&format!("State:\t{letter}")))
        };
        let start = Instant::now();
        while !std::fs::read_dir(format!("/proc/{}/task", self.0.id())).unwrap().all(is_as_expected)
        {
            assert!(start.elapsed() < Duration::from_secs(10), "a thread is not in {letters}");
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
