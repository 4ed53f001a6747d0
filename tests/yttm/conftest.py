import pytest
from tokenizers import Tokenizer, models

from evenlex import BPE

# What YouTokenToMe 1.0.6 learns from "ab ab abc\ncab  bca x<UNK>\n" with vocab_size 18, unk_id 0,
# pad_id 5 and eos_id -1. The outputs that the tests expect of this model are that program's.
TOKENS = "<UNK> ▁ <BOS> b a <PAD> c x U N K > < ab ▁ab ca bca ▁abc".split()  # noqa: SIM905
MERGES = [("a", "b"), ("▁", "ab"), ("c", "a"), ("b", "ca"), ("▁ab", "c")]


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """The path of a model with our text rules and YouTokenToMe's vocabulary."""
    folder = tmp_path_factory.mktemp("yttm")
    (folder / "text").write_text("ab\n")
    BPE.train(folder / "text", folder / "model", 8)
    tokenizer = Tokenizer.from_file(str(folder / "model"))
    vocabulary = {token: index for index, token in enumerate(TOKENS)}
    tokenizer.model = models.BPE(vocabulary, MERGES, unk_token="<UNK>", fuse_unk=True)
    tokenizer.save(str(folder / "model"))
    return str(folder / "model")
