summary: "The GUARD paper's Table 4: F5-TTS and FireRedTTS"
benchmark: libritts
source: Kim, Lee and Shim (arXiv 2609.27399)
published_clips: {forget: 200, retain: 80}
tables:
  - title: Table 4
    backbone: f5tts
    published_figures: &figures
      forget: [sim, wer, mos, id@50, id@100, id@150]
    rows:
      - {label: Unmodified, method: none, published: [0.651, 0.035, 4.13, 0.965, 0.955, 0.955]}
      - {label: GUARD, method: guard, published: [0.199, 0.042, 4.25, 0.145, 0.065, 0.060]}
  - title: Table 4
    backbone: fireredtts
    published_figures: *figures
    rows:
      - {label: Unmodified, method: none, published: [0.636, 0.042, 4.17, 0.945, 0.930, 0.915]}
      - {label: GUARD, method: guard, published: [0.210, 0.048, 4.15, 0.260, 0.200, 0.180]}
