summary: "The GUARD paper's Table 3: the cost of one more opt-out"
benchmark: libritts
source: Kim, Lee and Shim (arXiv 2609.27399)
published_clips: {forget: 1}
tables:
  - title: Table 3
    backbone: cosyvoice2
    note: The published times are from one V100, with 8 to 12 GB for TGU and SGU and under 1 GB for GUARD.
    published_figures:
      forget: [update-parameters, update-minutes, update-megabytes]
    rows:
      - {label: TGU, method: tgu, settings: &cost {benchmark.update_cost: true}, published: [71300000, 378, 286]}
      - {label: SGU, method: sgu, settings: *cost, published: [71300000, 468, 286]}
      - {label: GUARD, method: guard, settings: *cost, published: [24800, 9.9, 0.1]}
