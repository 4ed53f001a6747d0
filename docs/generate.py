"""Write `config.md` and `config.schema.json` from the config's models. `make docs` runs this."""

import json
from pathlib import Path

from evenlex.config import Config

INTRODUCTION = """\
# Config reference

A config is a YAML file, or a dict in Python. Unknown keys, and keys that do not apply, are refused
before any work starts. Relative paths start at the working directory. Counts may be written
`64_000` or `1e5`, and sizes `500MB`, `20 GB` or `4GiB`. Only `true` and `false` are booleans, so
`no` is Norwegian. Put quotes around `{language}` at the start of a value, or inside `{...}`.

On the command line, `key.path=value` changes a setting. The value is YAML, and list items go by
number: `trainer.vocab_size=32000 corpus.0.max_bytes=1GB 'tokenizer.normalizer={type: NFC}'`.

For completion in an editor, start the file with `# yaml-language-server: $schema=` and the path of
[config.schema.json](config.schema.json). `make docs` generates it and this page.
"""
SECTIONS = {
    "Config": "Top level",
    "Source": "A source: an item of `corpus`, `trainer.dev` or `evaluate`",
    "TokenizerConfig": "`tokenizer`",
}
TRAINER_PARTS = {
    "SpecialToken": "An item of `trainer.special_tokens`",
    "Superwords": "`trainer.superwords`",
    "TokensLike": "`trainer.special_tokens`, as a mapping",
    "Group": "An entry of `trainer.groups`",
}
SHORT_FORMS = {
    "Source": "string",
    "SpecialToken": "string",
    "Group": "array",
    "Superwords": "number",
}


def schema():
    """Pydantic's schema, widened by the short forms that the models' validators accept."""
    whole = Config.model_json_schema()
    sections = whole["$defs"]
    for section in [whole, *sections.values()]:
        for setting in section["properties"].values():
            for form in setting.get("anyOf", [setting]):
                if form.get("type") == "integer":
                    form["type"] = ["integer", "string"]
    for name, short in SHORT_FORMS.items():
        sections[name]["type"] = ["object", short]
    for key in ("include", "exclude"):
        sections["Source"]["properties"][key]["type"] = ["array", "string"]
    corpus, trainer = whole["properties"]["corpus"], whole["properties"]["trainer"]
    whole["properties"]["corpus"] = {
        "description": corpus.pop("description"),
        "anyOf": [corpus, corpus["items"]],
    }
    del trainer["discriminator"]  # it would make `type` required
    return whole


def default(setting):
    value = setting.get("default")
    written = value if isinstance(value, str) else json.dumps(value)
    return "" if value in (None, [], {}) else f"`{written}`"


def meaning(setting):
    choices = [c for form in setting.get("anyOf", [setting]) for c in form.get("enum", [])]
    listed = f" One of {', '.join(f'`{choice}`' for choice in choices)}." if choices else ""
    return (setting["description"] + listed).replace("|", r"\|").replace("\n", " ")


def table(title, columns, rows):
    lines = [columns, ["---"] * len(columns), *rows]
    return f"\n## {title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def section_table(title, section):
    rows = [
        [f"`{key}`", "required" if key in section.get("required", ()) else default(s), meaning(s)]
        for key, s in section["properties"].items()
    ]
    return table(title, ["Key", "Default", "Meaning"], rows)


def trainer_table(sections):
    trainers = {
        section["properties"]["type"]["const"]: section["properties"]
        for section in sections.values()
        if "type" in section["properties"]
    }
    takers = {}
    for kind, settings in trainers.items():
        for key, setting in settings.items():
            if key != "type":
                takers.setdefault((key, default(setting), meaning(setting)), []).append(kind)
    rows = [["`type`", "all", "`bpe`", f"One of {', '.join(f'`{kind}`' for kind in trainers)}."]]
    for (key, *rest), kinds in takers.items():
        rows.append([f"`{key}`", "all" if len(kinds) == len(trainers) else ", ".join(kinds), *rest])
    return table("`trainer`", ["Key", "Types", "Default", "Meaning"], rows)


def files():
    whole = schema()
    sections = {"Config": whole, **whole["$defs"]}
    page = [INTRODUCTION, *(section_table(t, sections[name]) for name, t in SECTIONS.items())]
    page += [trainer_table(whole["$defs"])]
    page += [section_table(title, sections[name]) for name, title in TRAINER_PARTS.items()]
    return {"config.md": "".join(page), "config.schema.json": json.dumps(whole, indent=1) + "\n"}


if __name__ == "__main__":
    for name, text in files().items():
        Path(__file__).with_name(name).write_text(text, "utf-8")
