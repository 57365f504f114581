//! FASTA and plain text.

use baumwelch::Emission;

use crate::support::{Folder, assert_near, column, gzip, numbers};

fn symbols(folder: &Folder) -> String {
    let Emission::Categorical(emission) = &folder.model().emissions[0] else {
        panic!("not categorical")
    };
    emission.symbols.join(" ")
}

#[test]
fn two_states_find_the_vowels() {
    let summary = Folder::new().run("train english.txt --states 2");
    let vowels = summary.lines().find(|line| line.contains('␣')).unwrap();
    assert!("aeiou".chars().all(|vowel| vowels.contains(vowel)), "{summary}");
    assert!(!"bcdfhlmnrstvw".chars().any(|consonant| vowels.contains(consonant)), "{summary}");
}

#[test]
fn islands_come_out_as_bed() {
    let folder = Folder::new();
    folder.train("islands.fa --states 2");
    let bed = folder.run("decode model.json islands.fa");
    let table = format!("name,start,end,state\n{}", bed.replace('\t', ","));
    let truth = [1900.0, 2600.0, 5000.0, 5900.0, 7200.0, 1500.0, 2600.0, 4800.0];
    assert_eq!(bed.lines().count(), truth.len(), "{bed}");
    numbers(&table, "end")
        .into_iter()
        .zip(truth)
        .for_each(|(end, truth)| assert_near(end, truth, 80.0));
    assert_eq!(bed.matches("contig2\t0\t").count(), 1);
}

#[test]
fn untidy_fasta_gives_the_clean_result() {
    let folder = Folder::new();
    let clean = folder.train("islands.fa --states 1");
    let fasta = folder.read("islands.fa");
    let forms = [
        fasta.to_lowercase(),
        fasta.replace('\n', " \r\n\r\n"),
        fasta.replace('T', "U"),
        fasta.replace("GATC", "GA NRY-TC"),
        format!("\u{feff}; a comment\n>empty\n{}", fasta.trim_end()),
    ];
    for form in forms {
        folder.write("form", gzip(form));
        assert_near(folder.score("model.json form"), clean, 1e-8);
    }
    folder.write("bad.fa", ">x\nACGT\nAC7T\n");
    folder.fails("score model.json bad.fa", "bad.fa: line 3, column 3: \"7\"");
    folder.write("bad.fa", ">x\nACGT\nACET\n");
    folder.fails("score model.json bad.fa", "bad.fa: line 3: \"E\" is not among");
}

#[test]
fn the_alphabet_follows_the_letters() {
    let folder = Folder::new();
    for (letters, alphabet) in [
        ("AAGN", "A C G T"),
        ("acgu", "A C G U"),
        ("MKVLAX*", "A C D E F G H I K L M N P Q R S T V W Y"),
    ] {
        folder.write("one.fa", format!(">one\n{letters}\n"));
        folder.train("one.fa --states 1");
        assert_eq!(symbols(&folder), alphabet);
    }
}

#[test]
fn lines_longer_than_a_block_stay_one_sequence() {
    let folder = Folder::new();
    let files = [
        ("long.fa", ">one\n", "ACGTN", "", 5),
        ("long.txt", "", "aé b", "--by char", 4),
        ("words.txt", "", " to bé", "--by word", 2),
    ];
    for (name, title, unit, by, symbols) in files {
        folder.write(name, format!("{title}{}", unit.repeat(700_000)));
        let trained = folder.json(&format!("train {name} {by} --states 1 --iterations 1"));
        assert_eq!(
            (&trained["sequences"], &trained["steps"]),
            (&1.into(), &(700_000 * symbols).into())
        );
    }
}

#[test]
fn a_model_of_words_remembers_that_it_is_one() {
    let folder = Folder::new();
    folder.write("words.txt", "The cat  sat\n\n the dog sat \n");
    folder.train("words.txt --by word --case ignore --states 1");
    assert_eq!(symbols(&folder), "cat dog sat the");
    let decoded = folder.pipe("decode model.json -", "\nTHE dog\n");
    assert_eq!(decoded, "sequence,step,symbol,state\n2,1,THE,0\n2,2,dog,0\n");
    let sampled = folder.run("sample model.json --length 5 --sequences 3");
    assert_eq!(column(&folder.pipe("score model.json - --each", sampled), "steps"), ["5"; 3]);
}
