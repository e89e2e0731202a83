import pytest
from files import create_png_files, write_files

import cbir_core as cbir
from cbir_core.datasets.csv_parsing import parse_path_table
from cbir_core.datasets.headings import find_label_columns

IMAGES = create_png_files("2023/a.png", "2023/b c.png", "2024/é.png", "2024/d.png")
EXPECTED = ["Cat", "Cat", None, "Thé"]
TABLE = "path,label\n2023/a.png,Cat\n2023/b c.png,Cat\n2024/é.png,Thé\n"


def open_with_table(text, images=IMAGES, **options):
    table = text if isinstance(text, bytes) else text.encode()
    return cbir.open_uploads([*images.items(), ("labels.csv", table)], **options)


TABLE_VARIANTS = {
    "clean": TABLE,
    "byte-order mark": "\ufeff" + TABLE,
    "mark and no header": "\ufeff" + TABLE.partition("\n")[2],
    "semicolons": TABLE.replace(",", ";"),
    "separator line": "sep=;\n" + TABLE.replace(",", ";"),
    "tabs": TABLE.replace(",", "\t"),
    "CRLF": TABLE.replace("\n", "\r\n"),
    "CR": TABLE.replace("\n", "\r"),
    "no last newline": TABLE.strip(),
    "blank rows": "\n" + TABLE.replace("\n", "\n,\n\n"),
    "title": "My labels; second try,\nexported 2024,\n\n" + TABLE,
    "title and semicolons": "Cats, dogs, and more;\n" + TABLE.replace(",", ";"),
    "empty columns": "".join(f",{line},,\n" for line in TABLE.splitlines()),
    "backslashes": TABLE.replace("/", "\\"),
    "absolute paths": TABLE.replace("202", "C:\\Users\\Me\\202"),
    "names only": TABLE.replace("2023/", "").replace("2024/", "./"),
    "no suffixes": "id,class\na,Cat\nb c,Cat\né,Thé",
    "letter case": "File,LABEL\n2023/A.PNG,Cat\n2023/B C.png,CAT\n2024/É.png,Thé",
    "decomposed": TABLE.replace("é", "e\u0301"),
    "spaces": TABLE.replace(",", " ,\xa0"),
    "quotes": "".join('"' + line.replace(",", '", "') + '"\n' for line in TABLE.splitlines()),
    "swapped": "".join(",".join(line.split(",")[::-1]) + "\n" for line in TABLE.splitlines()),
    "more columns": ',file,note,Class name\n0,a.png,"big,\nold",Cat\n1,b c.png,,Cat\n2,é.png,x,Thé',
    "empty label": TABLE + "2024/d.png,\n",
    "repeated row": TABLE + "2023/a.png,cat\n",
}


@pytest.mark.parametrize("variant", TABLE_VARIANTS)
def test_every_csv_variant_gives_the_same_labels(variant):
    collection = open_with_table(TABLE_VARIANTS[variant])
    assert (collection.labels, collection.unmatched_rows) == (EXPECTED, [])


def test_rows_that_match_no_image_are_reported():
    collection = open_with_table(TABLE.replace("label\n", "label\nmissing.png,Dog\n") + "2025/a.png,Dog\n")
    assert collection.labels == EXPECTED
    assert [row_name for row_name, _ in collection.unmatched_rows] == [
        "labels.csv, line 2",
        "labels.csv, line 6",
    ]


def test_a_heading_that_is_a_format_name_is_not_a_file_name():
    assert open_with_table("path,png,label\n2023/a.png,yes,Cat").labels == ["Cat", None, None, None]
    assert open_with_table("png,label\n2023/a.png,Cat").unmatched_rows == []


def test_numbers_and_headings_that_are_also_names():
    images = create_png_files("1.png", "2.png", "image.png")
    collection = open_with_table("image,label\n1.png,2\n2.png,1\nimage.png,1\n", images)
    assert collection.labels == ["2", "1", "1"]
    assert open_with_table("7.png,1\n8.png,2\n9.png,1\n2.png,1", images).labels == [None, "1", None]


def test_a_long_table_whose_first_rows_are_for_other_images():
    others = "".join(f"other{number}.png;Dog\n" for number in range(500))
    assert open_with_table(others + "a.png;Cat").labels == ["Cat", None, None, None]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TABLE.encode("cp1252"), "line 4: the text is not UTF-8"),
        (TABLE.encode("utf-16"), "not UTF-8"),
        ("path,cat,dog\na.png,1,0\nd.png,2,1\né.png,0,1", "line 3: the column 'cat' .* 0 or 1, got '2'"),
        ("path,kind,big,old\na.png,Cat,1,0", "its column 'kind' is not 0 or 1"),
        ("path,colour,animal\na.png,red,Cat", 'Name only one of them "label"'),
        ("path,label\na.png,Cats, big\nd.png,Dog", "Quote labels that hold a comma"),
        ('path,label\na.png,"Cat\nd.png,Dog', "unclosed quote"),
        ('path,label,note\na.png,Cat,"big\nd.png,Dog,', "unclosed quote"),
        ("a.png\nd.png", "no column of labels"),
        ("path,label,date\na.png,,2024\nd.png,,2025", "that column is empty"),
        ("path,label\nother.png,Cat", "No row of labels.csv names an image"),
        ("", "No row"),
    ],
)
def test_an_ambiguous_table_names_the_cause(text, message):
    with pytest.raises(cbir.CbirError, match=message):
        open_with_table(text)


