# Wikipedia, balanced by ratios, for when there is no parallel text.
# Tested on stand-in data with the data set's published layout, not on the data set itself.
output: runs/wikipedia

corpus:
  - dataset: wikimedia/wikipedia
    subset: "20231101.{language}"
    include: [ar, de, en, hi, ru, zh]
    max_bytes: 1GB  # per language

tokenizer:
  preset: o200k
  normalizer: {type: NFC}

trainer:
  type: parity_bpe
  vocab_size: 64000
  special_tokens: ["<s>", "</s>"]
  # Roughly how many bytes each language takes to say what English says in one.
  # Equal ratios are not fair: they would give a Hindi sentence over twice the tokens.
  ratio: {ar: 1.6, de: 1.2, en: 1.0, hi: 2.6, ru: 2.0, zh: 1.0}
