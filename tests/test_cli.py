import csv
import subprocess
import sys

import pytest

from unlearnbench.cli import main


def test_run_prints_the_table_and_table_rebuilds_it_from_the_records_alone(world, capsys):
    assert (
        main(world.arguments("--method=GUARD", "--set", "method.updates=2", "--set", "method.sigma=5e-1"))
        == 0
    )
    printed = capsys.readouterr().out
    (folder,) = world.out.glob("toy-toy-guard-seed0-*")
    copy = world.root / "copy"
    copy.mkdir()
    (folder / "run.json").copy_into(copy)
    assert main(["table", str(copy)]) == 0
    assert capsys.readouterr().out + f"{folder}\n" == printed

    assert main(["table", str(world.out), "--format", "csv"]) == 0
    header, *rows = csv.reader(capsys.readouterr().out.splitlines())
    assert ",".join(header) == "benchmark,backbone,method,attack,metric,split,judge,value,low,high,n"
    assert {row[2] for row in rows} == {"real", "none", "guard"}


def test_corpus_starts_with_the_totals_and_exits_0_despite_problems(world, capsys):
    (world.corpus / "104/1/104-1-3.wav").write_bytes(b"broken")
    (world.corpus / "105/1/105-1-3.wav").unlink()
    assert main(["corpus", str(world.corpus)]) == 0
    output = capsys.readouterr().out
    assert output.startswith("12 speakers, 106 utterances, 0.03 hours, 2 problems\n")
    assert "105-1-3 has a transcript but no recording" in output
    assert "104-1-3.wav as audio" in output


def test_table_names_a_folder_without_runs(tmp_path, capsys):
    assert main(["table", str(tmp_path)]) == 1
    assert f"{tmp_path} holds no finished run" in capsys.readouterr().err


@pytest.mark.parametrize("command", ["--help", "list", "table", "corpus"])
def test_light_commands_do_not_import_torch(world, command):
    arguments = {"table": lambda: [world.run()], "corpus": lambda: [world.corpus]}.get(command, list)()
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "unlearnbench", command, *arguments],
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "unlearnbench.cli" in imported
    assert "torch" not in imported
