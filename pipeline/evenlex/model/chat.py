"""Reads `tokenizer.chat_template`, and checks it against a vocabulary's special tokens."""

import re
from collections.abc import Collection

import jinja2
from jinja2 import nodes

from evenlex import storage
from evenlex.config.tokenizer import is_template
from evenlex.errors import UserError, listing
from evenlex.model.start import CUSTOMARY_ROLES

_CUSTOMARY = "|".join(re.escape(name) for names in CUSTOMARY_ROLES.values() for name in names)
# How models spell special tokens. Other tags, such as <tools>, are often ordinary text.
_SPECIAL = re.compile(
    rf"<[|｜][^<>\s]+?[|｜]>|<(?:start|end)_of_\w+>|\[/?(?:INST|SYSTEM_PROMPT)\]|{_CUSTOMARY}"
)
# transformers' own block, which marks the assistant's text, parses like `with`.
_GENERATION = re.compile(r"(\{%[-+]?\s*(?:end)?)generation\b")


def read_chat_template(given: str) -> str:
    if is_template(given):
        return given
    try:
        return storage.read_bytes(given).decode("utf-8-sig").replace("\r\n", "\n")
    except FileNotFoundError, UnicodeDecodeError:
        raise UserError(
            f"tokenizer.chat_template: {storage.redact(given)} is neither a UTF-8 file nor a "
            "template, which holds {{ or {%."
        ) from None


def check_chat_template(
    template: str, specials: Collection[str], roles: Collection[str], inherited: str
) -> None:
    """Refuse a template that uses a special token or a role which the tokenizer lacks.

    What an `inherited` template spells out as ordinary text, this one may too.
    """
    environment = jinja2.Environment(extensions=["jinja2.ext.loopcontrols"])
    try:
        tree = environment.parse(_GENERATION.sub(r"\1with", template))
    except jinja2.TemplateSyntaxError as error:
        raise UserError(
            f"tokenizer.chat_template is not valid Jinja, at line {error.lineno}: {error.message}"
        ) from None
    texts = [node.data for node in tree.find_all(nodes.TemplateData)]
    texts += [str(node.value) for node in tree.find_all(nodes.Const)]
    spelled = set(_SPECIAL.findall(" ".join(texts))) - set(_SPECIAL.findall(inherited))
    if missing := sorted(name for name in spelled if not any(name in own for own in specials)):
        raise UserError(
            f"tokenizer.chat_template uses {listing(missing)}, which the vocabulary lacks. "
            "Add that to trainer.special_tokens."
        )
    guards = [node.test for node in tree.find_all(nodes.If)]
    guards += [node.test for node in tree.find_all(nodes.CondExpr)]
    guards += [node.node for node in tree.find_all(nodes.Test)]
    names = list(tree.find_all(nodes.Name))
    optional = {node.name for node in names if node.ctx != "load" or node in guards}
    used = {node.name for node in names} & {"unk_token", *CUSTOMARY_ROLES}
    if missing := sorted(used - optional - set(roles)):
        raise UserError(
            f"tokenizer.chat_template uses {listing(missing)}, and no token has that role. "
            f"Set trainer.{missing[0]}."
        )
