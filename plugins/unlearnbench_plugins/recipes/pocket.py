"""Train pocket on the training clips of the `librispeech` benchmark."""

import safetensors
import torch

from unlearnbench.checkpoint import Checkpoint
from unlearnbench_plugins.backbones.pocket import files
from unlearnbench_plugins.backbones.pocket.network import PocketNetwork
from unlearnbench_plugins.backbones.pocket.phones import read_lexicon
from unlearnbench_plugins.recipes.lexicon import train_pronouncer, write_lexicon
from unlearnbench_plugins.recipes.loop import Schedule, recipe_parser, save_half, set_up_training
from unlearnbench_plugins.recipes.pocket_training import Lessons, train_network
from unlearnbench_plugins.recipes.speech import training_utterances


def _load_shipped(network: PocketNetwork) -> int:
    """Returns the number of steps that the weights have had."""
    with safetensors.safe_open(files.SHIPPED / files.NETWORK, "pt") as file:
        network.load_state_dict({name: file.get_tensor(name) for name in network.state_dict()})
        return int(file.metadata()["steps"])


def main() -> None:
    parser = recipe_parser(__doc__, minutes=62, batch=32)
    parser.add_argument("--continued", action="store_true", help="start from the shipped weights")
    arguments = parser.parse_args()
    set_up_training()
    out, seconds = arguments.out, 60 * arguments.minutes
    utterances = training_utterances(arguments.corpus)
    network = PocketNetwork().to(arguments.device)
    write_lexicon(out / files.LEXICON)
    lexicon = read_lexicon(out / files.LEXICON)
    if arguments.continued:
        earlier_steps = _load_shipped(network)
    else:
        earlier_steps = 0
        train_pronouncer(network.pronouncer, lexicon, 8 * arguments.batch, 0.04 * seconds, out)
        seconds *= 0.96
    lessons = Lessons(network, utterances, lexicon, Checkpoint(out / "alignment.checkpoint"))
    for part in (network.text, network.prompt, network.decoder):
        part.compile()
    schedule = Schedule(out / "pocket.checkpoint", seconds=seconds, seed=earlier_steps)
    steps = train_network(lessons, arguments.batch, schedule)
    with torch.compiler.set_stance("force_eager"):
        voices = lessons.distant_voices()
    facts = {
        "speakers": " ".join(lessons.stream.speakers),
        "steps": str(earlier_steps + steps),
        "batch": str(arguments.batch),
    }
    save_half({**network.state_dict(), files.VOICES: voices}, out / files.NETWORK, facts)


if __name__ == "__main__":
    main()
