"""How the weights that ship with the suite are trained. These modules need the `train` extra."""
