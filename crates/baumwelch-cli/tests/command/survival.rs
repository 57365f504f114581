//! Training that is stopped, and writes that fail.

use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use signal_hook::consts::{SIGINT, SIGTERM};

use crate::support::{Folder, assert_near};

/// Long enough to be caught in the act, since every iteration writes a checkpoint.
const TRAIN: &str = "train long.csv --states 2..3 --starts 1 --iterations 300 --tolerance 0";

/// A folder with the uninterrupted result in `whole.json`.
fn prepared() -> Folder {
    let folder = Folder::new();
    folder.run("sample textbook.json --length 20000 -o long.csv");
    folder.run(&format!("{TRAIN} -o whole.json"));
    folder
}

/// Starts training into `output`, and waits for the checkpoint of a model with this many states.
fn start(folder: &Folder, output: &str, states: usize) -> Child {
    let mut command = folder.command(&format!("{TRAIN} -o {output} --checkpoint-every 0"));
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let checkpoint = folder.path(&format!("{output}.checkpoint"));
    while !baumwelch::Hmm::load(&checkpoint).is_ok_and(|model| model.n_states() == states) {
        assert!(child.try_wait().unwrap().is_none(), "training ended too soon");
        std::thread::sleep(Duration::from_millis(1));
    }
    child
}

/// Only a process that dies by the signal stops the shell loop that started it.
fn stop(mut child: Child, signal: i32) {
    Command::new("sh").args(["-c", &format!("kill -{signal} {}", child.id())]).status().unwrap();
    assert_eq!(child.wait().unwrap().signal(), Some(signal));
}

fn interrupt(child: Child) {
    stop(child, SIGINT);
}

fn assert_resumes(folder: &Folder) {
    let finished = folder.command(&format!("{TRAIN} -o model.json")).output().unwrap();
    assert!(String::from_utf8_lossy(&finished.stderr).contains("Resuming"), "{finished:?}");
    assert_eq!(folder.read("model.json"), folder.read("whole.json"));
    assert!(!folder.path("model.json.checkpoint").exists());
}

#[test]
fn resuming_after_a_kill_gives_the_uninterrupted_model() {
    let folder = prepared();
    let mut child = start(&folder, "model.json", 3);
    child.kill().unwrap();
    child.wait().unwrap();
    assert_resumes(&folder);
}

#[test]
fn ctrl_c_leaves_the_best_model_so_far() {
    let folder = prepared();
    interrupt(start(&folder, "model.json", 2));
    assert!(folder.run("show model.json").contains("interrupted"));
    let notes = &folder.model().metadata["training"];
    let saved = notes["log_likelihood"].as_f64().unwrap();
    assert_near(saved, folder.score("model.json long.csv"), 1e-6);
    assert_resumes(&folder);
}

#[test]
fn an_interrupted_run_spares_a_finished_model_and_other_jobs() {
    let folder = prepared();
    let whole = folder.read("whole.json");
    interrupt(start(&folder, "whole.json", 2));
    assert_eq!(folder.read("whole.json"), whole);
    assert!(folder.run("show whole-2.json").contains("interrupted"));

    folder.run("sample textbook.json --length 20000 --seed 1 -o long.csv");
    let other = folder.command(&format!("{TRAIN} -o whole.json")).output().unwrap();
    assert!(other.status.success() && !String::from_utf8_lossy(&other.stderr).contains("Resuming"));
}

#[test]
fn a_failed_write_leaves_the_old_model() {
    let folder = Folder::new();
    folder.train("counts.csv --states 1");
    let before = folder.read("model.json");
    // No file may grow past one block, as on a full disk.
    let script =
        "trap '' XFSZ; ulimit -f 1; exec \"$0\" train english.txt --states 2 -o model.json";
    let mut command = Command::new("sh");
    command.args(["-c", script, env!("CARGO_BIN_EXE_baumwelch")]).current_dir(folder.path(""));
    assert_eq!(command.output().unwrap().status.code(), Some(1));
    assert_eq!(folder.read("model.json"), before);
}

#[cfg(target_os = "linux")]
#[test]
fn a_model_too_large_for_memory_is_an_error() {
    let folder = Folder::new();
    let rows: String = (0..50).map(|row| format!("{}.5\n", row * 37 % 23)).collect();
    folder.write("short.csv", format!("level\n{rows}"));
    let script = "ulimit -v 6000000; exec \"$0\" train short.csv -k 10000 --threads 2";
    let mut command = Command::new("sh");
    command.args(["-c", script, env!("CARGO_BIN_EXE_baumwelch")]).current_dir(folder.path(""));
    let finished = command.output().unwrap();
    assert_eq!(finished.status.code(), Some(1), "{finished:?}");
    assert!(String::from_utf8_lossy(&finished.stderr).contains("memory"), "{finished:?}");
}

#[cfg(target_os = "linux")]
#[test]
fn a_signal_during_a_write_leaves_no_file() {
    let folder = Folder::new();
    std::fs::create_dir(folder.path("out")).unwrap();
    let mut command = folder.command("sample textbook.json --length 100000000000 -o out/long.csv");
    let mut child = command.spawn().unwrap();
    let is_written = |file: std::fs::DirEntry| {
        file.path()
            .read_link()
            .is_ok_and(|target| target.parent().is_some_and(|it| it.ends_with("out")))
            && file.path().metadata().is_ok_and(|it| it.len() > 0)
    };
    while !std::fs::read_dir(format!("/proc/{}/fd", child.id())).unwrap().flatten().any(is_written)
    {
        assert!(child.try_wait().unwrap().is_none(), "the command ended too soon");
    }
    // Under a shell's background job the command would ignore SIGINT, and fill the disk.
    stop(child, SIGTERM);
    assert_eq!(folder.path("out").read_dir().unwrap().count(), 0);
}

#[test]
fn a_descriptor_is_written_to_and_not_replaced() {
    let folder = Folder::new();
    let sample = folder.run("sample textbook.json -n 2");
    for (target, redirection) in
        [("/dev/stdout", ">> log"), ("/dev/stdout", "> log"), ("/dev/fd/3", ">> log 3>&1")]
    {
        let script = format!(
            "rm -f log; {{ echo a; \"$0\" sample textbook.json -n 2 -o {target}; echo b; }} {redirection}"
        );
        let mut command = Command::new("sh");
        command.args(["-c", &script, env!("CARGO_BIN_EXE_baumwelch")]).current_dir(folder.path(""));
        assert!(command.status().unwrap().success());
        assert_eq!(folder.read("log"), format!("a\n{sample}b\n"), "{script}");
    }
}