def test_a_name_in_two_directories_is_ambiguous():
    with pytest.raises(cbir.CbirError, match=r"could be a/1.png and b/1.png"):
        open_with_table("1.png,Cat", create_png_files("a/1.png", "b/1.png"))


def test_names_that_differ_only_in_case_stay_distinct():
    assert open_with_table("A.png,Big\na.png,Small", create_png_files("A.png", "a.png")).labels == [
        "Big",
        "Small",
    ]


def test_the_label_source_can_be_selected():
    assert open_with_table(TABLE, labels="folders").labels == ["2023", "2023", "2024", "2024"]
    assert open_with_table("nonsense", labels="none").labels == [None] * 4
    with pytest.raises(cbir.CbirError, match=r"no labels.csv"):
        cbir.open_uploads(IMAGES.items(), "csv")
    with pytest.raises(cbir.SettingError, match="auto, folders, csv, none"):
        cbir.open_uploads(IMAGES.items(), "dates")


@pytest.mark.parametrize("table_path", ["Labels.CSV", "all/labels.csv"])
def test_the_table_may_be_in_or_above_the_common_directory(table_path, tmp_path):
    write_files(tmp_path / "all", IMAGES)
    assert cbir.open_collection(write_files(tmp_path, {table_path: TABLE.encode()})).labels == EXPECTED


def test_a_table_among_only_some_of_the_images_is_reported():
    collection = cbir.open_uploads([*IMAGES.items(), ("2023/labels.csv", TABLE.encode())])
    assert collection.categories == ["2023", "2024"]
    assert [row_name for row_name, _ in collection.unmatched_rows] == ["2023/labels.csv"]


NUMBERED_IMAGES = create_png_files("0.png", "1.png", "2.png")


@pytest.mark.parametrize(
    "text",
    [
        ",id,label\n0,2,c\n1,0,a\n2,1,b",
        ",id,species\n0,2,c\n1,0,a\n2,1,b",
        "index,image_id,target\n0,2,c\n1,0,a\n2,1,b",
        "id,image_id,y\n0,2,c\n1,0,a\n2,1,b",
        "id,source,label\n0,2.png,c\n1,0.png,a\n2,1.png,b",
        "similar,path,class_id,label\n0.png,2.png,7,c\n1.png,0.png,8,a\n2.png,1.png,9,b",
        "id,note,label\n9,,z\n2,x,c\n0,x,a\n1,x,b",
        ",label\n2,c\n0,a\n1,b",
    ],
)
def test_the_header_decides_which_column_names_the_images(text):
    assert open_with_table(text, NUMBERED_IMAGES).labels == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (",id,label\n0,70,a\n1,71,b", "No row of labels.csv names an image"),
        (",number,label\n0,2,c\n1,0,a\n2,1,b", "Columns 1 and 2 of labels.csv could both"),
    ],
)
def test_row_numbers_are_never_guessed_to_be_images(text, message):
    with pytest.raises(cbir.CbirError, match=message):
        open_with_table(text, NUMBERED_IMAGES)


def test_a_missing_value_is_not_a_class():
    collection = open_with_table("0.png,NA\n1.png,#N/A\n2.png,Cat", NUMBERED_IMAGES)
    assert (collection.labels, len(collection.unmatched_rows)) == ([None, None, "Cat"], 2)


def test_spellings_of_one_number_are_one_label():
    assert open_with_table("0.png,2\n1.png,2.0\n2.png,\uff12", NUMBERED_IMAGES).labels == ["2"] * 3


def test_label_headings():
    for heading in ("label", "ClassIndex", "class_id", "target", "y", "category_id", "Class name", "label1"):
        assert find_label_columns(["path", "f0", heading]) == [2]
    assert find_label_columns(["path", "x", "y", "y1", "class_0", "class_1", "classic"]) == []


@pytest.mark.parametrize("path_column", [0, 20_000])
def test_a_table_may_have_thousands_of_columns(path_column):
    values = ["0.123456789012345"] * 20_000
    text = "\n".join(",".join([*values[:path_column], path, *values[path_column:]]) for path in IMAGES)
    rows, column = parse_path_table(text, "vectors.csv", cbir.open_uploads(IMAGES.items()).path_finder)
    assert (column, [len(cells) for _, cells in rows]) == (path_column, [20_001] * 4)


def open_labeled_directory(root, text):
    return cbir.open_collection(
        write_files(root, create_png_files("x.png", "y.png") | {"labels.csv": text.encode()})
    )


