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
fn the_name_or_an_option_settles_the_alphabet() {
    let folder = Folder::new();
    for name in ["one.fa", "one.faa", "one.fna"] {
        folder.write(name, ">one\nGASYVGAAGT\n");
    }
    folder.fails("train one.fa --states 1", "say --alphabet");
    let cases = [
        ("one.faa", 20),
        ("one.fna", 4),
        ("one.fa --alphabet protein", 20),
        ("one.faa --alphabet dna", 4),
    ];
    for (arguments, size) in cases {
        folder.train(&format!("{arguments} --states 1"));
        assert_eq!(symbols(&folder).split(' ').count(), size, "{arguments}");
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

#[test]
fn other_files_are_not_taken_for_characters() {
    let folder = Folder::new();
    folder.write("numbers.txt", "10 2 3\n2 10\n");
    folder.fails("train numbers.txt --states 1", "say --by word");
    folder.write("moods.txt", "mood\ncalm\nsad\ncalm\nsad\nsad\n");
    folder.fails("train moods.txt --states 1", "say --format table");
    folder.train("moods.txt --states 1 --format table");
    assert_eq!(symbols(&folder), "calm sad");
    folder.write("reads.xz", b"\xfd7zXZ\0");
    folder.fails("train reads.xz --states 1", "only gzip");
    folder.write("reads.fq", "@one\nACGT\n+\nIIHH\n");
    folder.fails("train reads.fq --states 2", "this is FASTQ");
}

#[test]
fn a_forecast_finds_the_likeliest_of_many_words() {
    let folder = Folder::new();
    folder.train("english.txt --by word --states 3 --starts 1 --iterations 5");
    let model = folder.model();
    let Emission::Categorical(words) = &model.emissions[0] else { panic!("not categorical") };
    let forecast = folder.run("forecast model.json english.txt --steps 3");
    let states = ["p_0", "p_1", "p_2"].map(|name| numbers(&forecast, name));
    let found = column(&forecast, "symbol").into_iter().zip(numbers(&forecast, "p_symbol"));
    for (row, (word, probability)) in found.enumerate().take(30) {
        let of = |word: usize| -> f64 {
            (0..3).map(|state| states[state][row] * words.probabilities[state][word]).sum()
        };
        assert_near(probability, (0..words.symbols.len()).map(of).fold(0.0, f64::max), 1e-12);
        let index = words.symbols.iter().position(|own| *own == word).unwrap();
        assert_near(probability, of(index), 1e-12);
    }
}
