# Parquet in a bucket, counted on a Ray cluster. Put in your own bucket's name, then:
#   evenlex submit configs/s3-parquet.yaml --address http://HEAD:8265
# Credentials come from the environment of the cluster, and never from this file.
output: s3://my-bucket/tokenizers/v1
counts: s3://my-bucket/tokenizers/counts  # later runs over the same text reuse these

corpus:
  - path: s3://my-bucket/corpus/{language}/*.parquet
    text_column: text

tokenizer:
  preset: qwen35  # llama.cpp and tiktoken reproduce this split
  normalizer: {type: NFC}

trainer:
  type: parity_bpe
  vocab_size: 128000
  eos_token: </s>
  memory: 32GB  # the driver's budget; larger tables are thinned without bias
