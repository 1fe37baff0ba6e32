"""Each refusal of a list gives advice, and a user who follows it gets the right images."""

import pytest

import freq_shortcuts as fs
from tests.test_layouts import classes, write

SOUND = "path,label\nimg/0.png,a\nimg/1.png,b"
RIGHT = {0: "a", 1: "b"}


def listed(root, text):
    (root / "list.csv").write_text(text, encoding="utf-8")
    return root / "list.csv"


@pytest.mark.parametrize(
    ("text", "options", "advice", "new_options"),
    [
        (
            "scan,kind\n0,a\n1,b",
            {},
            "set path_column and label_column",
            {"path_column": "scan", "label_column": "kind"},
        ),
        ("scan,label\n0,a\n1,b", {}, "Name that column in path_column", {"path_column": "scan"}),
        (SOUND, {"path_column": "scan"}, "called 'scan', only path", {"path_column": "path"}),
        (
            SOUND,
            {"path_column": "img/{n}.png"},
            "columns n.*path_column",
            {"path_column": "{path}"},
        ),
        ("path,kind\n0,a\n1,b", {}, "Name the labels' column", {"label_column": "kind"}),
        (SOUND, {"group_column": "who"}, "only path, label. Check", {"group_column": "path"}),
        (SOUND, {"classes": ["a", "c"]}, "Check `classes`", {"classes": ["a", "b"]}),
        (SOUND, {"split": "test"}, "Leave it out", {}),
        ("path,label,split\n0,a,train\n1,b,train", {}, "set split", {"split": "train"}),
        ("path,label,split\n0,a,x\n1,b,x\n2,a,y", {}, "Set split to one", {"split": "x"}),
        (
            "path,x,y,kind\n0,1,1,a\n1,0,0,b",
            {},
            "name it in label_column",
            {"label_column": "kind"},
        ),
    ],
)
def test_advice_to_change_a_setting(tmp_path, text, options, advice, new_options):
    table = listed(write(tmp_path, ["img/0.png", "img/1.png"]), text)
    with pytest.raises(fs.InputError, match=advice):
        classes(table, **options)
    assert classes(table, **new_options) == RIGHT


@pytest.mark.parametrize(
    ("text", "advice", "mended"),
    [
        ("0,a\n1,b", "Add such a first line", "path,label\n0,a\n1,b"),
        ("path,label", "no rows below its header. Add some", SOUND),
        (SOUND + "\n,a", "Fill it in, or remove the line", SOUND),
        (SOUND + "\nimg/1.png,a", "An earlier line gives it another label", SOUND),
        (SOUND + "\nimg/7.png,a", "Replace or remove them", SOUND),
        (SOUND.replace(",b", ",A"), "Spell a class in one way", SOUND),
        (
            "path,label,note\n0,a,x, y\n1,b,z",
            "Quote cells",
            'path,label,note\n0,a,"x, y"\n1,b,z',
        ),
        ("path,label,Label\n0,a,a\n1,b,b", "Remove one", SOUND),
        (
            "path,label,old,new\n0,a,train,test\n1,b,test,test\n2,b,test,train",
            "Call one column split",
            "path,label,old,split\n0,a,train,test\n1,b,test,test\n2,b,test,train",
        ),
        (
            "path,label,is_valid\n0,a,si\n1,b,si",
            "Write true or false",
            "path,label,is_valid\n0,a,true\n1,b,true",
        ),
        ("path,a,b\n0,1,0\n1,1,1", "Give each image one class", "path,a,b\n0,1,0\n1,0,1"),
    ],
)
def test_advice_to_change_the_list(tmp_path, text, advice, mended):
    write(tmp_path, ["img/0.png", "img/1.png"])
    with pytest.raises(fs.InputError, match=advice):
        classes(listed(tmp_path, text))
    assert classes(listed(tmp_path, mended)) == RIGHT


def test_advice_about_where_the_files_are(tmp_path):
    write(tmp_path, ["new/0.png", "new/1.png", "old/0.png"])
    (tmp_path / "notes").mkdir()
    for home, advice in ((tmp_path / "notes", "Set image_root"), (tmp_path, "or set image_root")):
        table = listed(home, "path,label\n0.png,a\n1.png,b")
        with pytest.raises(fs.InputError, match=advice):
            fs.open_images(table)
        assert classes(table, image_root=tmp_path / "new") == RIGHT
    assert classes(listed(tmp_path, "path,label\nnew/0.png,a\nnew/1.png,b")) == RIGHT


@pytest.mark.parametrize(
    ("files", "options", "advice"),
    [
        (["patient1/0.png", "patient2/1.png"], {}, r"Give the list that holds .*list\.csv"),
        (["all/0.png", "all/1.png"], {}, r"or give a list \(.*list\.csv"),
        (["a/0.png", "b/1.png"], {"group_column": "who"}, "columns path, label and who"),
    ],
)
def test_advice_to_give_a_list_in_place_of_a_folder(tmp_path, files, options, advice):
    text = f"path,label,who\n{files[0]},a,anna\n{files[1]},b,ben"
    table = listed(write(tmp_path, files), text)
    with pytest.raises(fs.InputError, match=advice):
        fs.open_images(tmp_path, **options)
    assert classes(table, **options) == RIGHT
