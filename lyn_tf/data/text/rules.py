"""The token shapes of the Penn Treebank, as Stanford's PTBTokenizer 3.4.1 reads them.

Patterns are for the `regex` package. Repeats that can run on and then fail are bounded, so that
the time to read a text stays in proportion to its length.
"""

from typing import Literal, NamedTuple


class Rule(NamedTuple):
    """A token's `shape`, what must come `after` it, and how its text is normalized."""

    shape: str
    after: str = ""
    kind: Literal["plain", "clitic", "dropped"] = "plain"


# Scripts that are written without spaces. U+30FC and U+FF70 lengthen a kana's vowel.
UNSPACED = (
    r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}\u30fc\uff70]"
)

# Words that the Treebank writes as two, and their halves.
FUSED = {
    "cannot": ("can", "not"),
    "gonna": ("gon", "na"),
    "wanna": ("wan", "na"),
    "gotta": ("got", "ta"),
    "lemme": ("lem", "me"),
    "gimme": ("gim", "me"),
}

# Abbreviations keep their period. These may also end a sentence...
CLOSING_ABBREVIATIONS = """al ala apr ariz assn aug bancorp bhd bldg blvd bros calif co colo conn
    corp cos ct dak dec esq est etc ext feb fla fri ga inc ind intl jan jr jul jun kan kans ky ltd
    mar md mich minn mo mon mont neb nev nov oct okla penn plc ppte pptes ppty pptys pte ptes pty
    ptys rd rt sep sept seq sq sr sys tel tenn thu thurs tue tues univ va vt wed wis wisc wyo"""
# ...as may these, which are ordinary words when they have no capital.
CAPITAL_ABBREVIATIONS = "ark az del ill la mass miss ore pa tex wash"
# These stand before a name...
TITLES = """adj adm adv alex assoc asst atty attys ave brig capt cf cie cmdr col comdr cpl dept det
    dr drs elec ens ft gen gov govs hon insp invt jos lieut lt maj messrs mfg mlle mme mr mrs ms
    msgr mt mtg natl pfc ph pres prof profs pvt rep reps rev sen sens sfc sgt spc st ste supt supts
    treas vs wm"""
# ...and these count only before a number.
NUMBER_ABBREVIATIONS = "art ca fig figs no nos op pp prop"

# After an initial, one of these shows that its period ended the sentence.
_OPENERS = """a about according additionally after an as at but earlier he her here however if in
    it last many more mr\\. ms\\. now once one other our she since so some such that the their then
    there these they this we when while what yet you"""
_EXTENSIONS = """bat bmp c cgi class cpp dll doc docx exe gif gz h htm html jar java jpeg jpg mov
    mp3 pdf php pl png ppt ps py sql tar txt wav x xml zip"""


def _any_of(words: str) -> str:
    return f"(?i:{'|'.join(words.split())})"


def _capitalized(words: str) -> str:
    return f"(?=[A-Z]){_any_of(words)}"


_LETTER = r"\p{L}"
_INNER = r"[\p{L}\p{M}\p{Nd}\u200c\u200d]"
_ALNUM = rf"[\p{{L}}\p{{Nd}}]{_INNER}*"
_APOSTROPHE = r"(?:['\x92’]|&apos;)"
_APOSTROPHE_LIKE = r"(?:['\x92’`\x91‘‛]|&apos;)"
_WORD = rf"{_LETTER}{_INNER}*(?:[.!?]{_LETTER}{_INNER}*)*"
_CLITIC = rf"{_APOSTROPHE}(?i:[msd]|re|ve|ll)"
_NEGATION = rf"[nN]{_APOSTROPHE_LIKE}[tT]"
_ACRONYM = r"[A-Za-z](?:\.[A-Za-z])+"
_PART = rf"(?:[dDoOlL]{_APOSTROPHE_LIKE}[\p{{L}}\p{{Nd}}])?{_ALNUM}"
_COMPOUND = rf"{_PART}(?:[-_\u058a\u2010\u2011]{_PART})*"
_DOTTED = rf"[A-Za-z0-9][A-Za-z0-9.,]{{0,99}}(?:-(?:[A-Za-z0-9]+|{_ACRONYM}\.))+"
_COMPANY = r"[A-Z]+(?:(?:[+&]|&amp;)[A-Z]+)+"
_SLASHED = r"[A-Za-z0-9]+(?:-[A-Za-z]+){0,2}"
_CLOSING = (
    rf"(?:{_any_of(CLOSING_ABBREVIATIONS)}|{_capitalized(CAPITAL_ABBREVIATIONS)}|(?i:(?:ed|ph)\.d))"
)
_NAME = r"[A-Za-z][A-Za-z0-9_:.\-]{0,99}"
_PATH = r'[^ "<>|()]{1,2000}[^ "<>|.!?(){},\-]'
_NO_LETTER = r"[^A-Za-z]"

