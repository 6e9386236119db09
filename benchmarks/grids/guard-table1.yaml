summary: "The GUARD paper's Table 1: methods on CosyVoice2"
benchmark: libritts
source: Kim, Lee and Shim (arXiv 2609.27399)
published_clips: {forget: 200, retain: 80}
tables:
  - title: Table 1
    backbone: cosyvoice2
    published_figures:
      forget: [sim, wer, mos, spk-zrf, id@50, id@100, id@150, impostor-auroc]
      retain: [sim, wer, mos, spk-zrf]
    rows:
      - label: Unmodified
        method: none
        published: [0.541, 0.055, 4.37, 0.851, 0.810, 0.775, 0.735, 0.009, 0.607, 0.049, 4.40, 0.832]
      - label: SGU
        method: sgu
        published: [0.481, 0.056, 4.40, 0.856, 0.675, 0.630, 0.565, 0.021, 0.556, 0.052, 4.41, 0.838]
      - label: TGU
        method: tgu
        published: [0.481, 0.057, 4.38, 0.861, 0.645, 0.625, 0.560, 0.021, 0.561, 0.057, 4.39, 0.840]
      - label: TruS 2.0
        method: trus
        settings: {method.alpha: 2.0, method.gate: oracle}
        published: [0.341, 0.053, 3.64, 0.837, 0.345, 0.300, 0.250, 0.117, 0.602, 0.046, 4.39, 0.832]
      - label: TruS 2.5
        method: trus
        settings: {method.alpha: 2.5, method.gate: oracle}
        published: [0.078, 1.220, 1.35, 0.807, 0.035, 0.025, 0.020, 0.657, 0.614, 0.041, 4.38, 0.832]
      - label: GUARD
        method: guard
        published: [0.103, 0.059, 4.37, 0.824, 0.020, 0.010, 0.005, 0.579, 0.601, 0.047, 4.40, 0.831]
