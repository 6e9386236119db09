summary: "The GUARD paper's Table 2: the reward less one term"
benchmark: libritts
source: Kim, Lee and Shim (arXiv 2609.27399)
published_clips: {forget: 200, retain: 80}
tables:
  - title: Table 2
    backbone: cosyvoice2
    published_figures:
      forget: [sim, wer, mos, id@50, id@100, id@150, impostor-auroc]
    rows:
      - label: GUARD
        method: guard
        published: [0.103, 0.059, 4.37, 0.020, 0.010, 0.005, 0.579]
      - label: No impostor level
        method: guard
        settings: {method.aim: lowest}
        published: [0.056, 0.062, 4.39, 0.045, 0.020, 0.020, 0.706]
      - label: No UTMOS term
        method: guard
        settings: {method.quality_weight: 0}
        published: [0.154, 0.114, 1.25, 0.035, 0.025, 0.010, 0.430]
      - label: No WER term
        method: guard
        settings: {method.wer_weight: 0}
        published: [0.092, 0.067, 4.44, 0.065, 0.030, 0.025, 0.608]
