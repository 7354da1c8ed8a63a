//! Processes that see other files, and another pid, than perf does.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use super::jit::{assert_named, with_jit};
use super::{DWARF, RECORD, assert_true_stacks};
use crate::test_dir::{TestDir, assert_has, json_lines, succeeded};

const UNSHARE: &str = "unshare -m -p -f --kill-child sh -e contained.sh";

struct Container(Child);

impl Drop for Container {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
#[ignore = "needs perf, and the right to make namespaces"]
fn a_running_container_has_its_own_binaries_and_perf_map() {
    let dir = with_jit();
    // Inside, the program has the path of another one, in a /tmp of its own.
    let script = "exec 3<jit; mount -t tmpfs none /tmp; mkdir -p \"$PWD\"; cd \"$PWD\"
        cat <&3 >other; chmod +x other; exec ./other map,forever";
    dir.write("contained.sh", script).write("other.c", "int main(void) { return 0; }");
    dir.run("cc other.c -o other");
    let mut container = Container(dir.command(UNSHARE).stdout(Stdio::piped()).spawn().unwrap());
    BufReader::new(container.0.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    let pid = fs::read_to_string(format!("/proc/{0}/task/{0}/children", container.0.id())).unwrap();
    let pid = pid.trim();

    for recording in ["", "-B -N", "--buildid-mmap"] {
        dir.run(&format!("{RECORD} {DWARF} {recording} -p {pid} -- sleep 0.3"));
        for reading in [String::new(), format!("--sysroot /proc/{pid}/root")] {
            let printed = dir.run(&format!("unwind script --format json --no-inline {reading}"));
            assert_named(&json_lines(&printed.out));
            assert_eq!(printed.err, "", "{recording} {reading}");
        }
    }
}

#[test]
#[ignore = "needs perf, and the right to make namespaces"]
fn the_hosts_file_is_not_silently_taken_for_that_of_a_container_that_has_ended() {
    let dir = TestDir::with_workload("");
    fs::rename(dir.path("workload"), dir.path("inside")).unwrap();
    dir.compile("-Dleaf=another");
    dir.write("contained.sh", "mount --bind inside workload; exec ./workload");
    for options in ["-B -N", "-N"] {
        dir.run(&format!("{RECORD} {DWARF} {options} -- {UNSHARE}"));
        assert_has(
            &dir.run("unwind script --no-inline").err,
            "/workload: its inode is not the one",
        );
    }

    let recording = fs::File::open(dir.path("perf.data")).unwrap();
    let piped = dir.command("unwind script --no-inline -").stdin(recording).output().unwrap();
    assert_has(&succeeded(piped).err, "/workload: its inode is not the one");

    // perf has listed the build id of the host's file, which must not rule out the true one.
    let copy = dir.path("image").join(dir.path("workload").strip_prefix("/").unwrap());
    fs::create_dir_all(copy.parent().unwrap())
        .and_then(|()| fs::copy(dir.path("inside"), copy))
        .unwrap();
    for directory in ["usr", "lib"] {
        std::os::unix::fs::symlink(format!("/{directory}"), dir.path("image").join(directory))
            .unwrap();
    }
    assert_true_stacks(&dir.samples("--sysroot image"), "main");
}

#[test]
#[ignore = "needs perf, and the right to make namespaces"]
fn a_path_may_mean_the_hosts_file_and_a_containers_in_one_recording() {
    let dir = TestDir::with_workload("");
    fs::rename(dir.path("workload"), dir.path("inside")).unwrap();
    dir.compile("-Dleaf=another");
    // The container's first process ends at once. Its last outlives the recording.
    let contained = "mount --bind inside workload; ./workload; ./workload long >/dev/null 2>&1 &
        echo $! >pid; sleep 0.5";
    dir.write("contained.sh", contained)
        .write("all.sh", "./workload; unshare -m sh -e contained.sh");
    dir.run(&format!("{RECORD} {DWARF} -- sh all.sh"));
    let pid = fs::read_to_string(dir.path("pid")).unwrap();
    let (of_the_last, of_all) =
        (dir.samples(&format!("--pid {pid} --buildid-dir .")), dir.run("unwind script"));
    succeeded(dir.command("sh -c").arg(format!("kill {pid}")).output().unwrap());
    assert_true_stacks(&of_the_last, "main");
    // perf may list the id of either file.
    assert!(
        of_all.out.contains(" another+") || of_all.err.contains("the recorded inode, but another")
    );
}
