//! Each thread's own stack, as a sampler sees it.

use std::sync::mpsc::channel;
use std::thread;

use stack_merge::{Label, LabelReader, LabelStack, current, label, switch_to};

fn names(reader: LabelReader) -> Vec<String> {
    reader.labels(&mut [0; 256]).map(|label| label.to_string()).collect()
}

#[test]
fn another_thread_reads_the_labels_until_their_owner_exits() {
    let ((send_reader, readers), (send_wake, wake)) = (channel(), channel::<()>());
    let owner = thread::spawn(move || {
        assert!(LabelReader::find_current().is_none());
        label!("waiting");
        send_reader.send(LabelReader::current()).unwrap();
        wake.recv().unwrap_err();
    });
    let reader = readers.recv().unwrap();
    assert_eq!(names(reader), ["waiting"]);
    drop(send_wake);
    owner.join().unwrap();

    // This thread is likely to get the same id and the same slot.
    let successor = thread::spawn(move || {
        label!("successor");
        (names(reader), names(LabelReader::find_current().unwrap()))
    });
    assert_eq!(successor.join().unwrap(), (vec![], vec!["successor".into()]));
}

#[test]
fn labels_that_outlive_their_thread_reach_no_other() {
    for _ in 0..3 {
        let thread = thread::spawn(|| {
            std::mem::forget(current().push(Label::new("forgotten")));
            names(LabelReader::find_current().unwrap())
        });
        assert_eq!(thread.join().unwrap(), ["forgotten"]);
    }
}

#[test]
fn readers_follow_a_switch_of_fibers() {
    label!("scheduler");
    let reader = LabelReader::current();
    let fiber = Box::leak(LabelStack::boxed());
    let scheduler = switch_to(fiber);
    label!("fiber");
    assert_eq!(names(reader), ["fiber"]);
    switch_to(scheduler);
    assert_eq!(names(reader), ["scheduler"]);
}

#[cfg(unix)]
#[test]
fn a_handler_never_sees_half_a_push() {
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

    const SIGNALS: usize = 3000;
    const TEXTS: [&str; 3] = ["a", "bbbbbbbbbbbbbbbbbbbbbbbbbbbbbb", "ccccccccccc"];
    static SEEN: AtomicUsize = AtomicUsize::new(0);
    static TORN: AtomicUsize = AtomicUsize::new(0);

    extern "C" fn handler(_: libc::c_int) {
        let mut buffer = [0; 512];
        let labels = LabelReader::find_current()
            .map(|reader| reader.labels(&mut buffer))
            .unwrap_or_default();
        let is_whole =
            |label: Label<'_>| TEXTS.contains(&label.name()) && label.text() == Some(label.name());
        SEEN.fetch_add(usize::from(labels.clone().count() > 0), SeqCst);
        TORN.fetch_add(labels.filter(|&label| !is_whole(label)).count(), SeqCst);
    }

    // SAFETY: the handler only does what is safe in one, and no other test uses this signal.
    let pusher = unsafe {
        libc::signal(libc::SIGUSR1, handler as extern "C" fn(_) as libc::sighandler_t);
        libc::pthread_self() as usize
    };
    let sender = thread::spawn(move || {
        for _ in 0..SIGNALS {
            // SAFETY: the thread outlives this one.
            unsafe { libc::pthread_kill(pusher as libc::pthread_t, libc::SIGUSR1) };
            thread::sleep(std::time::Duration::from_micros(20));
        }
    });
    for (outer, inner) in TEXTS.iter().cycle().zip(TEXTS[1..].iter().cycle()) {
        label!(outer, text: outer);
        label!(inner, text: inner);
        if sender.is_finished() {
            break;
        }
    }
    sender.join().unwrap();
    assert!(SEEN.load(SeqCst) > 0);
    assert_eq!(TORN.load(SeqCst), 0);
}

#[cfg(target_os = "linux")]
#[test]
fn the_child_of_a_fork_keeps_only_its_own_labels() {
    let ((send_reader, readers), (send_wake, wake)) = (channel(), channel::<()>());
    let other = thread::spawn(move || {
        label!("other");
        send_reader.send(LabelReader::current()).unwrap();
        wake.recv().unwrap_err();
    });
    let others = readers.recv().unwrap();
    label!("own");
    let count = |reader: LabelReader| reader.labels(&mut [0; 64]).count();

    let mut status = -1;
    // SAFETY: the child only reads atomics, and leaves without running any destructor.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::_exit(i32::from(
                (LabelReader::find_current().map(count), count(others)) != (Some(1), 0),
            ));
        }
        libc::waitpid(child, &mut status, 0);
    }
    assert_eq!((status, count(others)), (0, 1));
    drop(send_wake);
    other.join().unwrap();
}
