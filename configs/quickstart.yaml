# Parity-aware BPE on the small, model-written sample. Offline. From the repository's root:
#   evenlex train configs/quickstart.yaml
output: runs/quickstart

corpus:
  - path: pipeline/evenlex/starter/sample/corpus/{language}.txt

tokenizer:
  preset: qwen35  # llama.cpp and tiktoken reproduce this split
  normalizer: {type: NFC}

trainer:
  type: parity_bpe
  vocab_size: 1024
  eos_token: </s>

evaluate: pipeline/evenlex/starter/sample/test/{language}.txt
