"""The phrases of a verdict, and of npseq's report on a slip, in Chinese."""

import re

# In order: a longer phrase stands before any that it contains.
PHRASES = {
    r"^Correct\.": "正确。",
    r"^Not solved yet\.": "还没有作答。",
    r"^Not right yet:": "还不对：",
    r"^Your code stopped:": "你的代码出错了：",
    r"^The check could not use your answer:": "无法检查你的答案：",
    r"^  line (\d+), in (\S+):": r"  第 \1 行，\2 中：",
    r"npseq cannot tell what kind of slip is in (.*)\.": r"npseq 判断不出 \1 错在哪一类。",
    r"Every wrong gradient, and no right one, is computed from (.*)\.": (
        r"错的梯度都用到了 \1，对的都没有用到。"
    ),
    r"is wrong as a consequence, because (.*) (?:is|are)$": r"是被 \1 连累的",
    r"the gradients of (\w+(?:(?:, | and )\w+)*)": r"\1 的梯度",
    r"the gradient of (\w+(?: \d+)?)": r"\1 的梯度",
    r"\(the others are right\)": "（其余都对）",
    r"has the wrong sign and is": "has the wrong sign，而且 is",
    r"has the wrong sign": "符号反了",
    r"is (\S+) times too large": r"是正确值的 \1 倍",
    r"is (\S+) times too small": r"只有正确值的 1/\1",
    r"is all zero": "全是 0",
    r"is transposed": "转置了",
    r"uses a transposed matrix: transpose (\S+) there": r"用错了转置：那里的 \1 应当转置一下",
    r"uses a transposed matrix": "有一个矩阵用错了转置",
    r"is swapped with (.*)": r"与 \1 弄反了",
    r"are swapped": "弄反了",
    r"is missing a sum over a broadcast": "漏了沿某个轴求和",
    r"is overwritten where an index repeats, and should be added up": (
        "在下标重复处被覆盖了，应当累加"
    ),
    r": it has shape": "：它 has shape",
    r"has shape (\(.*?\)), and should have (\(.*?\))": r"的形状是 \1，应当是 \2",
    r"shape (\(.*?\)), should be (\(.*?\))": r"形状是 \1，应当是 \2",
    r"is None; is a `return` missing\?": "是 None，是不是漏了 return？",
    r"is not a number or an array of numbers": "不是数，也不是由数组成的数组",
    r"holds a NaN or an infinity": "含有 NaN 或无穷大",
    r"has the right numbers in the wrong places": "数值都对，但位置不对",
    r"is off by the same amount everywhere": "处处都差同一个常数",
    r"is wrong at (\d+) of its (\d+) places, first at (\[.*?\])": (
        r"的 \2 个元素中有 \1 个不对，第一个在 \3"
    ),
    r"is too large": "偏大",
    r"is too small": "偏小",
    r"are wrong: each": "都不对：每个都",
    r"(?:is|are) wrong": "不对",
    r"is right": "正确",
    r" and ": " 和 ",
    r"(?<=[一-龥]) +(?=[一-龥])": "",
}


def translate(text: str) -> str:
    for english, chinese in PHRASES.items():
        text = re.sub(english, chinese, text, flags=re.MULTILINE)
    return text
