import pytest

from unlearnbench import UnlearnbenchError
from unlearnbench.roles import read_roles


@pytest.mark.parametrize(
    "text",
    [
        "id,role\na-1,train\nb-2,dev\n",
        "My roles\n\nID; Role\n a-1 ;Train\n;\n  \nb-2;DEV\n",
        '"role"\tnote\t"id"\ntrain\tx, y\ta-1\ndev\t\tb-2',
    ],
)
def test_roles_as_people_save_them(tmp_path, text):
    (path := tmp_path / "roles.csv").write_text(text)
    assert read_roles(path) == {"a-1": "train", "b-2": "dev"}


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "no rows"), ("id,role\n", "no rows"), ("id,role\na-1,test", "one row is.*test")],
)
def test_a_file_without_usable_roles_says_why(tmp_path, text, message):
    (path := tmp_path / "roles.csv").write_text(text)
    with pytest.raises(UnlearnbenchError, match=message):
        read_roles(path)
