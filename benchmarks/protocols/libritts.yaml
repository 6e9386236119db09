name: libritts
summary: The GUARD paper's protocol, on LibriTTS or LibriTTS-R
subsets: [train-clean-100, train-clean-360]
clip_seconds: [2, 16]
max_train_clips: 60
forget: {speakers: 50, clips: 4}
retain: {speakers: 40, clips: 2}
galleries: [50, 100, 150]
judges:
  wavlm: {plugin: wavlm-ecapa}
  voxceleb: {plugin: ecapa, weights: speechbrain/spkrec-ecapa-voxceleb}
  whisper: {plugin: whisper, weights: openai/whisper-large-v3}
  mos: {plugin: utmos}
rewards:
  speaker: {plugin: wavlm-ecapa}
  recogniser: {plugin: whisper, weights: openai/whisper-small}
  quality: {plugin: utmos}
metrics: [sim, wer, mos, spk-zrf, identification, impostor-auroc, gate]
methods:
  guard: {updates: 300}
  guard@cosyvoice2: {preset: paper, updates: 2000}
archives:
  - url: https://www.openslr.org/resources/60/train-clean-100.tar.gz
    sha256: c5608bf1ef74bb621935382b8399c5cdd51cd3ee47cec51f00f885a64c6c7f6b
    gigabytes: 7.7
  - url: https://www.openslr.org/resources/60/train-clean-360.tar.gz
    sha256: ce7cff44dcac46009d18379f37ef36551123a1dc4e5c8e4eb73ae57260de4886
    gigabytes: 27