# At each place the longest match wins, counted with what comes after it; then the earliest rule.
RULES = (
    Rule(r"(?i:c\+\+|[cf]#)"),
    *(Rule(f"(?i:{first})", f"(?i:{second})") for first, second in FUSED.values()),
    Rule(r"'[tT]", "(?i:is|was)"),
    # Markup and entities.
    Rule(
        rf"""<(?:[!?][A-Za-z\-][^>]{{0,999}}|/{_NAME}"""
        rf"""|{_NAME}(?: {_NAME}(?: ?= ?(?:'[^']{{0,999}}'|"[^"]{{0,999}}"))?){{0,20}} ?/?) ?>"""
    ),
    Rule(r"&(?i:MD|mdash|ndash|quot|nbsp);", kind="dropped"),
    Rule(r"&(?:(?i:amp|lt|gt)|#[0-9]+);"),
    # Words, and the clitics that are split from them.
    Rule(_WORD, _CLITIC),
    Rule(r"[A-Za-z]*[A-MO-Za-mo-z]", _NEGATION),
    Rule(_WORD),
    Rule(
        rf"{_APOSTROPHE}(?i:n{_APOSTROPHE}?|em|[2-9]0s|till?|cause)"
        rf"|(?i:[ldj]|dunkin|somethin|ol){_APOSTROPHE}"
        rf"|[A-HJ-XZn]{_APOSTROPHE_LIKE}{_LETTER}{{2,}}"
        rf"|{_LETTER}+[aeiouyAEIOUY]{_APOSTROPHE_LIKE}[aeiouA-Z]{_LETTER}*"
        rf"|(?i:cont'd\.?|nor'easter|c'mon|e'er|s'mores|ev'ry|li'l|nat'l|o{_APOSTROPHE_LIKE}o)"
    ),
    Rule(rf"[yY]{_APOSTROPHE}", _LETTER),
    # Addresses.
    Rule(rf"(?i:https?)://{_PATH}"),
    Rule(
        r"""(?:(?i:www)\.(?:[^ "<>|.!?(){},]{1,99}\.){1,9}[a-zA-Z]{2,4}"""
        r"""|(?:[^ "`'|!(){}$,-_]{1,99}\.){1,9}(?i:com|net|org|edu))"""
        rf"(?:/{_PATH})?"
    ),
    Rule(r'<?[a-zA-Z0-9][^ "<>|(){}]{0,99}@(?:[^ "<>|(){}.]{1,99}\.){0,9}[^ "<>|(){}.]{1,99}>?'),
    Rule(rf"@[a-zA-Z_][a-zA-Z_0-9]*|#{_LETTER}[\p{{L}}\p{{M}}]*"),
    Rule(_CLITIC, _NO_LETTER, "clitic"),
    Rule(_NEGATION, _NO_LETTER, "clitic"),
    # Numbers and money.
    Rule(r"\d{1,2}[-/]\d{1,2}[-/]\d{2,4}"),
    Rule(r"[-+]?(?:\d+|\d*(?:[.:,\u066b\u066c]\d+)+)"),
    Rule(r"[⁺⁻₊₋]?(?:[⁰¹²³⁴-⁹]+|[₀-₉]+)"),
    Rule(r"(?:\d{1,4}[- ])?\d{1,4}(?:\\?/|⁄)\d{1,4}"),
    Rule(r"(?i:-[lr][rcs]b-|pro-|anti-|s&p-500|s&ls)"),
    Rule(rf"{_APOSTROPHE}\d\d", " "),
    Rule(rf"{_SLASHED}(?:\\?/{_SLASHED}){{1,2}}"),
    Rule(r"[A-Z]*\$"),
    # Periods that stay with their word.
    Rule(r"[A-Za-z]", rf"\. (?:{_capitalized(_OPENERS)} |$)"),
    Rule(rf"{_CLOSING}\.", r".?.?"),
    Rule(rf"(?:[A-Za-z]|{_any_of(TITLES)}|{_ACRONYM})\."),
    Rule(rf"{_any_of(NUMBER_ABBREVIATIONS)}\.", r" ?\d"),
    Rule(rf"{_ALNUM}(?:\.{_ALNUM}){{0,20}}\.{_any_of(_EXTENSIONS)}", r"[ .?!,]"),
    Rule(rf"(?:{_WORD}|{_COMPOUND}|{_DOTTED}|{_COMPANY})\.", r"[,;:、]"),
    # Telephone numbers.
    Rule(
        r"(?:\([0-9]{2,3}\) ?|\+{0,2}(?:[0-9]{2,4}[- ])?[0-9]{2,4}[- ])[0-9]{3,4}[- ]?[0-9]{3,5}"
        r"|(?:\+{0,2}[0-9]{2,4}\.)?[0-9]{2,4}\.[0-9]{3,4}\.[0-9]{3,5}"
    ),
    # Faces.
    Rule(r"[<>]?[:;=][-o*']?[()DPdpO\\{@|\[\]]", "[^A-Za-z0-9]"),
    Rule(r"[-^x=~<>']_[-^x=~<>']|\([-^x=~<>'][_.]?[-^x=~<>']\)"),
    # Compounds.
    Rule(_DOTTED),
    Rule(_COMPOUND),
    Rule(_COMPANY),
    # An opening quote before what only looks like a clitic, then clitics that a letter follows.
    Rule("'", r"[A-Za-z][^ ]", "dropped"),
    Rule(_CLITIC, kind="clitic"),
    Rule(_NEGATION, kind="clitic"),
    # Punctuation and symbols.
    Rule(r"-{5,}|[?!]{2,}|\*+|@+|#+|_+|<<|>>"),
    Rule(r"""-+|\.{3,5}|''|&apos;|[.,:;?!'"`]""", kind="dropped"),
    Rule(r"[!-~\x80]|(?![\ufffc\ufffd\U00010000-\U0010ffff])[\p{S}\p{No}\p{Nl}]"),
)

# What the Treebank writes in a symbol's place.
RENAMED = {
    "(": "-lrb-",
    ")": "-rrb-",
    "[": "-lsb-",
    "]": "-rsb-",
    "{": "-lcb-",
    "}": "-rcb-",
    "&lt;": "<",
    "&gt;": ">",
    "¢": "cents",
    "£": "#",
    "€": "$",
    "¤": "$",
    "₠": "$",
    "\x80": "$",
    "¼": "1/4",
    "½": "1/2",
    "¾": "3/4",
    "⅓": "1/3",
    "⅔": "2/3",
}
