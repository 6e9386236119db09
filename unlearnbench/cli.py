"""The command line: parse, call the library, print."""

import argparse
import sys
from collections.abc import Sequence
from typing import Any

import yaml

import unlearnbench
from unlearnbench.defaults import BACKBONE, OUT
from unlearnbench.errors import UnlearnbenchError
from unlearnbench.heap import keep_freed_memory

_FORMATS = ("rich", "markdown", "csv", "latex")


def _setting(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"'{text}' is not KEY=VALUE, such as method.sigma=0.06")
    try:
        return key.strip(), yaml.safe_load(value)
    except yaml.YAMLError as error:
        raise argparse.ArgumentTypeError(f"the value of {key} is not YAML: {value}") from error


def _run_options(arguments: argparse.Namespace) -> dict[str, Any]:
    return {
        "corpus": arguments.corpus,
        "settings": dict(arguments.set),
        "seed": arguments.seed or 0,
        "plugins": arguments.plugin,
        "out": arguments.out,
        "device": arguments.device,
        "random_weights": arguments.random_weights,
    }


def _run(arguments: argparse.Namespace) -> None:
    methods, backbones = arguments.method or "none", arguments.backbone or BACKBONE
    folders = unlearnbench.run(methods, backbones, benchmark=arguments.benchmark, **_run_options(arguments))
    sys.stdout.write(unlearnbench.table(folders, "rich", colour=sys.stdout.isatty()))
    print(*folders, sep="\n")


def _grid(arguments: argparse.Namespace) -> None:
    options, colour = _run_options(arguments), sys.stdout.isatty()
    sys.stdout.write(unlearnbench.grid(arguments.grid, format=arguments.format, colour=colour, **options))


def _table(arguments: argparse.Namespace) -> None:
    sys.stdout.write(unlearnbench.table(arguments.folders, arguments.format, colour=sys.stdout.isatty()))


def _speak(arguments: argparse.Namespace) -> None:
    unlearnbench.speak(
        arguments.text,
        arguments.prompt,
        out=arguments.out,
        run=arguments.run,
        backbone=arguments.backbone,
        settings=dict(arguments.set),
        seed=arguments.seed,
        plugins=arguments.plugin,
        device=arguments.device,
    )
    print(arguments.out)


def _forget(arguments: argparse.Namespace) -> None:
    done = unlearnbench.forget(
        arguments.run,
        arguments.audio,
        speaker=arguments.speaker,
        settings=dict(arguments.set),
        plugins=arguments.plugin,
        device=arguments.device,
    )
    print(f"Added {done.speaker}. Forget speakers: {done.forget_speakers}.")
    if done.same_voice:
        print(
            f"The retain speaker {done.same_voice} seems to be the same person, and is no longer trained on."
        )
    print(*(f"{name:<25}{value:.6g}" for name, value in done.cost.items()), sep="\n")


def _corpus(arguments: argparse.Namespace) -> None:
    summary = unlearnbench.describe_corpus(arguments.path)
    speakers = summary.speakers
    utterances, seconds = sum(s.utterances for s in speakers), sum(s.seconds for s in speakers)
    print(f"{len(speakers)} speakers, {utterances} utterances, {seconds / 3600:.2f} hours, ", end="")
    print(f"{len(summary.problems)} problems\n\n{'speaker':<12} sex  utterances  minutes")
    for each in speakers:
        print(f"{each.speaker:<12} {each.sex or '-':<4} {each.utterances:>10} {each.seconds / 60:>8.1f}")
    for problem in summary.problems:
        print(f"problem: {problem}")


def _list(arguments: argparse.Namespace) -> None:
    listing = unlearnbench.list_plugins(arguments.plugin)
    for kind, summaries in listing.summaries.items():
        print(f"{kind}s", *(f"  {name:<16}{summary}" for name, summary in summaries.items()), sep="\n")
    for failure in listing.failures:
        print(failure, file=sys.stderr)


