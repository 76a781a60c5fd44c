"""Writes seeded texts, and Python's token ids for them under each tokenizer. Usage: TOOLS FOLDER SEED COUNT"""

import json
import random
import sys
from itertools import pairwise
from pathlib import Path

from tokenizers import Tokenizer

tools, folder, seed, count = Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]), int(sys.argv[4])
chance = random.Random(seed)

WORDS = """
The quick brown fox can't jump, they'll say; I'd've DON'T we're I'm it's unbelievably
antidisestablishmentarianism naïve café ÉCOLE Ångström straße İstanbul ǅ ﬁne Việt Nam
e\u0301 o\u0302\u0301 ΟΔΟΣ οδός Σ Привет ёлка Їжак שָׁלוֹם مَرْحَبًا ١٢٣ नमस्ते
हिन्दी বাংলা தமிழ் สวัสดีครับ ქართული Հայերեն አማርኛ 你好世界 漢字 𠀀𫝆 こんにちは カタカナ ｶﾀｶﾞﾅ 한국어
\u1112\u1161\u11ab ＡＢＣ１２３ ① ½ x² Ⅻ ™ … ... .... ---- !!!? «» “quoted” ¿qué? 3.14159
1,000,000 2024-01-02 $5 €7 a+b=c a_b `x` ~ ^ | \\ / aaaaaaa hahahahaha ======
https://example.org/a?b=c&d=%20 name@example.org #tag {braces} <b>bold</b> ▁ ▁word ##
##ing 😀 👍🏽 👨‍👩‍👧‍👦 🇫🇷 ❤️ 1️⃣ 🥲 🫠 𝓯𝓪𝓷𝓬𝔂 [CLS] [SEP] [MASK] [UNK] [mask] <s> </s>
<mask> <unk> <pad> <|im_start|> <extra_id_1> <extra_id_10> Volley VOLLEY volleys ﬀ
""".split()
GAPS = [" "] * 12 + [
    "",
    "",
    "  ",
    "   ",
    "\t",
    "\n",
    "\r\n",
    "\n\n ",
    *"\xa0\u2003\u2028\u3000\u200b\u200d\u202e\xad\ufeff",
]
GAPS += [*"\0\x01\x0b\x0c\x1b\x1c\x1f\x7f\x85\ufffd\ue000"]
BLOCKS = [(0, 0x24F), (0x300, 0x6FF), (0x900, 0x109F), (0x1E00, 0x2BFF), (0x3000, 0x9FFF), (0xAC00, 0xD7A3)]
BLOCKS += [(0xF900, 0xFFFF), (0x1D400, 0x1D7FF), (0x1F300, 0x1FAFF)]


def word():
    if chance.random() < 0.85:
        return chance.choice(WORDS) * chance.choice([1] * 60 + [2, 30])
    low, high = chance.choice(BLOCKS)
    return "".join(chr(chance.randint(low, high)) for _ in range(chance.randint(1, 6)))


def text():
    return chance.choice(["", "", " "]) + "".join(word() + chance.choice(GAPS) for _ in range(chance.randint(0, 20)))


def every_character():
    planes = [*range(0xD800), *range(0xE000, 0x31400), *range(0xE0000, 0xE0200), 0xF0000, 0x10FFFF]
    for start in range(0, len(planes), 16):
        yield " ".join(f"a{chr(point)}b" for point in planes[start : start + 16])


def added(content, id, **options):
    off = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized", "special"], False)
    return {"id": id, "content": content, **off, **options}


def variants(real):
    """Yields changed copies, for the parts that none of the real files has."""
    bert, roberta, unigram = real["minilm"], real["roberta-base"], real["t5-small"]
    more = [added("Volley", 30522, normalized=True), added("fox", 4419, rstrip=True, lstrip=True)]
    yield "bert-added", bert | {"added_tokens": bert["added_tokens"] + more}
    plain = {"clean_text": False, "handle_chinese_chars": False, "strip_accents": False}
    frame = {"type": "BertProcessing", "cls": ["[CLS]", 101], "sep": ["[SEP]", 102]}
    yield "bert-plain", bert | {"normalizer": bert["normalizer"] | plain, "post_processor": frame}
    level = roberta["pre_tokenizer"] | {"add_prefix_space": True}
    pairs = roberta["model"] | {"type": "BPE", "merges": [merge.split(" ") for merge in roberta["model"]["merges"]]}
    changes = {"normalizer": {"type": "NFC"}, "pre_tokenizer": level, "post_processor": level, "model": pairs}
    yield "bpe-nfc", roberta | changes | {"added_tokens": roberta["added_tokens"] + [added("can", 7424, rstrip=True)]}
    steps = [{"type": "NFKC"}, {"type": "Lowercase"}, {"type": "Replace", "pattern": {"String": "`"}, "content": '"'}]
    steps.append({"type": "Replace", "pattern": {"Regex": " {2,}"}, "content": " "})
    steps.append({"type": "Strip", "strip_left": False, "strip_right": True})
    marks = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": True}
    yield "unigram-steps", unigram | {"normalizer": {"type": "Sequence", "normalizers": steps}, "pre_tokenizer": marks}


paths = [tools / "minilm/tokenizer.json", *sorted(tools.glob("tokenizers/*/tokenizer.json"))]
files = {path.parent.name: json.loads(path.read_text()) for path in paths}
files |= dict(variants(files))
texts = [text() for _ in range(count)] + list(every_character())
(folder / "texts.json").write_text(json.dumps(texts))
for name, content in files.items():
    (folder / f"{name}.tokenizer").write_text(json.dumps(content, ensure_ascii=False))
    tokenizer = Tokenizer.from_str(json.dumps(content | {"padding": None, "truncation": None}))
    ids = [encoding.ids for encoding in tokenizer.encode_batch(texts)]
    (folder / f"{name}.ids").write_text(json.dumps(ids))
    tokenizer.enable_truncation(40)
    pairs = tokenizer.encode_batch(list(pairwise(texts[:500])))
    (folder / f"{name}.pairs").write_text(json.dumps([[pair.ids, pair.type_ids] for pair in pairs]))
