//! Damaged files give a result or an error, never a panic. `FUZZ_ROUNDS` sets the effort.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::support::{COUNTS, Folder, gzip};

const PIECES: [&[u8]; 22] = [
    b",",
    b";",
    b"\t",
    b"\n",
    b"\r",
    b"\"",
    b"\"\"",
    b" ",
    b">",
    b"#",
    b".",
    b"-",
    b"NA",
    b"1e308",
    b"1e-320",
    b"99999999999",
    b"\0",
    b"\xff\xfe",
    b"\xef\xbb\xbf",
    b"\xcc\x81",
    b"\xc2\xa0",
    b"Total",
];

fn damage(bytes: &mut Vec<u8>, rng: &mut ChaCha8Rng) {
    let at = rng.random_range(0..=bytes.len());
    let end = bytes.len().min(at + rng.random_range(0..30));
    match rng.random_range(0..6) {
        0 => drop(bytes.drain(at..end)),
        1 => bytes.truncate(at),
        2 => drop(bytes.splice(at..at, bytes[at..end].to_vec())),
        3 if at < end => bytes[at] = rng.random(),
        _ => drop(bytes.splice(at..at, PIECES.choose(rng).unwrap().to_vec())),
    }
}

#[test]
fn no_damage_makes_the_command_panic() {
    let rounds = std::env::var("FUZZ_ROUNDS").map_or(300, |rounds| rounds.parse().unwrap());
    let folder = Folder::new();
    let start = |name: &str| folder.read(name).as_bytes()[..200].to_vec();
    let files = [
        ("a.csv", COUNTS.into(), ""),
        ("b.csv", start("pump.csv"), ""),
        (
            "c.csv",
            start("diary.csv"),
            "--sequence-column patient --columns coughs,sleep --state-column phase",
        ),
        (
            "l.csv",
            start("visits.csv"),
            "--sequence-column patient --time-column date --columns capacity --family gaussian",
        ),
        ("m.csv", start("rates.csv"), "--columns rate --covariates inflation --lags 1"),
        ("d.txt", "Title;\n\nx;y\n1,5;2\n\"2,5\";3\n0,5;1\n".into(), ""),
        ("e.fa", start("islands.fa"), ""),
        ("f.txt", start("english.txt"), ""),
        ("g.txt", start("english.txt"), "--by word"),
        ("h.csv.gz", gzip(COUNTS), ""),
        ("j.npy", crate::formats::npy("<i2", "False", "(6, 2)", 0..24), ""),
        ("k.txt", "x  y\n\"1\" 1.5  2\n\"2\" 2.5 7\n\"3\" 0.5 3\n".into(), ""),
        ("i.parquet", crate::parquet::from_whole_numbers(COUNTS), ""),
    ];
    for seed in 0..rounds {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let (name, mut bytes, options) = files.choose(&mut rng).unwrap().clone();
        if name.ends_with("parquet") {
            // Any change of length is caught at once.
            let at = rng.random_range(0..bytes.len());
            bytes[at] = rng.random();
        } else {
            (0..rng.random_range(1..5)).for_each(|_| damage(&mut bytes, &mut rng));
        }
        folder.write(name, &bytes);
        let run = |arguments: String| {
            let finished = folder.command(&arguments).output().unwrap();
            let (code, input) = (finished.status.code(), bytes.escape_ascii());
            assert!(
                matches!(code, Some(0 | 1)),
                "seed {seed}, {arguments} on {input}: {finished:?}"
            );
            finished.status.success()
        };
        if run(format!("train {name} {options} --states 2 --starts 1 --iterations 2 -o model.json"))
        {
            let command = ["decode", "filter", "report", "forecast"].choose(&mut rng).unwrap();
            run(format!("{command} model.json {name}"));
        }
    }
}