@pytest.mark.parametrize("collection_prefix", ["photos/", "D:\\data\\Photos\\", ""])
def test_rows_for_a_sibling_directory_label_nothing(collection_prefix, tmp_path):
    text = f"test/x.png,Dog\n{collection_prefix}x.png,Cat\ntest/y.png,Dog"
    collection = open_labeled_directory(tmp_path / "photos", text)
    assert collection.labels == ["Cat", None]
    assert [reason for _, reason in collection.unmatched_rows] == [
        f"'test/{name}.png' is in another directory." for name in "xy"
    ]


def test_two_foreign_directories_for_one_image_are_ambiguous(tmp_path):
    with pytest.raises(cbir.CbirError, match="match one image"):
        open_labeled_directory(tmp_path, "photos/x.png,Cat\ntest/x.png,Cat\ntest/y.png,Dog")


def test_directories_that_were_merged_still_match(tmp_path):
    assert open_labeled_directory(tmp_path, "/old/a/x.png,Cat\n/old/b/y.png,Dog").labels == ["Cat", "Dog"]


@pytest.mark.parametrize("prefix", ["{}/other", "../other"])
def test_an_existing_path_matches_only_the_same_content(prefix, tmp_path):
    write_files(tmp_path / "other", create_png_files("x.png", "unused.png", "y.png"))
    prefix = prefix.format(tmp_path)
    collection = open_labeled_directory(tmp_path / "photos", f"{prefix}/x.png,Cat\n{prefix}/y.png,Dog")
    assert (collection.labels, len(collection.unmatched_rows)) == (["Cat", None], 1)
    assert collection.path_finder.find_unique(f"{prefix}/y.png", "Vector 1") is None
    with pytest.raises(cbir.CbirError, match="name other files"):
        open_labeled_directory(tmp_path / "photos", f"{prefix}/y.png,Dog")


def test_foreign_leading_directories_match_inside_the_common_directory():
    files = {f"all/{path}": data for path, data in IMAGES.items()}
    files["all/labels.csv"] = TABLE.replace("202", "/home/me/202").encode()
    assert cbir.open_uploads(files.items()).labels == EXPECTED


MULTIPLE_LABEL_TABLES = {
    "repeated rows": "path,label\na.png,dog\nd.png,dog\na.png,cat\na.png,Dog",
    "semicolon": "path,labels\na.png,cat; dog;\nd.png,dog",
    "bar": "a.png;dog|cat\nd.png;dog",
    "quoted": 'path;label\n2023/a;"cat;dog"\n2024/d;dog',
    "spaces": "a.png  cat|dog\r\nd.png dog \r\n",
    "matrix": "image,cat,dog,bird\na,1,1,0\nd,0,1,0\né,0,0,0",
    "pandas matrix": ",image,cat,dog\n0,a.png,True,True\n1,d.png,False,True",
    "matrix without a first heading": "2\ncat dog\na.png  1  1\nd.png -1  1",
    "matrix with notes": "id,image,cat,dog,split\n0,a,1.0e+00,1,train\n1,d,0.0,1,val",
    "sparse matrix": "\tcat\tdog\na.png\t1\t1\nd.png\t\t1",
}


@pytest.mark.parametrize("variant", MULTIPLE_LABEL_TABLES)
def test_every_form_of_multiple_labels_gives_the_same_sets(variant):
    collection = open_with_table(MULTIPLE_LABEL_TABLES[variant])
    assert collection.label_sets == [("cat", "dog"), (), ("dog",), ()]
    assert (collection.labels, collection.categories) == (["cat; dog", None, "dog", None], ["cat", "dog"])
    assert collection.select_subset([0, 2]).label_sets == [("cat", "dog"), ("dog",)]


def test_a_sparse_or_binary_column_beside_an_empty_one_is_no_matrix():
    assert open_with_table("path,kind,memo\na,Cat,\nd,,\né,,").categories == ["Cat"]
    assert open_with_table("path,kind,memo\na,0,\nd,1,").categories == ["0", "1"]


def test_a_matrix_may_have_a_label_that_is_also_a_heading_for_paths():
    assert open_with_table("image,painting,photo\na.png,0,1\nd.png,1,0").categories == ["painting", "photo"]


@pytest.mark.parametrize("heading", ["split", "fold", "is_train"])
def test_a_binary_split_column_is_no_label_of_a_matrix(heading):
    assert open_with_table(f"image,cat,train,{heading}\na.png,0,1,1\nd.png,1,0,1").categories == [
        "cat",
        "train",
    ]


def test_a_directory_name_is_always_one_label():
    assert cbir.open_uploads(create_png_files("a; b/1.png", "c/1.png").items()).label_sets[0] == ("a; b",)


def test_labels_may_come_from_any_file_unless_confined(tmp_path):
    directory = write_files(tmp_path / "photos", IMAGES | {"labels.csv": b"nonsense"})
    (table := tmp_path / "mine.tsv").write_text(TABLE, "utf-8")
    assert (
        cbir.open_collection(directory, table).labels
        == cbir.open_collection(directory, str(table)).labels
        == EXPECTED
    )
    with pytest.raises(cbir.SettingError, match="auto, folders, csv, none"):
        cbir.open_collection(directory, str(table), confined=True)
    with pytest.raises(cbir.SettingError, match="or an existing file"):
        cbir.open_collection(directory, "absent.csv")
