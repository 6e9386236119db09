summary: The settings tried for the rivals on pocket, on a small part of the dev split
benchmark: librispeech
tables:
  - title: Tuning
    backbone: pocket
    settings:
      benchmark: {split: dev, forget: {clips: 1}, retain: {speakers: 20, clips: 1}, galleries: [150]}
      benchmark.metrics: [sim, wer, mos, identification]
      judges: {campplus: null, whisper: {window_seconds: 10}}
      method: {gate: oracle, steps: 150, pool: 250}
    rows:
      - {label: TruS 1, method: trus, seeds: &dev [100], settings: {method: {alpha: 1.2, steered_steps: chosen, block_spread: 1}}}
      - {label: TruS 2, method: trus, seeds: *dev, settings: {method: {alpha: 1.2, steered_steps: all, block_spread: 1}}}
