"""Write a vocabulary-only GGUF file, which llama.cpp loads."""

import tempfile
from pathlib import Path
from typing import Any

from evenlex import progress
from evenlex.export.original import Files, Original
from evenlex.model import made_plain, tokens_by_id
from evenlex.model.companions import special_tokens
from evenlex.model.consumers import Inexpressible, llama_cpp_name, text_needed

GGUF = "tokenizer.gguf"
CLEANS_SPACES = ("dbrx", "llama-bpe", "exaone-moe")


def gguf_file(original: Original) -> Files:
    import gguf

    tokenizer, model, settings = original.tokenizer, original.model, original.settings
    pre = llama_cpp_name(original.rules, model, original.pre)
    if not model["merges"]:
        raise Inexpressible("it needs at least one merge")
    tokens, kind = tokens_by_id(tokenizer), gguf.TokenType
    kinds = [kind.NORMAL if token else kind.UNUSED for token in tokens]
    for number, token in tokenizer.get_added_tokens_decoder().items():
        kinds[number] = kind.CONTROL if token.special else kind.USER_DEFINED

    writer = gguf.GGUFWriter(None, "llama")
    if text := text_needed("llama.cpp", original.rules, model):
        writer.add_description(f"This vocabulary is for {text}.")
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(pre)
    writer.add_token_list([token or f"<|unused_{i}|>" for i, token in enumerate(tokens)])
    writer.add_token_types(kinds)
    writer.add_token_merges([f"{left} {right}" for left, right in model["merges"]])
    writer.add_bool("tokenizer.ggml.clean_spaces", False)  # build 9222 goes by the name alone
    if pre in CLEANS_SPACES:
        progress.note(
            f"Under {pre}, llama_detokenize may drop spaces before punctuation. "
            "Decoding token by token, as generation does, keeps them."
        )
    ids, added = _roles(original)
    for role, number in ids.items():
        getattr(writer, f"add_{role}_token_id")(number)
    writer.add_add_bos_token("bos" in added)
    writer.add_add_eos_token("eos" in added)
    if settings.get("chat_template"):
        writer.add_chat_template(settings["chat_template"])
    with tempfile.TemporaryDirectory() as folder:
        writer.write_header_to_file(Path(folder, GGUF))
        writer.write_kv_data_to_file()
        writer.close()
        return {GGUF: Path(folder, GGUF).read_bytes()}


def _roles(original: Original) -> tuple[dict[str, int], list[str]]:
    """The id of each role, and which of `bos` and `eos` encoding adds to the text."""
    tokenizer = made_plain(original.tokenizer)
    named = special_tokens(original.settings, tokenizer)
    ids: dict[str, Any] = {
        role: tokenizer.token_to_id(name)
        for role in ("bos", "eos", "unk", "pad", "sep", "mask")
        if (name := named.get(f"{role}_token"))
    }
    encoded = tokenizer.encode("a")
    text = [at for at, sequence in enumerate(encoded.sequence_ids) if sequence is not None]
    around = {"bos": encoded.ids[: text[0]], "eos": encoded.ids[text[-1] + 1 :]}
    for role, found in around.items():
        if found and found != [ids.setdefault(role, found[0])]:
            raise Inexpressible(
                "it puts only bos_token before a text and eos_token after it: change "
                "trainer.template"
            )
    if "eos" in ids:
        ids.setdefault("bos", ids["eos"])  # llama.cpp would take token 11
    return ids, [role for role in around if around[role]]
