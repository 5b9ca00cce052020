"""How a GPT-2 or BERT reads and answers one text, for `study.inspect`."""

import re
from collections.abc import Iterator

import numpy as np

import npseq
from npseq import Tensor
from npseq.study.inspection.reading import (
    LIKELIEST,
    MOST_TOKENS,
    Input,
    Reading,
    Token,
    check_length,
)
from npseq.tasks.pretrained.bert import PLAIN, BareBERT, TagWithBERT, WithBERT
from npseq.tasks.pretrained.fine_tuned import FineTuned
from npseq.tasks.pretrained.gpt2 import ModelLanguageWithGPT2
from npseq.text.corpus import Corpus
from npseq.text.tokenizers import ENDS_A_WORD


def of_gpt2(task: ModelLanguageWithGPT2, x: Corpus) -> Reading:
    """A token is hidden by the one that begins a text, since there is no unknown one."""
    (begin,), model, text = task._lead, task.model, x.padded(task.id_of)[0].tolist()
    check_length(len(text), min(MOST_TOKENS, task.longest_prompt))
    ids, tokens = np.array([begin, *text]), _tokens(task, text)
    return Reading(
        "lm",
        _about(task),
        model,
        tokens=[_special(task, begin), *tokens],
        inputs=[Input(model.embedding, ids, np.full_like(ids, begin))],
        logits=model,
        choices=[_shown(task, i) for i in range(model.embedding.num_embeddings)],
        chosen=[*text, LIKELIEST],
        outputs=tokens,
        blank=task.tokenizer.token(begin),
    )


def of_bert(task: WithBERT, x: Corpus) -> Reading:
    if isinstance(task, TagWithBERT):
        words = next(x.tokens())
        pieces = list(map(task.pieces_of, words))
    else:
        pieces = [np.c_[i, PLAIN] for i in x.padded(task.id_of)[0]]
    sizes = np.array(list(map(len, pieces)))
    check_length(int(sizes.sum()), min(MOST_TOKENS, task.room))
    ids, case = np.vstack([[task.first, PLAIN], *pieces, [task.last, PLAIN]]).T
    names = [name for name in ("[MASK]", "<mask>") if name in task.vocabulary]
    blank = task.vocabulary[names[0]] if names else task.last
    hidden = np.array([task.first, *[blank] * (len(ids) - 2), task.last])
    reading = Reading(
        "encode",
        _about(task),
        task.model,
        tokens=[
            _special(task, ids[0]),
            *_tokens(task, ids[1:-1].tolist()),
            _special(task, ids[-1]),
        ],
        inputs=[Input(task.network.embedding, ids, hidden)],
        logits=task.model,
        choices=[],
        chosen=[],
        answer="",
        blank=task.tokenizer.token(blank),
    )
    if isinstance(task, BareBERT):
        return reading
    if not isinstance(task, TagWithBERT):
        return reading._replace(
            task="classify",
            logits=lambda ids: task.model(ids)[:, 1:-1].mean(1, keepdim=True),
            choices=task.labels,
            chosen=[LIKELIEST],
            answer=None,
        )

    def logits(ids: Tensor, case: Tensor) -> Tensor:
        return task.model(ids, None, case)[:, npseq.from_numpy(1 + sizes.cumsum() - sizes)]

    (tags,) = task._tags(task._logits(x), x)
    return reading._replace(
        task="tag",
        inputs=[*reading.inputs, Input(task.model.case, case, np.full_like(case, PLAIN))],
        logits=logits,
        choices=task.labels,
        chosen=list(map(task.labels.id_of, tags)),
        outputs=[Token(word) for word in words],
        answer=str(task.answer(x)[0]),
    )


def _about(task: FineTuned) -> str:
    weights = sum(p.numel() for p in task.model.parameters())
    return " · ".join([task.name, str(task.settings.pretrained), f"{weights:,} weights"])


def _special(task: FineTuned, i: int) -> Token:
    return Token(task.tokenizer.token(i), "special")


def _shown(task: FineTuned, i: int) -> str:
    """A token that is only a part of a character is shown as the tokeniser spells it."""
    text = task.tokenizer.text(i)
    return task.tokenizer.token(i) if "\ufffd" in text or not text else text


def _texts(task: FineTuned, ids: list[int]) -> Iterator[str]:
    """Tokens that share the bytes of a character all show it, with their numbers."""
    start = 0
    for end in range(1, len(ids) + 1):
        text = task.tokenizer.text(*ids[start:end])
        if end == len(ids) or not text.endswith("\ufffd"):
            parts = range(1, end - start + 1)
            yield from (
                [f"{text}·{n}" for n in parts] if len(parts) > 1 else [_shown(task, ids[start])]
            )
            start = end


def _tokens(task: FineTuned, ids: list[int]) -> list[Token]:
    """Two tokens are of one word if the tokeniser puts no space between them."""
    tokens: list[Token] = []
    for before, i, text in zip(ids[:1] + ids, ids, _texts(task, ids)):
        left, both = task.tokenizer.text(before), task.tokenizer.text(before, i)
        apart = not tokens or both[len(left) :].startswith(" ") or ENDS_A_WORD.search(left)
        shown = re.sub(r"^( |##)(?=.)", "", text)
        tokens.append(Token(shown, "unknown" if text in ("[UNK]", "<unk>") else "known", not apart))
    return tokens
