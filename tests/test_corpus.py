import pytest

from unlearnbench.corpus import read_corpus


def contents(corpus):
    return {u.id: (u.speaker, u.text) for u in corpus.utterances.values()}, corpus.sexes, corpus.problems


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "\n" + text.replace("\n", "  \n\n"),
        lambda text: text.replace(" HELLO", "\tHELLO").replace("| F", "| f"),
    ],
    ids=["windows", "empty rows", "tabs and case"],
)
def test_text_files_as_people_save_them(world, resave):
    clean = contents(read_corpus(world.corpus))
    for file in [*world.corpus.rglob("*.txt"), world.corpus / "SPEAKERS.TXT"]:
        file.write_bytes(resave(file.read_text()).encode())
    assert contents(read_corpus(world.corpus)) == clean


def test_links_capitals_and_hidden_files(world):
    clean = contents(read_corpus(world.corpus))
    (world.corpus / "104").rename(world.root / "elsewhere")
    (world.corpus / "104").symlink_to(world.root / "elsewhere")
    (world.corpus / "105/loop").symlink_to(world.corpus)
    (world.corpus / "105/1/105-1-0.wav").rename(world.corpus / "105/1/105-1-0.WAV")
    (world.corpus / "105/1/._105-1-1.wav").write_bytes(b"resource fork")
    assert contents(read_corpus(world.corpus)) == clean


def test_two_recordings_of_one_id_are_reported_and_neither_is_used(world):
    (world.corpus / "105/1/105-1-0.flac").write_bytes(b"")
    corpus = read_corpus(world.corpus)
    assert "105-1-0" not in corpus.utterances
    assert corpus.problems[0].startswith("105-1-0 has several recordings")


def test_libritts_layout_and_subsets(tmp_path):
    for subset, id in (("train-clean-100", "19_198_000000_000002"), ("dev-clean", "84_121123_000007_000001")):
        folder = tmp_path / "LibriTTS_R" / subset / "/".join(id.split("_")[:2])
        folder.mkdir(parents=True)
        (folder / f"{id}.wav").touch()
        (folder / f"{id}.original.txt").write_text("Chapter 1.")
        (folder / f"{id}.normalized.txt").write_text("Chapter one.")
    (tmp_path / "LibriTTS_R/SPEAKERS.txt").write_text(";ID |SEX\n19   | F | train-clean-100 | 25.19 | -\n")
    corpus = read_corpus(tmp_path, subsets=["train-clean-100"])
    assert contents(corpus) == ({"19_198_000000_000002": ("19", "Chapter one.")}, {"19": "F"}, [])
