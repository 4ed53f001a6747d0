# Wikipedia, without parallel text: each language's ratio is looked up by its code.
# Tested on stand-in data with the data set's published layout, not on the data set itself.
output: runs/wikipedia

corpus:
  - dataset: wikimedia/wikipedia
    subset: "20231101.{language}"
    include: [ar, de, en, hi, ru, zh]
    max_bytes: 1GB  # per language

tokenizer:
  preset: qwen35  # llama.cpp and tiktoken reproduce this split
  normalizer: {type: NFC}

trainer:
  type: parity_bpe
  vocab_size: 64000
  eos_token: </s>
