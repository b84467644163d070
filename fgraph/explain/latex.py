"""Users' text as LaTeX, and the preamble that makes a fragment into a document."""

import re
import unicodedata
from collections.abc import Iterable

_GREEK = """αalpha βbeta γgamma δdelta εvarepsilon ϵepsilon ζzeta ηeta θtheta ϑvartheta ιiota κkappa λlambda
μmu µmu νnu ξxi πpi ρrho σsigma ςvarsigma τtau υupsilon φvarphi ϕphi χchi ψpsi ωomega ΓGamma ΔDelta ΘTheta
ΛLambda ΞXi ΠPi ΣSigma ΥUpsilon ΦPhi ΨPsi ΩOmega"""
_SIGNS = """→rightarrow ←leftarrow ↑uparrow ↓downarrow ↗nearrow ↘searrow ↙swarrow ↖nwarrow ↔leftrightarrow
≤leq ≥geq ≠neq ≈approx ∝propto ∞infty ×times ·cdot ∑sum ∏prod ∈in ∅emptyset ∩cap ∪cup ⊥perp ∧wedge ∨vee
¬neg ⊕oplus ′prime"""
_REPLACEMENTS = {
    **{c: "\\" + c for c in "#$%&_{}"},
    **{c: "{" + c + "}" for c in "[]*"},  # after \\ or \item these would be read as options
    **{word[0]: rf"\ensuremath{{\{word[1:]}}}" for word in f"{_GREEK} {_SIGNS}".split()},
    **{c: rf"\textsubscript{{{i}}}" for i, c in enumerate("₀₁₂₃₄₅₆₇₈₉")},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\textquotedbl{}",
    "'": r"\textquotesingle{}",
    "`": r"\textasciigrave{}",
    "−": r"\ensuremath{-}",
    "…": r"\ldots{}",
}


def escape(text: str) -> str:
    r"""Return LaTeX that prints one line of text as it is. Use it in text mode, or inside \text{...}.

    >>> print(escape("50% & a_1 | δ"))
    50\% \& a\_1 \textbar{} \ensuremath{\delta}
    """
    escaped = "".join(_REPLACEMENTS.get(c, c) for c in unicodedata.normalize("NFC", text))
    escaped = re.sub(r"([-,])(?=\1)", r"\1{}", escaped)  # TeX would join -- into a dash, and ,, into a quote
    return re.sub(r"(?<= ) ", r"\\ ", escaped)


def engine(body: str) -> str:
    """Return the program that can compile this LaTeX: pdflatex, or xelatex if it has other scripts.

    >>> engine(escape("τ1 café")), engine(escape("下雨"))
    ('pdflatex', 'xelatex')
    """
    return "pdflatex" if all(c <= "ÿ" for c in body) else "xelatex"


def document(body: str, preamble: Iterable[str] = (), document_class: str = "{article}") -> str:
    r"""Return a whole document. Its first line names the program to compile it with.

    It loads amsmath and the fonts that the text needs; `preamble` has any further lines.

    >>> print(document("Hello", [r"\usepackage{booktabs}"], "[border=4pt]{standalone}"))
    % !TEX program = pdflatex
    \documentclass[border=4pt]{standalone}
    ...
    \usepackage{booktabs}
    \begin{document}
    Hello
    \end{document}
    """
    start = [f"% !TEX program = {engine(body)}", rf"\documentclass{document_class}", r"\usepackage{amsmath}"]
    return "\n".join([*start, *font_lines(body), *preamble, r"\begin{document}", body, r"\end{document}", ""])


def font_lines(body: str) -> list[str]:
    r"""Return the lines of a preamble that load the fonts for this LaTeX.

    >>> r"\usepackage{xeCJK}" in font_lines("下雨")
    True
    """
    if engine(body) == "pdflatex":
        return [r"\usepackage[T1]{fontenc}", r"\usepackage{lmodern}"]
    lines = [r"\usepackage{fontspec}", r"\tracinglostchars=3 % a missing character is an error, not a gap"]
    wide = {c for c in body if unicodedata.east_asian_width(c) in "WF"}
    if any(c > "ſ" and c.isalpha() for c in set(body) - wide):  # beyond Latin Modern, as Cyrillic is
        lines.append(r"\IfFontExistsTF{DejaVu Sans}{\setmainfont{DejaVu Serif}\setsansfont{DejaVu Sans}}{}")
    if wide:  # without Noto, xeCJK falls back on the Fandol fonts of TeX Live
        font = "{Noto Sans CJK SC}"
        lines.append(r"\usepackage{xeCJK}")
        lines.append(rf"\IfFontExistsTF{font}{{\setCJKmainfont{font}\setCJKsansfont{font}}}{{}}")
    return lines
