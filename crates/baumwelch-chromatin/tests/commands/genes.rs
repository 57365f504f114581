//! ConvertGeneTable, where the reference files do not reach.

use crate::support::Scratch;

const LINE: &str = "ConvertGeneTable -nobin -l @sizes -u @out/u -v @out/v @table P toy";
/// Its name is empty.
const GENE: &str = "\tchr1\t-\t100\t500\t100\t500\t2\t100,400,\t200,500,\n";

#[test]
fn a_gene_that_is_taken_for_the_header_draws_a_warning() {
    let table = format!("{}{GENE}", GENE.replace('-', "+"));
    let scratch = Scratch::with(&[("sizes", "chr1\t1000\n"), ("table", &table)]);
    assert!(scratch.run(LINE).contains("add -noheader"));
    assert_eq!(scratch.read("out/v/toy/PTSS.toy.txt"), "chr1\t499\t-\n");
    assert_eq!(scratch.run(&format!("{LINE} -noheader")), "");
    assert_eq!(scratch.read("out/v/toy/PTSS.toy.txt"), "chr1\t100\t+\nchr1\t499\t-\n");
    assert_eq!(scratch.read("out/u/toy/PExon.toy.bed"), "chr1\t100\t200\nchr1\t400\t500\n");
}

#[test]
fn a_bad_row_leaves_no_file() {
    let scratch = Scratch::with(&[("sizes", "chr1\t1000\n")]);
    for (from, to, message) in [
        ("chr1", "chrUn", "line 3: the chromosome \"chrUn\" is not in"),
        ("-", ".", "line 3: expected a strand"),
        ("200,500,", "200,", "line 3: 2 exons start, but only 1 end"),
    ] {
        scratch.write("table", format!("name\n{GENE}{}", GENE.replace(from, to)));
        scratch.rejects(LINE, message);
    }
    assert_eq!(scratch.list("out"), [""; 0]);
}
