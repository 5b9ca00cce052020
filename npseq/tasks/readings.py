"""How each task reads and answers one text, for `study.inspect`."""

from collections.abc import Sequence

import numpy as np

from npseq import Tensor, from_numpy, models, nn
from npseq.decoding import evaluating
from npseq.ops.operation import Array
from npseq.study.inspection.reading import LIKELIEST, Input, Reading, Token, Window, check_length
from npseq.tasks.base_task import Task
from npseq.tasks.classify import Classify
from npseq.tasks.language_model import ModelLanguage
from npseq.tasks.pretrained.bert import WithBERT
from npseq.tasks.pretrained.gpt2 import ModelLanguageWithGPT2
from npseq.tasks.pretrained.readings import of_bert, of_gpt2
from npseq.tasks.tag import Tag
from npseq.tasks.translate import Translate
from npseq.text import EOS, PAD, SOS, UNK
from npseq.text.corpus import Corpus
from npseq.text.tokenizers import ENDS_A_WORD, GLUE
from npseq.text.vocabulary import SPECIAL_TOKENS

START, END = (Token(SPECIAL_TOKENS[i], "special") for i in (SOS, EOS))


def reading(task: Task, text: str) -> Reading:
    # To a language model, a space at the end says that a new word comes next.
    x = task.cut([text if isinstance(task, ModelLanguage) else text.strip()])
    check_length(int(x.lengths[0]))
    with evaluating(task.model):
        match task:
            case ModelLanguageWithGPT2():
                return of_gpt2(task, x)
            case WithBERT():
                return of_bert(task, x)
            case Classify():
                return _classify(task, x)
            case Tag():
                return _tag(task, x)
            case ModelLanguage():
                return _language_model(task, x)
            case Translate():
                return _translate(task, x)
    raise NotImplementedError(f"inspect: there is no page for {task.name}")


def _classify(task: Classify, x: Corpus) -> Reading:
    model, ids = task.model, x.padded(task.id_of, SOS, EOS)[0]
    assert model.embedding is not None
    return Reading(
        "classify",
        _about(task),
        model,
        tokens=[START, *_tokens_of(task, x), END],
        inputs=[_input(model.embedding, ids)],
        logits=lambda ids: model(ids).unsqueeze(1),
        choices=task.labels,
        chosen=[LIKELIEST],
    )


def _tag(task: Tag, x: Corpus) -> Reading:
    model, tokens = task.model, _tokens_of(task, x)
    (tags,) = task._tags(task._logits(x), x)
    return Reading(
        "tag",
        _about(task),
        model,
        tokens=tokens,
        inputs=[
            _input(model.embedding, x.padded(task.id_of)[0]),
            _input(model.character_embedding, x.padded(task._spelling)[0]),
        ],
        logits=lambda ids, letters: model(ids, characters=letters),
        choices=task.labels,
        chosen=list(map(task.labels.id_of, tags)),
        outputs=tokens,
        answer=str(task.answer(x)[0]),
    )


def _language_model(task: ModelLanguage, x: Corpus) -> Reading:
    model, tokens, lead = task.model, _tokens_of(task, x), len(task._lead)
    ids = np.array([SOS, *task._lead, *x.padded(task.id_of)[0]])
    windows = [Window(range(len(ids)), lead)]
    if isinstance(model, models.TransformerLanguageModel):  # in the pieces that `predict` scores
        pieces = task._pieces(np.arange(len(ids)))
        windows = [Window([0, *piece[1:].tolist()], skip) for piece, skip in pieces]
    return Reading(
        "lm",
        _about(task),
        model,
        tokens=[START, *[Token("\n", "special")] * lead, *tokens],
        inputs=[_input(model.embedding, ids, given=1 + lead)],
        logits=lambda ids: model(ids)[0],
        choices=_choices(task.vocabulary.tokens),
        chosen=[*ids[1 + lead :].tolist(), LIKELIEST],
        outputs=tokens,
        windows=windows,
    )


def _translate(task: Translate, x: Corpus) -> Reading:
    model, vocabulary = task.model, task.target_vocabulary
    ((best,),) = task.search(x)
    target = from_numpy(np.array([best.tokens]))
    if isinstance(model, models.TransformerEncoderDecoder):
        embedding = model.source_embedding
    else:
        embedding = model.encoder.embedding

    def logits(source: Tensor) -> Tensor:
        return model(source, target.expand(len(source), -1))

    return Reading(
        "translate",
        _about(task),
        model,
        tokens=[*_tokens_of(task, x), END],
        inputs=[_input(embedding, x.padded(task.id_of, last=EOS)[0])],
        logits=logits,
        choices=_choices(vocabulary.tokens),
        chosen=best.tokens,
        outputs=_tokens(task, [vocabulary.tokens[i] for i in best.tokens], best.tokens),
        answer=task.target_tokenizer.join(vocabulary.decode(best.tokens)),
    )


def _about(task: Task) -> str:
    settings, weights = task.settings, sum(p.numel() for p in task.model.parameters())
    cell = [settings.cell] if "cell" in task.defaults(settings) else []
    return " · ".join([task.name, settings.model, *cell, f"{weights:,} weights"])


def _input(embedding: nn.Embedding, ids: Array, given: int = 0) -> Input:
    """UNK hides any token or letter of the text, but not those that the model is always given."""
    hidden = np.where(np.isin(ids, (PAD, SOS, EOS)), ids, UNK)
    hidden[:given] = ids[:given]
    return Input(embedding, ids, hidden)


def _choices(tokens: Sequence[str]) -> list[str]:
    return [token.strip(GLUE) or token for token in tokens]


def _tokens_of(task: Task, x: Corpus) -> list[Token]:
    texts = next(x.tokens())
    return _tokens(task, texts, list(map(task.id_of, texts)))


def _tokens(task: Task, texts: list[str], ids: list[int]) -> list[Token]:
    """The tokens as they are shown: their spacing is in the layout, and not in their text."""
    in_pieces = not isinstance(task, Tag) and task.settings.tokens in ("characters", "subwords")
    tokens = []
    for before, text, i in zip([" ", *texts], texts, ids):
        if in_pieces:
            joined = not ENDS_A_WORD.search(before) and (text == " " or text[0] != " ")
        else:
            joined = before.endswith(GLUE) or text.startswith(GLUE)
        shown = text.strip(f" {GLUE}") or text
        tokens.append(END if i == EOS else Token(shown, "unknown" if i == UNK else "known", joined))
    return tokens
