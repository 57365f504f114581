//! Names for people to read, in place of files' names and numbers of bases.

use std::collections::HashSet;

const EXTENSIONS: [&str; 7] = ["gz", "bed", "txt", "tsv", "narrowpeak", "broadpeak", "gappedpeak"];
const SEPARATORS: [char; 4] = ['_', '-', '.', ' '];
/// Marks keep their names if none is longer.
const LONGEST_MARK: usize = 24;

/// A name for each of `files`, which belong to `assembly`. If two would be alike, all keep theirs.
pub(super) fn of_files(files: &[String], assembly: &str) -> Vec<String> {
    let names: Vec<_> = files.iter().map(|file| of_file(file, assembly)).collect();
    let distinct: HashSet<_> = names.iter().filter(|name| !name.is_empty()).collect();
    if distinct.len() == files.len() { names } else { files.to_vec() }
}

/// Knows the names that ChromHMM's own files and ConvertGeneTable's have.
fn of_file(file: &str, assembly: &str) -> String {
    let mut parts: Vec<_> = file.split('.').collect();
    while parts.pop_if(|part| EXTENSIONS.contains(&part.to_lowercase().as_str())).is_some() {}
    parts.retain(|&part| part != assembly);
    let name = parts.join(".");
    let split = |ending, words: &str| Some(format!("{} {words}", name.strip_suffix(ending)?));
    let window = |unit| {
        let (source, reach) = name.strip_suffix(unit)?.rsplit_once("TSS")?;
        reach.parse::<u32>().ok().map(|reach| format!("{source} TSS ± {reach} {unit}"))
    };
    let endings =
        [("TSS", "TSS"), ("TES", "TES"), ("Gene", "gene"), ("Exon", "exon"), ("Island", "island")];
    let known = endings.into_iter().find_map(|(ending, words)| split(ending, words));
    let known = known.or_else(|| window("kb")).or_else(|| window("bp"));
    let name = known.as_ref().unwrap_or(&name);
    name.split(['_', ' ']).filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

/// `marks`, less the words that all begin or end with if their names are long, as ENCODE's are.
pub(super) fn of_marks(marks: &[String]) -> Vec<String> {
    if marks.iter().all(|mark| mark.chars().count() <= LONGEST_MARK) {
        return marks.to_vec();
    }
    let marks: Vec<_> = marks.iter().map(|mark| words(mark)).collect();
    // Each name keeps a word.
    let spare = marks.iter().map(Vec::len).min().filter(|_| marks.len() > 1).unwrap_or(1) - 1;
    let shared = |word: &dyn Fn(&[&str]) -> usize| {
        marks.iter().all(|mark| mark[word(mark)] == marks[0][word(&marks[0])])
    };
    let head = (0..spare).take_while(|&at| shared(&|_| at)).count();
    let tail = (0..spare - head).take_while(|&at| shared(&|mark| mark.len() - 1 - at)).count();
    let cut = |count| if count > 0 { "…" } else { "" };
    let shorten = |mark: &Vec<&str>| {
        let kept = mark[head..mark.len() - tail].concat();
        format!("{}{}{}", cut(head), kept.trim_matches(SEPARATORS), cut(tail))
    };
    marks.iter().map(shorten).collect()
}

/// Parts `name` before each separator and each capitalised word, so that `H3K4me3` stays whole.
fn words(name: &str) -> Vec<&str> {
    let bytes = name.as_bytes();
    let begins = |&at: &usize| match bytes[at..] {
        [b'A'..=b'Z', b'a'..=b'z', ..] => !SEPARATORS.contains(&bytes[at - 1].into()),
        [b'A'..=b'Z', ..] => bytes[at - 1].is_ascii_lowercase(),
        _ => SEPARATORS.contains(&bytes[at].into()),
    };
    let ends = (1..bytes.len()).filter(begins).chain([bytes.len()]);
    ends.scan(0, |start, end| Some(&name[std::mem::replace(start, end)..end])).collect()
}

/// A number of bases to about two digits, with its unit.
pub(super) fn of_length(bases: f64) -> String {
    let (value, unit) = match bases.abs() {
        0.0 => return "0".to_owned(),
        ..999.5 => return format!("{bases:.0} bp"),
        ..999_500.0 => (bases / 1e3, "kb"),
        _ => (bases / 1e6, "Mb"),
    };
    let digits = format!("{value:.*}", usize::from(value.abs() < 10.0));
    format!("{} {unit}", digits.trim_end_matches(".0"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_get_readable_names_that_still_differ() {
        let names = |files: &str| {
            of_files(&files.split(' ').map(String::from).collect::<Vec<_>>(), "hg18").join("|")
        };
        assert_eq!(
            names("CpGIsland.hg18.bed.gz RefSeqTSS2kb.hg18.bed my_TES.txt p300_v1.2.narrowPeak"),
            "CpG island|RefSeq TSS ± 2 kb|my TES|p300 v1.2"
        );
        assert_eq!(names("a.bed a.txt"), "a.bed|a.txt");
        assert_eq!(names("hg18.bed"), "hg18.bed");
    }

    #[test]
    fn long_names_of_marks_lose_what_they_share() {
        let names = |marks: &str| {
            of_marks(&marks.split(' ').map(String::from).collect::<Vec<_>>()).join(" ")
        };
        let encode = "wgEncodeBroadHistoneH3k4me3StdRep1 wgEncodeBroadHistoneCtcfStdRep1";
        assert_eq!(names(encode), "…H3k4me3… …Ctcf…");
        assert_eq!(
            names("liver_of_donor_é_H3K4me3.bam liver_of_donor_é_H3K9ac.bam"),
            "…H3K4me3… …H3K9ac…"
        );
        for whole in ["E1-H3K4me3 E1-H3K9ac", "the_only_mark_has_a_long_name"] {
            assert_eq!(names(whole), whole);
        }
    }
}