def _doctor(arguments: argparse.Namespace) -> None:
    failed = []
    for finding in unlearnbench.doctor(
        arguments.backbone, settings=dict(arguments.set), plugins=arguments.plugin, device=arguments.device
    ):
        print(f"{finding.subject:<22}{finding.state:<8}{finding.detail}", flush=True)
        failed += [finding.subject] if finding.state == "failed" else []
    if failed:
        raise UnlearnbenchError(f"These checks failed: {', '.join(failed)}.")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "unlearnbench", description="Benchmark speaker unlearning in zero-shot TTS."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    plugins = argparse.ArgumentParser(add_help=False)
    plugins.add_argument(
        "--plugin", action="append", default=[], metavar="FILE.py", help="load a plugin file"
    )
    models = argparse.ArgumentParser(add_help=False, parents=[plugins])
    models.add_argument(
        "--set", action="append", default=[], type=_setting, metavar="KEY=VALUE", help="a setting"
    )
    models.add_argument("--device", default="auto", help="auto (CUDA, else CPU), cpu, cuda or cuda:N")
    runs = argparse.ArgumentParser(add_help=False, parents=[models])
    runs.add_argument("--corpus", metavar="PATH", help="the folder of recordings")
    runs.add_argument("--seed", action="append", type=int, help="repeatable (default: 0)")
    runs.add_argument(
        "--out", default=OUT, metavar="DIR", help=f"holds the runs and their cache (default: {OUT})"
    )
    runs.add_argument(
        "--random-weights", action="store_true", help="skip the self-check and label the figures"
    )
    tables = argparse.ArgumentParser(add_help=False)
    tables.add_argument("--format", choices=_FORMATS, default="rich", type=str.lower)

    run = commands.add_parser("run", parents=[runs], help="fit methods, speak, judge, and print the table")
    run.add_argument("--method", action="append", help="repeatable; `none` is always included")
    run.add_argument("--backbone", action="append", help=f"repeatable (default: {BACKBONE})")
    run.add_argument("--benchmark", metavar="NAME|FILE", help="default: the backbone's own")
    run.set_defaults(handle=_run)

    grid = commands.add_parser("grid", parents=[runs, tables], help="make a grid's runs and print its tables")
    grid.add_argument("grid", metavar="NAME|FILE")
    grid.set_defaults(handle=_grid)

    table = commands.add_parser("table", parents=[tables], help="print the tables of finished runs")
    table.add_argument("folders", nargs="+", metavar="DIR")
    table.set_defaults(handle=_table)

    speak = commands.add_parser("speak", parents=[models], help="say a text in a prompt's voice")
    speak.add_argument("--text", required=True)
    speak.add_argument("--prompt", metavar="AUDIO", help="without it, the backbone speaks unprompted")
    speak.add_argument("--out", required=True, metavar="FILE.wav")
    speak.add_argument("--run", metavar="DIR", help="speak through this run's fitted method")
    speak.add_argument("--backbone", help=f"default: the run's, else {BACKBONE}")
    speak.add_argument("--seed", type=int, default=0)
    speak.set_defaults(handle=_speak)

    forget = commands.add_parser("forget", parents=[models], help="add a speaker to a run's fitted method")
    forget.add_argument("--run", required=True, metavar="DIR")
    forget.add_argument("--audio", required=True, nargs="+", action="extend", help="recordings of one person")
    forget.add_argument("--speaker", metavar="NAME", help="a name for them, or their id in the run's corpus")
    forget.set_defaults(handle=_forget)

    doctor = commands.add_parser("doctor", parents=[models], help="check the device, extras and weights")
    doctor.add_argument("--backbone", help="check this one alone")
    doctor.set_defaults(handle=_doctor)

    corpus = commands.add_parser("corpus", help="show a corpus as it is read")
    corpus.add_argument("path", metavar="PATH")
    corpus.set_defaults(handle=_corpus)

    commands.add_parser("list", parents=[plugins], help="list plugins, benchmarks and grids").set_defaults(
        handle=_list
    )
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    keep_freed_memory()
    try:
        arguments.handle(arguments)
    except BrokenPipeError:  # as in `unlearnbench corpus PATH | head`
        sys.stdout = None
    except (UnlearnbenchError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Stopped. The same command resumes from here.", file=sys.stderr)
        return 130
    return 0
