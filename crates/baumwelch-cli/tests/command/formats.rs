//! NumPy's `.npy` is read, and other formats are named.

use crate::support::{Folder, assert_near, gzip};

pub fn npy(kind: &str, fortran: &str, shape: &str, data: impl IntoIterator<Item = u8>) -> Vec<u8> {
    let header = format!("{{'descr': '{kind}', 'fortran_order': {fortran}, 'shape': {shape}, }}");
    b"\x93NUMPY\x01\x00\x76\x00"
        .iter()
        .copied()
        .chain(format!("{header:117}\n").bytes())
        .chain(data)
        .collect()
}

#[test]
fn an_array_gives_what_the_same_table_gives() {
    let folder = Folder::new();
    folder.write("table.csv", "column1,column2\n-3,40\n7,-2\n1,5\n");
    let expected = folder.train("table.csv --states 1");
    let (by_row, by_column) = ([-3_i16, 40, 7, -2, 1, 5], [-3_i16, 7, 1, 40, -2, 5]);
    let arrays = [
        npy("<f8", "False", "(3, 2)", by_row.map(|it| f64::from(it).to_le_bytes()).concat()),
        npy("<f4", "True", "(3, 2)", by_column.map(|it| f32::from(it).to_le_bytes()).concat()),
        gzip(npy(">i2", "False", "(3, 2)", by_row.map(i16::to_be_bytes).concat())),
    ];
    for array in arrays {
        folder.write("array", array);
        assert_eq!(folder.train("array --states 1"), expected);
    }
    folder
        .write("array", npy("<f4", "False", "(2,)", [0.1_f32, 0.7].map(f32::to_le_bytes).concat()));
    folder.train("array --states 1");
    let exact = (f64::from(0.1_f32) + f64::from(0.7_f32)) / 2.0;
    assert_near(folder.model().emissions[0].means()[0][0], exact, 1e-14);
    let labels =
        npy("<U2", "False", "(3,)", "a\0b\0c\0".chars().flat_map(|it| u32::from(it).to_le_bytes()));
    let decoded = folder.pipe("decode textbook.json - --columns column1", labels);
    assert_eq!(decoded, "column1,state\na,1\nb,0\nc,0\n");
}

#[test]
fn what_is_not_read_is_named() {
    let folder = Folder::new();
    let files = [
        (npy("|u1", "False", "(2, 2, 2)", [0; 8]), "the shape [2, 2, 2]"),
        (npy("<f8", "False", "(4000000000,)", [0; 8]), "cut short"),
        (npy("|O", "False", "(1,)", [0; 8]), "save it as float64"),
        (b"ARROW1\0\0\xff".into(), "Feather file"),
        (b"\x89HDF\r\n\x1a\n".into(), "HDF5"),
        (b"\x80\x04\x95".into(), "pickle"),
        (gzip(b"X\n\0\0\0\x03"), "R data file"),
        (b"\x01\0\x07".into(), "binary data"),
        (b"[1.5, NaN, 2]".into(), "this is JSON"),
        (b"{\"x\":1}\n{\"x\":2}\n".into(), "this is JSON"),
        (b"<?xml version=\"1.0\"?>".into(), "XML"),
        (b"1.5,2.5,0.5\n".into(), "these are numbers"),
    ];
    for (content, message) in files {
        folder.write("file", content);
        folder.fails("train file --states 1", message);
    }
}
